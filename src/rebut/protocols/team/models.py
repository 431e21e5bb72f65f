"""A team's input, the work that passes between its agents, and its result."""

import re
import shlex
from typing import Literal

from pydantic import Field

from rebut.checks.results import CheckResult
from rebut.core.records import Record
from rebut.core.results import Absence, Evidence, Outcome, Status
from rebut.protocols.review.pull_request import ReviewedPullRequest
from rebut.protocols.shared.work_branch import CodeInput
from rebut.protocols.team.change_evidence import ChangeEvidence, headline_clauses
from rebut.protocols.team.fix_models import FindingFix, HandedReview, fixes_in_words
from rebut.protocols.team.replies import Priority
from rebut.repo.diffs import FileChange
from rebut.text.strings import counted, one_line

MAX_REVIEWS = 3
# The ids by which errors and `verify` name two rules: no more than MAX_REVIEWS, and no stamp while anything blocks.
ROUND_GATE = "C8-TEAMS-02"
STAMP_GATE = "C8-TEAMS-03"

# The mark that lead, executor and reviewer all accept the work.
Stamp = Literal[
    "clean",  # It passed the first review.
    "resolved",  # It passed a later review.
    "arbitrated",  # The lead decided, after the last review or in the run that this one revises.
]
TaskStatus = Literal["pending", "submitted", "done"]
TeamFindingStatus = Literal[
    "open",
    "noted",  # It is outside the criteria, and kept for later.
    "resolved",  # The executor fixed it.
    "conceded",  # The reviewer accepted the executor's defence.
    "overruled",  # The lead decided against it.
    "upheld",  # The lead decided for it, and it is not fixed.
]
MessageType = Literal["TASK_ASSIGNMENT", "SUBMISSION", "REVIEW", "RESUBMISSION", "DEFENSE", "ESCALATION", "DECISION"]


class TeamInput(CodeInput):
    """What a team is given."""

    document: bool = False
    """The deliverable is a document, not a change to the code."""
    confirm_criteria: bool = False
    """The run waits for the user to approve or correct the criteria."""
    review: HandedReview | None = None
    """The findings to fix, if that is the task."""

    @property
    def git_objects(self) -> list[str]:
        earlier_commit = self.revision.outcome.get("commit", "") if self.revision else ""
        return [*super().git_objects, earlier_commit, self.review.before if self.review else ""]


class TeamTask(Record):
    """One item of the lead's task list."""

    id: str
    """Its name in this run."""
    task: str
    """What is to be done."""
    assignee: str = "executor"
    """Who is to do it. It is `user` for a task that was already ticked in a plan."""
    priority: Priority
    """How much it matters."""
    status: TaskStatus = "pending"
    """How far it has got."""


class FindingResponse(Record):
    """The executor's answer to a finding, with its evidence checked."""

    action: Literal["fixed", "defended"]
    """Whether the executor fixed the work or defended it."""
    reason: str
    """What the executor says."""
    evidence: list[Evidence] = Field(default=[])
    """The quotes that it cites."""
    command: str = ""
    """A command that it cites in its defence."""
    output: str = ""
    """What that command printed when Rebut ran it."""
    verified: bool = False
    """A quote was found, or the command exited with 0. Whether either bears on the finding is for the reviewer."""


class TeamFinding(Record):
    """A defect that the team's reviewer raised, and how it was settled."""

    id: str
    """Its name in this run, such as `F1`."""
    round: int
    """The team's review that raised it. It is 0 for a finding that the team was started to fix."""
    criterion: str
    """The id of the criterion that the work breaks. Empty when it is outside the criteria."""
    problem: str
    """What is wrong."""
    remedy: str
    """What the reviewer suggests."""
    evidence: list[Evidence] = Field(default=[])
    """The quotes that were cited for it."""
    status: TeamFindingStatus = "open"
    """How it stands."""
    answer: FindingResponse | None = None
    """The executor's last answer to it."""
    ruling: str = ""
    """The reason for its status."""
    run_id: str = ""
    """The earlier run that raised it, if this is a revision of that run."""

    @property
    def blocks(self) -> bool:
        return self.status in ("open", "upheld")


class WorkRequest(Record):
    """What the executor is asked for."""

    tasks: list[TeamTask] = Field(default=[])
    criteria: dict[str, str] = Field(default={})
    findings: list[TeamFinding] = Field(default=[])
    """Those that it must fix or defend."""
    direction: str = ""
    """The lead's decision, once there is one."""
    corrections: list[str] = Field(default=[])
    """The user's, oldest first."""
    is_revision: bool = False
    """An earlier run did the work, and this one corrects it."""


class Work(Record):
    """One submission, with what the engine found in it."""

    version: str = ""
    """A git tree, or a document's digest. Empty if the executor gave nothing."""
    summary: str = ""
    """Of the whole work, with every earlier submission in it."""
    latest: str = Field(default="", exclude=True)
    """Of code only: what this submission added to the one before."""
    left_undone: list[str] = Field(default=[])
    text: str = ""
    """The document, when that is the deliverable."""
    answers: dict[str, FindingResponse] = Field(default={})
    checks: list[CheckResult] = Field(default=[])
    faults: list[str] = Field(default=[])
    """What code found wrong, such as a failing check. No agent's verdict overrides these."""
    weakened: list[str] = Field(default=[])
    """Signs that the tests prove less than they did."""
    testing: ChangeEvidence | None = Field(default=None, exclude=True)
    """For code that passes its checks. It follows from `version`, so it is no part of a step's inputs."""
    evidence: list[Evidence] = Field(default=[])
    absent: list[Absence] = Field(default=[])
    halted: bool = False
    """In a workflow's phase only: the executor has flagged something that must be settled before it can go on."""


class SubmissionPart(Record):
    """One part of a submission, as one call is shown it."""

    shown: str
    paths: list[str] = Field(default=[])
    files: list[FileChange] = Field(default=[], exclude=True)
    """What `shown` shows, if the submission is code."""


class TeamMessage(Record):
    """One entry in the team's mailbox."""

    time: str
    """When it was sent."""
    sender: str
    """The role that sent it."""
    to: str
    """Its recipient."""
    type: MessageType
    """What sort of message it is."""
    lines: list[str]
    """Its text, line by line."""


class Team(Outcome):
    """A team's result."""

    title: str
    """The work's title."""
    stamp: Stamp | None = None
    """The team's sign-off. None if the three did not all accept the work."""
    tested: bool = False
    """Checks were run. They need not have been tests: each says how many it ran."""
    testing: ChangeEvidence | None = None
    """What the tests show about a change that passes its checks."""
    rounds: int = 0
    """How many reviews there were."""
    branch: str | None = None
    """The branch that has the change, if there is one."""
    start: str = ""
    """The commit from which the work began."""
    commit: str = ""
    """The work's last commit. The change is what lies between `start` and this."""
    files: dict[str, str] = Field(default={})
    """Each changed file, with what happened to it, such as `added`, `changed` or `deleted`."""
    document: str = ""
    """The text, when that is the deliverable."""
    summary: str = ""
    """The executor's account of the whole work. For code, that is its account of each submission in turn."""
    left_undone: list[str] = Field(default=[])
    """What the executor said that it had not done, in any round, and did not later say that it had."""
    tasks: list[TeamTask] = Field(default=[])
    """The lead's task list."""
    criteria: dict[str, str] = Field(default={})
    """The acceptance criteria, by id."""
    replaced_criteria: list[str] = Field(default=[])
    """An earlier run's criteria that a correction did away with, each after its id. The stamp says nothing of them."""
    findings: list[TeamFinding] = Field(default=[])
    """What the reviewer raised, and how each was settled."""
    checks: list[CheckResult] = Field(default=[])
    """How each check did on the last submission."""
    faults: list[str] = Field(default=[])
    """What code found wrong with the last submission, such as a failing check. No agent can overrule these."""
    weakened_tests: list[str] = Field(default=[])
    """Signs that the change weakens the project's tests."""
    decision: str = ""
    """The lead's decision, if it had to arbitrate."""
    messages: list[TeamMessage] = Field(default=[])
    """The team's mailbox, oldest first."""
    review: str = ""
    """The id of the review whose findings it was to fix, if any."""
    fixes: list[FindingFix] = Field(default=[])
    """What became of each of that review's findings."""
    pull_request: ReviewedPullRequest | None = None
    """The pull request that was reviewed. The branch then starts at its head."""

    @property
    def push_command(self) -> str:
        """What puts stamped fixes on the pull request's own branch. Empty if there is no pull request."""
        request = self.pull_request
        if not (request and self.stamp and self.branch):
            return ""
        # The pull request's author chose the name of its branch.
        refspec = shlex.quote(f"{self.branch}:refs/heads/{request.head_branch}")
        repository = re.sub(r"/(?:pull|-/merge_requests)/\d+$", "", request.url)
        return f"git push {'FORK_URL' if request.is_fork else shlex.quote(repository)} {refspec}"

    @property
    def obstacles(self) -> list[str]:
        """What keeps the work from being stamped."""
        return self.faults + [f"{finding.id} is {finding.status}." for finding in self.findings if finding.blocks]

    def _status(self) -> Status:
        if self.stamp:
            return "completed"
        if self.absent:
            return "inconclusive"
        return "changes_requested"

    def _headline(self) -> str:
        title = self.title.rstrip(".")
        if not self.stamp:
            why = self.obstacles[0] if self.obstacles else "The three did not all agree."
            return f"{title}: no stamp ({STAMP_GATE}). {one_line(why, 200)} {fixes_in_words(self.fixes)}".strip()
        stamped = f"{title}: stamped {self.stamp} after {counted(self.rounds, 'review')}."
        if self.fixes:
            stamped += f" {fixes_in_words(self.fixes)}"
        weakened = " Tests may have been weakened." if self.weakened_tests else ""
        undone = f" The executor left {counted(len(self.left_undone), 'thing')} undone." if self.left_undone else ""
        return f"{stamped} {self._testing_in_words()}".strip() + weakened + undone

    def _testing_in_words(self) -> str:
        has_proved_fix = any(fix.status == "proved" for fix in self.fixes)
        if not self.tested and has_proved_fix:
            return "Nothing else was tested."
        if not self.tested:
            return "" if self.document else "Nothing was tested."
        testing = self.testing
        if has_proved_fix and testing and not testing.is_proven:
            # A finding's test is the proof, though the checks do not run it.
            testing = None
        clauses = headline_clauses(self.checks, testing, is_fix=False)
        return " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in clauses)

    def _gates(self) -> dict[str, str]:
        """For `verify`: how this result breaks each of the two rules. The text is empty for a rule that it keeps."""
        breaches = {ROUND_GATE: "", STAMP_GATE: ""}
        reviews = sum(message.type == "REVIEW" for message in self.messages)
        if reviews > MAX_REVIEWS or reviews != self.rounds:
            breaches[ROUND_GATE] = f"there were {reviews} reviews"
        if self.stamp:
            failing = [f"{check.name} fails." for check in self.checks if check.status == "failed"]
            breaches[STAMP_GATE] = " ".join(self.obstacles + failing)
        return breaches
