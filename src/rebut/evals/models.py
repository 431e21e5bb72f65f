"""An evaluation's input and result."""

from typing import Literal

from pydantic import Field

from rebut.core.records import Record
from rebut.core.results import Outcome, Status
from rebut.engine.protocol import RunInput
from rebut.evals.cases import Case, Kind
from rebut.evals.statistics import Rate
from rebut.text.strings import counted

Method = Literal["one", "vote", "protocol"]
METHODS: tuple[Method, ...] = ("one", "vote", "protocol")
PROTOCOL_FOR: dict[Kind, str] = {"choice": "debate", "change": "review", "repair": "team"}
# The answers to a change, and the marks of a repair.
BUG = "bug"
NO_BUG = "no bug"
PASSES = "passes"
FAILS = "fails"

_SIGNIFICANCE = 0.05


class EvalInput(RunInput):
    """The cases to evaluate."""

    cases: list[Case]
    unsandboxed: bool = False

    reads_project = False


class Spent(Record):
    """What some calls cost. The cost in dollars is None if any of them has no known price."""

    calls: int = 0
    """Calls to models."""
    tokens: int = 0
    """Tokens in and out."""
    cost_usd: float | None = 0
    """The cost in US dollars."""
    seconds: float = 0
    """Models' time, added over the calls, so that it does not depend on how many ran at once."""

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            calls=self.calls + other.calls,
            tokens=self.tokens + other.tokens,
            cost_usd=None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
            seconds=self.seconds + other.seconds,
        )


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
    """One call, the vote, or the protocol."""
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
    """The three methods side by side, on the cases of one kind."""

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

    @property
    def verdict(self) -> str:
        protocol = PROTOCOL_FOR[self.kind]
        if self.p_value >= _SIGNIFICANCE:
            return f"no clear difference between the {protocol} and the vote"
        return f"the {protocol} {'beat' if self.only_protocol > self.only_vote else 'lost to'} the vote"

    @property
    def grounds(self) -> str:
        """The figures behind the verdict, in a sentence."""
        p_value = "< 0.001" if self.p_value < 0.001 else f"= {self.p_value:.3f}"
        return (
            f"Only the {PROTOCOL_FOR[self.kind]} was right on {counted(self.only_protocol, 'case')}, and only the vote "
            f"on {self.only_vote} (sign test, p {p_value})."
        )


class Evaluation(Outcome):
    """The outcome of an evaluation: how one call, a vote and the protocols did."""

    comparisons: list[EvalComparison] = Field(default=[])
    """One for each kind of case."""
    cases: list[EvalCase] = Field(default=[])
    """Each case, with its answers. While the run waits, only those that have finished."""

    def _status(self) -> Status:
        return "completed" if self.cases else "inconclusive"

    def _headline(self) -> str:
        if not self.comparisons:
            return "Inconclusive: no case could be marked."
        return " ".join(_summarise(comparison) for comparison in self.comparisons)


def _summarise(comparison: EvalComparison) -> str:
    right = {row.method: row.rates["accuracy"].count for row in comparison.rows}
    return (
        f"Of {counted(comparison.cases, comparison.kind)}, one call got {right['one']} right, the vote {right['vote']} "
        f"and the {PROTOCOL_FOR[comparison.kind]} {right['protocol']}: {comparison.verdict}."
    )
