"""Debates between a workflow's phases. What one decides is published, and shown to every later phase."""

from rebut.artifacts.scenarios import scenarios_in
from rebut.engine.run import Run
from rebut.protocols.debate.models import Decision
from rebut.protocols.design.documents import DOCUMENT_NAMES
from rebut.protocols.design.models import Design
from rebut.text.strings import listed, one_line
from rebut.text.yaml import without_front_matter
from rebut.workflows import documents
from rebut.workflows.consent import can_ask, user_agrees
from rebut.workflows.definitions import Phase
from rebut.workflows.delegation import constraints_with_requirements, handoff_for
from rebut.workflows.replies import Flag
from rebut.workflows.state import WorkflowState

DESIGN_DEBATE = "design-debate"
_MOST_DESIGN_OPTIONS = 8


async def debate_hard_decision(state: WorkflowState, run: Run, phase: Phase, flag: Flag) -> None:
    """Holds a scored debate on the decision that a phase's agent could not make alone."""
    child = state.with_work_so_far(run).within("debate", by_agent=True)
    # --yes approves what the user asked for, not a record that an agent thought of.
    child.yes = False
    decision: Decision = await child.start(
        "debate",
        request=flag.reason,
        options=list(dict.fromkeys(one_line(option, 300) for option in flag.options)),
        topic=flag.about if flag.about in run.settings.debate.panels else "",
        constraints=constraints_with_requirements(state),
    )
    state.absent += decision.absent
    await _keep_decision(state, run, phase, name=phase.debate_name, text=documents.decision_text(flag.reason, decision))


async def offer_design_debate(state: WorkflowState, phase: Phase, signs: list[str]) -> None:
    """Holds a design debate before `phase`, if the user agrees to one."""
    step = f"{DESIGN_DEBATE}/offer"
    why = listed(list(dict.fromkeys(signs)))
    if not can_ask(state.run, step):
        await state.run.warn(f"A design debate might have helped ({why}), but nobody was there to ask.")
        return
    question = f"Hold a design debate, of about 7 calls, before {phase.name}? Signs: {why}."
    if await user_agrees(state.run, step, question):
        await _debate_design(state, phase)


async def _debate_design(state: WorkflowState, phase: Phase) -> None:
    child = state.with_work_so_far(state.run).within(DESIGN_DEBATE)
    design: Design = await child.start(
        "design",
        request=state.run_input.request,
        options=state.options[:_MOST_DESIGN_OPTIONS],
        constraints=constraints_with_requirements(state),
        inherited=handoff_for(state, phase, notes=[]),
    )
    state.absent += design.absent
    approved = (await child.documents.read_back("approved", DOCUMENT_NAMES)).values()
    if design.edited_documents or any(document.was_edited for document in approved):
        # The design's fields lack what the user changed by hand, so later phases get its documents whole.
        text = "\n\n".join(without_front_matter(document.text).strip() for document in approved)
        scenarios = scenarios_in(text)
    else:
        text = documents.design_text(design)
        scenarios = design.scenarios
    state.scenarios = [*state.scenarios, *scenarios]
    await _keep_decision(state, state.run, phase, name=DESIGN_DEBATE, text=text)


async def _keep_decision(state: WorkflowState, run: Run, phase: Phase, *, name: str, text: str) -> None:
    state.decisions[name] = text
    await documents.publish_deliverable(state, run, phase, name=name, text=text)
