"""A command to run, and what came of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from rebut.core.settings import SandboxSettings
from rebut.sandbox.cache_layers import CacheLayer
from rebut.sandbox.future import Future
from rebut.sandbox.tool_caches import ToolCache

# What a command finds in place of some paths: other content, or with None nothing that it can read.
Covers = dict[Path, bytes | None]
# Whose command it is: the user's; a model's that is to count as evidence; one in a throwaway copy; an executor's;
# an experiment that a reply cites.
Purpose = Literal["checks", "proofs", "experiments", "work", "cited"]
# In a job's command and variables, these stand for two folders outside the project: for its reports, and with its
# support files.
REPORTS = "@REBUT_REPORTS@"
SUPPORT = "@REBUT_SUPPORT@"


@dataclass(frozen=True)
class OuterCopy:
    """A copy of the repository, to show around a copy of the project that is kept elsewhere. It takes mounts."""

    copy: Path
    original: Path


@dataclass(frozen=True)
class JobFolders:
    """The folders of a job: a copy of the user's folder to run in, and what else it may read and write."""

    copy: Path
    original: Path
    scratch: Path
    """Holds the command's home and temporary folders."""
    private: list[Path]
    """The user's checkout and history, which must stay unseen wherever they are, and by whatever path."""
    covers: Callable[[Path], Covers]
    """Gives what must not be read in a path that is borrowed or readable."""
    borrowed: list[Path] = field(default_factory=list)
    """Read-only: paths in or above the original that git does not have, such as a virtual environment."""
    readable: list[Path] = field(default_factory=list)
    """Read-only: paths elsewhere on the machine that the user's settings name."""
    caches: dict[Path, CacheLayer] = field(default_factory=dict)
    """Writable: the layer behind each path that the command uses."""
    prefix: str = ""
    """The project's path in the copy, with a slash at the end, if that has the rest of the repository too."""
    around: OuterCopy | None = None
    future: Future | None = None
    """In an evaluation, if the original is an old commit of the user's project."""

    @property
    def writable(self) -> list[Path]:
        outer = [self.around.copy] if self.around else []
        return [self.copy, self.scratch, *outer, *(layer.folder for layer in self.caches.values())]


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What an ecosystem's tools need of this machine. None of it may hold a login."""

    variables: dict[str, str] = field(default_factory=dict)
    """A check's own `env` overrides them."""
    programs: list[Path] = field(default_factory=list)
    """Folders to put on the PATH, after the project's own environment and `node_modules`."""
    readable: list[Path] = field(default_factory=list)
    """Read-only, and absolute. One that does not exist is left out."""
    caches: list[str] = field(default_factory=list)
    """As in a check's `caches`: absolute, in `~`, or from the project's root."""
    tool_caches: list[ToolCache] = field(default_factory=list)
    covers: Covers = field(default_factory=dict)
    """The exceptions among what is readable, such as a file of settings that also holds a login."""
    warm_ups: list["Job"] = field(default_factory=list)
    """Commands of Rebut's that fill the caches. Each is run once for a layer, with these needs besides its own."""

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            variables=self.variables | other.variables,
            programs=self.programs + other.programs,
            readable=self.readable + other.readable,
            caches=self.caches + other.caches,
            tool_caches=self.tool_caches + other.tool_caches,
            covers=self.covers | other.covers,
            warm_ups=self.warm_ups + other.warm_ups,
        )


@dataclass(frozen=True)
class Job:
    """A shell command, with its limits and what it is allowed."""

    command: str
    seconds: float
    folder: str = ""
    """Where it runs, relative to the copy."""
    variables: dict[str, str] = field(default_factory=dict)
    ports: list[int] = field(default_factory=list)
    """This machine's ports that it may connect to."""
    limits: SandboxSettings = field(default_factory=SandboxSettings)
    needs: Needs = field(default_factory=Needs)
    support_files: dict[str, bytes] = field(default_factory=dict)
    """What it finds in `SUPPORT`."""
    report_files: list[str] = field(default_factory=list)
    """Globs, from `folder`, for the reports that it writes inside the project."""


@dataclass(frozen=True)
class JobResult:
    """How a job ended, and what it printed."""

    code: int | None
    """None if it was stopped at a limit."""
    output: str
    why_stopped: str = ""
    """A sentence that names the limit. The output ends with it too."""
    passed_limit: str = ""
    """The setting under [sandbox] that stopped it. Empty if it ended by itself, or ran out of time."""
    reports: dict[str, bytes] = field(default_factory=dict)
    """The files that it wrote: those in `REPORTS` by names that begin with that, and any of its `report_files`.

    As in the output, the copy's own path is shortened to a dot.
    """
    reports_were_cut: bool = False
    """Some were left out, for their size or number."""
    secrets: list[str] = field(default_factory=list)
    """Words that are masked in the output, and must be in whatever is taken from the reports."""
    stale_builds: list[str] = field(default_factory=list)
    """The user's generated files that it read, though they were made from other code."""
    seconds: float = field(default=0, compare=False)
    """How long the command took, without the making of its copy."""

    @property
    def ending(self) -> str:
        """How it ended, as a sentence."""
        return self.why_stopped or f"Exit status {self.code}."
