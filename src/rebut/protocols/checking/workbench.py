"""A branch on which code is delivered, with the checks as they stood before any work."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from pydantic import Field

from rebut.core.errors import InputError
from rebut.core.records import Record
from rebut.core.settings import CheckSettings
from rebut.core.text import one_line, slug
from rebut.engine.protocol import Brief
from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.engine.workshop import UNSANDBOXED, Terms, Workshop
from rebut.protocols.checking.detection import detect
from rebut.protocols.checking.results import CheckResult, CheckRun, cannot_run, judged, read_run, told_apart
from rebut.render.templates import render
from rebut.sandbox.walls import find_sandbox


class CodeBrief(Brief):
    checks: list[str] = Field(default=[])
    """From --check. They take the place of those in settings."""
    base: str = ""
    """A commit to start from, in place of the snapshot."""
    unsandboxed: bool = False
    detect_checks: bool = True

    @property
    def git_objects(self) -> list[str]:
        return [self.base]

    @property
    def query(self) -> str:
        """A request may say no more than "follow the plan"."""
        return " ".join([super().query, *(text[:2000] for text in list(self.sources.context.values())[:3])])


class _Start(Record):
    commit: str
    tree: str
    branch: str


class _Consent(Record):
    choice: Literal["approve", "decline"]


@dataclass
class Workbench:
    terms: Terms
    branch: str
    first_tree: str
    baseline: list[CheckRun]
    commit: str
    tree: str
    """The last submission's."""
    _checked: dict[str, list[CheckRun]] = field(default_factory=dict)

    @property
    def already_failing(self) -> list[str]:
        return [test for check in self.baseline for test in told_apart(check)]

    async def check(self, run: Run, name: str, tree: str, excused: list[str]) -> list[CheckResult]:
        if tree != self.first_tree and tree not in self._checked:
            self._checked[tree] = await _run_all(run, name, self.terms, tree)
        runs = self._checked.get(tree, self.baseline)
        return [judged(before, after, excused) for before, after in zip(self.baseline, runs, strict=True)]

    async def submit(self, run: Run, name: str, tree: str, message: str) -> None:
        def commit(shop: Workshop) -> str:
            return shop.repository.commit(self.commit, tree, message, f"refs/heads/{self.branch}")

        if tree != self.tree:
            self.commit, self.tree = await run.in_workshop(name, [self.commit, tree], str, commit), tree


async def open_workbench(run: Run, brief: CodeBrief) -> Workbench:
    pinned = await run.pin()
    start = await run.in_workshop("start", None, _Start, partial(_start, run.id, brief, pinned.commit or ""))
    terms = Terms(start=start.commit, checks=await _checks(run.at(start.tree), brief), unsandboxed=brief.unsandboxed)
    lacking = await run.step("sandbox", None, str, lambda: find_sandbox()[1])
    if lacking and brief.unsandboxed:
        await run.warn("Code that a model wrote was run with no sandbox, as --allow-unsandboxed permits.")
    if not terms.checks:
        await run.warn("There are no checks, so nothing was tested. Name one with --check.")
    words = await run.at(start.tree).read("names", None, str, lambda files: " ".join(_top_names(list(files.files))))
    baseline = await _run_all(run, "baseline", terms, start.tree, f"{words} {brief.query}")
    return Workbench(terms, start.branch, start.tree, baseline, start.commit, start.tree)


def _top_names(paths: list[str]) -> list[str]:
    return sorted({part for path in paths if path.endswith(".py") for part in path.split("/")[:3]})[:2000]


def _start(run_id: str, brief: CodeBrief, snapshot: str, shop: Workshop) -> _Start:
    repository = shop.repository
    head = repository.find("HEAD")
    is_clean = head and repository.tree_of(head) == repository.tree_of(snapshot)
    commit = brief.base or (head if head and is_clean else snapshot)
    # A branch called `rebut` leaves no room for a folder of that name.
    joint = "-" if repository.find("refs/heads/rebut") else "/"
    return _Start(
        commit=commit, tree=repository.tree_of(commit), branch=f"rebut{joint}{slug(brief.request, 32)}-{run_id}"
    )


async def _checks(run: Run, brief: CodeBrief) -> dict[str, CheckSettings]:
    known = run.settings.checks
    if brief.checks or known or not brief.detect_checks:
        return {one_line(each, 80): known.get(each) or CheckSettings(command=each) for each in brief.checks} or known
    found = await run.read("checks/detect", None, dict[str, str], detect)
    if found and (not run.yes or run.has_answer("checks")):
        prompt = render("protocols/checking/confirm.md", commands=list(found.values()))
        if (await run.ask_user("checks", "approval", prompt, Shape.of(_Consent), found)).choice == "decline":
            return {}
    elif found:
        await run.warn(f"Nobody was asked about the checks that were detected: {'; '.join(found.values())}.")
    return {name: CheckSettings(command=command) for name, command in found.items()}


async def _run_all(run: Run, name: str, terms: Terms, tree: str, known_words: str = "") -> list[CheckRun]:
    """Given `known_words`, a check that cannot run at all stops the run. That is not recorded, so it is tried again."""

    async def one(label: str, shop: Workshop) -> CheckRun:
        if not shop.may_run(terms):
            raise InputError(find_sandbox()[1], UNSANDBOXED)
        check = terms.checks[label]
        ran = read_run(label, check.command, await shop.check(terms, tree, check))
        if known_words and cannot_run(ran, known_words):
            raise InputError(
                f"The check `{one_line(check.command, 100)}` cannot run, so no model was called: "
                f"{one_line(ran.output[-400:])}",
                "Checks have no network, and only the files that git has. Install what is missing and resume, or "
                "start again with another --check, or with its path under [sandbox] readable.",
            )
        return ran

    return [
        await run.running(f"{name}/{number}", [tree, check], CheckRun, f"Running {label}", partial(one, label))
        for number, (label, check) in enumerate(terms.checks.items(), 1)
    ]
