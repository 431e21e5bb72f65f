"""The rules for revising a debate: what a correction changes in the question, and what must be argued or scored again.

One call says what the correction touches. These rules hold it to what code can see for itself, and treat all options
alike.
"""

from collections.abc import Mapping
from fractions import Fraction

from rebut.core.settings import Weights
from rebut.protocols.debate import rules
from rebut.protocols.debate.models import MAX_OPTIONS, Argument, Decision, Question, Reconsidered, Settlement, Treatment
from rebut.protocols.debate.replies import Assessment
from rebut.protocols.debate.rules import CRITERIA, Verdict
from rebut.text.strings import distinct, fold_case, one_line

_TREATMENTS: dict[str, Treatment] = {
    "none": "kept",
    "rescore": "rescored",
    "reargue": "reargued",
    "withdrawn": "withdrawn",
}
# Fractions with larger denominators lie too close together to be told apart by two decimals.
_MOST_PASSES_RECOVERED = 12


def option_keys(question: Question) -> dict[str, str]:
    """The options by the keys `O1`, `O2`..."""
    return {f"O{number}": option for number, option in enumerate(question.options, 1)}


def premise_keys(question: Question) -> dict[str, str]:
    """What a correction can lift, by the keys `P1`, `P2`..."""
    premises = distinct([*question.constraints, *question.inferred_constraints, *question.requirements])
    return {f"P{number}": premise for number, premise in enumerate(premises, 1)}


def best_by_option(decision: Decision) -> dict[str, Argument]:
    """The argument with the highest total for each option. It is the one that decided the option's place."""
    totals = {score.role: score.total for score in decision.scores}
    best: dict[str, Argument] = {}
    for argument in sorted(decision.arguments, key=lambda argument: -totals.get(argument.role, -1)):
        best.setdefault(argument.recommendation, argument)
    return best


def corrected_question(question: Question, assessment: Assessment) -> Question:
    """The question with the options and constraints that the correction adds, and without those that it takes away."""
    lifted = lifted_premises(question, assessment)
    kept = [option for option in question.options if _effect_on(option, question, assessment) != "withdrawn"]

    def still_holding(premises: list[str]) -> list[str]:
        return [premise for premise in premises if premise not in lifted]

    constraints = distinct(still_holding(question.constraints) + assessment.constraints)
    unconfirmed = [each for each in still_holding(question.inferred_constraints) if each not in constraints]
    return question.model_copy(
        update={
            "options": distinct(kept + new_options(question, assessment))[:MAX_OPTIONS],
            "constraints": constraints,
            "inferred_constraints": unconfirmed,
            "requirements": still_holding(question.requirements),
        }
    )


def new_options(question: Question, assessment: Assessment) -> list[str]:
    """Those that the correction asks for, whether or not there is room for them."""
    known = {fold_case(option) for option in question.options}
    asked_for = distinct([one_line(option) for option in assessment.new_options])
    return [option for option in asked_for if fold_case(option) not in known]


def lifted_premises(question: Question, assessment: Assessment) -> list[str]:
    return [premise for key, premise in premise_keys(question).items() if key in assessment.lifted]


def _effect_on(option: str, question: Question, assessment: Assessment) -> str:
    """Where nobody has said, the option is scored again."""
    key = next(key for key, listed in option_keys(question).items() if listed == option)
    return assessment.options[key].effect if key in assessment.options else "rescore"


def corrected_weights(weights: Weights, assessment: Assessment) -> Weights:
    """The weights that the correction asks for, scaled to add up to 100."""
    asked = assessment.weights
    total = sum(asked.values())
    if assessment.reweighs == "no" or total == 0:
        return weights
    exact = {criterion: Fraction(100 * asked.get(criterion, 0), total) for criterion in CRITERIA}
    points = {criterion: int(share) for criterion, share in exact.items()}
    by_remainder = sorted(CRITERIA, key=lambda criterion: points[criterion] - exact[criterion])
    for criterion in by_remainder[: 100 - sum(points.values())]:
        points[criterion] += 1
    return Weights(**points)


def changes_every_mark(earlier: Decision, question: Question, weights: Weights) -> bool:
    """Whether no earlier mark can stand, whatever the correction was said to touch."""
    if set(premise_keys(earlier.question).values()) != set(premise_keys(question).values()):
        return True
    # An inferred constraint that the user confirms is the same premise, but now rules options out.
    if _gains_a_constraint(earlier, question):
        return True
    # A criterion that had no points was never marked, so there is nothing to scale.
    return any(points and not getattr(earlier.weights, criterion) for criterion, points in weights)


def _gains_a_constraint(earlier: Decision, question: Question) -> bool:
    return not set(question.constraints) <= set(earlier.question.constraints)


def treatments(
    earlier: Decision,
    question: Question,
    assessment: Assessment,
    *,
    outdated: Mapping[str, str],
    rescore_all: bool,
    settlement: Settlement | None,
) -> list[Reconsidered]:
    """What is to be done with each option. `outdated` says, by role, why the code no longer bears an argument out."""
    best = best_by_option(earlier)
    owed = {each.option for each in earlier.reconsidered if each.treatment in ("reargued", "added")} - best.keys()
    reconsidered = []
    for key, option in option_keys(earlier.question).items():
        treatment = _TREATMENTS[_effect_on(option, earlier.question, assessment)]
        reason = assessment.options[key].reason if key in assessment.options else ""
        if option in owed and treatment != "withdrawn":
            treatment, reason = "added", "Its advocate was absent last time."
        elif option not in best:
            # Nobody argued for it, so there is nothing to keep.
            if treatment in ("kept", "rescored"):
                continue
            treatment = "added" if treatment == "reargued" else treatment
        elif treatment != "withdrawn" and best[option].role in outdated:
            treatment, reason = "reargued", outdated[best[option].role]
        elif treatment == "kept" and rescore_all:
            treatment = "rescored"
        reconsidered.append(Reconsidered(option=option, treatment=treatment, reason=reason))
    reconsidered += _passed_over(earlier, question, reconsidered, settlement)
    added = [option for option in question.options if option not in earlier.question.options]
    return reconsidered + [Reconsidered(option=option, treatment="added") for option in added]


def _passed_over(
    earlier: Decision, question: Question, reconsidered: list[Reconsidered], settlement: Settlement | None
) -> list[Reconsidered]:
    """The options that nobody argued for and that now need an advocate, since the others would win by default."""
    treated = {each.option for each in reconsidered}
    standing = [each.treatment for each in reconsidered if each.treatment in ("kept", "rescored", "reargued")]
    is_unopposed_and_touched = len(standing) < 2 and "kept" not in standing
    may_all_be_ruled_out = is_unopposed_and_touched or _gains_a_constraint(earlier, question)
    favoured = settlement.favours if settlement and settlement.answer else None
    passed_over = []
    for option in earlier.question.options:
        if option in treated:
            continue
        if option == favoured:
            reason = "The settling experiment favours it."
        elif favoured == "":
            reason = "The settling experiment has another answer, which may favour it."
        elif may_all_be_ruled_out:
            reason = "What was argued before may no longer hold."
        else:
            continue
        passed_over.append(Reconsidered(option=option, treatment="added", reason=reason))
    return passed_over


def _exact_mean(points: float) -> Fraction:
    """The mean that was recorded to two decimals, such as 61/3 for 20.33. Added as recorded, a lead of 5 is 4.99."""
    recorded = Fraction(str(points))
    exact = recorded.limit_denominator(_MOST_PASSES_RECOVERED)
    return exact if round(float(exact), 2) == points else recorded


def rescaled_verdict(
    earlier: Decision, roles: set[str], weights: Weights, close_margin: float, *, as_rounded: bool = False
) -> Verdict | None:
    """What the earlier marks for these roles decide under `weights`. None if there are none.

    `as_rounded` adds the marks as they were recorded, as version 2 of the protocol did.
    """
    scores = [score for score in earlier.scores if score.role in roles]
    if not scores:
        return None
    means: rules.MeanPoints = {}
    for score in scores:
        means[score.role] = {}
        for name, points in weights:
            mark = getattr(score, name)
            mean = Fraction(str(mark)) if as_rounded else _exact_mean(mark)
            # A criterion that had no points has none now, or else the arguments would be scored again.
            means[score.role][name] = mean * Fraction(points, getattr(earlier.weights, name) or 1)
    choices = {score.role: score.recommendation for score in scores}
    reasons = {score.role: score.reasons for score in scores}
    return rules.verdict_from_means(choices, means, weights, close_margin, reasons=reasons)


def options_to_score(
    earlier: Decision, reconsidered: list[Reconsidered], kept: list[Argument], weights: Weights, close_margin: float
) -> list[str]:
    """The options that the judges must compare. Empty if the earlier marks, of the `kept` arguments, still decide.

    Marks from different sittings cannot be compared, so whatever was touched meets the best of the untouched options
    afresh. An untouched option that clearly lost to another untouched one stays beaten.
    """
    touched = [each.option for each in reconsidered if each.treatment in ("rescored", "reargued", "added")]
    untouched = [each.option for each in reconsidered if each.treatment == "kept"]
    roles = {argument.role for argument in kept if argument.recommendation in untouched}
    marked = {score.recommendation for score in earlier.scores}
    among_untouched = rescaled_verdict(earlier, roles, weights, close_margin)
    leaders = among_untouched.contenders if among_untouched else []
    # One that an earlier revision left out as beaten has no marks. It stays out only while the winner's stand.
    winner_stands = (
        bool(earlier.scores) and earlier.scores[0].recommendation in untouched and weights == earlier.weights
    )
    unmarked = [] if winner_stands else [option for option in untouched if option not in marked]
    if not touched and not unmarked:
        return []
    return touched + leaders + unmarked
