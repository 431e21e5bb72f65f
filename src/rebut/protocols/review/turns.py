"""What each agent in a review is shown, and what it must reply."""

from typing import Any

from rebut.checks.single_test import TestGuide
from rebut.context.retrieval import FROM_THE_BASE, RetrievedContext
from rebut.core.memory import Scenario
from rebut.core.records import Record
from rebut.core.results import Evidence
from rebut.core.schema import ReplySchema, ReplyT
from rebut.engine.turns.support import Support
from rebut.engine.turns.turn import Prompt, SharedPrompt, Turn
from rebut.protocols.review.candidates import RaisedFinding
from rebut.protocols.review.intent import Statement, statements_to_show
from rebut.protocols.review.models import SEVERITIES, Finding, Proof, ReviewCheck, ReviewInput
from rebut.protocols.review.panel import GENERAL, Reviewer
from rebut.protocols.review.replies import CommonCauses, Inspection, Mending, Refutation, Relocation, ReportedFinding
from rebut.protocols.shared.messages import with_notices
from rebut.repo.diffs import FileChange
from rebut.text.strings import one_line
from rebut.tools.base import CommandRun

_PROMPTS = "protocols/review/prompts"
_MOST_OTHER_FILES_LISTED = 100


def change_prompt(
    run_input: ReviewInput,
    part: list[FileChange],
    retrieved: RetrievedContext,
    amendments: list[str],
    *,
    checks: list[ReviewCheck] | None = None,
) -> SharedPrompt:
    """What reviewers and refuters are shown before their task: a part of the change, and the code around it.

    It has no commit message, no description and no remembered decision: those are the author's claims.
    """
    files = run_input.change.files
    shown_paths = {file.path for file in part}
    others = [file for file in files if file.path not in shown_paths][:_MOST_OTHER_FILES_LISTED]
    prompt = Prompt(
        f"{_PROMPTS}/change.md",
        part=part,
        others={file.path: file.heading for file in others},
        checks=checks or [],
        constraints=_constraints(run_input, amendments),
    )
    # Instructions for agents that the change itself edits are the author's word too.
    changed_paths = {file.path for file in files}
    given = [one for one in retrieved.given if one.reason == FROM_THE_BASE or one.path not in changed_paths]
    return SharedPrompt(prompt, retrieved.model_copy(update={"given": given}))


def _constraints(run_input: ReviewInput, amendments: list[str]) -> list[str]:
    """The user's constraints; and the decisions that --from handed over, if it has no scenarios to check instead."""
    constraints = run_input.all_constraints(amendments)
    inherited = run_input.inherited
    if inherited and not inherited.scenarios:
        for decision in inherited.envelope.payload.key_decisions:
            constraints.append(f"It follows this decision on {inherited.request[:300]!r}: {decision}")
    return constraints


def inspect(
    step: str,
    shared_prompt: SharedPrompt,
    reviewer: Reviewer,
    *,
    persona: str,
    scenarios: list[Scenario],
    found: list[RaisedFinding],
    guides: list[TestGuide],
    test_command: str,
    may_refer: bool,
    wants_fixes: bool,
) -> Turn[Inspection]:
    """A reviewer looks for defects in one part of the change. It is asked for tests if there is a way to run them.

    `found` has the findings that it is told not to repeat.
    """
    with_tests = bool(guides or test_command)
    # Each keyword is part of the step's fingerprint, so an empty one would make recorded turns look new.
    already = {"found": [_in_a_line(raised) for raised in found]} if found else {}
    task = Prompt(
        f"{_PROMPTS}/inspect.md",
        lens=reviewer.lens,
        scenarios=scenarios if reviewer.lens in ("scenarios", GENERAL) else [],
        tests=with_tests,
        **already,
    )
    schema = _with_findings(with_notices(ReplySchema.of(Inspection)), _paths_in(shared_prompt))
    if reviewer.lens == "security":
        schema = schema.without("findings.security")
    if not with_tests:
        schema = schema.without("findings.test_path", "findings.test", "findings.fix")
    if not may_refer:
        schema = schema.without("referrals")
    return Turn(
        step=step,
        role=reviewer.role,
        place=reviewer.place,
        shared_prompt=shared_prompt,
        task=task.showing(own_persona=persona, guides=guides, test_command=test_command, wants_fixes=wants_fixes),
        schema=schema,
        explores=True,
    )


def _in_a_line(raised: RaisedFinding) -> str:
    return f"{raised.location.path}:{raised.location.line}: {one_line(raised.reported.problem, 300)}"


def mend(step: str, inspection: Turn[Inspection], tested: list[RaisedFinding], ran: list[CommandRun]) -> Turn[Mending]:
    """The reviewer of `inspection` sees what its tests did."""
    # Where every test did what was predicted, only the reason for its failure is left to check.
    all_proved = all(raised.is_proved for raised in tested)
    task = Prompt(
        f"{_PROMPTS}/mend.md",
        tested=[[raised.reported, raised.proof] for raised in tested],
        all_proved=all_proved,
    )
    numbers = list(range(1, len(tested) + 1))
    schema = _with_findings(ReplySchema.of(Mending), [] if all_proved else _paths_in(inspection.shared_prompt))
    schema = schema.where("findings.replaces", enum=[0, *numbers])
    schema = schema.where("withdrawn", items={"type": "integer", "enum": numbers})
    if all_proved:
        schema = schema.without("withdrawn", "findings.test_path", "findings.test", "findings.fix")
    return Turn(
        step=step,
        role=inspection.role,
        place=inspection.place,
        shared_prompt=_nothing() if all_proved else inspection.shared_prompt,
        task=task,
        schema=schema,
        support=Support() if all_proved else Support(ran={"You": ran}),
        explores=not all_proved,
    )


def _paths_in(shared_prompt: SharedPrompt) -> list[str]:
    """A fault that a reviewer comes upon in another part of the change counts too."""
    shown = shared_prompt.prompt.inputs
    return list(dict.fromkeys([*(file.path for file in shown["part"]), *shown["others"]]))


def _with_findings(schema: ReplySchema[ReplyT], paths: list[str]) -> ReplySchema[ReplyT]:
    """Narrows a reply's findings, and holds them to `paths` if any are given."""
    if paths:
        schema = schema.where("findings.path", enum=paths)
    schema = schema.verbatim("findings.test", "findings.fix.old", "findings.fix.new")
    return schema.where("findings.fix.action", enum=["replace"], default="replace")


def relocate(raising: Turn[Any], lost: dict[str, ReportedFinding]) -> Turn[Relocation]:
    """The reviewer of the turn `raising` quotes again for the findings whose quotes are not in the file."""
    path = raising.schema.lenient["properties"]["findings"]["items"]["properties"]["path"]
    return Turn(
        step=f"{raising.step}/relocate",
        role=raising.role,
        place=raising.place,
        shared_prompt=raising.shared_prompt,
        task=Prompt(f"{_PROMPTS}/relocate.md", lost=lost),
        schema=ReplySchema.of(Relocation).where("places.path", **path).keyed("places", list(lost)),
        explores=True,
    )


def merge(findings: list[RaisedFinding]) -> Turn[CommonCauses]:
    """A call that sees only the findings says which have one cause."""
    return _ask_for_causes("merge", [[raised.reported, raised.location] for raised in findings])


def merge_with_earlier(findings: list[Finding]) -> Turn[CommonCauses]:
    """The same question about findings from this review and the last. Each is its own location."""
    untested = [finding.model_copy(update={"test": None}) for finding in findings]
    return _ask_for_causes("merge/earlier", [[finding, finding] for finding in untested])


def _ask_for_causes(step: str, findings: list[list[Record]]) -> Turn[CommonCauses]:
    numbers = list(range(1, len(findings) + 1))
    return Turn(
        step=step,
        role="reviewer",
        shared_prompt=_nothing(),
        task=Prompt(f"{_PROMPTS}/merge.md", findings=findings),
        schema=ReplySchema.of(CommonCauses).where("causes.findings", items={"type": "integer", "enum": numbers}),
    )


def refute(
    step: str, shared_prompt: SharedPrompt, finding: Finding, ran: list[CommandRun], statements: list[Statement]
) -> Turn[Refutation]:
    """A refuter tries to show that a finding is wrong, intended or less severe. It is not told who raised it."""
    anonymous = finding.model_copy(update={"raised_by": [], "security": False})
    task = Prompt(f"{_PROMPTS}/refute.md", finding=anonymous)
    # The author's word cannot lower a security finding, so it could only mislead.
    shown_statements = {} if finding.security else statements_to_show(statements, finding)
    schema = ReplySchema.of(Refutation)
    if finding.severity == SEVERITIES[-1]:
        schema = schema.without("severity")
    # A test that proves the finding says all that the reviewer's trials would.
    shown_runs = [] if finding.status == "reproduced" else ran
    return Turn(
        step=step,
        role="refuter",
        shared_prompt=shared_prompt,
        task=task.showing(statements=shown_statements, is_security=finding.security),
        support=Support(ran={"Its reviewer": shown_runs}),
        schema=schema,
        explores=True,
    )


def second_opinion(step: str, test: Proof, quotes: list[Evidence]) -> Turn[Refutation]:
    """A second reader says whether the refuter's quotes contradict a test. It is shown nothing else."""
    return Turn(
        step=step,
        # The role only chooses the seat: a user who gave the refuter a model of its own gets another one's opinion.
        role="reviewer",
        shared_prompt=_nothing(),
        task=Prompt(f"{_PROMPTS}/second.md", test=test.code, quotes=quotes),
        schema=ReplySchema.of(Refutation).without("evidence", "severity").where("verdict", enum=["stands", "refuted"]),
    )


def _nothing() -> SharedPrompt:
    return SharedPrompt(Prompt("protocols/shared/prompts/nothing.md"))
