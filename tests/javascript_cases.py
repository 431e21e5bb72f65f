"""A small project for each JavaScript runner, and proofs and checks to try on it, each with how it must end.

tests/stacks/test_javascript.py tries them with the real runners, and can record what those wrote.
test_javascript.py tries them with the recordings, and with the real node:test.
"""

import json
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from projects import git, write

from rebut.checks.commands import CommandRunner, ExecutionPolicy
from rebut.checks.results import read_run
from rebut.checks.single_test import SingleTest, run_single_test
from rebut.checks.workspace import Workspace
from rebut.core.settings import CheckSettings, Settings
from rebut.repo.snapshots.snapshot import SnapshotStore, Sources

RECORDINGS = Path(__file__).parent / "recorded" / "javascript"

PRICE = """function discount(total) {
  return total > 100 ? 10 : 0;
}
function first(items) {
  return items[0].price;
}
function rounded(total) {
  return roundUp(total);
}
function never() {
  return new Promise((resolve) => setTimeout(resolve, 2000));
}
"""
NAMES = "{ discount, first, rounded, never }"
OLD_TESTS = """describe('discount', () => {
  it('is given on a large order', () => assert.equal(price.discount(500), 10));
  it('was already failing', () => assert.equal(price.discount(1), 1));
  it.skip('is skipped', () => {});
  TODO;
});
"""
# Each test's title begins with how it must end.
MANY_TESTS = """it('passed', () => assert.equal(price.discount(500), 10));
it('failed on an assertion', () => assert.equal(price.discount(100), 10));
it('failed on a TypeError in the code', () => price.first([]));
it('failed on a ReferenceError in the code', async () => { await null; price.rounded(1); });
it('failed though an assertion caught it', () => assert.doesNotThrow(() => price.rounded(1)));
BOUNDED;
it('timed_out', () => price.never());
it.skip('skipped', () => assert.fail());
it('broken by a typo', () => assert.equal(discont(100), 10));
it('broken by a function that is not there', () => assert.equal(price.rebate(100), 10));
it('broken by a typo that an assertion caught', () => assert.throws(() => price.rebate(1), RangeError));
describe('with a hook', () => {
  beforeEach(async () => {
    await new Promise((resolve) => setTimeout(resolve, 1));
    price.first([]);
  });
  it('broken by its hook', () => {});
});
"""
FAILS = "it('gives it at 100', () => assert.equal(price.discount(100), 10));\n"
# AVA has no groups, and counts only its own assertions.
AVA_OLD_TESTS = """it('discount > is given on a large order', (t) => t.is(price.discount(500), 10));
it('discount > was already failing', (t) => t.is(price.discount(1), 1));
it.skip('discount > is skipped', () => {});
it.todo('discount > is to do');
"""
AVA_MANY_TESTS = """it('passed', (t) => t.is(price.discount(500), 10));
it('failed on an assertion', (t) => t.is(price.discount(100), 10));
it('failed on a TypeError in the code', () => price.first([]));
it('failed on a ReferenceError in the code', async () => { await null; price.rounded(1); });
it('failed though an assertion caught it', (t) => t.notThrows(() => price.rounded(1)));
it('failed on its own bound', (t) => { t.timeout(50); t.pass(); return price.never(); });
it('timed_out', () => new Promise(() => {}));
it.skip('skipped', (t) => t.fail());
it('broken by a typo', (t) => t.is(discont(100), 10));
it('broken by asserting nothing', () => assert.equal(price.discount(500), 10));
it('broken by a typo that an assertion caught', (t) => t.throws(() => price.rebate(1), { instanceOf: RangeError }));
it.failing('broken by being expected to fail', (t) => t.pass());
"""


@dataclass(frozen=True, kw_only=True)
class Project:
    """A project whose `discount` has a bug, and whose tests time out after a second."""

    runner: str
    script: str
    config: dict[str, str]
    is_module: bool
    imports: str = ""
    old_tests: str = OLD_TESTS
    todo: str = "it.todo('is to do')"
    bounded: str = "it('failed on its own bound', () => price.never(), 50)"

    def load(self, name, path):
        return f"import * as {name} from '{path}';\n" if self.is_module else f"const {name} = require('{path}');\n"

    @property
    def head(self):
        use_assert = "import assert from 'node:assert';\n" if self.is_module else self.load("assert", "node:assert")
        return self.imports + use_assert + self.load("price", "../src/price.js")

    @property
    def files(self):
        scripts = {
            "test": "npm run lint && npm run unit",
            "unit": self.script,
            "lint": "node --check src/price.js",
            "first": "npm run unit && npm run lint",
        }
        manifest = {"name": "shop", "type": "module" if self.is_module else "commonjs", "scripts": scripts}
        return {
            ".gitignore": "node_modules\ncoverage\n",
            "package.json": json.dumps(manifest),
            "src/price.js": PRICE + (f"export {NAMES};\n" if self.is_module else f"module.exports = {NAMES};\n"),
            "src/unparsed.js": "const total = (;\n",
            "src/lost.js": self.load("gone", "./gone.js"),
            "src/uninstalled.js": self.load("gone", "not-installed"),
            "test/price.test.js": self.head + self.old_tests.replace("TODO", self.todo),
            **self.config,
        }


RECORDED_PROJECTS = [
    Project(
        runner="vitest",
        script="vitest run --testTimeout 1000 test",
        config={"vitest.config.ts": "export default { test: { include: ['test/**/*.test.js'] } };\n"},
        is_module=True,
        imports="import { beforeEach, describe, it } from 'vitest';\n",
    ),
    Project(
        runner="jest",
        script="NODE_OPTIONS=--experimental-vm-modules jest --testTimeout 1000 --coverage",
        config={"jest.config.js": "module.exports = { testMatch: ['**/test/*.test.js'] };\n"},
        is_module=False,
    ),
    Project(
        runner="mocha",
        script="c8 --reporter text mocha --timeout 1000",
        config={
            ".mocharc.yml": "spec: test/*.js\nreporter: dot\n",
            "test/_setup.js": "import assert from 'node:assert';\nglobalThis.same = assert.equal;\n",
        },
        is_module=True,
        todo="it('is to do')",
        bounded="it('failed on its own bound', () => price.never()).timeout(50)",
    ),
    Project(
        runner="ava",
        script="ava --timeout 60s 'test/*.test.js'",
        config={},
        is_module=True,
        imports="import it from 'ava';\n",
        old_tests=AVA_OLD_TESTS,
    ),
]
NODE_PROJECT = Project(
    runner="node",
    script="node --test --test-reporter tap test/*.test.js",
    config={},
    is_module=True,
    imports="import { beforeEach, describe, it } from 'node:test';\n",
    bounded="it('failed on its own bound', { timeout: 50 }, () => price.never())",
)


def proofs(project):
    """By name: the test, its outcome, and some words of the reason."""

    def new(code, path="test/edge.test.js"):
        return SingleTest(path, project.head + code)

    def added(code):
        return SingleTest("test/price.test.js", project.head + code, adds=True)

    def loading(path):
        return new(project.load("other", path) + "it('loads', () => assert.ok(other));\n")

    if project.runner == "ava":
        fails = "it('gives it at 100', (t) => t.is(price.discount(100), 10));\n"
        return {
            "many": (new(AVA_MANY_TESTS), "broken", ""),
            "syntax error in the test": (new(fails + "const total = (;\n"), "broken", "SyntaxError"),
            "module that the code lacks": (loading("../src/lost.js"), "failed", "src/lost.js"),
            "hook that fails": (new("it.beforeEach(() => price.first([]));\n" + fails), "broken", "a hook failed"),
            "not collected": (new(fails, "test/_edge.js"), "broken", "does not take this file"),
            "added and failing": (added(fails), "failed", "- 0 + 10"),
            "added and passing": (added(fails.replace("(100)", "(101)")), "passed", ""),
        }

    many = MANY_TESTS.replace("BOUNDED", project.bounded)
    if project.runner == "node":
        # It has no limit for each test, but sees when one waits for nothing.
        many = (
            many.replace("it('timed_out', () => price.never());\n", "")
            + "it('timed_out', () => new Promise(() => {}));"
        )
    each = "for (const total of [100]) it(`gives it at ${total}`, () => assert.equal(price.discount(total), 10));\n"
    cases = {
        "many": (new(many), "broken", ""),
        "syntax error in the code": (loading("../src/unparsed.js"), "failed", "src/unparsed.js"),
        "syntax error in the test": (new(FAILS + "const total = (;\n"), "broken", "own code"),
        "module that the code lacks": (loading("../src/lost.js"), "failed", "src/lost.js"),
        "module that the test lacks": (loading("../src/gone.js"), "broken", "own code"),
        "package that is not installed": (loading("../src/uninstalled.js"), "broken", "not-installed"),
        "added and failing": (added(each), "failed", ""),
        "added and passing": (added("it('is given', () => assert.equal(price.discount(101), 10));\n"), "passed", ""),
    }
    if project.runner in ("vitest", "jest"):
        cases["not collected"] = (new(FAILS, "test/edge.spec.js"), "broken", "does not collect this path")
    if project.runner == "mocha":
        cases["set up by another file"] = (new(FAILS.replace("assert.equal", "same")), "failed", "0 == 10")
    if project.runner in ("mocha", "node"):
        missing = "import { rebate } from '../src/price.js';\n"
        cases["export that the test lacks"] = (new(missing + FAILS), "broken", "own code")
    if project.runner == "node":
        cases["script that fails"] = (new("assert.equal(price.discount(100), 10);\n"), "failed", "0 == 10")
        cases["script that passes"] = (new("assert.equal(price.discount(101), 10);\n"), "passed", "")
        cases["script that exits"] = (new("process.exit(price.discount(100) === 10 ? 0 : 1);\n"), "failed", "status")
        cases["script with a typo"] = (new("assert.equal(discont(100), 10);\n"), "broken", "discont")
    return cases


def commit_project(files, tmp_path):
    root = tmp_path.resolve() / "shop"
    write(root, files)
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-q", "-m", "Start")
    return root


def open_commands(root):
    """What runs commands on the project's last commit; its policy; and that commit's tree."""
    settings = Settings()
    workspace = Workspace(root, "run", settings, partial(SnapshotStore(root).of_tree, sources=Sources()))
    policy = ExecutionPolicy(start=git(root, "rev-parse", "HEAD").strip(), checks={})
    return CommandRunner(workspace, settings), policy, git(root, "rev-parse", "HEAD^{tree}").strip()


async def try_cases(project, root):
    """Asserts how each proof and check ends."""
    commands, policy, tree = open_commands(root)
    wrong = {}
    with closing(commands):
        for name, (test, outcome, words) in proofs(project).items():
            run = await run_single_test(commands, policy, tree, test, seconds=120)
            if (run.runner, run.outcome) != (project.runner, outcome) or words not in run.reason:
                wrong[name] = (run.outcome, run.reason, run.output)
            if name == "many":
                assert len(run.tests) == 12, run
                for result in run.tests:
                    expected = "broken" if "hook" in result.name else result.title.split()[0]
                    if result.outcome != expected:
                        wrong[result.name] = (result.outcome, result.message)
        runs = {}
        for command in ("npm test", "npm run first"):
            result = await commands.run_check(policy, tree, CheckSettings(command=command))
            runs[command] = read_run("npm", command, result)

    assert not wrong, json.dumps(wrong, indent=1)
    group = "test/price.test.js > discount >"
    for run in runs.values():
        assert (run.passed, run.failed) == ([f"{group} is given on a large order"], [f"{group} was already failing"])
        assert run.skipped == [f"{group} is skipped", f"{group} is to do"]
    # In the second, the failure keeps the linter from running.
    assert [run.whole for run in runs.values()] == [True, False]
