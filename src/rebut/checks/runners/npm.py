"""The `test` script of a package.json, run by npm, pnpm or Yarn."""

import re

from rebut.checks.runners.base import Runner, Site, TestCommand
from rebut.checks.runners.javascript.blame import TEST_FILE
from rebut.checks.runners.javascript.discovery import find_runner, setup_of
from rebut.checks.runners.javascript.environment import node_needs
from rebut.checks.runners.javascript.packages import MANIFEST, Command, Package, expand, package_manager, split_commands
from rebut.checks.runners.javascript.report_files import with_preload
from rebut.checks.runners.javascript.runner import SUFFIXES
from rebut.repo.snapshots.snapshot import Snapshot
from rebut.sandbox.job import Needs

# What the script that `npm init` writes prints.
_PLACEHOLDER = "no test specified"
_WITHOUT_A_SCRIPT = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha", "ava": "ava"}


class Npm(Runner):
    """Detects a package's tests, and sets up every JavaScript runner. Each of those reads its own results."""

    name = "npm"
    manifests = (MANIFEST,)
    not_set_up_pattern = r"Missing script:|ERR_PNPM_NO_SCRIPT|Network access disabled by the environment"

    def detect(self, project: Snapshot, folder: str) -> str | None:
        package = Package(project, folder)
        script = package.scripts.get("test")
        if script and _PLACEHOLDER not in script:
            return f"{package_manager(project, folder)} test"
        setup = setup_of(package)
        if setup is None or setup.runner not in _WITHOUT_A_SCRIPT:
            return None
        if not any(path.startswith(folder) and re.search(TEST_FILE, path) for path in project.files):
            return None
        if setup.script:
            return f"{package_manager(project, folder)} run {setup.script}"
        # The root of a workspace often only holds the runner for its packages.
        is_workspace = "workspaces" in package.fields or package.has_file("pnpm-workspace.yaml")
        return None if is_workspace and not setup.is_configured else _WITHOUT_A_SCRIPT[setup.runner]

    def covers(self, project: Snapshot, folder: str, inner: str) -> bool:
        outer = Package(project, folder)
        if any(command.runs_in_other_packages or command.folder == inner for command in outer.commands_of("test")):
            return True
        outer_setup, inner_setup = setup_of(outer), setup_of(Package(project, inner))
        if outer_setup is None or inner_setup is None:
            return False
        # These look for tests in every folder below their own.
        return outer_setup.runner == inner_setup.runner and outer_setup.runner in ("vitest", "jest")

    def needs(self, site: Site) -> Needs:
        return node_needs(package_manager(site.project, site.folder)) if _has_javascript(site.project) else Needs()

    def ask_for_report(self, project: Snapshot, check: TestCommand) -> TestCommand:
        if not _has_javascript(project):
            return check
        commands = expand(project, check.folder, check.command)
        return with_preload(check, is_part=not _ends_with_its_only_runner(commands))

    def script_commands(self, command: str, output: str) -> list[str]:
        """npm, pnpm and Yarn 1 echo a script before they run it."""
        if not re.search(r"\b(?:npm|pnpm|yarn)\b", command):
            return []
        scripts = re.findall(r"^[>$] (.*)", output, re.MULTILINE)
        # A JavaScript runner's own report says whether the script has steps that it kept from running.
        runners = [each.text for script in scripts for each in split_commands("", script) if find_runner(each)]
        return [f" {text}" for text in runners[:1] or scripts]


def _has_javascript(project: Snapshot) -> bool:
    return any(path.endswith((MANIFEST, *SUFFIXES)) for path in project.files)


def _ends_with_its_only_runner(commands: list[Command]) -> bool:
    """Then, if the runner was started at all, every other command has passed."""
    if not commands or any(command.operator != "&&" for command in commands):
        return False
    *earlier, last = commands
    if any(find_runner(command) or command.runs_in_other_packages for command in earlier):
        return False
    return find_runner(last) is not None
