"""One commit case: each method reviews the commit, and only then is its fix read and their findings marked."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from rebut.checks.commands import ExecutionPolicy
from rebut.checks.workspace import Workspace
from rebut.engine.run import Run
from rebut.evals import lone_agent
from rebut.evals.case_runners import UnusableCase
from rebut.evals.cases import Commit
from rebut.evals.commits.known_bug import describe_bug
from rebut.evals.commits.marking import grade
from rebut.evals.commits.models import CommitAttempt, CommitCase, MarkedFinding
from rebut.evals.commits.rules import pool
from rebut.evals.methods import Method, Spent
from rebut.evals.replies import AgentFinding
from rebut.evals.rules import votes_to_add
from rebut.evals.scope import EvalScope
from rebut.protocols.review.intent import COMMIT, read_statements
from rebut.protocols.review.mending import run_test
from rebut.protocols.review.models import Change, Finding, Proof, Review, ReviewCheck, ReviewInput
from rebut.protocols.review.protocol import review
from rebut.protocols.review.rules import is_reproduced
from rebut.repo.diffs import compare_trees
from rebut.repo.trees import Repository


@dataclass(frozen=True, kw_only=True)
class _OpenCase:
    """A commit that is ready to be reviewed, in a repository of its own."""

    scope: EvalScope
    review_input: ReviewInput
    messages: list[str]
    policy: ExecutionPolicy

    def at_the_change(self, name: str, *, last_commit: str) -> Run:
        change = self.review_input.change
        return self.scope.within(name).at(change.after, base=change.before, last_commit=last_commit)


async def run_commit_case(
    run: Run, number: int, case: Commit, methods: Sequence[Method], *, unsandboxed: bool, doing: str
) -> CommitCase:
    name = f"case-{number}"
    if problem := await run.project.in_folder(f"{name}/commits", None, str, partial(_why_unusable, case)):
        raise UnusableCase(problem)
    scope = EvalScope(run, name, checks=run.settings.checks, review=run.settings.review, base=case.base)
    with closing(scope):
        opened = await _open(scope, case, unsandboxed=unsandboxed, doing=doing)
        change = opened.review_input.change
        by_rebut = [await _review_with_rebut(opened)] if "protocol" in methods else []
        by_agent = await _review_alone(opened, case, methods, by_rebut)

        # From here on the case's repository holds the fix's tests, so no method may run again.
        marking = opened.at_the_change("marking", last_commit=case.commit)
        has_findings = any(attempt.findings for attempt in by_rebut + by_agent)
        bug = await describe_bug(run.within(name), marking, case.bug, change, opened.policy, runs_tests=has_findings)
        by_rebut = [await grade(marking, attempt, change, opened.messages, bug) for attempt in by_rebut]
        by_agent = [await grade(marking, attempt, change, opened.messages, bug) for attempt in by_agent]
        await scope.remove_project()

    attempts: dict[Method, CommitAttempt] = {}
    if by_rebut:
        attempts["protocol"] = by_rebut[0]
    if by_agent and "agent" in methods:
        attempts["agent"] = by_agent[0]
    if by_agent and "agents" in methods:
        attempts["agents"] = pool(by_agent)
    return CommitCase(
        number=number,
        id=case.id,
        commit=case.commit,
        changed_lines=sum(len(file.marked("+") + file.marked("-")) for file in change.files),
        has_bug=bug is not None,
        bug=bug.title if bug else "",
        attempts=attempts,
    )


def _why_unusable(case: Commit, root: Path) -> str:
    repository = Repository(root)
    for commit in [case.commit, case.base, *([case.bug.fix] if case.bug else [])]:
        if not repository.find(commit):
            return f"this repository has no commit {commit[:12]}"
    if repository.git.try_line("merge-base", case.base, case.commit) != repository.find(case.base):
        return "its base is not an ancestor of its commit"
    if repository.tree_of(case.base) == repository.tree_of(case.commit):
        return "it changes nothing in the project"
    return ""


async def _open(scope: EvalScope, case: Commit, *, unsandboxed: bool, doing: str) -> _OpenCase:
    await scope.make_project_at(case.commit, case.base, doing=doing)
    snapshot = (await scope.project.pin()).commit or ""

    def read_change(workspace: Workspace) -> Change:
        repository = workspace.repository
        before = repository.tree_of(case.base)
        after = repository.tree_of(case.commit)
        files = compare_trees(repository, before, after)
        base_commit = repository.require_commit(case.base)
        return Change(files=files, before=before, after=after, commit=snapshot, base_commit=base_commit)

    def read_messages(workspace: Workspace) -> list[str]:
        return [statement.text for statement in read_statements(workspace, change) if statement.path == COMMIT]

    change = await scope.project.with_trees("change", None, Change, read_change)
    return _OpenCase(
        scope=scope,
        review_input=ReviewInput(request="Review", change=change, unsandboxed=unsandboxed, is_phase=True),
        messages=await scope.project.with_trees("messages", None, list[str], read_messages),
        policy=ExecutionPolicy(start=snapshot, checks=scope.settings.checks, unsandboxed=unsandboxed),
    )


async def _review_with_rebut(opened: _OpenCase) -> CommitAttempt:
    scope = opened.scope.within("protocol")
    began = await scope.now("began")
    result = await review(scope, opened.review_input)
    return CommitAttempt(
        findings=[
            *(_from_review(result, finding) for finding in result.findings),
            *(_from_check(check) for check in result.broken_checks),
        ],
        is_complete=result._status() != "inconclusive",
        summary=result._headline(),
        elapsed=_seconds_between(began, await scope.now("ended")),
        spent=await scope.spent("spent"),
    )


def _from_review(result: Review, finding: Finding) -> MarkedFinding:
    return MarkedFinding(
        path=finding.path,
        line=finding.line,
        problem="\n".join([finding.problem, *finding.also]),
        severity=finding.severity,
        blocks=result.blocks(finding),
        is_proved=is_reproduced(finding),
        test=finding.test,
        is_reported=finding.is_open,
        challenge=f"{finding.challenge} {finding.lowering}".strip(),
    )


def _from_check(check: ReviewCheck) -> MarkedFinding:
    problem = f"The check `{check.command}` {check.summary}\n{check.output}"
    return MarkedFinding(path="", line=0, problem=problem, severity="critical", blocks=True, is_proved=True)


async def _review_alone(
    opened: _OpenCase, case: Commit, methods: Sequence[Method], by_rebut: list[CommitAttempt]
) -> list[CommitAttempt]:
    """Each of the lone agent's reviews: one, or as many as come nearest to Rebut's cost."""
    if "agent" not in methods and "agents" not in methods:
        return []
    # Unlike Rebut's reviewers, it may see the change's own commits in the history.
    run = opened.at_the_change(lone_agent.SCOPE, last_commit=case.commit)
    turn = await lone_agent.review(run, opened.review_input.change, messages=opened.messages)
    attempts: list[CommitAttempt] = []
    target = by_rebut[0].spent if "agents" in methods else Spent()
    while not attempts or votes_to_add(len(attempts), pool(attempts).spent, target):
        count = len(attempts) + 1
        asked = lone_agent.numbered(turn, count)
        began = await run.now(f"{count}/began")
        batch = await run.ask(asked.step, [asked])
        if not batch.replies and not batch.absent:
            # The seat is a script that has no part for the lone agent.
            break
        ended = await run.now(f"{count}/ended")
        reported = batch.reply.findings if batch.reply else []
        findings = [
            await _from_agent(opened, f"{count}.{number}", finding) for number, finding in enumerate(reported, 1)
        ]
        attempts.append(
            CommitAttempt(
                findings=findings,
                is_complete=batch.reply is not None,
                summary=batch.reply.examined if batch.reply else batch.absent[0].reason,
                elapsed=_seconds_between(began, ended),
                spent=await opened.scope.within(f"{lone_agent.SCOPE}/{count}").spent("spent"),
            )
        )
    return attempts


async def _from_agent(opened: _OpenCase, name: str, finding: AgentFinding) -> MarkedFinding:
    """Its test gets the proof that those of Rebut's reviewers get, and it blocks by the same rule as their findings."""
    scope = opened.scope
    test = None
    if finding.test.strip() and not scope.settings.no_run:
        offered = Proof(path=finding.test_path, code=finding.test, fix=finding.fix)
        test = await run_test(scope, f"marking/test/{name}", opened.review_input, opened.policy, offered)
    is_proved = test is not None and test.passes_on is not None
    as_in_a_review = Finding(
        fingerprint="",
        severity=finding.severity,
        status="reproduced" if is_proved else "unchallenged",
        path=finding.path,
        line=finding.line,
        end_line=finding.line,
        quote="",
        problem=finding.problem,
        remedy="",
        raised_by=[],
        test=test,
    )
    return _from_review(Review(fail_on=scope.settings.review.fail_on), as_in_a_review)


def _seconds_between(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
