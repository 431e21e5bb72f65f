"""Where a run's code is changed and run. Nothing here is recorded: callers make steps of it."""

import asyncio
import re
import shlex
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import cached_property
from pathlib import Path

from rebut.core.errors import InputError
from rebut.core.files import state_folder, storing
from rebut.core.records import Record, digest
from rebut.core.scratch import seat_folder
from rebut.core.secrets import MASK, mask
from rebut.core.settings import CheckSettings, Settings
from rebut.core.text import counted
from rebut.sandbox.job import Exit, Job, Place
from rebut.sandbox.running import import_path, run_job
from rebut.sandbox.toolchain import toolchain_for
from rebut.sandbox.walls import find_sandbox
from rebut.workspace.project import Privacy
from rebut.workspace.reports import is_report
from rebut.workspace.snapshot import Snapshot, Snapshots
from rebut.workspace.sources import Sources
from rebut.workspace.trees import SUBMODULE, Repository
from rebut.workspace.veil import Unveiled, Veil
from rebut.workspace.worktree import Standing, Worktree, check_out, standing_of

UNSANDBOXED = "Or pass --allow-unsandboxed, to run code that a model wrote with all of your access."
SHOWN_CHARS = 6000


class Terms(Record):
    """On what terms a run may run commands."""

    start: str
    """The commit that gives the rest of the repository, when the project is one folder of it."""
    checks: dict[str, CheckSettings]
    unsandboxed: bool = False
    """The user's consent, for a machine that has no sandbox."""


class Workshop:
    def __init__(self, root: Path, run_id: str, settings: Settings, snapshot_of: Callable[[str], Snapshot]) -> None:
        self._root, self._run_id, self._settings = root, run_id, settings
        self.snapshot_of = snapshot_of
        # Checks share ports and caches, and the cores.
        self._one_at_a_time = asyncio.Lock()

    @cached_property
    def repository(self) -> Repository:
        return Repository(self._root)

    @cached_property
    def veil(self) -> Veil:
        return Veil(self.repository, self.snapshot_of)

    @cached_property
    def worktree(self) -> Worktree:
        return Worktree(self.veil, self._run_id)

    def keep(self, tree: str, name: str = "work") -> str:
        self.repository.keep(tree, f"refs/rebut/{self._run_id}-{name}")
        return tree

    def collect(self, tree: str, shown: str) -> Unveiled:
        collected = self.worktree.collect(tree, shown, self._borrowed(self._root))
        self.keep(collected.tree)
        return collected

    def standing(self) -> Standing:
        now, reports = standing_of(self.repository), self._settings.paths.reports
        return Standing(head=now.head, files={k: v for k, v in now.files.items() if not is_report(k, reports)})

    def is_still(self, tree: str) -> bool:
        """Whether the user's files are as `tree` has them, Rebut's own reports aside."""
        with closing(Snapshots(self._root)) as snapshots:
            now = self.repository.tree_of(snapshots.pin(Sources()).commit)
        return all(is_report(each.path, self._settings.paths.reports) for each in self.repository.deltas(tree, now))

    @staticmethod
    def may_run(terms: Terms) -> bool:
        return terms.unsandboxed or bool(find_sandbox()[0])

    async def check(self, terms: Terms, tree: str, check: CheckSettings) -> Exit:
        """On a clean checkout of `tree`."""
        async with self._one_at_a_time, self._scratch() as scratch:
            repository, copy = self.repository, scratch / "tree"
            await asyncio.to_thread(lambda: check_out(repository, repository.whole(terms.start, tree), copy))
            place = await asyncio.to_thread(self._place, copy, repository.top, scratch, terms, [check])
            folder = repository.prefix + (check.folder or "")
            for command in filter(None, (check.setup, check.command)):
                done = await self._run(terms, tree, place, Job(command, check.timeout, folder, check.env, check.ports))
                if done.code != 0 and command is check.setup:
                    return Exit(126, f"{done.output}\nThe set-up command failed: {command}")
            return done

    async def command(self, terms: Terms, tree: str, command: str) -> tuple[Exit, Unveiled]:
        """In the worktree, with whatever any check is allowed."""
        checks = list(terms.checks.values())
        allowed = self.allowance(terms, command)
        async with self._one_at_a_time, self._scratch() as scratch:
            shown = await asyncio.to_thread(self.worktree.lay_out, tree)
            place = await asyncio.to_thread(self._place, self.worktree.folder, self._root, scratch, terms, checks)
            done = await self._run(terms, tree, place, Job(command, allowed.timeout, "", allowed.env, allowed.ports))
            return done, await asyncio.to_thread(self.collect, tree, shown)

    @staticmethod
    def allowance(terms: Terms, command: str) -> CheckSettings:
        """A model's command, on the terms of all the checks together."""
        checks = list(terms.checks.values())
        return CheckSettings(
            command=command,
            env={name: value for check in checks for name, value in check.env.items()},
            ports=[port for check in checks for port in check.ports],
            caches=[cache for check in checks for cache in check.caches],
            timeout=max((check.timeout for check in checks), default=120),
        )

    def import_path(self, terms: Terms) -> str:
        place = self._place(self.worktree.folder, self._root, self.worktree.folder, terms, [])
        return import_path(place, toolchain_for(place, Job(" ".join(c.command for c in terms.checks.values()), 0)))

    async def _run(self, terms: Terms, tree: str, place: Place, job: Job) -> Exit:
        sandbox, lacking = await asyncio.to_thread(find_sandbox)
        if lacking and not terms.unsandboxed:
            raise InputError(lacking, "Then resume the run.")
        done = await run_job(place, job, sandbox)
        output = done.output
        secrets = [value for name, value in job.variables.items() if mask(f"{name}={value}") != f"{name}={value}"]
        for word in await asyncio.to_thread(self.veil.withheld_words, tree, output) + secrets:
            output = output.replace(word, MASK)
        return Exit(done.code, output + f"\nStopped after {job.seconds:g} s." * (done.code is None))

    @asynccontextmanager
    async def _scratch(self) -> AsyncIterator[Path]:
        with storing("A temporary folder"):
            made = seat_folder()
        with made:
            yield Path(made.name).resolve()

    def _place(self, copy: Path, original: Path, scratch: Path, terms: Terms, checks: list[CheckSettings]) -> Place:
        caches = {}
        for cache in (cache for check in checks for cache in check.caches):
            given = Path(cache).expanduser()
            # A cache inside the project is Rebut's own, so that the user's build folder is never written to.
            real = given if given.is_absolute() else state_folder(self._root) / "caches" / digest(cache)[:12]
            caches[self._root / given] = real
        given_paths = [Path(each).expanduser() for each in self._settings.sandbox.readable]
        readable = [each for each in given_paths if each.is_absolute()]
        for check in terms.checks.values():
            with suppress(ValueError):
                programs = [Path(word) for word in shlex.split(f"{check.setup} {check.command}") if word[:1] == "/"]
                readable += [
                    each.parent if each.parent.name == "bin" else each for each in programs if shutil.which(each)
                ]
        return Place(copy, original, scratch, self._borrowed(original), readable, caches, self._withheld_in_submodules)

    @cached_property
    def _dependencies(self) -> list[Path]:
        git, top = self.repository.git, self.repository.top
        untracked = [top / each for each in git.entries("ls-files", "--others", "--directory") if each.endswith("/")]
        # A folder with nothing tracked in it is listed in place of what it holds.
        untracked += [each / name for each in untracked for name in ("node_modules", ".venv")]
        found = [each for each in untracked if each.name == "node_modules" or (each / "pyvenv.cfg").is_file()]
        found += self._submodules
        found += [self._root / each for each in self._settings.sandbox.readable if not re.match(r"[~/\\]|\w:", each)]
        return [each for each in found if each.exists() and not set(each.parents) & set(found)]

    @cached_property
    def _submodules(self) -> list[Path]:
        staged = self.repository.git.entries("ls-files", "--stage")
        return [self.repository.top / entry.partition("\t")[2] for entry in staged if entry.startswith(SUBMODULE)]

    @cached_property
    def _withheld_in_submodules(self) -> list[Path]:
        return [path for folder in self._submodules for path in Privacy(self._root).withheld_in(folder)]

    def _borrowed(self, original: Path) -> list[str]:
        return [each.relative_to(original).as_posix() for each in self._dependencies if original in each.parents]


def excerpt(output: str, most: int = SHOWN_CHARS) -> str:
    """The start and the end, where tools say what failed and why."""
    lines = [line for line in output.strip().split("\n") if not line.startswith("PASSED ")]
    text = "\n".join(line[:500] for line in lines)
    if len(text) > 4 * most:
        text = f"{text[: 2 * most]}\n{text[-2 * most :]}"
    if len(text := mask(text)) <= most:
        return text
    head, tail = text[: most // 3].rpartition("\n")[0], text[-2 * most // 3 :].partition("\n")[2]
    left_out = max(1, len(lines) - head.count("\n") - tail.count("\n") - 2)
    return f"{head}\n[{counted(left_out, 'line')} left out]\n{tail}"
