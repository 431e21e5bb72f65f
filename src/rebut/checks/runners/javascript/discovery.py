"""Finds which runner a package uses, and the command with which its scripts start it."""

import re
from dataclasses import dataclass, field
from itertools import dropwhile

from rebut.checks.runners.javascript.packages import Command, Package, packages_above
from rebut.repo.snapshots.snapshot import Snapshot

_PROGRAMS = {
    "vitest": r"vitest(?:\.mjs)?",
    "jest": r"jest(?:\.js)?",
    "mocha": r"(?:_|ts-)?mocha(?:\.js)?",
    "ava": r"ava",
    # Rebut has no reader for these. Their projects' proofs go to node:test.
    "tap": r"tap",
    "tape": r"tape",
    "uvu": r"uvu",
    "jasmine": r"jasmine",
}
_SCRIPT_ENDINGS = ("js", "mjs", "cjs", "ts", "mts", "cts", "json")
_CONFIG_FILES = {
    "vitest": [f"vitest.{kind}.{ending}" for kind in ("config", "workspace") for ending in _SCRIPT_ENDINGS],
    "jest": [f"jest.config.{ending}" for ending in _SCRIPT_ENDINGS],
    "mocha": [f".mocharc.{ending}" for ending in ("js", "cjs", "mjs", "json", "jsonc", "yaml", "yml")],
    "ava": [f"ava.config.{ending}" for ending in ("js", "cjs", "mjs")],
}
_TEST_SCRIPT = re.compile(r"tests?[:_-].*|unit|spec|vitest|jest|mocha|ava")
# What may stand before a runner's name. After any other program, as in `eslint --env mocha`, it is only an argument.
_STARTERS = re.compile(r"\w+=.*|cross-env|env|dotenv|dotenvx|npx|pnpm|yarn|npm|node|tsx|c8|nyc|istanbul")
_COVERAGE_TOOLS = ("c8", "nyc", "istanbul")
_FINDS_PROGRAMS = re.compile(r"\b(?:npx|npm exec|pnpm(?: exec)?|yarn(?: run| exec)?)(?: -[\w-]*)*$")
_BUILD = re.compile(
    r"(?:npx |cross-env |\w+=\S* )*"
    r"(?:tsc(?!.*--noEmit)|babel|swc|tsup|tsdown|rollup|esbuild|unbuild|vite build)(?: .*)?"
)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How a package runs its tests."""

    runner: str
    """Empty if it names none."""
    folder: str
    script: str = ""
    """The name of the script that starts it, if one does."""
    is_configured: bool = False
    """It was found by its configuration file."""
    start: str = ""
    """The script's command up to the runner's name, with its variables but with no coverage tool."""
    arguments: list[str] = field(default_factory=list)
    builds: list[str] = field(default_factory=list)
    """The commands before it that compile the project."""


def find_setup(project: Snapshot, path: str) -> Setup:
    """From the nearest package that names a runner, since a workspace may run all of its tests from its root."""
    packages = packages_above(project, path)
    for package in packages:
        if setup := setup_of(package):
            return setup
    return Setup(runner="", folder=packages[0].folder if packages else "")


def setup_of(package: Package) -> Setup | None:
    """By its scripts, then its configuration files, then its dependencies."""
    other_scripts = sorted(filter(_TEST_SCRIPT.fullmatch, package.scripts), key=lambda name: "unit" not in name)
    for script in ("test", *other_scripts):
        commands = [command for command in package.commands_of(script) if command.folder == package.folder]
        for index, command in enumerate(commands):
            if found := find_runner(command):
                runner, position = found
                return Setup(
                    runner=runner,
                    folder=package.folder,
                    script=script,
                    start=_plain_start(command.words[: position + 1]),
                    arguments=command.words[position + 1 :],
                    builds=[earlier.text for earlier in commands[:index] if _BUILD.fullmatch(earlier.text)],
                )
    for runner, files in _CONFIG_FILES.items():
        if runner in package.fields or any(map(package.has_file, files)):
            return Setup(runner=runner, folder=package.folder, is_configured=True, start=runner)
    for runner in _PROGRAMS:
        if runner in package.dependencies:
            return Setup(runner=runner, folder=package.folder, start=runner)
    return None


def find_runner(command: Command) -> tuple[str, int] | None:
    """The runner that a command starts, and which of its words does so."""
    if command.runs_in_other_packages:
        return None
    for position, word in enumerate(command.words):
        program = word.strip("'\"").rpartition("/")[2]
        for runner, pattern in _PROGRAMS.items():
            if re.fullmatch(pattern, program):
                return runner, position
        if program in ("node", "tsx") and "--test" in command.words[position:]:
            return "node", position
        is_variable = re.match(r"\w+=", word)
        if position == 0 and not is_variable and not _STARTERS.fullmatch(program):
            break
    return None


def _plain_start(words: list[str]) -> str:
    """Without a coverage tool or `npx`, which only cost time: the project's programs are on the PATH."""
    *before, program = words
    for position, word in enumerate(before):
        if word.rpartition("/")[2] in _COVERAGE_TOOLS:
            # In `c8 --all cross-env TZ=UTC mocha`, the tool's own arguments end at `cross-env`.
            rest = dropwhile(lambda later: later[0] == "-" or not _STARTERS.fullmatch(later), before[position + 1 :])
            before = [*before[:position], *rest]
            break
    return f"{_FINDS_PROGRAMS.sub('', ' '.join(before)).strip()} {program}".strip()
