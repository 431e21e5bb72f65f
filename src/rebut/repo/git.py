"""Running git."""

import copy
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from rebut.core.errors import StorageError
from rebut.process.blocking import CompletedCommand, run_command
from rebut.text.encoding import decode
from rebut.text.strings import one_line

# Set inside a git hook, these would aim every command at the hook's repository and index.
_DROPPED_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_AUTHOR_NAME": "Rebut",
    "GIT_AUTHOR_EMAIL": "rebut@localhost",
    "GIT_COMMITTER_NAME": "Rebut",
    "GIT_COMMITTER_EMAIL": "rebut@localhost",
}
_SETTINGS = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "index.sparse=false",
    "filter.lfs.required=false",
    "commit.gpgSign=false",
)
# The repository's own settings for these describe the user's working tree, and would hide files in another.
_OTHER_TREE_SETTINGS = ("core.sparseCheckout=false", "core.untrackedCache=false", "core.ignoreStat=false")


class Git:
    """Runs git in one folder, with no hooks and no prompts. `index` is a file to use in place of the user's index."""

    def __init__(self, folder: Path, index: Path | None = None) -> None:
        self.folder = folder
        self._settings: tuple[str, ...] = _SETTINGS
        self._environment = {name: value for name, value in os.environ.items() if name not in _DROPPED_VARIABLES}
        self._environment |= _VARIABLES
        if index:
            self._environment["GIT_INDEX_FILE"] = str(index)

    def working_in(self, folder: Path, index: Path) -> "Git":
        """This repository's objects, with another folder as the working tree."""
        other = Git(folder, index)
        other._environment["GIT_DIR"] = self._git_folder
        other._environment["GIT_WORK_TREE"] = str(folder)
        other._settings = _SETTINGS + _OTHER_TREE_SETTINGS
        return other

    def with_variables(self, **variables: str) -> "Git":
        other = copy.copy(self)
        other._environment = self._environment | variables
        return other

    def with_settings(self, *settings: str) -> "Git":
        other = copy.copy(self)
        other._settings = self._settings + settings
        return other

    @cached_property
    def _git_folder(self) -> str:
        return self.line("rev-parse", "--absolute-git-dir")

    def _run(self, arguments: tuple[str, ...], stdin: bytes = b"") -> CompletedCommand:
        command = ["git"]
        for setting in self._settings:
            command += ["-c", setting]
        command += arguments
        completed = run_command(command, folder=self.folder, variables=self._environment, stdin=stdin)
        # Ctrl-C reaches git too. Taken for the answer "no", that would make a commit look like an empty one.
        if completed.was_stopped:
            raise StorageError(f"git {arguments[0]} was stopped before it finished.", "Try again.")
        return completed

    def output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """What the command prints. Raises `StorageError` if it fails."""
        completed = self._run(arguments, stdin)
        if completed.code:
            reason = one_line(completed.stderr.decode(errors="replace"), 300)
            raise StorageError(
                f"git {arguments[0]} failed in {self.folder}: {reason}", "Put that right, then resume the run."
            )
        return completed.stdout

    def line(self, *arguments: str) -> str:
        """What the command prints, as text without the last line end. Raises `StorageError` if it fails."""
        return _as_text(self.output(*arguments))

    def try_line(self, *arguments: str) -> str | None:
        """Like `line`, but None when the command fails or there is no git."""
        try:
            completed = self._run(arguments)
        except FileNotFoundError:
            return None
        if completed.code:
            return None
        return _as_text(completed.stdout)

    def entries(self, *arguments: str) -> list[str]:
        """Runs a command with -z, and returns the entries that it prints."""
        # After `--` it would be taken for a path.
        end = arguments.index("--") if "--" in arguments else len(arguments)
        listing = self.output(*arguments[:end], "-z", *arguments[end:])
        return [entry for entry in os.fsdecode(listing).split("\0") if entry]

    def update_index(self, paths: list[str], *flags: str) -> None:
        if paths:
            listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
            self.output("update-index", *flags, "-z", "--stdin", stdin=listing)

    @cached_property
    def prefix(self) -> str | None:
        """The folder's path in its repository, with a slash at the end unless it is the top. None if it is in none."""
        folder = self.folder.resolve()
        if not any((ancestor / ".git").exists() for ancestor in (folder, *folder.parents)):
            return None
        return self.try_line("rev-parse", "--show-prefix")

    @property
    def is_repository(self) -> bool:
        """Whether the folder is in a repository. One that the repository around it ignores is not."""
        if self.prefix is None:
            return False
        if self.prefix == "":
            return True
        is_ignored = self.try_line("check-ignore", "-q", ".") is not None
        return not is_ignored

    def committed_text(self, path: str) -> str:
        """A file's text in the last commit; empty if it has none. A submodule's file is looked for in there."""
        file = self.folder / path
        nearest_root = next((folder for folder in file.parents if (folder / ".git").exists()), self.folder)
        git = Git(nearest_root) if nearest_root.is_relative_to(self.folder) else self
        relative_path = file.relative_to(git.folder).as_posix()
        completed = git._run(("cat-file", "blob", f"HEAD:./{relative_path}"))
        return decode(completed.stdout) or ""

    def sizes(self, blobs: list[str]) -> dict[str, int]:
        """Each blob's size in bytes. Leaves out those that the repository does not have."""
        if not blobs:
            return {}
        try:
            listing = self.output("cat-file", "--buffer", "--batch-check", stdin="\n".join(blobs).encode())
        except StorageError:
            # In a partial clone, git gives up at the first blob that it may not fetch.
            present = set(self.line("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split())
            if present.issuperset(blobs):
                raise
            return self.sizes([blob for blob in blobs if blob in present])
        rows = map(str.split, listing.decode().splitlines())
        return {row[0]: int(row[2]) for row in rows if row[1] != "missing"}

    def contents(self, blobs: list[str]) -> Iterator[tuple[str, bytes]]:
        """Yields each blob with its bytes. Leaves out those that the repository does not have."""
        if not blobs:
            return
        # For each, git prints the line "ID TYPE SIZE", then the bytes and a line end.
        data = self.output("cat-file", "--buffer", "--batch", stdin="\n".join(blobs).encode())
        position = 0
        for blob in blobs:
            start = data.index(b"\n", position) + 1
            size = data[position:start].split()[-1]
            if size == b"missing":
                position = start
            else:
                yield blob, data[start : start + int(size)]
                position = start + int(size) + 1


def _as_text(output: bytes) -> str:
    return os.fsdecode(output).rstrip("\r\n")
