"""Finds the runner for a file, and what to tell a reviewer who is to write a test of it."""

import posixpath
import re
from itertools import islice

from rebut.checks.runners.base import Runner, folders_above
from rebut.checks.runners.registry import all_runners
from rebut.core.records import Record
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.symbols.model import Definition
from rebut.repo.symbols.source import SourceFile, parse

_IMPORTS_CHARS = 170
_TEST_CHARS = 280
_MOST_TESTS_OPENED = 3
_IMPORT = re.compile(r"(?:import|from|use|package) |.*\brequire\(")


class TestGuide(Record):
    """How a test of some code is written in this project."""

    __test__ = False

    runner: str
    folder: str
    """Where the runner runs. The root is empty."""
    advice: str
    """A sentence on what to write, and where."""
    example_path: str = ""
    """A neighbouring test, if there is one."""
    example: str = ""
    """A few of its imports, and the start of its first test."""


def runners_for(project: Snapshot, path: str) -> list[tuple[Runner, str]]:
    """The runners that take the file at `path`, each with its folder. The one with the nearest manifest is first."""
    found = [(runner, folder) for runner in all_runners() if (folder := runner.find_folder(project, path)) is not None]
    return sorted(found, key=lambda pair: -len(pair[1]))


def guide_for(project: Snapshot, path: str) -> TestGuide | None:
    """How to test the code at `path`, or None if no runner takes it."""
    for runner, folder in runners_for(project, path):
        advice = runner.advice(project, folder, path)
        example = advice.example or nearest_test(project, runner, folder, path)
        return TestGuide(
            runner=runner.name,
            folder=folder,
            advice=advice.sentence,
            example_path=example,
            example=_example_from(project, example) if example else "",
        )
    return None


def nearest_test(project: Snapshot, runner: Runner, folder: str, path: str) -> str:
    """The test file in `folder` that is named after `path`, or else is closest to it. Empty if there is none."""
    prefix = f"{folder}/" if folder else ""
    is_test = re.compile(runner.test_file_pattern).search
    stem = posixpath.basename(path).partition(".")[0].lower()
    folder_names = set(path.split("/")[:-1])

    def distance(test: str) -> tuple[bool, int, int, int, str]:
        shared_start = set(folders_above(test)).intersection(folders_above(path))
        shared_names = folder_names.intersection(test.split("/"))
        return stem not in posixpath.basename(test).lower(), -len(shared_start), -len(shared_names), len(test), test

    tests = sorted((test for test in project.files if test.startswith(prefix) and is_test(test)), key=distance)
    own = (test for test in tests if runner.find_folder(project, test) == folder and project.text(test).strip())
    nearest = list(islice(own, _MOST_TESTS_OPENED))
    # A source file may be named like a test, as `load_test.py` is.
    with_tests = [test for test in nearest if _tests_in(parse(test, project.text(test)))]
    return next(iter(with_tests or nearest), "")


def _tests_in(file: SourceFile) -> list[Definition]:
    """Those that their name or form shows to be tests. One that only an annotation marks is missed."""
    functions = [one for one in file.definitions if one.is_function]
    return [one for one in functions if one.kind == "block" or one.name.lower().startswith("test")]


def _example_from(project: Snapshot, path: str) -> str:
    """The last imports of a test file, which tend to be of the project's own code, and the start of its first test."""
    file = parse(path, project.text(path))
    tests = _tests_in(file) or [one for one in file.definitions if one.is_function]
    if not tests:
        return _within(file.lines, _IMPORTS_CHARS + _TEST_CHARS)
    test = tests[0]
    imports = [line for line in file.lines[: test.first_line - 1] if _IMPORT.match(line)]
    classes = [file.lines[one.name_line - 1] for one in file.enclosing(test.name_line) if one.kind == "class"]
    last_imports = _within(imports[::-1], _IMPORTS_CHARS).split("\n")[::-1]
    body = _within([*classes, *file.lines[test.first_line - 1 : test.last_line]], _TEST_CHARS)
    return "\n".join([*last_imports, body]).strip()


def _within(lines: list[str], chars: int) -> str:
    """The first lines that fit, less blank ones."""
    text = "\n".join(line for line in lines if line.strip())
    return text if len(text) <= chars else text[:chars].rpartition("\n")[0]
