"""What a host is told about a run: its status, and what to do next."""

import json
from dataclasses import dataclass
from typing import Any

from rebut.api.apply import can_be_applied
from rebut.api.revisions import can_be_revised
from rebut.core.results import FINISHED, Pending, Result
from rebut.mcp.pages import fits_one_page
from rebut.protocols.review.models import Review
from rebut.text.strings import listed, one_line

# Steps that no run has. The server offers them on a finished run.
ACCEPT_STEP = "accept"
APPLY_STEP = "apply"
POST_STEP = "post"
RESULT_STEP = "result"

_HOW_TO_TAKE_TURNS = (
    "These turns are yours, and independent. Give each to a fresh subagent, all at once: it calls `read` with the "
    "step, then `answer` with isolated true. With no subagents, do so for each in turn, without isolated."
)
_HOW_TO_ASK_THE_USER = (
    "Put each question in for_user to the user, and `answer` with what they choose. Do not choose for them."
)
_HOW_TO_FIX = "Offer to fix the findings. If the user agrees, `start` kind `team` with this run as the option `from`."


@dataclass(frozen=True, kw_only=True)
class _Detail:
    """How much of each list and each text a summary keeps."""

    max_items: int
    max_chars: int
    shows_schemas: bool


_MOST_DETAIL_FIRST = (
    _Detail(max_items=30, max_chars=3000, shows_schemas=True),
    _Detail(max_items=10, max_chars=600, shows_schemas=True),
    _Detail(max_items=3, max_chars=100, shows_schemas=False),
)


def summarize(result: Result[Any]) -> str:
    """The result as JSON. Long lists and texts are shortened until it fits a page; `read` has them whole."""
    for detail in _MOST_DETAIL_FIRST:
        text = json.dumps(_summary_fields(result, detail), ensure_ascii=False)
        if fits_one_page(text):
            break
    return text


def _summary_fields(result: Result[Any], detail: _Detail) -> dict[str, Any]:
    """The fields that are not empty."""
    max_items = detail.max_items
    max_chars = detail.max_chars
    turns = [pending.step for pending in result.pending if pending.kind == "turn"]
    questions = _questions_for_user(result)
    absences = result.outcome.absent if result.outcome else []
    usage = result.usage.model_dump(exclude_defaults=True) if result.status in FINISHED else None
    preview = None
    if result.preview:
        preview = result.preview.model_dump() | {"files": result.preview.files[:max_items]}
    fields = {
        "run": result.run_id,
        "kind": result.kind,
        "status": result.status,
        "revises": result.outcome.revises if result.outcome else "",
        "headline": one_line(result.headline, max_chars),
        "turns": turns[: max_items * 4],
        "for_user": [_question_fields(question, detail) for question in questions[:max_items]],
        "absent": [one_line(f"{absence.role}: {absence.reason}", max_chars) for absence in absences[:max_items]],
        "warnings": [one_line(warning, max_chars) for warning in result.warnings[:max_items]],
        "documents": result.artifacts[:max_items],
        "usage": usage,
        "preview": preview,
        "next": _what_to_do_next(result, has_turns=bool(turns), has_questions=bool(questions)),
    }
    return {name: value for name, value in fields.items() if value}


def _questions_for_user(result: Result[Any]) -> list[Pending]:
    questions = [pending for pending in result.pending if pending.kind != "turn"]
    for offer in (offer_to_accept(result), offer_to_apply(result), offer_to_post(result)):
        if offer:
            questions.append(offer)
    return questions


def _question_fields(pending: Pending, detail: _Detail) -> dict[str, Any]:
    question = pending.prompt
    if len(question) > detail.max_chars:
        question = question[: detail.max_chars] + "… (`read` this step for the rest)"
    fields: dict[str, Any] = {"step": pending.step, "kind": pending.kind, "question": question}
    if detail.shows_schemas:
        fields["answer"] = pending.answer_schema["properties"]
    return fields


def _what_to_do_next(result: Result[Any], *, has_turns: bool, has_questions: bool) -> str:
    advice = []
    if has_turns:
        advice.append(_HOW_TO_TAKE_TURNS)
    if result.status == "running":
        if not result.pending:
            advice.append("Call `poll`.")
    elif result.status == "failed":
        advice.append("Tell the user. Once the cause is mended, `poll` goes on.")
    elif any(pending.kind == "recovery" for pending in result.pending):
        advice.append('To change a seat, `poll` with options such as {"roles": {"ROLE": "host"}}.')
    elif result.outcome:
        advice.append(f"`read` gives the record; with step {RESULT_STEP!r}, as JSON.")
    if can_be_revised(result):
        advice.append("If the user corrects it, `start` kind `revise`.")
    if _has_findings_to_fix(result):
        advice.append(_HOW_TO_FIX)
    if has_questions:
        advice.append(_HOW_TO_ASK_THE_USER)
    return " ".join(advice)


def _has_findings_to_fix(result: Result[Any]) -> bool:
    review = result.outcome
    if not isinstance(review, Review) or result.status not in FINISHED:
        return False
    return any(finding.is_open and not finding.is_intended for finding in review.findings + review.known)


def offer_to_accept(result: Result[Any]) -> Pending | None:
    """The question whether to publish a debate's record. A debate ends without waiting, and leaves it as a draft."""
    if result.status != "completed" or getattr(result.outcome, "status", "") != "draft":
        return None
    prompt = (
        'Publish this decision? "yes" does, another option\'s text records that choice instead, '
        'and "revise: TEXT" corrects it. It can wait.'
    )
    schema = {"type": "object", "properties": {"choice": {"type": "string"}}}
    return Pending(step=ACCEPT_STEP, kind="approval", prompt=prompt, answer_schema=schema)


def offer_to_apply(result: Result[Any]) -> Pending | None:
    """The question whether to apply the change that a run left on a branch."""
    if not can_be_applied(result):
        return None
    outcome: Any = result.outcome
    files = [f"{path} ({action})" for path, action in outcome.files.items()]
    lines = [
        'Bring this change into your files, unstaged? "yes" or "no". It can wait, and applying twice does no harm.',
        f"Files: {listed(files, 20) or 'none'}.",
        f"To read it: git diff {outcome.start[:12]} {outcome.branch}",
    ]
    if push_command := getattr(outcome, "push_command", ""):
        lines.append("It fixes a pull request, so apply it only if that request's branch is checked out.")
        lines.append(f"Or, to put it on the pull request: {push_command}")
    fields: dict[str, Any] = {"choice": {"type": "string", "enum": ["yes", "no"]}}
    if can_be_revised(result):
        lines.append('"revise: TEXT" has the team correct it, as in "revise: fix F1" for a finding.')
        fields = {"choice": {"type": "string", "enum": ["yes", "no", "revise"]}}
        fields["text"] = {"type": "string", "default": ""}
    prompt = "\n".join(lines)
    schema = {"type": "object", "properties": fields}
    return Pending(step=APPLY_STEP, kind="approval", prompt=prompt, answer_schema=schema)


def offer_to_post(result: Result[Any]) -> Pending | None:
    """The question whether to post a finished review on its pull request, which a host has no other way to do."""
    review = result.outcome
    if not isinstance(review, Review) or review.pull_request is None:
        return None
    if result.status not in FINISHED or result.status == "cancelled":
        return None
    prompt = (
        f'Post this review on {review.pull_request.url}, for all who can see it there? "yes" or "no". '
        "It can wait, and nothing is posted twice. `read` this step for the comments."
    )
    schema = {"type": "object", "properties": {"choice": {"type": "string", "enum": ["yes", "no"]}}}
    return Pending(step=POST_STEP, kind="approval", prompt=prompt, answer_schema=schema)
