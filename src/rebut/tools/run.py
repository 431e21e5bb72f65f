"""The `run` tool."""

import asyncio
import os

from rebut.checks.commands import SECONDS_WITHOUT_CHECKS, excerpt, is_too_long
from rebut.checks.experiment_files import CannotWrite
from rebut.core.seat import JsonSchema, Tool
from rebut.repo.line_diff import find_hunks
from rebut.repo.masking import MAX_WRITTEN_BYTES
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.sandbox.isolation import find_sandbox
from rebut.sandbox.job import JobResult
from rebut.text.masks import mask
from rebut.text.strings import fenced
from rebut.tools.base import AgentTool, Arguments, Permissions, ToolContext, ToolError, ToolResult, required_parameters

MAX_COMMAND_CHARS = 20_000
MAX_FILES = 50
MAX_OUTPUT_CHARS = 12_000

_FILES = {"files": {"type": "array", "items": required_parameters(path="string", content="string")}}
_ON = {"on": {"type": "string", "enum": ["change", "base", "both"]}}
# Many systems have no `python`, which is the name that models try first.
_PYTHON = "python" if os.name == "nt" else "python3"
_TERMS = (
    f"The project's venv or node_modules, if installed, is on PATH. Python is `{_PYTHON}`. No network; "
    f"{SECONDS_WITHOUT_CHECKS} s or the checks' timeout; {MAX_OUTPUT_CHARS:,} characters of output."
)
_FOR_EXECUTORS = (
    "Run a shell command in the project's root. Its changes to files are kept, unless you give `files`, "
    f"which are written first in a throwaway copy. {_TERMS}"
)
_CUT = "[Cut. For the rest, pipe it through grep, tail or sed -n.]"


class RunCommand(AgentTool):
    """Runs a shell command in a throwaway masked copy of the project, or else in an executor's worktree."""

    name = "run"
    description = f"Run a shell command in a fresh throwaway copy of the project, after writing `files`. {_TERMS}"
    parameters = required_parameters(command="string")

    def definition(self, permissions: Permissions) -> Tool:
        tool = super().definition(permissions)
        return tool.model_copy(update={"description": _FOR_EXECUTORS}) if permissions.may_edit else tool

    def optional_for(self, permissions: Permissions) -> JsonSchema:
        return _FILES | _ON if permissions.has_base else _FILES

    def is_offered(self, permissions: Permissions) -> bool:
        return permissions.may_run

    def describe_call(self, arguments: Arguments) -> str:
        return f"{self.name} {arguments.get('command') or ''}"

    async def call(self, context: ToolContext, arguments: Arguments) -> ToolResult:
        self.require_text(arguments)
        command = arguments["command"]
        if not command.strip() or "\0" in command or len(command) > MAX_COMMAND_CHARS:
            raise ToolError(f"give a command of at most {MAX_COMMAND_CHARS:,} characters.")
        command = command.encode(errors="replace").decode()
        files = _files_in(arguments.get("files") or [])
        side = arguments.get("on", "change")

        # Without a sandbox, nothing keeps the command out of the user's own checkout, so that is watched.
        workspace = context.commands.workspace
        sandbox, _ = find_sandbox()
        checkout_before = None if sandbox else await asyncio.to_thread(workspace.checkout_state)
        if context.permissions.may_edit and not files and "on" not in arguments:
            result = await _run_and_keep(context, command)
        else:
            result = ToolResult(tree=context.tree, text=await _experiment(context, command, files, side))
        if checkout_before:
            strayed = await asyncio.to_thread(workspace.checkout_changes_since, checkout_before)
            return result.model_copy(update={"strayed": strayed})
        return result


def _files_in(given: object) -> dict[str, bytes]:
    """The content of each file, by its path."""
    if not isinstance(given, list) or not all(map(_is_file, given)):
        raise ToolError("give files as a list of objects, each with a path and a content, as text.")
    files = {file["path"]: file["content"].encode(errors="replace") for file in given}
    if len(files) > MAX_FILES or sum(map(len, files.values())) > MAX_WRITTEN_BYTES:
        raise ToolError(f"give at most {MAX_FILES} files, of {MAX_WRITTEN_BYTES:,} bytes in all.")
    return files


def _is_file(given: object) -> bool:
    return isinstance(given, dict) and all(isinstance(given.get(key), str) for key in ("path", "content"))


async def _run_and_keep(context: ToolContext, command: str) -> ToolResult:
    result, edited = await context.commands.run_in_worktree(context.policy, context.tree, command)
    lines = [_shown(result), *(f"Undone: {refusal}" for refusal in edited.refused)]
    return ToolResult(tree=edited.tree, text="\n".join(lines))


async def _experiment(context: ToolContext, command: str, files: dict[str, bytes], side: str) -> str:
    commands = context.commands
    check = commands.as_check(context.policy, command)

    async def run_on(project: str | Snapshot) -> JobResult:
        try:
            return await commands.run_masked(context.policy, project, check, files=files, purpose="experiments")
        except CannotWrite as error:
            raise ToolError(str(error)) from None

    if side == "base":
        return _shown(await run_on(context.base))
    project = await asyncio.to_thread(commands.project_to_copy, context.policy, context.tree, context.open_snapshot)
    on_change = await run_on(project)
    if side == "change":
        return _shown(on_change)
    on_base = await run_on(context.base)
    if on_base == on_change:
        return f"The same on the change and the base. {_shown(on_change)}"
    # Masking and comparing megabytes would take longer than the command did.
    is_short = max(len(on_change.output), len(on_base.output)) < 10 * MAX_OUTPUT_CHARS
    have_ended = on_change.code is not None and on_base.code is not None
    differences = await asyncio.to_thread(_differences, on_change, on_base) if is_short and have_ended else ""
    if 0 < len(differences) < min(len(on_base.output) // 2, MAX_OUTPUT_CHARS // 4):
        shown = _shown(on_change, MAX_OUTPUT_CHARS - len(differences))
        return f"On the change: {shown}\nOn the base: {on_base.ending} The same output, but for:\n{fenced(differences)}"
    half = MAX_OUTPUT_CHARS // 2
    return f"On the change: {_shown(on_change, half)}\nOn the base: {_shown(on_base, half)}"


def _differences(on_change: JobResult, on_base: JobResult) -> str:
    """The lines that only one side printed, masked."""
    change = mask(on_change.output).split("\n")
    base = mask(on_base.output).split("\n")
    lines = []
    for hunk in find_hunks(base, change):
        lines += [f"base:   {line}" for line in base[hunk.old_start : hunk.old_end]]
        lines += [f"change: {line}" for line in change[hunk.new_start : hunk.new_end]]
    return "\n".join(lines) or "(nothing)"


def _shown(result: JobResult, max_chars: int = MAX_OUTPUT_CHARS) -> str:
    output = result.output.removesuffix(result.ending)
    if not output.strip():
        return f"{result.ending} No output."
    lines = [result.ending, fenced(excerpt(output, max_chars))]
    if is_too_long(output, max_chars):
        lines.append(_CUT)
    return "\n".join(lines)
