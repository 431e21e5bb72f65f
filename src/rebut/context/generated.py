"""Tells which changed files no person wrote, and puts a summary in place of their diffs."""

import re
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from rebut.context.file_kinds import name_of
from rebut.context.lock_files import describe_lock_change
from rebut.repo.assets import LOCK_FILES
from rebut.repo.diffs import GAP, FileChange
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.symbols.source import is_minified
from rebut.text.strings import estimate_tokens, one_line

# A diff as short as this costs little more than its summary.
_SHOWN_TOKENS = 300
_MOST_PACKAGES = 40
_SNAPSHOT_SUFFIXES = (".snap", ".ambr")
_MINIFIED_SUFFIXES = (".js", ".mjs", ".cjs", ".css", ".map")
_MINIFIED_NAME = re.compile(r"[.-](?:min|bundle)\.\w+$|\.map$")
_ATTRIBUTE = re.compile(r"(?P<unset>[-!])?linguist-generated(?:=(?P<value>\w+))?")


class GeneratedFiles:
    """Summarises a change's generated files. The attributes are the base's, so a change cannot mark its own files."""

    def __init__(self, snapshot: Snapshot, base: Snapshot | None, *, marks_from: Snapshot | None) -> None:
        self._snapshot = snapshot
        self._base = base
        self._marks_from = marks_from
        self._rules_by_folder: dict[PurePosixPath, list[tuple[GitIgnoreSpec, bool]]] = {}

    def summary_of(self, change: FileChange, room: int) -> FileChange | None:
        """What is shown in place of the change, in well under `room` tokens. None if the file is not generated."""
        if not change.lines or not (kind := self._kind_of(change)):
            return None
        notes = [change.note, kind]
        is_short = estimate_tokens(change.shown()) <= _SHOWN_TOKENS
        if not is_short:
            added = len(change.lines if change.status == "whole" else change.marked("+"))
            notes[-1] += f", so its lines (+{added:,} -{len(change.marked('-')):,}) are not shown"
        if name_of(change.path) in LOCK_FILES:
            described = describe_lock_change(*self._versions_of(change), most=min(_MOST_PACKAGES, room // 200 + 1))
            notes.append(one_line(described, room))
        lines = change.lines if is_short else []
        note = "; ".join(filter(None, notes))
        return change.model_copy(update={"lines": lines, "note": note, "summarised_as": "" if is_short else kind})

    def _kind_of(self, change: FileChange) -> str:
        if name_of(change.path) in LOCK_FILES:
            return "a lock file"
        if change.path.endswith(_SNAPSHOT_SUFFIXES):
            return "a test snapshot"
        if change.path.endswith(_MINIFIED_SUFFIXES) and self._is_minified(change):
            return "minified"
        # Moving a file into a generated folder does not make it generated.
        if self._is_marked(change.path) and self._is_marked(change.moved_from or change.path):
            return "marked linguist-generated"
        return ""

    def _is_minified(self, change: FileChange) -> bool:
        """One long line is not enough, or any change could hide code so: it was minified before, or is named so."""
        old, new = _sides_of(change)
        if not old and not _MINIFIED_NAME.search(change.path):
            return False
        return all(is_minified("\n".join(lines)) for lines in (old, new) if lines)

    def _is_marked(self, path: str) -> bool:
        is_marked = False
        for folder in reversed(PurePosixPath(path).parents):
            for pattern, value in self._rules_in(folder):
                if pattern.match_file(PurePosixPath(path).relative_to(folder)):
                    is_marked = value
        return is_marked

    def _rules_in(self, folder: PurePosixPath) -> list[tuple[GitIgnoreSpec, bool]]:
        if folder not in self._rules_by_folder:
            path = str(folder / ".gitattributes")
            text = self._marks_from.text(path) if self._marks_from else ""
            self._rules_by_folder[folder] = _read_rules(text)
        return self._rules_by_folder[folder]

    def _versions_of(self, change: FileChange) -> tuple[list[str], list[str]]:
        """The file's lines before and after. Without a base, only those that the diff has."""
        if self._base is None or change.status not in ("changed", "renamed"):
            return _sides_of(change)
        old_path = change.moved_from or change.path
        old = self._base.text(old_path)
        new = self._snapshot.text(change.path)
        return (old.split("\n"), new.split("\n")) if old and new else _sides_of(change)


def _sides_of(change: FileChange) -> tuple[list[str], list[str]]:
    old = [line.text for line in change.lines if line.mark not in ("+", GAP) and change.status != "whole"]
    return old, [line.text for line in change.lines if line.mark not in ("-", GAP)]


def _read_rules(text: str) -> list[tuple[GitIgnoreSpec, bool]]:
    """Each pattern of a .gitattributes file that sets or unsets the attribute, in order."""
    rules = []
    for line in text.split("\n"):
        pattern, *attributes = line.split() or ["#"]
        # git gives no meaning here to a negated pattern, or to one for a folder.
        if pattern.startswith(("#", "!")) or pattern.endswith(("/", "\\")):
            continue
        for found in filter(None, map(_ATTRIBUTE.fullmatch, attributes)):
            rules.append((GitIgnoreSpec.from_lines([pattern]), not found["unset"] and found["value"] != "false"))
    return rules
