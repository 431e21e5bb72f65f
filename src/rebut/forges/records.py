"""What a forge says about a pull request, and what is sent to it. GitLab's merge requests are pull requests here."""

import re
from typing import Literal, NamedTuple

from pydantic import Field

from rebut.core.records import Record

ForgeKind = Literal["github", "gitlab"]
Side = Literal["old", "new"]
"""A removed line is on the old side of a diff. Added and unchanged lines are on the new side."""

# Commits are passed to git, so a forge must not be able to give an option in place of one.
_COMMIT = r"^[0-9a-f]{40,64}$"
_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


class Address(Record):
    """Where a pull request is."""

    kind: ForgeKind
    server: str
    """The web address of the forge, such as `https://github.com`."""
    repository: str
    """Such as `acme/shop`, or on GitLab `acme/web/shop`."""
    number: int

    @property
    def url(self) -> str:
        section = "pull" if self.kind == "github" else "-/merge_requests"
        return f"{self.server}/{self.repository}/{section}/{self.number}"

    @property
    def name(self) -> str:
        """As the forge writes it: `acme/shop#12` or `acme/shop!12`."""
        sign = "#" if self.kind == "github" else "!"
        return f"{self.repository}{sign}{self.number}"


class PullRequest(Record):
    """A pull request as it is now. Its title, text and branch name are its author's, and are not to be trusted."""

    address: Address
    title: str
    text: str
    author: str
    state: Literal["open", "closed", "merged"]
    is_draft: bool = False
    is_fork: bool
    head_sha: str = Field(pattern=_COMMIT)
    head_branch: str
    base_sha: str = Field(pattern=_COMMIT)
    """A commit of the base branch. It may be later than the commit that the change began from."""
    base_branch: str
    merge_base_sha: str | None = Field(default=None, pattern=_COMMIT)
    """The commit that the change began from, if the forge says."""
    fetch_url: str
    """The repository that has both the base branch and `head_ref`, even when the change comes from a fork."""
    head_ref: str
    """Such as `refs/pull/12/head`."""


class DiffLine(NamedTuple):
    """One line of a patch. An added line has the old number of the line after it, and a removed line the new one."""

    sign: str
    """`+`, `-` or a space."""
    old: int
    new: int


class FileDiff(Record):
    """One file of the forge's own diff, which decides the lines that can take a comment."""

    path: str
    old_path: str
    """The same as `path`, unless the file was renamed."""
    patch: str = ""
    """The hunks. Empty if the file is binary, only renamed, or too large for the forge to show."""

    def lines(self, start: int, end: int, side: Side = "new") -> list[DiffLine]:
        """The lines from `start` to `end` on one side. Empty unless all are in one hunk, as a comment's must be."""
        for hunk in self._hunks():
            if side == "new":
                found = [line for line in hunk if line.sign != "-" and start <= line.new <= end]
            else:
                found = [line for line in hunk if line.sign == "-" and start <= line.old <= end]
            if len(found) == end - start + 1:
                return found
        return []

    def can_comment(self, start: int, end: int, side: Side = "new") -> bool:
        return bool(self.lines(start, end, side))

    def _hunks(self) -> list[list[DiffLine]]:
        hunks: list[list[DiffLine]] = []
        old = new = 0
        for text in self.patch.split("\n"):
            if header := _HUNK_HEADER.match(text):
                old, new = int(header[1]), int(header[2])
                hunks.append([])
            elif hunks and text.startswith(("+", "-", " ")):
                sign = text[0]
                hunks[-1].append(DiffLine(sign, old, new))
                if sign != "+":
                    old += 1
                if sign != "-":
                    new += 1
        return hunks


class Comment(Record):
    """A comment that is on the forge."""

    id: str
    """Means something only to the `Forge` that gave it."""
    author: str
    """A user's name; empty if the account has been deleted."""
    is_mine: bool
    """Whether the token's own account wrote it. Anyone can copy a comment's text, so only this shows whose it is."""
    body: str
    url: str = ""


class Thread(Record):
    """A comment on some lines, with its replies."""

    id: str
    path: str
    line: int | None
    """The last of its lines, where the forge now shows it. None if those have changed since: it is outdated."""
    side: Side = "new"
    is_resolved: bool = False
    comments: list[Comment] = Field(min_length=1)
    """Oldest first."""


class LineComment(Record):
    """A comment to be posted on lines for which `FileDiff.can_comment` holds."""

    path: str
    """As in `FileDiff.path`, on either side."""
    line: int
    """The last line."""
    start_line: int | None = None
    side: Side = "new"
    body: str

    @property
    def first_line(self) -> int:
        return self.start_line or self.line
