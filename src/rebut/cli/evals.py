"""The command that measures quality."""

from functools import partial
from typing import Annotated

import typer

from rebut.cli import history_cases
from rebut.cli.flags import DryRun, Repeatable, ResumeFlags, TrustProject, Unsandboxed
from rebut.core.errors import InputError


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
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Only the first N cases. With --history, stop at N bugs (20).")
    ] = None,
    history: Annotated[
        bool, typer.Option("--history", help="Make cases from this repository's past bugs, and call no model.")
    ] = False,
    commits: Annotated[
        int | None, typer.Option(metavar="N", help="With --history, look for fixes in the newest N commits (1,000).")
    ] = None,
    allow_unsandboxed: Unsandboxed = False,
    dry_run: DryRun = False,
    trust_project: TrustProject = False,
) -> int:
    """Measure whether Rebut beats simply asking your models.

    Each case is answered by a debate, review or team, by a lone agent with the same tools, and by other baselines.

    Examples:
      rebut eval --history
      rebut eval --limit 5 --max-calls 200
      rebut eval cases.jsonl --method protocol --method agent
    """
    if history:
        if file or kinds or cases or methods or dry_run or flags.models or flags.detach:
            raise InputError(
                "--history only makes cases, so it takes no file, --kind, --case, --method, --model, --dry-run "
                "or --detach.",
                "It prints the command that evaluates them.",
            )
        return history_cases.search(
            flags, limit=limit, commits=commits, allow_unsandboxed=allow_unsandboxed, trust_project=trust_project
        )
    if commits is not None:
        raise InputError("--commits is only for --history.")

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
