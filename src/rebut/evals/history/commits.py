"""Reads commits from git: what each changed, and which earlier commits wrote the lines that it changed."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from rebut.checks.weakening import is_about_tests
from rebut.core.errors import InputError
from rebut.repo.git import Git
from rebut.repo.symbols.languages import family_of
from rebut.repo.symbols.source import parse
from rebut.repo.trees import Repository
from rebut.text.encoding import decode

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_NUMSTAT = re.compile(r"(\d+)\t(\d+)\t(?:\0[^\0]*\0)?([^\0]+)\0")
_BLAMED_LINE = re.compile(r"^([0-9a-f]{40,64}) \d+ \d+.*\n(?:[^\t].*\n)*\t(.*)", re.MULTILINE)
_NOT_LOGIC = re.compile(r'''\W*$|\s*(?:#|//|/\*|\*\s|"""|import\s|from\s+\S+\s+import\s|use\s)''')
_NOT_THE_PRODUCT = re.compile(r"(?:^|/)(?:docs?|examples?|benchmarks?|dist|vendor|testdata)/")


class FileSize(NamedTuple):
    """How many lines a commit added to a file, and removed from it."""

    path: str
    added: int
    removed: int


class Hunk(NamedTuple):
    """The numbers of some lines that were replaced, and of those in their place. An empty range starts after a gap."""

    old: range
    new: range


@dataclass(frozen=True, kw_only=True)
class LoggedCommit:
    """A commit, compared with its first parent."""

    hash: str
    parent: str
    """Empty for the first commit."""
    subject: str
    files: tuple[FileSize, ...]

    @property
    def changed_lines(self) -> int:
        return sum(file.added + file.removed for file in self.files)

    @property
    def source(self) -> list[FileSize]:
        return [file for file in self.files if _is_source(file.path)]

    @property
    def source_lines(self) -> int:
        return sum(file.added + file.removed for file in self.source)

    @property
    def tests(self) -> list[FileSize]:
        """The files of tests, and of what supports them, that gained lines."""
        return [file for file in self.files if file.added and is_about_tests(file.path)]


def _is_source(path: str) -> bool:
    return bool(family_of(path)) and not is_about_tests(path) and not _NOT_THE_PRODUCT.search(path)


class GitHistory:
    """The project's commits. Paths are from the project's root. Methods block."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._git = Git(repository.root).with_variables(GIT_LITERAL_PATHSPECS="1")
        self.commit = cache(self._commit)
        self.authors_of_fixed_lines = cache(self._authors_of_fixed_lines)

    def require_whole(self) -> None:
        if not self.repository.find("HEAD"):
            raise InputError("This repository has no commits, so it has no history to search.")
        if self._git.line("rev-parse", "--is-shallow-repository") == "true":
            raise InputError("This is a shallow clone, which lacks its history.", "Run `git fetch --unshallow`.")
        if self._git.try_line("config", "--get-regexp", r"^remote\..*\.partialclonefilter$"):
            raise InputError("This is a partial clone, which lacks old files.", "Clone it again without --filter.")

    def newest(self, count: int) -> list[LoggedCommit]:
        """The commits that lead to HEAD, newest first, without merges."""
        options = [f"--max-count={count}", "--no-merges", "--full-history", "--date-order"]
        return self._log(*options, "HEAD", "--", ".")

    def _commit(self, name: str) -> LoggedCommit:
        return self._log("--max-count=1", "--first-parent", "-m", name, "--")[0]

    def _log(self, *arguments: str) -> list[LoggedCommit]:
        options = ["--format=%x01%H %P%x00%s%x00", "--numstat", "-z", "-M", "--relative", "--no-show-signature"]
        commits = []
        for entry in os.fsdecode(self._git.output("log", *options, *arguments)).split("\x01")[1:]:
            hashes, subject, listing = entry.split("\0", 2)
            own, parent, *_ = hashes.split(" ")
            files = (FileSize(path, int(added), int(removed)) for added, removed, path in _NUMSTAT.findall(listing))
            commits.append(LoggedCommit(hash=own, parent=parent, subject=subject, files=tuple(files)))
        return commits

    def text(self, commit: str, path: str) -> str:
        """Empty if the commit has no such file."""
        blob = self._git.try_line("rev-parse", "-q", "--verify", f"{commit}:./{path}")
        return (decode(self._git.output("cat-file", "blob", blob)) or "") if blob else ""

    def has_text(self, commit: str, text: str) -> bool:
        """Whether any of the commit's files has these whole words."""
        return self._git.try_line("grep", "-qIwFe", text, commit, "--") is not None

    def patch(self, commit: LoggedCommit, paths: list[str], *options: str) -> bytes:
        """What the commit did to `paths`."""
        arguments = ["-p", "--relative", *options, commit.parent, commit.hash]
        return self._git.output("diff-tree", *arguments, "--", *paths)

    def lines(self, commit: LoggedCommit, paths: list[str], sign: str) -> list[str]:
        """The lines of `paths` that the commit added (`+`) or removed (`-`), without their indents."""
        patch = self.patch(commit, paths, "-U0", "-w").decode(errors="replace") if paths else ""
        return [line[1:].strip() for line in patch.split("\n") if line.startswith(sign) and line[:3] != sign * 3]

    def hunks(self, commit: LoggedCommit, path: str) -> list[Hunk]:
        patch = self.patch(commit, [path], "-U0", "-w").decode(errors="replace")
        return [Hunk(old=_lines(*found[:2]), new=_lines(*found[2:])) for found in _HUNK.findall(patch)]

    def _authors_of_fixed_lines(self, fix: LoggedCommit) -> dict[str, list[str]]:
        """The lines that `fix` changed, by the commit that wrote them. The one that wrote the most is first."""
        lines = defaultdict(list)
        for file in fix.source:
            ranges = [f"-L{number},{number}" for number in self._fixed_lines(fix, file.path)]
            if ranges:
                options = ["--porcelain", "-w", "-M", "-C", "--no-textconv", "--ignore-revs-file=", *ranges]
                blame = self._git.output("blame", *options, fix.parent, "--", file.path).decode(errors="replace")
                for commit, line in _BLAMED_LINE.findall(blame):
                    lines[commit].append(line.strip())
        return dict(sorted(lines.items(), key=lambda item: -len(item[1])))

    def _fixed_lines(self, fix: LoggedCommit, path: str) -> list[int]:
        """The lines that it replaced, and those on either side of what it put into a function."""
        old = parse(path, self.text(fix.parent, path))
        numbers: set[int] = set()
        for hunk in self.hunks(fix, path):
            around = (hunk.old.start - 1, hunk.old.start)
            if hunk.old:
                numbers.update(hunk.old)
            elif any(found.is_function and all(n in found.lines for n in around) for found in old.definitions):
                numbers.update(around)
        return [n for n, line in enumerate(old.lines, 1) if n in numbers and not _NOT_LOGIC.match(line)]

    def ancestor(self, commit: str, steps: int) -> str:
        """The commit that is `steps` first parents back, or the first commit if that is nearer."""
        return self._git.line("rev-list", "--first-parent", f"--max-count={steps + 1}", commit, "--").split()[-1]

    def halfway(self, *, bad: str, good: list[str]) -> str:
        """The next commit to try in a bisection. It is `bad` when none is left."""
        return self._git.line("rev-list", "--bisect", bad, *(f"^{commit}" for commit in good), "--") or bad


def _lines(start: str, count: str) -> range:
    """git numbers an empty side of a hunk by the line before it."""
    if count == "0":
        return range(int(start) + 1, int(start) + 1)
    return range(int(start), int(start) + int(count or 1))
