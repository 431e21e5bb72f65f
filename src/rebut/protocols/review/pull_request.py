"""What a review records of the pull request that it is about."""

from rebut.core.records import Record


class ReviewedPullRequest(Record):
    """A GitHub pull request or a GitLab merge request, as it was when its review began."""

    url: str
    """Its page. `--pr` takes this, and it names the forge, the repository and the number."""
    number: int
    """Its number."""
    head: str
    """The commit that was reviewed."""
    base: str
    """The commit of the target branch from which the settings came."""
    merge_base: str
    """The commit at which the change begins."""
    base_branch: str = ""
    """The branch that it is to be merged into."""
    head_branch: str = ""
    """The branch that it comes from."""
    is_fork: bool = False
    """That branch is in another repository."""
    state: str = "open"
    """`open`, `closed` or `merged`."""
    folder: str = ""
    """The project's folder in the repository, such as `services/api/`. Findings' paths start from there."""
