"""What a debate prints below its headline."""

from rebut.cli.output import print_line, print_table
from rebut.protocols.debate.documents import LABELS, role_title
from rebut.protocols.debate.models import Decision, Score, Settlement
from rebut.protocols.debate.rules import CRITERIA
from rebut.render.markdown import points
from rebut.text.strings import one_line


def print_decision(decision: Decision) -> None:
    for missing in decision.missing:
        print_line(f"Missing: {one_line(missing)}")
    if decision.sharper_question:
        print_line(f"Try asking: {one_line(decision.sharper_question)}")
    if decision.rationale and decision.overruled:
        print_line("\n" + one_line(f"Why the debate recommended {decision.overruled}: {decision.rationale}"))
    elif decision.rationale:
        print_line(f"\n{one_line(decision.rationale)}")
    if decision.reconsidered:
        _print_revision(decision)
    elif decision.rerun:
        new_constraints = "; ".join(decision.rerun.new_constraints) or "none."
        print_line(one_line(f"New constraints: {new_constraints} {decision.rerun.why}"))
    if decision.scores and decision.compared:
        _print_scores(decision.scores)
        _print_leads_choice(decision)
        _print_doubts(decision)
    if decision.decision and decision.unargued:
        print_line(one_line(f"Not argued: {'; '.join(decision.unargued)}"), "" if decision.compared else "yellow")
    if decision.settlement:
        _print_settlement(decision.settlement)
    if decision.untested_fact:
        print_line(one_line(f"The judges say that this turns on an untested claim: {decision.untested_fact}"), "yellow")
    if decision.decision and not any(experiment.runs for experiment in decision.experiments):
        print_line("Experiments: none was run.")


def _print_scores(scores: list[Score]) -> None:
    rows = []
    for score in scores:
        marks = [points(getattr(score, criterion)) for criterion in CRITERIA]
        rows.append([role_title(score.role), one_line(score.recommendation, 40), *marks, points(score.total)])
    print_line()
    print_table(["Argument", "For", "Tech", "Align", "Sec", "Maint", "Feas", "Total"], rows, numbers_from=2)
    print_line()


def _print_leads_choice(decision: Decision) -> None:
    if decision._lead_chose:
        top = decision.scores[0].total
        options = dict.fromkeys(score.recommendation for score in decision.scores if score.total == top)
        print_line(one_line(f"Top score: {' and '.join(options)} ({points(top)})."))
        print_line(one_line(f"The lead's choice, since it was close: {decision.overruled or decision.decision}"))


def _print_revision(decision: Decision) -> None:
    """What the correction was taken to mean, so that the user can see if it was misread."""
    print_line()
    if decision.rerun:
        if decision.rerun.why:
            print_line(one_line(f"What changed: {decision.rerun.why}"))
        for constraint in decision.rerun.new_constraints:
            print_line(one_line(f"New constraint: {constraint}"))
    for premise in decision.lifted:
        print_line(one_line(f"No longer required: {premise}"))
    if decision.was_reweighed:
        print_line("New weights: " + ", ".join(f"{criterion} {points}" for criterion, points in decision.weights))
    for each in decision.reconsidered:
        print_line(one_line(f"{each.option}: {LABELS[each.treatment]}. {each.reason}"))


def _print_doubts(decision: Decision) -> None:
    for argument in decision.dissent:
        who = role_title(argument.role)
        print_line(one_line(f"Dissent: {who}, for {argument.recommendation}. {argument.deciding_factor}"))
    if not decision.dissent:
        # A revision may have replaced the very arguments that dissented.
        among = "among the panel's arguments that were kept" if decision.reconsidered else "on the panel"
        print_line(f"Dissent: none {among}.")
    changes = list(decision.sensitivity.weights)
    if decision.sensitivity.passes:
        changes.insert(0, "leaving out one judging pass")
    if changes:
        what = "top score" if decision._lead_chose else "winner"
        print_line(f"The {what} would change with: {', '.join(changes)}.", "yellow")


def _print_settlement(settlement: Settlement) -> None:
    """The experiment itself is printed below, with the others."""
    if settlement.answer is None:
        print_line("The settling experiment gave no steady answer, so it settled nothing.", "yellow")
        return
    meaning = settlement.if_yes if settlement.answer == "yes" else settlement.if_no
    print_line(one_line(f"The settling experiment answered {settlement.answer}. In the lead's view: {meaning}"))
    if settlement.first_scores:
        first = settlement.first_scores[0]
        print_line(one_line(f"Before it, {first.recommendation} led with {points(first.total)}."))
