"""Delivers envelopes, whether they come from a file or from an agent during a run."""

from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from pydantic import Field

from rebut.core.envelope import Envelope, EnvelopeOrigin, EnvelopePayload, Priority
from rebut.core.memory import Handoff
from rebut.core.records import Record, fingerprint
from rebut.core.results import Absence
from rebut.core.schema import ReplySchema, Text
from rebut.engine.run import Run
from rebut.engine.turns.turn import Prompt, SharedPrompt, Turn
from rebut.roster.personas import AGENTS, persona
from rebut.text.strings import fold_case

USER = "user"

# The protocol that a hand-off to each recipient starts.
_PROTOCOL_BY_RECIPIENT = {
    "debate": "debate",
    "team": "team",
    "design": "design",
    "architect": "design",
    "brainstormer": "design",
    "plan": "plan",
    "planner": "plan",
    "adversarial-planner": "plan",
}


class TextAnswer(Record):
    """A reply that is only an answer in prose."""

    answer: Text


class Delivery(Record):
    """An envelope, and what delivering it did."""

    envelope: Envelope
    """The envelope."""
    effect: str
    """What delivering it did, in words."""
    reply: str = ""
    """The answer, or the debate's decision, that went back to the sender."""
    absent: list[Absence] = Field(default=[])
    """The roles that gave no usable reply to it."""
    started: str = ""
    """The kind of run that it started."""
    outcome: dict[str, Any] | None = None
    """That run's outcome."""


class RunToStart(NamedTuple):
    """The kind of run that an envelope starts, and the fields of that run's input."""

    kind: str
    fields: dict[str, Any]


async def deliver(
    run: Run,
    name: str,
    envelopes: list[Envelope],
    *,
    by_agent: bool,
    run_for: Callable[[Envelope], RunToStart | None],
) -> list[Delivery]:
    """Delivers the envelopes as the steps `NAME-1`, `NAME-2`...: higher priority first, otherwise as given.

    `run_for` says what run an envelope starts, if any. An agent that repeats what any agent of the run has sent gets
    the first one's delivery.
    """
    deliveries = []
    for number, envelope in enumerate(by_priority(envelopes), 1):
        payload = envelope.payload
        words = fingerprint([envelope.type, envelope.to, fold_case(payload.summary), fold_case(payload.next_action)])
        if by_agent and words in run.delivered:
            deliveries.append(run.delivered[words])
            continue
        step = f"{name}-{number}"
        await run.memory.send(step, envelope)
        delivery = await _take_effect(run, step, envelope, run_for(envelope), by_agent=by_agent)
        if delivery.reply:
            await _send_reply(run, step, delivery)
        run.delivered[words] = delivery
        deliveries.append(delivery)
    return deliveries


def by_priority(envelopes: list[Envelope]) -> list[Envelope]:
    """Higher priority first, and otherwise as given."""
    lowest_first = get_args(Priority)
    return sorted(envelopes, key=lambda envelope: -lowest_first.index(envelope.priority))


def protocol_started_by(envelope: Envelope) -> str:
    """The kind of run that the envelope starts. Empty if it starts none."""
    if envelope.type == "debate-request":
        return "debate"
    if envelope.type == "handoff":
        recipient = fold_case(envelope.to).replace(" ", "-")
        return _PROTOCOL_BY_RECIPIENT.get(recipient, "")
    return ""


def run_started_by(envelope: Envelope) -> RunToStart | None:
    """The debate, design, plan or team that the envelope starts."""
    kind = protocol_started_by(envelope)
    if not kind:
        return None
    request = envelope.payload.summary if kind == "debate" else request_in(envelope)
    return RunToStart(kind, {"request": request, "inherited": Handoff(envelope=envelope)})


def request_in(envelope: Envelope) -> str:
    """What a hand-off asks its recipient to do."""
    return envelope.payload.next_action or envelope.payload.summary


def asks_agent(envelope: Envelope) -> bool:
    """Whether the envelope is a question for an agent, and not for the user."""
    return envelope.type == "question" and fold_case(envelope.to) not in (USER, "all", "human")


async def _take_effect(
    run: Run, step: str, envelope: Envelope, to_start: RunToStart | None, *, by_agent: bool
) -> Delivery:
    if to_start:
        return await _start_protocol(run, step, envelope, to_start, by_agent=by_agent)
    if asks_agent(envelope):
        return await _ask_agent(run, step, envelope)
    if envelope.type == "question":
        return await _ask_user(run, step, envelope)
    if envelope.type == "alert":
        action = envelope.payload.next_action or "look into it before you rely on this work."
        await run.warn(f"Alert from {envelope.sender}: {envelope.payload.summary} Suggested action: {action}")
        return Delivery(envelope=envelope, effect="shown to the user")
    if envelope.type == "observation":
        return Delivery(envelope=envelope, effect="stored under agent_observations")
    return Delivery(envelope=envelope, effect=f"recorded; {envelope.to} has no protocol to start")


async def _start_protocol(run: Run, step: str, envelope: Envelope, to_start: RunToStart, *, by_agent: bool) -> Delivery:
    kind = to_start.kind
    # A debate that an envelope started cannot start another, whoever sent the envelope.
    child = run.within(step, by_agent=by_agent or kind == "debate")
    if by_agent:
        # --yes approves what the user asked for, not what an agent thought of.
        child.yes = False
    outcome = await child.start(kind, **to_start.fields)

    reply = ""
    if envelope.type == "debate-request":
        reply = f"{outcome._headline()} {outcome.rationale}".strip()
    name = "workflow" if kind == "run" else kind
    if kind in ("team", "run") and outcome.branch and outcome._status() == "completed":
        await child.tell(f"To take the {name}'s change: rebut apply {child.id}")
    return Delivery(
        envelope=envelope,
        effect=f"started a {name}: {outcome._headline()}",
        reply=reply,
        absent=outcome.absent,
        started=kind,
        outcome=outcome.model_dump(mode="json"),
    )


async def _ask_user(run: Run, step: str, envelope: Envelope) -> Delivery:
    prompt = f"{envelope.sender} asks: {envelope.payload.summary}\n{envelope.payload.next_action}".strip()
    schema = ReplySchema.of(TextAnswer)
    response = await run.user.ask(step, kind="question", prompt=prompt, schema=schema, inputs=envelope)
    return Delivery(envelope=envelope, effect="answered by the user", reply=response.answer)


async def _ask_agent(run: Run, step: str, envelope: Envelope) -> Delivery:
    role = fold_case(envelope.to)
    retrieved = await run.project.retrieve(f"{step}/ground", envelope.payload.summary)
    turn = Turn(
        step=f"{step}/answer",
        role=role,
        shared_prompt=SharedPrompt(Prompt("protocols/shared/prompts/nothing.md"), retrieved),
        task=Prompt("protocols/shared/prompts/question.md", envelope=envelope),
        schema=ReplySchema.of(TextAnswer),
        persona=persona(role, run.settings) if role in AGENTS else None,
        explores=True,
    )
    batch = await run.ask(turn.step, [turn], enough=1, impact=f"{envelope.sender}'s question goes unanswered.")
    if batch.reply is None:
        return Delivery(envelope=envelope, effect=f"not answered by {role}", absent=batch.absent)
    return Delivery(envelope=envelope, effect=f"answered by {role}", reply=batch.reply.answer, absent=batch.absent)


async def _send_reply(run: Run, step: str, delivery: Delivery) -> None:
    """Records the answer or the decision as an envelope to whoever asked for it."""
    reply = Envelope(
        sender=delivery.envelope.to,
        to=delivery.envelope.sender,
        type="handoff",
        context=EnvelopeOrigin(wizard=delivery.started or "question", step=step),
        payload=EnvelopePayload(summary=delivery.reply, kind="DECISION" if delivery.started else "ANSWER"),
    )
    await run.memory.send(f"{step}/reply", reply)
