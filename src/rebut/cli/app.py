"""The commands, in the order and groups in which help shows them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.exceptions import TyperException

from rebut.cli import apply, cleanup, decisions, evals, fleet, hosts, manage, memory, post, setup, skills, start, view
from rebut.cli.command import as_command, global_flags, print_json
from rebut.cli.help import PlainCommand, PlainGroup
from rebut.text.masks import mask


class _Commands(PlainGroup):
    """The group of all commands. With --json, even a mistyped flag prints one JSON object."""

    _as_json = False

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        self._as_json = "--json" in args
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except TyperException as error:
            is_usage_error = getattr(error, "exit_code", 0) == 2
            if is_usage_error and self._as_json:
                print_json(status=None, error=mask(error.format_message()))
            raise


_ABOUT = """Makes AI agents argue about a decision, a plan or a change, and holds them to rules.

Examples:
  rebut init                  # choose your models
  rebut review --base main    # find defects in your branch
  rebut debate "Should sessions live in Redis or in signed cookies?"
"""

app = typer.Typer(
    cls=_Commands,
    help=_ABOUT,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_MEMORY = "Memory and messages"
_GROUPS: dict[str, list[Callable[..., int | None]]] = {
    "Start a run": [start.debate, start.design, start.plan, start.review, start.team, start.run],
    "After a run": [
        manage.accept,
        start.revise,
        apply.apply,
        post.post,
        start.ask,
        start.archive,
        manage.runs,
        manage.show,
        view.view,
        manage.verify,
    ],
    "Continue or stop": [manage.resume, manage.answer, manage.cancel],
    _MEMORY: [memory.search, memory.note, start.send, memory.state],
    "Set up": [setup.init, setup.doctor, cleanup.gc],
    "Inside coding agents": [hosts.install, hosts.uninstall, hosts.mcp],
    "On many machines": [fleet.worker, fleet.copy_journal],
}
for group, functions in _GROUPS.items():
    for function in functions:
        app.command(cls=PlainCommand, rich_help_panel=group)(as_command(function))
app.command("eval", cls=PlainCommand, rich_help_panel="Set up")(as_command(evals.evaluate))
app.add_typer(skills.app, name="skills", rich_help_panel="Set up")
app.add_typer(decisions.app, name="decisions", rich_help_panel=_MEMORY)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rebut {version('rebut')}")
        raise typer.Exit


@app.callback()
def _read_global_flags(
    folder: Annotated[
        Path | None,
        typer.Option("-C", exists=True, file_okay=False, metavar="FOLDER", help="Run as if started in this folder."),
    ] = None,
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    global_flags.debug = debug
    if folder:
        os.chdir(folder)
