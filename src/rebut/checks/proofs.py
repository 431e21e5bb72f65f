"""Decides whether a test proves a fault: it must always fail on the change, and always pass on the base or with a fix.

What else could tell two trees apart, such as their text, is in `false_proofs/`.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from rebut.checks.false_proofs import masks, new_names, source_text
from rebut.checks.false_proofs.sides import Sides
from rebut.checks.single_test import SingleTest, TestRun
from rebut.checks.weakening import is_about_tests
from rebut.checks.workspace import Workspace
from rebut.repo.diffs import compare_trees
from rebut.repo.edits import Edit, apply_edits
from rebut.repo.symbols.source import parse
from rebut.text.strings import one_line

RUNS = 5
MAX_FIX_LINES = 30
Side = Literal["base", "fix"]
RunOn = Callable[[str], Awaitable[TestRun]]
"""Runs the test once on a git tree."""

# A coin gets through five runs on each side once in 1,024 tries. Where one may be tossed, the runs are doubled.
CHANCE = re.compile(r"random|\brand\b|shuffle|uuid|\bsecrets\b|faker|\bnow\(|\btime(?:_ns)?\(|hrtime|getpid", re.I)
_WHERE: dict[Side, str] = {"base": "on the base", "fix": "with the fix"}
_MASKED = "It may fail only because secrets are masked, and hidden files left out, where it runs."


@dataclass(kw_only=True)
class Verdict:
    """What a test shows."""

    conclusion: str = ""
    passes_on: Side | None = None
    """Set only if the test is a proof."""
    could_not_run: bool = False
    """The test could not be run to an answer, so that nothing is known either way."""
    on_change: list[TestRun] = field(default_factory=list)
    passes: int = 0
    """How often it passed where it ought to."""
    fixed: str = ""
    """The git tree of the change with the fix, if the test passed there."""


class _NoProof(Exception):
    """Why a test proves nothing, in a sentence or two."""


class _NotRun(_NoProof):
    """Why a test could not be run to an answer."""


async def prove(
    test: SingleTest,
    run_on: RunOn,
    workspace: Workspace,
    *,
    change: str,
    base: str,
    fix: list[Edit],
    try_fix: bool = False,
) -> Verdict:
    """Runs `test` until the answer is known. `change` and `base` are git trees; whole files have no base.

    A proof that passes on the base needs no fix. With `try_fix`, it is run once with the fix all the same.
    """
    prover = _Prover(test=test, run_on=run_on, workspace=workspace, change=change, base=base, fix=fix)
    verdict = prover.verdict
    try:
        verdict.passes_on = await prover.prove()
    except _NotRun as reason:
        verdict.conclusion = str(reason)
        verdict.could_not_run = True
    except _NoProof as reason:
        verdict.conclusion = str(reason)
    else:
        verdict.conclusion = _conclusion_of_proof(verdict)
    if try_fix and fix and verdict.passes_on == "base":
        with suppress(_NoProof):
            await prover.run_with_fix()
    return verdict


def _conclusion_of_proof(verdict: Verdict) -> str:
    fails = f"It fails {len(verdict.on_change)} of {len(verdict.on_change)} runs on the change"
    passes = f"passes {verdict.passes} of {verdict.passes}"
    if verdict.passes_on == "base":
        return f"{fails} and {passes} on the base, so behaviour changed."
    return f"{fails} and {passes} only with the fix, so what it expects is the reviewer's view."


@dataclass(kw_only=True)
class _Prover:
    """One test on its way to a verdict. Each method raises `_NoProof` as soon as it finds that there is none."""

    test: SingleTest
    run_on: RunOn
    workspace: Workspace
    change: str
    base: str
    fix: list[Edit]
    verdict: Verdict = field(default_factory=Verdict)

    async def prove(self) -> Side:
        await self._fail_on_change(times=1)
        side, sides = await self._find_where_it_passes()
        self.verdict.passes = 1
        await self._rule_out_masks(side, sides)
        if side == "fix":
            await asyncio.to_thread(self._rule_out_inventions, sides)
        if line := await asyncio.to_thread(source_text.sign_of_reading, sides):
            raise _NoProof(f"It reads the source's text, which is not behaviour: `{one_line(line, 120)}`.")

        # The change comes first and last, so that what drifts with time cannot pass for a difference between the two.
        await self._pass_again(side, sides, times=RUNS)
        await self._fail_on_change(times=RUNS)
        messages = {_messages(run) for run in self.verdict.on_change}
        if len(messages) > 1 or CHANCE.search(self.test.code):
            await self._fail_on_change(times=2 * RUNS)
            await self._pass_again(side, sides, times=2 * RUNS)
        await self._rule_out_text(side, sides)
        return side

    async def _fail_on_change(self, *, times: int) -> None:
        runs = self.verdict.on_change
        while len(runs) < times:
            run = await self.run_on(self.change)
            runs.append(run)
            if run.outcome not in ("passed", "failed"):
                raise _NotRun(run.reason)
            if run.outcome == "passed" and len(runs) == 1:
                raise _NoProof("It passes on the change.")
            if run.outcome == "passed":
                raise _NoProof(f"It fails only sometimes: in {len(runs) - 1} of {len(runs)} runs on the change.")
            if not self._always_failing():
                raise _NoProof(f"It fails only sometimes: none of its tests failed in all {len(runs)} runs.")

    def _always_failing(self) -> set[str]:
        return set.intersection(*(_names(run, "failed") for run in self.verdict.on_change))

    def _has_passed(self, run: TestRun) -> bool:
        """A file also passes if the test that failed on the change is skipped, or is not defined there."""
        if run.outcome != "passed":
            return False
        # When the code crashes as it is imported, the file fails as a whole, and no test is named.
        if any(test.outcome == "failed" and not test.title for test in self.verdict.on_change[0].tests):
            return True
        return not self._always_failing().isdisjoint(_names(run, "passed"))

    async def _find_where_it_passes(self) -> tuple[Side, Sides]:
        refusal = _NoProof("It fails on the change, but there is no base and no fix to pass with.")
        if self.base:
            sides = self._sides(old_tree=self.base, new_tree=self.change)
            run = await self.run_on(self.base)
            if not self._has_passed(run):
                refusal = _refusal(run, "base")
            elif name := await asyncio.to_thread(new_names.name_that_the_base_lacks, sides):
                refusal = _NoProof(f"It passes on the base only for lack of `{name}`, so it needs a fix to pass with.")
            else:
                return "base", sides
        if self.fix:
            await self.run_with_fix()
            return "fix", self._sides(old_tree=self.change, new_tree=self.verdict.fixed)
        raise refusal

    async def run_with_fix(self) -> None:
        fixed = await asyncio.to_thread(_apply_fix, self.workspace, self.change, self.fix)
        run = await self.run_on(fixed)
        if not self._has_passed(run):
            raise _refusal(run, "fix")
        self.verdict.fixed = fixed

    def _sides(self, *, old_tree: str, new_tree: str) -> Sides:
        test = parse(self.test.path, self.test.code)
        return Sides(workspace=self.workspace, old_tree=old_tree, new_tree=new_tree, test=test)

    async def _pass_again(self, side: Side, sides: Sides, *, times: int) -> None:
        while self.verdict.passes < times:
            run = await self.run_on(sides.old_tree if side == "base" else sides.new_tree)
            if run.outcome in ("timed_out", "no_runner"):
                raise _refusal(run, side)
            if not self._has_passed(run):
                counts = f"{self.verdict.passes} of {self.verdict.passes + 1} runs"
                raise _NoProof(f"It passes only sometimes: in {counts} {_WHERE[side]}.")
            self.verdict.passes += 1

    @property
    def _failure(self) -> str:
        first = self.verdict.on_change[0]
        return _messages(first) or first.output

    async def _rule_out_masks(self, side: Side, sides: Sides) -> None:
        if await asyncio.to_thread(
            masks.blames_a_mask, self.workspace, self.change, test=self.test.code, failure=self._failure
        ):
            raise _NotRun(_MASKED)
        if side == "base" and (tree := await asyncio.to_thread(masks.base_with_masked_hunks, sides)):
            run = await self.run_on(tree)
            if run.outcome == "failed":
                raise _NotRun(_MASKED)

    def _rule_out_inventions(self, sides: Sides) -> None:
        base = self.workspace.snapshot_of(self.base) if self.base else None
        if name := new_names.name_that_only_the_fix_adds(sides, failure=self._failure, base=base):
            raise _NoProof(f"It uses `{name}`, which only its own fix adds, so it proves nothing.")

    async def _rule_out_text(self, side: Side, sides: Sides) -> None:
        old, new = await asyncio.to_thread(source_text.trees_with_comments, sides)
        passing, failing = (old, new) if side == "base" else (new, old)
        for tree, opposite in ((failing, "passed"), (passing, "failed")):
            if tree and (await self.run_on(tree)).outcome == opposite:
                raise _NoProof("Adding comments to the code changes its outcome, so it follows the text or chance.")


def _refusal(run: TestRun, side: Side) -> _NoProof:
    """Why a test that fails on the change is no proof, given how it ended where it ought to pass."""
    where = _WHERE[side]
    if run.outcome in ("timed_out", "no_runner"):
        return _NotRun(f"It fails on the change, but has no result {where}. {run.reason}")
    if run.outcome == "failed":
        # A reviewer is shown only the change's output, and it is this other failure that it has to mend.
        how = f" {where.capitalize()}: {one_line(_messages(run), 300)}" if _messages(run) else ""
        return _NoProof(f"It fails on the change and {where} too, so it proves nothing.{how}")
    if run.outcome == "broken":
        return _NoProof(f"It fails on the change, but does not pass {where}. {run.reason}")
    return _NoProof(f"It fails on the change, but is not run {where}, so it proves nothing.")


def _names(run: TestRun, outcome: str) -> set[str]:
    return {test.name for test in run.tests if test.outcome == outcome}


def _messages(run: TestRun) -> str:
    return "\n".join(test.message for test in run.tests if test.outcome == "failed").strip()


def _apply_fix(workspace: Workspace, tree: str, fix: list[Edit]) -> str:
    """`tree` with the fix made, if that is a small change to the code under test."""
    edited = apply_edits(workspace.masker, tree, fix)
    if edited.refused:
        raise _NoProof(f"It fails on the change, but its fix does not apply. {edited.refused[0]}")
    files = compare_trees(workspace.repository, tree, edited.tree)
    if not files:
        raise _NoProof("Its fix changes nothing, so it proves nothing.")
    if any(file.status != "changed" or is_about_tests(file.path) for file in files):
        raise _NoProof("Its fix adds files or changes tests, so it proves nothing.")
    changed_lines = sum(len(file.marked("+")) + len(file.marked("-")) for file in files)
    if changed_lines > MAX_FIX_LINES:
        raise _NoProof(f"Its fix changes more than {MAX_FIX_LINES} lines, so it proves nothing.")
    return edited.tree
