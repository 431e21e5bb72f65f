"""The decision record."""

from rebut.protocols.debate.outcome import Decision
from rebut.protocols.debate.scoring import CRITERIA
from rebut.render.markdown import with_front_matter
from rebut.render.templates import render
from rebut.roster.personas import title

LABELS = {
    "decision": "Decision",
    "inconclusive": "Inconclusive",
    "draft": "This is a draft until it is accepted.",
    "unattended": "Accepted automatically: nobody was asked.",
    "overruled": "The user chose this. The debate recommended",
    "close": "The debate was close, so the lead chose.",
    "hybrid": "The debate was close, so the lead proposed a hybrid.",
    "absent": "Absent",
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
    "evidence": "Evidence",
    "provenance": "A verified quote is really in the project; that does not prove its claim. No code was run.",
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


def role_title(role: str) -> str:
    name, _, number = role.partition("-")
    return f"{title(name)} {number}".strip()


def record(decision: Decision, run_id: str, number: str = "") -> str:
    front_matter = {
        "id": number or "draft",
        "status": decision.status if decision.decision else "inconclusive",
        "date": decision.time,
        "run": run_id,
        "topic": decision.question.topic,
        "decision": decision.decision,
        "evidence": [quote.model_dump() for quote in decision.evidence if quote.status != "not_found"],
    }
    body = render(
        "protocols/debate/record.md",
        d=decision,
        number=number,
        t=LABELS | decision.labels,
        criteria=CRITERIA,
        role_title=role_title,
        score_of={score.role: score for score in decision.scores},
    )
    return with_front_matter(front_matter, body)
