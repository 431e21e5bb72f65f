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

    is_code = True

    def __post_init__(self) -> None:
        self.began_at = self.bench.tree
        self.must_change = self.must_pass = True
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
        if assignment.other_failures == "unrelated":
            self.excused = rules.excused_tests(self.bench, assignment.must_fix, request)
        due = [test for test in failing if test not in self.excused]
        return [f"These tests pass: {listed(due, 20)}."] * bool(due)

    def reading(self, work: Work) -> Run:
        return self.run.at(work.version)

    async def produce(self, name: str, order: Order) -> Work:
        work, given = self._last.model_copy(update={"version": self.bench.tree}), dict[str, Response]()
        refused: list[str] = []
        summaries: list[str] = []
        is_small = await self.run.step(f"{name}/small", None, bool, lambda: self.run.traits("executor", 1).small)
        for attempt in range(MENDS + 1):
            step = f"{name}/mend-{attempt}" if attempt else name
            # A small model's failed try is seldom nearer than where it began, so it starts again.
            start = Work(version=self.began_at) if is_small and work.faults else work
            summaries = summaries * (start is work)
            turn = await self._turn(step, order, start, refused, summaries, is_small=is_small)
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
            summaries.append(said.reply.summary or f"Change {listed([each.path for each in said.reply.edits])}.")
            work = await self.vetted(step, said.reply, await self._examined(step, edited.tree))
            # An executor that was told what is wrong and changed nothing will not do better a third time.
            if (
                work.halted
                or not (refused or work.faults)
                or (attempt and edited.tree == before and not (refused or is_small))
            ):
                break
        for refusal in refused:
            await self.run.warn(f"A change was not taken: {refusal}")
        self._last = work = work.model_copy(update={"summary": " ".join(dict.fromkeys(summaries))})
        await self.bench.submit(
            self.run,
            f"{name}/commit",
            work.version,
            f"{one_line(summaries[0] if summaries else name, 72)}\n\n{work.summary}\n",
        )
        return work.model_copy(update={"answers": await self.answers(name, work, order, given)})

    async def _turn(
        self, step: str, order: Order, work: Work, refused: list[str], done: list[str], *, is_small: bool
    ) -> Turn[Submission]:
        files = await self.changes(f"{step}/so-far", work.version)
        cited = [quote.path for finding in order.findings for quote in finding.evidence]
        query = " ".join([self.query, *cited, *(file.path for file in files), *self.failing_before[:5]])
        material = await self.run.at(work.version).passages(f"{step}/ground", query)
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
        paths = [
            each.path for each in material.found if not is_about_tests(each.path) and not each.path.endswith(".md")
        ]
        if is_small and paths:
            material = material.model_copy(update={"found": [each for each in material.found if each.path in paths]})
        full, small = self.shapes(order, list(dict.fromkeys(paths)))
        desk = self.run.desk(self.bench.terms, work.version)
        return self.turn(step, "executor", task, full, small, material, desk=desk)

    def shapes(self, order: Order, paths: list[str]) -> tuple[Shape[Submission], Shape[Submission]]:
        """For most seats, and for a small model. That invents paths, so it chooses among `paths`."""
        shape = Shape.of(Submission).verbatim("edits.old", "edits.new")
        small = shape.without("summary", "answers", "edits.action", "edits.old").where("edits", minItems=1, maxItems=1)
        full = answering(shape.where("edits.action", enum=["replace", "write", "delete"]), order)
        return full, small.where("edits.path", enum=paths) if paths else small

    async def vetted(self, step: str, reply: Submission, work: Work) -> Work:
        """With any further faults that the reply has."""
        return work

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
        faults = [
            f"The check {each.name} fails: {each.reason}."
            for each in checks
            if each.status == "failed" and self.must_pass
        ]
        faults += ["Nothing was changed."] * (not files and self.must_change)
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
