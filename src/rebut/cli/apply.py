"""`rebut apply`."""

import asyncio
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rebut.cli.command import Json, RunName, print_json

if TYPE_CHECKING:
    from rebut.api.apply import Application


def apply(
    run: RunName,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change; write nothing.")] = False,
    as_json: Json = False,
) -> int:
    """Bring a team's or a workflow's change into your files.

    The change is merged with your own edits, and left unstaged. If there is a conflict, nothing is written and the exit
    code is 1.
    """
    from rebut.api.apply import apply as apply_run
    from rebut.cli.output import print_line

    result = asyncio.run(apply_run(run, dry_run=dry_run))
    if as_json:
        print_json(**dict(result))
    else:
        print_application(result)
        if dry_run and not result.conflicts:
            print_line("Dry run: nothing was written.", "bold")
    return 1 if result.conflicts else 0


def print_application(result: "Application") -> None:
    from rebut.cli.output import print_line

    if result.conflicts:
        print_line("Nothing was written, because of conflicts:", "bold red")
        for path, reason in result.conflicts.items():
            print_line(f"  {path}: {reason}")
        print_line(f"Put your own changes to them aside and apply again, or merge the branch {result.branch} by hand.")
    else:
        for path, action in result.files.items():
            print_line(f"{action:<8} {path}")
        if result.applied:
            print_line("Applied, and not staged.", "bold")
            if paths := _paths_to_stage(result):
                # Not through the console, which would break a long command.
                print(f"To stage it: git add -- {shlex.join(paths)}")
            print_line(f"To drop the branch: git branch -D {result.branch}")


def _paths_to_stage(result: "Application") -> list[str]:
    """From the working folder. git would refuse the whole command for a file that was deleted long ago."""
    from rebut.repo.project import find_root

    root = find_root()
    paths = [root / path for path, action in result.files.items() if action == "deleted" or (root / path).exists()]
    return [Path(os.path.relpath(path)).as_posix() for path in paths]
