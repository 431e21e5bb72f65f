"""Finding a JavaScript project's runner, and reading what it reports."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest
from javascript_cases import NODE_PROJECT, RECORDED_PROJECTS, RECORDINGS, commit_project, open_commands, try_cases
from projects import write

from rebut.checks.commands import CommandRunner
from rebut.checks.detection import detect_checks
from rebut.checks.guides import guide_for, runners_for
from rebut.checks.results import read_run
from rebut.checks.runners.base import PlacedTest, TestCommand
from rebut.checks.runners.npm import Npm
from rebut.core.settings import CheckSettings
from rebut.sandbox.job import JobResult

TEST = "it('adds', () => {});"


def snapshot(files):
    texts = {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()}
    return SimpleNamespace(
        files=texts,
        text=lambda path: texts.get(path, ""),
        texts=lambda paths: {path: texts[path] for path in paths},
        lines=lambda path: texts[path].splitlines(),
    )


def scripts(test, **others):
    return {"scripts": {"test": test, **others}}


def proof_command(files, path="a.test.js", code=TEST):
    """The folder and the command, from the first runner that takes the test."""
    project = snapshot(files)
    for runner, folder in runners_for(project, path):
        if found := runner.single_test_command(PlacedTest(project=project, folder=folder, path=path, code=code)):
            return found.folder, found.command.partition(" && ")[2]
    return None


@pytest.mark.parametrize("case", RECORDED_PROJECTS, ids=lambda case: case.runner)
async def test_recorded_proofs_and_checks_end_as_they_should(case, tmp_path, monkeypatch):
    recorded = json.loads((RECORDINGS / f"{case.runner}.json").read_text("utf-8"))

    async def replay(*_, **__):
        result = recorded.pop(0)
        reports = {name: text.encode() for name, text in result["reports"].items()}
        return JobResult(result["code"], result["output"], reports=reports)

    monkeypatch.setattr(CommandRunner, "run_masked", replay)
    monkeypatch.setattr(CommandRunner, "run_check", replay)

    await try_cases(case, commit_project(case.files, tmp_path))

    assert recorded == []


async def test_node_proofs_and_checks_end_as_they_should(sandbox, node, tmp_path):
    await try_cases(NODE_PROJECT, commit_project(NODE_PROJECT.files, tmp_path))


async def test_a_check_reports_only_its_own_tests_and_sees_corepack_but_no_token(sandbox, node, tmp_path):
    home = tmp_path / "home"
    write(home, {".npmrc": "_authToken=plum", ".cache/node/corepack/v1/pnpm": "cached-pnpm"})
    outer = """const test = require('node:test');
    test('starts a runner', () => require('child_process').spawnSync('node', ['inner.js']));
    test('has its own options', () => require('assert').equal(process.env.NODE_OPTIONS, '--no-warnings'));"""
    files = {
        "package.json": json.dumps(scripts("NODE_OPTIONS=--no-warnings node outer.js")),
        "outer.js": outer,
        "inner.js": "require('node:test')('inner', () => { throw 1; });",
    }
    commands, policy, tree = open_commands(commit_project(files, tmp_path))
    command = "/bin/cat ~/.npmrc $COREPACK_HOME/v1/pnpm; npm test"

    with closing(commands):
        run = read_run("npm", command, await commands.run_check(policy, tree, CheckSettings(command=command)))

    assert (run.passed, run.failed) == (["outer.js > starts a runner", "outer.js > has its own options"], [])
    assert "cached-pnpm" in run.output
    assert ".npmrc: No such file" in run.output


@pytest.mark.parametrize(
    ("manifest", "command"),
    [
        (scripts("vitest"), "vitest run ./a.test.js --coverage.enabled=false"),
        (
            scripts("eslint --env mocha . && npx vitest run --coverage --dom src -c 'my config.ts' --bail 1"),
            "vitest run ./a.test.js --dom -c 'my config.ts' --coverage.enabled=false",
        ),
        (
            scripts("node --experimental-vm-modules node_modules/jest/bin/jest.js --projects a b --watch"),
            "node --experimental-vm-modules node_modules/jest/bin/jest.js ./a.test.js --projects a b"
            " --runTestsByPath --coverage=false",
        ),
        (
            scripts("nyc -r lcov npm run unit -- -r b", unit="cross-env TZ=UTC mocha -r a", pretest="tsc -p ."),
            "tsc -p . && cross-env TZ=UTC mocha -r a -r b --no-bail --no-parallel --exit ./a.test.js",
        ),
        (
            scripts("run-s lint test:*", **{"test:e2e": "mocha e2e", "test:unit": "c8 --100 mocha unit"}),
            "mocha unit --no-bail --no-parallel --exit ./a.test.js",
        ),
        (
            scripts("c8 node --import tsx --test --test-reporter spec 'test/**/*.ts'"),
            "node --import tsx --test ./a.test.js",
        ),
        ({"jest": {}, "devDependencies": {"mocha": "1"}}, "jest ./a.test.js --runTestsByPath --coverage=false"),
        (scripts("xo && c8 ava -s --match 'a*' test/*.js && tsd"), "ava ./a.test.js -s --no-fail-fast"),
        (scripts("tape") | {"devDependencies": {"jest": "1", "tsx": "1"}}, "tsx --test ./a.test.js"),
        (scripts("npm run again", again="npm test"), "node --test ./a.test.js"),
        ({"scripts": ["jest"], "dependencies": 3}, "node --test ./a.test.js"),
        ("{", "node --test ./a.test.js"),
    ],
)
def test_a_proof_is_run_as_the_projects_script_runs_its_tests(manifest, command):
    assert proof_command({"package.json": manifest}) == ("", command)


def test_the_nearest_package_that_names_a_runner_decides():
    files = {"package.json": scripts("jest"), "lib/package.json": {}, "web/package.json": {}, "web/.mocharc.yml": ""}

    assert [guide_for(snapshot(files), f"{folder}/a.ts").runner for folder in ("lib", "web")] == ["jest", "mocha"]
    assert proof_command(files, "lib/a.test.js") == ("", "jest ./lib/a.test.js --runTestsByPath --coverage=false")
    assert proof_command(files, "web/a.test.js")[0] == "web"


@pytest.mark.parametrize("code", ["require('assert').ok(/a/.test('b'));", f"import it from 'node:test';\n{TEST}"])
def test_a_script_or_a_test_for_node_goes_to_node_in_any_project(code):
    assert proof_command({"package.json": scripts("jest")}, code=code) == ("", "node --test ./a.test.js")


def test_the_guide_says_that_an_unknown_runner_is_not_used():
    guide = guide_for(snapshot({"package.json": scripts("nyc tape 'test/**/*.js'")}), "lib/a.js")

    assert guide.runner == "node"
    assert guide.advice.startswith("The results of tape, this project's runner, cannot be read. Write a test with")


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"package.json": scripts("jest"), "yarn.lock": ""}, {"": "yarn test"}),
        ({"package.json": scripts("pnpm -r test"), "a/package.json": scripts("jest")}, {"": "npm test"}),
        ({"package.json": {"packageManager": "pnpm@9"}, "a/package.json": scripts("jest")}, {"a": "pnpm test"}),
        ({"package.json": scripts("jest"), "web/package.json": scripts("vitest")}, {"": "npm test", "web": "npm test"}),
        ({"package.json": {"scripts": {"test:unit": "vitest"}}, "a.test.ts": ""}, {"": "npm run test:unit"}),
        ({"package.json": {"devDependencies": {"vitest": "4"}}, "a.test.ts": ""}, {"": "vitest run"}),
        ({"package.json": {"devDependencies": {"vitest": "4"}}}, {}),
    ],
)
def test_checks_are_detected_with_the_projects_package_manager(files, checks):
    assert {check.folder or "": check.command for check in detect_checks(snapshot(files)).values()} == checks


@pytest.mark.parametrize(
    ("manifest", "is_complete"),
    [
        (scripts("eslint . && c8 jest", pretest="tsc"), True),
        (scripts("jest", posttest="eslint ."), False),
        (scripts("jest a && jest b"), False),
        (scripts("eslint .; jest"), False),
        (scripts("npm test --workspaces"), False),
    ],
)
def test_a_failing_runners_report_is_whole_only_if_nothing_else_could_fail(manifest, is_complete):
    check = Npm().ask_for_report(snapshot({"package.json": manifest}), TestCommand(command="npm test"))
    entry = {"kind": "test", "file": "a.js", "titles": ["adds"], "status": "failed", "errors": []}
    report = json.dumps({"entries": [entry], "complete": True}).encode()
    result = JobResult(1, "> jest", reports={f"{check.variables['REBUT_JS_REPORT']}-jest-1.json": report})

    assert read_run("npm", "npm test", result).whole == is_complete
