"""The input and outcome of comparing claims with the code."""

from pydantic import Field

from rebut.core.records import Record
from rebut.core.results import Evidence, Outcome, Status
from rebut.engine.protocol import RunInput
from rebut.protocols.conformance.replies import ClaimVerdict
from rebut.text.strings import counted


class ClaimsInput(RunInput):
    """What the code is meant to do: a design's scenarios, or decisions."""

    claims: dict[str, str]
    """Each claim's text, by its name."""
    document: str = ""
    """The design to archive."""
    is_openspec: bool = False


class ClaimComparison(Record):
    """Whether the code does what one claim says."""

    name: str
    """The scenario or the decision."""
    verdict: ClaimVerdict
    """Whether the code follows it."""
    finding: str
    """What the code does."""
    evidence: list[Evidence] = Field(default=[])
    """The quotes that show this."""


class Conformance(Outcome):
    """How the code compares with each claim, and whether the design was archived."""

    comparisons: list[ClaimComparison] = Field(default=[])
    """One for each scenario or decision that was compared with the code."""
    archived: str = ""
    """Where the design went."""
    unbuilt: bool = False
    """It was not archived, because none of it has been built."""

    def _status(self) -> Status:
        if self.absent:
            return "inconclusive"
        if self.unbuilt:
            return "changes_requested"
        return "completed"

    def _headline(self) -> str:
        if self.unbuilt:
            return "Not archived: none of its scenarios has been built."
        followed = [comparison for comparison in self.comparisons if comparison.verdict == "follows"]
        tally = f"The code follows {len(followed)} of {counted(len(self.comparisons), 'point')} checked."
        if self.absent:
            return f"Inconclusive. {tally}"
        if self.archived:
            return f"Archived. {tally}"
        return tally
