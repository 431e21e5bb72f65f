"""Commands that start a run."""

from typing import Annotated

import typer

from rebut.cli.command import RunName, text_argument
from rebut.cli.flags import Many, ResumeFlags, RunFlags


def debate(
    flags: RunFlags,
    question: Annotated[str, typer.Argument(help="What to decide; `-` reads standard input.")],
    options: Annotated[
        Many, typer.Option("--option", metavar="TEXT", help="Repeatable. Worked out if not given.")
    ] = None,
    topic: Annotated[
        str | None,
        typer.Option(help="Picks the panel: architecture, security, performance, implementation, devops or feature."),
    ] = None,
    rounds: Annotated[int | None, typer.Option(help="2 or 3 adds rebuttals while the panel disagrees.")] = None,
) -> int:
    """Choose between options in a scored debate: `rebut debate "Redis or an in-process cache?"`"""
    from rebut.api import start
    from rebut.cli.session import begin

    text = text_argument(question)
    return begin(flags, lambda shared: start.debate(text, options=options or [], topic=topic, rounds=rounds, **shared))


def ask(flags: ResumeFlags, run: RunName, question: str) -> int:
    """Ask about a finished run, in one call."""
    from rebut.api import start
    from rebut.cli.session import carry_out

    text = text_argument(question)
    return carry_out(flags, lambda shared: start.ask(run, text, **shared))
