"""Where the project is, and which of its files seats may see."""

import json
import os
import tempfile
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from rebut.config import PROJECT_FILE
from rebut.core.errors import InputError
from rebut.repo.ignore_rules import IgnoreRules, text_if_file
from rebut.text.masks import is_credential_file

IGNORE_FILE = ".rebutignore"
SENT_RULES_FILE = ".git/rebut-rules.json"
"""In a worker's checkout, the client's `rules_on_disk`."""
_WORK_FOLDERS = ((".rebut", "work"), (".rebut", "cases"))


def find_root(start: Path | str | None = None) -> Path:
    """The nearest folder at or above `start` that has a rebut.toml or is a git repository, or else a journal."""
    folder = Path(start or ".").expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"The project folder {folder} does not exist.")
    # A host that answers from inside a team's worktree means the project that the worktree belongs to.
    for parent in reversed(folder.parents):
        if parent.parts[-2:] in _WORK_FOLDERS:
            folder = parent.parents[1]
            break
    upward = (folder, *folder.parents)
    for candidate in upward:
        if (candidate / PROJECT_FILE).is_file() or (candidate / ".git").exists():
            return candidate
    # One experiment in a folder that holds everything must not make it every later run's project.
    too_general = (Path.home().resolve(), Path(tempfile.gettempdir()).resolve(), upward[-1])
    for candidate in upward:
        if candidate not in too_general and (candidate / ".rebut" / "journal.db").exists():
            return candidate
    return folder


class RuleSet(NamedTuple):
    """Ignore files that share one order of precedence."""

    path_to_repository: str
    """From the folder at which they start. Empty for the repository's own."""
    texts: dict[str, str]
    """By folder."""


class Privacy:
    """Tells which files are kept from every seat: credentials, and what the .rebutignore files name."""

    def __init__(self, root: Path, *, stored: Iterable[tuple[str, str]] = (), more: Iterable[RuleSet] = ()) -> None:
        """`stored` has ignore files from git, each as its folder and its text. They hide files that are not on disk.

        The rules in `more` hide any file.
        """
        self._root = root
        upward = _folders_upward(root)
        top = next((folder for folder in upward if os.path.lexists(folder / ".git")), root)
        # Each set of rules comes with the path from its folder to the project.
        self._rules = [(_path_down(top, root), IgnoreRules.on_disk(top, IGNORE_FILE))]
        # A file above the repository is the user's own, so no `!` in the repository overrules it.
        for path_to_repository, texts in [*rules_above(top), *_sent_rules(top), *more]:
            self._rules.append((path_to_repository + _path_down(top, root), rules_of(texts)))
        self._stored_rules = [
            rules_of({folder: text}) for folder, text in stored if text != text_if_file(root / folder / IGNORE_FILE)
        ]

    def withholds(self, path: str) -> str | None:
        """Why a path, relative to the project's root, is kept from every seat."""
        # The user's rules come first, since a credential file is named in warnings and a hidden one never is.
        if any(rules.ignores(prefix + path) for prefix, rules in self._rules):
            return IGNORE_FILE
        # Deleting a folder deletes its rules, but must not show what it held.
        if any(rules.ignores(path) for rules in self._stored_rules) and not os.path.lexists(self._root / path):
            return IGNORE_FILE
        return "credentials" if is_credential_file(path) else None


def rules_above(top: Path) -> list[RuleSet]:
    """The ignore files in the folders above the repository whose top is `top`."""
    texts = {folder: text_if_file(folder / IGNORE_FILE) for folder in _folders_upward(top)[1:]}
    return [RuleSet(_path_down(folder, top), {"": text}) for folder, text in texts.items() if text]


def _sent_rules(top: Path) -> list[RuleSet]:
    return [RuleSet(*fields) for fields in json.loads(text_if_file(top / SENT_RULES_FILE) or "[]")]


def _folders_upward(start: Path) -> list[Path]:
    return list(takewhile(lambda folder: folder.name != ".rebut", (start, *start.parents)))


def rules_of(texts: dict[str, str]) -> IgnoreRules:
    return IgnoreRules(lambda folder: texts.get(folder, ""))


def _path_down(above: Path, folder: Path) -> str:
    return "".join(f"{part}/" for part in folder.relative_to(above).parts)


def shown_path(path: Path, root: Path) -> str:
    """`path` for display: relative to the project when it is inside it."""
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def is_under(path: str, folders: list[str]) -> bool:
    """Whether `path` is one of `folders` or inside one. No folders means everywhere."""
    return not folders or any(folder == "." or f"{path}/".startswith(f"{folder}/") for folder in folders)
