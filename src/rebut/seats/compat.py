"""A seat on any chat-completions endpoint."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from rebut.core.errors import InputError
from rebut.core.seat import SMALL_WINDOW, Report, Traits
from rebut.core.settings import SeatOptions
from rebut.seats.chat import ChatSeat
from rebut.seats.traits import with_options
from rebut.text.masks import mask

# Where a list of models gives the window: vLLM and SGLang; OpenRouter; Groq; Mistral.
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")


class CompatSeat(ChatSeat):
    """The seat compat:MODEL@URL."""

    _learns_traits = True

    def __init__(self, name: str, options: SeatOptions) -> None:
        parts = re.fullmatch(r"compat:(.+?)@(https?://[^\s/]\S*)", name)
        if not parts:
            raise InputError(
                f"The seat {mask(name)!r} is incomplete.",
                "Write it as compat:MODEL@URL, such as compat:llama@http://127.0.0.1:8080/v1.",
            )
        self.model_name = parts[1]
        self.address = parts[2].rstrip("/").removesuffix("/chat/completions")
        url = urlsplit(self.address)
        url.port  # noqa: B018 - raises if it is not a number
        if url.username or url.password or url.query:
            raise InputError(
                "A compat seat's URL may hold no login or query, because seat names are recorded.",
                "Put the key in REBUT_COMPAT_API_KEY.",
            )
        # Never OPENAI_API_KEY: that key is not this server's to see.
        super().__init__(name, options, key_variables=("REBUT_COMPAT_API_KEY",))
        self.traits = Traits(tools=True, max_output=4_000)
        self._window_is_assumed = options.window is None

    @property
    def provider(self) -> str:
        return urlsplit(self.address).netloc

    async def open(self, report: Report) -> None:
        await super().open(report)
        if self.options.window is None and (window := await self._served_window()):
            self.traits = with_options(replace(self.traits, window=window, small=window <= SMALL_WINDOW), self.options)
            self._window_is_assumed = False

    async def _served_window(self) -> int | None:
        """The model's window, if the server says."""
        model = await self._listed_model()
        if model.get("owned_by") == "llamacpp":
            # Its list has the window that the model was trained with, which may be far more than it is served with.
            properties = await self.look_up(f"{self.address.removesuffix('/v1')}/props")
            return _window_in(properties.get("default_generation_settings"), ("n_ctx",))
        return _window_in(model, _WINDOW_FIELDS)

    async def _listed_model(self) -> dict[str, Any]:
        listed = (await self.look_up(f"{self.address}/models")).get("data")
        models = [model for model in listed if isinstance(model, dict)] if isinstance(listed, list) else []
        for model in models:
            if model.get("id") == self.model_name:
                return model
        # A server of one model, such as llama.cpp's, answers to any name.
        return models[0] if len(models) == 1 else {}


def _window_in(described: Any, fields: tuple[str, ...]) -> int | None:
    if not isinstance(described, dict):
        return None
    for field in fields:
        window = described.get(field)
        if isinstance(window, int) and window > 0:
            return window
    return None
