"""The viewer's routes."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import get_args
from urllib.parse import parse_qsl, urlencode

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from rebut.api.decisions import PastDecision, check_each_decision
from rebut.api.project import find_history, find_run, open_driver
from rebut.core.errors import InputError, RebutError
from rebut.core.records import fingerprint
from rebut.core.results import Status
from rebut.text.strings import fold_case, printable
from rebut.viewer.actions import Actions
from rebut.viewer.guard import guard
from rebut.viewer.html import render_page
from rebut.viewer.pages import page_version, run_page
from rebut.viewer.timeline import timeline

PAGE_RUNS = 50
MAX_FORM_BYTES = 200_000


class Viewer:
    """A handler for each route."""

    def __init__(self, root: Path, token: str) -> None:
        self.root = root
        self.token = token
        self.actions = Actions(root)

    def link(self, path: str = "/", **query: str) -> str:
        """A page's address. Each has the token, since a cookie would also go to every other server on this machine."""
        parameters = {name: value for name, value in query.items() if value}
        return f"{path}?{urlencode(parameters | {'token': self.token})}"

    async def list_runs(self, request: Request) -> Response:
        """A page of runs. An open page polls with the version that it has `seen`, and gets 204 if nothing is new."""
        filters = {name: printable(request.query_params.get(name, "")) for name in ("q", "kind", "status")}
        before = printable(request.query_params.get("before", ""))
        async with open_driver({"root": self.root}) as driver:
            seen = request.query_params.get("seen")
            # A search reads events, so a pass over every run's row is the quicker way to see that nothing is new.
            version = await driver.journal.listing_version() if filters["q"] else ""
            if version and seen == version:
                return Response(status_code=204)
            # One more than a page, to learn whether there are older runs.
            found = await driver.journal.find_runs(
                words=filters["q"],
                kind=filters["kind"],
                status=filters["status"],
                before=before,
                limit=PAGE_RUNS + 1,
            )
            # Any other page is quicker to compare itself, however many runs there are.
            version = version or fingerprint(found)
            if seen == version:
                return Response(status_code=204)
            kinds = list(driver.protocols)
        runs = found[:PAGE_RUNS]
        older = self.link(**filters, before=runs[-1].run_id) if len(found) > PAGE_RUNS else ""
        return self._page(
            "runs.html",
            runs=runs,
            older=older,
            wanted=filters,
            kinds=kinds,
            statuses=get_args(Status),
            version=version,
            source=self.link(**filters, before=before),
        )

    async def list_decisions(self, request: Request) -> Response:
        words = request.query_params.get("q", "")
        only = request.query_params.get("only", "")
        newest_first = (await asyncio.to_thread(check_each_decision, self.root))[::-1]
        shown = [decision for decision in newest_first if _passes_filters(decision, words=words, only=only)]
        lost = sum(decision.lost for decision in newest_first)
        return self._page("decisions.html", decisions=shown, words=words, only=only, lost=lost)

    async def show_run(self, request: Request) -> Response:
        """A run's page. An open page polls with the version that it has `seen`, and gets 204 if nothing is new."""
        async with open_driver({"root": self.root}) as driver:
            run = await find_run(driver.journal, request.path_params["run"])
            version = await page_version(driver.journal, run)
            error = self.actions.error_of(run.run_id, length=await driver.journal.length(run.run_id))
        # An error that arose in the background adds no event, and an open page has yet to show it.
        has_new_error = error and request.query_params.get("alert") != "true"
        if request.query_params.get("seen") == version and not has_new_error:
            return Response(status_code=204)
        return HTMLResponse(await run_page(run.run_id, self.root, self.link, error=error))

    async def show_call(self, request: Request) -> Response:
        async with open_driver({"root": self.root}) as driver:
            history = await find_history(driver, request.path_params["run"])
        for call in timeline(history):
            if call.key == request.path_params["call"]:
                return HTMLResponse(render_page("call.html", call=call))
        raise InputError("The run has no such call.")

    async def download_report(self, request: Request) -> Response:
        report = await run_page(request.path_params["run"], self.root)
        return HTMLResponse(report, headers={"Content-Disposition": 'attachment; filename="rebut-report.html"'})

    async def submit_form(self, request: Request) -> Response:
        async with open_driver({"root": self.root}) as driver:
            run_id = (await find_run(driver.journal, request.path_params["run"])).run_id
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_FORM_BYTES:
                return PlainTextResponse(f"The form is larger than {MAX_FORM_BYTES:,} bytes.", 413)
        form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
        try:
            next_run = await self.actions.submit(run_id, form)
        except InputError as error:
            return HTMLResponse(await run_page(run_id, self.root, self.link, error=str(error), typed=form), 400)
        return RedirectResponse(self.link(f"/runs/{next_run}"), 303)

    async def show_error(self, _: Request, error: Exception) -> Response:
        if isinstance(error, InputError):
            return self._page("error.html", status=404, message=str(error))
        if isinstance(error, RebutError):
            return self._page("error.html", status=500, message=str(error))
        return self._page("error.html", status=404, message="There is no such page.")

    def _page(self, template: str, *, status: int = 200, **variables: object) -> Response:
        html = render_page(template, link=self.link, token=self.token, project=self.root.name, **variables)
        return HTMLResponse(html, status)


async def _ignore_unsent_form(_request: Request, _error: Exception) -> Response:
    """The reader left the page before its form had arrived, so nothing was done and nobody is listening."""
    return Response(status_code=400)


def _passes_filters(decision: PastDecision, *, words: str, only: str) -> bool:
    if only == "lost" and not decision.lost:
        return False
    if only == "due" and not decision.due:
        return False
    text = fold_case(f"{decision.title} {decision.decision}")
    return all(word in text for word in fold_case(words).split())


def build_app(root: Path, token: str, port: int, one_time_key: str = "") -> ASGIApp:
    viewer = Viewer(root, token)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await viewer.actions.close()

    app = Starlette(
        routes=[
            Route("/", viewer.list_runs),
            Route("/decisions", viewer.list_decisions),
            Route("/runs/{run}", viewer.show_run),
            Route("/runs/{run}", viewer.submit_form, methods=["POST"]),
            Route("/runs/{run}/report", viewer.download_report),
            Route("/runs/{run}/calls/{call}", viewer.show_call),
        ],
        lifespan=lifespan,
        exception_handlers={
            ClientDisconnect: _ignore_unsent_form,
            RebutError: viewer.show_error,
            404: viewer.show_error,
        },
    )
    return guard(app, token=token, port=port, one_time_key=one_time_key)


async def serve(root: Path, token: str, listener: socket.socket, *, one_time_key: str = "") -> None:
    import uvicorn

    app = build_app(root, token, port=listener.getsockname()[1], one_time_key=one_time_key)
    # The access log would hold the token.
    settings = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2, ws="none")
    await uvicorn.Server(settings).serve([listener])
