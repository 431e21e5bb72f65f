"""Runs a branch's checks on parts of its change, to find out what their passing shows."""

import asyncio
import re
import time
from dataclasses import dataclass, field
from functools import partial

from rebut.checks.commands import CommandRunner
from rebut.checks.results import CheckRun, read_run
from rebut.engine.run import Run
from rebut.protocols.shared.work_branch import WorkBranch
from rebut.protocols.team import partial_changes
from rebut.protocols.team.change_evidence import ChangeEvidence, OldCodeResults, UndoneHunks
from rebut.protocols.team.comparison import behaves_the_same, compare_runs, files_not_loaded, join_comparisons
from rebut.protocols.team.partial_changes import belongs_to_tests, with_tests_from
from rebut.repo.trees import Repository
from rebut.text.strings import printable

# No language parses this.
_NONSENSE = b'\n)]} \\ "\n'


@dataclass
class ChangeTester:
    """Each method is about the change from the branch's first tree to `tree`, which the checks have been run on.

    It takes one step for each tree, named under the `name` with which it is first asked.
    """

    work_branch: WorkBranch
    _comparisons: dict[str, OldCodeResults] = field(default_factory=dict)
    _undone: dict[str, UndoneHunks] = field(default_factory=dict)

    async def evidence(self, run: Run, name: str, tree: str, *, undoes_hunks: bool) -> ChangeEvidence:
        if tree == self.work_branch.first_tree:
            return ChangeEvidence()
        inputs = [self.work_branch.first_tree, tree]
        if tree not in self._comparisons:
            self._comparisons[tree] = await run.project.with_commands(
                f"{name}/old-code", inputs, OldCodeResults, partial(self._compare, tree), doing="Testing the old code"
            )
        seconds = run.settings.team.undo_seconds
        if undoes_hunks and tree not in self._undone and self._test_runs(tree):
            self._undone[tree] = await run.project.with_commands(
                f"{name}/undo",
                inputs,
                UndoneHunks,
                partial(self._undo_hunks, tree, seconds),
                doing="Undoing each part of the change in turn, to see whether a test fails",
            )
        return ChangeEvidence(comparison=self._comparisons[tree], hunks=self._undone.get(tree, UndoneHunks()))

    async def syntax_faults(self, run: Run, name: str, tree: str) -> list[str]:
        """A fault for each source file that the change leaves unable to parse."""
        inputs = [self.work_branch.first_tree, tree]
        find = partial(self._find_syntax_faults, tree)
        return await run.project.with_commands(f"{name}/syntax", inputs, list[str], find, doing="Parsing the change")

    async def _find_syntax_faults(self, tree: str, commands: CommandRunner) -> list[str]:
        repository = commands.workspace.repository
        errors = await asyncio.to_thread(
            partial_changes.new_syntax_errors, repository, self.work_branch.first_tree, tree
        )
        return [
            f"{printable(path)} does not parse, at about line {line}."
            for path, line in errors.items()
            if not await self._is_read_by_a_check(commands, tree, path)
        ]

    async def _is_read_by_a_check(self, commands: CommandRunner, tree: str, path: str) -> bool:
        """A grammar can lag behind its language. A check that minds nonsense in the file has accepted what is there."""
        repository = commands.workspace.repository

        def spoil() -> str:
            entry = repository.items(tree)[path]
            return repository.changed(tree, {path: repository.store(_NONSENSE + repository.read(entry), entry.mode)})

        spoilt = await asyncio.to_thread(spoil)
        for now in self.work_branch.runs_on(tree):
            if not behaves_the_same(now, await self._run_again(commands, now, spoilt)):
                return True
        return False

    async def _compare(self, tree: str, commands: CommandRunner) -> OldCodeResults:
        repository = commands.workspace.repository
        first_tree = self.work_branch.first_tree
        old_code = await asyncio.to_thread(with_tests_from, repository, first_tree, tree)
        new_names = await asyncio.to_thread(partial_changes.new_names, repository, first_tree, tree)
        comparisons = []
        for baseline, now in zip(self.work_branch.baseline, self.work_branch.runs_on(tree), strict=True):
            if not now.is_test_run and baseline.code == 0:
                continue
            old = await self._run_again(commands, now, old_code)
            comparisons.append(compare_runs(baseline=baseline, old=old, now=now, new_names=new_names))
            unloaded = files_not_loaded(old, now)
            if unloaded and not old.passed:
                # One file that does not load can stop a runner from trying the others.
                rest = await asyncio.to_thread(self.old_code_without, repository, tree, unloaded)
                if rest != first_tree:
                    old = await self._run_again(commands, now, rest)
                    others = compare_runs(baseline=baseline, old=old, now=now, new_names=new_names)
                    comparisons.append(others.model_copy(update={"not_compared": []}))
        return join_comparisons(comparisons)

    def old_code_without(self, repository: Repository, tree: str, unloaded: list[str]) -> str:
        """The old code with the change's tests, but for the files that have these names in a runner's report."""
        words = set(re.findall(r"[\w-]+", " ".join(unloaded)))

        def loads(path: str) -> bool:
            return belongs_to_tests(path) and path.rpartition("/")[2].partition(".")[0] not in words

        return with_tests_from(repository, self.work_branch.first_tree, tree, takes=loads)

    async def _undo_hunks(self, tree: str, seconds: float, commands: CommandRunner) -> UndoneHunks:
        deadline = time.monotonic() + seconds
        repository = commands.workspace.repository
        hunks = await asyncio.to_thread(partial_changes.hunks_for_tests, repository, self.work_branch.first_tree, tree)
        tried = 0
        unnoticed = []
        for hunk in hunks:
            if time.monotonic() >= deadline:
                break
            undone = await asyncio.to_thread(hunk.undone_in, repository, tree)
            if undone is None:
                continue
            is_noticed = await self._tests_notice(commands, tree, undone, deadline)
            if is_noticed is None:
                break
            tried += 1
            if not is_noticed:
                unnoticed.append(hunk.place)
        return UndoneHunks(tried=tried, unnoticed=unnoticed, not_tried=len(hunks) - tried)

    async def _tests_notice(self, commands: CommandRunner, tree: str, undone: str, deadline: float) -> bool | None:
        """Whether any test does otherwise on `undone` than on `tree`. None if time runs out first."""
        for now in self._test_runs(tree):
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                return None
            again = await self._run_again(commands, now, undone, seconds=seconds_left)
            if again.code is None and time.monotonic() >= deadline:
                return None
            if not behaves_the_same(now, again):
                return True
        return False

    def _test_runs(self, tree: str) -> list[CheckRun]:
        return [check for check in self.work_branch.runs_on(tree) if check.is_test_run]

    async def _run_again(
        self, commands: CommandRunner, earlier: CheckRun, tree: str, *, seconds: float | None = None
    ) -> CheckRun:
        """The same check on another tree, for at most `seconds`."""
        for known in self.work_branch.runs_on(tree):
            if known.name == earlier.name:
                return known
        return await self.run_afresh(commands, earlier.name, tree, seconds=seconds)

    async def run_afresh(
        self, commands: CommandRunner, name: str, tree: str, *, seconds: float | None = None
    ) -> CheckRun:
        """Runs the check called `name`, even if it has been run on `tree` before."""
        policy = self.work_branch.policy
        check = policy.checks[name]
        if seconds:
            check = check.model_copy(update={"timeout": min(seconds, check.timeout)})
        return read_run(name, check.command, await commands.run_check(policy, tree, check))
