"""Runs a fix's tests on other commits, in the sandbox, with the project's own runner."""

import asyncio
import re
from collections.abc import Callable
from functools import cached_property

from rebut.checks.commands import CommandRunner, ExecutionPolicy
from rebut.checks.runners.reports import TestResult
from rebut.checks.single_test import SingleTest, TestRun, run_single_test
from rebut.checks.weakening import is_about_tests
from rebut.core.errors import StorageError
from rebut.evals.history.commits import GitHistory, LoggedCommit
from rebut.evals.history.fix_tests import FixTests
from rebut.repo.symbols.source import module_name
from rebut.repo.trees import TreeEntry


class FixTestRunner:
    """Runs one file of a fix's tests. Each commit runs its own code, as the base of a review does."""

    def __init__(
        self,
        commands: CommandRunner,
        history: GitHistory,
        *,
        fix: LoggedCommit,
        tests: FixTests,
        unsandboxed: bool,
        on_run: Callable[[str], None],
    ) -> None:
        self.fix = fix
        self.tests = tests
        self._commands = commands
        self._history = history
        self._repository = history.repository
        self._unsandboxed = unsandboxed
        self._on_run = on_run
        self._first_runs: dict[str, TestRun] = {}
        self._with_later_helpers = {fix.hash, fix.parent}

    async def first_run(self, commit: str) -> TestRun:
        """How the tests ended on `commit`. They are run only the first time that this is asked."""
        if commit not in self._first_runs:
            run = await self.run(commit)
            is_old = commit not in self._with_later_helpers
            if is_old and not _has_answer(run) and await asyncio.to_thread(self._helpers_differ, commit):
                # The commit's own helpers suit its code, but may lack something that the tests use.
                self._with_later_helpers.add(commit)
                run = await self.run(commit)
            self._first_runs[commit] = run
        return self._first_runs[commit]

    async def result(self, commit: str, name: str) -> TestResult:
        """How one test ended in the first run on `commit`."""
        return result_in(await self.first_run(commit), name)

    async def run(self, commit: str) -> TestRun:
        return await self._run(commit, await asyncio.to_thread(self._repository.tree_of, commit))

    async def run_with_fix(self, commit: str) -> TestRun | None:
        """Runs them on `commit` with the fix's changes to the source. None if those do not apply there."""
        tree = await asyncio.to_thread(self._apply_fix, commit)
        return await self._run(commit, tree) if tree else None

    async def _run(self, commit: str, tree: str) -> TestRun:
        self._on_run(commit)
        settings = self._commands.workspace.settings
        policy = ExecutionPolicy(start=commit, checks=settings.checks, unsandboxed=self._unsandboxed)
        return await run_single_test(
            self._commands,
            policy,
            await asyncio.to_thread(self._with_helpers, commit, tree),
            SingleTest(path=self.tests.path, code=self.tests.text),
            seconds=settings.review.test_timeout,
            test_command=settings.review.test_command,
        )

    def _with_helpers(self, commit: str, tree: str) -> str:
        """`tree` with the tests' helpers and data, and without their own file, which is written afresh."""
        helpers = self._helpers
        if commit not in self._with_later_helpers:
            present = self._repository.items(tree)
            helpers = {path: entry for path, entry in helpers.items() if path not in present}
        return self._repository.changed(tree, {**helpers, self.tests.path: None})

    @cached_property
    def _helpers(self) -> dict[str, TreeEntry]:
        """The files that support tests, as the fix has them: those that it changed, and those that its tests name."""
        changed = {file.path for file in self.fix.files}
        words = set(re.findall(r"[\w-]+", self.tests.text))
        return {
            path: entry
            for path, entry in self._files_in(self.fix.hash).items()
            if (path in changed or module_name(path) in words) and is_about_tests(path) and path != self.tests.path
        }

    def _helpers_differ(self, commit: str) -> bool:
        own = self._files_in(commit)
        return any(own.get(path, entry) != entry for path, entry in self._helpers.items())

    def _files_in(self, commit: str) -> dict[str, TreeEntry]:
        return self._repository.items(self._repository.tree_of(commit))

    def _apply_fix(self, commit: str) -> str:
        patch = self._history.patch(self.fix, [file.path for file in self.fix.source], "--full-index")
        with self._repository.index_of(self._repository.tree_of(commit)) as git:
            try:
                git.output("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch)
            except StorageError:
                return ""
            return git.line("write-tree")


def _has_answer(run: TestRun) -> bool:
    return any(test.title and test.outcome in ("passed", "failed") for test in run.tests)


def result_in(run: TestRun, name: str) -> TestResult:
    """A test that the run does not name was kept from running by whatever ended the run."""
    for test in run.tests:
        if test.name == name:
            return test
    has_no_result = run.outcome in ("timed_out", "no_runner")
    return TestResult(name=name, outcome="timed_out" if has_no_result else "broken", message=run.reason)
