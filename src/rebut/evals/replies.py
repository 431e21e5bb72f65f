"""What a model replies when it is asked outright, or to grade. For a repair, it replies as a team's executor does."""

from typing import Literal

from pydantic import Field

from rebut.core.records import Record
from rebut.core.results import Severity
from rebut.core.schema import Text
from rebut.repo.edits import Edit


class ChosenOption(Record):
    """A model's choice among a question's options."""

    deciding_factor: Text
    rationale: Text
    choice: str


class Diagnosis(Record):
    """A model's verdict on whether a change has a bug."""

    reason: Text
    verdict: Literal["no bug", "bug"]


class AgentFinding(Record):
    """A bug that the lone agent reports. It needs no quote, so none is dropped for a wrong one."""

    path: str
    line: int = Field(default=0, ge=0)
    problem: Text
    severity: Severity
    test_path: str = ""
    test: str = ""
    fix: list[Edit] = Field(default=[], max_length=3)


class AgentReview(Record):
    """The lone agent's review of a whole change."""

    examined: Text
    findings: list[AgentFinding] = Field(max_length=50)


class Grade(Record):
    """What the grader makes of one finding."""

    reason: Text
    verdict: Literal["the_bug", "intended", "wrong", "stands"]


class Grades(Record):
    """The grader's reply, by the number of the finding."""

    grades: dict[str, Grade]
