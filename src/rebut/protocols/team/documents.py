"""What a team writes at the end: its report, and the document if that is the deliverable. See also mailbox.py."""

from rebut.core.memory import Entry
from rebut.engine.run import Run
from rebut.protocols.shared.language import translate_labels
from rebut.protocols.team.models import Team, TeamInput
from rebut.render.markdown import defuse_markdown
from rebut.render.templates import render

_LABELS = {
    "undone": "Left undone",
    "tasks": "Tasks",
    "corrections": "The user's corrections",
    "criteria": "Acceptance criteria",
    "replaced": "Criteria that a correction replaced",
    "files": "Files",
    "checks": "Checks",
    "weakened": "Tests that may now prove less",
    "obstacles": "Why there is no stamp",
    "findings": "Findings",
    "decision": "The lead's decision",
    "absent": "Absent",
    "caveats": "Caveats",
}


async def write_report(run: Run, run_input: TeamInput, result: Team, folder: str) -> None:
    """Writes the files under `folder`, and adds an entry to the journal by which later runs can find the work."""
    if result.document:
        await _write_document(run, result, folder)
    labels = _LABELS | {"fixes": "What became of the review's findings"} if result.fixes else _LABELS
    labels = labels | await translate_labels(run, "lead", labels, run_input.request)
    caveats = await run.status.caveats("caveats")
    headline = result._headline()
    report = render(
        "protocols/team/report.md", team=result, headline=headline, labels=labels, caveats=caveats, run=run.id
    )
    await run.documents.publish("team", f"{folder}/team-{run.id}.md", result, report + "\n")
    # What was left undone comes before the summary, since a later run is shown only the start of an entry.
    lines = [headline, *(f"Left undone: {text}" for text in result.left_undone), result.summary]
    entry = Entry(type="team", title=result.title, text="\n".join(lines))
    await run.memory.note("entry", entry, result)


async def _write_document(run: Run, result: Team, folder: str) -> None:
    """Publishes the executor's document. Without a stamp it stays a draft."""
    text = defuse_markdown(result.document) + "\n"
    if result.stamp:
        await run.documents.publish("document", f"{folder}/document-{run.id}.md", result.document, text)
    else:
        await run.documents.draft("document", result.document, text)
