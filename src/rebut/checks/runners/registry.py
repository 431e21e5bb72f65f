"""The list of test runners."""

from functools import cache
from pkgutil import resolve_name

from rebut.checks.runners.base import Runner

# To add a runner, write its class and add a line here. Detected checks run in this order, and where two runners
# could run the same test file, the earlier one does.
RUNNERS = [
    "rebut.checks.runners.pytest:Pytest",
    "rebut.checks.runners.unittest:Unittest",
    "rebut.checks.runners.django:Django",
    "rebut.checks.runners.npm:Npm",
    "rebut.checks.runners.cargo:Cargo",
    "rebut.checks.runners.go:Go",
    "rebut.checks.runners.maven:Maven",
    "rebut.checks.runners.gradle:Gradle",
    "rebut.checks.runners.jest:Jest",
    "rebut.checks.runners.vitest:Vitest",
    "rebut.checks.runners.mocha:Mocha",
    "rebut.checks.runners.ava:Ava",
    "rebut.checks.runners.node:Node",
    "rebut.checks.runners.make:Make",
]


@cache
def _load(class_path: str) -> Runner:
    runner_class: type[Runner] = resolve_name(class_path)
    return runner_class()


def all_runners() -> list[Runner]:
    return [_load(class_path) for class_path in RUNNERS]
