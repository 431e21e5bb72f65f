"""Vitest, Jest, Mocha, AVA and node:test, and npm and pnpm workspaces, run by the real tools.

With RECORD=1, what the runners write for javascript_cases.py is stored for the ordinary suite.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
from javascript_cases import RECORDED_PROJECTS, RECORDINGS, commit_project, try_cases
from projects import write

from rebut.checks.jobs import JobStarter
from stacks.harness import Stack, check_stack, shell, tool

pytestmark = [pytest.mark.stacks, pytest.mark.usefixtures("sandbox")]

RECORD = bool(os.environ.get("RECORD"))
RECORDED_OUTPUT_CHARS = 500
IGNORED = {".gitignore": "node_modules\ncoverage\n"}
BUG = {"sound": "total >= 100", "buggy": "total > 100"}
MODULE = "export function discount(total) {\n  return total >= 100 ? 10 : 0;\n}\n"
TYPED = MODULE.replace("(total)", "(total: number): number")
VITEST = """import { expect, test } from 'vitest';
import { discount } from '%s';

test('gives it at %d', () => expect(discount(%d)).toBe(10));
"""
GLOBALS = "import { discount } from '../src/price.js';\n\nit('gives it at %d', () => expect(discount(%d)).toBe(10));\n"
MOCHA = "const { discount } = require('..');\n\nit('gives it at %d', () => same(discount(%d), 10));\n"
AVA = """import test from 'ava';
import { discount } from './index.js';

test('gives it at %d', (t) => t.is(discount(%d), 10));
"""
NODE = """import assert from 'node:assert';
import test from 'node:test';
import { discount } from '%s';

test('gives it at %d', () => assert.equal(discount(%d), 10));
"""


def manifest(script, **fields):
    return json.dumps({"name": "shop", "version": "1.0.0", "type": "module", "scripts": {"test": script}, **fields})


def install(name, root):
    """As `npm install` would leave it."""
    shutil.copytree(tool(name) / "node_modules", root / "node_modules", symlinks=True)


def install_npm_workspace(root):
    install("vitest", root)
    (root / "node_modules/@shop").mkdir()
    for name in ("price", "till"):
        (root / "node_modules/@shop" / name).symlink_to(f"../../packages/{name}")


def install_pnpm_workspace(root):
    """Corepack's cache is filled as its download would, and its own `pnpm` is the one on the PATH."""
    cached = Path.home() / ".cache/node/corepack/v1/pnpm/10.34.10"
    shutil.copytree(tool("pnpm") / "node_modules/pnpm", cached)
    record = {"locator": {"name": "pnpm", "reference": "10.34.10"}, "bin": {"pnpm": "./bin/pnpm.cjs"}, "hash": "sha1.0"}
    (cached / ".corepack").write_text(json.dumps(record))
    shell(f"corepack enable pnpm --install-directory {root.parent / 'tools'}", root)
    shell("COREPACK_ENABLE_NETWORK=0 pnpm install --offline", root)


STACKS = [
    Stack(
        name="TypeScript with Vitest",
        runner="vitest",
        files={
            **IGNORED,
            "package.json": manifest("vitest"),
            "vitest.config.ts": "export default { resolve: { alias: { '@': `${import.meta.dirname}/src` } } };\n",
            "src/price.ts": TYPED,
            "src/price.test.ts": VITEST % ("@/price", 500, 500),
        },
        path="src/price.ts",
        **BUG,
        test_path="src/edge.test.ts",
        test=VITEST % ("@/price", 100, 100),
        version="node_modules/.bin/vitest --version | cut -d ' ' -f 1",
        programs=["node"],
        prepare=lambda root: install("vitest3", root),
    ),
    Stack(
        name="ES modules with Jest",
        runner="jest",
        files={
            **IGNORED,
            "package.json": manifest("NODE_OPTIONS=--experimental-vm-modules jest", jest={"transform": {}}),
            "src/price.js": MODULE,
            "__tests__/price.js": GLOBALS % (500, 500),
        },
        path="src/price.js",
        **BUG,
        test_path="__tests__/edge.js",
        test=GLOBALS % (100, 100),
        version="echo jest $(node_modules/.bin/jest --version)",
        programs=["node"],
        prepare=lambda root: install("jest", root),
    ),
    Stack(
        name="CommonJS with Mocha and c8",
        runner="mocha",
        files={
            **IGNORED,
            "package.json": manifest("node --check index.js && c8 mocha --require support/env.js", type="commonjs"),
            "index.js": MODULE.replace("export function discount", "exports.discount = function "),
            "support/env.js": "global.same = require('node:assert').equal;\n",
            "test/price.js": MOCHA % (500, 500),
        },
        path="index.js",
        **BUG,
        test_path="test/edge.js",
        test=MOCHA % (100, 100),
        version="echo mocha $(node_modules/.bin/mocha --version)",
        programs=["node"],
        prepare=lambda root: install("mocha", root),
    ),
    Stack(
        name="AVA",
        runner="ava",
        files={**IGNORED, "package.json": manifest("ava"), "index.js": MODULE, "test.js": AVA % (500, 500)},
        path="index.js",
        **BUG,
        test_path="edge.test.js",
        test=AVA % (100, 100),
        version="echo ava $(node_modules/.bin/ava --version)",
        programs=["node"],
        prepare=lambda root: install("ava", root),
    ),
    Stack(
        name="node:test",
        runner="node",
        files={
            "package.json": manifest("node --test"),
            "src/price.js": MODULE,
            "test/price.test.js": NODE % ("../src/price.js", 500, 500),
        },
        path="src/price.js",
        **BUG,
        test_path="test/edge.test.js",
        test=NODE % ("../src/price.js", 100, 100),
        version="echo node $(node --version)",
        programs=["node"],
    ),
    Stack(
        name="npm workspace",
        runner="vitest",
        files={
            **IGNORED,
            "package.json": manifest("npm test --workspaces --if-present", workspaces=["packages/*"]),
            "packages/price/package.json": json.dumps({"name": "@shop/price", "type": "module", "main": "index.ts"}),
            "packages/price/index.ts": TYPED,
            "packages/till/package.json": manifest("vitest run", name="@shop/till"),
            "packages/till/price.test.ts": VITEST % ("@shop/price", 500, 500),
        },
        path="packages/price/index.ts",
        **BUG,
        test_path="packages/till/edge.test.ts",
        test=VITEST % ("@shop/price", 100, 100),
        version="echo npm $(npm --version)",
        programs=["node"],
        prepare=install_npm_workspace,
    ),
    Stack(
        name="pnpm workspace, through Corepack",
        runner="node",
        files={
            **IGNORED,
            "package.json": manifest("pnpm -r test", packageManager="pnpm@10.34.10"),
            "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
            "vendor/same/package.json": json.dumps({"name": "same", "version": "1.0.0"}),
            "vendor/same/index.js": "module.exports = require('node:assert');\n",
            "packages/price/package.json": json.dumps({"name": "@shop/price", "type": "module", "main": "index.js"}),
            "packages/price/index.js": MODULE,
            "packages/till/package.json": manifest(
                "node --test",
                name="@shop/till",
                dependencies={"@shop/price": "workspace:*", "same": "file:../../vendor/same"},
            ),
            "packages/till/price.test.js": NODE.replace("node:assert", "same") % ("@shop/price", 500, 500),
        },
        path="packages/price/index.js",
        **BUG,
        test_path="packages/till/edge.test.js",
        test=NODE.replace("node:assert", "same") % ("@shop/price", 100, 100),
        version="echo pnpm $(pnpm --version)",
        programs=["node"],
        prepare=install_pnpm_workspace,
    ),
]


@pytest.mark.parametrize("stack", STACKS, ids=lambda stack: stack.name)
async def test_a_bug_is_reproduced_and_its_mending_stamped(stack, tmp_path, monkeypatch, record_property):
    _, team = await check_stack(stack, tmp_path, monkeypatch, record_property)

    assert [check.tests_passed for check in team.checks] == [2]


@pytest.mark.parametrize("case", RECORDED_PROJECTS, ids=lambda case: case.runner)
async def test_proofs_and_checks_end_as_they_should(case, node, tmp_path, monkeypatch):
    root = commit_project(case.files, tmp_path)
    install(case.runner, root)
    results = []
    run_job = JobStarter.run

    async def recording(*arguments, **options):
        result = await run_job(*arguments, **options)
        reports = {name: data.decode() for name, data in result.reports.items()}
        results.append({"code": result.code, "output": result.output[:RECORDED_OUTPUT_CHARS], "reports": reports})
        return result

    monkeypatch.setattr(JobStarter, "run", recording)
    try:
        await try_cases(case, root)
    finally:
        if RECORD:
            write(RECORDINGS, {f"{case.runner}.json": json.dumps(results, indent=1, ensure_ascii=False) + "\n"})
