"""The searchable journal entry that each step of planning leaves."""

from typing import Any

from rebut.core.memory import Entry
from rebut.engine.run import Run
from rebut.forges.linked_issues import Links
from rebut.protocols.plan import documents
from rebut.protocols.plan.models import Disposition, Plan, PlanFinding, PlanReview
from rebut.text.strings import one_line

_STEP_TAG = "adversarial-planner"
_REQUEST_START_CHARS = 120
_TAGS_BY_TYPE = {
    "plan_draft": [_STEP_TAG, "plan-draft"],
    "adversarial_review": [_STEP_TAG, "review"],
    "plan_refinement": [_STEP_TAG, "refinement"],
    "copilot_validation": [_STEP_TAG, "copilot"],
    "plan_revised": ["plan-revised"],
}


class JournalEntries:
    """Adds one plan's entries to the journal, each linked to the one before."""

    def __init__(self, run: Run, plan: Plan, links: Links) -> None:
        self._run = run
        self._plan = plan
        self._links = links
        self._previous_id = ""
        self.title = plan.title
        """Of the plan as it is now."""

    def move_to(self, run: Run) -> None:
        """Records later entries in another scope, where their steps have names of their own."""
        self._run = run

    async def add_draft(self, text: str, *, validation: str) -> None:
        await self._add("draft", "plan_draft", {"text": text, "validation": validation})

    async def add_review(self, review: PlanReview, number: int) -> None:
        await self._add(f"review/{number}", "adversarial_review", {"review": review, "number": number})

    async def add_refinement(self, step: str, dispositions: list[Disposition], *, diff: str) -> None:
        await self._add(step, "plan_refinement", {"dispositions": dispositions, "diff": diff})

    async def add_validation(self, validation: str, findings: list[PlanFinding]) -> None:
        await self._add("validate", "copilot_validation", {"validation": validation, "findings": findings})

    async def add_revised(self, text: str) -> None:
        """The plan with its revisions, which later runs are reminded of in place of its first draft."""
        await self._add("revised", "plan_revised", {"text": text})

    async def _add(self, step: str, entry_type: str, variables: dict[str, Any]) -> None:
        """`variables` fill in the entry's template, and are the step's inputs."""
        text = documents.entry_text(entry_type, self._plan.labels, **variables)
        if entry_type in ("plan_draft", "plan_revised"):
            text = _with_request(text, self._plan.request)
        entry = Entry(
            type=entry_type,
            title=self.title,
            text=text,
            tags=_TAGS_BY_TYPE[entry_type],
            issue=self._links.issue,
            project=self._links.project,
            previous=self._previous_id,
        )
        self._previous_id = await self._run.memory.note(f"{step}/entry", entry, inputs=variables)


def _with_request(text: str, request: str) -> str:
    """The user searches by their own words, which the planner may not have used.

    A listing or a reminder shows only the start of an entry, so a long request is given in full at the end.
    """
    start = one_line(request, _REQUEST_START_CHARS)
    in_full = "" if start == one_line(request) else request
    return f"{start}\n\n{text}\n\n{in_full}".strip()
