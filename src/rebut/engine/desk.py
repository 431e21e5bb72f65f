"""An executor's turn at the project's files. Each step starts from a recorded tree, so none is applied twice."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from rebut.core.events import CallFailed, CallReplied, Worked
from rebut.core.records import Record
from rebut.core.results import Pending
from rebut.core.seat import Tool, ToolCall
from rebut.core.text import fenced, listed, one_line
from rebut.engine.log import Log
from rebut.engine.shape import Shape
from rebut.engine.workshop import Terms, Workshop, excerpt
from rebut.render.templates import render
from rebut.sandbox.walls import find_sandbox
from rebut.workspace.patching import Edit, apply_edits
from rebut.workspace.tools import EDIT_TOOLS, READ_TOOLS, RUN_TOOL, use_tool
from rebut.workspace.worktree import Standing

_ACTIONS: dict[str, Literal["replace", "write", "delete"]] = {
    "edit_file": "replace",
    "write_file": "write",
    "delete_file": "delete",
}


class Used(Worked):
    text: str


class _Invitation(Record):
    shown: str
    before: Standing
    import_path: str


class _GoOn(Record):
    choice: Literal["mine"]


@dataclass(frozen=True)
class Desk:
    log: Log
    shop: Workshop
    terms: Terms
    tree: str
    """What the turn starts from."""

    @property
    def tools(self) -> list[Tool]:
        return [*READ_TOOLS, *EDIT_TOOLS, *[RUN_TOOL] * self.shop.may_run(self.terms)]

    async def use(self, step: str, tree: str, call: ToolCall) -> Used:
        used = await self.log.step(step, [tree, call.name, call.arguments], Used, partial(self._use, tree, call))
        await self.stop_if_strayed(step, used)
        return used

    async def _use(self, tree: str, call: ToolCall) -> Used:
        tool = next((each for each in self.tools if each.name == call.name), None)
        if tool is None:
            names = ", ".join(each.name for each in self.tools)
            return Used(tree=tree, text=f"Error: there is no tool {one_line(call.name, 60)!r}. Use {names}.")
        if tool in READ_TOOLS:
            return Used(tree=tree, text=await asyncio.to_thread(lambda: use_tool(self.shop.snapshot_of(tree), call)))
        given = call.arguments
        if lacking := [name for name in tool.parameters["required"] if not isinstance(given.get(name), str)]:
            return Used(tree=tree, text=f"Error: give {listed(lacking)}, as text.")
        if tool is RUN_TOOL:
            return await self._command(tree, given["command"])
        new = given["content"] if call.name == "write_file" else given["new"] if call.name == "edit_file" else ""
        edit = Edit(path=given["path"], action=_ACTIONS[call.name], old=str(given.get("old", "")), new=new)
        done = await self._edited(tree, [edit])
        return Used(tree=done.tree, text=f"Error: {done.refused[0]}" if done.refused else "Done.")

    async def edit(self, step: str, tree: str, edits: list[Edit]) -> Worked:
        """The edits in a reply."""
        if not edits:
            return Worked(tree=tree)
        return await self.log.step(step, [tree, edits], Worked, partial(self._edited, tree, edits))

    async def _edited(self, tree: str, edits: list[Edit]) -> Worked:
        done = await asyncio.to_thread(apply_edits, self.shop.veil, tree, edits)
        return Worked(tree=await asyncio.to_thread(self.shop.keep, done.tree), refused=done.refused)

    async def _command(self, tree: str, command: str) -> Used:
        if not command.strip() or "\0" in command or len(command) > 20_000:
            return Used(tree=tree, text="Error: give a command of at most 20,000 characters.")
        before = None if find_sandbox()[0] else await asyncio.to_thread(self.shop.standing)
        done, left = await self.shop.command(self.terms, tree, command)
        text = [f"Exit status {done.code}.", fenced(excerpt(done.output)), *(f"Undone: {r}" for r in left.refused)]
        return Used(tree=left.tree, text="\n".join(text), strayed=await self._strayed(before) if before else [])

    async def _strayed(self, before: Standing) -> list[str]:
        return (await asyncio.to_thread(self.shop.standing)).changes_since(before)

    def tree_after(self, past: list[CallReplied | CallFailed]) -> str:
        """For a seat that edits by itself. What a call that failed left half done is dropped."""
        trees = [call.worked.tree for call in past if isinstance(call, CallReplied) and call.worked]
        return trees[-1] if trees else self.tree

    async def _before(self, step: str) -> Standing:
        return await self.log.step(
            f"{step}/before", self.tree, Standing, partial(asyncio.to_thread, self.shop.standing)
        )

    async def open_to_agent(self, step: str, tree: str) -> Callable[[], Awaitable[Worked]]:
        """Lays the worktree out, and returns what takes the agent's work in."""
        before = await self._before(step)
        shown = await asyncio.to_thread(self.shop.worktree.lay_out, tree, for_agent=True)
        return partial(self._taken_in, tree, shown, before)

    async def _taken_in(self, tree: str, shown: str, before: Standing) -> Worked:
        if not self.shop.worktree.folder.is_dir():
            return Worked(tree=tree, refused=["The worktree was deleted, with whatever had been done in it."])
        left = await asyncio.to_thread(self.shop.collect, tree, shown)
        return Worked(tree=left.tree, refused=left.refused, strayed=await self._strayed(before))

    async def _invitation(self, step: str) -> _Invitation:
        def invite() -> _Invitation:
            shown = self.shop.worktree.lay_out(self.tree, for_host=True)
            return _Invitation(shown=shown, before=self.shop.standing(), import_path=self.shop.import_path(self.terms))

        return await self.log.step(f"{step}/worktree", self.tree, _Invitation, partial(asyncio.to_thread, invite))

    async def open_to_host(self, step: str) -> str:
        """Returns what the host is told. It is laid out once, since the host works there while the run waits."""
        invitation = await self._invitation(step)
        if not self.shop.worktree.awaits_host:
            await asyncio.to_thread(self.shop.worktree.lay_out, self.tree, for_host=True)
        return render("engine/prompts/worktree.md", folder=self.shop.worktree.folder, path=invitation.import_path)

    async def hosts_work(self, step: str) -> Worked:
        invitation = await self._invitation(step)
        take = partial(self._taken_in, self.tree, invitation.shown, invitation.before)
        worked = await self.log.step(f"{step}/worked", self.tree, Worked, take)
        await self.stop_if_strayed(step, worked)
        return worked

    async def stop_if_strayed(self, step: str, worked: Worked | None) -> None:
        """Nothing tells the executor's doing from the user's own, so the user is asked, even with --yes."""
        if worked and worked.strayed:
            shape = Shape.of(_GoOn)
            prompt = render("engine/prompts/strayed.md", changed=listed(worked.strayed, 10), run=self.log.run_id)
            question = Pending(step=f"{step}/strayed", kind="question", prompt=prompt, answer_schema=shape.schema)
            await self.log.wait(question, worked.strayed, shape.lenient)
            await self.log.warn(f"The user's own checkout changed during the work: {listed(worked.strayed)}.")
