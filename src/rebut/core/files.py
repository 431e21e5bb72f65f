"""Writing files so that a crash leaves the old content or the new, never a part."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rebut.core.errors import StorageError
from rebut.core.text import encode_like


@contextmanager
def storing(what: object) -> Iterator[None]:
    """Explains a full disk or a missing permission."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"{what} cannot be written: {error.strerror or error}.",
            "Free some space or fix the permissions, then try again.",
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that becomes `path` if the block succeeds."""
    scratch = path.with_name(f".{secrets.token_hex(6)}.tmp")
    with storing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if path.exists():
                # What is private stays so while it is being written.
                scratch.touch(0o600)
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            if path.exists():
                scratch.chmod(path.stat().st_mode)
            scratch.replace(path)
            _sync_folder(path.parent)
        finally:
            scratch.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    # Windows and some network file systems cannot.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode("utf-8", "replace"))


def rewrite(path: Path, text: str) -> None:
    """Replaces a user's file, and keeps the way it was saved."""
    with replacing(path.resolve()) as scratch:
        scratch.write_bytes(encode_like(path.read_bytes(), text))


def remove_tree(path: Path) -> None:
    """Whatever is there, read-only or not. Links are not followed."""
    with suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            return path.unlink()
        path.chmod(stat.S_IRWXU)
        for folder, folders, files in os.walk(path):
            # Only Windows refuses to delete a read-only file.
            for inner in (Path(folder, name) for name in folders + files * (os.name == "nt")):
                if not inner.is_symlink():
                    inner.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def state_folder(root: Path) -> Path:
    """The project's `.rebut`, which ignores itself in git."""
    folder = root / ".rebut"
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", "*\n")
    return folder
