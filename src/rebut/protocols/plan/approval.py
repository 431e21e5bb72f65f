"""The user's approval of a reviewed plan, and its publication."""

from pathlib import Path

from rebut.artifacts.records import unescaped
from rebut.artifacts.write_back import CannotWriteBack, write_back
from rebut.core.schema import ReplySchema
from rebut.engine.run import Run
from rebut.protocols.plan import documents, rules, sections, validity
from rebut.protocols.plan.models import Plan, PlanInput
from rebut.protocols.plan.questions import open_questions
from rebut.protocols.plan.replies import Approval
from rebut.protocols.plan.revision import Corrector
from rebut.protocols.plan.summary import Description, as_prose, follow_revision
from rebut.protocols.shared.corrections import CORRECTION
from rebut.render.templates import render
from rebut.text.masks import mask
from rebut.text.strings import slug
from rebut.text.yaml import without_front_matter


async def approve(run: Run, run_input: PlanInput, plan: Plan, corrector: Corrector) -> Plan:
    """Asks until the user approves or declines the plan. Meanwhile they can correct it, and concede its blockers.

    --yes approves a plan that has no open blocker.
    """
    name = "approve"
    may_go_unasked = True
    attempts = 0
    while True:
        attempts += 1
        step = f"{name}/blockers-{attempts}" if plan.blockers else name
        if run.yes and may_go_unasked and not run.user.has_answered(step):
            # Only the user's own answer concedes a blocker.
            if plan.blockers:
                return plan
            return await publish(run, run_input, plan.model_copy(update={"unattended": True}))

        answer = await _ask_user(run, step, plan)
        if answer.choice == "decline":
            return plan.model_copy(update={"status": "declined"})
        if answer.choice == "revise":
            corrected = await corrector.correct_draft(plan, answer.text)
            # --yes does not approve a draft that the user has asked to have changed.
            may_go_unasked = corrected is not None
            plan = corrected or plan
            name = f"approve/{CORRECTION}-{corrector.count}"
            attempts = 0
            continue
        if answer.choice == "concede-only":
            plan = rules.concede_blockers(plan, answer.text)
            may_go_unasked = False
            continue
        if answer.choice == "concede":
            plan = rules.concede_blockers(plan, answer.text)
        if not plan.blockers:
            return await publish(run, run_input, plan)


async def _ask_user(run: Run, step: str, plan: Plan) -> Approval:
    choices = ["concede", "concede-only"] if plan.blockers else ["approve"]
    schema = ReplySchema.of(Approval).where("choice", enum=[*choices, "revise", "decline"])
    prompt = _describe(plan, path=run.documents.path_of("plan"))
    answer = await run.user.ask(step, kind="approval", prompt=prompt, schema=schema, inputs=plan, so_far=plan)
    if answer.choice == "decline" and answer.text:
        await run.warn(f"The user declined the plan: {answer.text}")
    return answer


def _describe(plan: Plan, *, path: str) -> str:
    """What is being approved, or what the last correction changed in it, and what is still open."""
    questions = open_questions(sections.split(plan.text), documents.LABELS | plan.labels)
    unproved = [item for item in plan.assumptions if item.status not in ("tested", "quoted")]
    return render(
        "protocols/plan/prompts/approve.md",
        plan=plan,
        path=path,
        summary=plan.summary or as_prose(plan.text),
        tasks=[unescaped(line) for line in validity.task_lines(plan.text)],
        conceded=[f"{finding.id} {finding.problem}" for finding in plan.findings if finding.closed_by == "user"],
        findings=[f"{finding.id} ({finding.severity}) {finding.problem}" for finding in plan._unanswered_findings()],
        assumptions=[f"{item.id} ({item.status}) {item.claim}" for item in unproved],
        questions=[f"{key} {unescaped(text)}" for key, text in questions.items()],
    )


async def publish(run: Run, run_input: PlanInput, plan: Plan) -> Plan:
    """Marks the plan as approved, and writes it among the project's plans or, with --in-place, over the user's."""
    was_edited = await run.step("approve/edited", None, bool, lambda: run.documents.was_edited("plan"))
    is_reviewed = plan.last_revision_reviewed and not was_edited
    approved = plan.model_copy(update={"status": "approved", "last_revision_reviewed": is_reviewed})
    if was_edited:
        approved = await _follow_users_edits(run, approved)
    await run.documents.draft("review", approved, documents.review_document(approved, run.id))

    document = documents.plan_document(approved, run.id)
    if run_input.in_place and await _write_in_place(run, run_input, approved, document):
        return approved
    path = f"{run.settings.paths.plans}/{approved.time[:10]}-{slug(approved.title)}-plan.md"
    await run.documents.publish("plan", path, approved, document)
    return approved


async def _follow_users_edits(run: Run, plan: Plan) -> Plan:
    """The plan with the title and the summary of its draft as the user left it."""

    def describe() -> Description:
        document = documents.plan_document(plan, run.id)
        edited = mask(run.documents.with_users_edits("plan", document))
        before, after = (without_front_matter(documents.without_earlier_run(text)) for text in (document, edited))
        description = Description(title=plan.title, summary=plan.summary)
        revised = follow_revision(description, before=before, after=after, labels=documents.LABELS | plan.labels)
        return Description(title=revised.title, summary=revised.summary or as_prose(after))

    description = await run.step("approve/description", plan, Description, describe)
    return plan.model_copy(update=dict(description))


async def _write_in_place(run: Run, run_input: PlanInput, plan: Plan, document: str) -> bool:
    """Writes the plan over the file that it came from. Returns False if that was refused."""
    if run.status.has_done("publish/refused"):
        return False

    def overwrite(root: Path) -> tuple[str, str]:
        edited = run.documents.with_users_edits("plan", document)
        text = documents.with_users_front_matter(edited, plan)
        return write_back(root, run_input.draft_name, run_input.in_place, text)

    try:
        await run.documents.write("plan", plan, overwrite)
    except CannotWriteBack as refusal:
        await run.warn(f"{run_input.draft_name} was left as it is: {refusal}.")
        # A step, so that a replay does not try again.
        await run.step("publish/refused", None, bool, lambda: True)
        return False
    return True
