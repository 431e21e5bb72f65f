"""Commands that set Rebut up."""

import asyncio
import sys
from typing import Annotated

import typer

from rebut.cli.check_doctor import try_project_checks
from rebut.cli.command import Json, is_interactive, print_json
from rebut.cli.flags import SEAT_HELP, Repeatable, parse_roles
from rebut.config import load_personal, load_stored
from rebut.core.errors import InputError

_ABOUT_LOCAL = "the embedded model: free and private, but small, so only for trying Rebut out"
_DUTIES = {"reviewer": "review plans, as another vendor", "validator": "scan each final plan"}


def init(
    models: Annotated[Repeatable, typer.Option("--model", metavar="SEAT", help=SEAT_HELP)] = None,
    judges: Annotated[Repeatable, typer.Option("--judge", metavar="SEAT", help="A model that judges.")] = None,
    roles: Annotated[Repeatable, typer.Option("--role", metavar="ROLE=SEAT", help="The model for one role.")] = None,
    user: Annotated[bool, typer.Option("--user", help="Save them for all your projects.")] = False,
) -> int:
    """Choose your models, and save them.

    They go in the project's rebut.toml. With no options, it asks.

    Examples:
      rebut init --model cli:claude --model cli:codex
      rebut init --user --model anthropic:claude-sonnet-5-5
      rebut init --model compat:llama@http://127.0.0.1:8080/v1
    """
    from rebut.api import setup
    from rebut.seats.offers import proposed_roles

    is_asking = not (models or judges or roles)
    if is_asking and not is_interactive():
        examples = "; ".join(f"--model {seat} ({about})" for seat, about in _available_seats().items())
        raise InputError("With no terminal to ask at, name the seats.", f"For example: {examples}.")
    chosen = choose_seats() if is_asking else list(models or [])
    seats_by_role = parse_roles(roles)
    path = setup.init(models=chosen, judges=judges or [], roles=seats_by_role, for_user=user)
    print(f"Saved to {path}. `rebut doctor` tries the seats.")
    for problem in _seat_problems([*chosen, *(judges or []), *seats_by_role.values()]):
        print(f"Note: {problem}", file=sys.stderr)

    proposed = proposed_roles(load_personal() if user else load_stored(path.parent))
    if is_asking:
        chosen += _offer_roles(proposed, for_user=user)
        return _offer_to_try_agents(chosen)
    command = "rebut init --user" if user else "rebut init"
    for role, seat in proposed.items():
        print(f"To have {seat} {_DUTIES[role]}: {command} --role {role}={seat}")
    return 0


def _offer_roles(proposed: dict[str, str], *, for_user: bool) -> list[str]:
    """Saves each proposed role that the user agrees to, and returns those roles' seats."""
    from rebut.api import setup

    accepted = []
    for role, seat in proposed.items():
        if typer.confirm(f"Have {seat} {_DUTIES[role]}?", err=True):
            setup.init(roles={role: seat}, for_user=for_user)
            accepted.append(seat)
    return accepted


def _offer_to_try_agents(seats: list[str]) -> int:
    """Runs `doctor` on the coding agents among the seats, if the user agrees. Returns the exit code."""
    agents = [seat for seat in dict.fromkeys(seats) if seat.startswith("cli:")]
    if agents and typer.confirm("Try each coding agent now, with one small call?", default=True, err=True):
        return doctor(agents)
    return 0


def _available_seats() -> dict[str, str]:
    """A description of each seat that this machine can use, by name. The embedded model is the last."""
    from rebut.seats.offers import seats_found

    return seats_found() | {"local": _ABOUT_LOCAL}


def choose_seats() -> list[str]:
    """Asks the user which seats to use, until they name ones that can work."""
    seats = _available_seats()
    shorthands = {}
    print("Which models should argue?", file=sys.stderr)
    for number, (seat, about) in enumerate(seats.items(), 1):
        print(f"  {number}  {seat}  ({about})", file=sys.stderr)
        shorthands[str(number)] = seat
        shorthands[seat.removeprefix("cli:")] = seat
    while True:
        # The default is the seat that costs nothing, so that a stray Enter spends nothing.
        reply = typer.prompt("Numbers or seat names, with spaces between", default=str(len(seats)), err=True)
        chosen = [shorthands.get(word, word) for word in reply.replace(",", " ").split()] or ["local"]
        problems = _seat_problems(chosen)
        if not problems:
            return chosen
        print("\n".join(problems), file=sys.stderr)


def _seat_problems(seats: list[str]) -> list[str]:
    """Why any of the seats cannot work, such as a missing key. No model is called."""
    from rebut.engine.seat_pool import SeatPool
    from rebut.repo.project import find_root

    seat_pool = SeatPool(load_stored(find_root()))
    problems = []
    for seat in seats:
        try:
            seat_pool[seat].check()
        except InputError as error:
            problems.append(str(error))
    return problems


def doctor(
    models: Annotated[
        Repeatable, typer.Option("--model", metavar="SEAT", help="Try this model, in place of the saved ones.")
    ] = None,
    try_checks: Annotated[
        bool,
        typer.Option(
            "--checks", help="Try the project's checks, such as its tests, in the sandbox. No model is called."
        ),
    ] = False,
    trust_project: Annotated[
        bool, typer.Option("--trust-project", help="Let rebut.toml name endpoints and commands.")
    ] = False,
    as_json: Json = False,
) -> int:
    """Try your models or your tests, and say what to mend.

    Each model gets up to three calls, which hold nothing of your project.
    """
    if try_checks:
        if models:
            raise InputError("--checks calls no model.", "Leave out --model, or --checks.")
        return try_project_checks(trust_project=trust_project, as_json=as_json)

    from rebut.api.doctor import doctor as check_setup
    from rebut.cli.live import progress_display
    from rebut.cli.output import print_checks

    with progress_display() as display:
        checks = asyncio.run(check_setup(models or [], trust_project=trust_project, on_progress=display.update))
    if as_json:
        print_json(checks=checks)
    else:
        print_checks(checks)
    return 0 if all(check.ok for check in checks) else 1
