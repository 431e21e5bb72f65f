"""`rebut post`."""

import asyncio
import sys
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from rebut.cli.command import Json, RunName, print_json
from rebut.text.strings import printable

if TYPE_CHECKING:
    from rebut.core.posting import Posting

_DONE = {"add": "Added", "edit": "Edited", "resolve": "Resolved", "reopen": "Reopened"}


def post(
    run: RunName,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the comments; post nothing.")] = False,
    as_json: Json = False,
) -> int:
    """Post a review on its pull request.

    The review must have been started with --pr. What is there already is not posted again.
    """
    from rebut.api.posting import post as post_run

    posting = asyncio.run(post_run(run, dry_run=dry_run))
    if as_json:
        print_json(**dict(posting))
    else:
        print_posting(posting)
    print_posting_error(posting)
    return posting.exit_code


def print_posting(posting: "Posting") -> None:
    from rebut.cli.output import print_line

    for action in posting.actions:
        if posting.dry_run:
            print_line(f"\n--- Would {action.action}: {action.about} ---", "bold")
            print_line(indent(action.text, "  "))
        else:
            print_line(f"{_DONE[action.action]:<9}{action.about}")
    for warning in posting.warnings:
        print_line(f"Note: {warning}", "yellow")
    if posting.error:
        return
    if not posting.actions:
        print_line(f"Nothing to post: {posting.url} is up to date.", "bold")
    elif posting.dry_run:
        print_line(f"\nDry run: nothing was posted. To post it: rebut post {posting.run_id}", "bold")
    else:
        print_line(f"Posted to {posting.url}", "bold")


def print_posting_error(posting: "Posting") -> None:
    if posting.error:
        outcome = "the comments cannot be shown" if posting.dry_run else "the review is not posted in full"
        print(f"Error: {outcome}. {printable(posting.error)}", file=sys.stderr)
