"""What a model's command sees of a repository in which the project is one folder."""

from collections.abc import Callable

from rebut.repo.masking import TreeMasker
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.trees import Repository

MAX_FILES_AROUND = 20_000


class Surroundings:
    """Masks the whole repository. The folders beside the project obey their own .rebutignore files too."""

    def __init__(self, project: Repository, snapshot_of: Callable[[str], Snapshot]) -> None:
        self._project = project
        self._whole = Repository(project.top, rules_from=project.rules_from)
        # A masker asks for a snapshot only to get at the run's store of masked texts, which all snapshots share.
        self._masker = TreeMasker(self._whole, lambda _: snapshot_of(project.tree_of(None)))
        self._masked: dict[tuple[str, str], str | None] = {}

    def masked_tree(self, start: str, tree: str) -> str | None:
        """The repository at `start` with the project's `tree`, masked. None if there is too much around the project."""
        if (start, tree) not in self._masked:
            self._masked[start, tree] = self._mask(self._whole.tree_of(self._project.embed_tree(start, tree)))
        return self._masked[start, tree]

    def _mask(self, whole: str) -> str | None:
        paths = self._whole.items(whole)
        if sum(not path.startswith(self._project.prefix) for path in paths) > MAX_FILES_AROUND:
            return None
        return self._masker.mask_tree(whole, for_agent=False)
