"""A workflow: choose the route, list the requirements, run the phases, and account for every requirement."""

from rebut.checks.commands import CommandRunner, ExecutionPolicy
from rebut.checks.weakening import find_weakened_tests
from rebut.core.experiments import distinct_experiments
from rebut.core.settings import Limits, Settings
from rebut.engine.protocol import Forecast, Protocol
from rebut.engine.run import Run
from rebut.protocols.shared.work_branch import WorkBranch, open_work_branch
from rebut.protocols.team.deliverable import MAX_FIX_ATTEMPTS
from rebut.protocols.team.models import MAX_REVIEWS
from rebut.protocols.team.turns import PLACES
from rebut.repo.diffs import FileChange, compare_trees
from rebut.text.strings import distinct
from rebut.workflows import reproduction, rules, turns
from rebut.workflows.definitions import Phase
from rebut.workflows.deployment import deploy_target
from rebut.workflows.documents import publish_report
from rebut.workflows.intake import choose_route, list_requirements
from rebut.workflows.models import Requirement, WorkflowInput, WorkflowResult
from rebut.workflows.recheck import recheck
from rebut.workflows.replies import Intake
from rebut.workflows.router import Route
from rebut.workflows.runner import PhaseRunner
from rebut.workflows.state import FINISHED, WorkflowState


async def workflow(run: Run, run_input: WorkflowInput) -> WorkflowResult:
    route = await choose_route(run, run_input)
    state = await _begin(run, run_input, route)
    intake = await list_requirements(state)
    await _run_phases(state, intake)
    files = await _finish_branch(state)
    requirements = await _account_for_requirements(state, files)
    result = await _make_result(state, requirements, files)
    await publish_report(state, result)
    return result


async def _begin(run: Run, run_input: WorkflowInput, route: Route) -> WorkflowState:
    """Announces the route's phases, and prepares the branch and the sandbox that they need."""
    if route.unattended:
        run.yes = True
    definition = run_input.roster.workflows[route.command]
    phases = await run.step("phases", route, list[Phase], lambda: definition.phases_of(route.variant))
    names = ", ".join(f"{phase.name}?" if phase.optional else phase.name for phase in phases)
    run.user.announce(f"/{route.command}:{route.variant}: {names}. {route.why}")

    if any(phase.does == "deploy" for phase in phases):
        # Raises if no command is set, before any work is paid for.
        deploy_target(run.settings, route.variant)
    work_branch = await open_work_branch(run, run_input) if needs_git(phases) else None
    return WorkflowState(
        run=run,
        run_input=run_input,
        route=route,
        phases=phases,
        is_team=definition.is_team(route.variant),
        work_branch=work_branch,
        policy=await _execution_policy(run, run_input, work_branch),
        scenarios=run_input.inherited.scenarios if run_input.inherited else [],
    )


def needs_git(phases: list[Phase]) -> bool:
    """Whether these phases work on a branch of their own."""
    return any(phase.does in ("code", "checks") for phase in phases)


async def _execution_policy(
    run: Run, run_input: WorkflowInput, work_branch: WorkBranch | None
) -> ExecutionPolicy | None:
    """How commands are run. None where none can be."""
    commit = (await run.project.pin()).commit
    if not commit:
        return None
    if work_branch:
        policy = work_branch.policy
    else:
        policy = ExecutionPolicy(start=commit, checks=run.settings.checks, unsandboxed=run_input.unsandboxed)
    may_run = await run.step("may-run", None, bool, lambda: CommandRunner.may_run(policy))
    return policy if may_run else None


async def _run_phases(state: WorkflowState, intake: Intake) -> None:
    replaced_by_plan = _replaced_by_plan(state.run_input, state.route.command)
    runner = PhaseRunner(
        state,
        skip_reasons=rules.skip_reasons(state.phases, relevant=intake.relevant, replaced_by_plan=replaced_by_plan),
        design_signs=rules.design_signs(intake, state.run_input.request),
    )
    await runner.run_all()


def _replaced_by_plan(run_input: WorkflowInput, command: str) -> list[str]:
    """The phases that are not needed because the user gave a plan."""
    return run_input.roster.workflows[command].given_a_plan_skips if run_input.has_plan else []


async def _finish_branch(state: WorkflowState) -> list[FileChange]:
    """Runs the checks and any reproduction on the branch as the phases left it, and returns what they changed."""
    work_branch = state.work_branch
    if not work_branch:
        return []
    await work_branch.finish(state.run)
    files: list[FileChange] = []
    if state.has_changed_code:
        before, after = work_branch.first_tree, work_branch.tree
        files = await state.run.project.with_trees(
            "delivered",
            (before, after),
            list[FileChange],
            lambda workspace: compare_trees(workspace.repository, before, after),
        )
    if any(phase.does == "code" for phase in state.phases):
        state.checks = await work_branch.check(state.run, "checks", work_branch.tree, state.excused_tests)
        state.last_reproduction = await reproduction.rerun(state, state.run, "rerun", work_branch.tree)
    is_sound = not (rules.fails_a_check(state.checks) or (state.last_reproduction and state.last_reproduction.blocks))
    if files and state.checks and is_sound:
        state.testing = await state.tester.evidence(state.run, "testing", work_branch.tree, undoes_hunks=True)
    return files


async def _account_for_requirements(state: WorkflowState, files: list[FileChange]) -> list[Requirement]:
    """The requirements, each with its status. Grading is a call of its own, since no agent grades its own work."""
    finished = [phase for phase in state.phases if state.results[phase.name].status == "done"]
    if not rules.has_work_to_grade(finished, state.route.command):
        return rules.grade_by_phases(state.requirements, state.unpassed_phases)
    batch = await state.with_work_so_far(state.run).ask(
        "account",
        [turns.account(state, finished, files)],
        enough=1,
        impact="The requirements are not accounted for.",
        past_deadline=True,
    )
    state.absent += batch.absent
    return rules.grade_by_reply(
        state.requirements,
        batch.reply,
        check_fails=rules.fails_a_required_check(state.phases, state.checks),
        skipped_changes=[] if files else rules.skipped_changes(state.phases, state.results),
    )


async def _make_result(
    state: WorkflowState, requirements: list[Requirement], files: list[FileChange]
) -> WorkflowResult:
    run, work_branch = state.run, state.work_branch
    tier = await run.status.isolation_tier("tier")
    tree = work_branch.tree if work_branch else None
    commands = [check.command for check in state.checks]
    weakened_tests = await run.step("weakened", tree, list[str], lambda: find_weakened_tests(files, commands))
    left_undone = [f"{name}: {text}" for name, change in state.changes.items() for text in change.work.left_undone]
    finished = [phase.name for phase in state.results.values() if phase.status in FINISHED]
    experiments = [experiment for cited in state.experiments_of(finished).values() for experiment in cited]
    result = WorkflowResult(
        command=state.route.command,
        variant=state.route.variant,
        why=state.route.why,
        requirements=requirements,
        tier=tier,
        phases=list(state.results.values()),
        errors=state.incidents,
        checks=state.checks,
        tested=bool(state.checks),
        testing=state.testing,
        is_fix=state.is_fix,
        reproduction=state.last_reproduction,
        weakened_tests=weakened_tests,
        files={file.path: file.status for file in files},
        summary=_summary(state),
        left_undone=left_undone,
        absent=list(dict.fromkeys(state.absent)),
        evidence=list(dict.fromkeys(state.evidence)),
        experiments=distinct_experiments(experiments),
    )
    if work_branch and state.has_changed_code:
        delivery = {"branch": work_branch.branch, "start": work_branch.policy.start, "commit": work_branch.commit}
        return result.model_copy(update=delivery)
    return result


def _summary(state: WorkflowState) -> str:
    if state.has_changed_code:
        return " ".join(distinct([change.work.summary for change in state.changes.values() if change.files]))
    finished = [result for result in state.results.values() if result.status in FINISHED]
    return finished[-1].summary if finished else ""


def forecast(settings: Settings, run_input: WorkflowInput) -> Forecast:
    route = run_input.route
    definition = run_input.roster.workflows[route.command]
    replaced_by_plan = _replaced_by_plan(run_input, route.command)
    phases = [phase for phase in definition.phases_of(route.variant) if phase.name not in replaced_by_plan]

    outside_phases = 0
    if not route.sure:
        outside_phases += 1
    if rules.has_work_to_grade(phases, route.command):
        # One call lists the requirements, and one accounts for them.
        outside_phases += 2

    fewest_calls = most_calls = outside_phases
    if rules.is_fix(phases):
        # A second look at the reproduction, and a turn for proof in each of the tester's submissions.
        most_calls += 1 + (MAX_REVIEWS + 1 if definition.is_team(route.variant) else 1)
    for phase in phases:
        fewest, most = _calls_for(phase, in_team=definition.is_team(route.variant))
        most_calls += most
        if not phase.optional:
            fewest_calls += fewest
    seats = {role: settings.seat_for(role, place) for role, place in PLACES.items()}
    return Forecast(seats, fewest_calls=fewest_calls, most_calls=most_calls)


def _calls_for(phase: Phase, *, in_team: bool) -> tuple[int, int]:
    """The fewest and the most calls that a phase makes."""
    if phase.one_reviewer:
        return 1, 5
    if phase.does == "review":
        return 3, 15
    if phase.does == "plan":
        return 3, 10
    if phase.does in ("checks", "deploy", "verify"):
        return 0, 0
    if in_team:
        return 3, 3 + MAX_REVIEWS + (MAX_REVIEWS + 1) * (MAX_FIX_ATTEMPTS + 1)
    return 1, MAX_FIX_ATTEMPTS + 1


WORKFLOW = Protocol(
    kind="run",
    version=3,
    added_steps=("prove", "second-look", "impact"),
    recheck=recheck,
    input_type=WorkflowInput,
    outcome=WorkflowResult,
    run=workflow,
    forecast=forecast,
    caps=Limits(max_calls=1500, max_tokens=40_000_000, deadline=14_400),
    waits_after_timeout=True,
)
