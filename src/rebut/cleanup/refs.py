"""The git refs of runs. Clones, worktrees and projects share refs, so one is only ever found by its run's id."""

import re
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from rebut.repo.fetching import PULL_REFS
from rebut.repo.git import Git

_SNAPSHOT_REF = re.compile(r"refs/rebut/([0-9a-f]{8})(?:-.*)?")
_BRANCH = re.compile(r"refs/heads/rebut[/-].*-([0-9a-f]{8})")
# A command line is short on Windows.
_REFS_IN_A_PUSH = 200


@dataclass(frozen=True, kw_only=True)
class Ref:
    """A ref that a run made."""

    name: str
    target: str
    is_branch: bool
    is_checked_out: bool


class RunRefs:
    """The runs' refs in a project's repository, as they were when this was made. Outside git there are none."""

    def __init__(self, root: Path) -> None:
        self._git = Git(root)
        self.is_repository = self._git.is_repository
        self._by_run: dict[str, list[Ref]] = {}
        self.of_pull_requests: list[Ref] = []
        """What `review --pr` fetched. They belong to no run."""
        if not self.is_repository:
            return
        listing = self._git.line(
            "for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", "refs/rebut", "refs/heads"
        )
        for row in filter(None, listing.split("\n")):
            name, _, rest = row.partition(" ")
            target, _, worktree = rest.partition(" ")
            if match := _SNAPSHOT_REF.fullmatch(name) or _BRANCH.fullmatch(name):
                ref = Ref(name=name, target=target, is_branch=match.re is _BRANCH, is_checked_out=bool(worktree))
                self._by_run.setdefault(match[1], []).append(ref)
            elif name.startswith(f"{PULL_REFS}/"):
                self.of_pull_requests.append(Ref(name=name, target=target, is_branch=False, is_checked_out=False))

    def of(self, run_id: str) -> list[Ref]:
        return self._by_run.get(run_id, [])

    def branches_of(self, run_id: str) -> list[Ref]:
        return [ref for ref in self.of(run_id) if ref.is_branch]

    def is_merged(self, commit: str) -> bool:
        """Whether the checked-out branch has the commit. Looking at a run's own branch does not take its change."""
        head = self._git.try_line("symbolic-ref", "-q", "HEAD")
        if not head or _BRANCH.fullmatch(head):
            return False
        return self._git.try_line("merge-base", "--is-ancestor", commit, head) is not None

    def branch_with(self, commit: str) -> str:
        """The name of a local branch that has the commit. Empty if none has."""
        names = self._git.try_line("for-each-ref", "--format=%(refname:lstrip=2)", f"--contains={commit}", "refs/heads")
        return (names or "").partition("\n")[0]

    def delete(self, refs: list[Ref]) -> None:
        """Deletes them all or, if one has moved, none."""
        if refs:
            commands = "".join(f"delete {ref.name} {ref.target}\n" for ref in refs)
            self._git.output("update-ref", "--no-deref", "--stdin", stdin=commands.encode())

    def on_remote(self, run_ids: Container[str]) -> list[str]:
        """These runs' snapshots on `origin`. Their branches there are left, since a pull request may be open on one."""
        names = [row.partition("\t")[2] for row in self._git.line("ls-remote", "origin", "refs/rebut/*").split("\n")]
        return [name for name in names if (match := _SNAPSHOT_REF.fullmatch(name)) and match[1] in run_ids]

    def delete_on_remote(self, names: list[str]) -> None:
        for start in range(0, len(names), _REFS_IN_A_PUSH):
            batch = names[start : start + _REFS_IN_A_PUSH]
            arguments = ["push", "--quiet", "--no-verify", "--delete", "origin", *batch]
            self._git.output(*arguments)
