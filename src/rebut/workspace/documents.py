"""Puts a run's documents in the project. No file that is already there is replaced."""

import re
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from rebut.core.errors import StorageError
from rebut.core.files import state_folder, storing, write_atomically
from rebut.core.text import decode, read_text

DEFAULT_DECISIONS = "docs/decisions"

_USUAL_DECISIONS = (
    DEFAULT_DECISIONS,
    *(f"{docs}{name}" for docs in ("docs/", "doc/", "") for name in ("adr", "adrs", "ADR", "decisions")),
    *(f"{docs}/architecture/{name}" for docs in ("docs", "doc") for name in ("decisions", "adr")),
)
# A date is not a number in a series.
_NUMBERED = re.compile(
    r"(?!\d{4}-\d\d-\d\d)(?P<prefix>adr[-_ ]?)?(?P<number>\d{1,5})(?:[-_ .].*)?\.(?:md|rst|adoc|txt)", re.I
)


def decisions_folder(root: Path, configured: str | None) -> str:
    if configured:
        return configured
    # adr-tools keeps its folder's name in this file.
    named = [read_text(root / ".adr-dir").strip()] if (root / ".adr-dir").is_file() else []
    for folder in (*filter(None, named), *_USUAL_DECISIONS):
        if (root / folder).resolve().is_relative_to(root) and numbered_files(root / folder):
            return folder
    return DEFAULT_DECISIONS


def numbered_files(folder: Path) -> list[re.Match[str]]:
    """In the order of their numbers."""
    names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
    return sorted(filter(None, map(_NUMBERED.fullmatch, names)), key=lambda name: int(name["number"]))


def save_draft(root: Path, name: str, text: str) -> str:
    path = state_folder(root) / "drafts" / name
    write_atomically(path, text)
    return path.relative_to(root).as_posix()


def publish_numbered(root: Path, folder: str, name: str, run_id: str, render: Callable[[str], str]) -> tuple[str, str]:
    """Writes the next document of a series, given its number. Returns its path and text.

    Doing it again for the same run, after a crash, finds the first one.
    """
    target = inside(root, folder)
    with storing(target), FileLock(state_folder(root) / "locks" / "publish"):
        series = numbered_files(target)
        for earlier in series:
            text = decode((target / earlier[0]).read_bytes()) if earlier[0].endswith(f"-{name}.md") else None
            if text and re.search(rf"^run: '?{run_id}'?$", text, re.MULTILINE):
                return f"{folder}/{earlier[0]}", text
        prefix, last = (series[-1]["prefix"] or "", series[-1]["number"]) if series else ("", "0000")
        number = str(int(last) + 1).zfill(len(last))
        path, text = f"{folder}/{prefix}{number}-{name}.md", render(number)
        write_atomically(root / path, text)
    return path, text


def inside(root: Path, relative: str) -> Path:
    if not (root / relative).resolve().is_relative_to(root):
        raise StorageError(f"{relative} leads outside the project.", "Remove the link, or set another folder.")
    return root / relative
