"""Exit criteria: the fields that each asks for, and what code checks in them."""

import re
from functools import partial

from rebut.core.results import Evidence
from rebut.core.text import listed, one_line
from rebut.engine.run import Run
from rebut.engine.shape import ReplyT, Shape
from rebut.engine.workshop import Workshop
from rebut.protocols.checking.results import CheckRun, cannot_run, read_run
from rebut.protocols.plan import checks as plans
from rebut.workflows.context import Flow
from rebut.workflows.definitions import Phase
from rebut.workflows.replies import Paper, Proof
from rebut.workspace.snapshot import Snapshot

_FIELDS = {
    "options": ("options", "open_questions"),
    "sourced": ("claims",),
    "files": ("files", "constraints"),
    "coverage": ("coverage",),
    "tested": ("coverage",),
    "tasks": ("tasks",),
    "cause": ("evidence", "cause"),
    "reproduction": ("reproduction",),
    "rollout": ("rollout", "rollback"),
}
_AT_LEAST = {"options": 2, "claims": 1, "tasks": 1, "evidence": 1}


def paper_shape(flow: Flow, phase: Phase) -> Shape[Paper]:
    wanted = {name for criterion in phase.exit for name in _FIELDS.get(criterion, ())}
    wanted -= {"reproduction"} if flow.terms is None else set()
    ids, shape = [each.id for each in flow.requirements], Shape.of(Paper).verbatim("reproduction")
    shape = shape.keyed("coverage", ids).where("tasks.requirements", items={"type": "string", "enum": ids})
    for name, least in _AT_LEAST.items():
        shape = shape.where(name, minItems=least)
    for name in ("cause", "rollout", "rollback"):
        shape = shape.where(name, minLength=1)
    unwanted = {name for names in _FIELDS.values() for name in names} - wanted
    return with_flags(shape.without(*unwanted, "answers.command"), flow, phase)


def with_flags(shape: Shape[ReplyT], flow: Flow, phase: Phase) -> Shape[ReplyT]:
    earlier = [name for name in flow.earlier(phase) if name in flow.results]
    topics = [] if f"{phase.name}-debate" in flow.decisions else list(flow.run.settings.debate.panels)
    kinds = ["blocked", *["earlier_work_is_wrong"] * bool(earlier), *["hard_decision"] * bool(topics)]
    return shape.where("flags.kind", enum=kinds).where(
        "flags.about", enum=["this phase", *earlier, *topics], default="this phase"
    )


async def unmet(
    run: Run, step: str, flow: Flow, phase: Phase, paper: Paper, text: str, evidence: list[Evidence]
) -> list[str]:
    """The shape has seen to counts and to required fields. These need the project."""
    faults = []
    if "files" in phase.exit and (
        lost := await run.read(f"{step}/files", paper.files, list[str], partial(_missing, paths=paper.files))
    ):
        faults.append(f"These files do not exist: {listed(lost, 20)}.")
    if "paths" in phase.exit and (
        lost := await run.read(f"{step}/paths", text, list[str], partial(plans.unknown_paths, plan=text))
    ):
        faults.append(f"It cites paths that do not exist: {listed(lost, 20)}.")
    if "cause" in phase.exit and all(quote.status == "not_found" for quote in evidence):
        faults.append("The cause needs a quote that is in the project, copied exactly.")
    if "tasks" in phase.exit:
        faults += _unplanned(flow, paper)
    if "tested" in phase.exit and not flow.checks:
        faults.append("No tests were run, since there is no check.")
    return faults


def _missing(files: Snapshot, paths: list[str]) -> list[str]:
    return [each for each in paths if not plans.exists(files, re.sub(r":\d+(?:-\d+)?$", "", each.strip("`")))]


def _unplanned(flow: Flow, paper: Paper) -> list[str]:
    tasks = {f"T{n}": [f"T{each}" for each in step.after] for n, step in enumerate(paper.tasks, 1)}
    served = {name for step in paper.tasks for name in step.requirements}
    # With one requirement there is nothing else that a task could be for.
    left = [each.id for each in flow.requirements if each.id not in served and flow.requirements[1:]]
    unknown = [each for after in tasks.values() for each in after if each not in tasks]
    faults = [f"No task delivers {listed(left, 20)}."] * bool(left) + [f"There is no task {listed(unknown)}."] * bool(
        unknown
    )
    return faults + ["The tasks wait for one another in a cycle."] * (not plans.stages(tasks))


async def reproduced(run: Run, step: str, flow: Flow, command: str) -> CheckRun:
    terms = flow.terms
    assert terms is not None
    tree = flow.bench.tree if flow.bench else ""

    async def attempt(shop: Workshop) -> CheckRun:
        check = shop.allowance(terms, command[:20_000]).model_copy(update={"timeout": 120})
        return read_run(
            "reproduction", command, await shop.check(terms, tree or shop.repository.tree_of(terms.start), check)
        )

    return await run.running(step, [tree, command], CheckRun, "Running the reproduction", attempt)


def not_a_reproduction(ran: CheckRun) -> list[str]:
    if ran.code == 0:
        return ["The reproduction exits with 0. Make it fail because of the problem, or leave it empty."]
    is_broken = cannot_run(ran, "") or "SyntaxError" in ran.output
    return [f"The reproduction cannot run: {one_line(ran.output[-300:])}"] * is_broken


def untested(files: Snapshot, tests: dict[str, Proof]) -> list[str]:
    """A test is named as `path` or `path::name`."""
    faults = []
    for requirement, proof in tests.items():
        cited, _, name = proof.test.partition("::")
        path, name = files.resolve(cited) if cited else None, re.split(r"\[", name.rpartition("::")[2])[0]
        if not proof.test and not proof.reason:
            faults.append(f"{requirement} needs a test, or a reason why it has none.")
        elif proof.test and not (path and name in files.text(path)):
            faults.append(f"{requirement}'s test, {one_line(proof.test, 100)}, is not in the project.")
    return faults
