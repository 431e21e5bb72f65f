"""Prints what `decisions check` found, and what `decisions reaffirm` accepted."""

from rebut.api.decisions import PastDecision
from rebut.artifacts.decision_fields import MeasuredPremise
from rebut.artifacts.premises import Premise
from rebut.cli.output import print_line
from rebut.core.experiments import Experiment
from rebut.text.strings import counted, one_line

# Details line up with the text after a status.
_INDENT = " " * 10
_DIFF_STYLES = {"-": "red", "+": "green"}
_LINES_OF_OUTPUT = 12


def print_check(decisions: list[PastDecision]) -> None:
    for decision in decisions:
        _print_decision(decision)
    print_shared_numbers(decisions)
    lost = sum(decision.lost for decision in decisions)
    experiments = [experiment for decision in decisions for experiment in decision.experiments]
    unchecked = sum(experiment.unchecked for experiment in experiments)
    summary = f"{counted(len(decisions), 'decision')} checked; {lost} lost a premise."
    if unchecked:
        summary += f" {counted(unchecked, 'experiment')} could not be run."
    if not_asked_for := sum(experiment.rerun is None for experiment in experiments):
        summary += f" With --rerun, {counted(not_asked_for, 'experiment')} would be run too."
    print_line(summary, "bold red" if lost or unchecked else "bold")


def print_shared_numbers(decisions: list[PastDecision]) -> None:
    groups = [sorted([decision.path, *decision.same_number]) for decision in decisions if decision.same_number]
    for paths in dict.fromkeys(" and ".join(group) for group in groups):
        print_line(f"Warning: {paths} have the same number. Rename the later one to the next free number.", "yellow")


def _print_decision(decision: PastDecision) -> None:
    notes = []
    if decision.lost:
        notes.append("LOST A PREMISE")
    if decision.unchecked:
        notes.append("NOT FULLY CHECKED")
    if decision.due:
        notes.append("due for review")
    if not decision.premises:
        notes.append("quotes no code")
    heading = f"{decision.id} {decision.title}"
    if notes:
        heading += f" ({', '.join(notes)})"
    print_line(heading, "red" if decision.lost else "")

    for premise in decision.premises:
        _print_premise(premise)
    for experiment in decision.experiments:
        if experiment.rerun:
            _print_experiment(experiment, experiment.rerun)
    if decision.lost:
        flag = " --rerun" if any(experiment.lost for experiment in decision.experiments) else ""
        name = decision.path if decision.same_number else decision.id
        print_line(f"  If it still holds: rebut decisions reaffirm {name}{flag}")
        print_line(f"  If not: rebut debate --from {decision.path}")


def _print_premise(premise: Premise) -> None:
    place = f"{premise.path}:{premise.start_line}"
    if premise.may_go and premise.status == "gone":
        place += f" (it may go: {premise.may_go})"
    status = "changed" if premise.diff else premise.status
    if premise.lost and premise.diff:
        print_line(f"  {status:<7} {place}")
        for line in premise.diff.split("\n"):
            print_line(f"{_INDENT}{line[0]} {line[1:]}", _DIFF_STYLES.get(line[0], ""))
    else:
        print_line(f"  {status:<7} {place}  {one_line(premise.quote, 70)}")
    if premise.lost and premise.note:
        print_line(f"{_INDENT}{one_line(premise.note)}")


def _print_experiment(experiment: MeasuredPremise, rerun: Experiment) -> None:
    if rerun.is_confirmed:
        status = "holds"
    elif experiment.fails:
        status = "fails"
    else:
        status = "not run"
    excuse = f" (it may go: {experiment.may_go})" if experiment.may_go and not rerun.is_confirmed else ""
    print_line(f"  {status:<7} {one_line(experiment.claim, 200)}{excuse}", "red" if experiment.lost else "")
    if excuse:
        return
    for number, line in enumerate(experiment.command.strip().split("\n")):
        print_line(f"{_INDENT}{'>' if number else '$'} {line}")
    print_line(f"{_INDENT}Expected: {one_line(rerun.expectation)}")
    if rerun.status == "not_run":
        print_line(f"{_INDENT}{one_line(rerun.why_not_run)}", "yellow")
    if rerun.replaced:
        print_line(f"{_INDENT}It writes its own {one_line(', '.join(rerun.replaced))}, so changes there go unseen.")
    if rerun.runs:
        shown = next((run for run in rerun.runs if not run.as_expected), rerun.runs[0])
        as_expected = sum(run.as_expected for run in rerun.runs)
        _print_output("Then", experiment.output)
        _print_output(f"Now ({shown.ending}; {as_expected} of {len(rerun.runs)} runs as expected)", shown.output)


def _print_output(label: str, output: str) -> None:
    """The end of it, where programs say what went wrong. `--json` has the rest."""
    lines = output.splitlines()
    print_line(f"{_INDENT}{label}:" if lines else f"{_INDENT}{label}: it printed nothing.")
    if earlier := lines[:-_LINES_OF_OUTPUT]:
        print_line(f"{_INDENT}| [{counted(len(earlier), 'earlier line')}]", "dim")
    for line in lines[-_LINES_OF_OUTPUT:]:
        print_line(f"{_INDENT}| {line}", "dim")


def print_reaffirmed(decision: PastDecision) -> None:
    for premise in decision.premises:
        if premise.lost:
            _print_premise(premise)
            fate = "The new code is now the premise." if premise.diff else "Its going is no longer a loss."
            print_line(f"{_INDENT}{fate}")
    for experiment in decision.experiments:
        if experiment.rerun and (experiment.lost or experiment.unchecked):
            _print_experiment(experiment, experiment.rerun)
            is_excused = experiment.is_excusable
            fate = "It need no longer hold." if is_excused else "So it was not reaffirmed, and must still hold."
            print_line(f"{_INDENT}{fate}")
