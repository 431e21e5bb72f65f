"""Holds a test that the executor offers as a finding's proof to the rule of a review's proofs, in checks/proofs.py.

It is known only by the name that a check's report gives it, so the whole check is run again. The tests share the runs.
"""

import asyncio
import re
import time
from dataclasses import dataclass, field

from rebut.checks import proofs
from rebut.checks.commands import CommandRunner
from rebut.checks.false_proofs import source_text
from rebut.checks.false_proofs.sides import Sides
from rebut.checks.results import CheckRun
from rebut.protocols.team.change_tester import ChangeTester
from rebut.protocols.team.comparison import files_not_loaded
from rebut.protocols.team.partial_changes import with_tests_from
from rebut.repo.symbols.source import SourceFile, parse
from rebut.text.strings import one_line

# After this, no further pair of runs begins.
MAX_SECONDS = 600


async def doubts_about(tests: list[str], tester: ChangeTester, tree: str, commands: CommandRunner) -> dict[str, str]:
    """Why each of `tests` is no proof, or nothing if it is one. They failed on the old code and passed on `tree`."""
    deadline = time.monotonic() + MAX_SECONDS
    first_tree = tester.work_branch.first_tree
    old_code = await asyncio.to_thread(with_tests_from, commands.workspace.repository, first_tree, tree)
    doubts: dict[str, str] = {}
    for check in tester.work_branch.runs_on(tree):
        if own := [test for test in tests if test in check.passed and test not in doubts]:
            repeats = _Repeats(tester=tester, commands=commands, check=check, old=old_code, new=tree, deadline=deadline)
            await repeats.begin()
            doubts |= {test: await repeats.doubt_about(test) for test in own}
    return {test: doubts.get(test, "is not named by a check as passing.") for test in tests}


@dataclass(kw_only=True)
class _Repeats:
    """One check's runs on two git trees: the unfixed code with the new tests, and the fixed code."""

    tester: ChangeTester
    commands: CommandRunner
    check: CheckRun
    """As it ran on `new`."""
    old: str
    new: str
    deadline: float
    before: list[CheckRun] = field(default_factory=list)
    after: list[CheckRun] = field(default_factory=list)
    _with_comments: dict[str, CheckRun] = field(default_factory=dict)

    async def begin(self) -> None:
        first = await self._run(self.old)
        unloaded = files_not_loaded(first, self.check)
        if unloaded and not first.passed:
            # One file that does not load can stop a runner from trying the others.
            repository = self.commands.workspace.repository
            self.old = await asyncio.to_thread(self.tester.old_code_without, repository, self.new, unloaded)
            first = await self._run(self.old)
        self.before = [first]
        self.after = [self.check]

    async def doubt_about(self, test: str) -> str:
        """The rest of a sentence that begins with the test's name. Empty if it is a proof."""
        source = await asyncio.to_thread(self._source_of, test)
        sides = Sides(workspace=self.commands.workspace, old_tree=self.old, new_tree=self.new, test=source)
        if line := await asyncio.to_thread(source_text.sign_of_reading, sides):
            return f"reads the source's text, which is not behaviour: `{one_line(line, 120)}`."
        if doubt := await self._repeat(test, times=proofs.RUNS):
            return doubt
        messages = {run.messages.get(test) for run in self.before}
        may_be_chance = len(messages) > 1 or proofs.CHANCE.search(sides.test_code)
        if may_be_chance and (doubt := await self._repeat(test, times=2 * proofs.RUNS)):
            return doubt
        if await self._follows_the_text(test, sides):
            return "changes its outcome when comments are added to the code, so it follows the text or chance."
        return ""

    async def _repeat(self, test: str, *, times: int) -> str:
        while True:
            runs = len(self.before)
            failures = sum(test in run.failed and test not in run.broken for run in self.before)
            passes = sum(_passed(test, run) for run in self.after)
            counts = f"it failed {failures} of {runs} runs before the work, and passed {passes} of {runs} after"
            if min(failures, passes) < runs:
                return f"is flaky: {counts}."
            if runs >= times:
                return ""
            if time.monotonic() >= self.deadline:
                return f"could not be run {times} times on each side in {MAX_SECONDS} s: {counts}."
            # The sides take turns, so that what drifts with time cannot pass for a difference between them.
            self.after.append(await self._run(self.new))
            self.before.append(await self._run(self.old))

    async def _follows_the_text(self, test: str, sides: Sides) -> bool:
        old, new = await asyncio.to_thread(source_text.trees_with_comments, sides)
        for tree in (old, new):
            if tree and tree not in self._with_comments:
                self._with_comments[tree] = await self._run(tree)
        if old and _passed(test, self._with_comments[old]):
            return True
        return bool(new and test in self._with_comments[new].failed)

    def _source_of(self, test: str) -> SourceFile:
        """The function that the work added or changed under the test's name. Empty if there is none."""
        workspace = self.commands.workspace
        project = workspace.snapshot_of(self.new)
        paths = [delta.path for delta in workspace.repository.deltas(self.tester.work_branch.first_tree, self.old)]
        for path in sorted(paths, key=lambda path: path not in test):
            file = parse(path, project.text(path))
            # The last first, since a group of tests comes before those that it holds.
            for found in reversed(file.definitions):
                title = re.escape(found.name.strip("'\"`"))
                if found.is_function and re.search(rf"(?<!\w){title}(?![\w/]|\.\w)", test):
                    return parse(path, "\n".join(file.lines[found.first_line - 1 : found.last_line]))
        return parse("", "")

    async def _run(self, tree: str) -> CheckRun:
        return await self.tester.run_afresh(self.commands, self.check.name, tree)


def _passed(test: str, run: CheckRun) -> bool:
    return test in run.passed and test not in run.failed
