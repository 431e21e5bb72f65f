"""Searches the history for fixes, traces each to the commit that brought its bug in, and saves those as cases."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from rebut.checks.commands import CommandRunner
from rebut.core.errors import InputError
from rebut.core.files import write_atomically
from rebut.evals.cases import Commit
from rebut.evals.history.commits import GitHistory, LoggedCommit
from rebut.evals.history.controls import with_controls
from rebut.evals.history.fix_tests import tests_of_fix
from rebut.evals.history.models import Attempt, Dropped, HistoryCase, HistorySearch, Reason
from rebut.evals.history.running import FixTestRunner
from rebut.evals.history.tracing import Tracer

FOLDER = ".rebut/history"
_CASES = f"{FOLDER}/cases.jsonl"
_TRIED = f"{FOLDER}/tried.json"
_ATTEMPTS = TypeAdapter(dict[str, Attempt])
_ORDER = list(Reason)
_CANNOT_RUN = (Reason.NO_RUNNER, Reason.FAILS_WITH_FIX)
# If this many fixes' tests are run and none passes, the fault is not theirs.
_MAX_FIRST_FAILURES = 5


class Search:
    """One search. What came of each commit is saved as soon as it is known, and the next search goes on from there."""

    def __init__(self, commands: CommandRunner, *, unsandboxed: bool, say: Callable[[str, bool], None]) -> None:
        """`say` is given a line of progress, and whether that is a result."""
        self._commands = commands
        self._root = commands.workspace.root
        self._history = GitHistory(commands.workspace.repository)
        self._unsandboxed = unsandboxed
        self._say = say
        self._attempts = self._load()

    async def run(self, *, limit: int, max_commits: int, seconds: float) -> HistorySearch:
        deadline = time.monotonic() + seconds
        commits = await asyncio.to_thread(self._history.newest, max_commits)
        fixes = [commit for commit in commits if commit.parent and commit.source and commit.tests]
        stopped_by: Literal["limit", "deadline"] | None = None
        for number, fix in enumerate(fixes, 1):
            if fix.hash in self._attempts:
                continue
            if len(self._bugs(fixes)) >= limit:
                stopped_by = "limit"
                break
            if time.monotonic() > deadline:
                stopped_by = "deadline"
                break
            label = f"{number}/{len(fixes)} {fix.hash[:10]}"
            attempt = self._attempts[fix.hash] = await self._try(fix, label)
            self._say(f"{label}: {f'case {attempt.case.id}' if attempt.case else attempt.reason}", True)
            write_atomically(self._root / _TRIED, _ATTEMPTS.dump_json(self._attempts, indent=1).decode())
            self._require_working_tests(after=_MAX_FIRST_FAILURES)
        self._require_working_tests(after=1)

        self._say("Choosing controls", False)
        cases = await asyncio.to_thread(with_controls, self._history, commits, self._bugs(fixes)[:limit])
        if cases:
            write_atomically(self._root / _CASES, "".join(f"{_as_json(case)}\n" for case in cases))
        tried = [self._attempts[fix.hash] for fix in fixes if fix.hash in self._attempts]
        reasons = Counter(attempt.reason.value for attempt in tried if attempt.reason)
        return HistorySearch(
            path=_CASES if cases else "",
            cases=[self._describe(case) for case in cases],
            commits=len(commits),
            candidates=len(fixes),
            tried=len(tried),
            dropped=dict(reasons.most_common()),
            stopped_by=stopped_by,
        )

    async def _try(self, fix: LoggedCommit, label: str) -> Attempt:
        def on_run(commit: str) -> None:
            self._say(f"{label}: running its tests on {commit[:10]}", False)

        try:
            files = await asyncio.to_thread(tests_of_fix, self._history, fix)
        except Dropped as dropped:
            return Attempt(reason=dropped.reason)
        if not await asyncio.to_thread(self._history.authors_of_fixed_lines, fix):
            return Attempt(reason=Reason.NO_FAULTY_LINES)
        taken = {attempt.case.commit for attempt in self._attempts.values() if attempt.case}
        drops = []
        for tests in files:
            runner = FixTestRunner(
                self._commands, self._history, fix=fix, tests=tests, unsandboxed=self._unsandboxed, on_run=on_run
            )
            try:
                return Attempt(case=await Tracer(self._history, runner, taken=taken).trace())
            except Dropped as dropped:
                drops.append(dropped)
        furthest = max(drops, key=lambda dropped: _ORDER.index(dropped.reason))
        return Attempt(reason=furthest.reason, detail=furthest.detail)

    def _bugs(self, fixes: list[LoggedCommit]) -> list[Commit]:
        attempts = (self._attempts.get(fix.hash) for fix in fixes)
        return [attempt.case for attempt in attempts if attempt and attempt.case]

    def _require_working_tests(self, *, after: int) -> None:
        failures = [attempt for attempt in self._attempts.values() if attempt.reason in _CANNOT_RUN]
        if len(failures) >= after and not _has_seen_a_pass(self._attempts):
            raise InputError(
                f"No commit's tests have passed in the sandbox. Of the newest: {failures[0].detail}",
                "Install the project's dependencies, see `rebut doctor --checks`, and search again.",
            )

    def _load(self) -> dict[str, Attempt]:
        """Tests that could not be run are tried again until one has passed, since the user may have seen to that."""
        attempts = {}
        with suppress(FileNotFoundError, ValidationError):
            attempts = _ATTEMPTS.validate_json((self._root / _TRIED).read_bytes())
        return attempts if _has_seen_a_pass(attempts) else {}

    def _describe(self, case: Commit) -> HistoryCase:
        kind = case.bug.confirmed if case.bug else None
        return HistoryCase(
            id=case.id, kind=kind or "control", changed_lines=self._history.commit(case.commit).changed_lines
        )


def _has_seen_a_pass(attempts: dict[str, Attempt]) -> bool:
    after_a_pass = _ORDER[_ORDER.index(Reason.PASSES_BEFORE) :]
    return any(attempt.case or attempt.reason in after_a_pass for attempt in attempts.values())


def _as_json(case: Commit) -> str:
    return case.model_dump_json(exclude={"bug": {"about"}})
