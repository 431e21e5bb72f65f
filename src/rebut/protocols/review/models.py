"""A review's input and result."""

from typing import Literal

from pydantic import Field

from rebut.context.change import context_for_change, divide_change
from rebut.context.file_kinds import name_of
from rebut.context.retrieval import RetrievedContext
from rebut.core.memory import Scenario
from rebut.core.records import Record
from rebut.core.results import Outcome, Severity, Status
from rebut.core.seat import Traits
from rebut.core.settings import Paths
from rebut.engine.protocol import RunInput
from rebut.protocols.review.finding import Finding as Finding
from rebut.protocols.review.finding import FindingStatus as FindingStatus
from rebut.protocols.review.finding import Proof as Proof
from rebut.protocols.review.pull_request import ReviewedPullRequest
from rebut.repo.assets import LOCK_FILES
from rebut.repo.diffs import FileChange, room_for_change, split_into_parts
from rebut.repo.snapshots.snapshot import SnapshotRef, SnapshotStore
from rebut.text.strings import counted, listed, one_line

SEVERITIES: tuple[Severity, ...] = ("critical", "moderate", "low")
CheckVerdict = Literal[
    "passed",
    "broken",  # It, or one of its tests, passes on the base and fails twice on the change; or its tests no longer run.
    "flaky",  # It failed on the change, and not when it was run again.
    "failed_before",  # As far as can be told, it fails on the base in the same way.
    "failed",  # There is no base to compare with.
    "not_run",  # A program or a dependency is missing.
]
WhyFixed = Literal[
    "test_passes",  # The test that reproduced it no longer fails.
    "lines_gone",  # No test was run to confirm it.
    "refuted",
]
_WHY_FIXED_IN_WORDS: dict[WhyFixed, str] = {
    "test_passes": "fixed",
    "lines_gone": "gone but not tested",
    "refuted": "now refuted",
}
Depth = Literal["auto", "full"]
StoppedBy = Literal["budget", "deadline"]
_HEADLINE_REASON_CHARS = 140
_CHECK_SUMMARIES: dict[CheckVerdict, str] = {
    "passed": "passes",
    "broken": "is broken by the change",
    "flaky": "failed once, and not when it was run again",
    "failed_before": "fails, as it did before the change",
    "failed": "fails",
    "not_run": "could not run",
}


class Change(Record):
    """The files under review, as diffs."""

    files: list[FileChange]
    before: str = ""
    after: str = ""
    """Git trees. Whole files have no `before`. Outside git, or for a diff that does not apply, both are empty."""
    commit: str = ""
    """Gives the rest of the repository, when the project is one folder of it."""
    base_commit: str = ""
    """The last commit before the change, if that is not HEAD. Reviewers see no later commit's message."""
    is_prose: bool = False
    only: list[str] = Field(default=[])
    """The paths to which the user narrowed it."""
    hides_itself: bool = False
    """It changes .rebutignore, which hides some of its files."""


class ReviewCheck(Record):
    """One of the project's checks, and what the change did to it."""

    name: str
    """The check's name."""
    command: str
    """Its command."""
    status: CheckVerdict
    """How it did on the change, compared with the base."""
    failing: list[str] = Field(default=[])
    """The tests that fail on the change; for a broken check, only those that the change broke."""
    output: str = ""
    """What it printed."""

    @property
    def summary(self) -> str:
        """Such as "is broken by the change: test_a, test_b"."""
        summary = _CHECK_SUMMARIES[self.status]
        return f"{summary}: {listed(self.failing, 10)}" if self.failing else summary


class ReviewerWork(Record):
    """One reviewer: why it was called, and what it left unread."""

    lens: str
    """What it looked for: general (everything), integration, correctness, security, performance or scenarios."""
    seat: str = ""
    """Its seat. Empty if it never answered."""
    reason: str = ""
    """Why a specialist was called."""
    not_read: list[str] = Field(default=[])
    """The files that it was given and did not read to the end."""

    @property
    def summary(self) -> str:
        """Such as "security (openai:gpt-5), since it changes auth.py"."""
        summary = f"{self.lens} ({self.seat or 'no answer'})"
        if self.reason:
            summary += f", since {self.reason.removesuffix('.')}"
        if self.not_read:
            summary += f"; did not read {listed(self.not_read, 20)}"
        return summary


class ReviewInput(RunInput):
    """What a review is given."""

    change: Change
    pull_request: ReviewedPullRequest | None = None
    description: str = ""
    """The pull request's title and text, masked and cut. Only the call that weighs intent is shown it."""
    previous: list[Finding] | None = None
    """The findings of an earlier review, from --previous."""
    says_why_fixed: bool = False
    """Off in runs that were recorded without `Review.why_fixed`, so that they replay to the outcome that they had."""
    dismissed: dict[str, str] = Field(default={})
    """The project's false alarms: the reason for each, by fingerprint."""
    sarif: str = ""
    """Where to write a SARIF file."""
    unsandboxed: bool = False
    fix: bool = False
    fix_checks: list[str] = Field(default=[])
    """With `fix`, a team follows the review. These are its checks, from --check."""
    one_reviewer: bool = False
    is_phase: bool = False
    """It is a phase of a workflow, which writes the report itself."""
    has_passed_checks: bool = False
    """It is a workflow's own work, which has been through the checks."""

    @property
    def scenarios(self) -> list[Scenario]:
        """Those of the design that --from handed over."""
        return self.inherited.scenarios if self.inherited else []

    @property
    def git_objects(self) -> list[str]:
        return [self.change.before, self.change.after, self.change.commit, self.change.base_commit]

    def parts(self, traits: Traits) -> int:
        """An estimate: whole functions make the diff longer, and summaries make it shorter."""
        if not self.change.files:
            return 0
        files = [file for file in self.change.files if name_of(file.path) not in LOCK_FILES]
        return max(1, len(split_into_parts(files, room_for_change(traits))))

    def first_context(self, snapshots: SnapshotStore, pinned: SnapshotRef, paths: Paths) -> RetrievedContext:
        change = self.change
        snapshot = snapshots.open(pinned.model_copy(update={"tree": change.after}), self.sources)
        base = snapshots.of_tree(change.before, self.sources) if change.before else None
        trusted = snapshots.of_base(self.sources)
        parts = divide_change(snapshot, base, change.files, room_for_change(Traits(window=200_000)), trusted=trusted)
        contexts = [context_for_change(snapshot, base, part, self.sources, paths, trusted=trusted) for part in parts]
        return RetrievedContext(
            given=contexts[0].given if contexts else [],
            found=[passage for context in contexts for passage in context.found],
            extra=[passage for context in contexts for passage in context.extra],
            file_count=len(snapshot.files),
        )

    @property
    def files_sent(self) -> list[str]:
        return [file.path for file in self.change.files if not file.unread]


class Review(Outcome):
    """A review's result."""

    findings: list[Finding] = Field(default=[])
    """The findings, reproduced ones first. With --previous, only the new ones."""
    known: list[Finding] = Field(default=[])
    """Findings from --previous that are still open."""
    fixed: list[Finding] = Field(default=[])
    """Findings from --previous that have gone, or have now been refuted."""
    fail_on: str = "critical"
    """The least severity that blocks, or `reproduced`."""
    files: list[str] = Field(default=[])
    """The files under review."""
    unread: list[str] = Field(default=[])
    """The changed files that no reviewer was shown, each with the reason."""
    masked: list[str] = Field(default=[])
    """The changed lines that reviewers were shown without a secret or a control character, such as `app.py:3-5`."""
    summarised: list[str] = Field(default=[])
    """The lock files and generated files of which reviewers were shown only a summary, each with its kind."""
    why_unseen: str = ""
    """Why reviewers saw too little of the change to pass it. Empty if they saw enough."""
    no_runner: list[str] = Field(default=[])
    """The changed files for which no test runner was found."""
    examined: dict[str, str] = Field(default={})
    """What each reviewer says that it checked."""
    reviewers: list[ReviewerWork] = Field(default=[])
    """Who reviewed, and why."""
    checks: list[ReviewCheck] = Field(default=[])
    """The project's configured checks, as they ran on the change."""
    stopped_by: StoppedBy | None = None
    """What ended it before its work was done."""
    pull_request: ReviewedPullRequest | None = None
    """The pull request that `--pr` named."""
    why_fixed: dict[str, WhyFixed] = Field(default={})
    """What settled each of `fixed`, by fingerprint. Only `test_passes` shows that the fault is mended."""

    def blocks(self, finding: Finding) -> bool:
        """Whether this finding fails the review."""
        if finding.is_intended:
            return False
        if self.fail_on == "reproduced":
            return finding.status == "reproduced"
        return finding.is_open and SEVERITIES.index(finding.severity) <= SEVERITIES.index(self.fail_on)

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings + self.known if self.blocks(finding)]

    @property
    def broken_checks(self) -> list[ReviewCheck]:
        """These fail the review, whatever any agent says."""
        return [check for check in self.checks if check.status == "broken"]

    @property
    def untested(self) -> list[Finding]:
        """The open findings whose tests could not be run. An intended one would not block, whatever its test did."""
        standing = [finding for finding in self.findings + self.known if finding.is_open and not finding.is_intended]
        return [finding for finding in standing if self.why_untested(finding)]

    @property
    def _fixed_by_label(self) -> dict[str, list[Finding]]:
        """`fixed`, under what can truly be said of each. Lines that were only rewritten may have the same fault."""
        groups: dict[str, list[Finding]] = {}
        for finding in self.fixed:
            why = self.why_fixed.get(finding.fingerprint, "test_passes")
            groups.setdefault(_WHY_FIXED_IN_WORDS[why], []).append(finding)
        return groups

    def why_untested(self, finding: Finding) -> str:
        """Why its test could not be run, or why none could be asked for. Empty if neither is so."""
        if finding.test:
            return finding.test.result if finding.test.could_not_run else ""
        return f"No test runner was found for {finding.path}." if finding.path in self.no_runner else ""

    def test_summary(self, finding: Finding) -> str:
        """What became of a finding's test."""
        if finding.test is None:
            return self.why_untested(finding) or "It has no test."
        runner = f" ({finding.test.runner})" if finding.test.runner else ""
        return f"{finding.test.path}{runner}: {finding.test.result}"

    def _status(self) -> Status:
        # Without a reviewer, a defect may have gone unseen. Without a refuter, a finding simply stands.
        if any(absence.role != "refuter" for absence in self.absent):
            return "inconclusive"
        if self.why_unseen or self.stopped_by == "budget":
            return "inconclusive"
        if self.blockers or self.broken_checks:
            return "changes_requested"
        if self.stopped_by:
            return "inconclusive"
        # This gate opens when no test fails, which means nothing if a test could not be run.
        if self.fail_on == "reproduced" and self.untested:
            return "inconclusive"
        return "completed"

    def _headline(self) -> str:
        if not self.files:
            return "There is no change to review."
        headline = f"{self._verdict_in_words()}: {self._counts_in_words()} in {counted(len(self.files), 'file')}."
        if self.broken_checks:
            headline += f" The change breaks {listed([check.name for check in self.broken_checks])}."
        if self.stopped_by:
            headline += f" It stopped at its {self.stopped_by}."
        if self.why_unseen:
            headline += f" {self.why_unseen}"
        if self.unread:
            headline += f" {counted(len(self.unread), 'file')} could not be read."
        if self.masked:
            headline += f" Masked: {listed(self.masked, 3)}."
        return " ".join([headline, *self._untested_in_words(), *self._lowered_in_words()])

    def _untested_in_words(self) -> list[str]:
        if not self.untested:
            return []
        first = self.untested[0]
        reason = one_line(self.why_untested(first), _HEADLINE_REASON_CHARS)
        if len(self.untested) > 1:
            reason = f"{first.id}: {reason}"
        return [f"No test could be run for {listed([finding.id for finding in self.untested])}.", reason]

    def _lowered_in_words(self) -> list[str]:
        """An author must not clear the gate unseen, so each finding is named."""
        intended = []
        others = []
        for finding in self.findings + self.known:
            first_severity = finding.raised_as or finding.severity
            if finding.is_intended:
                intended.append(f"{finding.id} ({finding.path}:{finding.line}, raised as {first_severity})")
            elif finding.raised_as:
                others.append(f"{finding.id} from {first_severity} to {finding.severity}")
        sentences = []
        if intended:
            sentences.append(f"Intended, so not blocking: {listed(intended)}.")
        if others:
            sentences.append(f"The refuter lowered {listed(others)}.")
        return sentences

    def _verdict_in_words(self) -> str:
        if self._status() == "inconclusive":
            return "Inconclusive"
        if self.blockers or self.broken_checks:
            return counted(len(self.blockers) + len(self.broken_checks), "blocker")
        return "No blocker"

    def _counts_in_words(self) -> str:
        """Such as "2 new findings (1 reproduced), 1 still open, 3 fixed"."""
        open_findings = [finding for finding in self.findings if finding.is_open]
        reproduced = [finding for finding in open_findings if finding.status == "reproduced"]
        noun = "new finding" if self.known or self.fixed else "finding"
        counts = counted(len(open_findings), noun)
        if reproduced:
            counts += f" ({len(reproduced)} reproduced)"
        if self.known:
            counts += f", {len(self.known)} still open"
        for label, findings in self._fixed_by_label.items():
            counts += f", {len(findings)} {label}"
        return counts
