"""A project's OpenSpec folder, and the `openspec` command."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from rebut.core.errors import InputError, StorageError
from rebut.core.records import Record
from rebut.core.secrets import mask
from rebut.core.text import one_line, read_text


class Capability(Record):
    name: str
    text: str
    requirements: list[str]
    """Those in its spec, and those that changes in progress will add."""


def capabilities(root: Path, changes: str) -> list[Capability]:
    specs, found = (root / changes).parent / "specs", []
    for spec in sorted(specs.glob("*/**/spec.md")):
        name = spec.parent.relative_to(specs).as_posix()
        texts = [read_text(file) for file in (spec, *(root / changes).glob(f"*/specs/{name}/spec.md"))]
        named = re.findall(r"^### Requirement: *(.+?) *$", "\n".join(texts), re.MULTILINE)
        found.append(Capability(name=name, text=mask(texts[0]), requirements=named))
    return found


def change_holding(path: Path) -> Path | None:
    """The change that `path` is, or is one of the files of."""
    depth = {"design.md": 1, "proposal.md": 1, "tasks.md": 1, "spec.md": 4}.get(path.name, 0)
    candidates = [path, *path.parents[:depth]]
    return next((each for each in candidates if (each / "proposal.md").is_file()), None)


def program() -> str:
    if (path := shutil.which("openspec")) is None:
        raise InputError("The openspec command is not installed.", "Run: npm install -g @fission-ai/openspec")
    return path


def archive_change(change: Path) -> Path:
    """Returns where the change went. Doing it again, after a crash, finds it there."""
    if change.exists():
        done = subprocess.run(
            [program(), "archive", change.name, "--yes"],
            cwd=change.parents[2],
            env=os.environ | {"OPENSPEC_TELEMETRY": "0", "DO_NOT_TRACK": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode or change.exists():
            said = one_line((done.stdout + done.stderr).decode(errors="replace")[-400:])
            raise StorageError(
                f"openspec did not archive {change.name}: {said}", "Put that right, then resume the run."
            )
    if not (archived := sorted((change.parent / "archive").glob(f"????-??-??-{change.name}"))):
        raise StorageError(f"{change} is neither in progress nor in the archive.")
    return archived[-1]
