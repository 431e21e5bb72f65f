"""What came of posting a review on its pull request."""

from typing import Literal

from pydantic import Field

from rebut.core.errors import RebutError
from rebut.core.records import Record


class PostAction(Record):
    """One thing that was done to a comment, or that a dry run would do."""

    action: Literal["add", "edit", "resolve", "reopen"]
    about: str
    """A finding's place, such as `till.py:5`, or `the summary`."""
    text: str = ""
    """The comment's Markdown, without what it hides."""


class Posting(Record):
    """A review's way to its pull request. With no actions and no error, everything was there already."""

    run_id: str
    url: str
    dry_run: bool = False
    actions: list[PostAction] = Field(default=[])
    warnings: list[str] = Field(default=[])
    error: str = ""
    """Why it stopped, and how to go on. Empty if all is posted."""

    @property
    def exit_code(self) -> int:
        return RebutError.exit_code if self.error else 0
