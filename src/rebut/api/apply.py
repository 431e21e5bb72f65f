"""Bringing the change that a team or a workflow made into the user's files."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rebut.api.options import Root
from rebut.api.project import find_run, open_driver
from rebut.api.reviewed_code import require_reviewed_code
from rebut.core.errors import InputError
from rebut.core.events import Applied
from rebut.core.results import Result, RunSummary
from rebut.delivery.models import Deliveries, outcome_of
from rebut.engine.driver import Driver
from rebut.journal.store import AlreadyOwned
from rebut.protocols.team.models import STAMP_GATE, Team, TeamInput
from rebut.repo.apply import AppliedFiles, EarlierVersion, apply_change
from rebut.repo.diffs import FileChange, compare_trees
from rebut.repo.trees import Repository
from rebut.text.strings import listed

_KINDS_THAT_CHANGE_CODE = ("team", "run")


class Application(AppliedFiles):
    """What `apply` did to each file, or would do."""

    run_id: str
    branch: str
    applied: bool
    """False for a dry run, and when there are conflicts."""


@dataclass(frozen=True, kw_only=True)
class _StampedChange:
    """A change that passed its review: the commits from `start` to `commit`, on `branch`."""

    branch: str
    start: str
    commit: str


async def apply(run: str, *, dry_run: bool = False, root: Root = None) -> Application:
    """Brings a stamped change into your files, unstaged. With any conflict, nothing is written."""
    async with open_driver({"root": root}) as driver:
        repository = Repository(driver.journal.root)
        run_id = await _find_run_to_apply(driver, repository, run)
        result = await driver.collect(run_id)
        change = _stamped_change(result)
        if not (repository.find(change.commit) and repository.find(change.start)):
            raise InputError(f"The commits of run {run_id} are not in this repository.", f"Fetch {change.branch}.")
        earlier = await _earlier_versions(driver, repository, run_id)
        if isinstance(result.outcome, Team):
            await _require_code_to_fix(driver, repository, run_id, result.outcome, earlier)
        try:
            async with driver.journal.own(run_id) as owner:
                before = repository.tree_of(change.start)
                after = repository.tree_of(change.commit)
                files = await asyncio.to_thread(
                    apply_change, repository, before, after, dry_run=dry_run, earlier=earlier
                )
                applied = not dry_run and not files.conflicts
                if applied:
                    await driver.journal.append(owner, Applied())
        except AlreadyOwned:
            raise InputError(f"Run {run_id} is in use by another process.", "Try again.") from None
        return Application(**dict(files), run_id=run_id, branch=change.branch, applied=applied)


def diff_of(result: Result[Any], *, root: Path) -> list[FileChange]:
    """The whole of the stamped change that a run made."""
    repository, change = Repository(root), _stamped_change(result)
    return compare_trees(repository, repository.tree_of(change.start), repository.tree_of(change.commit))


def can_be_applied(result: Result[Any]) -> bool:
    """Whether the run completed, and left a change on a branch."""
    return result.status == "completed" and bool(getattr(result.outcome, "branch", None))


def _stamped_change(result: Result[Any]) -> _StampedChange:
    """The change that the run made. Raises if it made none, or none that passed its review."""
    result = _result_with_branch(result)
    branch = getattr(result.outcome, "branch", None)
    if result.kind not in _KINDS_THAT_CHANGE_CODE or (result.status == "completed" and not branch):
        raise InputError(f"Run {result.run_id} ({result.kind}) changed no code.")
    if not can_be_applied(result):
        remedy = f"What it did is on the branch {branch}." if branch else ""
        raise InputError(
            f"{STAMP_GATE}: run {result.run_id} ({result.status}) has no stamp, so it is not applied.", remedy
        )
    assert result.outcome and branch
    return _StampedChange(branch=branch, start=result.outcome.start, commit=result.outcome.commit)


async def _require_code_to_fix(
    driver: Driver, repository: Repository, run_id: str, team: Team, earlier: list[EarlierVersion]
) -> None:
    """Raises if the team fixed a review's findings, and the user's files lack the code that was reviewed."""
    history = await driver.history(run_id)
    run_input = driver.assignment(history)[1]
    if not (isinstance(run_input, TeamInput) and run_input.review):
        return
    # The fixes themselves may have undone all of an uncommitted change.
    was_applied = history.applied or any(version.was_applied for version in earlier)
    if team.pull_request or not was_applied:
        await asyncio.to_thread(require_reviewed_code, repository, run_input.review, team)


async def _earlier_versions(driver: Driver, repository: Repository, run_id: str) -> list[EarlierVersion]:
    """The change as each run that this one revises left it, newest first."""
    versions = []
    history = await driver.history(run_id)
    while revision := driver.assignment(history)[1].revision:
        # `rebut gc` may have removed it just as its revision began.
        removed = await driver.journal.removed_runs(revision.run_id)
        if not removed:
            history = await driver.history(revision.run_id)
        if commit := revision.outcome.get("commit"):
            was_applied = removed[0].was_applied if removed else history.applied
            is_merged = repository.git.try_line("merge-base", "--is-ancestor", commit, "HEAD") is not None
            versions.append(EarlierVersion(repository.tree_of(commit), was_applied=was_applied or is_merged))
        if removed:
            break
    return versions


def _result_with_branch(result: Result[Any]) -> Result[Any]:
    """For a `send` that handed work to a team or a workflow, that one's result. Any other is returned as it is."""
    if isinstance(result.outcome, Deliveries):
        for delivery in result.outcome.deliveries:
            if delivery.started in _KINDS_THAT_CHANGE_CODE:
                outcome = outcome_of(delivery)
                update = {"kind": delivery.started, "status": outcome._status(), "outcome": outcome}
                return result.model_copy(update=update)
    return result


async def _find_run_to_apply(driver: Driver, repository: Repository, name: str) -> str:
    """The run's id. `last` is the last run that changes code, unless an earlier one is also waiting to be applied."""
    if name.strip().lower() != "last":
        return (await find_run(driver.journal, name)).run_id
    runs = [run for run in await driver.journal.runs(limit=200) if run.kind in _KINDS_THAT_CHANGE_CODE]
    if not runs:
        raise InputError(f"No team has run in {driver.journal.root}.")
    last, *earlier = runs
    superseded: set[str] = set()
    for run in runs:
        if run.status == "completed" or run.run_id in superseded:
            superseded.add(run.revises)
    earlier = [run for run in earlier if run.run_id not in superseded]
    also_waiting = [run for run in earlier if await _is_waiting_to_be_applied(driver, repository, run)]
    if also_waiting:
        names = [f"{run.run_id} ({run.title[:40]})" for run in [last, *also_waiting]]
        raise InputError(
            f"`last` could mean {listed(names)}.", "Give the run's id, or delete the branches that you do not want."
        )
    return last.run_id


async def _is_waiting_to_be_applied(driver: Driver, repository: Repository, run: RunSummary) -> bool:
    if run.status != "completed":
        return False
    history = await driver.history(run.run_id)
    result = driver.result(run.run_id, history)
    if history.applied or not can_be_applied(result):
        return False
    return bool(repository.find(_stamped_change(result).branch))
