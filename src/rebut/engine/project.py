"""A run's steps on the project: reading its snapshot, making git trees, and running commands."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from rebut.checks.commands import CommandRunner, ExecutionPolicy
from rebut.checks.experiments import known_not_to_repeat, not_run, run_experiment
from rebut.checks.workspace import Workspace
from rebut.context.retrieval import RetrievedContext, retrieve_context
from rebut.core.experiments import Experiment, ProposedExperiment
from rebut.core.results import Evidence, Quote
from rebut.core.seat import ToolCall
from rebut.core.settings import Settings
from rebut.engine.turns.edit_session import EditSession
from rebut.engine.turns.tool_loop import ProjectAccess
from rebut.repo.diffs import FileChange
from rebut.repo.installed import Installed
from rebut.repo.quotes import check_quote
from rebut.repo.snapshots.export import Exports
from rebut.repo.snapshots.snapshot import Snapshot, SnapshotRef, SnapshotStore
from rebut.repo.snapshots.sources import Sources
from rebut.text.strings import one_line
from rebut.tools.base import NOTHING_TRIED, Permissions, ToolContext
from rebut.tools.registry import call_tool

if TYPE_CHECKING:
    from rebut.engine.run import Run

T = TypeVar("T")


class OpenProject:
    """What a run holds open of one project. Its child scopes share it."""

    def __init__(
        self,
        root: Path,
        *,
        run_id: str,
        settings: Settings,
        sources: Sources,
        scope: str = "",
        today: Workspace | None = None,
    ) -> None:
        """`today` is the user's own workspace, if `root` holds an old commit of their project."""
        self.root = root
        self.sources = sources
        self.snapshot_step = f"{scope}snapshot"
        self.snapshots = SnapshotStore(root)
        self.exports = Exports()
        whole_project = partial(self.snapshots.of_tree, sources=Sources(commit=sources.commit, base=sources.base))
        self.workspace = Workspace(root, run_id, settings, whole_project, sources=sources, today=today)
        self.commands = CommandRunner(self.workspace, settings)

    @cached_property
    def why_readers_may_not_run(self) -> str:
        """Empty if they may run commands. Every call asks, and the answer takes a search of the PATH."""
        # Consent to do without a sandbox covers checks and executors. A reader's command could read any hidden file.
        return self.commands.why_agents_may_not_run(unsandboxed=False)

    def open_snapshot(self, ref: SnapshotRef) -> Snapshot:
        return self.snapshots.open(ref, self.sources)

    def export(self, ref: SnapshotRef) -> Path:
        """A folder with a masked, read-only copy of the snapshot."""
        return self.exports.folder_of(self.snapshots, ref, self.sources)

    def close(self) -> None:
        self.commands.close()
        self.exports.remove()
        self.snapshots.close()


@dataclass(frozen=True, kw_only=True)
class ProjectView:
    """Which state of the project a scope reads."""

    tree: str = ""
    """A git tree to read in place of the pinned snapshot."""
    base: str = ""
    """The git tree before the change, in a scope that is about one."""
    last_commit: str = ""
    """The newest commit that agents may see in the history, if not the one that was checked out."""


@dataclass(frozen=True)
class ProjectSteps:
    """`run.project`: what a protocol can do with the project. Each async method is a recorded step."""

    run: "Run"
    _open: OpenProject
    _view: ProjectView

    async def pin(self) -> SnapshotRef:
        """The run's snapshot, which is taken the first time that it is asked for."""

        def take() -> Awaitable[SnapshotRef]:
            pin_snapshot = self._open.snapshots.prepare_pin(self._open.sources, f"refs/rebut/{self.run.id}")
            return asyncio.to_thread(pin_snapshot)

        pinned = await self.run.recorder.step(self._open.snapshot_step, None, SnapshotRef, take)
        if pinned.missed:
            await self.run.warn(f"Not read: {'; '.join(pinned.missed)}.")
        return pinned

    async def read(self, name: str, inputs: Any, returns: type[T], work: Callable[[Snapshot], T]) -> T:
        """A step that looks at the snapshot."""
        ref = await self._current_snapshot()
        return await self.run.step(name, self._with_tree(inputs), returns, lambda: work(self._open.open_snapshot(ref)))

    async def retrieve(self, name: str, query: str) -> RetrievedContext:
        """The project's code that bears on `query`."""

        def retrieve(snapshot: Snapshot) -> RetrievedContext:
            needs_extra = not self.run.caller.seat_pool.can_all_explore()
            paths = self.run.settings.paths
            sources = self._open.sources
            trusted = self._open.snapshots.of_base(sources)
            return retrieve_context(snapshot, query, sources, paths, needs_extra=needs_extra, trusted=trusted)

        return await self.read(name, query, RetrievedContext, retrieve)

    async def divide_change(self, name: str, files: list[FileChange], room: int) -> list[list[FileChange]]:
        """The scope's change, ready to show, in parts of at most `room` tokens."""
        from rebut.context.change import divide_change

        open_base = await self._base_opener()

        def divide(snapshot: Snapshot) -> list[list[FileChange]]:
            base = open_base() if open_base else None
            return divide_change(snapshot, base, files, room, trusted=self._open.snapshots.of_base(self._open.sources))

        return await self.read(name, [files, room], list[list[FileChange]], divide)

    async def retrieve_for_change(self, name: str, part: list[FileChange]) -> RetrievedContext:
        """The project's code that bears on one of those parts."""
        from rebut.context.change import context_for_change

        open_base = await self._base_opener()

        def retrieve(snapshot: Snapshot) -> RetrievedContext:
            base = open_base() if open_base else None
            sources = self._open.sources
            trusted = self._open.snapshots.of_base(sources)
            return context_for_change(snapshot, base, part, sources, self.run.settings.paths, trusted=trusted)

        return await self.read(name, part, RetrievedContext, retrieve)

    async def check_quotes(self, name: str, quotes: list[Quote]) -> list[Evidence]:
        """Each quote, with whether and where the snapshot has it."""
        if not quotes:
            return []

        def check_all(snapshot: Snapshot) -> list[Evidence]:
            installed = Installed(self._open.root, snapshot)
            return [check_quote(snapshot, quote, installed) for quote in quotes]

        return await self.read(name, quotes, list[Evidence], check_all)

    async def may_run_experiments(self, name: str) -> bool:
        """False with --no-run or with no sandbox. The result then says so, even if no seat had tools to miss."""
        why_not = await self.run.step(name, None, str, lambda: self._reader_permissions().why_not_run)
        if why_not:
            await self.run.warn(NOTHING_TRIED.format(reason=why_not))
        return not why_not

    async def run_experiments(
        self, name: str, proposed: list[ProposedExperiment], *, author: str = "", earlier: Sequence[Experiment] = ()
    ) -> list[Experiment]:
        """Runs each in the sandbox, on the state of the project that this scope reads. `author` is the citing role.

        One that is among the `earlier` ones, and did not repeat then, keeps that result.
        """
        if not proposed:
            return []
        current = await self._current_snapshot()
        policy = self._reader_policy(current)

        async def run_one(experiment: ProposedExperiment, commands: CommandRunner) -> Experiment:
            if known := known_not_to_repeat(experiment, earlier):
                return known
            if self.run.caller.time_left() <= 0:
                return not_run(experiment, "The run's deadline had passed.")
            open_snapshot = partial(self._open.open_snapshot, current)
            project = await asyncio.to_thread(commands.project_to_copy, policy, self._view.tree, open_snapshot)
            return await run_experiment(commands, policy, project, experiment)

        experiments = []
        for number, experiment in enumerate(proposed, 1):
            done = await self.with_commands(
                f"{name}/{number}",
                self._with_tree(experiment),
                Experiment,
                partial(run_one, experiment),
                doing=f"Running an experiment: {one_line(experiment.claim, 80)}",
            )
            experiments.append(done.model_copy(update={"author": author}))
        return experiments

    async def in_folder(self, name: str, inputs: Any, returns: type[T], work: Callable[[Path], T]) -> T:
        """A step that is given the project's folder as it is now."""
        return await self.run.step(name, inputs, returns, lambda: work(self._open.root))

    async def with_trees(self, name: str, inputs: Any, returns: type[T], work: Callable[[Workspace], T]) -> T:
        """A step that works on git trees."""
        return await self.run.step(name, inputs, returns, lambda: work(self._open.workspace))

    async def with_commands(
        self, name: str, inputs: Any, returns: type[T], work: Callable[[CommandRunner], Awaitable[T]], *, doing: str
    ) -> T:
        """A step that runs commands, and shows `doing` meanwhile. It is async so that cancelling the run ends them."""

        def begin() -> Awaitable[T]:
            self.run.recorder.report("preparing", doing)
            return work(self._open.commands)

        return await self.run.async_step(name, inputs, returns, begin)

    def edit_session(self, policy: ExecutionPolicy, tree: str) -> EditSession:
        """What a turn needs in order to change the project, starting from `tree`."""
        return EditSession(self.run.recorder, self._open.commands, policy, tree)

    def reader_access(self) -> ProjectAccess:
        """What a turn needs in order to read the project."""
        return ProjectAccess(
            permissions=self._reader_permissions, call_tool=self._call_tool, export=self._export, tree=self._view.tree
        )

    def _reader_permissions(self) -> Permissions:
        return Permissions(why_not_run=self._open.why_readers_may_not_run, has_base=bool(self._view.base))

    def _reader_policy(self, current: SnapshotRef) -> ExecutionPolicy:
        return ExecutionPolicy(start=current.commit or "", checks=self.run.settings.checks)

    async def _call_tool(self, step: str, call: ToolCall) -> str:
        """Makes a reader's tool call, as a step. The name `step` already has the run's scope in it."""
        current = await self._current_snapshot()

        async def work() -> str:
            context = ToolContext(
                permissions=self._reader_permissions(),
                tree=self._view.tree,
                base=await asyncio.to_thread(self._base_to_show),
                last_commit=self._view.last_commit,
                scope=self._open.sources.scope,
                open_snapshot=partial(self._open.open_snapshot, current),
                open_base=await self._base_opener(),
                commands=self._open.commands,
                policy=self._reader_policy(current),
            )
            result = await call_tool(context, call)
            if result.warning:
                await self.run.warn(result.warning)
            return result.text

        return await self.run.recorder.step(step, self._with_tree([call.name, call.arguments]), str, work)

    async def _export(self) -> str:
        return str(await asyncio.to_thread(self._open.export, await self._current_snapshot()))

    async def _current_snapshot(self) -> SnapshotRef:
        pinned = await self.pin()
        return pinned.model_copy(update={"tree": self._view.tree})

    async def _base_opener(self) -> Callable[[], Snapshot] | None:
        """A blocking function that gives the project as it was before the change, if there is a change."""
        if not self._view.base:
            return None
        pinned = await self.pin()
        return lambda: self._open.open_snapshot(pinned.model_copy(update={"tree": self._base_to_show()}))

    def _base_to_show(self) -> str:
        """The git tree before the change, as agents may see it. It blocks."""
        view = self._view
        return self._open.workspace.masker.base_to_show(view.base, view.tree) if view.base else ""

    def _with_tree(self, inputs: Any) -> Any:
        """A reading step's inputs, which include the tree if it is not the pinned one."""
        return [inputs, self._view.tree] if self._view.tree else inputs
