"""A follow-up question's input and outcome."""

from rebut.core.results import Outcome, Status
from rebut.engine.protocol import RunInput
from rebut.text.strings import one_line


class FollowUpInput(RunInput):
    """A question about a finished run."""

    about: str
    """The run that is asked about."""
    document: str
    """That run's record."""

    reads_project = False


class Answer(Outcome):
    """The answer to a question about a finished run."""

    about: str
    """The run that was asked about."""
    answer: str | None = None
    """The answer. None when the lead was absent."""

    def _status(self) -> Status:
        return "completed" if self.answer else "inconclusive"

    def _headline(self) -> str:
        return one_line(self.answer or "Inconclusive: no answer.", 200)
