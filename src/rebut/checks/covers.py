"""What a command must not read in the folders that it borrows from the user, which no masked tree holds."""

import os
from contextlib import suppress
from pathlib import Path

from rebut.checks.workspace import Workspace, is_package_folder
from rebut.repo.snapshots.capture import MAX_FILE_BYTES
from rebut.sandbox.dependency_mounts import NODE_CACHES
from rebut.sandbox.job import Covers
from rebut.text.encoding import decode
from rebut.text.masks import is_credential_file, mask

# They hold old contents of files.
_HISTORY = (".git", ".hg", ".svn", ".rebut")


class CoverFinder:
    """Looks through each borrowed path once in a run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._privacy = workspace.privacy_from_top()
        self._found: dict[tuple[Path, bool], Covers] = {}

    def for_check(self, path: Path) -> Covers:
        """A check is the user's own, so only a submodule has anything to cover."""
        return self._cached(path, masks_text=False) if path in self._workspace.submodules else {}

    def for_model(self, path: Path) -> Covers:
        """Text is masked only in the user's own repository. Elsewhere it is a toolchain's, and far too much."""
        return self._cached(path, masks_text=path.is_relative_to(self._workspace.top))

    def _cached(self, path: Path, *, masks_text: bool) -> Covers:
        if (path, masks_text) not in self._found:
            self._found[path, masks_text] = self._find(path, masks_text=masks_text)
        return self._found[path, masks_text]

    def _find(self, start: Path, *, masks_text: bool) -> Covers:
        covers: Covers = {}
        waiting = [(start, start.is_dir())]
        while waiting:
            path, is_folder = waiting.pop()
            if is_folder and path == self._workspace.root:
                # The copy is shown there.
                continue
            if is_folder and is_package_folder(path):
                covers |= dict.fromkeys(_private_in_package_folder(path))
            elif self._is_withheld(path, is_folder=is_folder):
                covers[path] = None
            elif is_folder:
                waiting += _entries(path)
            elif masks_text and (masked := _masked_content(path)):
                covers[path] = masked
                # Compiled, it has the secret too.
                covers |= dict.fromkeys(path.parent.glob("__pycache__"))
        return covers

    def _is_withheld(self, path: Path, *, is_folder: bool) -> bool:
        if is_folder and path.name in _HISTORY:
            return True
        # A folder is withheld if any file in it would be.
        file = path / "x" if is_folder else path
        if path.is_relative_to(self._workspace.top):
            return bool(self._privacy.withholds(file.relative_to(self._workspace.top).as_posix()))
        return is_credential_file(file.as_posix())


def _private_in_package_folder(folder: Path) -> list[Path]:
    """Packages are public. What lies beside them may be the user's, or be built from the user's unmasked code."""
    caches = [path for path, _ in _entries(folder) if path.name in NODE_CACHES]
    return caches + [path for path, is_folder in _entries(folder) if not is_folder and is_credential_file(path.name)]


def _entries(folder: Path) -> list[tuple[Path, bool]]:
    """Each path in it, and whether that is a folder. Links are left out: they lead only to what the sandbox shows."""
    with suppress(OSError):
        return [(folder / entry.name, entry.is_dir()) for entry in os.scandir(folder) if not entry.is_symlink()]
    return []


def _masked_content(file: Path) -> bytes | None:
    """None if the file has no secret, or is not text."""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
            text = decode(file.read_bytes()) or ""
            masked = mask(text)
            if masked != text:
                return masked.encode()
    return None
