"""The copies of the project that a run's commands run in."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rebut.checks.workspace import Workspace
from rebut.core.files import storing
from rebut.process.scratch import temporary_folder
from rebut.repo.checkout import Checkout
from rebut.repo.commit_graph import CommitGraph
from rebut.repo.surroundings import Surroundings


@dataclass(frozen=True, kw_only=True)
class Copy:
    """A folder that stands for one of the user's."""

    folder: Path
    prefix: str = ""
    """The project's path in it, with a slash at the end, if it holds the rest of the repository too."""
    objects: Path | None = None
    """Its `.git` borrows from this folder."""


class Copies:
    """Lays trees out. `start` is the commit that gives the history, and the rest of the repository. Methods block."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._checkouts: dict[bool, Checkout] = {}
        self._graph: CommitGraph | None = None
        self._temporary_folders = ExitStack()

    def close(self) -> None:
        self._temporary_folders.close()

    def for_check(self, start: str, tree: str) -> Copy:
        """The whole repository, unmasked."""
        repository = self._workspace.repository
        # With nothing changed, embedding gives the commit itself.
        whole = repository.git.line("rev-parse", f"{repository.embed_tree(start, tree)}^{{tree}}")
        return self._lay_out(start, whole, prefix=repository.prefix, is_masked=False)

    def for_model(self, start: str, tree: str) -> Copy:
        """The whole repository, masked. If there is too much of it, the project alone."""
        if copy := self.around(start, tree):
            return copy
        return self._lay_out(start, self._workspace.masker.mask_tree(tree, for_agent=False), prefix="", is_masked=True)

    def around(self, start: str, tree: str) -> Copy | None:
        """The masked repository, if the project is one folder of it."""
        prefix = self._workspace.repository.prefix
        whole = self._surroundings.masked_tree(start, tree) if prefix else None
        if whole is None:
            return None
        return self._lay_out(start, whole, prefix=prefix, is_masked=True)

    @cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings(self._workspace.repository, self._workspace.snapshot_of)

    def _lay_out(self, start: str, tree: str, *, prefix: str, is_masked: bool) -> Copy:
        """Masked trees have a checkout of their own, whose repository never held an unmasked file."""
        repository = self._workspace.repository
        # The first command's history serves for the whole run, whose own commits are none of the user's.
        self._graph = self._graph or CommitGraph(repository.git, start)
        if is_masked not in self._checkouts:
            with storing("A temporary folder"):
                home = Path(self._temporary_folders.enter_context(temporary_folder())).resolve() / "checkout"
            # Filters run outside the sandbox, with the user's keys, and a pull request can name its own LFS server.
            is_users_own = not self._workspace.sources.commit
            self._checkouts[is_masked] = Checkout(
                repository, home, self._graph, may_decrypt=is_users_own and not is_masked, may_download=is_users_own
            )
        checkout = self._checkouts[is_masked]
        checkout.lay_out(tree)
        with storing(checkout.folder):
            # git has no folder for a project that has no files yet.
            (checkout.folder / prefix).mkdir(parents=True, exist_ok=True)
        return Copy(folder=checkout.folder, prefix=prefix, objects=checkout.objects)
