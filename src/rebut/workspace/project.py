"""Where the project is, and which of its files seats may see."""

from pathlib import Path

from pathspec import GitIgnoreSpec

from rebut.core.config import PROJECT_FILE
from rebut.core.errors import InputError
from rebut.core.secrets import is_credential_file
from rebut.core.text import read_text

IGNORE_FILE = ".rebutignore"


def find_root(start: Path | str | None = None) -> Path:
    """The nearest folder at or above `start` that has a rebut.toml or is a git repository; else `start`."""
    folder = Path(start or ".").expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"The project folder {folder} does not exist.")
    for candidate in (folder, *folder.parents):
        if (candidate / PROJECT_FILE).is_file() or (candidate / ".git").exists():
            return candidate
    return folder


def ignore_rules(path: Path) -> GitIgnoreSpec:
    lines = read_text(path).split("\n") if path.is_file() else []
    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise InputError(f"{path} has a pattern that cannot be read: {error}.") from error


class Privacy:
    def __init__(self, root: Path) -> None:
        self._hidden = ignore_rules(root / IGNORE_FILE)

    def withholds(self, path: str) -> str | None:
        """Why a path, relative to the project's root, is kept from every seat."""
        if is_credential_file(path):
            return "credentials"
        return IGNORE_FILE if self._hidden.match_file(path) else None


def shown_path(path: Path, root: Path) -> str:
    """Relative to the project when it is inside it."""
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def under(path: str, folders: list[str]) -> bool:
    """Whether `path` is one of `folders` or inside one. No folders means everywhere."""
    return not folders or any(folder == "." or f"{path}/".startswith(f"{folder}/") for folder in folders)
