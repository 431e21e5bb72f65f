"""The grader says what each finding is. It is not told whose they are."""

from rebut.core.records import fingerprint
from rebut.core.schema import ReplySchema
from rebut.engine.run import Run
from rebut.engine.turns.turn import Prompt, SharedPrompt, Turn
from rebut.evals.commits.known_bug import ShownBug
from rebut.evals.commits.models import CommitAttempt, MarkedFinding
from rebut.evals.commits.rules import apply_grade
from rebut.evals.lone_agent import files_that_fit, plain_context
from rebut.evals.replies import Grades
from rebut.protocols.review.models import Change

ROLE = "grader"

# The grader needs the diffs that the findings are about. It can fetch the others.
_MOST_TOKENS_OF_CHANGE = 20_000


async def grade(
    run: Run, attempt: CommitAttempt, change: Change, messages: list[str], bug: ShownBug | None
) -> CommitAttempt:
    """One review, with its findings marked. Each review has a call to itself, so no other can colour it."""
    if not attempt.findings:
        return attempt
    # A method's own order would tell which findings it believes most.
    in_order = sorted(attempt.findings, key=lambda finding: (finding.path, finding.line, finding.problem))
    claims = {str(number): _claim_of(finding) for number, finding in enumerate(in_order, 1)}
    room = await run.step("room", None, int, lambda: min(run.traits(ROLE).window // 4, _MOST_TOKENS_OF_CHANGE))
    cited = {finding.path for finding in in_order}
    files = files_that_fit([file for file in change.files if file.path in cited], room)
    others = [file.heading for file in change.files if file not in files]

    request = Prompt("evals/prompts/agent_change.md", messages=messages, files=files, others=others)
    verdicts = [*(["the_bug"] if bug else []), "intended", "wrong", "stands"]
    turn = Turn(
        # A host is shown the step's name, so that does not name the method either.
        step=f"grade-{fingerprint(claims)[:8]}",
        role=ROLE,
        shared_prompt=SharedPrompt(request, await plain_context(run)),
        task=Prompt("evals/prompts/grade.md", bug=bug, findings=claims),
        schema=ReplySchema.of(Grades).where("grades.verdict", enum=verdicts).keyed("grades", list(claims)),
        explores=True,
    )
    reply = (await run.ask(turn.step, [turn])).reply
    if reply is None:
        return attempt
    findings = [apply_grade(finding, reply.grades[str(in_order.index(finding) + 1)]) for finding in attempt.findings]
    return attempt.model_copy(update={"findings": findings})


def _claim_of(finding: MarkedFinding) -> dict[str, object]:
    """What the grader may know of a finding: nothing of its severity, or of what a refuter made of it."""
    test = finding.test and finding.test.model_dump(include={"code", "result", "failure"})
    return {"path": finding.path, "line": finding.line, "problem": finding.problem, "test": test}
