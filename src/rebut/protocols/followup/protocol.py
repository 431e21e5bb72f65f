"""One call, no file."""

from rebut.core.results import Outcome, Status
from rebut.core.settings import Limits, Settings
from rebut.core.text import one_line
from rebut.engine.protocol import Brief, Forecast, Protocol
from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.engine.turn import Briefing, Prompt, Turn
from rebut.protocols.messages import Response
from rebut.workspace.material import Material


class FollowUpBrief(Brief):
    about: str
    document: str

    reads_project = False


class Answer(Outcome):
    about: str
    """The run that was asked about."""
    answer: str | None = None

    def _status(self) -> Status:
        return "completed" if self.answer else "inconclusive"

    def _headline(self) -> str:
        return one_line(self.answer or "Inconclusive: no answer.", 200)


async def follow_up(run: Run, brief: FollowUpBrief) -> Answer:
    added = brief.all_constraints(run.amendments)
    question = Prompt("protocols/followup/prompts/question.md", question=brief.request, amendments=added)
    given = {"the record": brief.document} | brief.sources.context
    if brief.inherited:
        handed = brief.inherited.envelope.payload
        given["handed over"] = "\n".join([brief.inherited.request, handed.summary, *handed.key_decisions])
    briefing = Briefing(question, Material().giving(given))
    turn = Turn("answer", "lead", briefing, Prompt("protocols/followup/prompts/answer.md"), Shape.of(Response))
    wave = await run.ask("answer", [turn], enough=1, impact="The question goes unanswered.")
    return Answer(about=brief.about, answer=wave.reply.answer if wave.reply else None, absent=wave.absent)


def forecast(settings: Settings, brief: FollowUpBrief) -> Forecast:
    return Forecast({"lead": settings.seat_for("lead")}, 1, 1)


FOLLOW_UP = Protocol("ask", FollowUpBrief, Answer, follow_up, forecast, Limits(max_calls=12, max_tokens=500_000))
