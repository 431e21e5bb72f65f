"""What seats are shown of the project, and how much of it fits a window."""

from dataclasses import dataclass, field

from pydantic import Field

from rebut.artifacts.publishing import USUAL_DECISIONS
from rebut.artifacts.reports import is_report
from rebut.context.named import definitions_like, passages_named_in, warnings_of_unread_files
from rebut.context.passages import LINE_CHARS, as_text, label, numbered, start_of
from rebut.context.project_map import find_readme, is_main_code, map_of
from rebut.core.memory import Memory
from rebut.core.records import Record
from rebut.core.settings import Paths
from rebut.repo.snapshots.snapshot import Passage, Snapshot
from rebut.repo.snapshots.sources import Sources
from rebut.text.strings import estimate_tokens, fenced, listed

MAX_PASSAGES = 16

_NAMED_TOKENS = 4000
_GUESSED_TOKENS = 1500
_MOST_LIKELY_FILES = 6
_WHOLE_FILE_LINES = 300
FROM_THE_BASE = "as the base branch has it"
_INSTRUCTION_FILES = ("AGENTS.MD", "CLAUDE.MD")


class RetrievedContext(Record):
    """What was found in the project for a request, before it is cut to fit a seat's window."""

    given: list[Passage] = Field(default=[])
    """From --context, then the project's instructions for agents."""
    named: list[Passage] = Field(default=[])
    """The definitions and files that the request names. A small model gets short passages in their place."""
    found: list[Passage] = Field(default=[])
    """Other code that bears on it, best first."""
    extra: list[Passage] = Field(default=[])
    """Less likely to matter, so shown only to a seat that has no tools with which to fetch it."""
    left_out: list[str] = Field(default=[])
    """The next best code after `found`, by name and place, for a seat that can fetch it."""
    outline: str = ""
    """A map of the project."""
    outlined_files: list[str] = Field(default=[])
    """The files from which the map takes names or words."""
    file_count: int = 0
    unread_warnings: list[str] = Field(default=[])
    """About the files that the request names and that cannot be read."""
    memory: Memory = Memory()

    def with_extra(self) -> "RetrievedContext":
        """A copy in which `extra` is at the end of `found`, as it is for a small model."""
        # There are none if the run began with other seats, which had no need of them.
        passages = (self.found + self.extra) or self.named
        return self.model_copy(update={"found": passages, "extra": []})

    def with_given(self, texts: dict[str, str]) -> "RetrievedContext":
        """A copy in which `texts`, which are not the project's files, come first among the given passages."""
        added = [
            Passage(path=name, start_line=1, text=text, of_lines=text.count("\n") + 1) for name, text in texts.items()
        ]
        return self.model_copy(update={"given": added + self.given})


@dataclass
class FittedContext:
    """The part of a `RetrievedContext` that fits one prompt."""

    text: str = ""
    passages: list[Passage] = field(default_factory=list)
    cut: list[str] = field(default_factory=list)
    """What was left out of the files that were given."""
    dropped: list[str] = field(default_factory=list)
    """The search results that were left out."""


def retrieve_context(
    snapshot: Snapshot,
    query: str,
    sources: Sources,
    paths: Paths,
    *,
    needs_extra: bool = True,
    trusted: Snapshot | None = None,
) -> RetrievedContext:
    """What to show with a question, a plan or a task: the files that were given, what it names, and a map.

    Without `needs_extra`, the project is searched for the query's words only if it names nothing. `trusted` is the
    branch that a change is for, if the work is on one.
    """
    given = given_passages(snapshot, sources, trusted=trusted)
    shown = [*sources.context, *_instruction_files(snapshot), *sources.unsearched]

    named = passages_named_in(snapshot, query, _NAMED_TOKENS, but=shown, with_helpers=True)
    by_keyword = _search(snapshot, query, paths, shown=shown) if needs_extra or not named else []
    if not named:
        likely_files = list(dict.fromkeys(passage.path for passage in by_keyword if is_main_code(passage.path)))
        named = definitions_like(snapshot, query, likely_files[:_MOST_LIKELY_FILES], _GUESSED_TOKENS)
    project_map = map_of(snapshot)
    return RetrievedContext(
        given=given,
        named=named,
        extra=by_keyword,
        outline=project_map.text,
        outlined_files=project_map.sources,
        file_count=len(snapshot.files),
        unread_warnings=warnings_of_unread_files(snapshot, query),
    )


def given_passages(snapshot: Snapshot, sources: Sources, *, trusted: Snapshot | None = None) -> list[Passage]:
    """The files of --context, and then the project's instructions for agents.

    Those are taken from `trusted`, the branch that a change is for, and say so where the change has another version.
    """
    trusted = trusted or snapshot
    # CLAUDE.md is often a copy of AGENTS.md.
    instructions_by_blob: dict[str, str] = {}
    for path in _instruction_files(trusted):
        instructions_by_blob.setdefault(trusted.files[path], path)
    given = [snapshot.passage(path) for path in sources.context]
    for blob, path in instructions_by_blob.items():
        if path in sources.context:
            continue
        passage = trusted.passage(path)
        differs = blob != snapshot.files.get(path)
        given.append(passage.model_copy(update={"reason": FROM_THE_BASE}) if differs else passage)
    return given


def _instruction_files(snapshot: Snapshot) -> list[str]:
    root_files = {path.upper(): path for path in snapshot.files if "/" not in path}
    return [root_files[name] for name in _INSTRUCTION_FILES if name in root_files]


def _search(snapshot: Snapshot, query: str, paths: Paths, *, shown: list[str]) -> list[Passage]:
    """The passages that best match the words of `query`, from files other than those `shown`."""
    reports = [path for path in snapshot.files if is_report(path, paths.reports)]
    found = snapshot.search(query, MAX_PASSAGES, but=document_folders(paths) + shown + reports)
    found = [passage for passage in found if passage.path not in shown]

    # The best passages tend to depend on the rest of their files.
    rest_of_best_files = []
    for path in dict.fromkeys(passage.path for passage in found[:3]):
        rest_of_best_files += _missing_passages(snapshot, path, found)
    found[5:5] = rest_of_best_files

    # What a project is for bears on every question, whatever its words.
    readme = find_readme(snapshot)
    is_readme_found = any(passage.path == readme and passage.start_line <= 20 for passage in found)
    if readme and readme not in shown and not is_readme_found:
        found.insert(2, snapshot.passage(readme, first=1, last=20))
    return found


def document_folders(paths: Paths) -> list[str]:
    """The folders of decisions and plans.

    Their files quote code and reach a run as memory, with their status, so they are not searched as code.
    """
    decisions = [paths.decisions] if paths.decisions else USUAL_DECISIONS
    return [*decisions, paths.plans, paths.changes]


def _missing_passages(snapshot: Snapshot, path: str, found: list[Passage]) -> list[Passage]:
    """What `found` lacks of a short file."""
    length = len(snapshot.lines(path))
    if length > _WHOLE_FILE_LINES:
        return []
    covered = sorted((passage.start_line, passage.end_line) for passage in found if passage.path == path)
    missing = []
    next_line = 1
    for first, last in covered:
        if next_line < first:
            missing.append(snapshot.passage(path, first=next_line, last=first - 1))
        next_line = last + 1
    if next_line <= length:
        missing.append(snapshot.passage(path, first=next_line, last=length))
    return missing


def _unnumbered(passage: Passage) -> str:
    return fenced(passage.text, passage.path)


def fit(retrieved: RetrievedContext, room: int, room_for_found: int, *, numbers: bool = True) -> FittedContext:
    """Cuts the context to `room` tokens.

    Given files share the room fairly, and leave some for search results, which are kept or dropped whole.
    """
    show = numbered if numbers else _unnumbered
    fitted = FittedContext()
    sizes = {passage.path: estimate_tokens(show(passage)) for passage in retrieved.given}
    found_size = sum(estimate_tokens(show(passage)) for passage in retrieved.found)
    shares = _fair_shares(sizes, room - min(room // 4, room_for_found, found_size))
    for passage in retrieved.given:
        share = shares[passage.path]
        kept = passage if share == sizes[passage.path] else start_of(passage, share)
        if kept:
            fitted.passages.append(kept)
        if kept != passage:
            first_cut = kept.end_line + 1 if kept else 1
            fitted.cut.append(f"{passage.path} lines {first_cut}-{passage.of_lines}")
        long_lines = _long_line_numbers(passage)
        if numbers and long_lines:
            fitted.cut.append(f"{passage.path} past character {LINE_CHARS} of line {listed(long_lines)}")

    left = min(room - sum(shares.values()), room_for_found)
    for passage in retrieved.found:
        # Part of the best result is better than none at all.
        kept = passage if fitted.passages else start_of(passage, left)
        size = estimate_tokens(show(kept)) if kept else 0
        if kept and size <= left:
            fitted.passages.append(kept)
            left -= size
        else:
            fitted.dropped.append(label(passage))
    fitted.text = as_text(fitted.passages, show)
    return fitted


def _fair_shares(sizes: dict[str, int], room: int) -> dict[str, int]:
    """The tokens for each file: an equal share, with what the small ones do not need going to the others."""
    shares: dict[str, int] = {}
    for path in sorted(sizes, key=lambda path: sizes[path]):
        files_left = len(sizes) - len(shares)
        shares[path] = min(sizes[path], room // files_left)
        room -= shares[path]
    return shares


def _long_line_numbers(passage: Passage) -> list[str]:
    return [str(number) for number, line in enumerate(passage.text.split("\n"), 1) if len(line) > LINE_CHARS]
