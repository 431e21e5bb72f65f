"""Removes what is outside the journal: caches, what killed processes left, and what removed runs left.

Each step can be repeated, so the next `gc` finishes one that was killed. Whatever is named for a run that the journal
has never had is left alone: it may be a teammate's, another project's or another journal's.
"""

import asyncio
import os
import secrets
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from rebut.artifacts.document_index import INDEX_FOLDER, INDEX_LOCK
from rebut.cleanup.refs import RunRefs
from rebut.cleanup.stored_runs import MANIFEST, MANIFEST_KEY, draft_digest, drafts_by_run
from rebut.core.errors import StorageError
from rebut.core.files import remove_tree, storing
from rebut.core.results import FINISHED
from rebut.journal.removal import RemovedRun, start_marker
from rebut.journal.store import AlreadyOwned, Journal
from rebut.process.scratch import abandoned_folders
from rebut.repo.project import shown_path
from rebut.repo.snapshots.text_store import TextStore
from rebut.repo.worktree import spent_work_folders
from rebut.text.masks import mask

# These belong to no run and have no lock, so only their age tells that their process has gone.
_SCRATCH = (".*.tmp", "drafts/.*.tmp", "work/doctor-*", "work/rerun-*", "caches/doctor-*", "caches/rerun-*")
_SCRATCH_SECONDS = 24 * 3600


class Sweep:
    """One pass over a project, which notes what it removes."""

    def __init__(self, journal: Journal, *, dry_run: bool) -> None:
        self.paths: list[str] = []
        self.refs: list[str] = []
        self.remote_refs: list[str] = []
        self.warnings: list[str] = []
        self.freed_bytes = 0
        self._journal = journal
        self._root = journal.root
        self._state = journal.root / ".rebut"
        self._dry_run = dry_run

    def remove_caches(self) -> None:
        for path in [*self._state.glob("skills-*.json"), *self._state.glob("removing-*"), *abandoned_folders()]:
            self._remove(path)
        for path in [path for pattern in _SCRATCH for path in self._state.glob(pattern)]:
            with suppress(FileNotFoundError):
                if time.time() - path.lstat().st_mtime > _SCRATCH_SECONDS:
                    self._remove(path)
        self._remove_unless_locked(self._state / INDEX_FOLDER, lock=self._state / INDEX_LOCK)
        self._remove_unless_locked(self._state / "apply" / "staging", lock=self._state / "apply" / "lock")

    async def remove_work_folders(self, removed: list[RemovedRun]) -> None:
        """Removes the worktrees and caches of runs that no process has."""
        runs = [run for run in await self._journal.runs() if run.status != "running"]
        is_finished = {run.run_id: run.status in FINISHED for run in runs} | {run.run_id: True for run in removed}
        folders = [folder for kind in ("work", "caches", "cases") for folder in self._state.glob(f"{kind}/*")]
        for run_id in sorted({folder.name.partition("-")[0] for folder in folders} & is_finished.keys()):
            spent = partial(self._spent_folders, run_id, finished=is_finished[run_id])
            sizes = {folder: await asyncio.to_thread(_size_of, folder) for folder in spent()}
            if self._dry_run:
                for folder, size in sizes.items():
                    self._note(folder, size=size)
            elif sizes:
                with suppress(AlreadyOwned):
                    async with self._journal.own(run_id, patience=0):
                        # It may have been resumed meanwhile, and have handed its worktree to the host.
                        for folder in spent():
                            self._set_aside(folder, size=sizes.get(folder, 0))
        if not self._dry_run:
            for folder in self._state.glob("removing-*"):
                await asyncio.to_thread(remove_tree, folder)

    def _spent_folders(self, run_id: str, *, finished: bool) -> list[Path]:
        return [folder for folder in spent_work_folders(self._root, run_id, finished=finished) if folder.exists()]

    def _set_aside(self, folder: Path, *, size: int) -> None:
        """Renaming frees the run at once, and a kill cannot leave it half a worktree to resume in."""
        with storing(folder):
            folder.rename(self._state / f"removing-{secrets.token_hex(6)}")
        self._note(folder, size=size)

    def remove_files_of(self, removed: list[RemovedRun]) -> None:
        drafts = drafts_by_run(self._root)
        for run in removed:
            for draft in drafts.get(run.run_id, []):
                if draft_digest(draft) in run.drafts:
                    self._remove(draft)
            self._remove(self._state / "brought" / run.run_id)
            if not self._dry_run:
                remove_tree(self._state / "locks" / run.run_id)

    def remove_refs_of(self, removed: list[RemovedRun]) -> None:
        """Also removes those of fetched pull requests, which are only a cache."""
        refs = RunRefs(self._root)
        own = [run for run in removed if not self._journal.is_shared or start_marker(self._root, run.run_id).exists()]
        spent_branches = {branch for run in own for branch in run.branches.items()}
        spent = refs.of_pull_requests + [
            ref
            for run in removed
            for ref in refs.of(run.run_id)
            if not ref.is_branch or ((ref.name, ref.target) in spent_branches and not ref.is_checked_out)
        ]
        submitted = {run.run_id for run in own if run.was_submitted}
        try:
            if not self._dry_run:
                refs.delete(spent)
            self.refs = [ref.name for ref in spent]
            on_remote = refs.on_remote(submitted) if submitted else []
            if not self._dry_run:
                refs.delete_on_remote(on_remote)
            self.remote_refs = on_remote
        except StorageError as error:
            self.warnings.append(f"Some refs are left for the next `rebut gc`. {mask(error.without_remedy)}")
            return
        # A marker goes last: while it is here, the run's branch and remote refs are still this clone's to remove.
        if self._journal.is_shared and not self._dry_run:
            for run in own:
                remove_tree(start_marker(self._root, run.run_id))

    async def remove_snapshots_of(self, removed: list[RemovedRun]) -> None:
        """Runs share a snapshot when the files were the same, and snapshots share texts."""
        if not removed or not (self._state / "snapshots.db").exists():
            return
        with closing(TextStore(self._root)) as store:
            unused = store.manifest_names() & {name for run in removed for name in run.manifests}
            if unused:
                with store.shut_to_others():
                    # It may have taken a snapshot that it has not yet recorded.
                    if await self._is_a_run_going():
                        self.warnings.append("A run is going on, so old snapshots are left for the next `rebut gc`.")
                        return
                    unused -= await self._manifests_in_use(but={run.run_id for run in removed})
                    self.freed_bytes += store.remove_manifests(unused, dry_run=self._dry_run)
            if not self._dry_run and not await self._is_a_run_going():
                store.compact()

    async def compact_journal(self) -> None:
        if self._dry_run or self._journal.is_shared:
            return
        # A run would wait for as long as the file takes to rewrite.
        if not await self._is_a_run_going():
            await self._journal.compact()

    async def _is_a_run_going(self) -> bool:
        """In this clone, whether it records in the project's own journal or in the shared one."""
        async with Journal(self._root) as local:
            if any(run.status == "running" for run in await local.runs()):
                return True
        shared = await self._journal.runs() if self._journal.is_shared else []
        return any(run.status == "running" and start_marker(self._root, run.run_id).exists() for run in shared)

    async def _manifests_in_use(self, *, but: set[str]) -> set[str]:
        """`but` are the removed runs, which a dry run has left in the journal."""
        events = [body for run_id, body in await self._journal.bodies_with(MANIFEST_KEY) if run_id not in but]
        if self._journal.is_shared:
            async with Journal(self._root) as local:
                events += [body for _, body in await local.bodies_with(MANIFEST_KEY)]
        return {name for body in events for name in MANIFEST.findall(body)}

    def _remove_unless_locked(self, path: Path, *, lock: Path) -> None:
        if path.exists():
            with storing(lock), suppress(Timeout), FileLock(lock, blocking=False):
                self._remove(path)

    def _remove(self, path: Path) -> None:
        if not os.path.lexists(path):
            return
        size = _size_of(path)
        if not self._dry_run:
            remove_tree(path)
            if os.path.lexists(path):
                self.warnings.append(f"{shown_path(path, self._root)} cannot be removed. Check its permissions.")
                return
        self._note(path, size=size)

    def _note(self, path: Path, *, size: int) -> None:
        self.paths.append(shown_path(path, self._root))
        self.freed_bytes += size


def _size_of(path: Path) -> int:
    """The bytes in a file or under a folder. Links are not followed."""
    files = [path]
    if path.is_dir() and not path.is_symlink():
        files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    size = 0
    for file in files:
        with suppress(OSError):
            size += file.lstat().st_size
    return size
