"""The input and outcome of `rebut send`."""

from pydantic import Field

from rebut.core.envelope import Envelope
from rebut.core.memory import Scenario
from rebut.core.records import Record, fingerprint
from rebut.core.results import EXIT_CODES, Outcome, Status
from rebut.delivery.startable import STARTABLE, is_for_review, is_for_workflow
from rebut.engine.protocol import RunInput
from rebut.protocols.review.models import Change
from rebut.protocols.shared.envelopes import Delivery, protocol_started_by
from rebut.text.strings import counted
from rebut.workflows.definitions import Roster
from rebut.workflows.router import Route


class WorkflowStart(Record):
    """What a hand-off to a workflow was found to ask for. It has none of the consents that only a flag can give."""

    request: str
    route: Route
    roster: Roster
    has_plan: bool = False
    scenarios: list[Scenario] = Field(default=[])
    done_tasks: list[str] = Field(default=[])


class SendInput(RunInput):
    """The envelopes to deliver."""

    envelopes: list[Envelope]
    changes: dict[str, Change] = Field(default={})
    """What each hand-off to a review is about, by its artifact."""
    dismissed: dict[str, str] = Field(default={})
    """The project's false alarms, for those reviews."""
    workflow: WorkflowStart | None = None

    def kind_started_by(self, envelope: Envelope) -> str:
        """The kind of run that the envelope starts. Empty if it starts none."""
        if is_for_review(envelope) and envelope.context.artifact in self.changes:
            return "review"
        if is_for_workflow(envelope) and self.workflow:
            return "run"
        return protocol_started_by(envelope)

    def with_constraints(self, envelope: Envelope) -> Envelope:
        """The envelope as it is delivered, with the run's constraints added to its own."""
        constraints = envelope.payload.constraints + self.all_constraints(amendments=[])
        payload = envelope.payload.model_copy(update={"constraints": constraints})
        return envelope.model_copy(update={"payload": payload})

    @property
    def by_identity(self) -> dict[str, Envelope]:
        """The envelopes, by what makes two the same. A hand-off to a review is new once the code has changed."""
        envelopes = {}
        for envelope in self.envelopes:
            is_review = self.kind_started_by(envelope) == "review"
            files = self.changes[envelope.context.artifact].files if is_review else []
            envelopes[fingerprint([self.with_constraints(envelope), files])] = envelope
        return envelopes

    @property
    def git_objects(self) -> list[str]:
        names = []
        for change in self.changes.values():
            names += [change.before, change.after, change.commit, change.base_commit]
        return names

    @property
    def files_sent(self) -> list[str]:
        return [file.path for change in self.changes.values() for file in change.files if not file.unread]


def outcome_of(delivery: Delivery) -> Outcome:
    """The outcome of the run that a delivery started."""
    outcome: Outcome = STARTABLE[delivery.started].outcome.model_validate(delivery.outcome)
    return outcome


class Deliveries(Outcome):
    """What delivering each envelope did."""

    deliveries: list[Delivery]
    """One for each envelope, in the order in which they were delivered."""

    def _status(self) -> Status:
        """Of the runs that the envelopes started, the status with the highest exit code."""
        statuses: list[Status] = ["completed"]
        statuses += [outcome_of(delivery)._status() for delivery in self.deliveries if delivery.started]
        return max(statuses, key=lambda status: EXIT_CODES[status])

    def _headline(self) -> str:
        if len(self.deliveries) > 1:
            return f"Delivered {counted(len(self.deliveries), 'envelope')}."
        only = self.deliveries[0]
        return f"The {only.envelope.type} from {only.envelope.sender}: {only.effect.rstrip('.')}."
