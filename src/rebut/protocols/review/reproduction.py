"""Runs a finding's test. Whether it is a proof is decided in `checks/proofs.py`."""

import asyncio
from functools import partial

from rebut.checks.commands import CommandRunner, ExecutionPolicy
from rebut.checks.failure_summary import summarise_failure
from rebut.checks.proofs import RunOn, prove
from rebut.checks.single_test import SingleTest, run_single_test
from rebut.checks.weakening import is_about_tests
from rebut.core.settings import ReviewSettings
from rebut.protocols.review.models import Change, Proof
from rebut.protocols.review.patches import patch_between


async def reproduce(
    policy: ExecutionPolicy,
    change: Change,
    proof: Proof,
    settings: ReviewSettings,
    commands: CommandRunner,
    *,
    wants_patch: bool,
) -> Proof:
    """`proof` with what came of running it. With `wants_patch`, its fix is tried even if it passes on the base."""
    run_on = _runner_of(proof, policy, settings, commands)
    base = change.before
    if base:
        base = await asyncio.to_thread(commands.workspace.masker.base_to_show, base, change.after)
    verdict = await prove(
        _as_test(proof), run_on, commands.workspace, change=change.after, base=base, fix=proof.fix, try_fix=wants_patch
    )
    patch = None
    if wants_patch and verdict.passes_on and verdict.fixed:
        repository = commands.workspace.repository
        patch = await asyncio.to_thread(patch_between, repository, tree=change.after, fixed=verdict.fixed)
    first = verdict.on_change[0]
    project = await asyncio.to_thread(commands.workspace.snapshot_of, change.after)
    return Proof(
        path=proof.path,
        code=proof.code,
        fix=proof.fix,
        passes_on=verdict.passes_on,
        result=verdict.conclusion,
        output=first.output,
        failure=summarise_failure(first, project.files, proof.path) if first.outcome == "failed" else "",
        runner=first.runner,
        runs=len(verdict.on_change),
        failures=sum(run.outcome == "failed" for run in verdict.on_change),
        passes=verdict.passes,
        could_not_run=verdict.could_not_run,
        patch=patch,
    )


async def may_still_fail(
    policy: ExecutionPolicy, tree: str, proof: Proof, settings: ReviewSettings, commands: CommandRunner
) -> bool:
    """False if an earlier finding's test passes on `tree`, or no longer loads because what it tested has gone."""
    test_run = await _runner_of(proof, policy, settings, commands)(tree)
    return test_run.outcome not in ("passed", "broken")


def _runner_of(proof: Proof, policy: ExecutionPolicy, settings: ReviewSettings, commands: CommandRunner) -> RunOn:
    return partial(
        run_single_test,
        commands,
        policy,
        test=_as_test(proof),
        seconds=settings.test_timeout,
        test_command=settings.test_command,
    )


def _as_test(proof: Proof) -> SingleTest:
    # What is added to a source file could redefine the code under test. Rust forbids that, and keeps tests there.
    may_be_added = is_about_tests(proof.path) or proof.path.endswith(".rs")
    return SingleTest(path=proof.path, code=proof.code, adds=may_be_added)
