"""What each kind of run prints below its headline."""

from rebut.cli.output import say, table
from rebut.core.results import Outcome
from rebut.core.text import one_line
from rebut.protocols.conformance.protocol import Conformance
from rebut.protocols.debate.outcome import Decision
from rebut.protocols.debate.record import role_title
from rebut.protocols.debate.scoring import CRITERIA
from rebut.protocols.delivery.protocol import Deliveries
from rebut.protocols.design.outcome import Design
from rebut.protocols.plan.outcome import Plan
from rebut.render.markdown import points


def print_outcome(outcome: Outcome) -> None:
    match outcome:
        case Decision():
            _print_decision(outcome)
        case Design():
            _print_design(outcome)
        case Plan():
            _print_plan(outcome)
        case Conformance():
            for each in outcome.comparisons:
                say(one_line(f"{each.name}: {each.verdict.replace('_', ' ')}. {each.finding}"))
        case Deliveries():
            _print_deliveries(outcome)
    if outcome.evidence:
        false = sum(quote.status == "not_found" for quote in outcome.evidence)
        say(f"Quotes: {len(outcome.evidence) - false} found in the project, {false} not found.")


def _print_decision(decision: Decision) -> None:
    for missing in decision.missing:
        say(f"Missing: {one_line(missing)}")
    if decision.sharper_question:
        say(f"Try asking: {one_line(decision.sharper_question)}")
    if decision.rationale:
        say(f"\n{one_line(decision.rationale)}")
    if decision.rerun:
        say(one_line(f"New constraints: {'; '.join(decision.rerun.new_constraints) or 'none.'} {decision.rerun.why}"))
    if not decision.scores:
        return
    say()
    table(
        ["Argument", "For", "Tech", "Align", "Sec", "Maint", "Feas", "Total"],
        [
            [
                role_title(s.role),
                one_line(s.recommendation, 40),
                *(points(getattr(s, c)) for c in (*CRITERIA, "total")),
            ]
            for s in decision.scores
        ],
        numbers_from=2,
    )
    say()
    for argument in decision.dissent:
        say(
            one_line(f"Dissent: {role_title(argument.role)}, for {argument.recommendation}. {argument.deciding_factor}")
        )
    if not decision.dissent:
        say("Dissent: none on the panel.")
    changes = ["leaving out one judging pass"] * bool(decision.sensitivity.passes) + decision.sensitivity.weights
    if changes:
        say(f"The winner would change with: {', '.join(changes)}.", "yellow")


def _print_design(design: Design) -> None:
    say()
    for scenario in design.scenarios:
        say(one_line(f"Scenario: {scenario.name}"))
    for each in design.dissent:
        say(one_line(f"Dissent ({'adopted' if each.adopted else 'stands'}): {each.role}. {each.view}"))


def _print_plan(plan: Plan) -> None:
    if not plan.reviews:
        return
    say()
    marks = [[name, *(str(review.dimensions[name]) for review in plan.reviews)] for name in plan.reviews[0].dimensions]
    table(["Dimension", *(f"Review {n}" for n, _ in enumerate(plan.reviews, 1))], marks, numbers_from=1)
    say()
    answers = {each.finding: each.disposition for each in plan.dispositions}
    for finding in plan.findings:
        blocks = finding in plan.blockers
        standing = [finding.severity, "BLOCKS" * blocks, answers.get(finding.id), finding.ruling]
        heading = f"{finding.id} ({', '.join(filter(None, standing))}) {finding.where}:"
        say(one_line(f"{heading} {finding.problem}"), "red" if blocks else "")
        if finding.id not in answers:
            say(f"   Remedy: {one_line(finding.remedy)}")
    if not plan.last_revision_reviewed:
        say("The last revision was not reviewed in full.", "yellow")


def _print_deliveries(sent: Deliveries) -> None:
    for each in sent.deliveries:
        if len(sent.deliveries) > 1:
            say(one_line(f"The {each.envelope.type} from {each.envelope.sender}: {each.effect}"))
        if each.reply:
            say(one_line(f"To {each.envelope.sender}: {each.reply}"))
