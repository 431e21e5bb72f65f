"""Turns a function into a command: its groups of flags are unpacked, and its errors become a line and an exit code."""

import functools
import inspect
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any, get_type_hints

import typer

from rebut.core.errors import InputError, RebutError
from rebut.text.encoding import MAX_FILE_BYTES, text_of
from rebut.text.masks import mask
from rebut.text.strings import printable

_EXIT_INTERRUPTED = 130


@dataclass
class _GlobalFlags:
    """The flags that come before a command's name."""

    debug: bool = False


global_flags = _GlobalFlags()

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, the start of one, or `last`.")]
_Debug = Annotated[bool, typer.Option("--debug", hidden=True)]


def as_command(function: Callable[..., int | None]) -> Callable[..., None]:
    """Wraps a function for typer. What it returns is the exit code.

    A parameter whose type is a dataclass, such as `RunFlags`, becomes a flag for each of its fields.
    """
    hints = get_type_hints(function, include_extras=True)
    flag_groups = {name: hint for name, hint in hints.items() if isinstance(hint, type) and is_dataclass(hint)}

    @functools.wraps(function)
    def command(debug: bool, **arguments: Any) -> None:
        as_json = bool(arguments.get("as_json")) or arguments.get("format") == "json"
        for name, group in flag_groups.items():
            arguments[name] = group(**{field.name: arguments.pop(field.name) for field in fields(group)})
        try:
            exit_code = function(**arguments)
            sys.stdout.flush()
        except (KeyboardInterrupt, typer.Abort):
            exit_code = _EXIT_INTERRUPTED
        except BrokenPipeError:
            # The reader has gone, as with `| head`. Python flushes again as it exits, and that must not fail.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            exit_code = 0
        except Exception as error:
            if debug or global_flags.debug:
                raise
            exit_code = _report_error(error, as_json=as_json)
        raise typer.Exit(exit_code or 0)

    # Typer reads a command's flags from its signature and annotations.
    parameters = _unpacked_parameters(function, flag_groups)
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _unpacked_parameters(function: Callable[..., Any], flag_groups: dict[str, Any]) -> list[inspect.Parameter]:
    """The function's own parameters, then the fields of its groups of flags, then `--debug`."""
    keyword_only = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    declared = inspect.signature(function).parameters.values()
    parameters = [parameter for parameter in declared if parameter.name not in flag_groups]
    for group in flag_groups.values():
        for field in fields(group):
            parameters.append(keyword_only(field.name, default=field.default, annotation=field.type))
    parameters.append(keyword_only("debug", default=False, annotation=_Debug))
    return parameters


def _report_error(error: Exception, *, as_json: bool) -> int:
    """Prints the error, and returns its exit code."""
    if not isinstance(error, RebutError):
        error = RebutError(f"Rebut failed: {error!r}.", "--debug shows where.")
    message = mask(printable(str(error)))
    print(f"Error: {message}", file=sys.stderr)
    if as_json:
        # Bad input has no status, since nothing was started.
        status = None if isinstance(error, InputError) else "failed"
        print(json.dumps({"schema_version": 1, "status": status, "error": message}))
    return error.exit_code


def print_json(**fields: Any) -> None:
    from pydantic_core import to_jsonable_python

    # Escaped to ASCII, so that it survives any terminal's encoding.
    print(json.dumps({"schema_version": 1} | to_jsonable_python(fields)))


def text_or_stdin(argument: str) -> str:
    """The argument itself or, for `-`, the text on standard input."""
    if argument != "-":
        return argument
    if sys.stdin is None:
        raise InputError("There is no standard input to read.")
    return text_of(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "Standard input")


def is_interactive() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
