"""Delivers envelopes, highest priority first. What each type does is in `protocols/shared/envelopes.py`."""

from functools import partial

from rebut.core.envelope import Envelope
from rebut.core.memory import Handoff
from rebut.core.settings import Settings
from rebut.delivery.models import Deliveries, SendInput
from rebut.delivery.recheck import recheck
from rebut.delivery.startable import STARTABLE
from rebut.engine.protocol import DEFAULT_LIMITS, Forecast, Protocol
from rebut.engine.run import Run
from rebut.protocols.debate.concluding import accept as accept_decision
from rebut.protocols.debate.models import Decision
from rebut.protocols.shared.envelopes import RunToStart, asks_agent, deliver, run_started_by
from rebut.text.strings import fold_case, one_line


async def send(run: Run, run_input: SendInput) -> Deliveries:
    """Adds the run's constraints to each envelope, and delivers them all."""
    envelopes = [run_input.with_constraints(envelope) for envelope in run_input.envelopes]
    deliveries = await deliver(run, "envelope", envelopes, by_agent=False, run_for=partial(_run_for, run_input))
    absent = [absence for delivery in deliveries for absence in delivery.absent]
    return Deliveries(deliveries=deliveries, absent=absent)


def _run_for(run_input: SendInput, envelope: Envelope) -> RunToStart | None:
    kind = run_input.kind_started_by(envelope)
    payload = envelope.payload
    if kind == "review":
        # Reviewers never see the author's claims, so the summary is only the report's title.
        decisions = [f"It follows this decision: {decision}" for decision in payload.key_decisions]
        fields = {
            "request": one_line(f"Review for {envelope.sender}: {payload.summary}", 200),
            "constraints": payload.constraints + decisions,
            "change": run_input.changes[envelope.context.artifact],
            "dismissed": run_input.dismissed,
        }
        return RunToStart(kind, fields)
    if kind == "run" and (start := run_input.workflow):
        fields = {
            "request": start.request,
            "inherited": Handoff(envelope=envelope, scenarios=start.scenarios, done_tasks=start.done_tasks),
            "route": start.route,
            "roster": start.roster,
            "has_plan": start.has_plan,
        }
        return RunToStart(kind, fields)
    return run_started_by(envelope)


async def accept(run: Run, sent: Deliveries, option: str | None) -> Deliveries:
    """Accepts the decision of each debate that the envelopes started."""
    deliveries = []
    for number, delivery in enumerate(sent.deliveries, 1):
        if delivery.started == "debate" and delivery.outcome and delivery.outcome.get("decision"):
            draft = Decision.model_validate(delivery.outcome)
            accepted = await accept_decision(run.within(f"envelope-{number}"), draft, option)
            delivery = delivery.model_copy(update={"outcome": accepted.model_dump(mode="json")})
        deliveries.append(delivery)
    return sent.model_copy(update={"deliveries": deliveries})


def forecast(settings: Settings, run_input: SendInput) -> Forecast:
    """The sum of the runs that the envelopes start, and of one call for each question to an agent."""
    runs = []
    questions = []
    for envelope in run_input.envelopes:
        if to_start := _run_for(run_input, envelope):
            protocol = STARTABLE[to_start.kind]
            runs.append(protocol.forecast(settings, protocol.input_type(**to_start.fields)))
        elif asks_agent(envelope):
            role = fold_case(envelope.to)
            questions.append(Forecast({role: settings.seat_for(role)}, fewest_calls=1, most_calls=1))
    parts = runs + questions
    return Forecast(
        seats={role: seat for part in parts for role, seat in part.seats.items()},
        fewest_calls=sum(part.fewest_calls for part in parts),
        most_calls=sum(part.most_calls for part in parts),
    )


SEND = Protocol(
    kind="send",
    version=3,
    input_type=SendInput,
    outcome=Deliveries,
    run=send,
    forecast=forecast,
    caps=DEFAULT_LIMITS,
    accept=accept,
    recheck=recheck,
)
