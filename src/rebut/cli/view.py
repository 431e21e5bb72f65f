"""`rebut view`."""

import asyncio
import secrets
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from rebut.cli.command import is_interactive


def view(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Open this run, not the list.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="Open a browser, when at a terminal.")] = True,
) -> None:
    """See the project's runs in a browser, live."""
    from rebut.api import reading
    from rebut.core.loopback import listen_on_loopback
    from rebut.process.nesting import refuse_inside_seat
    from rebut.repo.project import find_root
    from rebut.viewer.server import serve

    refuse_inside_seat()
    path = ""
    if run:
        path = f"runs/{asyncio.run(reading.show(run)).run_id}"
    token = secrets.token_urlsafe()
    with listen_on_loopback(port) as listener, suppress(KeyboardInterrupt):
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{path}"
        print(f"{address}?token={token}")
        print("Whoever has that link, on this machine, can read and answer your runs. Ctrl-C stops it.", flush=True)
        one_time_key = ""
        if browser and is_interactive():
            # Other users can read a browser's arguments in the process list, so it is not given the token.
            one_time_key = secrets.token_urlsafe()
            # In a thread, since `open` waits for some browsers to exit.
            threading.Thread(target=webbrowser.open, args=[f"{address}?once={one_time_key}"], daemon=True).start()
        asyncio.run(serve(find_root(), token, listener, one_time_key=one_time_key))
