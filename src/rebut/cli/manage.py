"""Commands that read, continue and end runs."""

import asyncio
import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rebut.cli.command import Json, RunName, print_json, text_or_stdin
from rebut.cli.flags import ResumeFlags
from rebut.core.errors import InputError
from rebut.text.encoding import read_text
from rebut.text.strings import printable


class Format(StrEnum):
    """What `rebut show` can print a run as."""

    md = "md"
    json = "json"
    html = "html"
    yaml = "yaml"


def runs(
    limit: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="How many to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List this project's runs, newest first."""
    from rebut.cli.report import print_runs
    from rebut.journal.opening import open_journal
    from rebut.repo.project import find_root

    async def print_newest() -> None:
        # Straight from the journal: the API would load every protocol first.
        async with open_journal(find_root()) as journal:
            found = await journal.runs(limit=limit)
        if as_json:
            print_json(runs=found)
        else:
            print_runs(found)

    asyncio.run(print_newest())


def show(
    run: RunName,
    format: Annotated[
        Format,
        typer.Option(
            case_sensitive=False,
            help="md (its documents), json (its result), html (a page to share) or yaml (its agents' messages).",
        ),
    ] = Format.md,
    as_json: Json = False,
) -> None:
    """Print a run's record, or what it is waiting for."""
    from rebut.api import envelopes, reading
    from rebut.cli.report import print_result

    if as_json or format == Format.json:
        print_result(asyncio.run(reading.show(run)), as_json=True)
    elif format == Format.html:
        _print_page(run)
    elif format == Format.yaml:
        print(printable(asyncio.run(envelopes.sent_envelopes(run))), end="")
    else:
        _print_record(run)


def _print_page(run: str) -> None:
    from rebut.viewer.pages import run_page

    page = asyncio.run(run_page(run, root=None))
    # Character references survive any terminal's or shell's encoding.
    print(page.encode("ascii", "xmlcharrefreplace").decode())


def _print_record(run: str) -> None:
    """Prints the run's documents or, if it has none yet, its result."""
    from rebut.api import decisions, reading, revisions
    from rebut.cli.report import print_result
    from rebut.core.errors import RebutError
    from rebut.repo.project import find_root

    result = asyncio.run(reading.show(run))
    if not result.artifacts or result.outcome is None:
        print_result(result, as_json=False)
    else:
        documents = asyncio.run(reading.documents_with_edits(result.run_id))
        print(printable("\n".join(documents.values())), end="")
        for pending in result.pending:
            print(f"Waiting for: rebut answer {result.run_id} {pending.step} ANSWER", file=sys.stderr)
        if result.outcome.revises:
            print(f"It revises run {result.outcome.revises}.", file=sys.stderr)
    for later in asyncio.run(revisions.revisions_of(result.run_id)):
        print(f"Run {later.run_id} ({later.status}) revises it.", file=sys.stderr)
    try:
        record = decisions.check_record_of(find_root(), result)
    except RebutError as error:
        print(f"Its premises were not checked. {error}", file=sys.stderr)
        return
    for premise in record.premises if record else []:
        if premise.lost:
            print(printable(f"A premise has gone: {premise.path}:{premise.start_line}"), file=sys.stderr)


def accept(
    run: RunName,
    option: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Record this choice, in place of the debate's own.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Publish a draft decision, design or plan.

    The draft is copied from .rebut/drafts/ into your repository, with any edits that you made to it.
    """
    from rebut.api import control
    from rebut.cli.report import print_accepted

    result = asyncio.run(control.accept(run, option=option))
    print_accepted(result, as_json=as_json)
    return result.exit_code


def resume(flags: ResumeFlags, run: RunName) -> int:
    """Go on with a run that stopped.

    No recorded call is made again. You may give it other models or limits.

    Examples:
      rebut resume last
      rebut resume last --max-cost 5
    """
    from rebut.api import control
    from rebut.cli.terminal import run_in_terminal

    return run_in_terminal(flags, partial(control.resume, run))


def answer(
    flags: ResumeFlags,
    run: RunName,
    step: Annotated[str, typer.Argument(help="The step that waits, as `rebut show` names it.")],
    text: Annotated[str | None, typer.Argument(help="The answer; `-` reads standard input.")] = None,
    file: Annotated[Path | None, typer.Option(help="Read the answer from this file.")] = None,
    isolated: Annotated[
        bool,
        typer.Option(
            "--isolated", help="With --model host: this turn was answered in a context of its own, such as a subagent."
        ),
    ] = False,
) -> int:
    """Answer what a run is waiting for, and go on.

    Examples:
      rebut answer last argue/recovery A
      rebut answer last frame --file reply.json
    """
    from rebut.api import control
    from rebut.cli.terminal import run_in_terminal

    return run_in_terminal(flags, partial(control.answer, run, step, _read_answer(text, file), isolated=isolated))


def _read_answer(text: str | None, file: Path | None) -> str:
    if text is not None and file is None:
        return text_or_stdin(text)
    if file is not None and text is None:
        return text_or_stdin("-") if str(file) == "-" else read_text(file)
    raise InputError("Give the answer either as TEXT or with --file.")


def cancel(
    run: RunName,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why; it is kept in the record.")] = "",
    as_json: Json = False,
) -> None:
    """End a run for good, even one in another process."""
    from rebut.api import control
    from rebut.cli.report import print_result

    print_result(asyncio.run(control.cancel(run, reason=reason)), as_json=as_json)


def verify(run: RunName, as_json: Json = False) -> int:
    """Check a run's record, scores and documents.

    It replays the run from its record, with no model, and exits 1 if anything differs.
    """
    from rebut.api import reading
    from rebut.cli.output import print_checks

    verification = asyncio.run(reading.verify(run))
    if as_json:
        print_json(**dict(verification))
    else:
        print_checks(verification.checks)
    return 0 if verification.ok else 1
