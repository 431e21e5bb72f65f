"""Route, take in, run the phases, account for every requirement."""

from rebut.core.memory import Entry
from rebut.core.settings import Limits, Settings
from rebut.core.text import listed, one_line
from rebut.engine.protocol import Forecast, Protocol
from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.engine.turn import Briefing, Prompt, Turn
from rebut.engine.workshop import Terms, Workshop
from rebut.protocols.checking.weakening import weakenings
from rebut.protocols.checking.workbench import open_workbench
from rebut.protocols.team.craft import MENDS, PLACES
from rebut.protocols.team.outcome import MAX_REVIEWS
from rebut.render.templates import render
from rebut.workflows.context import PROMPTS, Flow
from rebut.workflows.definitions import FAILING, Phase
from rebut.workflows.intake import settle_route, take_in
from rebut.workflows.outcome import Requirement, WorkflowBrief, WorkflowResult
from rebut.workflows.releasing import target_for
from rebut.workflows.replies import Account
from rebut.workflows.router import says
from rebut.workflows.runner import Runner
from rebut.workspace.diffs import FileChange, compare
from rebut.workspace.material import Material

_CALLS = {"review": (3, 15), "plan": (3, 8), "checks": (0, 0), "deploy": (0, 0), "verify": (0, 0)}


async def workflow(run: Run, brief: WorkflowBrief) -> WorkflowResult:
    route = await settle_route(run, brief)
    run.yes |= route.unattended
    definition = brief.roster.workflows[route.command]
    phases = await run.step("phases", route, list[Phase], lambda: definition.phases_of(route.variant))
    names = ", ".join(each.name + "?" * each.optional for each in phases)
    run.announce(f"/{route.command}:{route.variant}: {names}. {route.why}")
    flow = Flow(
        run,
        brief,
        route,
        phases,
        definition.is_team(route.variant),
        scenarios=brief.inherited.scenarios if brief.inherited else [],
    )
    await _prepare(flow)
    intake = await take_in(flow)
    skipped = {
        each.name: "It is not relevant."
        for each in phases
        if each.optional and each.when != FAILING and each.name not in intake.relevant
    }
    skipped |= dict.fromkeys(definition.given_a_plan_skips * brief.has_plan, "A plan was given.")
    signs = [each.replace("_", " ") for each in intake.signs] + ["asks for other views"] * says(
        "other_views", brief.request
    )
    await Runner(flow, skipped, signs).go()
    return await _conclude(flow)


def needs_git(phases: list[Phase]) -> bool:
    return any(each.does in ("code", "checks") for each in phases)


async def _prepare(flow: Flow) -> None:
    run = flow.run
    if any(each.does == "deploy" for each in flow.phases):
        target_for(run.settings, flow.route.variant)
    if needs_git(flow.phases):
        flow.bench = await open_workbench(run, flow.brief)
    if not (commit := (await run.pin()).commit):
        return
    terms = (
        flow.bench.terms
        if flow.bench
        else Terms(start=commit, checks=run.settings.checks, unsandboxed=flow.brief.unsandboxed)
    )
    flow.terms = terms if await run.step("may-run", None, bool, lambda: Workshop.may_run(terms)) else None


async def _conclude(flow: Flow) -> WorkflowResult:
    run, bench, files = flow.run, flow.bench, list[FileChange]()
    delivered: dict[str, object] = {}
    if bench and bench.tree != bench.first_tree:
        between = (bench.first_tree, bench.tree)
        files = await run.in_workshop(
            "delivered", between, list[FileChange], lambda shop: compare(shop.repository, *between)
        )
        delivered = {"branch": bench.branch, "start": bench.terms.start, "commit": bench.commit}
    if bench and any(each.does == "code" for each in flow.phases):
        flow.checks = await bench.check(run, "checks", bench.tree, flow.excused)
    commands = [each.command for each in flow.checks]
    finished = [each for each in flow.results.values() if each.status in ("done", "failed")]
    result = WorkflowResult(
        command=flow.route.command,
        variant=flow.route.variant,
        why=flow.route.why,
        requirements=await _account(flow, files),
        tier=await run.tier("tier"),
        phases=list(flow.results.values()),
        errors=flow.errors,
        checks=flow.checks,
        tested=bool(flow.checks),
        weakened_tests=await run.step("weakened", bench and bench.tree, list[str], lambda: weakenings(files, commands)),
        files={each.path: each.status for each in files},
        summary=finished[-1].summary if finished and not files else "",
        absent=list(dict.fromkeys(flow.absent)),
        evidence=list(dict.fromkeys(flow.evidence)),
    ).model_copy(update=delivered)
    caveats = await run.caveats("caveats", result)
    report = render(
        "workflows/report.md",
        result=result,
        request=flow.brief.request,
        headline=result._headline(),
        caveats=caveats,
        run=run.id,
    )
    await run.papers.publish("report", f"{flow.folder}/{run.id}/report.md", result, report + "\n")
    await run.note(
        "entry", Entry(type="workflow", title=one_line(flow.brief.request, 100), text=result._headline()), result
    )
    return result


async def _account(flow: Flow, files: list[FileChange]) -> list[Requirement]:
    """By a call of its own, since no agent grades its own work. Code has the last word on checks."""
    run, results = flow.run, list(flow.results.values())
    unpassed = [f"{each.name}: {each.summary}" for each in results if each.status in ("failed", "gap")]
    authored = [
        each
        for each in flow.phases
        if each.does in ("document", "code", "plan") and flow.results[each.name].status == "done"
    ]
    if not authored or flow.route.command == "deploy":
        standing = {"status": "unmet" if unpassed else "met", "reason": " ".join(unpassed) or "Every phase passed."}
        return [each.model_copy(update=standing) for each in flow.requirements]
    last = {name: flow.results[name].text for name in dict.fromkeys(each.name for each in authored[-2:])}
    given = {f"(work)/{name}": text for name, text in last.items()} | (
        {"(work)/the change": "\n".join(each.shown(False) for each in files)} if files else {}
    )
    facts = {
        "phases": {each.name: f"{each.status}. {each.summary}" for each in results},
        "requirements": flow.requirements,
    }
    task = Prompt(f"{PROMPTS}/account.md", request=flow.brief.request, command=flow.route.command, **facts)
    shape = Shape.of(Account).keyed("requirements", [each.id for each in flow.requirements])
    briefing = Briefing(Prompt("protocols/prompts/nothing.md"), Material().giving(given))
    turn = Turn(
        "account", "reviewer", briefing, task, shape, PLACES["reviewer"], flow.agent("project-manager").persona()
    )
    wave = await run.ask(
        "account", [turn], enough=1, impact="The requirements are not accounted for.", past_deadline=True
    )
    flow.absent += wave.absent
    failing = any(each.status == "failed" for each in flow.checks) and any(
        "checks" in each.exit for each in flow.phases
    )
    # Whatever the accountant says, a change that was skipped was not made.
    unmade = [each.name for each in flow.phases if "changed" in each.exit and flow.results[each.name].status == "gap"]
    accounted = []
    for each in flow.requirements:
        said = dict(wave.reply.requirements[each.id]) if wave.reply else {"reason": "Nobody accounted for it."}
        if failing and said.get("status") == "met":
            said = {"status": "partly", "reason": f"{said['reason']} But a check fails."}
        if unmade and not files:
            said = {"status": "unmet", "reason": f"No file was changed, since {listed(unmade)} was skipped."}
        accounted.append(each.model_copy(update=said))
    return accounted


def calls_for(phase: Phase, *, in_team: bool) -> tuple[int, int]:
    if phase.one_reviewer:
        return 1, 5
    return _CALLS.get(phase.does) or (
        (3, 3 + MAX_REVIEWS + (MAX_REVIEWS + 1) * (MENDS + 1)) if in_team else (1, MENDS + 1)
    )


def forecast(settings: Settings, brief: WorkflowBrief) -> Forecast:
    definition, variant = brief.roster.workflows[brief.route.command], brief.route.variant
    skipped = definition.given_a_plan_skips * brief.has_plan
    phases = [each for each in definition.phases_of(variant) if each.name not in skipped]
    calls = [calls_for(each, in_team=definition.is_team(variant)) for each in phases]
    own = 2 * (
        any(each.does in ("document", "code", "plan") for each in phases) and brief.route.command != "deploy"
    ) + (not brief.route.sure)
    seats = {role: settings.seat_for(role, place) for role, place in PLACES.items()}
    fewest = sum(low for (low, _), phase in zip(calls, phases, strict=True) if not phase.optional)
    return Forecast(seats, own + fewest, own + sum(high for _, high in calls))


WORKFLOW = Protocol(
    "run",
    WorkflowBrief,
    WorkflowResult,
    workflow,
    forecast,
    Limits(max_calls=1500, max_tokens=40_000_000, deadline=14_400),
    waits_after_timeout=True,
)
