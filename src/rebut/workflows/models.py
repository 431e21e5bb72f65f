"""A workflow's input and result."""

from typing import Literal

from pydantic import Field

from rebut.checks.results import CheckResult
from rebut.core.records import Record
from rebut.core.results import Outcome, Status
from rebut.protocols.review.models import Review
from rebut.protocols.shared.work_branch import CodeInput
from rebut.protocols.team.change_evidence import ChangeEvidence, headline_clauses
from rebut.protocols.team.models import Team
from rebut.text.strings import counted, listed, one_line
from rebut.workflows.definitions import Roster
from rebut.workflows.replies import Priority
from rebut.workflows.router import Route

# E1: a call failed for a passing reason. E1b: a reply was too long. E2: a reply was invalid, or missed its criteria.
# E3: an agent was blocked. E4: an earlier deliverable was wrong.
ErrorClass = Literal["E1", "E1b", "E2", "E3", "E4"]
_STILL_FAILS = "the reproduction still fails"


class WorkflowInput(CodeInput):
    """A request, with the route that the rules chose for it."""

    route: Route
    roster: Roster = Roster()
    has_plan: bool = False
    install_skills: bool = False
    confirm_production: bool = False


class Requirement(Record):
    """One thing that a workflow must deliver, and whether it did."""

    id: str
    """Its name in this run, such as `R1`."""
    text: str
    """What must be delivered."""
    priority: Priority
    """How much it matters. A `must` that is not met fails the run."""
    status: Literal["pending", "met", "partly", "unmet"] = "pending"
    """Whether it was met."""
    reason: str = ""
    """Why it has that status."""


class PhaseResult(Record):
    """How one phase of a workflow ended, and what it delivered."""

    name: str
    """The phase's name."""
    agent: str
    """The agent that did it."""
    status: Literal["pending", "done", "skipped", "gap", "failed", "rolled_back"] = "pending"
    """How it ended.

    `gap`: the user chose to skip it after it failed. `failed`: it ran, and did not pass or ran out of time.
    """
    summary: str = ""
    """What it delivered, in short."""
    text: str = Field(default="", exclude=True)
    """Its deliverable, while the run is at work. It is not stored, so read the last of `versions`."""
    versions: list[str] = Field(default=[])
    """The paths of its deliverables, oldest first."""
    skills: list[str] = Field(default=[])
    """The skills that its agent was given."""
    team: Team | None = None
    """The team's result, if a team did this phase."""
    review: Review | None = None
    """The review's result, if this phase was one."""


class Incident(Record):
    """An error in a phase, and what was done about it."""

    type: ErrorClass
    """`E1`: a transient fault.

    `E1b`: a document was cut off. `E2`: an invalid reply, or unmet criteria. `E3`: an agent was blocked. `E4`: earlier
    work was wrong.
    """
    phase: str
    """The phase in which it happened."""
    agent: str
    """The agent that was at work."""
    state: str
    """What went wrong, and where the run stood."""
    recovery: str
    """What was done about it."""


class Reproduction(Record):
    """How the command that showed a problem does on the fixed code."""

    command: str
    """The command that failed because of the problem."""
    passes: bool
    """It passes on the fixed code."""
    reason: str = ""
    """Why it does not pass."""
    output: str = ""
    """What it printed on that code."""
    is_waived: bool = False
    """It is only reported. That is so for a ScriptedSeat script from before reproductions were rerun, and no model."""

    @property
    def blocks(self) -> bool:
        return not (self.passes or self.is_waived)

    @property
    def summary(self) -> str:
        if self.passes:
            return "The reproduction failed before the change, and passes now."
        return f"The reproduction still fails: {self.reason}."


class WorkflowResult(Outcome):
    """The outcome of a workflow: its requirements, its phases and any change that it made."""

    command: str
    """The workflow that ran, such as `fix`."""
    variant: str
    """Its variant, such as `fast`."""
    why: str = ""
    """Why that workflow was chosen."""
    tier: int = 1
    """1 if each agent had a context of its own, or 2 if one host played them in turn."""
    requirements: list[Requirement] = Field(default=[])
    """What had to be delivered, and whether it was."""
    phases: list[PhaseResult] = Field(default=[])
    """How each phase ended, in order."""
    errors: list[Incident] = Field(default=[])
    """What went wrong on the way, and what was done about it."""
    checks: list[CheckResult] = Field(default=[])
    """How each check did on the finished work."""
    weakened_tests: list[str] = Field(default=[])
    """Signs that the change weakens the project's tests."""
    tested: bool = False
    """Checks were run. They need not have been tests."""
    testing: ChangeEvidence | None = None
    """What the tests show about a change that passes its checks."""
    is_fix: bool = False
    """The workflow finds the cause of a problem, and then changes the code."""
    reproduction: Reproduction | None = None
    """How the command that showed the problem does now, if there was one."""
    branch: str | None = None
    """The branch that has the change, if there is one."""
    start: str = ""
    """The commit from which the work began."""
    commit: str = ""
    """The work's last commit."""
    files: dict[str, str] = Field(default={})
    """Each changed file, with what happened to it, such as `added`, `changed` or `deleted`."""
    summary: str = ""
    """The summary of each phase that changed the code, or else of the last phase."""
    left_undone: list[str] = Field(default=[])
    """What those phases' agents say that they did not do, each after its phase's name."""

    @property
    def obstacles(self) -> list[str]:
        """Why the result cannot be accepted as it is."""
        obstacles = [f"the check {check.name} fails" for check in self.checks if check.status == "failed"]
        if self.reproduction and self.reproduction.blocks:
            obstacles.append(_STILL_FAILS)
        obstacles += [f"{phase.name} did not pass" for phase in self.phases if phase.status == "failed"]
        essential = [requirement for requirement in self.requirements if requirement.priority == "must"]
        if unmet := [requirement.id for requirement in essential if requirement.status == "unmet"]:
            obstacles.append(f"{listed(unmet)} not met")
        return obstacles

    def _status(self) -> Status:
        if self.obstacles:
            return "changes_requested"
        return "completed" if any(phase.status == "done" for phase in self.phases) else "inconclusive"

    def _headline(self) -> str:
        met = sum(requirement.status == "met" for requirement in self.requirements)
        clauses = [f"/{self.command}:{self.variant}: {met} of {counted(len(self.requirements), 'requirement')} met"]
        clauses += self.obstacles[:2]
        if gaps := [phase.name for phase in self.phases if phase.status == "gap"]:
            clauses.append(f"{listed(gaps)} skipped after failing")
        if self.branch and not self.obstacles:
            clauses += self._testing_clauses()
        if self.left_undone:
            clauses.append(f"{counted(len(self.left_undone), 'thing')} left undone")
        headline = one_line("; ".join(clauses), 600)
        return f"{headline}; tests may have been weakened." if self.weakened_tests else f"{headline}."

    def _testing_clauses(self) -> list[str]:
        clauses = []
        if self.reproduction:
            clauses.append("the reproduction passes now" if self.reproduction.passes else _STILL_FAILS)
        if self.tested:
            return clauses + headline_clauses(self.checks, self.testing, is_fix=self.is_fix)
        return [*clauses, "nothing was tested, so the fix is unproven" if self.is_fix else "nothing was tested"]

    def _gates(self) -> dict[str, str]:
        """Each of a team's gates, with what every phase's team says against it."""
        by_team = [phase.team._gates() for phase in self.phases if phase.team]
        if not by_team:
            return {}
        return {name: " ".join(gates[name] for gates in by_team if gates[name]) for name in by_team[0]}
