"""What each turn of a team must reply."""

from typing import Literal

from pydantic import Field

from rebut.core.records import Record
from rebut.core.results import Quote
from rebut.core.schema import Phrase, ReplySchema, Text
from rebut.protocols.shared.messages import MaySendMessages
from rebut.repo.edits import Edit
from rebut.small_models.team import edits_for_function

Priority = Literal["high", "medium", "low"]


class AssignedTask(Record):
    """One task, as the lead writes it."""

    task: Text
    priority: Priority = "medium"


class Assignment(MaySendMessages):
    """The lead's first reply: the tasks, the acceptance criteria, and which failing tests must be fixed."""

    tasks: list[AssignedTask] = Field(min_length=1, max_length=12)
    criteria: list[Text] = Field(min_length=1, max_length=10)
    must_fix: list[str] = Field(default=[], max_length=200)
    other_failures: Literal["also_to_fix", "unrelated"] = "also_to_fix"
    title: Phrase


class Triage(Record):
    """The lead's reply, in a revision, on which failing tests must be fixed."""

    must_fix: list[str] = Field(default=[], max_length=200)
    other_failures: Literal["also_to_fix", "unrelated"] = "also_to_fix"


class Response(Record):
    """The executor's answer to one finding, before its evidence is checked."""

    reason: Text
    evidence: list[Quote] = Field(default=[], max_length=3)
    command: str = ""
    action: Literal["fixed", "defended"]


class Submission(MaySendMessages):
    """The executor's reply when the deliverable is code."""

    summary: Text = ""
    left_undone: list[Text] = Field(default=[], max_length=10)
    now_done: list[str] = Field(default=[], max_length=50)
    """The ids of things that were left undone before."""
    edits: list[Edit] = Field(default=[], max_length=60)
    path: str = ""
    code: str = ""
    """A small model's one edit: a whole function, for the file at `path`."""
    answers: dict[str, Response] = Field(default={})


class FixSubmission(Submission):
    """The executor's reply when it fixes a review's findings, and some came without a proof."""

    regression_tests: dict[str, str] = Field(default={})
    """The name of its test for each of those, by the finding's id."""


def edits_in(reply: Submission) -> list[Edit]:
    """The edits that a reply asks for, whether as a list or as a small model's one function."""
    return reply.edits + edits_for_function(path=reply.path, code=reply.code)


def submission_schema() -> ReplySchema[Submission]:
    """A submission as a list of edits. A small model's schema is narrowed from this one."""
    schema = ReplySchema.of(Submission).without("path", "code", "messages").verbatim("edits.old", "edits.new")
    return schema.where("edits.action", enum=["replace", "write", "delete"])


class Writing(MaySendMessages):
    """The executor's reply when the deliverable is a document."""

    evidence: list[Quote] = Field(default=[], max_length=20)
    document: Text
    summary: str = ""
    left_undone: list[Text] = Field(default=[], max_length=10)
    now_done: list[str] = Field(default=[], max_length=50)
    answers: dict[str, Response] = Field(default={})


class Objection(Record):
    """A new finding, as the reviewer writes it."""

    evidence: list[Quote] = Field(default=[], max_length=2)
    problem: Text
    remedy: Text
    criterion: str


class Ruling(Record):
    """Whether the executor's answer has settled a finding."""

    reason: Text
    ruling: Literal["stands", "resolved", "conceded", "outside"]
    """`outside` is for an earlier run's finding, which the user's correction has put outside the criteria."""


class Critique(MaySendMessages):
    """The reviewer's reply on one part of a submission."""

    rulings: dict[str, Ruling] = Field(default={})
    examined: Text
    replaced: list[str] = Field(default=[], max_length=20)
    """In a revision: the ids of the criteria that the user's correction contradicts."""
    findings: list[Objection] = Field(default=[], max_length=10)
    verdict: Literal["PASS", "FAIL", "ABSTAIN"]


class LeadRuling(Record):
    """The lead's binding word on a finding that is in dispute."""

    reason: Text
    ruling: Literal["upheld", "overruled"]


class Arbitration(Record):
    """The lead's reply when the reviews have brought no agreement."""

    rulings: dict[str, LeadRuling] = Field(default={})
    decision: Text


class Confirmation(Record):
    """The lead's reply on whether the executor has carried out its decision."""

    rulings: dict[str, Ruling] = Field(default={})
    reason: Text
    verdict: Literal["FAIL", "PASS"]
