"""Fetching a pull request's commits into whole, shallow and partial clones."""

import pytest
from crews import commit
from projects import git

from rebut.repo.fetching import Fetcher, WantedCommits
from rebut.repo.trees import Repository


def add_commits(folder, name, count):
    for number in range(count):
        commit(folder, {f"{name}.txt": f"{name} {number}\n"})
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def commits(project):
    """The project is the forge's repository. Its branch `work` left `main` 5 commits ago, and has 3 of its own."""
    git(project, "config", "uploadpack.allowFilter", "true")
    merge_base = add_commits(project, "old", 12)
    git(project, "checkout", "-qb", "work")
    head = add_commits(project, "work", 3)
    git(project, "tag", "v1")
    git(project, "checkout", "-q", "main")
    return {"merge_base": merge_base, "head": head, "base": add_commits(project, "old", 5)}


@pytest.mark.parametrize(
    ("flag", "is_told", "history"),
    [("--depth=1", False, 10), ("--depth=1", True, 10), ("--depth=14", False, 14), ("--filter=blob:none", False, None)],
)
def test_the_sides_meet_and_nothing_of_the_users_changes(project, commits, tmp_path_factory, flag, is_told, history):
    clone = tmp_path_factory.mktemp("clone")
    git(clone, "clone", "-q", "--single-branch", "--no-tags", flag, project.as_uri(), ".")
    before = git(clone, "branch", "-av"), (clone / ".git/config").read_text()
    repository = Repository(clone)
    merge_base = commits["merge_base"] if is_told else None

    wanted = WantedCommits(number=7, head=commits["head"], base="refs/heads/main", merge_base=merge_base)
    fetched = Fetcher(repository, "origin", {}).fetch(wanted)

    assert (fetched.base, fetched.merge_base) == (commits["base"], commits["merge_base"])
    assert not any(repository.unfetched(repository.tree_of(one)) for one in commits.values())
    assert git(clone, "rev-list", "--count", "main") == str(history or git(project, "rev-list", "--count", "main"))
    assert (git(clone, "branch", "-av"), (clone / ".git/config").read_text()) == before
    assert not git(clone, "tag") and not (clone / ".git/FETCH_HEAD").exists()
    git(clone, "fsck", "--connectivity-only")
