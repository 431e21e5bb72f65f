"""Whether the user's files have the code that a review's fixes are for."""

from rebut.core.errors import InputError
from rebut.protocols.team.fix_models import HandedReview
from rebut.protocols.team.models import Team
from rebut.repo.apply import apply_change
from rebut.repo.trees import Repository
from rebut.text.strings import listed, printable


def require_reviewed_code(repository: Repository, review: HandedReview, team: Team) -> None:
    """Refuses a checkout without the reviewed change, where a fix would look done already and only its test be added.

    Beyond the plain case it goes by what the files hold, since a rebase or an amendment gives the code other commits.
    """
    git = repository.git
    if not review.before or git.try_line("cat-file", "-e", review.before) is None:
        return
    if _is_ancestor(repository, team.start, "HEAD"):
        return

    reviewed = repository.tree_of(team.start)
    missing = _would_change(repository, review.before, reviewed)
    has_some_of_it = bool(_would_change(repository, reviewed, review.before))
    request = review.pull_request
    if request is None:
        # The user may have undone a part of their own change since.
        at_stake = {fix.path for fix in team.fixes} | set(team.files)
        missing = [path for path in missing if path in at_stake]
        is_refused = bool(missing) and not has_some_of_it
    elif has_some_of_it:
        is_refused = bool(missing) and _is_ancestor(repository, "HEAD", team.start)
    else:
        is_refused = bool(missing) or git.try_line("branch", "--show-current") == request.base_branch
    if not is_refused:
        return

    where = f", in {listed(missing)}" if missing else ""
    problem = f"Your files do not have the code that review {review.run_id} read{where}, so its fixes are not applied."
    if request:
        raise InputError(
            problem,
            f"Check out the pull request's branch, {printable(request.head_branch)}, at {team.start[:12]} or later, "
            f"and apply again. Or put the fixes on it: {team.push_command}",
        )
    raise InputError(
        problem,
        "Check out its branch, or restore its stash or patch, and apply again. "
        f"Or take that code with its fixes: git switch {team.branch}",
    )


def _would_change(repository: Repository, before: str, after: str) -> list[str]:
    """The user's files that lack a part of this change, and have no edit of their own in its place."""
    files = apply_change(repository, before, after, dry_run=True).files
    return [path for path, action in files.items() if action != "already there"]


def _is_ancestor(repository: Repository, commit: str, of: str) -> bool:
    return repository.git.try_line("merge-base", "--is-ancestor", commit, of) is not None
