"""Phases whose deliverable an agent makes: a document or a change, alone or in a team."""

from rebut.core.text import listed
from rebut.engine.run import Run
from rebut.protocols.team.craft import PLACES, Order
from rebut.protocols.team.mailbox import Mailbox
from rebut.protocols.team.triangle import Triangle
from rebut.render.templates import render
from rebut.workflows.context import Attempt, Flow
from rebut.workflows.crafts import PhaseCode, PhaseDocument
from rebut.workflows.definitions import CRITERIA, Phase
from rebut.workflows.equipping import equip, record_use


async def author(flow: Flow, run: Run, phase: Phase, notes: list[str]) -> Attempt:
    in_team = flow.is_team
    names = (
        dict(zip(PLACES, phase.team or ["tech-lead", phase.agent, "reviewer"], strict=True))
        if in_team
        else {"executor": phase.agent}
    )
    agents = {role: flow.agent(name) for role, name in names.items()}
    kits = {role: (agent, await equip(flow, run, agent, role, PLACES[role])) for role, agent in agents.items()}
    personas = {role: agent.persona(kit.guidance) for role, (agent, kit) in kits.items()}
    shared = (flow.here(run), await flow.briefing(run, phase, notes), personas)
    craft: PhaseCode | PhaseDocument = PhaseDocument(*shared, flow=flow, phase=phase, agent=agents["executor"])
    if phase.does == "code" and flow.bench:
        craft = PhaseCode(*shared, flow.bench, flow.brief.query, flow.excused, flow=flow, phase=phase)
    required = [CRITERIA[each] for each in phase.exit]
    attempt = Attempt(more={"skills": sorted({each.name for _, kit in kits.values() for each in kit.skills})})
    if in_team:
        triangle = Triangle(
            craft, Mailbox(run, flow.folder), flow.brief.request, required, flow.scenarios * craft.is_code
        )
        team, work = await triangle.deliver(), triangle.work
        attempt.faults, attempt.absent = (
            [] if team.stamp else team.obstacles or ["The team did not agree."],
            team.absent,
        )
        attempt.more["team"] = team.model_copy(
            update={"document": "", "checks": team.checks * ("checks" in phase.exit)}
        )
    else:
        criteria = [*map(str, flow.scenarios * craft.is_code), *required]
        work = await craft.produce("work", Order(criteria={f"C{n}": text for n, text in enumerate(criteria, 1)}))
        attempt.faults, attempt.absent = work.faults, work.absent
    attempt.summary, attempt.text, attempt.evidence, attempt.flag = work.summary, work.text, work.evidence, craft.flag
    if isinstance(craft, PhaseDocument) and craft.paper:
        attempt.questions, attempt.options = craft.paper.open_questions, [each.option for each in craft.paper.options]
    elif isinstance(craft, PhaseCode) and work.version:
        flow.checks = work.checks
        shown = {"work": work, "files": await craft.changes("delivered", work.version), "tests": craft.tests}
        attempt.text = await run.step("text", shown, str, lambda: render("workflows/change.md", listed=listed, **shown))
    if not (attempt.absent or attempt.flag):
        await record_use(flow, run, phase.name, kits, succeeded=not attempt.faults)
    return attempt
