"""The snapshot as files on disk, for a seat that reads for itself. Like the snapshot, they are masked."""

import re
import stat
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from rebut.core.files import storing
from rebut.process.scratch import temporary_folder
from rebut.repo.snapshots.snapshot import Snapshot, SnapshotRef, SnapshotStore
from rebut.repo.snapshots.sources import Sources

# An agent would obey these: they hold hooks, servers, plugins and permissions.
AGENT_CONFIG_FILES = re.compile(
    r"(?:^|/)(?:\.(?:agents?|claude|codex|copilot|cursor|gemini|opencode|git)/|\.github/(?:hooks|copilot|extensions|agents|skills)/"
    r"|(?:\.?mcp\.json|\.?lsp\.json|opencode\.jsonc?|\.claude\.json|\.ripgreprc)$)",
    re.IGNORECASE,
)
_INSTRUCTION_FILES = re.compile(
    r"(?:^|/)(?:(?:AGENTS?|CLAUDE|GEMINI)(?:\.\w+)?\.md|[^/]*instructions\.md|\.cursorrules)$", re.IGNORECASE
)


class Exports:
    """A run's copies of its snapshots on disk, each made when it is first needed and shared by the run's calls."""

    def __init__(self) -> None:
        self._made: dict[str, tempfile.TemporaryDirectory[str]] = {}
        self._lock = threading.Lock()

    def folder_of(self, snapshots: SnapshotStore, pinned: SnapshotRef, sources: Sources) -> Path:
        with self._lock, storing("The project's copy for coding agents"):
            if pinned.name not in self._made:
                made = temporary_folder()
                snapshot = snapshots.open(pinned, sources)
                if base := snapshots.of_base(sources):
                    snapshot = _without_new_instructions(snapshot, base)
                _write_read_only_copy(Path(made.name), snapshot)
                self._made[pinned.name] = made
            return Path(self._made[pinned.name].name).resolve()

    def remove(self) -> None:
        with self._lock:
            while self._made:
                _, folder = self._made.popitem()
                folder.cleanup()


def _without_new_instructions(snapshot: Snapshot, base: Snapshot) -> Snapshot:
    """An agent obeys the instructions in its folder, so those that the change under review wrote are left out."""
    instructions = filter(_INSTRUCTION_FILES.search, snapshot.files)
    new = {path for path in instructions if snapshot.files[path] != base.files.get(path)}
    return snapshot.only(snapshot.files.keys() - new)


def _write_read_only_copy(folder: Path, snapshot: Snapshot) -> None:
    for name, text in snapshot.scan(snapshot.files):
        file = folder / name
        if not AGENT_CONFIG_FILES.search(name) and ".." not in file.parts and file.is_relative_to(folder):
            _write_file(file, text.rstrip() + b"\n")
    for path in [*folder.rglob("*"), folder]:
        path.chmod((stat.S_IRUSR | stat.S_IXUSR) if path.is_dir() else stat.S_IRUSR)


def _write_file(file: Path, text: bytes) -> None:
    # A name that this file system cannot hold beside another is left to the prompt's passages.
    with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text)
