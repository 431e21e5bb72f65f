"""The branch on which a run delivers code, and the checks that each submission to it must pass."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from pydantic import Field

from rebut.checks.commands import UNSANDBOXED_HINT, CommandRunner, ExecutionPolicy
from rebut.checks.detection import detect_checks
from rebut.checks.diagnosis.advice import about_stale_builds, advice_in_a_line, advice_in_full
from rebut.checks.diagnosis.diagnose import run_and_diagnose
from rebut.checks.diagnosis.rules import cannot_run, is_hindered, is_obstructed
from rebut.checks.results import CheckResult, CheckRun, read_run
from rebut.checks.verdicts import judge_check, known_failures, ran_no_test
from rebut.checks.workspace import Workspace
from rebut.context.retrieval import RetrievedContext, retrieve_context
from rebut.core.errors import InputError
from rebut.core.records import Record
from rebut.core.schema import ReplySchema
from rebut.core.settings import CheckSettings, Paths
from rebut.engine.protocol import RunInput
from rebut.engine.run import Run
from rebut.render.templates import render
from rebut.repo.snapshots.snapshot import Snapshot, SnapshotRef, SnapshotStore
from rebut.sandbox.isolation import find_sandbox
from rebut.text.strings import one_line, slug


class CodeInput(RunInput):
    """What every protocol that may change the code is given."""

    checks: list[str] = Field(default=[])
    """From --check. They take the place of those in settings."""
    base: str = ""
    """A commit to start from, in place of the snapshot."""
    unsandboxed: bool = False
    detect_checks: bool = True
    approved_checks: list[str] = Field(default=[])
    """Commands that the user has already agreed to run, should they be detected."""

    @property
    def git_objects(self) -> list[str]:
        return [self.base]

    @property
    def query(self) -> str:
        """What to search for, with the start of the context files: a request may say only "follow the plan"."""
        context_files = list(self.sources.context.values())[:3]
        return " ".join([super().query] + [text[:2000] for text in context_files])

    def first_context(self, snapshots: SnapshotStore, pinned: SnapshotRef, paths: Paths) -> RetrievedContext:
        snapshot = snapshots.of_tree(self.base, self.sources) if self.base else snapshots.open(pinned)
        return retrieve_context(snapshot, self.query, self.sources, paths)


class _Start(Record):
    """Where a branch begins, and its name."""

    commit: str
    tree: str
    branch: str


class _Consent(Record):
    """The user's answer on whether to run the checks that were detected."""

    choice: Literal["approve", "decline"]


@dataclass
class WorkBranch:
    """The git branch that a run commits its work to. The user's own branch and files are not touched."""

    policy: ExecutionPolicy
    branch: str
    first_tree: str
    """The project before any work."""
    baseline: list[CheckRun]
    """Each check as it ran on `first_tree`."""
    commit: str
    tree: str
    """The commit and the tree of the last submission."""
    inherited_tip: str = ""
    """The branch's last commit from before Rebut was upgraded. It stays in the branch's history."""
    last_commit: str = ""
    """The commit from --base. History after it is not about the files that the agents work on."""
    _runs_by_tree: dict[str, list[CheckRun]] = field(default_factory=dict)

    @property
    def already_failing(self) -> list[str]:
        """The tests that failed before any work."""
        return [test for check in self.baseline for test in known_failures(check)]

    def reading(self, run: Run, tree: str, *, base: str) -> Run:
        """The same scope, reading the branch at `tree`. If that is not `base`, agents can compare the two."""
        return run.at(tree, base="" if base == tree else base, last_commit=self.last_commit)

    async def check(self, run: Run, name: str, tree: str, excused: list[str]) -> list[CheckResult]:
        """Runs the checks on `tree`, unless that has been done, and judges each against its baseline."""
        if tree != self.first_tree and tree not in self._runs_by_tree:
            self._runs_by_tree[tree] = await _run_checks(run, name, self.policy, tree)
        runs = self._runs_by_tree.get(tree, self.baseline)
        for check_run in runs:
            if check_run.stale_builds:
                await run.warn(about_stale_builds(check_run))
        return [judge_check(before, after, excused) for before, after in zip(self.baseline, runs, strict=True)]

    def runs_on(self, tree: str) -> list[CheckRun]:
        """Each check as it ran on `tree`. Empty if they have not been run on it."""
        return self.baseline if tree == self.first_tree else self._runs_by_tree.get(tree, [])

    async def submit(self, run: Run, name: str, tree: str, message: str) -> None:
        """Commits `tree` to the branch, unless it is there already."""
        if tree != self.tree:
            commit = partial(self._commit, tree=tree, message=message)
            self.commit = await run.project.with_trees(name, [self.commit, tree], str, commit)
            self.tree = tree

    async def go_on_from(self, run: Run, commit: str) -> None:
        """Begins the branch with an earlier run's commits. The baseline stays what it was before those."""

        def begin(workspace: Workspace) -> str:
            workspace.repository.git.output("update-ref", f"refs/heads/{self.branch}", commit)
            return workspace.repository.tree_of(commit)

        self.tree = await run.project.with_trees("earlier/branch", commit, str, begin)
        self.commit = commit

    async def drop_unreplayed_commits(self, run: Run) -> None:
        """Moves the branch back to the last submission. Work that the run now skips may have committed after that."""
        if self.inherited_tip:
            return  # Its commits stay in the history, and `finish` undoes them.
        ref = f"refs/heads/{self.branch}"

        def go_back(workspace: Workspace) -> str:
            if workspace.repository.find(ref):
                workspace.repository.git.output("update-ref", ref, self.commit)
            return self.commit

        await run.project.with_trees("branch", self.commit, str, go_back)

    async def finish(self, run: Run) -> None:
        """Leaves the branch at the last submission. An upgraded run may end on an earlier one than it once made."""
        if not self.inherited_tip:
            return

        def go_back(workspace: Workspace) -> str:
            if self.commit == self.inherited_tip or not self._is_behind(workspace):
                return self.commit
            return self._commit(workspace, tree=self.tree, message="Return to the work that was reviewed\n")

        self.commit = await run.project.with_trees("upgrade/return", [self.commit, self.inherited_tip], str, go_back)

    def _commit(self, workspace: Workspace, *, tree: str, message: str) -> str:
        parent = self.inherited_tip if self._is_behind(workspace) else self.commit
        return workspace.repository.commit(parent, tree, message, f"refs/heads/{self.branch}")

    def _is_behind(self, workspace: Workspace) -> bool:
        """Whether the last submission is already in the history of the branch that an upgraded run inherited."""
        if not self.inherited_tip:
            return False
        git = workspace.repository.git
        return git.try_line("merge-base", "--is-ancestor", self.commit, self.inherited_tip) is not None


async def open_work_branch(run: Run, run_input: CodeInput, *, has_own_tests: bool = False) -> WorkBranch:
    """Chooses where the branch begins and which checks apply, and runs those once before any work.

    `has_own_tests` says that the work is held to some tests besides the checks.
    """
    pinned = await run.project.pin()
    choose_start = partial(_choose_start, run_id=run.id, run_input=run_input, snapshot=pinned.commit or "")
    start = await run.project.with_trees("start", None, _Start, choose_start)
    at_start = run.at(start.tree)
    checks = await _choose_checks(at_start, run_input)
    policy = ExecutionPolicy(start=start.commit, checks=checks, unsandboxed=run_input.unsandboxed)

    why_no_sandbox = await run.step("sandbox", None, str, lambda: find_sandbox()[1])
    if why_no_sandbox and run_input.unsandboxed:
        await run.warn("Code that a model wrote was run with no sandbox, as --allow-unsandboxed permits.")
    if not checks:
        untested = "nothing else" if has_own_tests else "nothing"
        await run.warn(f"There are no checks, so {untested} was tested. Name one with --check.")

    module_names = await at_start.project.read("names", None, str, _python_module_names)
    baseline = await _run_baseline(run, policy, start.tree, request=run_input.query, module_names=module_names)
    return WorkBranch(
        policy=policy,
        branch=start.branch,
        first_tree=start.tree,
        baseline=baseline,
        commit=start.commit,
        tree=start.tree,
        inherited_tip=await _inherited_tip(run, start.branch, start.commit),
        last_commit=run_input.base,
    )


def _choose_start(workspace: Workspace, *, run_id: str, run_input: CodeInput, snapshot: str) -> _Start:
    """The branch begins at --base; or at HEAD, if nothing is uncommitted; or else at the snapshot's commit."""
    repository = workspace.repository
    head = repository.find("HEAD")
    if run_input.base:
        commit = run_input.base
    elif head and repository.tree_of(head) == repository.tree_of(snapshot):
        commit = head
    else:
        commit = snapshot
    # A branch called `rebut` leaves no room for a folder of that name.
    separator = "-" if repository.find("refs/heads/rebut") else "/"
    branch = f"rebut{separator}{slug(run_input.request, 32)}-{run_id}"
    return _Start(commit=commit, tree=repository.tree_of(commit), branch=branch)


async def _choose_checks(run: Run, run_input: CodeInput) -> dict[str, CheckSettings]:
    """The checks, by name: those from --check, or else those in the settings, or else those that can be detected."""
    configured = run.settings.checks
    if run_input.checks:
        return {name: check for given in run_input.checks for name, check in _given_checks(given, configured).items()}
    if configured or not run_input.detect_checks:
        return configured
    detected = await run.project.read("checks/detect", None, dict[str, CheckSettings], detect_checks)
    if all(check.command in run_input.approved_checks for check in detected.values()):
        return detected
    commands = {
        name: f"cd {check.folder} && {check.command}" if check.folder else check.command
        for name, check in detected.items()
    }
    return detected if await _user_allows(run, commands) else {}


def _given_checks(name_or_command: str, configured: dict[str, CheckSettings]) -> dict[str, CheckSettings]:
    """What one --check stands for. Several checks in the settings may run that command, each in its own folder."""
    if name_or_command in configured:
        return {one_line(name_or_command, 80): configured[name_or_command]}
    same = {name: check for name, check in configured.items() if check.command.split() == name_or_command.split()}
    return same or {one_line(name_or_command, 80): CheckSettings(command=name_or_command)}


async def _user_allows(run: Run, detected: dict[str, str]) -> bool:
    """Asks whether the detected commands may be run. With --yes they are, unless the user has already declined."""
    commands = list(detected.values())
    if run.yes and not run.user.has_answered("checks"):
        await run.warn(f"Nobody was asked about the checks that were detected: {'; '.join(commands)}.")
        return True
    prompt = render("protocols/shared/prompts/confirm_checks.md", commands=commands)
    schema = ReplySchema.of(_Consent)
    consent = await run.user.ask("checks", kind="approval", prompt=prompt, schema=schema, inputs=detected)
    return consent.choice == "approve"


def _python_module_names(snapshot: Snapshot) -> str:
    """The names of the project's own Python files and their folders, near the top, as one text."""
    names: set[str] = set()
    for path in snapshot.files:
        if path.endswith(".py"):
            names.update(path.split("/")[:3])
    return " ".join(sorted(names)[:2000])


async def _inherited_tip(run: Run, branch: str, start: str) -> str:
    """The last commit that this run made on the branch before it was upgraded. Empty for any other run."""
    if not run.status.upgraded_to:
        return ""
    made_by_the_run = run.status.recorded_texts()

    def find(workspace: Workspace) -> str:
        # The user may have committed there too, and those commits are not the run's to revert.
        newest_first = workspace.repository.git.try_line("rev-list", f"{start}..refs/heads/{branch}", "--") or ""
        return next((commit for commit in newest_first.split() if commit in made_by_the_run), "")

    return await run.project.with_trees("upgrade/branch", run.status.upgraded_to, str, find)


async def _run_baseline(
    run: Run, policy: ExecutionPolicy, tree: str, *, request: str, module_names: str
) -> list[CheckRun]:
    """Runs each check before any work. One that cannot work stops the run.

    That error is not recorded, so resuming tries the check again.
    """

    async def run_check(label: str, commands: CommandRunner) -> CheckRun:
        check_run = await run_and_diagnose(commands, policy, tree, label)
        if cannot_run(check_run, f"{module_names} {request}") or is_obstructed(check_run, request):
            raise InputError(
                f"The check `{one_line(check_run.command, 100)}` cannot run, so no model was called.",
                advice_in_full(check_run, policy.checks, run.settings),
            )
        return check_run

    baseline = await _as_steps(run, "baseline", policy, tree, run_check)
    for check_run, check in zip(baseline, policy.checks.values(), strict=True):
        if is_hindered(check_run):
            advice = advice_in_a_line(check_run, check, run.settings)
            await run.warn(f"The check {check_run.name} did not pass before the work. {advice}")
        elif ran_no_test(check_run) and not check_run.failed:
            await run.warn(f"The check {check_run.name} ran no test before the work, and cannot pass until one does.")
    return baseline


async def _run_checks(run: Run, name: str, policy: ExecutionPolicy, tree: str) -> list[CheckRun]:
    async def run_check(label: str, commands: CommandRunner) -> CheckRun:
        check = policy.checks[label]
        return read_run(label, check.command, await commands.run_check(policy, tree, check))

    return await _as_steps(run, name, policy, tree, run_check)


async def _as_steps(
    run: Run,
    name: str,
    policy: ExecutionPolicy,
    tree: str,
    run_check: Callable[[str, CommandRunner], Awaitable[CheckRun]],
) -> list[CheckRun]:
    """Calls `run_check` with each check's name, as a step of its own."""

    async def run_if_allowed(label: str, commands: CommandRunner) -> CheckRun:
        if not commands.may_run(policy):
            raise InputError(find_sandbox()[1], UNSANDBOXED_HINT)
        return await run_check(label, commands)

    return [
        await run.project.with_commands(
            f"{name}/{number}", [tree, check], CheckRun, partial(run_if_allowed, label), doing=f"Running {label}"
        )
        for number, (label, check) in enumerate(policy.checks.items(), 1)
    ]
