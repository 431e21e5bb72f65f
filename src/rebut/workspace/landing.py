"""Brings the difference between two trees into the user's files: all of it, or none."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from rebut.core.files import storing
from rebut.core.records import Record
from rebut.core.text import decode, encode_like, printable
from rebut.workspace.trees import FILE, LINK, Delta, Item, Repository


class Landing(Record):
    files: dict[str, str] = Field(default={})
    """What happens to each: added, changed, merged, deleted or already there."""
    conflicts: dict[str, str] = Field(default={})
    """Why a file cannot take the change. With any, nothing is written."""


class _Conflict(Exception):
    pass


def land(repository: Repository, before: str, after: str, *, dry_run: bool) -> Landing:
    """The index and the branch are left alone. Doing it again, after a crash, finishes the job."""
    deltas = repository.deltas(before, after)
    leaving = {repository.root / each.path for each in deltas if each.after is None}
    wanted: dict[str, Item | None] = {}
    files, conflicts = {}, {}
    for delta in deltas:
        try:
            now = _on_disk(repository, delta, leaving)
            item = delta.after if now in (delta.before, delta.after) else _merged(repository, delta, now)
        except _Conflict as conflict:
            conflicts[printable(delta.path)] = str(conflict)
            continue
        what = "deleted" if not item else "added" if not now else "changed" if now == delta.before else "merged"
        files[printable(delta.path)] = "already there" if item == now else what
        wanted |= {delta.path: item} if item != now else {}
    if not (conflicts or dry_run):
        _write(repository, wanted)
    return Landing(files=files, conflicts=conflicts)


def _on_disk(repository: Repository, delta: Delta, leaving: set[Path]) -> Item | None:
    file = repository.root / delta.path
    for parent in (repository.root / each for each in Path(delta.path).parents[:-1]):
        if parent.is_symlink() or parent.is_file():
            if parent in leaving or delta.after is None:
                return None
            raise _Conflict(f"{parent.name} is not a folder here")
    if file.is_symlink():
        return repository.store(os.fsencode(file.readlink()), LINK)
    if file.is_dir():
        if delta.after and any(each not in leaving and not each.is_dir() for each in file.rglob("*")):
            raise _Conflict("it is a folder here")
        return None
    if not file.exists():
        return None
    known = [each for each in (delta.before, delta.after) if each]
    blob = repository.git.line("hash-object", "--no-filters", "--", repository.prefix + delta.path)
    if all(each.blob != blob for each in known):
        blob = repository.git.line("hash-object", "-w", "--", repository.prefix + delta.path)
    if repository.git.attempt("config", "--bool", "core.fileMode") == "false":
        return Item(next((each.mode for each in known if each.blob == blob), known[0].mode), blob)
    return Item("100755" if file.stat().st_mode & 0o100 else FILE, blob)


def _merged(repository: Repository, delta: Delta, now: Item | None) -> Item:
    if not (now and delta.before and delta.after):
        raise _Conflict(
            "you deleted it" if not now else "you added one too" if delta.after else "you changed what the team deleted"
        )
    mode = now.mode if delta.before.mode == delta.after.mode else delta.after.mode
    versions = [repository.read(each) for each in (now, delta.before, delta.after)]
    texts = [text for data in versions if (text := decode(data)) is not None]
    if len(texts) < 3 or LINK in (now.mode, mode):
        raise _Conflict("you both changed it, and it is not text")
    if (merged := _three_way(repository, versions)) is not None:
        return repository.store(merged, mode)
    # The user's editor may have changed the encoding or the line ends since.
    is_lossless = encode_like(versions[0], texts[0]) == versions[0]
    if not is_lossless or (merged := _three_way(repository, [text.encode() for text in texts])) is None:
        raise _Conflict("you both changed the same lines")
    return repository.store(encode_like(versions[0], merged.decode()), mode)


def _three_way(repository: Repository, versions: list[bytes]) -> bytes | None:
    with storing("A scratch file"), tempfile.TemporaryDirectory() as scratch:
        sides = [Path(scratch, name) for name in ("yours", "start", "team")]
        for side, data in zip(sides, versions, strict=True):
            side.write_bytes(data)
        return None if repository.git.attempt("merge-file", "-q", *map(str, sides)) is None else sides[0].read_bytes()


def _write(repository: Repository, wanted: dict[str, Item | None]) -> None:
    for file in (repository.root / path for path, item in wanted.items() if item is None):
        with storing(file):
            file.unlink()
        with suppress(OSError):
            for parent in file.parents[: len(file.relative_to(repository.root).parents) - 1]:
                parent.rmdir()
    written = {repository.prefix + path: item for path, item in wanted.items() if item}
    modes = {file: file.lstat().st_mode for file in (repository.top / path for path in written) if _is_plain(file)}
    with repository.index_of(repository.changed(repository.tree_of(None), written), repository.top) as git:
        git.output("checkout-index", "--all", "--force")
    # git knows only whether a file is executable, so a private one would become readable by all.
    for file, mode in modes.items():
        if _is_plain(file):
            readers = (mode & 0o444) >> 2
            file.chmod(mode & 0o666 | (readers if file.stat().st_mode & 0o100 else 0))


def _is_plain(file: Path) -> bool:
    return file.is_file() and not file.is_symlink()
