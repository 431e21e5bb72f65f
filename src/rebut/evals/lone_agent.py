"""The baseline: one agent, with the tools that a protocol's agents have, a plain request and no protocol.

Like any coding agent, it is given the project's instructions for agents. Rebut chooses no other context for it.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from rebut.checks.detection import detect_checks
from rebut.context.retrieval import RetrievedContext, given_passages
from rebut.core.schema import ReplySchema
from rebut.core.settings import CheckSettings
from rebut.engine.run import Run
from rebut.engine.turns.edit_session import EditSession
from rebut.engine.turns.turn import Prompt, SharedPrompt, Turn
from rebut.evals.cases import Choice, Repair
from rebut.evals.replies import AgentReview, ChosenOption
from rebut.protocols.review.guidance import Guidance, find_guidance
from rebut.protocols.review.models import Change
from rebut.protocols.team.replies import Submission, submission_schema
from rebut.repo.diffs import FileChange
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.snapshots.sources import Sources
from rebut.text.strings import estimate_tokens

ROLE = "agent"
SCOPE = "lone-agent"

_PROMPTS = "evals/prompts"


def numbered(turn: Turn[Any], number: int) -> Turn[Any]:
    """The turn as the agent's run of this number, counted from 1."""
    return replace(turn, step=f"{number}/answer", sample=number - 1)


async def choose(run: Run, case: Choice) -> Turn[ChosenOption]:
    question = Prompt(
        f"{_PROMPTS}/agent_question.md", question=case.question, options=case.options, constraints=case.constraints
    )
    schema = ReplySchema.of(ChosenOption).where("choice", enum=case.options)
    return await _turn(run, question, Prompt(f"{_PROMPTS}/agent_choose.md"), schema)


async def repair(run: Run, case: Repair, edit_session: EditSession) -> Turn[Submission]:
    request = Prompt("protocols/team/prompts/request.md", request=case.task, constraints=[], inherited=None)
    task = Prompt(f"{_PROMPTS}/agent_repair.md", check=case.check)
    schema = submission_schema().without("answers", "left_undone", "now_done")
    return replace(await _turn(run, request, task, schema), edit_session=edit_session)


async def review(run: Run, change: Change, *, messages: list[str]) -> Turn[AgentReview]:
    """`run` reads the project as the change leaves it. `messages` are those of the change's commits."""
    # The other half of the window is for its tools' results and its reply.
    room = await run.step("room", None, int, lambda: run.traits(ROLE).window // 2)
    shown = files_that_fit(change.files, room)
    others = [file.heading for file in change.files if file not in shown]
    paths = [file.path for file in change.files if not file.unread]
    guidance = await run.project.read("guidance", paths, Guidance, partial(find_guidance, paths=paths))
    checks = run.settings.checks or await run.project.read("checks", None, dict[str, CheckSettings], detect_checks)

    request = Prompt(f"{_PROMPTS}/agent_change.md", messages=messages, files=shown, others=others)
    task = Prompt(f"{_PROMPTS}/agent_review.md").showing(
        checks=list(checks.values()), guides=guidance.guides, test_command=run.settings.review.test_command
    )
    schema = ReplySchema.of(AgentReview).verbatim("findings.test", "findings.fix.old", "findings.fix.new")
    return await _turn(run, request, task, schema.where("findings.fix.action", enum=["replace"], default="replace"))


def files_that_fit(files: list[FileChange], room: int) -> list[FileChange]:
    """As many whole diffs as fit in `room` tokens, in their order. The longest are left out first."""
    sizes = {file.path: estimate_tokens(file.shown()) for file in files}
    taken = set()
    for path in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[path]
        if room >= 0:
            taken.add(path)
    return [file for file in files if file.path in taken]


async def plain_context(run: Run) -> RetrievedContext:
    """The project's instructions for agents, and nothing else of it."""

    def read(snapshot: Snapshot) -> RetrievedContext:
        return RetrievedContext(given=given_passages(snapshot, Sources()), file_count=len(snapshot.files))

    return await run.project.read("instructions", None, RetrievedContext, read)


async def _turn(run: Run, request: Prompt, task: Prompt, schema: ReplySchema[Any]) -> Turn[Any]:
    shared_prompt = SharedPrompt(request, await plain_context(run))
    return Turn(step="", role=ROLE, shared_prompt=shared_prompt, task=task, schema=schema, explores=True)
