"""Decides which of the user's folders a command may use, which depends on who wrote it."""

import shlex
from functools import cached_property
from pathlib import Path

from rebut.checks.copies import Copy
from rebut.checks.covers import CoverFinder
from rebut.checks.workspace import Workspace
from rebut.core.records import digest
from rebut.core.settings import CheckSettings, SandboxSettings
from rebut.process.programs import find_program
from rebut.sandbox.cache_layers import CacheLayer, open_layer
from rebut.sandbox.isolation import find_sandbox
from rebut.sandbox.job import JobFolders, Needs, OuterCopy, Purpose
from rebut.sandbox.tool_caches import ToolCache, open_tool_layer
from rebut.sandbox.view import overlaps


class Lender:
    """Gives a run's commands their dependencies, their caches, and the paths that the settings make readable."""

    def __init__(self, workspace: Workspace, settings: SandboxSettings) -> None:
        self._workspace = workspace
        self._settings = settings

    @cached_property
    def _covers(self) -> CoverFinder:
        return CoverFinder(self._workspace)

    def folders_for(
        self,
        purpose: Purpose,
        *,
        copy: Copy,
        scratch: Path,
        checks: list[CheckSettings],
        needs: Needs,
        around: Copy | None = None,
    ) -> JobFolders:
        """`checks` are the user's. `around` has the rest of the repository, for a `copy` of the project alone."""
        workspace = self._workspace
        configured = [Path(path).expanduser() for path in self._settings.readable]
        readable = [path for path in configured if path.is_absolute()]
        for check in checks:
            readable += _programs_named_by_path(check)
        if workspace.future:
            readable = [path for path in readable if not overlaps(path.resolve(), workspace.future.folders)]
        readable += [laid_out.objects for laid_out in (copy, around) if laid_out and laid_out.objects]
        return JobFolders(
            copy=copy.folder,
            original=workspace.top if copy.prefix else workspace.root,
            scratch=scratch,
            private=workspace.private_folders,
            covers=self._covers.for_check if purpose == "checks" else self._covers.for_model,
            borrowed=workspace.dependencies if copy.prefix or around else workspace.project_dependencies,
            readable=readable,
            prefix=copy.prefix,
            around=OuterCopy(around.folder, workspace.top) if around else None,
            caches=self._layers(purpose, needs),
            future=workspace.future,
        )

    def _layers(self, purpose: Purpose, needs: Needs) -> dict[Path, CacheLayer]:
        """A check finds a folder that the user names whole. A model would find it empty, so it gets the toolchain's."""
        named = [self._workspace.root / Path(cache).expanduser() for cache in needs.caches]
        tool_caches = [cache for cache in needs.tool_caches if purpose != "checks" or cache.path not in named]
        layers = {cache.path: self._tool_layer(purpose, cache) for cache in tool_caches}
        return layers | {path: self._layer(purpose, path) for path in named if path not in layers}

    def _tool_layer(self, purpose: Purpose, cache: ToolCache) -> CacheLayer:
        home = self._workspace.cache_folder / purpose / digest(f"tool {cache.key} {cache.path}")[:12]
        sandbox, _ = find_sandbox()
        return open_tool_layer(home, cache, sandbox=sandbox)

    def _layer(self, purpose: Purpose, cache: Path) -> CacheLayer:
        """Each run and each purpose has a layer of its own, so that none can poison another's results."""
        home = self._workspace.cache_folder / purpose / digest(str(cache))[:12]
        sandbox, _ = find_sandbox()
        return open_layer(home, seed=cache if self._may_see(purpose, cache) else None, sandbox=sandbox)

    def _may_see(self, purpose: Purpose, cache: Path) -> bool:
        """Whether the layer begins with what the user's own folder holds."""
        root = self._workspace.root
        if cache.is_relative_to(root):
            # A stranger's change could make it a link to anywhere, and a fleet's client could name Rebut's records.
            is_a_build_folder = cache.resolve() == cache and ".rebut" not in cache.relative_to(root).as_posix().lower()
            # It holds what was built from the unmasked files.
            return is_a_build_folder and purpose == "checks"
        return purpose == "checks" or not overlaps(cache.resolve(), self._workspace.private_folders)


def _programs_named_by_path(check: CheckSettings) -> list[Path]:
    """The programs that a check names by an absolute path. One in a `bin` folder brings that whole folder."""
    try:
        words = shlex.split(f"{check.setup} {check.command}")
        programs = [Path(word) for word in words if word.startswith("/") and find_program(word)]
    except ValueError:
        return []
    return [program.parent if program.parent.name == "bin" else program for program in programs]
