"""A run's connection to the journal: what was recorded is returned, and what is new is recorded."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, Self, TypeVar

from pydantic import TypeAdapter

from rebut.core import events as e
from rebut.core.records import fingerprint
from rebut.core.results import Outcome, Pending, Progress
from rebut.core.seat import JsonSchema
from rebut.journal.history import History, Key
from rebut.journal.store import Journal, Ownership
from rebut.text.strings import printable

T = TypeVar("T")
OnProgress = Callable[[Progress], None]


class WaitingForInput(Exception):
    """A branch can go no further until these are answered."""

    def __init__(self, pending: list[Pending]) -> None:
        self.pending = pending
        self.so_far: Outcome | None = None

    @property
    def is_for_budget(self) -> bool:
        return any(pending.kind == "budget" for pending in self.pending)


class ReplayDiverged(Exception):
    """An audit needed a step that the journal lacks, or found one that contradicts the calls behind it."""

    def __init__(self, message: str, *, contradiction: bool = False) -> None:
        super().__init__(message)
        self.contradiction = contradiction


class OtherVersion(Exception):
    """An audit came to a protocol that has changed since the run recorded it."""

    def __init__(self, kind: str) -> None:
        self.kind = kind


class Rehearsal:
    """What a replay came to while it was kept from calling any seat."""

    def __init__(self) -> None:
        self.protocols: set[str] = set()
        self.turns: set[Key] = set()


class StepRecorder:
    """Records each step the first time that it is taken, and gives back its value every time after."""

    def __init__(self, journal: Journal, owner: Ownership, history: History, on_progress: OnProgress | None) -> None:
        self.journal = journal
        self.history = history
        self.run_id = owner.run_id
        self.auditing = False
        self.rehearsal: Rehearsal | None = None
        self.self_amending_scopes: set[str] = set()
        """Those whose protocol applies the user's changes to the requirements itself, at the steps where they came."""
        self._owner = owner
        self._on_progress = on_progress

    @classmethod
    def for_audit(cls, journal: Journal, run_id: str, history: History) -> Self:
        """A recorder that only replays: it does no work and writes nothing."""
        recorder = cls(journal, Ownership(run_id, epoch=-1), history, None)
        recorder.auditing = True
        return recorder

    def enter_protocol(self, kind: str, version: int) -> None:
        """Called before the run's own protocol, and before each that it starts."""
        if self.auditing and self.history.version_of(kind) != version:
            raise OtherVersion(kind)
        if self.rehearsal:
            self.rehearsal.protocols.add(kind)

    def expect_new(self, step: str) -> None:
        """Called before work that has not been recorded, which an audit must not do."""
        if self.auditing:
            raise ReplayDiverged(f"the step {step} was not recorded with the inputs that the steps before it give")

    async def record(self, event: e.Event) -> None:
        if self.auditing:
            # Warnings have no key: they are wording, which a later release may change.
            if isinstance(event, e.Keyed):
                self.expect_new(event.step)
            return
        # Added first: parallel branches must see it at once, and an interrupted append still lands.
        self.history.add(event)
        await self.journal.append(self._owner, event)

    def report(self, what: Any, text: str, *, step: str = "", role: str = "", fraction: float | None = None) -> None:
        """Shows progress. Nothing is recorded."""
        if self._on_progress:
            usage = self.history.usage
            self._on_progress(Progress(self.run_id, what, text, usage, step=step, role=role, fraction=fraction))

    def has_step(self, name: str, inputs: Any) -> bool:
        return (name, fingerprint(inputs)) in self.history.steps

    async def step(self, name: str, inputs: Any, returns: type[T], work: Callable[[], Awaitable[T]]) -> T:
        """Does `work` once for these inputs. Its value always comes back through JSON, as it does on replay."""
        key = (name, fingerprint(inputs))
        adapter: TypeAdapter[T] = _adapter(returns)  # type: ignore[arg-type]
        if key not in self.history.steps:
            self.expect_new(name)
            value = adapter.dump_python(await work(), mode="json")
            await self.record(e.StepDone(step=name, inputs=key[1], value=value))
        return adapter.validate_python(self.history.steps[key].value)

    async def wait(self, pending: Pending, inputs: Any, lenient: JsonSchema) -> e.Answered:
        """The answer, if it has been given. Otherwise raises `WaitingForInput`."""
        key = (pending.step, fingerprint(inputs))
        if key in self.history.answers:
            return self.history.answers[key]
        if key not in self.history.asked:
            await self.record(e.Asked(step=pending.step, inputs=key[1], pending=pending, lenient_schema=lenient))
        if earlier := self._answer_from_before_upgrade(pending):
            await self.record(earlier.model_copy(update={"inputs": key[1]}))
            return self.history.answers[key]
        raise WaitingForInput([self.history.asked[key].pending])

    def _answer_from_before_upgrade(self, pending: Pending) -> e.Answered | None:
        """The user's answer to this very question, when a later version has changed only the step's inputs."""
        if not self.history.before_upgrade or pending.kind not in ("question", "approval"):
            return None
        for key in self.history.before_upgrade.answered:
            answer = self.history.answers[key]
            # Consent is to the whole of a document, and the prompt shows only a part.
            choice = answer.value.get("choice")
            is_consent = pending.kind == "approval" and choice in ("approve", "concede", "concede-only")
            if self.history.asked[key].pending == pending and not is_consent:
                return answer
        return None

    async def warn(self, text: str) -> None:
        if printable(text) not in self.history.warnings:
            await self.record(e.Warned(text=printable(text)))

    async def tell(self, text: str) -> None:
        if printable(text) not in self.history.warnings:
            await self.record(e.Warned(text=printable(text), is_caveat=False))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
