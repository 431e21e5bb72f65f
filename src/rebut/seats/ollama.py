"""A seat on Ollama, which is asked what the model can do and how large a window it was given."""

import os
from typing import Any
from urllib.parse import urlsplit

from rebut.core.errors import InputError
from rebut.core.seat import SMALL_WINDOW, Report, Request, Traits
from rebut.core.settings import SeatOptions
from rebut.seats.chat import ChatSeat
from rebut.seats.traits import with_options

# Ollama drops the start of a prompt that passes its window, silently, so assume its least until it says more.
_LEAST_WINDOW = 4096
# Ollama's own limit on loading a model.
_LOAD_SECONDS = 300


class OllamaSeat(ChatSeat):
    """The seat ollama:MODEL."""

    _learns_traits = True

    def __init__(self, name: str, options: SeatOptions) -> None:
        self.model_name = name.partition(":")[2]
        if not self.model_name.strip():
            raise InputError(f"The seat {name!r} names no model.", "Write it as ollama:MODEL.")
        super().__init__(name, options, key_variables=("OLLAMA_API_KEY",))
        self._server = _server_address()
        self.address = f"{self._server}/v1"
        self._is_cloud = self.model_name.endswith((":cloud", "-cloud")) or _is_ollama_com(self._server)
        self._least_thinking = ""
        self._window_is_assumed = options.window is None
        length = os.environ.get("OLLAMA_CONTEXT_LENGTH", "")
        if self._is_cloud:
            self.traits = Traits(tools=True)
        else:
            self.traits = _local_traits(int(length) if length.isdecimal() else _LEAST_WINDOW, has_tools=False)

    def list_price(self, input_tokens: int, output_tokens: int, **cache: int) -> float | None:
        return None if self._is_cloud else 0

    async def open(self, report: Report) -> None:
        await super().open(report)
        shown = await self.look_up(f"{self._server}/api/show", {"model": self.model_name})
        if not shown:
            # The first call will say what is wrong.
            return
        capabilities = shown.get("capabilities") or []
        model_info = shown.get("model_info") or {}
        architecture = model_info.get("general.architecture")
        if "thinking" in capabilities:
            self._least_thinking = "low" if architecture == "gptoss" else "none"
        has_tools = "tools" in capabilities
        if self._is_cloud:
            window = model_info.get(f"{architecture}.context_length") or Traits().window
            traits = Traits(window=window, tools=has_tools)
        else:
            report(f"Loading {self.model_name}", None)
            traits = _local_traits(await self._loaded_window() or self.traits.window, has_tools=has_tools)
        self.traits = with_options(traits, self.options)
        self._window_is_assumed = False

    async def _loaded_window(self) -> int | None:
        """The window depends on the machine's memory and Ollama's settings, and is known once the model is loaded."""
        await self.look_up(f"{self._server}/api/generate", {"model": self.model_name}, seconds=_LOAD_SECONDS)
        running = await self.look_up(f"{self._server}/api/ps")
        names = (self.model_name.lower(), f"{self.model_name}:latest".lower())
        for model in running.get("models") or []:
            if model.get("name", "").lower() in names:
                window: int | None = model.get("context_length")
                return window
        return None

    def extra_fields(self, request: Request) -> dict[str, Any]:
        # Thinking is on by default, and would use up the little room that a small window has for the reply.
        if self.traits.small and self._least_thinking:
            return {"reasoning_effort": self._least_thinking}
        return {}

    def _unwanted_features(self, request: Request) -> set[str]:
        unwanted = super()._unwanted_features(request)
        # The cloud ignores a schema. A local model that is held to one cannot write a tool call.
        if self._is_cloud or (request.tools and request.may_use_tools):
            unwanted.add("schema")
        return unwanted


def _local_traits(window: int, *, has_tools: bool) -> Traits:
    is_small = window <= SMALL_WINDOW
    return Traits(window=window, small=is_small, tools=has_tools and not is_small, concurrency=1)


def _is_ollama_com(address: str) -> bool:
    return f".{urlsplit(address).hostname}".endswith(".ollama.com")


def _server_address() -> str:
    """Ollama's URL. Its own variable may leave out the scheme and the port."""
    address = os.environ.get("OLLAMA_BASE_URL") or os.environ.get("OLLAMA_HOST") or "127.0.0.1"
    if "://" not in address:
        address = f"http://{address}" if urlsplit(f"//{address}").port else f"http://{address}:11434"
    return address.replace("//0.0.0.0", "//127.0.0.1").rstrip("/").removesuffix("/v1")
