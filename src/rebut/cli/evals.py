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
        Repeatable,
        typer.Option("--kind", metavar="KIND", help="Only cases of this kind: commit, choice, change or repair."),
    ] = None,
    cases: Annotated[Repeatable, typer.Option("--case", metavar="ID", help="Only the case with this id.")] = None,
    methods: Annotated[
        Repeatable,
        typer.Option("--method", metavar="METHOD", help="Only this method: protocol, agent, agents, one or vote."),
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Only the first N cases.")] = None,
    allow_unsandboxed: Unsandboxed = False,
    dry_run: DryRun = False,
    trust_project: TrustProject = False,
) -> int:
    """Measure whether Rebut beats simply asking your models.

    Each case is answered by a debate, review or team, by a lone agent with the same tools, and by other baselines.

    Examples:
      rebut eval --dry-run
      rebut eval --limit 5 --max-calls 200
      rebut eval cases.jsonl --method protocol --method agent
    """
    from rebut.api import evals
    from rebut.cli.terminal import start_in_terminal

    call = partial(
        evals.evaluate,
        file,
        kinds=kinds or [],
        cases=cases or [],
        methods=methods or [],
        limit=limit,
        allow_unsandboxed=allow_unsandboxed,
        dry_run=dry_run,
        trust_project=trust_project,
    )
    return start_in_terminal(flags, call, trust_project=trust_project)
