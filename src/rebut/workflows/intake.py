"""The start of a workflow: settling its route, and its requirements."""

import re

from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.engine.turn import Briefing, Prompt, Turn
from rebut.protocols.team.rules import excused_tests
from rebut.workflows.context import PROMPTS, Flow
from rebut.workflows.definitions import FAILING
from rebut.workflows.outcome import Requirement, WorkflowBrief
from rebut.workflows.replies import Intake, Routing, Wanted
from rebut.workflows.router import Route, says, variant_for

_MOST_FAILURES_SHOWN = 200


async def settle_route(run: Run, brief: WorkflowBrief) -> Route:
    """A model is asked only when the rules are unsure."""
    if (route := brief.route).sure:
        return route
    workflows = brief.roster.workflows
    shape = Shape.of(Routing).where("command", enum=list(workflows))
    task = Prompt(f"{PROMPTS}/route.md", request=brief.request[:4000]).showing(workflows=workflows)
    turn = Turn(
        "route",
        "router",
        Briefing(Prompt("protocols/prompts/nothing.md")),
        task,
        shape,
        small_shape=shape.without("reason", "complexity"),
    )
    wave = await run.ask("route", [turn], enough=1, impact=f"The rules' best guess, /{route.command}, is taken.")
    if not (reply := wave.reply):
        return route
    workflow = workflows[reply.command]
    variant = variant_for(brief.request, workflow, reply.command)[0]
    variant = "hard" if reply.complexity == "complex" and variant == "fast" and "hard" in workflow.variants else variant
    why = f"The rules were unsure, so {wave.said[0].seat} chose. {reply.reason}".strip()
    return Route(
        command=reply.command,
        variant=variant,
        why=why,
        unattended=route.unattended,
        simple=reply.complexity == "simple",
    )


async def take_in(flow: Flow) -> Intake:
    """Fills the registry. A small model's would be worse than the request itself, so there rules do it."""
    run, brief, bench = flow.run, flow.brief, flow.bench
    optional = {each.name: each.when for each in flow.phases if each.optional and each.when != FAILING}
    intake = Intake(
        requirements=[Wanted(text=brief.request)],
        domain=next((each for each in brief.roster.domains if says(each, brief.request)), ""),
        relevant=[name for name in optional if says(name, brief.request)],
    )
    written = any(each.does in ("document", "code", "plan") for each in flow.phases) and flow.route.command != "deploy"
    if written and not await run.step("intake/small", None, bool, lambda: run.traits("lead").small):
        intake = await _ask(flow, optional) or intake
    for text in run.amendments:
        await run.warn(f"After an error the user changed the requirements, and every phase was done again: {text}")
    flow.domain = intake.domain or flow.domain
    flow.requirements = amended(
        [Requirement(id=f"R{n}", **dict(each)) for n, each in enumerate(intake.requirements, 1)], run.amendments
    )
    if bench and intake.other_failures == "unrelated":
        flow.excused = excused_tests(bench, intake.must_fix, brief.request)
    return intake


async def _ask(flow: Flow, optional: dict[str, str]) -> Intake | None:
    brief, bench = flow.brief, flow.bench
    failing = bench.already_failing[:_MOST_FAILURES_SHOWN] if bench else []
    shape = Shape.of(Intake).where("domain", enum=brief.roster.domains)
    for name, choices in (("relevant", list(optional)), ("must_fix", failing)):
        shape = shape.where(name, items={"type": "string", "enum": choices}) if choices else shape.without(name)
    shape = shape.without(*["other_failures"] * (not failing), *["domain"] * (not bench))
    shape = shape.without(*["signs"] * (not any(each.offers_design for each in flow.phases)))
    request = Prompt(
        "protocols/team/prompts/request.md",
        request=brief.request,
        constraints=brief.all_constraints([]),
        inherited=brief.inherited,
    )
    material = await flow.here(flow.run).passages("intake/ground", brief.query)
    briefing = Briefing(request, material.model_copy(update={"found": material.found[:3]}))
    task = Prompt(f"{PROMPTS}/intake.md", command=flow.route.command, optional=optional, failing=failing).showing(
        about=brief.roster.workflows[flow.route.command].about
    )
    wave = await flow.run.ask(
        "intake",
        [Turn("intake", "lead", briefing, task, shape)],
        enough=1,
        impact="The whole request is taken as one requirement.",
    )
    flow.absent += wave.absent
    return wave.reply


def amended(requirements: list[Requirement], amendments: list[str]) -> list[Requirement]:
    """`R2: text` rewrites that requirement. Anything else is a new one, which outranks the others."""
    registry = {each.id: each for each in requirements}
    for text in amendments:
        named = re.match(r"(?i)\s*(R\d+)\s*[:.-]\s*(\S.*)", text, re.DOTALL)
        if named and (name := named[1].upper()) in registry:
            registry[name] = registry[name].model_copy(update={"text": named[2]})
        else:
            name = f"R{len(registry) + 1}"
            registry[name] = Requirement(
                id=name, text=f"Where this conflicts with the rest, it wins: {text}", priority="must"
            )
    return list(registry.values())
