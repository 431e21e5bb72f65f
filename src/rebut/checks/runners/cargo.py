"""Rust's `cargo test`."""

import posixpath
import re
from dataclasses import replace

from rebut.checks.runners.base import Advice, PlacedTest, Runner, Site, TestCommand, folders_above, project_folders
from rebut.checks.runners.compiled import cargo_output
from rebut.checks.runners.compiled.cargo_caches import cargo_needs
from rebut.checks.runners.compiled.manifests import is_within, parse_toml
from rebut.checks.runners.reports import RunnerReport, TestResult
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.repo.symbols.languages import language_of, load
from rebut.sandbox.job import REPORTS, JobResult, Needs

_MESSAGES = f"{REPORTS}/cargo.json"
# The compiler's errors are still printed as text.
_ASK_FOR_MESSAGES = "--message-format=json-render-diagnostics"
_CARGO_TEST = re.compile(r"(?:^|&&|;)\s*(?:\w+=\S*\s+)*cargo\s+(?:\+\S+\s+)?test(?=\s|$)")
_USES_THE_OUTPUT = re.compile(r"[>`]|\$\(|\s\|\s|--message-format")
# An added test is put in a module of its own, so that it can be run alone and its names clash with none.
_MODULE = "rebut_proof"
_WORKSPACE = re.compile(r"^\s*\[workspace[.\]]", re.MULTILINE)
_COMPILE_ERROR = re.compile(r"^error(?:\[E\d+\])?: (?!could not compile).*(?:\n *--> .*)?", re.MULTILINE)
# Slips of the test's author, if they are raised on one of its own lines. `assert!` and `unwrap` state what it expects.
_SLIP = re.compile(r"index out of bounds|attempt to |out of range for|not (?:yet )?implemented|no entry found for key")


class Cargo(Runner):
    """Runs the tests of a crate or a workspace."""

    name = "cargo"
    manifests = ("Cargo.toml",)
    suffixes = (".rs",)
    test_file_pattern = r"(?:^|/)tests/[^/]+\.rs$"
    program_pattern = r"cargo"
    not_set_up_pattern = (
        r"attempting to make an HTTP request|no matching package named|you are in the offline mode"
        r"|^error: (?:toolchain '\S+' is not installed|rustup could not choose|linker `\S+` not found)"
    )
    load_error_pattern = r"could not compile"
    no_tests_pattern = r"^running 0 tests"

    def detect(self, project: Snapshot, folder: str) -> str | None:
        if not self.has_manifest(project, folder) or re.search(r"cargo-fuzz\s*=\s*true", _manifest(project, folder)):
            return None
        if _WORKSPACE.search(_manifest(project, folder)):
            return "cargo test --workspace --no-fail-fast"
        return "cargo test --no-fail-fast"

    def has_tests(self, project: Snapshot, folder: str) -> bool:
        sources = (path for path in project.files if path.startswith(folder) and path.endswith(".rs"))
        # A code block in a comment is a test too.
        return any(re.search(r"test\b|```", project.text(path)) for path in sources)

    def covers(self, project: Snapshot, folder: str, inner: str) -> bool:
        return _workspace_of(project, inner) == folder

    def needs(self, site: Site) -> Needs:
        # A sample crate must not find a `target` in its folder, unless the command runs there.
        folders = [site.folder, *project_folders(site.project, self.manifests)]
        crates = [folder for folder in folders if self.has_manifest(site.project, folder)]
        if not crates:
            return Needs()
        return cargo_needs(site, list(dict.fromkeys(_workspace_of(site.project, crate) for crate in crates)))

    def advice(self, project: Snapshot, folder: str, path: str) -> Advice:
        sentence = (
            f"Write Rust #[test] functions with {path} as the test's path: they are added to it, and see its names."
        )
        if posixpath.join(folder, "src/lib.rs") in project.files:
            sentence += f" Or test the crate's public names in a new file {posixpath.join(folder, 'tests/NAME.rs')}."
        return Advice(sentence=sentence)

    def add_test(self, test: PlacedTest) -> str:
        before, after = _split_for_test(test)
        return f"{before}{test.code}{after}"

    def single_test_command(self, test: PlacedTest) -> TestCommand | None:
        only_added = f" {_MODULE}::" if test.existing else ""
        command = f"cargo test {_ASK_FOR_MESSAGES} --no-fail-fast {_targets_with(test)}{only_added}"
        return TestCommand(command=command, folder=test.folder)

    def read_single_test(self, test: PlacedTest, command: str, result: JobResult) -> RunnerReport | None:
        if not test.path.endswith(".rs"):
            return None
        report = self.read_report(command, result)
        if report is None:
            error = _COMPILE_ERROR.search(result.output) if "could not compile" in result.output else None
            broken = [TestResult(name=test.path, outcome="broken", message=error[0])] if error else []
            return RunnerReport(tests=broken, complete=False) if broken else None
        own = [result for result in report.tests if not test.existing or not result.title or _MODULE in result.name]
        return replace(report, tests=[_blame(test, result) for result in own])

    def ask_for_report(self, project: Snapshot, check: TestCommand) -> TestCommand:
        if _USES_THE_OUTPUT.search(check.command):
            return check
        return replace(check, command=_CARGO_TEST.sub(lambda start: f"{start[0]} {_ASK_FOR_MESSAGES}", check.command))

    def separate_report(self, result: JobResult) -> JobResult:
        messages, output = cargo_output.split_messages(result.output)
        if not messages:
            return result
        return replace(result, output=output, reports=result.reports | {_MESSAGES: messages.encode()})

    def read_report(self, command: str, result: JobResult) -> RunnerReport | None:
        if "nextest" in command:
            # It shows libtest's output only for the tests that fail.
            return None
        report = cargo_output.read_report(result.output, result.reports.get(_MESSAGES, b"").decode(errors="replace"))
        if report and result.code and "--no-fail-fast" not in command:
            # Cargo stops at the first target that fails.
            return replace(report, complete=False)
        return report


def _manifest(project: Snapshot, folder: str) -> str:
    return project.text(posixpath.join(folder, "Cargo.toml"))


def _workspace_of(project: Snapshot, crate: str) -> str:
    """The folder that has the crate's `target`: its workspace's, or else its own."""
    for folder in folders_above(posixpath.join(crate, "Cargo.toml")):
        if posixpath.join(folder, "Cargo.toml") in project.files and _WORKSPACE.search(_manifest(project, folder)):
            workspace = parse_toml(_manifest(project, folder)).get("workspace")
            excluded = workspace.get("exclude") if isinstance(workspace, dict) else None
            paths = [posixpath.join(folder, str(path)) for path in excluded] if isinstance(excluded, list) else []
            if not any(is_within(crate, posixpath.normpath(path)) for path in paths):
                return folder
    return crate


def _targets_with(test: PlacedTest) -> str:
    """The flags that choose the targets which the test's file may be part of."""
    path = test.path_in_folder
    if match := re.fullmatch(r"tests/([\w-]+)(?:/main)?\.rs", path):
        has_own_names = re.search(r"^\s*(?:\[\[test\]\]|autotests)", _manifest(test.project, test.folder), re.MULTILINE)
        if not (test.existing and has_own_names):
            return f"--test {match[1]}"
    if path == "src/main.rs" or path.startswith("src/bin/"):
        return "--bins"
    if path.startswith("src/"):
        # --lib is an error where there is none, and --bins only a warning.
        return "--lib --bins" if posixpath.join(test.folder, "src/lib.rs") in test.project.files else "--bins"
    return "--tests"


def _split_for_test(test: PlacedTest) -> tuple[str, str]:
    """What comes before and after an added test. It goes inside `mod tests`, if there is one, to see its helpers."""
    import tree_sitter

    # A test that was kept has left its module in the file, which cannot have two of that name.
    before, opening, after = test.existing.partition(f"mod {_MODULE} {{")
    if imported := re.match(r"\s*use super::\*;\n", after):
        return before + opening + imported[0], "\n" + after[imported.end() :]

    source = test.existing.encode()
    end = len(source)
    if language := language_of(test.path):
        grammar, _ = load(language)
        for item in tree_sitter.Parser(grammar).parse(source).root_node.children:
            name, body = item.child_by_field_name("name"), item.child_by_field_name("body")
            if item.type == "mod_item" and name and body and name.text in (b"tests", b"test"):
                end = body.end_byte - 1
    opening = f"\n#[cfg(test)]\n#[allow(unused_imports)]\nmod {_MODULE} {{\nuse super::*;\n"
    return source[:end].decode() + opening, "\n}\n" + source[end:].decode()


def _blame(test: PlacedTest, result: TestResult) -> TestResult:
    """`result`, as broken if it is a slip on one of the test's own lines."""
    panic = re.match(r"panicked at (\S+?):(\d+):\d+: (.*)", result.message)
    if not panic or not _SLIP.search(panic[3]) or panic[3].startswith(("assertion", "called `")):
        return result
    first_line = _split_for_test(test)[0].count("\n") + 1 if test.existing else 1
    is_own_file = f"/{test.path}".endswith("/" + panic[1].replace("\\", "/"))
    if is_own_file and first_line <= int(panic[2]) <= first_line + test.code.count("\n"):
        return result.model_copy(update={"outcome": "broken", "message": f"the test's own code {result.message}"})
    return result
