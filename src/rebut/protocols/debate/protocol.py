"""The scored debate: frame the question, argue, score, settle by experiment, decide, and record the decision.

Each step adds the agents that failed to answer to `absent`, so that the record names them however the debate ends.
"""

from dataclasses import replace

from rebut.context.retrieval import RetrievedContext
from rebut.core.results import Absence
from rebut.engine.protocol import DEFAULT_LIMITS, Protocol
from rebut.engine.run import Run
from rebut.protocols.debate.arguing import advocate, hear_panel, rebut, take_arguments
from rebut.protocols.debate.concluding import accept, conclude, supersede_at_home, write_up
from rebut.protocols.debate.forecast import forecast
from rebut.protocols.debate.judging import judge
from rebut.protocols.debate.models import Argument, DebateInput, Decision, Inconclusive, Question
from rebut.protocols.debate.precedent import context_for
from rebut.protocols.debate.question import as_asked, as_framed, named_in_prose, needs_framing
from rebut.protocols.debate.recheck import recheck
from rebut.protocols.debate.revision import forecast_revision, panel_must_sit, prepare_revision, revise
from rebut.protocols.debate.settling import advocate_favoured, judge_again, settle
from rebut.protocols.debate.turns import ASSESS, SETTLE, UNLISTED, Turns
from rebut.text.strings import listed


async def debate(run: Run, run_input: DebateInput) -> Decision:
    """Has a panel argue a question and judges score the arguments. The decision is a draft until it is accepted."""
    retrieved = await context_for(run, run_input)
    question = as_asked(run_input, run.user.amendments)
    arguments: list[Argument] = []
    absent: list[Absence] = []
    settlement = None
    try:
        question, in_prose = await frame(run, question, retrieved, absent)
        may_run = await run.project.may_run_experiments("may-run")
        turns, first_round = await hear_panel(run, Turns.about(question, retrieved, run, may_run=may_run))
        question = turns.question
        arguments = await take_arguments(run, turns, first_round, absent)
        arguments = await rebut(run, turns, arguments, absent)
        arguments += await advocate(run, turns, arguments, absent, users_options=run_input.options, in_prose=in_prose)
        verdict, judges = await judge(run, turns, arguments, absent)
        settlement = await settle(run, turns, arguments, verdict, absent)
        turns = replace(turns, settlement=settlement)
        if settlement and settlement.answer:
            arguments += await advocate_favoured(run, turns, arguments, absent, option=settlement.favours)
            verdict, judges = await judge_again(run, turns, arguments, absent)
        decision = await write_up(run, turns, arguments, verdict, judges=judges, absent=absent)
    except Inconclusive as stop:
        decision = stop.as_decision(question, arguments, settlement)
    return await conclude(run, run_input, decision, retrieved.memory, absent)


async def revise_or_begin_again(run: Run, run_input: DebateInput, earlier: Decision) -> Decision:
    """A debate that ended before its panel had argued is held from the start, with the user's corrections."""
    if panel_must_sit(earlier):
        if constraints := earlier.question.constraints:
            await run.warn(
                "The debate is held from the start, so to lift a constraint, begin a new one. "
                f"These still stand: {listed(constraints)}"
            )
        return await debate(run, run_input)
    return await revise(run, run_input, earlier)


async def frame(
    run: Run, question: Question, retrieved: RetrievedContext, absent: list[Absence]
) -> tuple[Question, list[str]]:
    """Has the framer work out the topic and options, unless the user gave both. Also gives those named in prose."""
    # A correction may name another option.
    if not needs_framing(question.topic, question.options) and not question.corrections:
        return question, []
    turn = Turns.about(question, retrieved, run, may_run=False).frame()
    batch = await run.ask("frame", [turn], enough=1, impact="The debate cannot start without a topic and options.")
    absent += batch.absent
    if batch.reply:
        framed = as_framed(question, batch.reply)
        return framed, named_in_prose(framed, batch.reply)
    if len(question.options) < 2:
        raise Inconclusive("the question was not framed", missing=["The options to choose between (--option)."])
    await run.warn("The question was not framed, so the architecture panel sat.")
    return question.model_copy(update={"topic": "architecture"}), []


DEBATE = Protocol(
    kind="debate",
    version=3,
    added_steps=(ASSESS, SETTLE, UNLISTED),
    input_type=DebateInput,
    outcome=Decision,
    run=debate,
    forecast=forecast,
    caps=DEFAULT_LIMITS,
    accept=accept,
    revise=revise_or_begin_again,
    prepare_revision=prepare_revision,
    forecast_revision=forecast_revision,
    at_home=supersede_at_home,
    recheck=recheck,
)
