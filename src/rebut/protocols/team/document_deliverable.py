"""A document as the deliverable."""

from dataclasses import dataclass

from rebut.context.retrieval import RetrievedContext
from rebut.core.records import digest
from rebut.core.results import Evidence, Quote
from rebut.engine.turns.turn import Turn
from rebut.protocols.shared.long_replies import Headings, warn_of_parts, write_under_an_index
from rebut.protocols.team import rules
from rebut.protocols.team.deliverable import MAX_FIX_ATTEMPTS, Deliverable, as_shown, attempt_step
from rebut.protocols.team.models import SubmissionPart, Work, WorkRequest
from rebut.protocols.team.replies import Response, Writing
from rebut.repo.diffs import split_into_parts, whole_file
from rebut.repo.quotes import find_quote, is_trivial
from rebut.text.masks import mask
from rebut.text.strings import one_line

# The path under which agents are shown the document, and by which they quote it.
_DOCUMENT_PATH = "the document"
_IMPACT = "Nothing is submitted."


@dataclass
class DocumentDeliverable(Deliverable):
    """A document, which the executor writes whole each time. Its faults are false quotes and an empty text."""

    def __post_init__(self) -> None:
        self.text = ""  # The latest draft.
        self._left_undone: list[str] = []

    def go_on_from(self, earlier: Work) -> None:
        """Makes an earlier run's document the draft to revise."""
        self.text = earlier.text
        self._left_undone = earlier.left_undone

    async def produce(self, name: str, order: WorkRequest) -> Work:
        work = Work()
        responses: dict[str, Response] = {}
        for attempt in range(MAX_FIX_ATTEMPTS + 1):
            is_first = attempt == 0
            drafted, answers = await self.draft(attempt_step(name, attempt), order, work, is_first=is_first)
            if not drafted.version:
                if is_first:
                    return drafted
                break  # The draft before is submitted, with its faults.
            is_unchanged = drafted == work
            work = drafted
            responses |= answers
            if is_unchanged or work.halted or not work.faults:
                break
        return work.model_copy(update={"answers": await self.check_answers(name, work, order, responses)})

    async def draft(
        self, step: str, order: WorkRequest, last: Work, *, is_first: bool
    ) -> tuple[Work, dict[str, Response]]:
        """One attempt at the document, and the executor's unchecked answers to the findings."""
        turn = self.turns.write(step, order, earlier_text=self.text, faults=last.faults, left_undone=self._left_undone)
        batch = await self.run.ask(step, [turn], enough=1 if is_first else 0, impact=_IMPACT)
        self.note_commands(batch)
        if batch.too_long:
            return await self._draft_in_parts(turn.without_messages(step))
        if not batch.reply:
            return Work(absent=batch.absent), {}
        work = await self._take_writing(step, batch.reply)
        if await self.deliver_messages(batch, work):
            return await self._draft_with_answers(f"{step}/informed", order, work, batch.reply.answers)
        return work, batch.reply.answers

    async def _draft_with_answers(
        self, step: str, order: WorkRequest, last: Work, responses: dict[str, Response]
    ) -> tuple[Work, dict[str, Response]]:
        """The draft that follows `last` once its messages are answered. If none comes, `last` stands."""
        turn = self.turns.write(step, order, earlier_text=self.text, faults=last.faults, left_undone=self._left_undone)
        batch = await self.run.ask(step, [turn.without_messages(step)])
        self.note_commands(batch)
        if not batch.reply:
            await self.run.warn("The executor did not go on with the answer to its message.")
            return last, responses
        return await self._take_writing(step, batch.reply), batch.reply.answers

    async def _draft_in_parts(self, turn: Turn[Writing]) -> tuple[Work, dict[str, Response]]:
        """The same as `draft`, for a reply that was cut off."""
        parts = await write_under_an_index(
            self.run, turn, long_field="document", index=Headings, with_headings=True, impact=_IMPACT
        )
        if parts.absent:
            return Work(absent=parts.absent), {}
        await warn_of_parts(self.run, turn.step, len(parts.texts))
        document = "\n\n".join(text.strip() for text in parts.texts)
        writing = Writing.model_validate(parts.fields | {"document": document})
        return await self._take_writing(turn.step, writing), writing.answers

    async def _take_writing(self, step: str, writing: Writing) -> Work:
        """Makes it the latest draft, and returns it with the faults that code finds."""
        self.text = mask(writing.document).strip()
        evidence = await self.run.project.check_quotes(f"{step}/evidence", writing.evidence)
        faults = rules.false_quotes(evidence)
        if not self.text:
            faults.append("The document is empty.")
        self._left_undone = rules.still_undone(self._left_undone, writing)
        return Work(
            version=digest(self.text),
            text=self.text,
            summary=writing.summary or one_line(self.text, 200),
            left_undone=self._left_undone,
            evidence=evidence,
            faults=faults,
        )

    async def check_quotes(self, name: str, work: Work, quotes: list[Quote]) -> list[Evidence]:
        """Compares each quote with the project, or with the document itself if it names that."""
        checked = await super().check_quotes(name, work, quotes)
        return [_verify_in_document(quote, work.text) for quote in checked]

    async def split_submission(self, name: str, work: Work, role: str) -> list[SubmissionPart]:
        def split() -> list[SubmissionPart]:
            document = whole_file(_DOCUMENT_PATH, work.text.split("\n"))
            return [SubmissionPart(shown=as_shown(part)) for part in split_into_parts([document], self._room_for(role))]

        return await self.run.step(f"{name}/parts", work.version, list[SubmissionPart], split)

    async def context_for(self, name: str, work: Work, part: SubmissionPart, request: str) -> RetrievedContext:
        return await self.run.project.retrieve(f"{name}/ground", request[:2000])


def _verify_in_document(quote: Evidence, text: str) -> Evidence:
    """The quote as verified, if it names the document and is in it. Otherwise the quote as it was."""
    if quote.path.lower() != _DOCUMENT_PATH:
        return quote
    spans = find_quote(text.split("\n"), quote.quote)
    if not spans:
        return quote
    start_line, end_line = spans[0]
    if not is_trivial(quote.quote):
        return Evidence(path=quote.path, start_line=start_line, end_line=end_line, quote=quote.quote, status="verified")
    if not quote.why_not_counted:
        # An earlier release checked it, and its later steps were recorded with the quote as it is.
        return quote
    return quote.model_copy(update={"why_not_counted": "too_short", "found_at": ""})
