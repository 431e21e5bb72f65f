"""Inspect, merge, reproduce, refute, report."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rebut.core.files import write_atomically
from rebut.core.results import Absence, Evidence
from rebut.core.settings import Limits, Settings
from rebut.core.text import listed
from rebut.engine.protocol import Forecast, Protocol
from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.engine.turn import Briefing, Prompt, Turn
from rebut.engine.waves import together
from rebut.engine.workshop import Terms
from rebut.protocols.review.inspection import PROMPTS, Inspected, briefing_on, inspect, lenses_for, places_of, role_for
from rebut.protocols.review.outcome import SEVERITIES, Finding, Proof, Review, ReviewBrief
from rebut.protocols.review.places import Place
from rebut.protocols.review.replies import Challenge, Whereabouts
from rebut.protocols.review.reproduction import reproduce, still_fails
from rebut.protocols.review.sarif import sarif
from rebut.render.templates import render
from rebut.sandbox.walls import find_sandbox
from rebut.workspace.diffs import in_parts, room_for_change
from rebut.workspace.project import IGNORE_FILE, under
from rebut.workspace.trees import Repository

_ORDER = ("reproduced", "upheld", "unchallenged", "dismissed", "refuted")


@dataclass
class Candidate:
    place: Place
    finding: Finding
    proofs: list[Proof]
    earlier: Finding | None = None


async def review(run: Run, brief: ReviewBrief) -> Review:
    change = brief.change
    run = run.at(change.after)
    terms = await _terms(run, brief)
    lenses = lenses_for(brief) if any(not file.unread for file in change.files) else []
    inspected = await together(inspect(run, brief, lens, place, tests=bool(terms)) for place, lens in enumerate(lenses))
    candidates = merged(inspected)
    unplaced = await _carry_over(run, brief, candidates)
    lasting = [each for each in unplaced if await _lasts(run, brief, terms, each)]
    tried = await together(_try(run, brief, terms, f"F{n}", each) for n, each in enumerate(candidates, 1))
    absent = [each for result in inspected for each in result.absent] + [each for _, gone in tried for each in gone]
    if change.hides_itself:
        absent.append(
            Absence(role="reviewer", reason=f"The change edits {IGNORE_FILE}, which hides some of its files.")
        )
    ranked = sorted(zip((each for each, _ in tried), candidates, strict=True), key=lambda pair: _rank(pair[0]))
    numbered = [(each.model_copy(update={"id": f"F{n}"}), was.earlier) for n, (each, was) in enumerate(ranked, 1)]
    result = Review(
        findings=[each for each, earlier in numbered if not earlier or each.status == "dismissed"],
        known=[each for each, earlier in numbered if earlier and each.is_open]
        + [each.model_copy(update={"id": f"F{n}"}) for n, each in enumerate(lasting, len(numbered) + 1)],
        fixed=[each for each in unplaced if each not in lasting]
        + [earlier for each, earlier in numbered if earlier and each.status == "refuted"],
        fail_on=run.settings.review.fail_on,
        files=[file.path for file in change.files],
        unread=[f"{file.path} ({file.unread})" for file in change.files if file.unread],
        examined={each.lens: " ".join(each.examined) for each in inspected if each.examined},
        absent=list(dict.fromkeys(absent)),
        evidence=[quote for each, _ in numbered for quote in (_cited(each), *each.counter_evidence)],
    )
    if result.unread:
        await run.warn(f"Not reviewed: {listed(result.unread, 20)}.")
    if not brief.is_phase:
        await _report(run, brief, result)
    return result


def _rank(finding: Finding) -> tuple[int, int, str, int]:
    standing = 1 if finding.status == "unchallenged" else _ORDER.index(finding.status)
    return standing, SEVERITIES.index(finding.severity), finding.path, finding.line


def _cited(finding: Finding) -> Evidence:
    return Evidence(
        path=finding.path, start_line=finding.line, end_line=finding.end_line, quote=finding.quote, status="verified"
    )


async def _terms(run: Run, brief: ReviewBrief) -> Terms | None:
    """None when findings' tests cannot be run."""
    change = brief.change
    if not change.files or change.is_prose:
        return None
    if not change.after:
        await run.warn("No finding could be reproduced: that needs a git repository that the change applies to.")
        return None
    trees = {name: tree for name, tree in (("before", change.before), ("after", change.after)) if tree}
    await run.in_workshop(
        "keep", trees, list[str], lambda shop: [shop.keep(tree, f"{name}-{tree[:8]}") for name, tree in trees.items()]
    )
    if lacking := await run.step("sandbox", None, str, lambda: find_sandbox()[1]):
        consented = "Reviewers' tests were run with no sandbox, as --allow-unsandboxed permits."
        await run.warn(consented if brief.unsandboxed else f"No finding could be reproduced. {lacking}")
    terms = Terms(start=change.commit, checks=run.settings.checks, unsandboxed=brief.unsandboxed)
    return terms if brief.unsandboxed or not lacking else None


def merged(inspected: list[Inspected]) -> list[Candidate]:
    """Different reviewers' findings about the same lines are one, at the worst severity given."""
    raised = [(each.lens, place, said) for each in inspected for place, said in each.placed]
    candidates: list[Candidate] = []
    for lens, place, said in sorted(raised, key=lambda each: SEVERITIES.index(each[2].severity)):
        proofs = [Proof(path=said.test_path, code=said.test, fix=said.fix)] * bool(said.test.strip())
        twins = [each for each in candidates if each.place.is_same_as(place)]
        if twin := next((each for each in twins if lens not in each.finding.raised_by), None):
            also = twin.finding.also + [said.problem] * (said.problem != twin.finding.problem)
            twin.finding = twin.finding.model_copy(update={"raised_by": [*twin.finding.raised_by, lens], "also": also})
            twin.proofs += [each for each in proofs if each not in twin.proofs]
        else:
            same = sum(each.place.prints[0] == place.prints[0] for each in twins)
            fields = place.model_dump(exclude={"prints"}) | said.model_dump(include={"problem", "remedy", "severity"})
            finding = Finding(**fields, fingerprint=place.prints[0] + f"-{same + 1}" * bool(same), raised_by=[lens])
            candidates.append(Candidate(place, finding, proofs))
    return candidates


async def _carry_over(run: Run, brief: ReviewBrief, candidates: list[Candidate]) -> list[Finding]:
    """Returns the earlier findings whose code has gone. One that is merely not raised again is tried again."""
    previous, fixed = brief.previous or [], []
    cited = [Whereabouts(path=each.path, line=each.line, quote=each.quote) for each in previous]
    for earlier, place in zip(previous, await places_of(run, "previous", brief, cited), strict=True):
        proofs = (
            [earlier.test.model_copy(update={"passes_on": None})] if earlier.test and earlier.test.passes_on else []
        )
        if place is None or place.removed != earlier.removed:
            fixed.append(earlier)
        elif twin := next((each for each in candidates if each.place.is_same_as(place) and not each.earlier), None):
            twin.earlier, twin.proofs = earlier, proofs + twin.proofs
            twin.finding = twin.finding.model_copy(update={"fingerprint": earlier.fingerprint})
        else:
            afresh: dict[str, object] = {
                "status": "unchallenged",
                "challenge": "",
                "counter_evidence": [],
                "test": None,
            }
            again = earlier.model_copy(update=place.model_dump(exclude={"prints"}) | afresh)
            candidates.append(Candidate(place, again, proofs, earlier))
    return fixed


async def _lasts(run: Run, brief: ReviewBrief, terms: Terms | None, earlier: Finding) -> bool:
    """Whether a finding whose lines are not in the change is open all the same."""
    if earlier.fingerprint in brief.dismissed:
        return False
    if terms and earlier.test and earlier.test.passes_on:
        attempt = partial(still_fails, terms, brief.change.after, earlier.test, run.settings.review.test_command)
        return await run.running(
            f"retest/{earlier.fingerprint}", earlier.test, bool, f"Running a test of {earlier.path}", attempt
        )
    return not under(earlier.path, brief.change.only)


async def _try(
    run: Run, brief: ReviewBrief, terms: Terms | None, name: str, candidate: Candidate
) -> tuple[Finding, list[Absence]]:
    finding = candidate.finding
    names = [finding.fingerprint, *candidate.place.prints * ("-" not in finding.fingerprint)]
    if listed_as := next((each for each in names if each in brief.dismissed), None):
        return finding.model_copy(update={"status": "dismissed", "challenge": brief.dismissed[listed_as]}), []
    for number, proof in enumerate(candidate.proofs, 1):
        if terms and not (finding.test and finding.test.passes_on):
            attempt = partial(reproduce, terms, brief.change, proof, run.settings.review.test_command)
            ran = await run.running(f"test/{name}.{number}", proof, Proof, f"Running a test of {finding.path}", attempt)
            finding = finding.model_copy(update={"test": ran})
    return await _challenge(run, brief, f"refute/{name}", finding)


async def _challenge(run: Run, brief: ReviewBrief, step: str, finding: Finding) -> tuple[Finding, list[Absence]]:
    room = await run.step(f"{step}/room", None, int, lambda: room_for_change(run.traits("refuter")))
    parts = in_parts([file for file in brief.change.files if file.path == finding.path], room)
    part = next((each for each in parts if any(line.number >= finding.line for line in each[-1].lines)), parts[-1])
    briefing = await briefing_on(run, step, brief, part)
    task = Prompt(f"{PROMPTS}/refute.md", finding=finding.model_copy(update={"raised_by": []}))
    shape = Shape.of(Challenge)
    wave = await run.ask(step, [Turn(step, "refuter", briefing, task, shape, 0, None, shape.without("evidence"), True)])
    evidence = await run.check(f"{step}/evidence", wave.reply.evidence) if wave.reply else []
    result = challenged(finding, wave.reply, evidence)
    if result.status != "refuted" or not (finding.test and finding.test.passes_on):
        return result, wave.absent
    # A real quote may still say nothing about the test. Someone who has not heard the refuter's case reads it.
    quotes = [each for each in evidence if each.status != "not_found"]
    task, step = Prompt(f"{PROMPTS}/second.md", test=finding.test.code, quotes=quotes), f"{step}/second"
    blind = Briefing(Prompt("protocols/prompts/nothing.md"))
    second = (await run.ask(step, [Turn(step, "reviewer", blind, task, shape.without("evidence"))])).reply
    if second and second.verdict == "refuted":
        await run.warn(f"A reproduced finding at {finding.path}:{finding.line} was refuted by {quotes[0].place}.")
        return result, []
    doubt = f"{result.challenge} (A second reader did not find that the quote contradicts the test.)"
    return result.model_copy(update={"status": "reproduced", "challenge": doubt}), []


def challenged(finding: Finding, challenge: Challenge | None, evidence: list[Evidence]) -> Finding:
    """A reproduced finding yields only to a real quote, from somewhere other than the lines that it is about."""
    reproduced = bool(finding.test and finding.test.passes_on)
    if challenge is None:
        return finding.model_copy(update={"status": "reproduced" if reproduced else "unchallenged"})
    real = [quote for quote in evidence if quote.status != "not_found"]
    apart = [q for q in real if q.path != finding.path or q.end_line < finding.line or q.start_line > finding.end_line]
    founded = bool(apart) if reproduced else bool(real) or not evidence
    status = "refuted" if challenge.verdict == "refuted" and founded else "reproduced" if reproduced else "upheld"
    overruled = " (No verified evidence bears that out.)" * (challenge.verdict == "refuted" and not founded)
    return finding.model_copy(
        update={"status": status, "challenge": challenge.reason + overruled, "counter_evidence": evidence}
    )


def as_markdown(result: Review, title: str, caveats: list[str]) -> str:
    return render(
        "protocols/review/report.md", review=result, title=title, headline=result._headline(), caveats=caveats
    )


async def _report(run: Run, brief: ReviewBrief, result: Review) -> None:
    await run.papers.draft("review", result, as_markdown(result, brief.request, await run.caveats("caveats")) + "\n")
    if brief.sarif:
        await run.in_project("sarif", result, str, lambda root: save_sarif(root, brief, result))


def save_sarif(root: Path, brief: ReviewBrief, result: Review) -> str:
    if brief.sarif:
        prefix = Repository(root).prefix if brief.change.after else ""
        write_atomically(Path(brief.sarif), sarif(result, prefix, compared=brief.previous is not None))
    return brief.sarif


def forecast(settings: Settings, brief: ReviewBrief) -> Forecast:
    lenses = lenses_for(brief)
    seats = {lens: settings.seat_for(role_for(lens, settings.roles), place) for place, lens in enumerate(lenses)}
    return Forecast(seats | {"refuter": settings.seat_for("refuter")}, len(lenses), 5 * len(lenses))


REVIEW = Protocol(
    "review",
    ReviewBrief,
    Review,
    review,
    forecast,
    Limits(max_calls=600, max_tokens=15_000_000, deadline=3600),
    at_home=save_sarif,
)
