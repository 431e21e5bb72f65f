"""Commands for what a project remembers."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from rebut.cli.command import Json, print_json, text_or_stdin
from rebut.cli.flags import Repeatable
from rebut.text.strings import one_line

if TYPE_CHECKING:
    from rebut.core.memory import Entry

Tags = Annotated[Repeatable, typer.Option("--tag", metavar="TAG", help="A tag, such as payments.")]
Issue = Annotated[int | None, typer.Option(metavar="N", help="A GitHub issue's number.")]


def search(
    query: Annotated[str, typer.Argument(help="Plain words. With none, the newest entries are listed.")] = "",
    types: Annotated[
        Repeatable, typer.Option("--type", metavar="TYPE", help="Only entries of this type, such as decision or note.")
    ] = None,
    tags: Tags = None,
    issue: Issue = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Only entries since then, such as 2026-01-31 or 7d.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="How many to list.")] = 20,
    as_json: Json = False,
) -> None:
    """Search past runs, notes, decisions and plans."""
    from rebut.api import memory
    from rebut.cli.output import print_line

    words = text_or_stdin(query)
    found = asyncio.run(memory.search(words, types=types or [], tags=tags or [], issue=issue, since=since, limit=limit))
    if as_json:
        print_json(entries=found)
    elif found:
        for entry in found:
            _print_entry(entry)
    else:
        print_line("Nothing matches.")


def _print_entry(entry: "Entry") -> None:
    from rebut.cli.output import print_line

    details = [entry.path or entry.id]
    if entry.run_id:
        details.append(f"run {entry.run_id}")
    if entry.issue:
        details.append(f"#{entry.issue}")
    details += [tag for tag in entry.tags if tag]
    print_line(one_line(f"{entry.created[:10]} {entry.type}: {entry.title}"), "bold")
    print_line(f"  {', '.join(details)}", "dim")
    if one_line(entry.text) != entry.title:
        print_line(f"  {one_line(entry.text, 200)}")


def note(
    text: Annotated[str, typer.Argument(help="The note; `-` reads standard input.")],
    type: Annotated[str, typer.Option(metavar="TYPE", help="Such as note, decision or context.")] = "note",
    tags: Tags = None,
    issue: Issue = None,
    project: Annotated[int | None, typer.Option(metavar="N", help="A GitHub project's number.")] = None,
    as_json: Json = False,
) -> None:
    """Save a note, for search and for later runs."""
    from rebut.api import memory

    entry = asyncio.run(memory.note(text_or_stdin(text), type=type, tags=tags or [], issue=issue, project=project))
    if as_json:
        print_json(entry=entry)
    else:
        print(f"Noted as {entry.id}.")


def state(as_json: Json = False) -> None:
    """Print what Rebut remembers about the project.

    That is its standing context, its debates and decisions, and agents' observations, as YAML.
    """
    from rebut.api import memory
    from rebut.cli.output import print_line
    from rebut.text.yaml import dump

    current = asyncio.run(memory.state())
    if as_json:
        print_json(**current)
    else:
        print_line(dump(current).rstrip())
