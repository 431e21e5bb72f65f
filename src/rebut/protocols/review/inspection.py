"""The reviewers' turns: each reads all of the change, and each finding is given a verified place."""

import re
from dataclasses import dataclass, field
from functools import partial

from rebut.core.results import Absence
from rebut.core.text import one_line
from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.engine.turn import Briefing, Prompt, Turn
from rebut.protocols.review.outcome import ReviewBrief
from rebut.protocols.review.places import Place, locate
from rebut.protocols.review.replies import Inspection, Relocation, Suspicion, Whereabouts
from rebut.workspace.diffs import FileChange, in_parts, room_for_change

PROMPTS = "protocols/review/prompts"
_SMALL_CHOICES = 40


@dataclass
class Inspected:
    lens: str
    examined: list[str] = field(default_factory=list)
    placed: list[tuple[Place, Suspicion]] = field(default_factory=list)
    absent: list[Absence] = field(default_factory=list)


def lenses_for(brief: ReviewBrief) -> list[str]:
    if brief.one_reviewer:
        return ["general"]
    return [
        "correctness",
        "security",
        "performance",
        *["scenarios"] * bool(brief.inherited and brief.inherited.scenarios),
    ]


def role_for(lens: str, roles: dict[str, str]) -> str:
    return "security" if lens == "security" and lens in roles else "reviewer"


async def briefing_on(run: Run, name: str, brief: ReviewBrief, part: list[FileChange]) -> Briefing:
    """Reviewers are shown no commit message, no description and no remembered decision: those are the author's."""
    changed = "\n".join(line.text for file in part for line in file.lines)
    names = list(dict.fromkeys(re.findall(r"\b(?:def|function|func|fn|class) +(\w{4,})", changed)))[:12]
    material = await run.passages(f"{name}/ground", " ".join([*(file.path for file in part[:8]), *names]))
    touched = {file.path for file in brief.change.files}
    whole = {file.path for file in part if file.status in ("added", "whole")}
    material = material.model_copy(
        update={
            "given": [each for each in material.given if each.path not in touched],
            "found": [each for each in material.found if each.path not in whole],
        }
    )
    shown = {file.path for file in part}
    others = [file.heading for file in brief.change.files if file.path not in shown][:100]
    constraints = brief.all_constraints(run.amendments)
    if brief.inherited and not brief.inherited.scenarios:
        decided = brief.inherited.envelope.payload.key_decisions
        constraints += [f"It follows this decision on {brief.inherited.request[:300]!r}: {each}" for each in decided]
    return Briefing(Prompt(f"{PROMPTS}/change.md", part=part, others=others, constraints=constraints), material)


async def inspect(run: Run, brief: ReviewBrief, lens: str, place: int, *, tests: bool) -> Inspected:
    role, name = role_for(lens, run.settings.roles), f"inspect/{lens}"
    room = await run.step(f"{name}/room", None, int, lambda: room_for_change(run.traits(role, place)))
    parts, due = in_parts(brief.change.files, room), []
    scenarios = brief.inherited.scenarios if brief.inherited and lens == "scenarios" else []
    task = Prompt(f"{PROMPTS}/inspect.md", lens=lens, scenarios=scenarios, tests=tests)
    task.showing(own_persona=run.settings.personas.get("reviewer", ""))
    for number, part in enumerate(parts, 1):
        step = f"{name}/part-{number}" if parts[1:] else name
        shape, small = _shapes(part, tests=tests)
        due.append(Turn(step, role, await briefing_on(run, step, brief, part), task, shape, place, None, small, True))
    wave = await run.ask(name, due)
    result = Inspected(lens, absent=[Absence(role=lens, reason=each.reason) for each in wave.absent])
    for said in wave.said:
        if said.reply.saw == "the_code":
            result.examined.append(said.reply.examined)
            await _place_all(run, brief, said.turn, said.reply.findings, result)
        else:
            result.absent.append(Absence(role=lens, reason=f"It could not read the change: {said.reply.examined}"))
    return result


def _shapes(part: list[FileChange], *, tests: bool) -> tuple[Shape[Inspection], Shape[Inspection]]:
    proof = ("findings.test_path", "findings.test", "findings.fix")
    shape = Shape.of(Inspection).where("findings.path", enum=list(dict.fromkeys(file.path for file in part)))
    small = shape.without(*proof, "findings.line", "saw").brief()
    # A small model cannot copy a line, so it chooses one.
    lines = [line for file in part for line in file.lines if 3 < len(line.text.strip()) < 200]
    choices = [line.text.strip() for line in sorted(lines, key=lambda line: line.mark != "+")]
    if choices:
        small = small.where("findings.quote", enum=list(dict.fromkeys(choices))[:_SMALL_CHOICES])
    shape = shape.verbatim("findings.test", "findings.fix.old", "findings.fix.new")
    shape = shape.where("findings.fix.action", enum=["replace"], default="replace")
    return shape if tests else shape.without(*proof), small


async def _place_all(
    run: Run, brief: ReviewBrief, turn: Turn[Inspection], raised: list[Suspicion], result: Inspected
) -> None:
    """A quote that is not in the file goes back once. A finding that still has no place becomes a warning."""
    places = await places_of(run, f"{turn.step}/places", brief, list(raised))
    if lost := {str(at + 1): each for at, each in enumerate(raised) if places[at] is None}:
        paths = list(dict.fromkeys(file.path for file in turn.briefing.prompt.inputs["part"]))
        shape = Shape.of(Relocation).where("places.path", enum=paths).keyed("places", list(lost))
        step, task = f"{turn.step}/relocate", Prompt(f"{PROMPTS}/relocate.md", lost=lost)
        again = (await run.ask(step, [Turn(step, turn.role, turn.briefing, task, shape, turn.place)])).reply
        given = again.places if again else {}
        for key, found in zip(given, await places_of(run, f"{step}/places", brief, list(given.values())), strict=True):
            places[int(key) - 1] = found
    for place, suspicion in zip(places, raised, strict=True):
        if place:
            result.placed.append((place, suspicion))
        else:
            await run.warn(
                f"A {suspicion.severity} {result.lens} finding was dropped, since twice it quoted code that is not in "
                f"{suspicion.path}: {one_line(suspicion.problem, 300)}"
            )


async def places_of(run: Run, name: str, brief: ReviewBrief, cited: list[Whereabouts]) -> list[Place | None]:
    if not cited:
        return []
    kind: type[list[Place | None]] = list[Place | None]
    return await run.read(name, cited, kind, lambda files: list(map(partial(locate, files, brief.change), cited)))
