"""Commands that start a run."""

from functools import partial
from typing import Annotated

import typer

from rebut.cli.command import RunName, text_argument
from rebut.cli.flags import Many, RunFlags


def debate(
    flags: RunFlags,
    question: Annotated[str | None, typer.Argument(help="What to decide; `-` reads standard input.")] = None,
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
    from rebut.api import protocols
    from rebut.cli.session import begin

    text = question and text_argument(question)
    return begin(
        flags, lambda shared: protocols.debate(text, options=options or [], topic=topic, rounds=rounds, **shared)
    )


def ask(flags: RunFlags, run: RunName, question: str) -> int:
    """Ask about a finished run, in one call."""
    from rebut.api import protocols
    from rebut.cli.session import carry_out

    text = text_argument(question)
    return carry_out(flags, lambda shared: protocols.ask(run, text, **shared))


def design(
    flags: RunFlags,
    problem: Annotated[str | None, typer.Argument(help="What to design; `-` reads standard input.")] = None,
    options: Annotated[
        Many, typer.Option("--option", metavar="TEXT", help="An approach to react to. Repeatable.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="solo: one document. spec-driven: an OpenSpec change.")] = None,
) -> int:
    """Shape a design when the options are open: `rebut design "Sync notes between devices"`"""
    from rebut.api import protocols
    from rebut.cli.session import begin

    text = problem and text_argument(problem)
    return begin(flags, lambda shared: protocols.design(text, options=options or [], preset=preset, **shared))


def plan(
    flags: RunFlags,
    request: Annotated[str | None, typer.Argument(help="What to plan; may link GitHub issues.")] = None,
    draft: Annotated[str | None, typer.Option(metavar="FILE", help="Start from this plan, in any layout.")] = None,
    review_only: Annotated[bool, typer.Option("--review-only", help="Stop after one critique.")] = False,
    in_place: Annotated[bool, typer.Option("--in-place", help="Write the approved plan back to --draft.")] = False,
    depth: Annotated[str | None, typer.Option(help="light, standard or deep.")] = None,
    passes: Annotated[int | None, typer.Option(help="The most reviews; 2 by default.")] = None,
    validator: Annotated[str | None, typer.Option(metavar="SEAT", help="Reviews the final plan afresh.")] = None,
) -> int:
    """Have a plan written or taken, attacked and mended: `rebut plan --draft PLAN.md`"""
    from rebut.api import protocols
    from rebut.cli.session import begin

    text = request and text_argument(request)
    start = partial(protocols.plan, text, draft=draft, review_only=review_only, in_place=in_place)
    return begin(flags, lambda shared: start(depth=depth, passes=passes, validator=validator, **shared))


def archive(
    flags: RunFlags, run: Annotated[str, typer.Argument(help="A design's run, `last`, or its document.")]
) -> int:
    """Compare a shipped design with the code, and file it away."""
    from rebut.api import protocols
    from rebut.cli.session import begin

    return begin(flags, lambda shared: protocols.archive(run, **shared))


def send(flags: RunFlags, file: Annotated[str, typer.Argument(help="YAML; `-` reads standard input.")]) -> int:
    """Deliver an envelope."""
    from rebut.api import protocols
    from rebut.cli.session import begin

    return begin(flags, lambda shared: protocols.send(file, **shared))
