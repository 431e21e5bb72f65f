"""The text of each comment, with its hidden state, cut until the forge will take it."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from rebut.forges.records import Address
from rebut.posting import escaping
from rebut.posting.placing import tested_patch
from rebut.posting.state import CommentKind, State, cut_to_size, with_state
from rebut.posting.tracking import Update
from rebut.protocols.review.models import Change, Finding, Review
from rebut.protocols.review.pull_request import ReviewedPullRequest
from rebut.render.templates import render

# GitLab takes a million characters, which nobody would read.
MAX_BODY_CHARS = 65_000


class _Size(NamedTuple):
    """How much of a finding goes into a comment."""

    chars: int
    """The most of any one text."""
    keep_test: bool
    """Whether the state has the test, for the next review to run."""


_SIZES = (_Size(12_000, True), _Size(2000, True), _Size(2000, False), _Size(300, False))
# How many entries each of the summary's lists has. All that they leave out has a comment of its own.
_LIST_LENGTHS = (100, 30, 10, 0)
_ADDRESS = r"https?://\S*[\w/]"


@dataclass(frozen=True, kw_only=True)
class CommentWriter:
    """Writes the comments of one review."""

    review: Review
    change: Change
    pull_request: ReviewedPullRequest
    address: Address
    max_body: int

    def finding(self, update: Update, *, shows_place: bool, suggestion: str = "", on_line: bool = True) -> str:
        """A comment that is about one finding. `suggestion` is its whole fence."""
        for size in _SIZES:
            text = self._text(update, size, shows_place=shows_place, suggestion=suggestion, on_line=on_line)
            body = with_state(text, self._state("finding", [update], size))
            if len(body) <= self.max_body:
                break
            # A suggestion cannot be cut.
            suggestion = ""
        return body

    def fits_in_summary(self, updates: list[Update]) -> bool:
        """Whether these can be there uncut, and leave half of the room for the rest."""
        sections = "\n".join(self._section(update) for update in updates)
        return len(with_state(sections, self._state("summary", updates, _SIZES[0]))) <= self.max_body // 2

    def summary(self, updates: list[Update], *, held: list[Update], notes: list[str]) -> str:
        """`held` are those of the findings that have no comment of their own."""
        for most in _LIST_LENGTHS:
            text = self._render(
                "summary.md",
                updates=updates,
                sections=[self._section(update) for update in held if update.tracked.standing == "open"],
                notes=[_without_addresses(note) for note in notes],
                most=most,
            )
            body = with_state(text, self._state("summary", held, _SIZES[0]))
            if len(body) <= self.max_body:
                break
        return body

    def _section(self, update: Update) -> str:
        return self._text(update, _SIZES[0], shows_place=True, suggestion="", on_line=False)

    def _text(self, update: Update, size: _Size, *, shows_place: bool, suggestion: str, on_line: bool) -> str:
        finding = update.tracked.finding
        return self._render(
            "finding.md",
            update=update,
            patch=tested_patch(finding, self.change),
            chars=size.chars,
            shows_place=shows_place,
            suggestion=suggestion,
            on_line=on_line,
        )

    def _state(self, kind: CommentKind, updates: list[Update], size: _Size) -> State:
        tracked = [cut_to_size(update.tracked, chars=size.chars, keep_test=size.keep_test) for update in updates]
        return State(kind=kind, folder=self.pull_request.folder, tracked=tracked)

    def _render(self, template: str, **variables: Any) -> str:
        return render(
            f"posting/templates/{template}",
            review=self.review,
            pull_request=self.pull_request,
            only=self.change.only,
            passage=escaping.passage,
            prose=escaping.prose,
            code=escaping.code,
            block=escaping.block,
            place_of=self._place_of,
            link_to=self._link_to,
            **variables,
        )

    def _place_of(self, finding: Finding) -> str:
        return escaping.code(f"{self.pull_request.folder}{finding.path}:{finding.line}")

    def _link_to(self, finding: Finding) -> str:
        """The address of its lines at the head."""
        section = "blob" if self.address.kind == "github" else "-/blob"
        path = quote(self.pull_request.folder + finding.path)
        repository = f"{self.address.server}/{self.address.repository}"
        return f"{repository}/{section}/{self.pull_request.head}/{path}#L{finding.line}"


def _without_addresses(note: str) -> str:
    """A seat's name, or its error, may have the address of a private server, and a pull request may be public."""
    in_no_name = re.sub(rf"@{_ADDRESS}", "", note)
    return re.sub(_ADDRESS, "[address left out]", in_no_name)
