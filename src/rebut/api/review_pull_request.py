"""Gets the pull request that `review --pr` names: what its forge says of it, and its commits."""

import re
from dataclasses import dataclass
from pathlib import Path

from rebut.api.review_change import BaseBranch
from rebut.core.errors import InputError
from rebut.core.settings import Settings
from rebut.forges.errors import ForgeError
from rebut.forges.locating import open_forge, remote_for
from rebut.forges.records import PullRequest
from rebut.protocols.review.pull_request import ReviewedPullRequest
from rebut.repo.fetching import FetchedCommits, Fetcher, FetchFailed, WantedCommits
from rebut.repo.trees import Repository
from rebut.text.masks import is_secret_variable, mask
from rebut.text.strings import one_line, printable

MAX_DESCRIPTION_CHARS = 20_000
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class FetchedPullRequest:
    """A pull request whose commits are in the project's repository."""

    name: str
    """Such as `acme/shop#12`. It has none of the author's words, so any agent may see it."""
    reviewed: ReviewedPullRequest
    description: str

    @property
    def base(self) -> BaseBranch:
        reviewed = self.reviewed
        return BaseBranch(
            name=reviewed.base_branch, tip=reviewed.base, merge_base=reviewed.merge_base, head=reviewed.head
        )


def fetch_pull_request(root: Path, reference: str | int) -> FetchedPullRequest:
    """`reference` is a number or a URL. It blocks."""
    repository = Repository(root)
    try:
        forge = open_forge(root, reference)
        pull = forge.pull_request()
        variables = forge.git_variables()
    except ForgeError as error:
        # No run has started, which is what this error's exit code says.
        raise InputError(str(error)) from error
    name = pull.address.name
    if not all(map(_COMMIT.fullmatch, [pull.head_sha, pull.base_sha, pull.merge_base_sha or pull.base_sha])):
        raise InputError(f"The forge does not name the commits of {name}.", "If it is new, try again in a moment.")

    remote = remote_for(root, pull.address)
    # A number can only mean this clone's repository. A clone of a fork may have no remote for it, but has its commits.
    if "/" in str(reference) and not remote and not repository.find(pull.merge_base_sha or pull.base_sha):
        raise InputError(
            f"{name} is of another repository than the one in {repository.top}.",
            f"Run this in a clone of it. If this is a fork of it, run: git remote add upstream {pull.fetch_url}",
        )
    commits = _fetch(repository, pull, remote=remote, variables=variables)
    if not commits.merge_base:
        raise InputError(f"{name} has no commit in common with its base, so its change is not known.")
    reviewed = ReviewedPullRequest(
        url=pull.address.url,
        number=pull.address.number,
        head=pull.head_sha,
        base=commits.base,
        merge_base=commits.merge_base,
        base_branch=one_line(pull.base_branch),
        head_branch=one_line(pull.head_branch),
        is_fork=pull.is_fork,
        state=pull.state,
        folder=repository.prefix,
    )
    return FetchedPullRequest(name=name, reviewed=reviewed, description=_description_of(pull))


def _fetch(
    repository: Repository, pull: PullRequest, *, remote: str | None, variables: dict[str, str]
) -> FetchedCommits:
    """Fetches with the token if there is one, and with the user's own login if there is none or it fails."""
    wanted = WantedCommits(
        number=pull.address.number,
        head=pull.head_sha,
        # Once it is over, the branch may have gone, or have the change in it.
        base=f"refs/heads/{pull.base_branch}" if pull.state == "open" else pull.base_sha,
        merge_base=pull.merge_base_sha,
    )
    by_address = Fetcher(repository, pull.fetch_url, variables)
    by_remote = [Fetcher(repository, remote, {})] if remote else []
    failures = []
    for fetcher in [by_address, *by_remote] if variables else [*by_remote, by_address]:
        try:
            return fetcher.fetch(wanted)
        except FetchFailed as failure:
            failures.append(failure)
    raise InputError(
        f"The commits of {pull.address.name} could not be fetched. {str(failures[0]).removesuffix('.')}.",
        "Check that the token, or your own git login, may read the repository, and try again.",
    )


def _description_of(pull: PullRequest) -> str:
    """Its title and text, less HTML comments: what the forge shows to nobody announces nothing."""
    text = _HTML_COMMENT.sub("", pull.text.replace("\r\n", "\n"))
    # It is cut after it is masked, since half of a secret may not be recognised.
    description = mask(printable(f"{pull.title}\n\n{text[: 5 * MAX_DESCRIPTION_CHARS]}"))
    return description[:MAX_DESCRIPTION_CHARS].strip()


def without_secrets(settings: Settings) -> Settings:
    """The settings for a fork, whose code the checks run: their variables that look like secrets are left out."""
    checks = {}
    for name, check in settings.checks.items():
        env = {key: value for key, value in check.env.items() if not is_secret_variable(key, value)}
        checks[name] = check.model_copy(update={"env": env})
    return settings.model_copy(update={"checks": checks})
