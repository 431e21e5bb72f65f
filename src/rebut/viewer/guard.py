"""Who may reach the viewer: its own pages, on this machine, with its token."""

import secrets
import time

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rebut.viewer.html import content_security_policy

_ONE_TIME_KEY_SECONDS = 120


class _OneTimeKey:
    """Stands in for the token in the link that a browser is started with, which the process list shows to everyone."""

    def __init__(self, key: str) -> None:
        self._key = key
        # If no browser starts, the key would otherwise stay good for as long as the viewer runs.
        self._expires = time.monotonic() + _ONE_TIME_KEY_SECONDS

    def spend(self, given: str) -> bool:
        if not self._key or time.monotonic() > self._expires:
            return False
        if not secrets.compare_digest(given.encode(), self._key.encode()):
            return False
        self._key = ""
        return True


def guard(app: ASGIApp, *, token: str, port: int, one_time_key: str = "") -> ASGIApp:
    """Wraps the app so that it refuses every other request, and sends security headers with every response."""
    key = _OneTimeKey(one_time_key)
    headers = {
        "Content-Security-Policy": f"{content_security_policy(live=True)}; frame-ancestors 'none'",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Cache-Control": "no-store",
    }

    async def guarded_app(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        reply = _own_reply(Request(scope), token=token, port=port, key=key) if scope["type"] == "http" else None
        if reply:
            await reply(scope, receive, send_with_headers)
        else:
            await app(scope, receive, send_with_headers)

    return guarded_app


def _own_reply(request: Request, *, token: str, port: int, key: _OneTimeKey) -> Response | None:
    """A refusal, or the exchange of the one-time key for the token. None lets the request through."""
    if not _is_from_own_page(request, port):
        return PlainTextResponse("This viewer answers only its own pages, on this machine.", 403)
    if "once" in request.query_params:
        if key.spend(request.query_params["once"]):
            return RedirectResponse(request.url.replace_query_params(token=token), 303)
        return PlainTextResponse(
            "This link works only once, and only for two minutes. Open the link that `rebut view` printed.\n"
            "If it is new and you have not opened it before, someone else has: stop the viewer, and start it again.",
            403,
        )
    if not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
        return PlainTextResponse("Open the link that `rebut view` printed: it holds the token.", 403)
    return None


def _is_from_own_page(request: Request, port: int) -> bool:
    host = request.headers.get("host")
    if host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
        return False
    if origin := request.headers.get("origin"):
        return origin == f"http://{host}"
    # A browser names no origin when it follows a link, but always does when it posts a form.
    return request.method in ("GET", "HEAD")
