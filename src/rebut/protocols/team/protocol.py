"""A team's run: the workbench, the triangle and the report."""

from rebut.core.memory import Entry
from rebut.core.settings import Limits, Settings
from rebut.engine.protocol import Forecast, Protocol
from rebut.engine.run import Run
from rebut.engine.turn import Briefing, Prompt
from rebut.protocols.checking.workbench import open_workbench
from rebut.protocols.language import translated
from rebut.protocols.team.code import CodeCraft
from rebut.protocols.team.craft import MENDS, PLACES, PROMPTS, Craft
from rebut.protocols.team.document import DocumentCraft
from rebut.protocols.team.mailbox import Mailbox, reports_folder
from rebut.protocols.team.outcome import MAX_REVIEWS, Team, TeamBrief
from rebut.protocols.team.triangle import Triangle
from rebut.render.markdown import as_written
from rebut.render.templates import render
from rebut.roster.personas import persona

_PERSONAS = {"lead": "team-lead", "executor": "executor", "reviewer": "team-reviewer"}
_LABELS = {
    "tasks": "Tasks",
    "criteria": "Acceptance criteria",
    "files": "Files",
    "checks": "Checks",
    "weakened": "Tests that may now prove less",
    "obstacles": "Why there is no stamp",
    "findings": "Findings",
    "decision": "The lead's decision",
    "absent": "Absent",
    "caveats": "Caveats",
}


async def team(run: Run, brief: TeamBrief) -> Team:
    bench = None if brief.document else await open_workbench(run, brief)
    constraints = brief.all_constraints(run.amendments)
    request = Prompt(f"{PROMPTS}/request.md", request=brief.request, constraints=constraints, inherited=brief.inherited)
    here = run.at(bench.tree) if bench and brief.base else run
    briefing = Briefing(request, await here.ground(brief.query))
    personas = {role: persona(name, run.settings) for role, name in _PERSONAS.items()}
    craft: Craft = DocumentCraft(run, briefing, personas)
    if bench:
        craft = CodeCraft(here, briefing, personas, bench, brief.query)
    mailbox = Mailbox(run, reports_folder(run, brief.request))
    scenarios = brief.inherited.scenarios if brief.inherited else []
    result = await Triangle(craft, mailbox, brief.request, constraints, scenarios).deliver()
    if bench and isinstance(craft, CodeCraft) and bench.commit != bench.terms.start:
        files = {each.path: each.status for each in await craft.changes("delivered", bench.tree)}
        delivered = {"branch": bench.branch, "start": bench.terms.start, "commit": bench.commit, "files": files}
        result = result.model_copy(update=delivered)
    if result.tasks:
        await _report(run, brief, result, mailbox.folder)
    return result


async def _report(run: Run, brief: TeamBrief, result: Team, folder: str) -> None:
    if result.document:
        text = as_written(result.document) + "\n"
        if result.stamp:
            await run.papers.publish("document", f"{folder}/document-{run.id}.md", result.document, text)
        else:
            await run.papers.draft("document", result.document, text)
    labels = _LABELS | await translated(run, "lead", _LABELS, brief.request)
    caveats = await run.caveats("caveats")
    report = render(
        "protocols/team/report.md", team=result, headline=result._headline(), t=labels, caveats=caveats, run=run.id
    )
    await run.papers.publish("team", f"{folder}/team-{run.id}.md", result, report + "\n")
    await run.note(
        "entry", Entry(type="team", title=result.title, text=f"{result._headline()}\n{result.summary}"), result
    )


def forecast(settings: Settings, brief: TeamBrief) -> Forecast:
    seats = {role: settings.seat_for(role, place) for role, place in PLACES.items()}
    return Forecast(seats, fewest_calls=3, most_calls=3 + MAX_REVIEWS + (MAX_REVIEWS + 1) * (MENDS + 1))


TEAM = Protocol(
    "team",
    TeamBrief,
    Team,
    team,
    forecast,
    Limits(max_calls=400, max_tokens=15_000_000, deadline=7200),
    waits_after_timeout=True,
)
