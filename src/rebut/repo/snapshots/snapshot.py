"""The project as it stood when a run started: masked text, to read and to search."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from pathlib import Path

from pydantic import Field

from rebut.core.errors import StorageError
from rebut.core.records import Record, digest, fingerprint
from rebut.repo.git import Git
from rebut.repo.project import IGNORE_FILE, is_under
from rebut.repo.snapshots.blobs import blob_id
from rebut.repo.snapshots.capture import Capture
from rebut.repo.snapshots.contents import Contents
from rebut.repo.snapshots.ranking import Corpus, Match, best_spans, is_searched
from rebut.repo.snapshots.sharing import share_work
from rebut.repo.snapshots.sources import Sources
from rebut.repo.trees import Repository
from rebut.text.patterns import whole_word
from rebut.text.strings import counted, listed, printable


class SnapshotRef(Record):
    """Names a snapshot."""

    manifest: str
    commit: str | None = None
    project: str
    skipped: list[str] = Field(default=[])
    """A line for each reason, naming files."""
    missed: list[str] = Field(default=[])
    """Those of the lines that are about what the user gave with --context or --scope."""
    tree: str = ""
    """A later state of the project, to read in place of the pinned one."""

    @property
    def name(self) -> str:
        return self.tree or self.manifest


class Passage(Record):
    """Some lines of a file, which are consecutive unless it is an outline."""

    path: str
    start_line: int
    text: str
    of_lines: int
    """How many lines the whole file has."""
    outlined: list[int] = Field(default=[])
    """Only in an outline: the number of each of its lines."""
    reason: str = ""
    """Why it is shown, such as "the change calls parse"."""

    @property
    def end_line(self) -> int:
        return self.start_line + self.text.count("\n")


def _take_snapshot(root: Path, contents: Contents, sources: Sources) -> SnapshotRef:
    capture = Capture(root, contents, sources.scope)
    if sources.commit:
        repository = Repository(root, rules_from=sources.rules_from)
        capture.take_tree(repository, repository.tree_of(sources.commit))
        commit: str | None = sources.commit
    else:
        commit = capture.take()
    files = {path: blob for path, blob in capture.files.items() if path not in sources.left_out}
    files |= _store_context_files(contents, sources)
    listing = {
        "files": files,
        "skipped": capture.skipped,
        "inner_repositories": capture.inner_repositories,
        "scope": sources.scope,
    }
    manifest = json.dumps(listing, sort_keys=True)
    name = digest(manifest)
    contents.database.save_manifest(name, manifest)
    skipped = []
    for reason, paths in sorted(capture.skipped.items()):
        if reason == IGNORE_FILE:
            # A file that the user hid is not even named, since records are committed and judges read warnings.
            skipped.append(f"{counted(len(paths), 'file')} that {IGNORE_FILE} hides")
        else:
            skipped.append(f"{reason}: {listed(sorted(paths))}")
    if capture.unopened:
        skipped.append(f"any that are binary among {counted(capture.unopened, 'more file')} of unknown types")
    missed = [
        f"nothing readable in --scope {folder}"
        for folder in sources.scope
        if not any(is_under(path, [folder]) for path in files)
    ]
    if sources.withheld:
        missed.append(f"in --context: {listed(sources.withheld)}")
    project = printable(root.name)
    return SnapshotRef(manifest=name, commit=commit, project=project, skipped=skipped + missed, missed=missed)


def _store_context_files(contents: Contents, sources: Sources) -> dict[str, str]:
    """Stores the texts of --context, and returns the blob of each."""
    given = {name: text.encode() for name, text in sources.context.items()}
    contents.store({blob_id(data): data for data in given.values()})
    return {name: blob_id(data) for name, data in given.items()}


class Snapshot:
    """The project's files at one moment, to read and to search. Each is read and masked only when it is asked for."""

    def __init__(
        self,
        contents: Contents,
        files: dict[str, str],
        skipped: dict[str, list[str]],
        *,
        inner_repositories: Sequence[str] = (),
        scope: Sequence[str] = (),
    ) -> None:
        self.contents = contents
        self.files = files
        """Each file's blob. One may yet turn out to be no text when it is read: see `why_unread`."""
        self.unread: dict[str, str] = {}
        """Why each of the other files was skipped."""
        for reason, paths in skipped.items():
            self.unread |= dict.fromkeys(paths, reason)
        self.scope = list(scope)
        """The folders that --scope confines it to, if any."""
        self._inner_repositories = inner_repositories

    def only(self, paths: set[str]) -> "Snapshot":
        """A snapshot of just these of its files."""
        files = {path: blob for path, blob in self.files.items() if path in paths}
        return Snapshot(self.contents, files, {}, inner_repositories=self._inner_repositories, scope=self.scope)

    def scan(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each path with its masked text in UTF-8, in order and a few at a time. Any that is no text is left out."""
        blobs = ((path, self.files[path]) for path in paths if path in self.files)
        for path, masked in self.contents.read(blobs, self._inner_repositories):
            if not masked.why_unreadable:
                yield path, masked.text

    def texts(self, paths: Iterable[str]) -> dict[str, str]:
        """Many files' texts at once, by path. Any that cannot be read is left out."""
        return {path: text.decode() for path, text in self.scan(paths)}

    def text(self, path: str) -> str:
        """A file's text. It is empty if the file turns out to have none."""
        return self.texts([path]).get(path, "")

    def why_unread(self, path: str) -> str | None:
        """Why a file of the project has no text, if it has none. This reads the file."""
        if path not in self.files:
            return self.unread.get(path)
        [(_, masked)] = self.contents.read([(path, self.files[path])], self._inner_repositories)
        return masked.why_unreadable

    def unread_warning(self, path: str) -> str:
        """What to tell the user if someone needs this path. Empty if it can be read, or is not the project's."""
        reason = self.why_unread(path)
        if reason == IGNORE_FILE:
            return f"Not read: a file that {IGNORE_FILE} hides."
        return f"Not read: {path} ({reason})." if reason else ""

    def files_containing(self, words: Sequence[str]) -> dict[str, set[str]]:
        """For each of `words`, the files in which it stands as a whole word. Ask for all of them in one call."""
        found = self._files_matching([whole_word(word) for word in words])
        return dict(zip(words, found, strict=True))

    def files_matching(self, pattern: str) -> list[str]:
        """The files that match an RE2 pattern, in order."""
        return sorted(self._files_matching([pattern])[0])

    def _files_matching(self, patterns: list[str]) -> list[set[str]]:
        """For each RE2 pattern, the files that match it."""
        holders = self._blobs_matching(patterns)
        return [{path for blob in blobs for path in self._paths_by_blob[blob]} for blobs in holders]

    def _blobs_matching(self, patterns: list[str]) -> list[set[str]]:
        search = partial(self.contents.search, inner_repositories=self._inner_repositories)
        return self.contents.holders.of(patterns, self.files, search)

    @cached_property
    def _paths_by_blob(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path, blob in self.files.items():
            paths.setdefault(blob, []).append(path)
        return paths

    def lines(self, path: str) -> list[str]:
        return self.text(path).rstrip().split("\n")

    def passage(self, path: str, first: int = 1, last: int | None = None) -> Passage:
        """The lines of a file from `first` to `last`, counted from 1."""
        lines = self.lines(path)
        return Passage(path=path, start_line=first, text="\n".join(lines[first - 1 : last]), of_lines=len(lines))

    def resolve(self, cited: str) -> str | None:
        """The file that a model meant. Only the snapshot's own names can come back, so nothing escapes it."""
        path = self._closest_name(cited)
        return None if path is None or self.why_unread(path) else path

    def _closest_name(self, cited: str) -> str | None:
        path = re.sub(r"(?::|#L)\d+(?:[-:]L?\d+)?$", "", cited.strip().strip("`")).replace("\\", "/").removeprefix("./")
        if cited in self.files:
            return cited
        if path in self.files:
            return path
        path = path.lower()
        matches = [name for name in self.files if name.lower() == path or name.lower().endswith(f"/{path}")]
        return matches[0] if len(matches) == 1 else None

    def search(self, query: str, most: int, but: list[str] | None = None) -> list[Passage]:
        """The passages that best match `query`. `but` names folders to omit.

        Functions that it names come first. The rest are ranked by BM25 and words in the path, and spread over files.
        """
        corpus = Corpus(find=partial(self._matches, but=but or []), scan=self.scan, file_count=len(self.files))
        named_files = self._files_named_in(query)[:8]
        spans = best_spans(corpus, query, named_files=named_files, most=most)
        return [self.passage(*span) for span in spans]

    def _matches(self, patterns: list[str], but: list[str]) -> list[Match]:
        """The files that match any of the patterns. Of those with the same content, only the first."""
        indexes: dict[str, list[int]] = {}
        for index, blobs in enumerate(self._blobs_matching(patterns)):
            for blob in blobs:
                indexes.setdefault(blob, []).append(index)
        matches = []
        for blob, found in indexes.items():
            if paths := [path for path in self._paths_by_blob[blob] if is_searched(path, but)]:
                matches.append(Match(path=min(paths), size=self.contents.lengths[blob], patterns=found))
        return sorted(matches)

    def _files_named_in(self, query: str) -> list[str]:
        words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", query)}
        file_names = sorted(word for word in words if "." in word)[:100]
        return [path for path in map(self.resolve, file_names) if path]


class SnapshotStore:
    """Takes and opens a project's snapshots. They share what is known about each blob."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._contents = Contents(root)
        self._opened: dict[str, Snapshot] = {}
        self._tree_snapshots: dict[str, Snapshot] = {}
        self._repository = cache(partial(Repository, root))

    def pin(self, sources: Sources, ref: str | None = None) -> SnapshotRef:
        """Takes a snapshot of the working tree, or of `sources.commit`. In git, `ref` keeps its commit alive."""
        pinned = _take_snapshot(self._root, self._contents, sources)
        return self._keep(pinned, sources, ref) if ref else pinned

    def _keep(self, pinned: SnapshotRef, sources: Sources, ref: str) -> SnapshotRef:
        for name, commit in ((ref, pinned.commit), (f"{ref}-base", sources.base)):
            if commit:
                Git(self._root).output("update-ref", name, commit)
        return pinned

    def commit_working_tree(self) -> tuple[str, dict[str, str]]:
        """The commit that `pin` would make, at less cost; and why each untracked file that it lacks was left out."""
        capture = Capture(self._root, self._contents, scope=[])
        commit = capture.take_commit()
        return commit, {path: reason for reason, paths in capture.skipped.items() for path in paths}

    def prepare_pin(self, sources: Sources, ref: str) -> Callable[[], SnapshotRef]:
        """A function that takes a snapshot, for a thread to call. What it pins is no older than this moment."""
        take = share_work((self._root, fingerprint(sources)), lambda: self.pin(sources))
        return lambda: self._keep(take(), sources, ref)

    def open(self, pinned: SnapshotRef, sources: Sources | None = None) -> Snapshot:
        if pinned.tree:
            return self.of_tree(pinned.tree, sources or Sources())
        if pinned.manifest not in self._opened:
            texts = self._contents.database
            manifest = texts.manifest(pinned.manifest)
            if manifest is None:
                raise StorageError(
                    f"The run's snapshot is missing from {texts.path}.", "Restore it, or start a new run."
                )
            self._opened[pinned.manifest] = Snapshot(self._contents, **json.loads(manifest))
        return self._opened[pinned.manifest]

    def stand_in_for(self, pinned: SnapshotRef, sources: Sources) -> None:
        """Stores these files under the name of a snapshot that was taken of them on another machine."""
        local = self.pin(sources)
        database = self._contents.database
        database.save_manifest(pinned.manifest, database.manifest(local.manifest) or "")

    def of_tree(self, tree: str, sources: Sources) -> Snapshot:
        """A snapshot of a git tree. An executor makes many, so few stay open."""
        key = f"{tree} {sources.scope} {list(sources.context)} {sources.rules_from}"
        snapshot = self._tree_snapshots.get(key)
        if snapshot is None:
            capture = Capture(self._root, self._contents, sources.scope)
            capture.take_tree(self._repository(rules_from=sources.rules_from), tree)
            files = _store_context_files(self._contents, sources) | capture.files
            snapshot = Snapshot(self._contents, files, capture.skipped, scope=sources.scope)
            most_recent = list(self._tree_snapshots.items())[-3:]
            self._tree_snapshots = dict(most_recent) | {key: snapshot}
        return snapshot

    def of_base(self, sources: Sources) -> Snapshot | None:
        """A snapshot of the commit that a change is for, if the sources name one."""
        if not sources.base:
            return None
        return self.of_tree(self._repository(rules_from=sources.rules_from).tree_of(sources.base), sources)

    def close(self) -> None:
        self._contents.close()
