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
        Repeatable,
        typer.Option(
            "--option",
            metavar="TEXT",
            help="An option to weigh. If you give none, they are worked out from the question.",
        ),
    ] = None,
    topic: Annotated[
        str | None,
        typer.Option(
            help="Decides who argues: architecture, security, performance, implementation, devops or feature."
        ),
    ] = None,
    rounds: Annotated[
        int | None, typer.Option(metavar="N", help="2 or 3 lets agents who disagree rebut each other.")
    ] = None,
) -> int:
    """Choose between options in a scored debate.

    Agents argue without seeing each other's arguments, and judges score them. The result is a draft decision, which
    `rebut accept` publishes.

    Examples:
      rebut debate "Should sessions live in Redis or in signed cookies?"
      rebut debate "Which database?" --option SQLite --option PostgreSQL
      rebut debate "Which queue?" --constraint "No new services" --dry-run
    """
    from rebut.api import debates
    from rebut.cli.terminal import start_in_terminal

    call = partial(debates.debate, _optional_text(question), options=options or [], topic=topic, rounds=rounds)
    return start_in_terminal(flags, call)


def design(
    flags: RunFlags,
    problem: Annotated[str | None, typer.Argument(help="What to design; `-` reads standard input.")] = None,
    options: Annotated[
        Repeatable, typer.Option("--option", metavar="TEXT", help="An approach for the agents to react to.")
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(help="solo writes one document, and is the default. spec-driven writes an OpenSpec change."),
    ] = None,
) -> int:
    """Shape a design when the options are still open.

    An architect, a critic and a pragmatist discuss the problem, and a lead writes the design. The run then waits for
    you to approve it.

    Examples:
      rebut design "Sync notes between devices"
      rebut design "Attach files to notes" --constraint "No server of our own"
      rebut design "Share a notebook" --preset spec-driven
    """
    from rebut.api import designs
    from rebut.cli.terminal import start_in_terminal

    call = partial(designs.design, _optional_text(problem), options=options or [], preset=preset)
    return start_in_terminal(flags, call)


def plan(
    flags: RunFlags,
    request: Annotated[str | None, typer.Argument(help="What to plan. GitHub issues that it links are read.")] = None,
    draft: Annotated[
        str | None, typer.Option(metavar="FILE", help="Start from your own plan, in Markdown or plain text.")
    ] = None,
    review_only: Annotated[
        bool, typer.Option("--review-only", help="Stop after one review, and change nothing.")
    ] = False,
    in_place: Annotated[bool, typer.Option("--in-place", help="Write the approved plan back to --draft.")] = False,
    depth: Annotated[
        str | None, typer.Option(help="How much the reviewer looks for: light, standard (the default) or deep.")
    ] = None,
    passes: Annotated[
        int | None, typer.Option(metavar="N", help="Review and mend at most N times; 2 by default.")
    ] = None,
    validator: Annotated[
        str | None, typer.Option(metavar="SEAT", help="A model that reads the final plan afresh.")
    ] = None,
) -> int:
    """Have a plan written, attacked and mended.

    A planner writes the plan, or takes yours. A reviewer tries to break it, and the planner answers each finding. The
    run then waits for you to approve it.

    Examples:
      rebut plan "Add paging to the orders API"
      rebut plan --draft PLAN.md --review-only
      rebut plan --from last    # plan the design that you just approved
    """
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
        Repeatable,
        typer.Argument(
            metavar="PATH",
            help="Review these files whole. With --base, --diff or --pr, review only the changes to them.",
        ),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Review everything since you branched from REF.")
    ] = None,
    diff: Annotated[
        str | None, typer.Option(metavar="FILE", help="Review this unified diff; `-` reads standard input.")
    ] = None,
    pr: Annotated[
        str | None, typer.Option(metavar="N|URL", help="Review this GitHub pull request or GitLab merge request.")
    ] = None,
    depth: Annotated[
        str | None,
        typer.Option(
            help="auto (one reviewer, and specialists if needed) or full (a panel). Models with tools default to auto."
        ),
    ] = None,
    fail_on: Annotated[
        str | None,
        typer.Option(
            metavar="LEVEL", help="Which findings exit 1: critical (the default), moderate, low or reproduced."
        ),
    ] = None,
    previous: Annotated[
        str | None, typer.Option(metavar="FILE", help="Recheck the findings of this earlier --json result.")
    ] = None,
    sarif: Annotated[str | None, typer.Option(metavar="FILE", help="Also write the findings as SARIF.")] = None,
    post: Annotated[bool, typer.Option("--post", help="With --pr: post the findings as comments.")] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Then have a team fix the findings, on a branch.")] = False,
    checks: Annotated[
        Repeatable, typer.Option("--check", metavar="CMD", help="With --fix: a command that must pass.")
    ] = None,
    allow_unsandboxed: Unsandboxed = False,
) -> int:
    """Find defects in a change, and prove them with tests.

    With no arguments, it reviews your uncommitted changes. It exits 1 if a finding reaches --fail-on, or if the change
    breaks one of the project's configured checks.

    Examples:
      rebut review --base main
      rebut review --base main --fix --check "pytest -q"
      rebut review --pr 12 --post
    """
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
        str | None, typer.Option(metavar="REF", help="Start from this commit, not from your files as they are.")
    ] = None,
    document: Annotated[bool, typer.Option("--document", help="Deliver a document, not code.")] = False,
    allow_unsandboxed: Unsandboxed = False,
) -> int:
    """Have a change made, tested and reviewed on a branch.

    A lead sets the criteria, an executor does the work, and a reviewer passes or fails it. Your files do not change
    until you run `rebut apply`.

    Examples:
      rebut team "Add paging to the orders list" --check "pytest -q"
      rebut team --from last    # carry out a plan, or fix a review's findings
      rebut team "Write a guide to deploying" --document
    """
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
    text: Annotated[list[str], typer.Argument(metavar="REQUEST", help="What to do; `-` reads standard input.")],
    checks: Checks = None,
    allow_unsandboxed: Unsandboxed = False,
    install_skills: Annotated[
        bool, typer.Option("--install-skills", help="Search for a skill and install it without asking.")
    ] = False,
    confirm_production: Annotated[
        bool, typer.Option("--confirm-production", help="Let /deploy go to production without asking.")
    ] = False,
) -> int:
    """Carry a request through a workflow of several phases.

    Plain words are routed to a workflow. To choose one, begin with /ask, /brainstorm, /code, /cook (a feature), /debug,
    /deploy, /design, /docs, /fix, /plan, /report, /review or /test. Most take a variant: :fast, :hard or :team.

    Examples:
      rebut run "why is login slow?"
      rebut run "/cook:team add rate limiting" --check "pytest -q"
      rebut run "/fix:hard the export drops rows" --dry-run
    """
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
    """Correct a debate, design, plan or team.

    Only what your correction touches is done again. A finished run stays as it was, and the revision is a new run.

    Examples:
      rebut revise last "We run four workers now"
      rebut revise last "Fix F2"    # a finding of a plan or a team
    """
    from rebut.api import revisions
    from rebut.cli.terminal import run_in_terminal

    call = partial(revisions.revise, run, text_or_stdin(text), allow_unsandboxed=allow_unsandboxed)
    return run_in_terminal(flags, call)


def ask(
    flags: RunFlags,
    run: RunName,
    question: Annotated[str, typer.Argument(help="What to ask; `-` reads standard input.")],
) -> int:
    """Ask a question about a finished run.

    A model answers from the run's record, in one call.

    Examples:
      rebut ask last "Why did Redis lose?"
      rebut ask last "Does this bear on it?" --context docs/load-test.md
    """
    from rebut.api import followups
    from rebut.cli.terminal import run_in_terminal

    call = partial(followups.ask, run, text_or_stdin(question))
    return run_in_terminal(flags, call)


def archive(
    flags: RunFlags, run: Annotated[str, typer.Argument(help="The design's run, `last`, or the path of its document.")]
) -> int:
    """Compare a shipped design with the code, and file it away.

    A model checks each of the design's scenarios. If none has been built, nothing moves and the exit code is 1.

    Examples:
      rebut archive last
      rebut archive docs/plans/2026-01-31-sync-design.md
    """
    from rebut.api import designs
    from rebut.cli.terminal import start_in_terminal

    call = partial(designs.archive, run)
    return start_in_terminal(flags, call)


def send(
    flags: RunFlags,
    file: Annotated[str, typer.Argument(help="YAML, or Markdown with YAML fences; `-` reads standard input.")],
    again: Annotated[bool, typer.Option("--again", help="Also deliver what has been sent before.")] = False,
) -> int:
    """Deliver messages to agents, or hand work to a new run.

    Each message is an envelope: a YAML mapping with from, to, type and payload.summary. One that has been delivered
    before is skipped.

    Examples:
      rebut send handoff.yaml
      rebut send notes.md --again
    """
    from rebut.api import envelopes
    from rebut.cli.terminal import start_in_terminal

    call = partial(envelopes.send, file, again=again)
    return start_in_terminal(flags, call)


def _optional_text(argument: str | None) -> str | None:
    return None if argument is None else text_or_stdin(argument)
