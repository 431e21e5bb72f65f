"""Finds the change that a review is about: uncommitted work, a branch, a pull request, a diff file, or whole files."""

import posixpath
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from rebut.api.inputs import read_file_argument
from rebut.artifacts.reports import is_report
from rebut.core.errors import InputError
from rebut.protocols.review.models import Change
from rebut.repo.diffs import FileChange, compare_deltas
from rebut.repo.git import Git
from rebut.repo.patch_file import as_written, can_apply, privacy_for, trees_around
from rebut.repo.project import IGNORE_FILE, is_under
from rebut.repo.snapshots.snapshot import Snapshot, SnapshotStore
from rebut.repo.snapshots.sources import Sources
from rebut.repo.tree_privacy import edits_rules_over_own_files, hides_more
from rebut.repo.trees import Delta, Repository, TreeEntry
from rebut.repo.unified_diff import PatchedFile, parse_unified_diff
from rebut.repo.unread_changes import unread_edits, unread_new_files, whole_files
from rebut.text.encoding import decode, read_text
from rebut.text.strings import listed

MAX_CHANGE_BYTES = 10_000_000
_MOST_PATHS_COMPARED = 10


@dataclass(frozen=True, kw_only=True)
class BaseBranch:
    """The branch that `--base` names, or that a pull request is for."""

    name: str
    tip: str
    """Its own latest commit."""
    merge_base: str
    """The commit at which the change left it."""
    head: str = ""
    """A pull request's head. Without one, the change ends at the working tree."""


def find_base_branch(root: Path, name: str) -> BaseBranch:
    repository = Repository(root)
    tip = repository.require_commit(name)
    merge_base = repository.git.try_line("merge-base", tip, "HEAD")
    if not merge_base:
        is_shallow = repository.git.try_line("rev-parse", "--is-shallow-repository") == "true"
        fetch = "git fetch --unshallow origin" if is_shallow else f"git fetch origin {name.removeprefix('origin/')}"
        raise InputError(f"HEAD and {name} have no commit in common here, so the change is not known.", f"Run: {fetch}")
    return BaseBranch(name=name, tip=tip, merge_base=merge_base)


def read_project_file(root: Path, name: str, *, commit: str | None = None) -> str:
    """A file's text in `commit`, or else on disk. It is empty if there is no such file."""
    if not commit:
        return read_text(root / name) if (root / name).is_file() else ""
    repository = Repository(root)
    entry = repository.items(repository.tree_of(commit)).get(name)
    if entry is None:
        return ""
    return decode(repository.read(entry)) or ""


def find_change(
    root: Path, *, paths: list[str], base: BaseBranch | None, diff: str | Path | None, reports_folder: str
) -> Change:
    """The change to review, narrowed to `paths`, and without Rebut's own reports."""
    change = _read_change(root, paths=paths, base=base, diff=diff)
    for path in paths:
        if not _exists(root, path, base) and not any(
            _is_in([path], file.path, file.moved_from) for file in change.files
        ):
            raise InputError(f"{path} does not exist, and is not in the change.", "Check the path.")
    files = [file for file in change.files if not is_report(file.path, reports_folder)]
    if sum(len(line.text) for file in files for line in file.lines) > MAX_CHANGE_BYTES:
        raise InputError(f"The change has more than {MAX_CHANGE_BYTES:,} characters.", "Name the paths to review.")
    return change.model_copy(update={"files": files, "only": paths})


def _exists(root: Path, path: str, base: BaseBranch | None) -> bool:
    if base and base.head:
        repository = Repository(root)
        return any(is_under(name, [path]) for name in repository.items(repository.tree_of(base.head)))
    return (root / path).exists()


def _is_in(paths: list[str], *names: str) -> bool:
    """Whether a file is among `paths` by its old name or its new one. Ask before a hidden file loses its name."""
    return any(is_under(name, paths) for name in names if name)


def _read_change(root: Path, *, paths: list[str], base: BaseBranch | None, diff: str | Path | None) -> Change:
    if base and base.head:
        return _change_of_pull_request(Repository(root, rules_from=(base.tip, base.head)), base, paths)
    works_without_git = bool(paths or diff)
    repository = None
    if Git(root).is_repository or not works_without_git:
        # Outside git, this raises an error that says so.
        repository = Repository(root, rules_from=(base.tip,) if base else ())
    with closing(SnapshotStore(root)) as snapshots:
        if paths and not base and not diff:
            pinned = snapshots.pin(Sources())
            files = _whole_files(snapshots.open(pinned), paths)
            tree = repository.tree_of(pinned.commit) if repository else ""
            return Change(files=files, after=tree, commit=pinned.commit or "")
        commit, left_out = snapshots.commit_working_tree() if repository else ("", {})
    current_tree = repository.tree_of(commit) if repository else ""
    if diff:
        change = _change_in_diff(root, diff, repository, current_tree, paths)
    else:
        assert repository is not None
        change = _change_since(base, repository, left_out, current_tree, paths)
    return change.model_copy(update={"commit": commit})


def _change_in_diff(
    root: Path, diff: str | Path, repository: Repository | None, current_tree: str, paths: list[str]
) -> Change:
    """A diff that fits the project gets the trees on either side of it. Any other is reviewed as it is written."""
    name, text = read_file_argument(root, diff, flag="--diff", limit=MAX_CHANGE_BYTES)
    patch = parse_unified_diff(text, name)
    privacy = privacy_for(root, patch)
    applicable = [file for file in patch if can_apply(file, privacy)]
    change = _applied(repository, current_tree, applicable, paths) if repository and applicable else None
    rest = [file for file in patch if not can_apply(file, privacy)] if change else patch
    if change and repository:
        rest = [_in_project(file, repository.prefix) for file in rest]
    change = change or Change(files=[])
    files = change.files + as_written([file for file in rest if _is_in(paths, file.new_path, file.old_path)], privacy)
    hides_itself = _has_ignore_file(file.new_path for file in patch) and _has_hidden_file(files)
    return change.model_copy(update={"files": files, "hides_itself": hides_itself})


def _applied(repository: Repository, current_tree: str, patch: list[PatchedFile], paths: list[str]) -> Change | None:
    """The change that the patch makes to the project. None if it does not fit."""
    has_lines = any(file.hunks for file in patch)
    for before, after in trees_around(repository, current_tree, patch):
        deltas = repository.deltas(before, after, renames=True)
        compared = compare_deltas(repository, deltas, before=before)
        # A patch of only indentation or modes fits the wrong way round too, and then changes nothing.
        if not compared or (has_lines and not any(file.lines or file.unread for file in compared)):
            continue
        files = [file for delta, file in zip(deltas, compared, strict=True) if _is_delta_in(paths, delta)]
        return Change(files=files, before=before, after=after, base_commit=_commit_before(repository, compared, after))
    return None


def _is_delta_in(paths: list[str], delta: Delta) -> bool:
    return _is_in(paths, delta.path, delta.moved_from)


def _in_project(file: PatchedFile, prefix: str) -> PatchedFile:
    """The file with paths from the project's folder, where the patch's start at the repository's top."""
    return replace(file, old_path=file.old_path.removeprefix(prefix), new_path=file.new_path.removeprefix(prefix))


def _commit_before(repository: Repository, files: list[FileChange], after: str) -> str:
    """If a diff has been committed already, the commit before it, so that reviewers do not see its messages."""
    paths = [file.path for file in files if not file.unread][:_MOST_PATHS_COMPARED]
    head = repository.find("HEAD")
    if (
        not head
        or not paths
        or _entries(repository, repository.tree_of(head), paths) != _entries(repository, after, paths)
    ):
        return ""
    # It may have been made in several commits. The one before the last to touch each file is before most of them.
    newest = ("rev-list", "-1", "--first-parent", head, "--")
    last_touched = [repository.git.try_line(*newest, f":(literal){path}") for path in paths]
    earliest = repository.git.try_line("merge-base", "--octopus", *filter(None, last_touched))
    return repository.find(f"{earliest}^") or ""


def _entries(repository: Repository, tree: str, paths: list[str]) -> list[TreeEntry | None]:
    items = repository.items(tree)
    return [items.get(path) for path in paths]


def _whole_files(snapshot: Snapshot, paths: list[str]) -> list[FileChange]:
    files = whole_files(snapshot, paths)
    if all(file.unread for file in files):
        raise InputError(
            f"There is nothing readable in {listed(paths)}.", "It may be missing, ignored, binary or hidden."
        )
    return files


def _change_of_pull_request(repository: Repository, base: BaseBranch, paths: list[str]) -> Change:
    """The change from the merge base to the head, which owes nothing to the user's checkout."""
    before = repository.tree_of(base.merge_base)
    after = repository.tree_of(base.head)
    deltas = [delta for delta in repository.deltas(before, after, renames=True) if _is_delta_in(paths, delta)]
    return Change(
        files=compare_deltas(repository, deltas, before=before),
        before=before,
        after=after,
        commit=base.head,
        base_commit=base.merge_base,
        hides_itself=hides_more(repository, base.head, than=[base.merge_base, base.tip]),
    )


def _change_since(
    base: BaseBranch | None, repository: Repository, left_out: dict[str, str], current_tree: str, paths: list[str]
) -> Change:
    """The change since the merge base, or else since HEAD."""
    commit = base.merge_base if base else repository.find("HEAD")
    before = repository.tree_of(commit)
    deltas = repository.deltas(before, current_tree, renames=True)
    files = compare_deltas(repository, [delta for delta in deltas if _is_delta_in(paths, delta)], before=before)
    unread = unread_new_files(left_out) | unread_edits(repository)
    compared = {delta.path for delta in deltas}
    files += [file for path, file in unread.items() if path not in compared and is_under(path, paths)]
    hides_itself = False
    if base and _has_hidden_file(files):
        # If git ignores the project's own, it is no part of the work, but it is not the base's either.
        rules_before = read_project_file(repository.root, IGNORE_FILE, commit=base.merge_base)
        are_new_rules = rules_before != read_project_file(repository.root, IGNORE_FILE)
        hides_itself = are_new_rules or edits_rules_over_own_files(repository, base.merge_base)
    return Change(files=files, before=before, after=current_tree, base_commit=commit or "", hides_itself=hides_itself)


def _has_ignore_file(paths: Iterable[str]) -> bool:
    return any(posixpath.basename(path) == IGNORE_FILE for path in paths)


def _has_hidden_file(files: list[FileChange]) -> bool:
    return any(file.unread == IGNORE_FILE for file in files)
