"""What the tests show about a change beyond passing, and the words in which every view of a result says it."""

from pydantic import Field

from rebut.checks.results import CheckResult, counts_in_words
from rebut.core.records import Record
from rebut.text.strings import counted, listed, one_line


class OldCodeResults(Record):
    """How the tests that pass with a change do on the code before it."""

    failed_before: list[str] = Field(default=[])
    """The tests, new or old, that fail there. Only these show that the change mends something."""
    needed_new_names: list[str] = Field(default=[])
    """Those that do not load there, or fail for want of a name that the change adds."""
    passed_before: list[str] = Field(default=[])
    """The new tests that pass there too."""
    not_compared: list[str] = Field(default=[])
    """The new tests that were not run there: they cannot be separated from the code, or the run stopped first."""
    now_skipped: list[str] = Field(default=[])
    """The tests that pass there, and are skipped with the change."""
    mended_checks: list[str] = Field(default=[])
    """The checks that name no tests, fail there, and pass with the change."""


class UndoneHunks(Record):
    """What came of undoing each of a change's hunks in turn, and running the tests."""

    tried: int = 0
    """How many hunks were undone."""
    unnoticed: list[str] = Field(default=[])
    """The places of those without which every test does as it did."""
    not_tried: int = 0
    """How many were not, because time ran out or the file would not parse without that hunk."""


class ChangeEvidence(Record):
    """What the tests show about a change that passes its checks."""

    comparison: OldCodeResults = OldCodeResults()
    """How the tests do on the code before the change."""
    hunks: UndoneHunks = UndoneHunks()
    """Whether the tests notice when a part of the change is undone."""

    @property
    def is_proven(self) -> bool:
        """Whether a test fails without the change, for more than a missing name, and passes with it."""
        return bool(self.comparison.failed_before)

    @property
    def gaps(self) -> list[str]:
        """A sentence for each thing that the tests leave unshown."""
        tests = self.comparison
        lists = {
            "No test notices when one of these hunks is undone": self.hunks.unnoticed,
            "These tests pass without the change too, so they prove no fix": tests.passed_before,
            "Without the change these tests only fail to load or lack a new name, which shows less": (
                tests.needed_new_names
            ),
            "These tests could not be run without the change": tests.not_compared,
        }
        lines = [f"{title}: {listed(names, 10)}." for title, names in lists.items() if names]
        if self.hunks.not_tried:
            total = counted(self.hunks.tried + self.hunks.not_tried, "hunk")
            lines.append(f"Not tried by undoing: {self.hunks.not_tried:,} of {total}.")
        return lines

    @property
    def support(self) -> list[str]:
        """A sentence for each thing that the tests show."""
        if tests := self.comparison.failed_before:
            return [f"Failed before the change, and pass now: {listed(tests, 10)}.", *self.other_support]
        return self.other_support

    @property
    def other_support(self) -> list[str]:
        """`support` without the list of tests that failed before."""
        lines = []
        for name in self.comparison.mended_checks:
            lines.append(f"The check {name} failed before the change, and passes now.")
        if self.hunks.tried and not self.hunks.unnoticed:
            lines.append(
                f"Undoing any part of the change makes a test fail ({counted(self.hunks.tried, 'part')} tried)."
            )
        return lines


def headline_clauses(checks: list[CheckResult], evidence: ChangeEvidence | None, *, is_fix: bool) -> list[str]:
    """What a headline says of checks that pass. Runs of the first release have no `evidence`."""
    clauses = ["the checks pass"]
    if already_failing := sum(len(check.already_failing) for check in checks):
        clauses = [f"the checks pass, but for {counted(already_failing, 'test')} that already failed"]
    if stale := sorted({path for check in checks for path in check.stale_builds}):
        clauses.append(f"they read your own build of {listed(stale)}, which was not made from this code")
    if evidence is None:
        return clauses

    counts = counts_in_words(checks)
    failed_before = evidence.comparison.failed_before
    if not counts:
        return [*clauses, f"no test ran that Rebut can count, so the {'fix' if is_fix else 'change'} is unproven"]
    clauses.append(counts)
    if len(failed_before) == 1:
        clauses.append(f"the test {one_line(failed_before[0], 120)} failed before and passes now")
    elif failed_before:
        clauses.append(f"{len(failed_before):,} tests failed before and pass now")
    elif evidence.comparison.needed_new_names:
        meaning = "so the fix is unproven" if is_fix else "which is usual for a feature but would not prove a bug fix"
        clauses.append(f"without the change its tests only fail to load or lack a new name, {meaning}")
    else:
        meaning = "so the fix is unproven" if is_fix else "so what it adds or mends is unproven"
        clauses.append(f"no test was seen to fail without the change, {meaning}")
    if unnoticed := evidence.hunks.unnoticed:
        clauses.append(f"no test notices {len(unnoticed):,} of {counted(evidence.hunks.tried, 'hunk')} tried")
    return clauses
