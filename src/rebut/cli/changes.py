"""Commands that review, make and take changes to code."""

import asyncio
from functools import partial
from typing import Annotated

import typer

from rebut.cli.command import Json, RunName, print_json, text_argument
from rebut.cli.flags import Checks, Many, RunFlags, Unsandboxed


def review(
    flags: RunFlags,
    paths: Annotated[
        Many, typer.Argument(help="Review these whole or, with --base or --diff, only their changes.")
    ] = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Review everything since this branch.")] = None,
    diff: Annotated[str | None, typer.Option(metavar="FILE", help="A unified diff; `-` reads standard input.")] = None,
    fail_on: Annotated[
        str | None,
        typer.Option(metavar="LEVEL", help="Exit 1 on: critical (the default), moderate, low or reproduced."),
    ] = None,
    previous: Annotated[
        str | None, typer.Option(metavar="FILE", help="An earlier --json result to compare with.")
    ] = None,
    sarif: Annotated[str | None, typer.Option(metavar="FILE", help="Also write the findings as SARIF.")] = None,
    allow_unsandboxed: Unsandboxed = False,
) -> int:
    """Find defects in a change, and prove them with tests: `rebut review --base main`"""
    from rebut.api import reviews
    from rebut.cli.session import begin

    start = partial(reviews.review, paths or [], base=base, diff=diff, fail_on=fail_on, previous=previous, sarif=sarif)
    return begin(flags, lambda shared: start(allow_unsandboxed=allow_unsandboxed, **shared))


def team(
    flags: RunFlags,
    task: Annotated[str | None, typer.Argument(help="What to deliver; `-` reads standard input.")] = None,
    checks: Checks = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Start here, not from your files as they are.")
    ] = None,
    document: Annotated[bool, typer.Option("--document", help="Deliver a document, not code.")] = False,
    allow_unsandboxed: Unsandboxed = False,
) -> int:
    """Have a change made, tested and reviewed on its own branch: `rebut team "Add paging" --check pytest`"""
    from rebut.api import teams
    from rebut.cli.session import begin

    start = partial(teams.team, task and text_argument(task), checks=checks or [], base=base, document=document)
    return begin(flags, lambda shared: start(allow_unsandboxed=allow_unsandboxed, **shared))


def apply(
    run: RunName,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change; write nothing.")] = False,
    as_json: Json = False,
) -> int:
    """Bring a team's stamped change into your files."""
    from rebut.api import teams
    from rebut.cli.output import say

    done = asyncio.run(teams.apply(run, dry_run=dry_run))
    if as_json:
        print_json(**dict(done))
    elif done.conflicts:
        say("Nothing was written, because of conflicts:", "bold red")
        for path, reason in done.conflicts.items():
            say(f"  {path}: {reason}")
        say(f"Put your own changes to them aside and apply again, or merge the branch {done.branch} by hand.")
    else:
        for path, what in done.files.items():
            say(f"{what:<8} {path}")
        ending = f"Applied, and not staged. To drop the branch: git branch -D {done.branch}"
        say("Dry run: nothing was written." if dry_run else ending, "bold")
    return int(bool(done.conflicts))
