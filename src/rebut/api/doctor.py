"""Checking that git, the journal, the settings and each seat work."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from rebut import config
from rebut.api.options import Root
from rebut.api.seat_trial import SeatTrial
from rebut.core.errors import RebutError
from rebut.core.results import Progress, Usage
from rebut.core.seat import HOST, Seat
from rebut.core.settings import Settings
from rebut.engine.seat_pool import SeatPool
from rebut.engine.verify.models import VerificationCheck
from rebut.journal.opening import open_journal
from rebut.process.nesting import refuse_inside_seat
from rebut.process.programs import find_program
from rebut.repo.project import find_root
from rebut.seats.offers import seats_found
from rebut.text.strings import counted


async def doctor(
    models: Sequence[str] = (),
    *,
    root: Root = None,
    trust_project: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> list[VerificationCheck]:
    """Checks git, the settings and the journal, and tries each seat with up to three calls."""
    refuse_inside_seat()
    project = find_root(root)
    checks = [_check_git(), await _check_journal(project)]
    try:
        settings = config.load_settings(
            project, config.layer_from_dotted_keys({"models": list(models)}), trust_project=trust_project
        )
    except RebutError as error:
        return [*checks, _failed("settings", str(error))]
    checks.append(_passed("settings", "valid"))

    if models:
        seats = list(models)
    elif settings.all_seats:
        seats = settings.all_seats
        # Once the user has chosen, a call to another agent would spend their allowance unasked.
        for agent in _installed_agents():
            if not any(seat == agent or seat.startswith(f"{agent}:") for seat in seats):
                checks.append(_passed(agent, f"installed, with no seat; `--model {agent}` tries it"))
    else:
        remedy = "None is set. Run `rebut init`, or pass --model. Inside a coding agent none is needed."
        checks.append(_failed("seats", remedy))
        seats = _installed_agents()
    return checks + await _check_seats(seats, settings, on_progress)


def _passed(name: str, detail: str) -> VerificationCheck:
    return VerificationCheck(name=name, ok=True, detail=detail)


def _failed(name: str, detail: str) -> VerificationCheck:
    return VerificationCheck(name=name, ok=False, detail=detail)


def _check_git() -> VerificationCheck:
    if find_program("git"):
        return _passed("git", "found")
    return _failed("git", "Not found, so the project is read as a plain folder. Install git.")


async def _check_journal(root: Path) -> VerificationCheck:
    try:
        async with open_journal(root) as journal:
            recent = await journal.runs(limit=100)
            for run in recent:
                await journal.events(run.run_id)  # Reading a run's events checks their hash chain.
    except RebutError as error:
        return _failed("journal", str(error))
    if not recent:
        return _passed("journal", "no run has been recorded yet")
    return _passed("journal", f"the record of the latest {counted(len(recent), 'run')} is intact")


def _installed_agents() -> list[str]:
    """The seat's name for each coding agent on this machine."""
    return [seat for seat in seats_found() if seat.startswith("cli:")]


async def _check_seats(
    names: list[str], settings: Settings, on_progress: Callable[[Progress], None] | None
) -> list[VerificationCheck]:
    def report(doing: str, fraction: float | None) -> None:
        if on_progress:
            on_progress(Progress(run_id="", what="preparing", text=doing, usage=Usage(), fraction=fraction))

    def announce_call(name: str, doing: str) -> None:
        report(f"{name}: {doing}", None)

    seat_pool = SeatPool(settings)
    checks = []
    try:
        for name in names:
            try:
                seat = seat_pool[name]
                seat.check()
                await seat_pool.open(seat, report)
                checks.append(await _try_seat(seat, partial(announce_call, name)))
            except RebutError as error:
                checks.append(_failed(name, str(error)))
    finally:
        await seat_pool.close()
    return checks


async def _try_seat(seat: Seat, announce: Callable[[str], None]) -> VerificationCheck:
    if seat.name == HOST:
        return _passed(HOST, "nothing to call: whoever runs Rebut answers")
    is_usable, findings = await SeatTrial(seat, announce).run()
    return VerificationCheck(name=seat.name, ok=is_usable, detail=findings)
