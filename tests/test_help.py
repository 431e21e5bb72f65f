"""`--help` is plain, complete and true."""

import re
import shlex

import typer
from typer.testing import CliRunner

from rebut.api.starters import STARTERS
from rebut.cli.app import app
from rebut.cli.help import split_help

REBUT = typer.main.get_command(app)


def every_command(path=(), command=REBUT):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from every_command((*path, name), inner)


def test_each_page_fits_80_columns_and_explains_every_flag_without_python_types():
    for path, command in every_command():
        done = CliRunner().invoke(app, [*path, "--help"], prog_name="rebut", terminal_width=78)

        assert done.exit_code == 0 and done.stdout.startswith(" ".join(["Usage: rebut", *path, "[OPTIONS]"]))
        assert not re.search(r"<\w|[{╭│]|\bNone\b", done.stdout), path
        assert max(len(line) for line in done.stdout.splitlines()) < 80, path
        for parameter in command.params:
            if not parameter.hidden:
                assert parameter.help, (path, parameter.name)
                assert all(flag in done.stdout for flag in parameter.opts if flag.startswith("-")), path
        for name in getattr(command, "commands", {}):
            assert f"\n  {name} " in done.stdout


def test_each_command_that_starts_a_run_shows_two_or_three_examples():
    for name in [*STARTERS, "eval"]:
        page = CliRunner().invoke(app, [name, "-h"]).stdout

        assert len(re.findall(rf"^  rebut {name} ", page, re.MULTILINE)) in (2, 3), name


def test_every_example_parses():
    examples = [line for _, command in every_command() for line in split_help(command.help)[1]]

    assert len(examples) > 2 * len(STARTERS)
    for example in examples:
        command = REBUT
        words = shlex.split(example, comments=True)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("rebut", words)
