"""Revising a debate: work out what the user's correction touches, argue and score only that again, and write it up."""

from dataclasses import replace
from pathlib import Path

from rebut.artifacts.decision_versions import versions_of
from rebut.config import load_stored
from rebut.context.retrieval import RetrievedContext
from rebut.core.results import Absence
from rebut.core.settings import Settings, Weights
from rebut.engine.protocol import Forecast
from rebut.engine.recorded_run import RecordedRun
from rebut.engine.run import Run
from rebut.protocols.debate import revision_rules, rules
from rebut.protocols.debate.arguing import hear_advocates, next_advocate
from rebut.protocols.debate.concluding import conclude, write_up
from rebut.protocols.debate.documents import decision_record
from rebut.protocols.debate.experiments import all_experiments
from rebut.protocols.debate.forecast import forecast
from rebut.protocols.debate.judging import judge
from rebut.protocols.debate.models import (
    MAX_OPTIONS,
    Argument,
    DebateInput,
    Decision,
    Inconclusive,
    Question,
    Reconsidered,
    Rerun,
)
from rebut.protocols.debate.precedent import context_for, revised_runs
from rebut.protocols.debate.rechecking import recheck_against_today
from rebut.protocols.debate.replies import MOST_NEW_OPTIONS, Assessment
from rebut.protocols.debate.rules import Verdict
from rebut.protocols.debate.turns import ASSESS, Turns
from rebut.protocols.shared.support import code_behind
from rebut.text.strings import distinct, listed
from rebut.text.yaml import without_front_matter


async def revise(run: Run, run_input: DebateInput, earlier: Decision) -> Decision:
    """Corrects a debate whose panel has argued. The panel does not sit again, and no new experiment settles it."""
    retrieved = await context_for(run, run_input)
    absent: list[Absence] = []
    if earlier.decision is None and not earlier.reconsidered:
        # An inconclusive debate may have recorded no weights.
        earlier = earlier.model_copy(update={"weights": run.settings.debate.weights})
    if run_input.users_lines:
        await run.warn("The lines that the user wrote into the earlier record were shown to the lead, and not copied.")
    today = await recheck_against_today(run, earlier)
    asked = _as_asked(run_input, earlier, run.user.amendments)
    assessment = await _assess(_with_weights(run, earlier.weights), asked, retrieved, today.decision, absent)

    question = revision_rules.corrected_question(asked, assessment)
    if no_room := [each for each in revision_rules.new_options(asked, assessment) if each not in question.options]:
        await run.warn(
            f"Not considered: {listed(no_room)}. A debate has at most {MAX_OPTIONS} options, so withdraw one."
        )
    weights = revision_rules.corrected_weights(earlier.weights, assessment)
    settlement = None if assessment.voids_experiment else today.decision.settlement
    rescore_all = today.has_other_answer or assessment.voids_experiment
    rescore_all = rescore_all or revision_rules.changes_every_mark(earlier, question, weights)
    reconsidered = revision_rules.treatments(
        earlier, question, assessment, outdated=today.outdated, rescore_all=rescore_all, settlement=settlement
    )

    run = _with_weights(run, weights)
    turns = replace(
        Turns.about(question, retrieved, run, may_run=await run.project.may_run_experiments("may-run")),
        settlement=settlement,
        rerun=_as_rerun(earlier, question),
        users_lines=run_input.users_lines,
        users_choice=earlier._users_choice,
        tried=all_experiments(today.decision.arguments, None),
    )
    standing = {each.option for each in reconsidered if each.treatment in ("kept", "rescored")}
    kept = [each for each in today.decision.arguments if each.recommendation in standing]
    arguments = [argument for argument in kept if argument.role not in today.outdated]
    to_score = revision_rules.options_to_score(
        earlier, reconsidered, arguments, weights, run.settings.debate.close_margin
    )
    try:
        arguments += await _argue_again(run, turns, today.decision, reconsidered, absent)
        if to_score:
            verdict, judges = await _score_again(run, turns, earlier, arguments, absent, options=to_score)
        else:
            verdict, judges = _verdict_as_marked(earlier, arguments, run.settings), earlier.judges
        decision = await write_up(run, turns, arguments, verdict, judges=judges, absent=absent)
    except Inconclusive as stop:
        decision = stop.as_decision(question, arguments, settlement)
    decision = decision.model_copy(
        update={
            "weights": weights,
            "reconsidered": reconsidered,
            "earlier_choice": earlier._users_choice,
            "lifted": revision_rules.lifted_premises(asked, assessment),
            "was_reweighed": weights != earlier.weights,
            "has_earlier_marks": bool(decision.scores) and not to_score,
        }
    )
    return await conclude(run, run_input, decision, retrieved.memory, absent)


def _as_asked(run_input: DebateInput, earlier: Decision, amendments: list[str]) -> Question:
    """The earlier question, with the corrections as the user typed them, and any new --constraint."""
    assert run_input.revision
    constraints = distinct([*run_input.constraints, *amendments])
    return earlier.question.model_copy(
        update={"constraints": constraints, "corrections": run_input.revision.corrections}
    )


def _with_weights(run: Run, weights: Weights) -> Run:
    debate = run.settings.debate.model_copy(update={"weights": weights})
    return run.with_settings(run.settings.model_copy(update={"debate": debate}))


async def _assess(
    run: Run, question: Question, retrieved: RetrievedContext, earlier: Decision, absent: list[Absence]
) -> Assessment:
    """Has the framer say what the correction touches. It sees no name, no score and no winner."""
    turns = replace(Turns.about(question, retrieved, run, may_run=False), settlement=earlier.settlement)
    turn = turns.assess(revision_rules.best_by_option(earlier))
    impact = "Without it every option is scored again, and none can be added."
    batch = await run.ask(ASSESS, [turn], enough=1, impact=impact)
    absent += batch.absent
    return batch.reply or Assessment()


def _as_rerun(earlier: Decision, question: Question) -> Rerun | None:
    if earlier.decision is None:
        return None
    new_constraints = [each for each in question.constraints if each not in earlier.question.constraints]
    return Rerun(earlier=earlier.decision, new_constraints=new_constraints)


async def _argue_again(
    run: Run, turns: Turns, earlier: Decision, reconsidered: list[Reconsidered], absent: list[Absence]
) -> list[Argument]:
    """An advocate for each option that needs a new argument. It sees only the earlier one for its own option."""
    options = [each.option for each in reconsidered if each.treatment in ("reargued", "added")]
    if not options:
        return []
    best = revision_rules.best_by_option(earlier)
    advocates = {
        number: turns.advocate(number, option, outdated=best[option].unsigned if option in best else None)
        for number, option in enumerate(options, next_advocate(earlier.arguments))
    }
    arguments = await hear_advocates(run, turns, advocates, absent, enough=len(options))
    argued = {argument.recommendation for argument in arguments}
    # The others would win only because it was missing.
    if missing := [option for option in options if option not in argued]:
        raise Inconclusive(f"nobody argued for {listed(missing)} after the correction")
    return arguments


async def _score_again(
    run: Run, turns: Turns, earlier: Decision, arguments: list[Argument], absent: list[Absence], *, options: list[str]
) -> tuple[Verdict, list[str]]:
    """The judges score one argument for each of the `options`, and are not told which are new."""
    rubric = run.settings.debate
    roles = {argument.role for argument in arguments}
    # New weights may put another of an option's arguments first.
    rescaled = revision_rules.rescaled_verdict(earlier, roles, rubric.weights, rubric.close_margin)
    scores = rescaled.scores if rescaled else []
    best = revision_rules.best_by_option(earlier.model_copy(update={"arguments": arguments, "scores": scores}))
    field = [argument for argument in arguments if argument in (best[option] for option in options)]
    for argument in field:
        if argument.role not in turns.cited:
            turns.cited[argument.role] = await code_behind(run, f"kept/{argument.role}/cited", argument.evidence)
    return await judge(run, turns, field, absent)


def _verdict_as_marked(earlier: Decision, arguments: list[Argument], settings: Settings) -> Verdict:
    """What the earlier marks decide, under today's weights and without any option that was withdrawn."""
    if not arguments:
        raise Inconclusive("the correction leaves no option that was argued", missing=["An option to consider."])
    if rules.is_unanimous(arguments):
        return rules.unopposed(arguments[0].recommendation)
    roles = {argument.role for argument in arguments}
    verdict = revision_rules.rescaled_verdict(earlier, roles, settings.debate.weights, settings.debate.close_margin)
    assert verdict is not None
    return replace(verdict, untested_fact=earlier.untested_fact)


def panel_must_sit(earlier: Decision) -> bool:
    """Whether the earlier debate ended before its panel had argued, so that there is nothing to keep."""
    return earlier.decision is None and not earlier.reconsidered and len(earlier.arguments) < rules.QUORUM


def prepare_revision(root: Path, run_input: DebateInput, earlier: Decision, recorded: RecordedRun) -> DebateInput:
    """The input with the question as the earlier run left it, so that a lifted constraint does not come back."""
    assert run_input.revision
    question = earlier.question
    # An accepted record names the winner, even in its file's name, and who argued what.
    records = [record.path for record in versions_of(root, load_stored(root).paths, revised_runs(run_input)[0])]
    written = [document.text for document in recorded.history.wrote.values() if not document.edited]
    if earlier.status == "accepted":
        # Accepting adds lines of its own, also to a draft that the user has edited.
        written.append(decision_record(earlier, run_input.revision.run_id))
    return run_input.model_copy(
        update={
            "options": question.options,
            "topic": question.topic,
            "constraints": question.constraints,
            "sources": run_input.sources.model_copy(update={"left_out": records}),
            "users_lines": _users_lines(run_input.revision.document, written),
        }
    )


def _users_lines(record: str, written: list[str]) -> list[str]:
    """The lines of the earlier record that Rebut never wrote. Its title is left out, since accepting numbers that."""
    ours = {line.strip() for text in written for line in text.splitlines()}
    lines = [line.strip() for line in without_front_matter(record).splitlines()]
    return [line for line in lines if line and line not in ours and not line.startswith("# ")]


def forecast_revision(settings: Settings, run_input: DebateInput, earlier: Decision) -> Forecast:
    """At the least, the correction is assessed and written up. At the most, every option is argued and scored again."""
    if panel_must_sit(earlier):
        return forecast(settings, run_input)
    panel = settings.debate.panels[earlier.question.topic]
    options = len(earlier.question.options) + MOST_NEW_OPTIONS
    seats = {"framer": settings.seat_for("framer"), panel[0]: settings.seat_for(panel[0])}
    first = next_advocate(earlier.arguments)
    for number in range(first, first + options):
        seats[f"advocate {number}, if needed"] = settings.seat_for("advocate", len(panel) + number - 1)
    for number, seat in enumerate(settings.judge_seats, 1):
        seats["judge" if len(settings.judge_seats) == 1 else f"judge {number}"] = seat
    return Forecast(seats=seats, fewest_calls=2, most_calls=2 + options * (1 + len(settings.judge_seats)))
