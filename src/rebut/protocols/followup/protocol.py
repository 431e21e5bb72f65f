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


class Answer(Outcome):
    about: str
    """The run that was asked about."""
    answer: str | None = None

    def _status(self) -> Status:
        return "completed" if self.answer else "inconclusive"

    def _headline(self) -> str:
        return one_line(self.answer or "Inconclusive: no answer.", 200)


async def follow_up(run: Run, brief: FollowUpBrief) -> Answer:
    question = Prompt("protocols/followup/prompts/question.md", question=brief.request, amendments=run.amendments)
    briefing = Briefing(question, Material().giving({"the record": brief.document}))
    turn = Turn("answer", "lead", briefing, Prompt("protocols/followup/prompts/answer.md"), Shape.of(Response))
    wave = await run.ask("answer", [turn], enough=1, impact="The question goes unanswered.")
    return Answer(about=brief.about, answer=wave.reply.answer if wave.reply else None, absent=wave.absent)


def forecast(settings: Settings, brief: FollowUpBrief) -> Forecast:
    return Forecast({"lead": settings.seat_for("lead")}, 1, 1)


FOLLOW_UP = Protocol("ask", FollowUpBrief, Answer, follow_up, forecast, Limits(max_calls=12, max_tokens=500_000))
