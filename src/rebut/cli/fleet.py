"""Commands for running on many machines."""

import asyncio
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from rebut.cli.command import Json, print_json
from rebut.cli.flags import Repeatable
from rebut.core.errors import InputError, needs_fleet
from rebut.text.strings import counted


def worker(
    concurrency: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="How many runs to work on at once.")
    ] = 4,
    seats: Annotated[
        Repeatable, typer.Option("--allow-seat", metavar="SEAT", help="A model that runs may use.")
    ] = None,
    repositories: Annotated[
        Repeatable, typer.Option("--allow-repo", metavar="URL", help="A repository that runs may work on.")
    ] = None,
) -> None:
    """Carry out the runs that are started with --remote.

    It needs a shared PostgreSQL journal and a Temporal server, which your own settings name.
    """
    from rebut.api.project import KINDS
    from rebut.config import load_personal
    from rebut.engine.seat_pool import SeatPool

    with needs_fleet():
        from rebut.fleet.worker import run_worker

    settings = load_personal()
    if not settings.journal.url:
        raise _no_shared_journal()
    allowed_seats = [*settings.fleet.seats, *(seats or [])]
    allowed_repositories = [*settings.fleet.repositories, *(repositories or [])]
    if not allowed_seats or not allowed_repositories or "host" in allowed_seats:
        raise InputError(
            "A worker needs seats, other than host, and repositories to allow.", "Give --allow-seat and --allow-repo."
        )
    fleet = settings.fleet.model_copy(update={"seats": allowed_seats, "repositories": allowed_repositories})
    settings = settings.model_copy(update={"fleet": fleet})
    SeatPool(settings).check(allowed_seats)

    async def work_until_stopped() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            # Windows has no such handlers.
            with suppress(NotImplementedError):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await run_worker(settings, KINDS, concurrency=concurrency, stop=stop, log=_log)

    asyncio.run(work_until_stopped())


def _log(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def copy_journal(as_json: Json = False) -> None:
    """Copy this project's runs and notes to the shared journal."""
    from rebut.journal import copying
    from rebut.journal.opening import open_journal
    from rebut.journal.store import Journal
    from rebut.repo.project import find_root

    async def copy() -> tuple[int, int]:
        async with Journal(find_root()) as local, open_journal(find_root()) as shared:
            if not shared.is_shared:
                raise _no_shared_journal()
            return await copying.copy_journal(local, shared)

    runs, notes = asyncio.run(copy())
    if as_json:
        print_json(runs=runs, notes=notes)
    else:
        print(f"Copied {counted(runs, 'run')} and {counted(notes, 'note')}. The local journal is as it was.")


def _no_shared_journal() -> InputError:
    return InputError(
        "No shared journal is set.", "Set url under [journal] in your own settings, or REBUT_JOURNAL_URL."
    )
