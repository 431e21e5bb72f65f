"""What a search of the history finds, and why it drops a commit."""

from enum import StrEnum
from typing import Literal

from rebut.core.records import Record
from rebut.evals.cases import Commit


class Reason(StrEnum):
    """Why a commit that changed source and a test gave no case, in the order in which that is found out."""

    LARGE_FIX = "too large to be one fix"
    FEATURE = "adds a feature"
    CHORE = "says that it is a chore, a refactoring or the like"
    NO_TEST = "changes no test that Rebut can run"
    NO_FAULTY_LINES = "changes no code that was there"
    NO_RUNNER = "its test runner cannot start"
    FAILS_WITH_FIX = "its test does not pass in the sandbox"
    PASSES_BEFORE = "its test passes without it"
    BROKEN_BEFORE = "its test cannot run without it"
    UNTRACED = "no commit was shown to bring the bug in"
    LARGE_ORIGIN = "its lines are from the first commit, or a very large one"
    REPEATED = "its lines are from a commit that has a case"
    FLAKY = "its test is flaky"


class Dropped(Exception):
    """A commit gives no case."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        self.reason = reason
        self.detail = detail


class Attempt(Record):
    """What came of one commit that may be a fix: a case, or the reason for none."""

    case: Commit | None = None
    reason: Reason | None = None
    detail: str = ""


class HistoryCase(Record):
    """A case that was saved. It does not say what the bug is."""

    id: str
    """The case's name."""
    kind: Literal["regression", "new_code", "control"]
    """How its bug was confirmed, or `control` if it has no known one."""
    changed_lines: int
    """Lines added and removed."""


class HistorySearch(Record):
    """The outcome of a search for cases in a repository's history. The counts include those of earlier searches."""

    path: str
    """The file of cases, from the project's root. Empty if there are none."""
    cases: list[HistoryCase]
    """The cases in that file."""
    commits: int
    """How many commits were read."""
    candidates: int
    """How many of them changed both source and a test."""
    tried: int
    """How many of those were tried."""
    dropped: dict[str, int]
    """How many of those gave no case, by the reason."""
    stopped_by: Literal["limit", "deadline"] | None
    """Why some were not tried."""
