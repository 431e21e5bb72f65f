"""What pytest, unittest and Django's runner have in common."""

import os
import posixpath
import re
from dataclasses import replace

from rebut.checks.runners.base import PlacedTest, Runner, TestCommand
from rebut.checks.runners.python import faults, projects
from rebut.checks.runners.python.imports import hoist_imports
from rebut.checks.runners.python.report import Entry, read_reports, with_reporters
from rebut.checks.runners.reports import RunnerReport
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.sandbox.job import JobResult

PYTHON = "python" if os.name == "nt" else "python3"
_DEFINES_TEST = re.compile(r"^\s*(?:async )?def test", re.MULTILINE)
_DEFINITION = re.compile(r"^([ \t]*)(class|def|async def) +(\w+)", re.MULTILINE)
_MAIN_BLOCK = re.compile(r"^if __name__ == .__main__.:\n(?:[ \t].*\n?|\n)*\Z", re.MULTILINE)


class PythonRunner(Runner):
    """Runs a single test through `support/run_test.py`."""

    manifests: tuple[str, ...] = projects.MANIFESTS
    test_file_pattern = projects.TEST_FILE.pattern

    def find_folder(self, project: Snapshot, path: str) -> str | None:
        if not path.endswith(".py"):
            return None
        name, folder = projects.find_project(project, path)
        return folder if name == self.name else None

    def covers(self, project: Snapshot, folder: str, inner: str) -> bool:
        """Each project may have an environment and settings of its own."""
        return False

    def way_to_run(self, test: PlacedTest) -> str:
        """Which of the ways in `run_test.py` runs a file that defines tests. unittest collects only methods."""
        names = _defined_names(test)
        has_test_methods = any(".test" in name for name in names)
        has_test_functions = any(name.startswith("test") for name in names)
        is_plain_class = re.search(r"^class Test\w*:", test.code, re.MULTILINE)
        return self.name if has_test_methods and not has_test_functions and not is_plain_class else "any"

    def add_test(self, test: PlacedTest) -> str:
        """It goes last, so that indented methods join the last class. Only `if __name__ == "__main__"` stays below."""
        main_block = _MAIN_BLOCK.search(test.existing)
        end = main_block.start() if main_block else len(test.existing)
        return f"{test.existing[:end].rstrip()}\n\n\n{test.code.rstrip()}\n\n\n{test.existing[end:]}".rstrip() + "\n"

    def keep_test(self, test: PlacedTest) -> str:
        """Its imports join the file's, and methods are one blank line apart."""
        existing, code = hoist_imports(test.existing, _MAIN_BLOCK.sub("", test.code))
        code = code.strip("\n").rstrip()
        text = self.add_test(replace(test, existing=existing, code=code))
        return text.replace(f"\n\n\n{code}", f"\n\n{code}") if code[:1].isspace() else text

    def single_test_command(self, test: PlacedTest) -> TestCommand | None:
        is_script = not test.existing and not _DEFINES_TEST.search(test.code)
        words = [
            "script" if is_script else self.way_to_run(test),
            f"./{test.path_in_folder}",
            posixpath.relpath(".", test.folder or "."),
        ]
        if test.existing:
            # With no name at all, every test would be run.
            words += _defined_names(test) or ["none"]
        command = f"{PYTHON} -m rebut_support.run_test {' '.join(words)}"
        return with_reporters(TestCommand(command=command, folder=test.folder))

    def read_single_test(self, test: PlacedTest, command: str, result: JobResult) -> RunnerReport | None:
        report = read_reports(result, "pytest", "unittest", "script")
        if report is None:
            return None
        # A file also has the tests that it imports or inherits, and those that were there before.
        own = set(_defined_names(test))
        entries = [
            entry
            for entry in report.tests
            if not entry.function or f"{entry.group}.{entry.function}".lstrip(".") in own or _is_made(entry, test)
        ]
        if not entries and not report.complete:
            return None
        return RunnerReport(tests=[faults.judge(entry, test) for entry in entries], complete=report.complete)


def _is_made(entry: Entry, test: PlacedTest) -> bool:
    """Whether a test is one that a new file makes under another name, as `parameterized` does."""
    functions = (name.rpartition(".")[2] for name in _defined_names(test))
    return not test.existing and any(entry.function.startswith(f"{name}_") for name in functions)


def _defined_names(test: PlacedTest) -> list[str]:
    """The functions that the model's code defines, with a method as `Class.method`."""
    before = _MAIN_BLOCK.sub("", test.existing)
    names = []
    # The definitions that hold the current one: the indent of each, and its name if it is a class.
    holders: list[tuple[int, str]] = []
    for match in _DEFINITION.finditer(f"{before}\n{test.code}"):
        indent, keyword, name = len(match[1]), match[2], match[3]
        holders = [holder for holder in holders if holder[0] < indent]
        if keyword != "class" and match.start() > len(before):
            group = holders[-1][1] if holders else ""
            names.append(f"{group}.{name}" if group else name)
        holders.append((indent, name if keyword == "class" else ""))
    return names
