"""What plans and designs share in taking a correction from the user."""

import difflib
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from pydantic import Field

from rebut.artifacts.current_text import CurrentDocument, read_current
from rebut.core.errors import InputError
from rebut.core.records import Record
from rebut.core.results import Outcome
from rebut.core.revision import Revision
from rebut.core.schema import Notes, ReplySchema, ReplyT
from rebut.engine.protocol import RunInput
from rebut.engine.recorded_run import RecordedRun
from rebut.repo.project import Privacy
from rebut.text.strings import distinct

# What the names of a correction's steps begin with.
CORRECTION = "correction"


class CorrectableInput(RunInput):
    """The input of a run whose documents the user can edit, and then have corrected."""

    earlier_documents: dict[str, CurrentDocument] = Field(default={})
    """In a revision: those of the run that it corrects, by name."""


InputT = TypeVar("InputT", bound=CorrectableInput)


class Correctable(Outcome):
    """An outcome whose document the user can have corrected."""

    earlier_runs: list[str] = Field(default=[])
    """The runs that this one is a revision of, oldest first."""
    supersedes: str = ""
    """The published document whose place this one takes once it is approved."""
    last_change: str = ""
    """What the last correction changed, in its author's words."""
    last_diff: str = ""
    """The lines that the last correction changed, as a diff."""

    def _superseded_name(self) -> str:
        """What a document calls the one that it replaces. With a path, runs that read it would be shown that too."""
        path = PurePosixPath(self.supersedes)
        return path.parent.name if path.name == "design.md" else path.stem


class MayChangeConstraints(Record):
    """A reply that says which standing rules a correction adds, and which it lifts."""

    new_constraints: Notes = Field(default=[])
    lifted_constraints: list[str] = Field(default=[])

    def constraints_after(self, constraints: list[str]) -> list[str]:
        kept = [constraint for constraint in constraints if constraint not in self.lifted_constraints]
        return distinct(kept + self.new_constraints)


def with_constraints(schema: ReplySchema[ReplyT], constraints: list[str]) -> ReplySchema[ReplyT]:
    """Lets a reply lift only a constraint that there is."""
    if not constraints:
        return schema.without("lifted_constraints")
    return schema.where("lifted_constraints", items={"type": "string", "enum": constraints})


def prepare_input(root: Path, run_input: InputT, constraints: list[str], earlier: RecordedRun) -> InputT:
    """A revision's input, with the earlier run's documents as they are now, and the `constraints` that it left."""
    added = [constraint for constraint in run_input.constraints if constraint not in earlier.run_input["constraints"]]
    inherited = run_input.inherited
    if inherited:
        # Those that were handed over are among `constraints`, unless a correction has lifted them.
        payload = inherited.envelope.payload.model_copy(update={"constraints": []})
        inherited = inherited.model_copy(
            update={"envelope": inherited.envelope.model_copy(update={"payload": payload})}
        )
    return run_input.model_copy(
        update={
            "constraints": distinct(constraints + added),
            "inherited": inherited,
            "earlier_documents": _read_documents(root, earlier),
        }
    )


def _read_documents(root: Path, earlier: RecordedRun) -> dict[str, CurrentDocument]:
    privacy = Privacy(root)
    documents = {}
    for name, wrote in earlier.history.documents.items():
        # A plan's review is not part of it, and a name with a slash is that of a run that this one started.
        if name == "review" or "/" in name:
            continue
        document = read_current(root, wrote)
        if document.is_published and document.was_edited and (reason := privacy.withholds(document.path)):
            raise InputError(f"{document.path} has your edits, and is never sent to a model ({reason}).")
        documents[name] = document
    return documents


def origin_of(revision: Revision, earlier: Correctable, document: CurrentDocument | None) -> dict[str, Any]:
    """The fields in which a revision's outcome says where it comes from. `document` is the earlier main one."""
    supersedes = document.path if document and document.is_published else earlier.supersedes
    earlier_runs = [*earlier.earlier_runs, revision.run_id]
    return {"revises": revision.run_id, "earlier_runs": earlier_runs, "supersedes": supersedes}


def diff_by_heading(before: str, after: str) -> str:
    """The lines of a Markdown text that changed, each group under the heading that it comes after."""
    old, new = ([line.rstrip() for line in text.split("\n") if line.strip()] for text in (before, after))
    lines: list[str] = []
    last_heading = None
    for tag, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if tag == "equal":
            continue
        heading = next((line.lstrip("# ") for line in reversed(new[:new_start]) if line.startswith("#")), "")
        if heading and heading != last_heading:
            lines.append(f"@@ {heading} @@")
        last_heading = heading
        lines += [f"-{line}" for line in old[old_start:old_end]]
        lines += [f"+{line}" for line in new[new_start:new_end]]
    return "\n".join(lines)
