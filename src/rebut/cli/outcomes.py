"""What each kind of run prints below its headline."""

from collections import Counter
from textwrap import indent

from rebut.checks.results import CheckResult
from rebut.cli.debate_outcome import print_decision
from rebut.cli.output import print_line, print_table
from rebut.core.experiments import Experiment
from rebut.core.results import Evidence, Outcome
from rebut.delivery.models import Deliveries, outcome_of
from rebut.evals.commits import report as commit_report
from rebut.evals.models import Evaluation
from rebut.evals.report import chart, cost_table
from rebut.protocols.conformance.models import Conformance
from rebut.protocols.debate.models import Decision
from rebut.protocols.design.models import Design
from rebut.protocols.plan.models import Assumption, Plan, PlanFinding, PlanReview
from rebut.protocols.review.models import Finding, Review
from rebut.protocols.team.fix_models import FindingFix
from rebut.protocols.team.models import Team
from rebut.text.strings import counted, first_words, listed, one_line
from rebut.workflows.models import WorkflowResult

# The rest of an experiment's output is in the record and the viewer.
_LINES_OF_OUTPUT = 6
# Enough to recognise a finding that the review has given in full.
_PROBLEM_CHARS = 80
_FIX_STYLES = {"proved": "green", "unproven": "yellow", "not_fixed": "red"}
_ASSUMPTION_STYLES = {"tested": "green", "unchecked": "yellow", "disputed": "yellow", "refuted": "red"}


def print_outcome(outcome: Outcome) -> None:
    match outcome:
        case Decision():
            print_decision(outcome)
        case Design():
            _print_design(outcome)
        case Plan():
            _print_plan(outcome)
        case Team():
            _print_team(outcome)
        case Review():
            _print_review(outcome)
        case WorkflowResult():
            _print_workflow(outcome)
        case Conformance():
            _print_conformance(outcome)
        case Evaluation():
            _print_evaluation(outcome)
        case Deliveries():
            _print_deliveries(outcome)
    print_experiments(outcome.experiments)
    if outcome.evidence:
        print_line(f"Quotes: {_count_quotes(outcome.evidence)}.")


def _count_quotes(evidence: list[Evidence]) -> str:
    reasons = Counter(quote.why_not_counted for quote in evidence if quote.status == "not_found")
    counts = [f"{len(evidence) - reasons.total()} found in the project"]
    if reasons["too_short"]:
        counts.append(f"{reasons['too_short']} too short to count")
    if reasons["another_file"]:
        counts.append(f"{reasons['another_file']} found in another file")
    if reasons[""]:
        # An earlier release did not record which.
        counts.append(f"{reasons['']} too short or not in the file cited")
    else:
        counts.append(f"{reasons['nowhere']} not found")
    return ", ".join(counts)


def print_experiments(experiments: list[Experiment]) -> None:
    """Each one's claim, verdict and command, and the end of its output. `print_outcome` prints an outcome's own."""
    for experiment in experiments:
        cited_by = f" ({experiment.author})" if experiment.author else ""
        print_line(f"\nExperiment{cited_by}: {one_line(experiment.claim, 300)}")
        print_line(f"   {one_line(experiment.report)}", "green" if experiment.is_confirmed else "yellow")
        _print_command(experiment.command)
        _print_runs(experiment)
    if experiments:
        print_line()


def _print_runs(experiment: Experiment) -> None:
    """The first run that came out as expected, and the first that did not. Where runs differ, each has its number."""
    outcomes = [run.as_expected for run in experiment.runs]
    for position, run in enumerate(experiment.runs):
        if run.as_expected in outcomes[:position]:
            continue
        if len(experiment.shown_runs) > 1:
            print_line(f"   Run {position + 1} of {len(experiment.runs)}:", "dim")
        lines = run.output.splitlines()
        if earlier := lines[:-_LINES_OF_OUTPUT]:
            print_line(f"   | [{counted(len(earlier), 'earlier line')}]", "dim")
        for line in lines[-_LINES_OF_OUTPUT:]:
            print_line(f"   | {one_line(line, 200)}", "dim")
        if not run.as_expected:
            print_line(f"   [{run.ending}]", "dim")


def _print_command(command: str) -> None:
    first_line, _, rest = command.strip().partition("\n")
    print_line(f"   $ {one_line(first_line, 200)}{' …' if rest else ''}", "dim")


def _print_design(design: Design) -> None:
    if design.overruled:
        print_line(one_line(f"The user overrode the team, which had recommended: {design.overruled}"), "yellow")
    print_line()
    for scenario in design.scenarios:
        print_line(one_line(f"Scenario: {scenario.name}"))
    for dissent in design.dissent:
        status = "adopted" if dissent.adopted else "stands"
        print_line(one_line(f"Dissent ({status}): {dissent.role}. {dissent.view}"))


def _print_plan(plan: Plan) -> None:
    if not plan.reviews:
        return
    _print_plan_marks(plan.reviews)
    dispositions = {answer.finding: answer.disposition for answer in plan.dispositions}
    for finding in plan.findings:
        _print_plan_finding(finding, disposition=dispositions.get(finding.id), blocks=finding in plan.blockers)
    if not plan.last_revision_reviewed:
        print_line("The last revision was not reviewed in full.", "yellow")
    for assumption in plan.assumptions:
        _print_assumption("Assumes", assumption)
    for assumption in plan.dropped_assumptions:
        if assumption.is_in_doubt:
            _print_assumption("No longer assumes", assumption)


def _print_assumption(heading: str, assumption: Assumption) -> None:
    by = f" by {', '.join(assumption.disputed_by)}" if assumption.disputed_by else ""
    line = f"{heading} {assumption.id} ({assumption.status}{by}): {assumption.claim}"
    print_line(one_line(line), _ASSUMPTION_STYLES.get(assumption.status, ""))


def _print_plan_marks(reviews: list[PlanReview]) -> None:
    headings = ["Dimension", *(f"Review {number}" for number in range(1, len(reviews) + 1))]
    rows = []
    for dimension in reviews[0].dimensions:
        rows.append([dimension, *(str(review.dimensions[dimension]) for review in reviews)])
    print_line()
    print_table(headings, rows, numbers_from=1)
    print_line()


def _print_plan_finding(finding: PlanFinding, *, disposition: str | None, blocks: bool) -> None:
    labels: list[str] = [finding.severity]
    if blocks:
        labels.append("BLOCKS")
    if disposition:
        labels.append(disposition)
    if finding.closed_by == "user":
        labels.append("conceded by the user")
    elif finding.ruling:
        labels.append(finding.ruling)
    line = f"{finding.id} ({', '.join(labels)}) {finding.where}: {finding.problem}"
    print_line(one_line(line), "red" if blocks else "")
    if disposition is None:
        print_line(f"   Remedy: {one_line(finding.remedy)}")


def _print_team(team: Team) -> None:
    if team.summary:
        print_line(f"\n{one_line(team.summary)}")
    if team.fixes:
        _print_fixes(team.fixes)
    elif team.tasks:
        rows = [[task.id, one_line(task.task, 90), task.assignee, task.priority, task.status] for task in team.tasks]
        print_line()
        print_table(["Id", "Task", "Assignee", "Priority", "Status"], rows)
        print_line()
    for criterion in team.replaced_criteria:
        print_line(one_line(f"No longer a criterion: {criterion}"), "yellow")
    of_the_review = {fix.id for fix in team.fixes}
    for finding in team.findings:
        if finding.id not in of_the_review:
            print_line(one_line(f"{finding.id} ({finding.status}) {finding.problem}"), "red" if finding.blocks else "")
    _print_change(team)


def _print_fixes(fixes: list[FindingFix]) -> None:
    print_line()
    for fix in fixes:
        problem = first_words(fix.problem, _PROBLEM_CHARS)
        print_line(one_line(f"{fix.id} {fix.path}:{fix.line} ({fix.verdict}) {problem}"), _FIX_STYLES[fix.status])
        print_line(f"   {first_words(fix.grounds, 600)}")
    print_line()


def _print_change(outcome: Team | WorkflowResult) -> None:
    for text in outcome.left_undone:
        print_line(one_line(f"Left undone: {text}"), "yellow")
    for path, status in outcome.files.items():
        print_line(one_line(f"{path} ({status})"))
    for check in outcome.checks:
        counts = f" ({check.counts})" if check.counts else ""
        print_line(one_line(f"Check {check.name}: {_describe_check(check)}{counts}"), "red" if check.reason else "")
    if isinstance(outcome, WorkflowResult) and (reproduction := outcome.reproduction):
        print_line(one_line(reproduction.summary), "green" if reproduction.passes else "red")
        _print_command(reproduction.command)
    if outcome.testing:
        # The fixes' lines have named their tests, and the headline counts them all.
        are_named = isinstance(outcome, Team) and any(fix.tests for fix in outcome.fixes)
        for line in outcome.testing.other_support if are_named else outcome.testing.support:
            print_line(one_line(line), "green")
        for line in outcome.testing.gaps:
            print_line(one_line(line), "yellow")
    for sign in outcome.weakened_tests:
        print_line(one_line(f"Tests may be weaker: {sign}"), "yellow")
    if outcome.branch:
        print_line(f"Branch: {outcome.branch}")


def _describe_check(check: CheckResult) -> str:
    if check.reason:
        return check.reason
    if check.already_failing:
        return f"already failing: {listed(check.already_failing)}"
    return "passed"


def _print_review(review: Review) -> None:
    if review.stopped_by == "budget":
        print_line(f"So far: {review._headline()}", "yellow")
    for reviewer in review.reviewers:
        print_line(one_line(f"Reviewer: {reviewer.summary}", 600), "yellow" if reviewer.not_read else "dim")
    for check in review.checks:
        print_line(one_line(f"Check {check.name} {check.summary}.", 600), "red" if check.status == "broken" else "")
    for finding in review.findings:
        if finding.is_open:
            _print_open_finding(review, finding)
    print_line()
    for label, findings in review._fixed_by_label.items():
        for finding in findings:
            line = f"{label.capitalize()}: {finding.path}: {finding.problem}"
            print_line(one_line(line), "green" if label == "fixed" else "")
    for finding in review.known:
        label, style = ("Still blocks", "red") if review.blocks(finding) else ("Still open", "")
        print_line(one_line(f"{label}: {finding.path}:{finding.line}: {finding.problem}"), style)
        _print_what_became_of(review, finding)
    for finding in review.findings:
        if not finding.is_open:
            line = f"{finding.status.capitalize()}: {finding.path}:{finding.line}: {finding.problem}"
            print_line(one_line(line, 160), "dim")


def _print_open_finding(review: Review, finding: Finding) -> None:
    blocks = review.blocks(finding)
    labels: list[str] = [finding.severity, finding.status]
    if blocks:
        labels.append("BLOCKS")
    heading = f"{finding.id} {one_line(finding.path)}:{finding.line} ({', '.join(labels)})"
    print_line(f"\n{heading}", "bold red" if blocks else "bold")
    print_line(f"   {one_line(finding.problem)}\n   Remedy: {one_line(finding.remedy)}")
    _print_what_became_of(review, finding)
    if finding.test and finding.test.passes_on:
        print_line(indent(finding.test.code.strip("\n"), "      "), "dim")


def _print_what_became_of(review: Review, finding: Finding) -> None:
    if finding.lowering:
        print_line(f"   {one_line(finding.lowering)}", "yellow")
    print_line(f"   {one_line(review.test_summary(finding))}", "yellow" if review.why_untested(finding) else "")


def _print_workflow(workflow: WorkflowResult) -> None:
    print_line(workflow.why, "dim")
    if workflow.summary:
        print_line(f"\n{one_line(workflow.summary)}")
    for phase in workflow.phases:
        if phase.review and (phase.review.findings or phase.review.broken_checks):
            _print_review(phase.review)
    rows = [[phase.name, phase.agent, phase.status, one_line(phase.summary, 70)] for phase in workflow.phases]
    print_line()
    print_table(["Phase", "Agent", "Status", "Result"], rows)
    print_line()
    for requirement in workflow.requirements:
        reason = "" if requirement.status == "met" else requirement.reason
        line = f"{requirement.id} ({requirement.status}) {one_line(requirement.text, 200)} {reason}"
        print_line(one_line(line), "red" if requirement.status == "unmet" else "")
    _print_change(workflow)


def _print_deliveries(outcome: Deliveries) -> None:
    for delivery in outcome.deliveries:
        envelope = delivery.envelope
        if len(outcome.deliveries) > 1:
            print_line(one_line(f"The {envelope.type} from {envelope.sender}: {delivery.effect}"))
        if delivery.reply:
            print_line(one_line(f"To {envelope.sender}: {delivery.reply}"))
        elif delivery.started:
            print_outcome(outcome_of(delivery))


def _print_conformance(conformance: Conformance) -> None:
    for comparison in conformance.comparisons:
        verdict = comparison.verdict.replace("_", " ")
        print_line(one_line(f"{comparison.name}: {verdict}. {comparison.finding}"))


def _print_evaluation(evaluation: Evaluation) -> None:
    if evaluation.commits:
        _print_commits(evaluation)
    for comparison in evaluation.comparisons:
        headings, *rows = cost_table(comparison)
        print_line(f"\n{comparison.kind.capitalize()}s", "bold")
        print_line(f"{chart(comparison)}\n")
        print_table(headings, rows, numbers_from=1)
        print_line(comparison.grounds)


def _print_commits(evaluation: Evaluation) -> None:
    print_line("")
    headings, *rows = commit_report.cases_table(evaluation.commits)
    print_table(headings, rows)
    for comparison in evaluation.commit_comparisons:
        print_line(f"\n{commit_report.heading(comparison)}", "bold")
        headings, *rows = commit_report.figures_table(comparison)
        print_table(headings, rows)
        for sentence in commit_report.conclusions(comparison):
            print_line(sentence)
    print_line(f"\n{commit_report.HOW_TO_READ}")
