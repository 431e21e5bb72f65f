"""A phase that the planning protocol carries out."""

from rebut.engine.run import Run
from rebut.protocols.plan.documents import assumptions_section, text_in
from rebut.protocols.plan.models import Plan
from rebut.workflows import turns
from rebut.workflows.definitions import Phase
from rebut.workflows.delegation import add_skills_to_persona, constraints_with_requirements, credit_skills, handoff_for
from rebut.workflows.documents import requirements_section
from rebut.workflows.state import Attempt, WorkflowState


async def adversarial_plan(state: WorkflowState, run: Run, phase: Phase) -> Attempt:
    """Has a plan written and reviewed, and then asks which of its tasks delivers each requirement."""
    planner = await add_skills_to_persona(state, run, "planner")
    plan: Plan = await state.with_work_so_far(run).start(
        "plan",
        request=state.run_input.request,
        constraints=constraints_with_requirements(state),
        inherited=handoff_for(state, phase, state.notes[phase.name]),
    )
    # If the phase is tried again, the user need not say it again.
    state.notes[phase.name] += [f"The user's correction to an earlier plan: {text}" for text in plan.corrections]
    if not plan.reviews:
        return Attempt(text=plan.text, summary=plan._headline(), evidence=plan.evidence, absent=plan.absent)

    text = await _text_as_approved(run, plan)
    shared_prompt = await turns.phase_prompt(state, run, phase, notes=[])
    turn = turns.trace(state, shared_prompt, text)
    batch = await run.ask("trace", [turn], enough=1, impact="The plan is not compared with the requirements.")
    tasks = batch.reply.tasks if batch.reply else {}
    undelivered = [requirement_id for requirement_id, task in tasks.items() if task == turns.NO_TASK]
    if assumptions := assumptions_section(plan):
        text = f"{text}\n{assumptions}"
    attempt = Attempt(
        text=text + requirements_section(tasks),
        summary=plan._headline(),
        evidence=plan.evidence,
        experiments=plan.experiments,
        faults=[*plan.faults, *(f"No task delivers {requirement_id}." for requirement_id in undelivered)],
        absent=batch.absent,
        verdict_failed=plan._status() != "completed",
    )
    await credit_skills(state, run, phase, planner, attempt)
    return attempt


async def _text_as_approved(run: Run, plan: Plan) -> str:
    """The plan's text, with whatever the user changed in its draft by hand."""
    document = (await run.documents.read_back("approved", ["plan"]))["plan"]
    return text_in(document, plan) if document.was_edited else plan.text
