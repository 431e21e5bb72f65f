"""What came of posting a review on its pull request."""

from typing import Literal

from pydantic import Field

from rebut.core.errors import RebutError
from rebut.core.records import Record


class PostAction(Record):
    """One thing that was done to a comment, or that a dry run would do."""

    action: Literal["add", "edit", "resolve", "reopen"]
    """What was done."""
    about: str
    """A finding's place, such as `till.py:5`, or `the summary`."""
    text: str = ""
    """The comment's Markdown, without what it hides."""


class Posting(Record):
    """A review's way to its pull request. With no actions and no error, everything was there already."""

    run_id: str
    """The review's id."""
    url: str
    """The pull request's page."""
    dry_run: bool = False
    """Nothing was posted, and `actions` says what would be."""
    actions: list[PostAction] = Field(default=[])
    """What was done to each comment."""
    warnings: list[str] = Field(default=[])
    """What the user should know about the posting."""
    error: str = ""
    """Why it stopped, and how to go on. Empty if all is posted."""

    @property
    def exit_code(self) -> int:
        return RebutError.exit_code if self.error else 0
