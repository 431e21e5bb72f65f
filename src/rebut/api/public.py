"""Every name that `rebut` exports. Each is a promise to later releases."""

from rebut.api.blocking import blocking
from rebut.api.control import accept, answer, cancel, documents, resume, runs, show
from rebut.api.start import ask, debate
from rebut.core.errors import InputError, RebutError, SeatError, StorageError
from rebut.core.results import Outcome, Progress, Result, RunSummary
from rebut.core.seat import Reply, Request, Seat, ToolCall, Traits
from rebut.core.settings import SeatOptions
from rebut.protocols.debate.outcome import Decision
from rebut.protocols.followup.protocol import Answer

__all__ = [
    "Answer",
    "Decision",
    "InputError",
    "Outcome",
    "Progress",
    "RebutError",
    "Reply",
    "Request",
    "Result",
    "RunSummary",
    "Seat",
    "SeatError",
    "SeatOptions",
    "StorageError",
    "ToolCall",
    "Traits",
    "accept",
    "answer",
    "ask",
    "blocking",
    "cancel",
    "debate",
    "documents",
    "resume",
    "runs",
    "show",
]
