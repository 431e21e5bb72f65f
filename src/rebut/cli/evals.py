"""The command that measures quality."""

from functools import partial
from typing import Annotated

import typer

from rebut.cli.flags import DryRun, Repeatable, ResumeFlags, TrustProject, Unsandboxed


def evaluate(
    flags: ResumeFlags,
    file: Annotated[
        str | None,
        typer.Argument(
            help="Cases in JSON Lines, or a HumanEvalPack file. By default, 30 decisions that come with Rebut."
        ),
    ] = None,
    kinds: Annotated[
        Repeatable, typer.Option("--kind", metavar="KIND", help="Only cases of this kind: choice, change or repair.")
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Only the first N cases.")] = None,
    allow_unsandboxed: Unsandboxed = False,
    dry_run: DryRun = False,
    trust_project: TrustProject = False,
) -> int:
    """Measure whether Rebut beats simply asking your models.

    Each case is answered by one call, by a debate, review or team, and by a vote that costs as much as that did.

    Examples:
      rebut eval --dry-run
      rebut eval --limit 5 --max-calls 200
      rebut eval cases.jsonl --kind change
    """
    from rebut.api import evals
    from rebut.cli.terminal import start_in_terminal

    call = partial(
        evals.evaluate,
        file,
        kinds=kinds or [],
        limit=limit,
        allow_unsandboxed=allow_unsandboxed,
        dry_run=dry_run,
        trust_project=trust_project,
    )
    return start_in_terminal(flags, call, trust_project=trust_project)
