"""Two rounds between an architect, a critic and a pragmatist; a lead's recommendation; the user's verdict."""

import re
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from rebut.core.memory import Entry, Scenario
from rebut.core.results import Absence
from rebut.core.settings import Settings
from rebut.core.text import listed, one_line, slug
from rebut.engine.protocol import Forecast, Protocol
from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.protocols.design import documents
from rebut.protocols.design.capability import best_matches, kebab
from rebut.protocols.design.outcome import Contribution, Design, DesignBrief, Dissent
from rebut.protocols.design.replies import Choice, Synthesis, Verdict
from rebut.protocols.design.turns import TEAM, Turns
from rebut.protocols.language import translated
from rebut.protocols.messages import consult, pass_on
from rebut.protocols.shared import CAPS, report_contradictions
from rebut.render.templates import render
from rebut.workspace import openspec
from rebut.workspace.documents import reserve_folder
from rebut.workspace.openspec import Capability

QUORUM = 2


@dataclass
class Table:
    """What has been said so far."""

    run: Run
    turns: Turns
    said: list[Contribution] = field(default_factory=list)
    absent: list[Absence] = field(default_factory=list)
    exchanges: list[str] = field(default_factory=list)
    rounds: int = 0

    @property
    def latest(self) -> list[Contribution]:
        return list({each.role: each for each in self.said}.values())

    async def hear(self, name: str, roles: tuple[str, ...], enough: int) -> None:
        due = [self.turns.speak(self.rounds, role, self.latest, list(self.exchanges)) for role in roles]
        wave = await self.run.ask(name, due, enough=enough, impact=f"A design needs at least {QUORUM} points of view.")
        self.absent += [
            Absence(role=each.role, reason=f"In round {self.rounds}: {each.reason}") for each in wave.absent
        ]
        for said in wave.said:
            evidence = await self.run.check(f"{said.turn.step}/evidence", said.reply.evidence)
            view = said.reply.model_dump(exclude={"evidence", "messages"})
            self.said.append(
                Contribution(**view, evidence=evidence, role=said.turn.role, round=self.rounds, seat=said.seat)
            )
        self.exchanges += await pass_on(self.run, "design", wave)

    async def round(self, *, in_turn: bool = False) -> None:
        self.rounds += 1
        if not in_turn:
            return await self.hear(f"round/{self.rounds}", TEAM, enough=QUORUM * (self.rounds == 1))
        for role in TEAM:
            # With no proposal there is nothing to react to, and the last to speak may be the quorum.
            needed = role == TEAM[0] or (role == TEAM[-1] and len(self.said) == QUORUM - 1)
            await self.hear(f"round/1/{role}", (role,), enough=int(needed))


async def design(run: Run, brief: DesignBrief) -> Design:
    table = Table(run, Turns.about(run, brief, await run.ground(brief.query)))
    existing = None
    if run.settings.design.preset == "spec-driven":
        listing = partial(openspec.capabilities, changes=run.settings.paths.changes)
        existing = await run.in_project("capabilities", None, list[Capability], listing)
    base = Design(problem=brief.request, constraints=brief.all_constraints(run.amendments))
    await table.round(in_turn=not brief.options)
    if len(table.said) < QUORUM:
        return base.model_copy(update={"absent": table.absent, "rounds": 1, "contributions": table.said})
    await table.round()
    base = base.model_copy(update={"labels": await translated(run, "lead", documents.LABELS, brief.request)})
    while (result := await recommend(run, table, base, existing)).recommendation:
        name = f"approve/{table.rounds}"
        if run.yes and not run.has_answer(name):
            return await publish(run, result.model_copy(update={"unattended": True}), existing)
        prompt = render("protocols/design/prompts/approve.md", design=result)
        verdict = await run.ask_user(name, "approval", prompt, Shape.of(Verdict), result, result)
        if verdict.choice == "approve":
            return await publish(run, result, existing)
        if verdict.choice == "override":
            # The scenarios were written for the team's design, so the lead writes the user's up afresh.
            theirs = await recommend(
                run, table, base.model_copy(update={"overruled": result.recommendation}), existing, verdict.text
            )
            return await publish(run, theirs, existing) if theirs.recommendation else theirs
        table.exchanges.append(
            f"The lead recommended: {result.recommendation}\nThe user asks for another round. {verdict.text}".strip()
        )
        await table.round()
    return result


async def recommend(
    run: Run, table: Table, base: Design, existing: list[Capability] | None, decision: str = ""
) -> Design:
    """Code, not the lead, decides which objections are kept: all of them."""
    step = f"lead/{table.rounds}" + "/override" * bool(decision)
    objectors = {f"O{n}": each for n, each in enumerate(filter(_objection, table.latest), 1)}
    rounds = [[each for each in table.said if each.round == number] for number in range(1, table.rounds + 1)]
    names = None if existing is None else [each.name for each in existing]
    turn = partial(
        table.turns.synthesise,
        step,
        rounds,
        {key: _objection(each) for key, each in objectors.items()},
        names,
        decision,
    )
    impact = "The team has spoken, but there is no recommendation."
    wave = await consult(
        run, "design", lambda more: turn(table.exchanges + more), enough=1, impact=impact, past_deadline=True
    )
    table.absent += wave.absent
    result = base.model_copy(
        update={
            "rounds": table.rounds,
            "contributions": list(table.said),
            "absent": list(table.absent),
            "evidence": list(dict.fromkeys(quote for each in table.said for quote in each.evidence)),
        }
    )
    if (written := wave.reply) is None:
        return result
    dissent = [
        Dissent(
            role=objectors[key].role,
            view=_objection(objectors[key]),
            response=answer.response,
            adopted=answer.outcome == "adopted",
        )
        for key, answer in written.objections.items()
    ]
    kept = (
        "title",
        "approach",
        "trade_offs",
        "rejected",
        "out_of_scope",
        "capabilities",
        "files",
        "requirement",
        "tasks",
    )
    result = result.model_copy(
        update={name: getattr(written, name) for name in kept}
        | (await choose_capability(run, step, written, existing) if existing is not None else {})
        | {
            "recommendation": decision or written.recommendation,
            "statement": written.problem,
            "scenarios": _scenarios(written),
            "dissent": dissent,
            "contradicts": await report_contradictions(run, written.contradicts),
            "caveats": await run.caveats(f"{step}/caveats"),
            "time": await run.now(f"{step}/time"),
        }
    )
    if not decision:
        for name, text in documents.files(result, run.id, existing).items():
            await run.papers.draft(name, result, text)
    return result


def _objection(contribution: Contribution) -> str:
    """A critique that is written in plain lines has no field for it, and is one as a whole."""
    return contribution.objection or contribution.stance * (contribution.position == "critique")


def _scenarios(written: Synthesis) -> list[Scenario]:
    """Each with a name of its own, and without the keywords that the document supplies."""
    scenarios: list[Scenario] = []
    for example in written.scenarios:
        title = re.sub(r"(?i)^scenario ?\d*: *(?=\S)", "", one_line(example.name))
        names = (title + f" ({n})" * (n > 1) for n in count(1))
        name = next(name for name in names if all(name != each.name for each in scenarios))
        steps = {key: documents.without_keyword(key, getattr(example, key)) for key in ("given", "when", "then")}
        scenarios.append(Scenario(name=name, **steps))
    return scenarios


async def choose_capability(run: Run, step: str, written: Synthesis, existing: list[Capability]) -> dict[str, object]:
    matches = best_matches(existing, written.main_noun, written.files)
    if len(matches) > 1:
        prompt = f"The design fits these capabilities equally well: {', '.join(matches)}. Which should it extend?"
        shape = Shape.of(Choice).where("capability", enum=matches)
        matches = [(await run.ask_user("capability", "question", prompt, shape, matches)).capability]
    if matches:
        return {"capability": matches[0]}
    name, considered = (
        kebab(written.main_noun) or kebab(written.title) or f"capability-{run.id}",
        [each.name for each in existing],
    )
    await run.warn(f"NEW CAPABILITY {name}. Considered: {listed(considered, 30) or 'there are none yet'}.")
    return {"capability": name, "considered": considered}


async def publish(run: Run, result: Design, existing: list[Capability] | None) -> Design:
    result = result.model_copy(update={"status": "approved"})
    paths, files = run.settings.paths, documents.files(result, run.id, existing)
    if existing is None:
        places = {"design": f"{paths.plans}/{result.time[:10]}-{slug(result.title)}-design.md"}
    else:
        wanted = f"{paths.changes}/{kebab(result.title) or f'change-{run.id}'}"
        folder = await run.in_project("publish/folder", wanted, str, lambda root: reserve_folder(root, wanted))
        places = {name: f"{folder}/{name}.md" for name in files} | {
            "spec": f"{folder}/specs/{result.capability}/spec.md"
        }
    for name, text in files.items():
        await run.papers.publish(name, places[name], result, text)
    text = "\n".join([result.problem, result.recommendation or "", *result.approach])
    await run.note("entry", Entry(type="design", title=result.title, text=text, tags=["design-debate"]))
    return result


def forecast(settings: Settings, brief: DesignBrief) -> Forecast:
    seats = {role: settings.seat_for(role, place) for place, role in enumerate(TEAM)} | {
        "lead": settings.seat_for("lead")
    }
    return Forecast(seats, fewest_calls=2 * len(TEAM) + 1, most_calls=2 * len(TEAM) + 3)


DESIGN = Protocol("design", DesignBrief, Design, design, forecast, CAPS)
