"""A seat on any chat-completions endpoint."""

import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from rebut.core.errors import InputError
from rebut.core.seat import Traits
from rebut.core.secrets import mask
from rebut.core.settings import SeatOptions
from rebut.seats.api import ApiSeat

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class CompatSeat(ApiSeat):
    def __init__(self, name: str, options: SeatOptions) -> None:
        if not (parts := re.fullmatch(r"compat:(.+?)@(https?://[^\s/]\S*)", name)):
            raise InputError(
                f"The seat {mask(name)!r} is incomplete.",
                "Write it as compat:MODEL@URL, such as compat:llama@http://127.0.0.1:8080/v1.",
            )
        self._model_name = parts[1]
        self._address = parts[2].rstrip("/").removesuffix("/chat/completions")
        url = urlsplit(self._address)
        url.port  # noqa: B018 - raises if it is not a number
        if url.username or url.password or url.query:
            raise InputError(
                "A compat seat's URL may hold no login or query, because seat names are recorded.",
                "Put the key in REBUT_COMPAT_API_KEY.",
            )
        # Never OPENAI_API_KEY: that key is not this server's to see.
        super().__init__(name, options, ("REBUT_COMPAT_API_KEY",))
        self.traits = Traits(tools=True, max_output=4_000)

    @property
    def provider(self) -> str:
        return urlsplit(self._address).netloc

    def connect(self) -> "Model":
        return chat_model(self._model_name, self._address, self.key)


def chat_model(name: str, address: str, key: str) -> "Model":
    """A client that assumes nothing from the model's name and sends the schema unchanged."""
    from openai import AsyncOpenAI, DefaultAsyncHttpxClient
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    # A proxy set for the internet cannot reach this machine's own servers.
    is_loopback = urlsplit(address).hostname in ("127.0.0.1", "localhost", "::1")
    http = DefaultAsyncHttpxClient(trust_env=not is_loopback)
    client = AsyncOpenAI(base_url=address, api_key=key or "none", http_client=http)
    client.organization = client.project = None
    profile = OpenAIModelProfile(
        supports_json_schema_output=True,
        supports_tools=True,
        openai_chat_supports_max_completion_tokens=False,
        openai_supports_strict_tool_definition=True,
    )
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client), profile=lambda _: profile)
