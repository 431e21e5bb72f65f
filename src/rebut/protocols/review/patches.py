"""A finding's fix as lines, once its test has been seen to pass with it. A pull request's comment offers these."""

from rebut.core.records import Record
from rebut.repo.diffs import compare_deltas, shown_lines
from rebut.repo.trees import Delta, Repository
from rebut.text.encoding import decode
from rebut.text.masks import MASK


class Replacement(Record):
    """New lines for one run of a file's lines."""

    path: str
    """The file."""
    line: int
    """The first line to replace."""
    end_line: int
    """The last line to replace."""
    lines: list[str]
    """The lines that take their place."""


class Patch(Record):
    """A fix with which a finding's test passes."""

    tree: str
    """The git tree that it was tried on."""
    diff: str
    """The fix as a diff. It is only for reading, since it is masked."""
    replacement: Replacement | None = None
    """The whole fix, if putting these lines in place gives the very bytes that were tested."""


def patch_between(repository: Repository, *, tree: str, fixed: str) -> Patch:
    deltas = repository.deltas(tree, fixed)
    rows = []
    for file in compare_deltas(repository, deltas, before=tree):
        rows.append(f"--- {file.path}")
        rows += [line.mark + line.text for line in file.lines]
    replacement = _replacement(repository, deltas[0]) if len(deltas) == 1 else None
    return Patch(tree=tree, diff="\n".join(rows), replacement=replacement)


def _replacement(repository: Repository, delta: Delta) -> Replacement | None:
    versions = []
    for entry in delta.entries:
        data = repository.read(entry)
        text = decode(data)
        # A forge writes a suggestion as UTF-8.
        if text is None or text.encode(errors="replace") != data:
            return None
        versions.append(text)
    old, new = versions
    return replacement_between(delta.path, old=old, new=new)


def replacement_between(path: str, *, old: str, new: str) -> Replacement | None:
    """None if the new lines have a secret, a mask or a control character, such as the CR of a Windows line end."""
    if old.endswith("\n") != new.endswith("\n"):
        return None
    old_lines = old.removesuffix("\n").split("\n")
    new_lines = new.removesuffix("\n").split("\n")
    before = _shared_at_start(old_lines, new_lines)
    after = _shared_at_start(old_lines[before:][::-1], new_lines[before:][::-1])
    if before + after == len(old_lines):
        # Lines are only added. A suggestion must replace something, so it takes in their neighbours.
        before = max(before - 1, 0)
        after = max(after - 1, 0)
    span = slice(before, len(new_lines) - after)
    lines = new_lines[span]
    if "\r" in old or lines != shown_lines(new_lines)[span] or any(MASK in line for line in lines):
        return None
    return Replacement(path=path, line=before + 1, end_line=len(old_lines) - after, lines=lines)


def _shared_at_start(one: list[str], other: list[str]) -> int:
    shared = 0
    while shared < min(len(one), len(other)) and one[shared] == other[shared]:
        shared += 1
    return shared
