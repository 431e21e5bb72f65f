"""What Rebut asks of a forge."""

from typing import Protocol

from rebut.forges.errors import HeadMoved
from rebut.forges.records import Address, Comment, FileDiff, LineComment, PullRequest, Thread


class Forge(Protocol):
    """One pull request on its forge. Every method blocks, reads afresh unless it says not, and may raise `ForgeError`.

    Paging, rate limits and the pace of writes are seen to. A write that may have been carried out is never sent again.
    """

    address: Address
    max_body: int
    """The most characters that a comment may have."""

    def pull_request(self) -> PullRequest: ...

    def git_variables(self) -> dict[str, str]:
        """For `Git.with_variables`: lets git use the token, on this forge alone. Empty if there is no token."""

    def diff(self) -> list[FileDiff]:
        """The forge's diff at the present head. Past the forge's limit on files, the rest are left out."""

    def me(self) -> str:
        """The name of the token's account, as `Comment.author` gives it. Asked once."""

    def can_write(self, user: str) -> bool:
        """Whether a user may push to the repository. Asked once for each."""

    def threads(self) -> list[Thread]:
        """The comments on lines, oldest first."""

    def comments(self) -> list[Comment]:
        """The comments on the pull request as a whole, oldest first."""

    def post_review(self, head_sha: str, comments: list[LineComment], body: str) -> None:
        """Posts comments on lines. Raises `HeadMoved`, and posts nothing, unless the head is `head_sha`.

        GitHub takes all as one review, headed by `body`, or none. GitLab has no use for `body`, and takes them one
        by one, so after an error some may be there.
        """

    def suggestion_tag(self, comment: LineComment) -> str:
        """What follows the opening fence of a block that is to replace the comment's lines."""

    def add_comment(self, body: str) -> Comment:
        """Comments on the pull request as a whole."""

    def edit_comment(self, comment: Comment, body: str) -> None:
        """Replaces the text of a comment of either kind."""

    def resolve(self, thread: Thread, resolved: bool = True) -> None:
        """Resolves a thread, or opens it again. On GitHub a token that may comment may yet be `NotAllowed` this."""


def require_head(pull_request: PullRequest, head_sha: str) -> None:
    """Both forges take comments on an earlier commit, and show them as outdated or beside other code."""
    if pull_request.head_sha != head_sha:
        raise HeadMoved(
            f"{pull_request.address.name} is now at {pull_request.head_sha[:7]}, and {head_sha[:7]} was reviewed.",
            f"Review it again: rebut review --pr {pull_request.address.url} --post",
        )
