"""A design as one document, or as an OpenSpec change."""

import re

from rebut.artifacts.draft_edits import document_with_edits
from rebut.artifacts.openspec import Capability
from rebut.artifacts.records import front_matter
from rebut.protocols.design.models import Design
from rebut.protocols.design.rules import unused_name
from rebut.render.markdown import inline
from rebut.render.templates import render
from rebut.text.strings import fold_case, one_line
from rebut.text.yaml import with_front_matter, without_front_matter

# Those of an OpenSpec change. Any other design has only "design".
DOCUMENT_NAMES = ("proposal", "design", "spec", "tasks")
_RFC_2119_WORD = re.compile(r"\b(must|shall|should|may)( not)?\b", re.IGNORECASE)
_FENCE_OR_BLANK_LINES = re.compile(r"^(?P<fence>`{3,})[^`\n]*\n.*?^(?P=fence)$|\n{3,}", re.MULTILINE | re.DOTALL)

# The documents' fixed wording, which is translated. OpenSpec parses its own headings, so those stay in the templates.
LABELS = {
    "problem": "Problem Statement",
    "capabilities": "Capabilities Affected",
    "out_of_scope": "Out-of-Scope",
    "approach": "Recommended Approach",
    "dissent": "Dissenting Views",
    "trade_offs": "Trade-offs",
    "scenarios": "Acceptance Scenarios",
    "decision": "Decision",
    "architecture": "Architecture",
    "rejected": "Rejected Alternatives",
    "constraints": "Constraints",
    "files": "Files",
    "evidence": "Quotes that the team relied on",
    "no_dissent": "Nobody had an objection left at the end.",
    "stands": "still stands",
    "adopted": "adopted",
    "lead": "Lead",
    "draft": "This is a draft until it is approved.",
    "approved": "Approved by the user.",
    "unattended": "Approved automatically: nobody was asked.",
    "overruled": "This is the user's own decision. The team recommended",
    "corrected": "Corrected by the user",
    "supersedes": "Takes the place of",
    "team": "Team",
    "rounds": "Rounds",
    "absent": "Absent",
    "none": "None",
}


def design_documents(design: Design, run_id: str, capabilities: list[Capability] | None) -> dict[str, str]:
    """Each document's text, by its name. `capabilities` is None unless the design is spec-driven."""
    texts = plain_documents(design, run_id, capabilities)
    if design.edited_documents:
        as_draft = design.model_copy(update={"status": "draft", "unattended": False})
        drafts = plain_documents(as_draft, run_id, capabilities)
        for name, edited in design.edited_documents.items():
            texts[name] = document_with_edits(drafts[name], edited, texts[name])
    return texts


def plain_documents(design: Design, run_id: str, capabilities: list[Capability] | None) -> dict[str, str]:
    """The same, without the user's edits that a correction has carried over."""
    if capabilities is None:
        texts = {"design": _render("solo", design)}
    else:
        requirement = {"name": _requirement_name(design, capabilities), "text": _requirement_text(design)}
        texts = {name: _render(name, design, requirement=requirement) for name in DOCUMENT_NAMES}
    fields = front_matter(
        kind="design",
        run_id=run_id,
        status=design.status,
        date=design.time,
        request=design.problem,
        decision=design.recommendation,
        summary=design.statement,
        constraints=design.constraints,
        revises=design.earlier_runs,
    )
    texts["design"] = with_front_matter(fields, texts["design"])
    return texts


def substance_of(document: str, design: Design) -> str:
    """A document's body, without the closing section on who decided and when."""
    heading = inline((LABELS | design.labels)["decision"])
    return without_front_matter(document).partition(f"\n## {heading}\n")[0]


def change_paths(folder: str, design: Design) -> dict[str, str]:
    """Where each document of the OpenSpec change in `folder` goes, by its name."""
    paths = {name: f"{folder}/{name}.md" for name in DOCUMENT_NAMES}
    paths["spec"] = f"{folder}/specs/{design.capability}/spec.md"
    return paths


def _render(template: str, design: Design, **variables: object) -> str:
    text = render(f"protocols/design/{template}.md", design=design, labels=LABELS | design.labels, **variables)
    # Fenced code keeps its blank lines.
    return _FENCE_OR_BLANK_LINES.sub(lambda found: found[0] if found["fence"] else "\n\n", text) + "\n"


def _requirement_name(design: Design, capabilities: list[Capability]) -> str:
    """The design's title, numbered if need be: `openspec archive` refuses a name that the capability has already."""
    taken: set[str] = set()
    for capability in capabilities:
        if capability.name == design.capability:
            taken.update(fold_case(name) for name in capability.requirements)
    title = re.sub(r"[^\w .,'/()-]|_", "", one_line(design.title)).strip(" .")
    return unused_name(title or "Behaviour", is_taken=lambda name: fold_case(name) in taken)


def _requirement_text(design: Design) -> str:
    """The requirement with its RFC 2119 words in capitals. OpenSpec's strict validation wants MUST or SHALL."""
    text = _RFC_2119_WORD.sub(lambda word: word[0].upper(), design.requirement)
    if re.search(r"\b(MUST|SHALL)\b", text, re.ASCII):
        return text
    return f"The system MUST meet this requirement: {text}"
