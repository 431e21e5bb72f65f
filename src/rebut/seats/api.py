"""What every seat behind an HTTP API shares. The model library is imported only when a seat is opened."""

import os
from abc import abstractmethod
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from rebut.core.errors import SeatError
from rebut.core.seat import Reply, Report, Request, Seat
from rebut.core.settings import SeatOptions, configured_price

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class ApiSeat(Seat):
    def __init__(self, name: str, options: SeatOptions, key_variables: tuple[str, ...] = ()) -> None:
        super().__init__(name)
        self.options = options
        self.key_variables = (options.api_key_env,) if options.api_key_env else key_variables
        self._model: Model | None = None
        self._refused: frozenset[str] = frozenset()
        self._connections = AsyncExitStack()

    @property
    def key(self) -> str:
        return next((key for name in self.key_variables if (key := os.environ.get(name, "").strip())), "")

    @abstractmethod
    def connect(self) -> "Model": ...

    def tuning(self, request: Request) -> dict[str, Any]:
        """Settings for the model library. Providers sample by default."""
        return {}

    def list_price(self, input_tokens: int, output_tokens: int, **cache: int) -> float | None:
        return None

    def price(self, input_tokens: int, output_tokens: int, **cache: int) -> float | None:
        cost = configured_price(self.options, input_tokens, output_tokens)
        return self.list_price(input_tokens, output_tokens, **cache) if cost is None else cost

    async def open(self, report: Report) -> None:
        from pydantic_ai.exceptions import UserError

        try:
            model = self.connect()
        except (ImportError, UserError, ValueError) as error:
            raise SeatError(f"It could not be set up: {error}") from error
        self._model = await self._connections.enter_async_context(model)
        if (client := getattr(model, "client", None)) is not None and hasattr(client, "is_closed"):
            self._connections.push_async_callback(client.close)

    async def close(self) -> None:
        await self._connections.aclose()

    async def reply(self, request: Request) -> Reply:
        from rebut.seats import faults, wire

        assert self._model is not None, "open() comes first"
        refused = self._refused | wire.unsupported(self._model)
        while True:
            try:
                response = await wire.send(self._model, request, refused, self.tuning(request))
                break
            except Exception as error:
                # A refused request costs nothing, so trying without the parameter is not another call.
                if (feature := faults.refused_feature(error, wire.features(request, refused))) is None:
                    raise faults.explain(error, self.key_variables, self.key) from error
                refused |= {feature}
        self._refused |= refused
        reply = wire.read(response, request, refused)
        cache = {
            "cache_read_tokens": reply.cached_tokens,
            "cache_write_tokens": response.usage.cache_write_tokens,
        }
        return reply.model_copy(update={"cost_usd": self.price(reply.input_tokens, reply.output_tokens, **cache)})
