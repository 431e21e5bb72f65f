"""The decision record."""

from datetime import date, timedelta
from itertools import zip_longest
from typing import Any

from rebut.artifacts.decision_fields import as_written, experiment_fields
from rebut.artifacts.records import front_matter
from rebut.core.results import Evidence
from rebut.protocols.debate.models import Decision
from rebut.protocols.debate.rules import CRITERIA
from rebut.render.templates import render
from rebut.roster.personas import title
from rebut.text.yaml import with_front_matter

# The record's fixed wording. The lead translates it if the user's language is not English.
LABELS = {
    "decision": "Decision",
    "inconclusive": "Inconclusive",
    "draft": "This is a draft until it is accepted.",
    "unattended": "Accepted automatically: nobody was asked.",
    "overruled": "The user chose this. The debate recommended",
    "close": "The debate was close, so the lead chose.",
    "hybrid": "The debate was close, so the lead proposed a hybrid.",
    "absent": "Absent",
    "contradicts": "This contradicts",
    "rerun_changed": "The answer has changed. It was",
    "rerun_same": "The answer is the same as before",
    "new_constraints": "New constraints",
    "revision": "Revision",
    "revises": "This revises run",
    "corrections": "The user's corrections",
    "supersedes": "This supersedes",
    "lifted": "No longer required",
    "kept": "argument kept",
    "rescored": "argument kept, and scored again",
    "reargued": "argued again",
    "added": "argued for the first time",
    "withdrawn": "withdrawn",
    "reweighed": "The criteria have new weights.",
    "earlier_marks": "No judge sat again: the totals come from the earlier marks.",
    "rechecked": "The panel did not sit again. The quotes in the kept arguments were checked against today's code.",
    "not_rescored": "kept, not scored again",
    "no_kept_dissent": "None of the panel's arguments that were kept is for another option.",
    "missing": "What is missing",
    "sharper": "A sharper question",
    "option": "Option",
    "technical": "Technical",
    "alignment": "Alignment",
    "security": "Security",
    "maintainability": "Maintainability",
    "feasibility": "Feasibility",
    "total": "Total",
    "would_change": "What would change the answer",
    "question": "Question",
    "context": "Context",
    "project": "Project",
    "phase": "Phase",
    "requirements": "Requirements",
    "constraints": "Constraints",
    "inferred": "Inferred constraints",
    "answers": "Asked during the debate",
    "unargued": "Not argued",
    "reply": "In reply to the previous round",
    "trade_offs": "Trade-offs",
    "none": "None stated",
    "participants": "Participants",
    "judges": "Judges",
    "assigned": "assigned",
    "arguments": "Arguments",
    "changed": "Changed its mind from",
    "pro": "For",
    "con": "Against",
    "turned_down": "Turned down",
    "quotes": "Quotes",
    "provenance": (
        "An argument's own words are opinion. A verified quote is really in the project, and an experiment's output "
        "is from Rebut's own runs. Neither proves the claim that it is cited for."
    ),
    "not_compared": "Only one option was argued, so nothing was compared.",
    "untested": "The judges say that the choice turns on an untested claim",
    "no_experiment": "No experiment was run.",
    "rests_on": "Experiments that this rests on",
    "settling": "Settling experiment",
    "close_why": "The lead named it because the debate was close.",
    "untested_fact_why": "The lead named it because the choice turned on a claim that nobody had tested.",
    "failed_experiment_why": "The lead named it because no experiment for the leading option had held.",
    "unopposed_why": "The lead named it because only one option had been argued.",
    "if_yes": "If yes",
    "if_no": "If no",
    "unanswered": "It gave no steady answer, so it settled nothing.",
    "favours": "The lead had said that this would favour",
    "first_scores": "Before the settling experiment",
    "second_scores": "After it",
    "scores": "Scores",
    "margin": "Lead over the next option",
    "by_pass": "Would leaving out one judging pass change the winner?",
    "by_weight": "Would moving one weight by 5 points change the winner?",
    "yes": "Yes",
    "no": "No",
    "once": "Unknown: each argument was scored once",
    "winner": "Top argument",
    "dissent": "Dissent",
    "no_dissent": "No panelist argued for another option.",
    "implementation": "Implementation",
    "next_steps": "Next steps",
    "caveats": "Caveats",
}


def decision_record(decision: Decision, run_id: str, *, number: str = "", review_days: int = 0) -> str:
    """The record in Markdown. A draft has no number, and no date by which to review it."""
    question = decision.question
    review_by = ""
    if review_days:
        decided_on = date.fromisoformat(decision.time[:10])
        review_by = (decided_on + timedelta(days=review_days)).isoformat()
    fields = front_matter(
        kind="decision",
        run_id=run_id,
        status=decision.status if decision.decision else "inconclusive",
        date=decision.time,
        review_by=review_by,
        revises=decision.revised_runs,
        request=question.text,
        topic=question.topic,
        options=question.options,
        constraints=question.constraints,
        decision=decision.decision,
        summary="" if decision.overruled else decision.rationale,
    )
    found = [quote for quote in decision.evidence if quote.status != "not_found"]
    # A draft from an earlier release has no baselines.
    fields["evidence"] = [_citation(decision, *pair) for pair in zip_longest(found, decision.baselines)]
    if decision.measured_premises:
        fields["experiments"] = experiment_fields(decision.measured_premises)
    body = render(
        "protocols/debate/record.md",
        decision=decision,
        number=number,
        labels=LABELS | decision.labels,
        criteria=CRITERIA,
        role_title=role_title,
        score_of={score.role: score for score in decision.scores},
    )
    return with_front_matter({"id": number or "draft"} | fields, body)


def role_title(role: str) -> str:
    """A role as documents name it: `advocate-1` is Advocate 1."""
    name, _, number = role.partition("-")
    return f"{title(name)} {number}".strip()


def _citation(decision: Decision, quote: Evidence, baseline: dict[str, Any] | None) -> dict[str, Any]:
    """A quote for the front matter. `may_go` tells `decisions check` that the code need not stay."""
    citation = quote.model_dump()
    if reason := _why_code_may_go(decision, quote):
        citation["may_go"] = reason
    if baseline:
        citation["baseline"] = as_written(baseline)
    return citation


def _why_code_may_go(decision: Decision, quote: Evidence) -> str:
    """Why the decision does not depend on the quoted code staying. Empty if it does depend on that."""
    supporting = [
        argument for argument in decision.arguments if decision.hybrid or argument.recommendation == decision.decision
    ]
    if not any(quote in argument.evidence for argument in supporting):
        return "dissent"
    if quote in decision.replaced and not decision.overruled:
        return "replaced"
    if quote in decision.uncommitted:
        return "uncommitted"
    return ""
