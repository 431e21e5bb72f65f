"""A scope that works on a made-up project, and leaves nothing in the real one but its record."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rebut.checks.workspace import Workspace
from rebut.context.retrieval import RetrievedContext
from rebut.core.envelope import Envelope
from rebut.core.events import CallReplied
from rebut.core.files import remove_tree, storing
from rebut.core.memory import Entry
from rebut.core.schema import ReplyT
from rebut.core.settings import CheckSettings, Paths, ReviewSettings
from rebut.engine.document_writer import DocumentWriter
from rebut.engine.memory import MemorySteps
from rebut.engine.project import OpenProject
from rebut.engine.run import Run
from rebut.engine.turns.batch import Enough, TurnBatch
from rebut.engine.turns.runner import TurnResult
from rebut.engine.turns.turn import Turn
from rebut.engine.user import UserSteps
from rebut.evals.case_repository import make_repository
from rebut.evals.methods import Spent
from rebut.repo.git import Git

Files = Mapping[str, str]


class _NoDocuments(DocumentWriter):
    """Writes no documents."""

    async def _record(self, stage: str, document: str, inputs: Any, write: Callable[[], tuple[str, str]]) -> str:
        return ""

    async def append(self, name: str, path: str, inputs: Any, render: Callable[[], str]) -> None:
        return None

    def check_mailbox(self, path: str) -> bool:
        return True


class _NoMemory(MemorySteps):
    """Recalls nothing from other runs, and leaves them nothing."""

    async def context_for(self, query: str, *, revising: Sequence[str] = ()) -> RetrievedContext:
        return await self.run.project.retrieve("ground", query)

    async def send(self, name: str, envelope: Envelope, *, is_remembered: bool = True) -> None:
        return None

    async def note(self, name: str, entry: Entry, inputs: Any = None) -> str:
        return ""


class _NoAmendments(UserSteps):
    """Ignores requirements that the user changes while recovering, since they would change the case."""

    @property
    def amendments(self) -> list[str]:
        return []


def _unless_a_provider_failed(enough: Enough, bounded: bool, results: dict[str, TurnResult]) -> bool:
    """Whether to go on after a batch of turns. A model's failure is a result. A provider's is not, so the run waits."""
    return all(result.value is not None or _is_the_models_failure(result) for result in results.values())


def _is_the_models_failure(result: TurnResult) -> bool:
    return bool(result.invalid or result.out_of_time or result.too_long)


class EvalScope(Run):
    """The scope of one case, in which a protocol works on the case's own project.

    It shares the run's budget and seats. It remembers nothing, writes no document and asks the user nothing.
    """

    _goes_on = staticmethod(_unless_a_provider_failed)

    def __init__(
        self,
        run: Run,
        name: str,
        *,
        checks: dict[str, CheckSettings],
        review: ReviewSettings | None = None,
        base: str = "",
    ) -> None:
        """`base` is the commit that a change is for, as with `rebut review --base`."""
        # `Run.__init__` begins a whole run, with a budget of its own. This must be a child scope of `run` instead, but
        # of this class, which `within` cannot make. So it takes every attribute of such a child, and replaces four.
        child = run.within(name)
        self.__dict__.update(child.__dict__)
        self.yes = True
        self.delivered = {}
        self.settings = run.settings.model_copy(
            update={"checks": checks, "paths": Paths(), "review": review or ReviewSettings()}
        )
        self._real_project = child._project
        self._sources = self._real_project.sources.model_copy(update={"base": base})
        self._folder = self._real_project.root / ".rebut" / "cases" / f"{self.id}-{name}"
        self._project = self._open(self._folder)

    def _open(self, root: Path, *, today: Workspace | None = None) -> OpenProject:
        return OpenProject(
            root, run_id=self.id, settings=self.settings, sources=self._sources, scope=self.scope, today=today
        )

    @property
    def user(self) -> UserSteps:
        return _NoAmendments(self)

    @property
    def memory(self) -> MemorySteps:
        return _NoMemory(self)

    @property
    def documents(self) -> DocumentWriter:
        return _NoDocuments(self.recorder, self.settings.paths, self.scope)

    async def make_project(self, *, committed: Files, working: Files, doing: str) -> None:
        """Makes a git repository with one commit, and with the `working` files as its uncommitted state."""

        def make(root: Path) -> bool:
            self.recorder.report("noting", doing)
            remove_tree(root)
            with storing(root):
                root.mkdir(parents=True)
            git = Git(root)
            git.output("init", "-q", "--template=")
            _replace_and_stage(git, old={}, new=committed)
            git.output("commit", "-q", "--allow-empty", "-m", "Start")
            _replace_and_stage(git, old=committed, new=working)
            return True

        await self.project.in_folder("files", None, bool, make)

    async def make_project_at(self, commit: str, base: str, *, doing: str) -> None:
        """Makes a repository of the user's `commit` and its ancestors, of which `base` must be one, and no more.

        Call it before making any scope within this one.
        """
        today = self._real_project.workspace

        def make() -> str:
            self.recorder.report("noting", doing)
            make_repository(today, self._folder, commit=commit)
            return today.repository.prefix

        prefix = await self.step("files", [commit, base], str, make)
        self._project.close()
        self._project = self._open(self._folder / prefix, today=today)

    async def remove_project(self) -> None:
        self.close()
        await self.step("cleared", None, type(None), lambda: remove_tree(self._folder))

    async def spent(self, name: str) -> Spent:
        """What this scope has spent so far, recorded as the step `name`."""
        return await self.async_step(name, None, Spent, self._add_up_calls)

    async def _add_up_calls(self) -> Spent:
        history = self.recorder.history
        calls = [call for call in history.endings.values() if call.step.startswith(self.scope)]
        total = Spent()
        for call in calls:
            total += Spent(calls=1, seconds=call.seconds)
            if isinstance(call, CallReplied):
                reply = call.reply
                total += Spent(
                    tokens=reply.input_tokens + reply.output_tokens,
                    input_tokens=reply.input_tokens,
                    output_tokens=reply.output_tokens,
                    cost_usd=reply.cost_usd,
                )
        if host_answers := sum(answer.step.startswith(self.scope) for answer in history.host_answers):
            total += Spent(calls=host_answers, cost_usd=None)
        return total

    async def ask(
        self,
        name: str,
        turns: Sequence[Turn[ReplyT]],
        *,
        enough: Enough | int = 0,
        impact: str = "",
        past_deadline: bool = False,
        among: int = 0,
    ) -> TurnBatch[ReplyT]:
        """As `Run.ask`, but agents can send no messages, and a case that has begun may run past the deadline."""
        impact = "Without it, a method would be marked down for something that was not its model's doing."
        return await super().ask(
            name, [turn.without_messages(turn.step) for turn in turns], impact=impact, past_deadline=True, among=among
        )

    async def warn(self, text: str) -> None:
        """A warning about one case's protocol is not about the evaluation, so it is dropped."""


def _replace_and_stage(git: Git, *, old: Files, new: Files) -> None:
    with storing(git.folder):
        for name in {path.partition("/")[0] for path in old}:
            remove_tree(git.folder / name)
        for path, text in new.items():
            (git.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (git.folder / path).write_bytes(text.encode())
    keep_line_endings = ("-c", "core.autocrlf=false")
    paths = ("--", ".", ":!.rebut")
    git.output(*keep_line_endings, "add", "--all", "--force", *paths)
