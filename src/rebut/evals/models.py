"""An evaluation's input and result."""

from pydantic import Field

from rebut.core.records import Record
from rebut.core.results import Outcome, Status
from rebut.engine.protocol import RunInput
from rebut.evals.cases import Case, Kind
from rebut.evals.commits.models import COMMIT_METHODS, CommitCase, CommitComparison
from rebut.evals.methods import BASELINE_NAMES, METHODS, Method, Spent, joined
from rebut.evals.statistics import PairedTest, Rate, describe_p_value
from rebut.text.strings import counted

PROTOCOL_FOR: dict[Kind, str] = {"choice": "debate", "change": "review", "repair": "team"}
# The answers to a change, and the marks of a repair.
BUG = "bug"
NO_BUG = "no bug"
PASSES = "passes"
FAILS = "fails"


class EvalInput(RunInput):
    """The cases to evaluate."""

    cases: list[Case]
    methods: list[Method] = Field(default=["one", "vote", "protocol"])
    """The default is for runs that were recorded before there were others."""
    unsandboxed: bool = False

    reads_project = False


class EvalAttempt(Record):
    """One method's answer to one case."""

    answer: str | None
    """The answer. None if there was none."""
    right: bool
    """It is the expected one."""
    spent: Spent
    """What it cost."""


class EvalCase(Record):
    """One case, with each method's marked answer."""

    number: int
    """The case's number. Its steps are named `case-NUMBER/`."""
    id: str
    """The case's name."""
    kind: Kind
    """The kind of case."""
    expected: str
    """The right answer."""
    attempts: dict[Method, EvalAttempt]
    """Each method's answer."""


class EvalRow(Record):
    """How one method did on all the cases of one kind."""

    method: Method
    """One call, the vote, the protocol, the lone agent, or that agent repeated."""
    title: str
    """The method's name in the table."""
    rates: dict[str, Rate]
    """`accuracy`; for changes, `recall` and `false alarms` too."""
    unanswered: int
    """How many cases it gave no answer to."""
    right_to_wrong: int
    """How many cases one call got right and this method did not."""
    wrong_to_right: int
    """How many cases this method got right and one call did not."""
    spent: Spent
    """What it cost over all the cases."""


class EvalComparison(Record):
    """The methods side by side, on the cases of one kind."""

    kind: Kind
    """The kind of case."""
    cases: int
    """How many there were."""
    rows: list[EvalRow]
    """One for each method."""
    only_protocol: int
    """How many cases the protocol got right and the vote did not."""
    only_vote: int
    """How many cases the vote got right and the protocol did not."""
    p_value: float
    """From an exact sign test on those two counts."""
    against_agent: list[PairedTest] = Field(default=[])
    """The protocol against the lone agent, and against that agent repeated."""

    @property
    def methods(self) -> list[Method]:
        return [row.method for row in self.rows]

    @property
    def _tests(self) -> list[PairedTest]:
        if "vote" not in self.methods:
            return self.against_agent
        against_vote = PairedTest(
            baseline="vote",
            measure="right",
            cases=self.cases,
            rebut_better=self.only_protocol,
            baseline_better=self.only_vote,
            p_value=self.p_value,
        )
        return [against_vote, *self.against_agent]

    @property
    def verdict(self) -> str:
        """How the protocol did against each baseline. Empty if it was compared with none."""
        protocol = PROTOCOL_FOR[self.kind]
        verdicts = []
        for test in self._tests:
            if test.is_clear:
                outcome = "beat" if test.rebut_better > test.baseline_better else "lost to"
                verdicts.append(f"the {protocol} {outcome} {BASELINE_NAMES[test.baseline]}")
        if unclear := [BASELINE_NAMES[test.baseline] for test in self._tests if not test.is_clear]:
            verdicts.append(f"no clear difference between the {protocol} and {' or '.join(unclear)}")
        return "; ".join(verdicts)

    @property
    def grounds(self) -> str:
        """The figures behind the verdict, in a sentence for each baseline."""
        return " ".join(
            f"Only the {PROTOCOL_FOR[self.kind]} was right on {counted(test.rebut_better, 'case')}, and only "
            f"{BASELINE_NAMES[test.baseline]} on {test.baseline_better} ({describe_p_value(test.p_value)})."
            for test in self._tests
        )


class Evaluation(Outcome):
    """The outcome of an evaluation: how the protocols did, and how simply asking did."""

    comparisons: list[EvalComparison] = Field(default=[])
    """One for each kind of case but commits."""
    cases: list[EvalCase] = Field(default=[])
    """Each of those cases, with its answers. While the run waits, only those that have finished."""
    commit_comparisons: list[CommitComparison] = Field(default=[])
    """The figures for all the commits and, if there are both, for the small and the large."""
    commits: list[CommitCase] = Field(default=[])
    """Each commit, with every method's findings and their marks."""

    def _status(self) -> Status:
        return "completed" if self.cases or self.commit_comparisons else "inconclusive"

    def _headline(self) -> str:
        sentences = [comparison.summary for comparison in self.commit_comparisons[:1]]
        sentences += [_summarise(comparison) for comparison in self.comparisons]
        return " ".join(sentences) or "Inconclusive: no case could be marked."


def methods_for(kind: Kind) -> tuple[Method, ...]:
    """The methods that can answer this kind of case."""
    return COMMIT_METHODS if kind == "commit" else METHODS


def name_in_a_sentence(method: Method, kind: Kind) -> str:
    return f"the {PROTOCOL_FOR[kind]}" if method == "protocol" else BASELINE_NAMES[method]


def _summarise(comparison: EvalComparison) -> str:
    scores: list[str] = []
    for row in comparison.rows:
        name = name_in_a_sentence(row.method, comparison.kind)
        right = row.rates["accuracy"].count
        scores.append(f"{name} {right}" if scores else f"{name} got {right} right")
    verdict = f": {comparison.verdict}" if comparison.verdict else ""
    return f"Of {counted(comparison.cases, comparison.kind)}, {joined(scores)}{verdict}."
