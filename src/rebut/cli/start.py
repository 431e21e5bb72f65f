"""Commands that start a run. Each binds its own arguments to an API function, and `terminal.py` makes the call."""

from functools import partial
from typing import Annotated

import typer

from rebut.cli.command import RunName, text_or_stdin
from rebut.cli.flags import Checks, Repeatable, RunFlags, Unsandboxed


def debate(
    flags: RunFlags,
    question: Annotated[str | None, typer.Argument(help="What to decide; `-` reads standard input.")] = None,
    options: Annotated[
        Repeatable, typer.Option("--option", metavar="TEXT", help="Repeatable. Worked out if not given.")
    ] = None,
    topic: Annotated[
        str | None,
        typer.Option(help="Picks the panel: architecture, security, performance, implementation, devops or feature."),
    ] = None,
    rounds: Annotated[int | None, typer.Option(help="2 or 3 adds rebuttals while the panel disagrees.")] = None,
) -> int:
    """Choose between options in a scored debate: `rebut debate "Redis or an in-process cache?"`"""
    from rebut.api import debates
    from rebut.cli.terminal import start_in_terminal

    call = partial(debates.debate, _optional_text(question), options=options or [], topic=topic, rounds=rounds)
    return start_in_terminal(flags, call)


def design(
    flags: RunFlags,
    problem: Annotated[str | None, typer.Argument(help="What to design; `-` reads standard input.")] = None,
    options: Annotated[
        Repeatable, typer.Option("--option", metavar="TEXT", help="An approach to react to. Repeatable.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="solo: one document. spec-driven: an OpenSpec change.")] = None,
) -> int:
    """Shape a design when the options are open: `rebut design "Sync notes between devices"`"""
    from rebut.api import designs
    from rebut.cli.terminal import start_in_terminal

    call = partial(designs.design, _optional_text(problem), options=options or [], preset=preset)
    return start_in_terminal(flags, call)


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
    from rebut.api import plans
    from rebut.cli.terminal import start_in_terminal

    call = partial(
        plans.plan,
        _optional_text(request),
        draft=draft,
        review_only=review_only,
        in_place=in_place,
        depth=depth,
        passes=passes,
        validator=validator,
    )
    return start_in_terminal(flags, call)


def review(
    flags: RunFlags,
    paths: Annotated[
        Repeatable, typer.Argument(help="Review these whole or, with --base, --diff or --pr, only their changes.")
    ] = None,
    base: Annotated[str | None, typer.Option(metavar="REF", help="Review everything since this branch.")] = None,
    diff: Annotated[str | None, typer.Option(metavar="FILE", help="A unified diff; `-` reads standard input.")] = None,
    pr: Annotated[
        str | None, typer.Option(metavar="N|URL", help="Review this GitHub pull request or GitLab merge request.")
    ] = None,
    depth: Annotated[
        str | None,
        typer.Option(help="auto: one reviewer, and specialists if needed (the default with tools). full: a panel."),
    ] = None,
    fail_on: Annotated[
        str | None,
        typer.Option(metavar="LEVEL", help="Exit 1 on: critical (the default), moderate, low or reproduced."),
    ] = None,
    previous: Annotated[
        str | None, typer.Option(metavar="FILE", help="An earlier --json result to compare with.")
    ] = None,
    sarif: Annotated[str | None, typer.Option(metavar="FILE", help="Also write the findings as SARIF.")] = None,
    post: Annotated[bool, typer.Option("--post", help="With --pr: post the findings as comments.")] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Then have a team fix the findings, on a branch.")] = False,
    checks: Annotated[
        Repeatable, typer.Option("--check", metavar="CMD", help="With --fix: a command that must pass. Repeatable.")
    ] = None,
    allow_unsandboxed: Unsandboxed = False,
) -> int:
    """Find defects in a change, and prove them with tests: `rebut review --base main`"""
    from rebut.api import reviews
    from rebut.cli.terminal import start_in_terminal

    call = partial(
        reviews.review,
        paths or [],
        base=base,
        diff=diff,
        pr=pr,
        depth=depth,
        fail_on=fail_on,
        previous=previous,
        sarif=sarif,
        post=post,
        fix=fix,
        checks=checks or [],
        allow_unsandboxed=allow_unsandboxed,
    )
    return start_in_terminal(flags, call)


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
    from rebut.cli.terminal import start_in_terminal

    call = partial(
        teams.team,
        _optional_text(task),
        checks=checks or [],
        base=base,
        document=document,
        confirm_criteria=flags.may_ask and not flags.detach,
        allow_unsandboxed=allow_unsandboxed,
    )
    return start_in_terminal(flags, call)


def run(
    flags: RunFlags,
    text: Annotated[
        list[str], typer.Argument(help="`/command:variant request`, or plain words; `-` reads standard input.")
    ],
    checks: Checks = None,
    allow_unsandboxed: Unsandboxed = False,
    install_skills: Annotated[
        bool, typer.Option("--install-skills", help="Search for skills, and install one, unasked.")
    ] = False,
    confirm_production: Annotated[
        bool, typer.Option("--confirm-production", help="Deploy to production unasked.")
    ] = False,
) -> int:
    """Carry a request through a whole workflow: `rebut run "/cook:team add rate limiting"`"""
    from rebut.api import workflows
    from rebut.cli.terminal import start_in_terminal

    call = partial(
        workflows.run,
        text_or_stdin(" ".join(text)),
        checks=checks or [],
        allow_unsandboxed=allow_unsandboxed,
        install_skills=install_skills,
        confirm_production=confirm_production,
    )
    return start_in_terminal(flags, call)


def revise(
    flags: RunFlags,
    run: RunName,
    text: Annotated[str, typer.Argument(help="The correction; `-` reads standard input.")],
    allow_unsandboxed: Unsandboxed = False,
) -> int:
    """Correct a debate, design, plan or team, redoing only what that touches."""
    from rebut.api import revisions
    from rebut.cli.terminal import run_in_terminal

    call = partial(revisions.revise, run, text_or_stdin(text), allow_unsandboxed=allow_unsandboxed)
    return run_in_terminal(flags, call)


def ask(flags: RunFlags, run: RunName, question: str) -> int:
    """Ask about a finished run, in one call."""
    from rebut.api import followups
    from rebut.cli.terminal import run_in_terminal

    call = partial(followups.ask, run, text_or_stdin(question))
    return run_in_terminal(flags, call)


def archive(
    flags: RunFlags, run: Annotated[str, typer.Argument(help="A design's run, `last`, or its document.")]
) -> int:
    """Compare a shipped design with the code, and file it away."""
    from rebut.api import designs
    from rebut.cli.terminal import start_in_terminal

    call = partial(designs.archive, run)
    return start_in_terminal(flags, call)


def send(
    flags: RunFlags,
    file: Annotated[str, typer.Argument(help="YAML; `-` reads standard input.")],
    again: Annotated[bool, typer.Option("--again", help="Also deliver what has been sent before.")] = False,
) -> int:
    """Deliver an envelope."""
    from rebut.api import envelopes
    from rebut.cli.terminal import start_in_terminal

    call = partial(envelopes.send, file, again=again)
    return start_in_terminal(flags, call)


def _optional_text(argument: str | None) -> str | None:
    return None if argument is None else text_or_stdin(argument)
