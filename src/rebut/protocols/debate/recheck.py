"""Works a recorded debate's scores out again from its judges' replies, for a run that cannot be replayed."""

from rebut.core.settings import Weights
from rebut.engine.recorded_run import RecordedRun, differences
from rebut.protocols.debate.models import Decision, Score
from rebut.protocols.debate.replies import Scoring
from rebut.protocols.debate.revision_rules import rescaled_verdict
from rebut.protocols.debate.rules import Verdict, counted_passes, decide, judging_plans
from rebut.protocols.debate.turns import SETTLE


def recheck(decision: Decision, recorded: RecordedRun) -> list[str]:
    """A line for each way in which the outcome differs from what the replies give."""
    choices = {argument.role: argument.recommendation for argument in decision.arguments}
    if decision.reconsidered:
        # A revision scores only some of its arguments, and only once.
        scored = {score.role for score in decision.scores} or choices.keys()
        return _recheck_verdict(decision, recorded, {role: choices[role] for role in choices if role in scored})
    settlement = decision.settlement
    if settlement is None or settlement.answer is None:
        return _recheck_verdict(decision, recorded, choices)

    faults = _recheck_verdict(decision, recorded.within(SETTLE), choices)
    if settlement.first_scores:
        # An advocate who was called after the experiment is not among them.
        scored = {score.role for score in settlement.first_scores}
        first = _recorded_verdict(recorded, {role: option for role, option in choices.items() if role in scored})
        faults += _score_faults(settlement.first_scores, first, "outcome.settlement.first_scores")
    return faults


def _recheck_verdict(decision: Decision, recorded: RecordedRun, choices: dict[str, str]) -> list[str]:
    recommended = decision.overruled or decision.decision
    if not decision.scores:
        is_unopposed = set(choices.values()) == {recommended}
        return [] if decision.decision is None or is_unopposed else ["there is a decision, but no score"]
    if decision.has_earlier_marks:
        earlier = Decision.model_validate(recorded.run_input["revision"]["outcome"])
        close_margin = recorded.settings.debate.close_margin
        as_rounded = recorded.history.version_of("debate") < 3
        verdict = rescaled_verdict(earlier, set(choices), decision.weights, close_margin, as_rounded=as_rounded)
    else:
        verdict = _recorded_verdict(recorded, choices, decision.weights if decision.reconsidered else None)
    faults = _score_faults(decision.scores, verdict, "outcome.scores")
    if verdict is None:
        return faults
    faults += differences(decision.margin, verdict.margin, "outcome.margin")
    faults += differences(decision.close, verdict.close, "outcome.close")
    # In a close debate the lead may have written a hybrid, which the user's override then hides.
    may_be_a_hybrid = verdict.close and (decision.hybrid or decision.overruled)
    if recommended is not None and recommended not in verdict.contenders and not may_be_a_hybrid:
        faults.append(f"the decision is recorded as {recommended!r:.60}, which the scores rule out")
    return faults


def _score_faults(scores: list[Score], verdict: Verdict | None, place: str) -> list[str]:
    if verdict is None:
        return ["there are scores, but no judge scored every argument"]
    return differences(
        [score.model_dump(exclude={"reasons"}) for score in scores],
        [score.model_dump(exclude={"reasons"}) for score in verdict.scores],
        place,
    )


def _recorded_verdict(recorded: RecordedRun, choices: dict[str, str], weights: Weights | None = None) -> Verdict | None:
    """`weights` are a revision's, in place of those in settings."""
    settings = recorded.settings.debate
    weights = weights or settings.weights
    judge_count = max(recorded.values("score/judges"), default=0)
    for plan in judging_plans(list(choices), judge_count):
        replies = {step: Scoring.model_validate(reply) for step, reply in recorded.batch(plan.name).items()}
        if passes := counted_passes(plan, replies, choices, weights):
            return decide(choices, passes, weights, settings.close_margin)
    return None
