"""Fetches a pull request's commits. The user's files, index, branches, settings and FETCH_HEAD stay as they are."""

import os
from dataclasses import dataclass

from rebut.core.errors import InputError, StorageError
from rebut.core.files import storing
from rebut.repo.git import Git
from rebut.repo.tree_privacy import is_ignore_file
from rebut.repo.trees import Repository
from rebut.text.masks import mask

PULL_REFS = "refs/rebut/pull"
"""These only make the next fetch shorter. A run keeps what it needs under refs of its own."""

# git takes the last for all of the history.
_DEPTHS = (2, 8, 32, 128, 512, 2048, 8192, 2**31 - 1)
# Without these, git would also write tags, FETCH_HEAD and the remote's branches, and do its housekeeping.
_NOTHING_ELSE = "--no-tags --no-write-fetch-head --refmap= --no-prune --no-recurse-submodules --no-auto-gc".split()
# A server that sends nothing for two minutes is given up.
_PATIENCE = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}


class FetchFailed(InputError):
    """git could not get the commits from one place."""


@dataclass(frozen=True, kw_only=True)
class WantedCommits:
    """What to fetch."""

    number: int
    head: str
    """A commit's full hash. Asked for by that, it cannot be another, however the branch moves meanwhile."""
    base: str
    """A commit's full hash, or a ref."""
    merge_base: str | None
    """If it is known already."""


@dataclass(frozen=True, kw_only=True)
class FetchedCommits:
    """The commits of the base that were found."""

    base: str
    merge_base: str | None
    """None if the two sides have no commit in common."""


class Fetcher:
    """Fetches from `source`, a remote's name or an address. `variables` are for git, and may hold a token."""

    def __init__(self, repository: Repository, source: str, variables: dict[str, str]) -> None:
        self._repository = repository
        self._git = repository.git
        self._source = source
        self._online_git = repository.git.with_variables(**_PATIENCE, **variables)

    def fetch(self, wanted: WantedCommits) -> FetchedCommits:
        """A whole clone stays whole. A shallow one is deepened in steps, until the two sides meet."""
        folder = f"{PULL_REFS}/{wanted.number}"
        refspecs = [f"+{wanted.head}:{folder}/head", f"+{wanted.base}:{folder}/base"]
        is_shallow = self._git.line("rev-parse", "--is-shallow-repository") == "true"
        for depth in _DEPTHS if is_shallow else [None]:
            if depth:
                self._fetch_to_depth(refspecs, depth)
            else:
                self._fetch(refspecs)
            base = self._git.line("rev-parse", "--verify", f"{folder}/base^{{commit}}")
            if merge_base := self._merge_base(wanted, base):
                self._fetch_missing_files([wanted.head, base, merge_base])
                break
        return FetchedCommits(base=base, merge_base=merge_base)

    def _merge_base(self, wanted: WantedCommits, base: str) -> str | None:
        if not wanted.merge_base:
            return self._git.try_line("merge-base", base, wanted.head)
        is_reached = self._git.try_line("merge-base", "--is-ancestor", wanted.merge_base, wanted.head) is not None
        return wanted.merge_base if is_reached else None

    def _fetch(self, refspecs: list[str], *flags: str) -> None:
        listing = "".join(f"{refspec}\n" for refspec in refspecs)
        arguments = ["fetch", "--quiet", "--no-filter", *_NOTHING_ELSE, *flags, "--stdin", "--", self._source]
        try:
            self._online_git.output(*arguments, stdin=os.fsencode(listing))
        except StorageError as error:
            raise FetchFailed(mask(error.without_remedy)) from None

    def _fetch_to_depth(self, refspecs: list[str], depth: int) -> None:
        """git cuts the history at that depth even where the user had more, so such cuts are undone."""
        had_parents = set(self._git.line("rev-list", "--all", "--min-parents=1").split())
        try:
            self._fetch(refspecs, f"--depth={depth}")
        finally:
            _undo_cuts(self._git, had_parents)

    def _fetch_missing_files(self, commits: list[str]) -> None:
        """A partial clone has the commits, but only those files that were once checked out."""
        repository = self._repository
        blobs = set()
        for commit in commits:
            tree = self._git.line("rev-parse", f"{commit}^{{tree}}")
            for path in repository.unfetched(tree):
                if path.startswith(repository.prefix) or is_ignore_file(path):
                    blobs.add(repository.items(tree)[path].blob)
        if blobs:
            # Told which commits are here, the server would take their files to be here too.
            self._online_git = self._online_git.with_settings("fetch.negotiationAlgorithm=noop")
            self._fetch(sorted(blobs))


def _undo_cuts(git: Git, commits: set[str]) -> None:
    """Takes `commits` off git's list of those whose parents a shallow clone lacks."""
    file = git.folder / git.line("rev-parse", "--git-path", "shallow")
    if not file.is_file() or commits.isdisjoint(file.read_text().split()):
        return
    # This is git's own way to lock the file and replace it.
    lock = file.with_name("shallow.lock")
    with storing(file):
        with lock.open("xb") as new_file:
            kept = [commit for commit in file.read_text().split() if commit not in commits]
            new_file.write("".join(f"{commit}\n" for commit in kept).encode())
        lock.replace(file)
        if not kept:
            file.unlink()
