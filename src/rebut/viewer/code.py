"""The code that a run's page shows: the lines around a quote, and the change that the run made or reviewed."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rebut.core.errors import RebutError
from rebut.core.results import Evidence
from rebut.journal.history import History
from rebut.repo.diffs import FileChange, Line, compare_trees
from rebut.repo.quotes import find_quote
from rebut.repo.snapshots.snapshot import Snapshot, SnapshotRef, SnapshotStore
from rebut.repo.snapshots.sources import Sources
from rebut.repo.trees import Repository

_CONTEXT_LINES = 3
_MAX_COMMITS = 6


class RunCode:
    """Reads a run's code for the templates.

    What is missing, such as a snapshot on another machine, is left out rather than failing the page.
    """

    def __init__(self, root: Path, history: History) -> None:
        self._root = root
        self._history = history
        self._snapshots = SnapshotStore(root)

    def close(self) -> None:
        self._snapshots.close()

    def lines_around(self, quote: Evidence) -> list[Line]:
        """The quote's lines, marked `>`, with a few on either side. Empty if it was not found."""
        if quote.status == "not_found" and quote.why_not_counted != "too_short":
            return []
        for snapshot in self._versions:
            lines = snapshot.lines(quote.path) if quote.path in snapshot.files else []
            if find_quote(lines[quote.start_line - 1 : quote.end_line], quote.quote):
                return _excerpt(lines, quote)
        return []

    def change_between(self, start: str, commit: str) -> list[FileChange]:
        """The change from the commit `start` to `commit`."""
        with suppress(RebutError):
            repository = Repository(self._root)
            if commit and repository.find(commit) and repository.find(start):
                return compare_trees(repository, repository.tree_of(start), repository.tree_of(commit))
        return []

    def reviewed_change(self) -> list[FileChange]:
        return [FileChange.model_validate(file) for file in self._history.started.brief["change"]["files"]]

    def change_reviewed_by(self, phase: str) -> list[FileChange]:
        """What a workflow's review phase last read. Empty if that was a document, or files outside git."""
        for step in reversed(self._history.steps.values()):
            scope, _, name = step.step.rpartition("/")
            if name == "change" and scope.startswith(phase):
                return [FileChange.model_validate(file) for file in step.value["files"]]
        return []

    @cached_property
    def _versions(self) -> list[Snapshot]:
        """The project as the run pinned it, and then as its last commits, or the reviewed change, left it."""
        versions = []
        with suppress(RebutError):
            for step in self._history.steps.values():
                if step.step == "snapshot":
                    versions.append(self._snapshots.open(SnapshotRef.model_validate(step.value)))
        with suppress(RebutError):
            versions += [self._snapshots.of_tree(tree, Sources()) for tree in self._later_trees()]
        return versions

    def _later_trees(self) -> list[str]:
        commits = [step.value for step in self._history.steps.values() if step.step.endswith("/commit")]
        trees = [Repository(self._root).tree_of(commit) for commit in reversed(commits[-_MAX_COMMITS:])]
        if reviewed_tree := self._history.started.brief.get("change", {}).get("after"):
            trees.append(reviewed_tree)
        return trees


def _excerpt(lines: list[str], quote: Evidence) -> list[Line]:
    first = max(1, quote.start_line - _CONTEXT_LINES)
    last = min(len(lines), quote.end_line + _CONTEXT_LINES)
    excerpt = []
    for number in range(first, last + 1):
        mark = ">" if quote.start_line <= number <= quote.end_line else " "
        excerpt.append(Line(mark, number, lines[number - 1]))
    return excerpt
