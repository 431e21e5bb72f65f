"""Finds the commit that brought a bug in, by running the tests of its fix."""

import asyncio
import re
from collections.abc import Collection
from difflib import SequenceMatcher, get_close_matches
from itertools import islice

from rebut.checks.runners.reports import TestResult
from rebut.evals.cases import Commit, Confirmation, KnownBug
from rebut.evals.history.commits import GitHistory, LoggedCommit
from rebut.evals.history.models import Dropped, Reason
from rebut.evals.history.running import FixTestRunner, result_in

MAX_CASE_LINES = 5000
LABELLED_BY = "the repository's history"
_RUNS = 3
_MAX_SUSPECTS = 3
_STEPS_BACK = (10, 100, 1000)
_ALIKE = 0.75
# Addresses, hashes and temporary paths.
_VARIES = re.compile(r"\b(?:0x)?(?=[a-f]*\d)[0-9a-f]{6,}\b|\S*\b(?:tmp|Temp|var/folders)\b\S*")


class Tracer:
    """Follows one file of a fix's tests back through the history. Each method may raise `Dropped`."""

    def __init__(self, history: GitHistory, runner: FixTestRunner, *, taken: Collection[str]) -> None:
        """`taken` are the commits that already have a case."""
        self._history = history
        self._runner = runner
        self._fix = runner.fix
        self._taken = taken
        self._authors = history.authors_of_fixed_lines(runner.fix)
        self._failures: dict[str, TestResult] = {}
        """How each test that the fix mends fails just before it."""

    async def trace(self) -> Commit:
        if all(commit in self._taken for commit in self._authors):
            raise Dropped(Reason.REPEATED)
        await self._find_mended_tests()
        suspects = await asyncio.to_thread(self._suspects)
        for suspect in suspects:
            if case := await self._confirm(suspect):
                return case
        origin = await self._bisect(suspects)
        if origin and (case := await self._confirm(origin)):
            return case
        raise Dropped(Reason.UNTRACED if suspects else Reason.LARGE_ORIGIN)

    def _suspects(self) -> list[str]:
        """The commits that wrote most of the fixed lines, and could be reviewed."""
        authors = map(self._history.commit, self._authors)
        return list(islice((commit.hash for commit in authors if _is_reviewable(commit)), _MAX_SUSPECTS))

    async def _find_mended_tests(self) -> None:
        before = await self._runner.first_run(self._fix.parent)
        if before.outcome == "passed":
            raise Dropped(Reason.PASSES_BEFORE)
        after = await self._runner.first_run(self._fix.hash)
        if after.outcome == "no_runner":
            raise Dropped(Reason.NO_RUNNER, after.reason)
        features = self._runner.tests.of_features
        for test in before.tests:
            is_mended = test.outcome == "failed" and result_in(after, test.name).outcome == "passed"
            if is_mended and test.title not in features:
                self._failures[test.name] = test
        if self._failures:
            return
        if after.outcome != "passed":
            raise Dropped(Reason.FAILS_WITH_FIX, after.reason)
        raise Dropped(Reason.FEATURE if before.outcome == "failed" else Reason.BROKEN_BEFORE, before.reason)

    async def _confirm(self, suspect: str) -> Commit | None:
        """The case, if the bug came with `suspect`."""
        failing = await self._ending(suspect, "failed", self._failures)
        if not failing:
            return None
        commit = await asyncio.to_thread(self._history.commit, suspect)
        if not _is_reviewable(commit):
            raise Dropped(Reason.LARGE_ORIGIN)
        if passing := await self._ending(commit.parent, "passed", failing):
            return await self._case(commit, await self._with_this_bug(commit, passing), "regression")
        if not await asyncio.to_thread(self._wrote_faulty_lines, commit):
            return None
        new = [name for name in failing if await self._is_out_of_reach_before(commit, name)]
        return await self._case(commit, await self._with_this_bug(commit, new), "new_code")

    async def _ending(self, commit: str, outcome: str, names: Collection[str]) -> list[str]:
        run = await self._runner.first_run(commit)
        return [name for name in names if result_in(run, name).outcome == outcome]

    def _wrote_faulty_lines(self, commit: LoggedCommit) -> bool:
        """A commit that renames or rewrites code also breaks the test on its base, but the bug may be older."""
        lines = self._authors.get(commit.hash, [])
        added = sum(file.added for file in commit.source)
        if not lines or sum(file.removed for file in commit.source) > added / 2:
            return False
        removed = self._history.lines(commit, [file.path for file in commit.source], "-")
        rewritten = [line for line in lines if get_close_matches(line, removed, n=1, cutoff=_ALIKE)]
        return len(rewritten) < len(lines) / 2

    async def _is_out_of_reach_before(self, commit: LoggedCommit, name: str) -> bool:
        """Whether the test stops short of the bug on the base: it cannot run, or fails in quite another way."""
        before = await self._runner.result(commit.parent, name)
        if before.outcome != "failed":
            return before.outcome == "broken"
        after = await self._runner.result(commit.hash, name)
        return SequenceMatcher(None, _symptom(before), _symptom(after)).ratio() < _ALIKE

    async def _with_this_bug(self, commit: LoggedCommit, names: list[str]) -> list[str]:
        """Those that fail on `commit` because of the bug that was fixed, and not for want of some later work."""
        if not names or commit.hash == self._fix.parent:
            return names
        if fixed := await self._runner.run_with_fix(commit.hash):
            return [name for name in names if result_in(fixed, name).outcome == "passed"]
        run = await self._runner.first_run(commit.hash)
        return [name for name in names if _symptom(result_in(run, name)) == _symptom(self._failures[name])]

    async def _case(self, commit: LoggedCommit, names: list[str], confirmed: Confirmation) -> Commit | None:
        if not names:
            return None
        if commit.hash in self._taken:
            raise Dropped(Reason.REPEATED)
        await self._repeat(
            names, fails=commit.hash, passes=commit.parent if confirmed == "regression" else self._fix.hash
        )
        bug = KnownBug(fix=self._fix.hash, test_files=[self._runner.tests.path], tests=names, confirmed=confirmed)
        return Commit(id=commit.hash[:10], commit=commit.hash, base=commit.parent, bug=bug, labelled_by=LABELLED_BY)

    async def _repeat(self, names: list[str], *, fails: str, passes: str) -> None:
        for _ in range(_RUNS - 1):
            for commit, outcome in ((fails, "failed"), (passes, "passed")):
                run = await self._runner.run(commit)
                if any(result_in(run, name).outcome != outcome for name in names):
                    raise Dropped(Reason.FLAKY)

    async def _bisect(self, suspects: list[str]) -> str:
        """The first commit on which a test fails, if there is an earlier one on which it passes."""
        name, passes_on = await self._find_a_pass(suspects)
        if not name:
            return ""
        bad = self._fix.parent
        good = [passes_on]
        while (middle := await asyncio.to_thread(self._history.halfway, bad=bad, good=good)) != bad:
            if (await self._runner.result(middle, name)).outcome == "failed":
                bad = middle
            else:
                good.append(middle)
        return bad

    async def _find_a_pass(self, suspects: list[str]) -> tuple[str, str]:
        """A test and a commit before the fix on which it passes. It looks back for as long as tests still fail."""
        earlier = [await asyncio.to_thread(self._history.ancestor, self._fix.parent, steps) for steps in _STEPS_BACK]
        for commit in suspects:
            if passing := await self._ending(commit, "passed", self._failures):
                return passing[0], commit
        for commit in earlier:
            if passing := await self._ending(commit, "passed", self._failures):
                return passing[0], commit
            if not await self._ending(commit, "failed", self._failures):
                break
        return "", ""


def _is_reviewable(commit: LoggedCommit) -> bool:
    return bool(commit.parent) and commit.changed_lines <= MAX_CASE_LINES


def _symptom(result: TestResult) -> str:
    return _VARIES.sub("", result.message)
