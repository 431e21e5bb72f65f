"""Lays out `--help` as plain text: usage, description, examples, then the commands and flags under their headings.

A command's docstring is its help. The first paragraph is its line in the list of commands, and the lines after
`Examples:` are printed as they stand. A flag's or a command's heading is its `rich_help_panel`.
"""

from textwrap import dedent
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

# The headings of flags, in the order in which they are shown.
OPTIONS = "Options"
INPUT = "What the models are shown"
MODELS = "Models"
LIMITS = "Limits"
RUNNING = "How it runs"

_Rows = list[tuple[str, str]]
# A longer flag has its description on the next line, which leaves the others room at 80 columns.
_WIDEST_TERM = 24


class PlainCommand(TyperCommand):
    """A command with plain help. Typer's own shows Python's types, such as `<bool>`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [parameter for parameter in self.params if isinstance(parameter, TyperArgument)]
        return ["[OPTIONS]", *map(_argument_term, arguments)]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        description, examples = split_help(self.help)
        _write_opening(self, description, ctx, formatter)
        _write_examples(examples, formatter)
        _write_sections(_parameter_sections(self, ctx), formatter)


class PlainGroup(TyperGroup):
    """A command with subcommands, and plain help."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", "[COMMAND]" if self.invoke_without_command else "COMMAND"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        description, examples = split_help(self.help)
        _write_opening(self, description, ctx, formatter)
        _write_examples(examples, formatter)
        _write_sections(self._command_sections(), formatter)
        _write_sections(_parameter_sections(self, ctx), formatter)
        formatter.write_paragraph()
        formatter.write_text(f"See `{ctx.command_path} COMMAND --help` for more about a command.")

    def _command_sections(self) -> dict[str, _Rows]:
        sections: dict[str, _Rows] = {}
        for name, command in self.commands.items():
            summary = (command.help or "").partition("\n\n")[0]
            sections.setdefault(_heading_of(command, "Commands"), []).append((name, summary))
        return sections


def split_help(text: str | None) -> tuple[str, list[str]]:
    """A docstring's description, and the lines of its examples."""
    description, _, examples = (text or "").partition("\nExamples:\n")
    return description.strip(), dedent(examples).splitlines()


def _write_opening(command: TyperCommand | TyperGroup, description: str, ctx: Any, formatter: Any) -> None:
    command.format_usage(ctx, formatter)
    formatter.write_paragraph()
    formatter.write_text(description)


def _write_examples(lines: list[str], formatter: Any) -> None:
    if lines:
        with formatter.section("Examples"):
            # Never wrapped, so that they can be pasted.
            formatter.write("".join(f"  {line}\n" for line in lines))


def _write_sections(sections: dict[str, _Rows], formatter: Any) -> None:
    """Writes those that have any rows, with the descriptions of all in one column."""
    terms = [term for rows in sections.values() for term, _ in rows]
    width = max(len(term) for term in terms if len(term) <= _WIDEST_TERM)
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl([(term.ljust(width), text) for term, text in rows], col_max=width)


def _parameter_sections(command: TyperCommand | TyperGroup, ctx: Any) -> dict[str, _Rows]:
    sections: dict[str, _Rows] = {heading: [] for heading in ("Arguments", OPTIONS, MODELS, INPUT, LIMITS, RUNNING)}
    for parameter in command.get_params(ctx):
        if isinstance(parameter, TyperArgument):
            sections["Arguments"].append((_argument_term(parameter), parameter.help or ""))
        elif isinstance(parameter, TyperOption) and not parameter.hidden:
            sections[_heading_of(parameter, OPTIONS)].append((_option_term(parameter), _option_text(parameter)))
    return sections


def _heading_of(item: object, default: str) -> str:
    heading = getattr(item, "rich_help_panel", None)
    # Where none was given, Typer may leave a placeholder of its own.
    return heading if isinstance(heading, str) else default


def _value_name(parameter: TyperArgument | TyperOption) -> str:
    return (parameter.metavar or parameter.name.upper()).strip("[]")


def _argument_term(argument: TyperArgument) -> str:
    """Such as `RUN`, `[QUESTION]` or `[PATH]...`."""
    term = _value_name(argument) if argument.required else f"[{_value_name(argument)}]"
    return term if argument.nargs == 1 else f"{term}..."


def _option_term(option: TyperOption) -> str:
    """Such as `-h, --help` or `--base REF`."""
    names = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    return names if option.is_flag else f"{names} {_value_name(option)}"


def _option_text(option: TyperOption) -> str:
    if option.multiple:
        return f"{option.help} [repeatable]"
    if option.default and not option.is_flag:
        return f"{option.help} [default: {option.default}]"
    return option.help or ""
