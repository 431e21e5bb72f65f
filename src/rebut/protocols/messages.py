"""The effects of envelopes, whether they come from a file or from an agent during a run."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, get_args

from pydantic import Field

from rebut.core.envelope import Envelope, EnvelopeType, Origin, Payload, Priority
from rebut.core.memory import Handoff
from rebut.core.records import Record
from rebut.core.results import Absence
from rebut.core.text import distinct, folded
from rebut.engine.run import Run
from rebut.engine.shape import ReplyT, Shape, Text
from rebut.engine.turn import Briefing, Prompt, Turn
from rebut.engine.waves import Wave
from rebut.roster.personas import AGENTS, persona

USER = "user"
# The protocol that a hand-off to each recipient starts.
STARTS = {
    "debate": "debate",
    **dict.fromkeys(("design", "architect", "brainstormer"), "design"),
    **dict.fromkeys(("plan", "planner", "adversarial-planner"), "plan"),
}
_WITHOUT_NEW_WORK = ["observation", "alert", "question"]


class Note(Record):
    """An envelope as an agent writes it; the engine adds the rest."""

    type: EnvelopeType
    to: str
    priority: Priority = "normal"
    summary: Text
    next_action: str = ""


class Messaging(Record):
    messages: list[Note] = Field(default=[], max_length=3)


class Response(Record):
    answer: Text


class Delivery(Record):
    envelope: Envelope
    effect: str
    reply: str = ""
    """The answer, or the debate's decision, that went back to the sender."""
    absent: list[Absence] = Field(default=[])
    started: str = ""
    """The kind of run that it started."""
    outcome: dict[str, Any] | None = None


MessagingT = TypeVar("MessagingT", bound=Messaging)


def messaging(shape: Shape[ReplyT], run: Run, colleagues: Sequence[str]) -> Shape[ReplyT]:
    """Work that an agent started cannot start more."""
    types = _WITHOUT_NEW_WORK + ["debate-request", "handoff"] * (not run.started_by_agent)
    recipients = distinct([USER, "all", *colleagues, *["design", "plan"] * (not run.started_by_agent)])
    return shape.where("messages.type", enum=types).where("messages.to", enum=recipients)


async def consult(
    run: Run, kind: str, turn_after: Callable[[list[str]], Turn[MessagingT]], **asking: Any
) -> Wave[MessagingT]:
    """Takes a turn. If its messages bring anything back, takes it once more with that in hand."""
    turn = turn_after([])
    wave = await run.ask(turn.step, [turn], **asking)
    if exchanges := await pass_on(run, kind, wave):
        again = turn_after(exchanges).final(f"{turn.step}/informed")
        informed = await run.ask(again.step, [again], **asking)
        return informed if informed.said else Wave(wave.said, informed.absent)
    return wave


async def pass_on(run: Run, kind: str, wave: Wave[Messaging]) -> list[str]:
    """Delivers what a wave's agents sent. Returns what later turns should be shown."""
    envelopes = [
        Envelope(
            sender=said.turn.role,
            to=note.to,
            type=note.type,
            priority=note.priority,
            context=Origin(wizard=kind, step=said.turn.step),
            payload=Payload(summary=note.summary, next_action=note.next_action),
        )
        for said in wave.said
        for note in said.reply.messages
    ]
    name = f"{wave.said[0].turn.step}/message" if envelopes else ""
    deliveries = await deliver(run, name, envelopes, by_agent=True)
    answered = [f"{each.envelope.payload.summary}\nAnswer: {each.reply}" for each in deliveries if each.reply]
    handed = [each.envelope.payload for each in deliveries if each.envelope.type == "handoff" and not each.started]
    return answered + [f"{payload.summary}\n{payload.next_action}".strip() for payload in handed]


async def deliver(
    run: Run, name: str, envelopes: list[Envelope], *, by_agent: bool, teams: bool = False
) -> list[Delivery]:
    """Higher priority first; otherwise in the order given."""
    ordered = sorted(envelopes, key=lambda envelope: -get_args(Priority).index(envelope.priority))
    return [await _deliver(run, f"{name}-{number}", each, by_agent, teams) for number, each in enumerate(ordered, 1)]


def starts(envelope: Envelope, teams: bool) -> str:
    if envelope.type == "handoff" and folded(envelope.to) == "team":
        return "team" * teams
    if envelope.type == "handoff":
        return STARTS.get(folded(envelope.to).replace(" ", "-"), "")
    return "debate" if envelope.type == "debate-request" else ""


def asks_agent(envelope: Envelope) -> bool:
    return envelope.type == "question" and folded(envelope.to) not in (USER, "all", "human")


async def _deliver(run: Run, name: str, envelope: Envelope, by_agent: bool, teams: bool) -> Delivery:
    await run.send(name, envelope)
    payload = envelope.payload
    # An agent's hand-off to a colleague is for this run's next phase, not for a protocol of the same name.
    to_colleague = by_agent and envelope.type == "handoff" and envelope.to not in ("design", "plan")
    if (kind := starts(envelope, teams)) and not to_colleague:
        delivery = await _start(run.within(name, by_agent=by_agent or kind == "debate"), kind, envelope, by_agent)
    elif envelope.type == "question":
        delivery = await _question(run, name, envelope)
    elif envelope.type == "alert":
        action = payload.next_action or "look into it before you rely on this work."
        await run.warn(f"Alert from {envelope.sender}: {payload.summary} Suggested action: {action}")
        delivery = Delivery(envelope=envelope, effect="shown to the user")
    elif envelope.type == "observation":
        delivery = Delivery(envelope=envelope, effect="stored under agent_observations")
    else:
        delivery = Delivery(envelope=envelope, effect=f"recorded; {envelope.to} has no protocol to start")
    if delivery.reply:
        origin = Origin(wizard=delivery.started or "question", step=name)
        back = Payload(summary=delivery.reply, kind="DECISION" if delivery.started else "ANSWER")
        await run.send(
            f"{name}/reply",
            Envelope(sender=envelope.to, to=envelope.sender, type="handoff", context=origin, payload=back),
        )
    return delivery


async def _start(child: Run, kind: str, envelope: Envelope, by_agent: bool) -> Delivery:
    # --yes approves what the user asked for, not what an agent thought of.
    child.yes &= not by_agent
    request = envelope.payload.summary if kind == "debate" else envelope.payload.next_action or envelope.payload.summary
    outcome = await child.start(kind, request=request, inherited=Handoff(envelope=envelope))
    reply = f"{outcome._headline()} {outcome.rationale}".strip() if envelope.type == "debate-request" else ""
    if kind == "team" and outcome.stamp:
        await child.warn(f"To take the team's change: rebut apply {child.id}")
    return Delivery(
        envelope=envelope,
        effect=f"started a {kind}: {outcome._headline()}",
        reply=reply,
        absent=outcome.absent,
        started=kind,
        outcome=outcome.model_dump(mode="json"),
    )


async def _question(run: Run, name: str, envelope: Envelope) -> Delivery:
    asked = envelope.payload.summary
    if not asks_agent(envelope):
        prompt = f"{envelope.sender} asks: {asked}\n{envelope.payload.next_action}".strip()
        response = await run.ask_user(name, "question", prompt, Shape.of(Response), envelope)
        return Delivery(envelope=envelope, effect="answered by the user", reply=response.answer)
    role = folded(envelope.to)
    briefing = Briefing(Prompt("protocols/prompts/nothing.md"), await run.passages(f"{name}/ground", asked))
    task = Prompt("protocols/prompts/question.md", envelope=envelope)
    who = persona(role, run.settings) if role in AGENTS else None
    turn = Turn(f"{name}/answer", role, briefing, task, Shape.of(Response), persona=who, explores=True)
    wave = await run.ask(turn.step, [turn], enough=1, impact=f"{envelope.sender}'s question goes unanswered.")
    reply = wave.reply.answer if wave.reply else ""
    return Delivery(
        envelope=envelope,
        effect=f"{'answered' if reply else 'not answered'} by {role}",
        reply=reply,
        absent=wave.absent,
    )
