"""What each method found in a commit, how that was marked, and the figures over many commits."""

from typing import Literal

from pydantic import Field

from rebut.core.records import Record
from rebut.core.results import Severity
from rebut.evals.methods import BASELINE_NAMES, Method, Spent, joined
from rebut.evals.statistics import Estimate, PairedTest, Rate, describe_p_value
from rebut.protocols.review.models import Proof
from rebut.text.strings import counted

# A commit with more changed lines than this is large.
MOST_LINES_OF_SMALL = 800
COMMIT_METHODS: tuple[Method, ...] = ("protocol", "agent", "agents")
NAMES: dict[Method, str] = BASELINE_NAMES | {"protocol": "Rebut"}

FOUND = "Known bugs found"
FOUND_AND_BLOCKING = "Known bugs found and blocking"
WRONGLY_BLOCKED = "Changes blocked by a false alarm"
PRECISION = "Precision"
BLOCKERS_PROVED = "Blocking findings that are proved"

Mark = Literal[
    "known_bug",  # It is about the very bug that the later fix mended.
    "other_bug",  # A test proves it, and the grader found it neither intended nor wrong.
    "unconfirmed",  # No test proves it, and the grader found it neither intended nor wrong.
    "intended",
    "wrong",
    "unmarked",  # The grader did not answer.
]
Size = Literal["all", "small", "large"]


class MarkedFinding(Record):
    """One finding of one method, with the grader's mark."""

    path: str
    """The file that it is in. Empty for a check that the change broke."""
    line: int
    """Its line."""
    problem: str
    """What is wrong, in the method's words."""
    severity: Severity
    """How much the method says that it matters."""
    blocks: bool
    """It would fail the review."""
    is_proved: bool
    """Its test fails on the commit, and passes before it or with its fix; or it is a check that the commit broke."""
    test: Proof | None = None
    """Its test, and what came of running it."""
    is_reported: bool = True
    """False if Rebut itself refuted it. It is then marked, so that a miss can be read, but counts for nothing."""
    challenge: str = ""
    """What Rebut's refuter said of it. The grader is not shown this."""
    mark: Mark = "unmarked"
    """What it is. `intended` and `wrong` are false alarms."""
    reason: str = ""
    """The grader's reason."""

    @property
    def is_false_alarm(self) -> bool:
        return self.mark in ("intended", "wrong")


class CommitAttempt(Record):
    """One method's review of one commit."""

    findings: list[MarkedFinding]
    """All that it raised."""
    is_complete: bool = True
    """False if an agent gave no answer, or the review was inconclusive. What it did report still counts."""
    summary: str = ""
    """The review's headline, or what the lone agent says that it checked."""
    runs: int = 1
    """How many reviews are pooled in it."""
    spent: Spent
    """What it cost, without the marking."""
    elapsed: float = 0
    """The seconds from its start to its end, with its tools and tests, and any time that the run was stopped."""

    @property
    def reported(self) -> list[MarkedFinding]:
        return [finding for finding in self.findings if finding.is_reported]

    @property
    def blockers(self) -> list[MarkedFinding]:
        return [finding for finding in self.findings if finding.blocks]

    @property
    def finds_the_bug(self) -> bool:
        return any(finding.mark == "known_bug" for finding in self.reported)

    @property
    def blocks_the_bug(self) -> bool:
        return any(finding.mark == "known_bug" for finding in self.blockers)

    @property
    def blocks_wrongly(self) -> bool:
        return any(finding.is_false_alarm for finding in self.blockers)


class CommitCase(Record):
    """One commit, with each method's marked findings."""

    number: int
    """The case's number. Its steps are named `case-NUMBER/`."""
    id: str
    """The case's name."""
    commit: str
    """The commit that was reviewed."""
    changed_lines: int
    """How many lines it adds or removes, in the files that can be shown."""
    has_bug: bool
    """A later fix shows that it has a bug. Otherwise it is a control."""
    bug: str = ""
    """The case's words for that bug, or else the fix's subject."""
    attempts: dict[Method, CommitAttempt]
    """Each method's review."""

    @property
    def size(self) -> Size:
        return "large" if self.changed_lines > MOST_LINES_OF_SMALL else "small"

    @property
    def is_marked(self) -> bool:
        marks = [finding.mark for attempt in self.attempts.values() for finding in attempt.reported]
        return bool(self.attempts) and "unmarked" not in marks


class CommitRow(Record):
    """How one method did on some commits."""

    method: Method
    """`protocol` is Rebut's review."""
    rates: dict[str, Rate]
    """Recall, false alarms, precision and proofs, each under its title. One with nothing to count is left out."""
    counts: dict[str, int]
    """Findings of each sort, and incomplete reviews."""
    means: dict[str, Estimate]
    """Tokens, cost and time for one commit. The cost is left out if it is not known."""


class CommitComparison(Record):
    """The methods side by side, on all the commits or on those of one size."""

    size: Size
    """A large commit changes over 800 lines."""
    bugs: int
    """How many have a known bug."""
    controls: int
    """How many have none."""
    rows: list[CommitRow]
    """One for each method that was run on all of them."""
    tests: list[PairedTest] = Field(default=[])
    """Rebut against each of the other methods."""
    input_ratio: Estimate | None = None
    """Rebut's input tokens over the lone agent's."""

    @property
    def summary(self) -> str:
        """The bugs that each method found, and the changes that it blocked by mistake."""
        sentences = []
        if self.bugs:
            found = [f"{NAMES[row.method]} found {row.rates[FOUND].count}" for row in self.rows]
            sentences.append(f"Of {counted(self.bugs, 'known bug')}, {joined(found)}.")
        for test in self.tests:
            if (test.baseline, test.measure) == ("agent", FOUND) and test.rebut_better != test.baseline_better:
                clearness = "more than chance" if test.is_clear else "too small to tell from chance"
                sentences.append(f"The difference from the lone agent is {clearness}.")
        blocked = [f"{row.rates[WRONGLY_BLOCKED].count} for {NAMES[row.method]}" for row in self.rows]
        changes = counted(self.bugs + self.controls, "change")
        return " ".join([*sentences, f"Of {changes}, a false alarm blocked {joined(blocked)}."])


def describe_test(test: PairedTest) -> str:
    """A paired test and what follows from it, in a sentence."""
    name = NAMES[test.baseline]
    if not test.rebut_better and not test.baseline_better:
        return f"{test.measure}: Rebut and {name} did the same in every case."
    if test.is_clear:
        verdict = f"so {'Rebut' if test.rebut_better > test.baseline_better else name} is better"
    else:
        verdict = "which is too small a difference to tell from chance"
    return (
        f"{test.measure}: Rebut did better in {counted(test.rebut_better, 'case')} and {name} in "
        f"{test.baseline_better}, {verdict} ({describe_p_value(test.p_value)})."
    )
