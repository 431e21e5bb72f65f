"""A change to the code as the deliverable."""

from dataclasses import dataclass, field

from rebut.core.text import listed, one_line
from rebut.engine.run import Run
from rebut.engine.shape import Shape
from rebut.engine.turn import Prompt, Turn
from rebut.engine.workshop import Workshop, excerpt
from rebut.protocols.checking.weakening import is_about_tests, weakenings
from rebut.protocols.checking.workbench import Workbench
from rebut.protocols.team import rules
from rebut.protocols.team.craft import MENDS, PLACES, PROMPTS, Craft, Order, View, answering
from rebut.protocols.team.outcome import Work
from rebut.protocols.team.replies import Assignment, Response, Submission
from rebut.workspace.diffs import FileChange, compare, in_parts, room_for_change


@dataclass
class CodeCraft(Craft):
    bench: Workbench
    query: str
    excused: list[str] = field(default_factory=list)
    may_leave_unchanged: bool = False

    is_code = True

    def __post_init__(self) -> None:
        self.began_at = self.bench.tree
        self._last = Work()

    @property
    def failing_before(self) -> list[str]:
        return self.bench.already_failing

    @property
    def before_work(self) -> dict[str, str]:
        is_untouched = self.bench.tree == self.bench.first_tree
        return {check.command: check.output for check in self.bench.baseline if check.code != 0 and is_untouched}

    def agree(self, assignment: Assignment, request: str) -> list[str]:
        failing = self.failing_before
        any_passed = any(
            check.passed or check.code == 0 or not _lists_passes(check.failed) for check in self.bench.baseline
        )
        self.excused = rules.excused_tests(failing, assignment, request, any_passed=any_passed)
        due = [test for test in failing if test not in self.excused]
        return [f"These tests pass: {listed(due, 20)}."] * bool(due)

    def reading(self, work: Work) -> Run:
        return self.run.at(work.version)

    async def produce(self, name: str, order: Order) -> Work:
        work, given = self._last.model_copy(update={"version": self.bench.tree}), dict[str, Response]()
        refused: list[str] = []
        summaries: list[str] = []
        for attempt in range(MENDS + 1):
            step = f"{name}/mend-{attempt}" if attempt else name
            turn = await self._turn(step, order, work, refused, summaries)
            wave = await self.run.ask(step, [turn], enough=int(not attempt), impact="Nothing is submitted.")
            if not wave.said and not attempt:
                return Work(absent=wave.absent)
            if not wave.said:
                await self.run.warn(f"The executor did not go on to mend its work: {wave.absent[0].reason}")
                break
            said, before = wave.said[0], work.version
            assert said.worked and turn.desk
            edited = await turn.desk.edit(self.run.scoped(f"{step}/edits"), said.worked.tree, said.reply.edits)
            refused, given = said.worked.refused + edited.refused, given | said.reply.answers
            summaries.append(said.reply.summary)
            if edited.tree != before or not work.checks:
                work = await self._examined(step, edited.tree)
            # An executor that was told what is wrong and changed nothing will not do better a third time.
            if not (refused or work.faults) or (attempt and edited.tree == before and not refused):
                break
        for refusal in refused:
            await self.run.warn(f"A change was not taken: {refusal}")
        self._last = work = work.model_copy(update={"summary": " ".join(dict.fromkeys(summaries))})
        await self.bench.submit(
            self.run, f"{name}/commit", work.version, f"{one_line(summaries[0], 72)}\n\n{work.summary}\n"
        )
        return work.model_copy(update={"answers": await self.answers(name, work, order, given)})

    async def _turn(self, step: str, order: Order, work: Work, refused: list[str], done: list[str]) -> Turn[Submission]:
        files = await self.changes(f"{step}/so-far", work.version)
        cited = [quote.path for finding in order.findings for quote in finding.evidence]
        query = " ".join([self.query, *cited, *(file.path for file in files), *self.failing_before[:5]])
        material = await self.run.at(work.version).passages(f"{step}/ground", query)
        shape = Shape.of(Submission).verbatim("edits.old", "edits.new")
        small = shape.without("answers", "edits.action", "edits.old").where("edits", minItems=1, maxItems=1)
        # A small model invents paths, so it chooses among those it was shown.
        if paths := [
            each.path for each in material.found if not is_about_tests(each.path) and not each.path.endswith(".md")
        ]:
            small = small.where("edits.path", enum=list(dict.fromkeys(paths)))
        failing = {check.command: check.output for check in work.checks if check.status == "failed"}
        task = Prompt(
            f"{PROMPTS}/execute.md",
            order=order,
            commands=[check.command for check in self.bench.terms.checks.values()],
            failing=failing if work.checks else self.before_work,
            changed=[file.heading for file in files],
            faults=work.faults + refused,
            done=list(done),
        )
        full = answering(shape.where("edits.action", enum=["replace", "write", "delete"]), order)
        desk = self.run.desk(self.bench.terms, work.version)
        return self.turn(step, "executor", task, full, small, material, desk=desk)

    async def changes(self, name: str, tree: str) -> list[FileChange]:
        if tree == self.began_at:
            return []
        between = (self.began_at, tree)
        return await self.run.in_workshop(
            name, between, list[FileChange], lambda shop: compare(shop.repository, *between)
        )

    async def _examined(self, step: str, tree: str) -> Work:
        checks = await self.bench.check(self.run, f"{step}/checks", tree, self.excused)
        files = await self.changes(f"{step}/diff", tree)
        faults = [f"The check {each.name} fails: {each.reason}." for each in checks if each.status == "failed"]
        faults += ["Nothing was changed."] * (not files and not self.may_leave_unchanged)
        commands = [check.command for check in checks]
        weakened = await self.run.step(
            f"{step}/tests", [self.began_at, tree], list[str], lambda: weakenings(files, commands)
        )
        weakened += [
            f"{each.name} no longer runs {listed(each.no_longer_run)}" for each in checks if each.no_longer_run
        ]
        return Work(version=tree, checks=checks, faults=faults, weakened=weakened)

    async def views(self, name: str, work: Work, role: str) -> list[View]:
        files = await self.changes(f"{name}/diff", work.version)

        def divided() -> list[View]:
            parts = in_parts(files, room_for_change(self.run.traits(role, PLACES[role]))) or [[]]
            return [
                View(shown="\n\n".join(each.shown() for each in part), paths=[f.path for f in part]) for part in parts
            ]

        return await self.run.step(f"{name}/parts", work.version, list[View], divided)

    async def demonstrate(self, name: str, work: Work, command: str) -> tuple[bool, str]:
        terms = self.bench.terms

        async def attempt(shop: Workshop) -> tuple[bool, str]:
            if not shop.may_run(terms) or len(command) > 20_000:
                return False, "It was not run: there is no sandbox, or it is too long."
            done = await shop.check(terms, work.version, shop.allowance(terms, command))
            return done.code == 0, f"Exit status {done.code}.\n{excerpt(done.output, 2000)}"

        return await self.run.running(name, [work.version, command], tuple[bool, str], "Running a defence", attempt)


def _lists_passes(failed: list[str]) -> bool:
    """Only pytest's names say for certain that passes would have been listed too."""
    return any("::" in test and ".py" in test for test in failed)
