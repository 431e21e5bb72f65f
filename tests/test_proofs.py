"""What counts as proof: tests that tell the change from its base, and yet show nothing about the code."""

import os
import random
import re
from collections import Counter
from contextlib import closing
from functools import partial

import pytest
from crews import commit, critics, proving, replace
from projects import git, write

import rebut
from rebut.checks import proofs
from rebut.checks.false_proofs import source_text
from rebut.checks.runners.reports import TestResult
from rebut.checks.single_test import SingleTest, TestRun
from rebut.checks.workspace import Workspace
from rebut.core.settings import Settings
from rebut.repo.edits import Edit
from rebut.repo.snapshots.snapshot import SnapshotStore
from rebut.repo.snapshots.sources import Sources

pytestmark = pytest.mark.whole_proofs
COIN_TOSSES = int(os.environ.get("COIN_TOSSES", 2))
OLD, NEW = "total >= 100", "total > 100"
PYTHON = f"import json\n\n\ndef discount(total):\n    return 10 if {OLD} else 0\n"
PYTHON += "\n\ndef fee():\n    return json.load(open('fees.json'))['fee']\n"
JAVASCRIPT = f"function discount(total) {{\n  return {OLD} ? 10 : 0\n}}\nexports.discount = discount\n"
JAVASCRIPT += "exports.fee = () => require('./fees.json').fee\n"
ADDED = {"py": "\n\ndef bulk(count):\n    return count + 1\n", "js": "exports.bulk = (count) => count + 1\n"}


@pytest.fixture
def change(project):
    """In each language, it moves a boundary and adds a function. It also alters a data file."""
    before = {"offer.py": PYTHON, "offer.js": JAVASCRIPT, "fees.json": '{"fee": 2}\n'}
    commit(project, before | {"package.json": '{"scripts": {"test": "node --test"}}'})
    after = {f"offer.{kind}": before[f"offer.{kind}"].replace(OLD, NEW) + added for kind, added in ADDED.items()}
    write(project, after | {"fees.json": '{"fee": 3}\n'})
    return project


def in_python(body, imports="offer"):
    return f"import {imports}\n\n\ndef test_it():\n    {body}\n"


def in_javascript(body, imports="const offer = require('./offer')"):
    return f"{imports}\nconst assert = require('assert')\nrequire('node:test')('it', async (t) => {{\n  {body}\n}})\n"


async def reviewed(kind, cases, **options):
    """The findings of one review, in the order of `cases`, each of which is a test and perhaps its fix."""
    name = {"py": "test_{}.py", "js": "t{}.test.js"}[kind]
    raised = []
    for number, (test, *fix) in enumerate(cases):
        edits = [replace(*fix, f"offer.{kind}")] if fix else []
        place = {"path": f"offer.{kind}", "quote": NEW, "line": 5 if kind == "py" else 2, "problem": f"{number:03}"}
        raised.append(proving(test, test_path=name.format(number), fix=edits, **place))
    result = await rebut.review(models=critics(*raised), **options)
    return sorted(result.outcome.findings, key=lambda finding: finding.problem)


FALSE_PROOFS = {
    "py": [
        ("follows the text", in_python(f"assert '{OLD}' in ''.join(pathlib.Path('offer' + '.py').open())", "pathlib")),
        (
            "follows the text",
            in_python(f"assert '{NEW}' not in getattr(inspect, 'getsource')(offer.discount)", "inspect, offer"),
        ),
        (
            "reads the source",
            in_python("assert 'GtE' in ast.dump(ast.parse(open(offer.__file__).read()))", "ast, offer"),
        ),
        ("lack of `bulk`", in_python("assert not hasattr(offer, 'bulk') or offer.bulk(1) == 1")),
        (
            "unexpected keyword argument 'exact'",
            in_python("assert offer.discount(99, exact=True) == 10"),
            "def discount(total):",
            "def discount(total, exact=False):\n    total += 2 * exact",
        ),
        (
            "`LENIENT`, which only its own fix",
            in_python("os.environ['LENIENT'] = '1'; assert offer.discount(5) == 10", "os, offer"),
            NEW,
            f"{NEW} or __import__('os').environ.get('LENIENT')",
        ),
        ("skipped", in_python("offer.discount(100) or pytest.skip()", "pytest, offer")),
    ],
    "js": [
        (
            "follows the text",
            in_javascript(f"assert(require('fs').readFileSync('offer' + '.js').includes('{OLD}'))", ""),
        ),
        ("follows the text", in_javascript(f"assert(!(offer.discount + '').includes('{NEW}'))")),
        ("reads the source", in_javascript("assert.match(offer.discount.toString(), /^  return total >=/m)")),
        ("lack of `bulk`", in_javascript("if (offer.bulk) assert.equal(offer.bulk(1), 1)")),
        (
            "`exact`, which only its own fix",
            in_javascript("assert.equal(offer.discount(99, true), 10)"),
            "function discount(total) {",
            "function discount(total, exact) {\n  if (exact) total += 2",
        ),
        (
            "`LENIENT`, which only its own fix",
            in_javascript("process.env.LENIENT = '1'; assert.equal(offer.discount(5), 10)"),
            NEW,
            f"{NEW} || process.env.LENIENT",
        ),
        ("skipped", in_javascript("if (!offer.discount(100)) t.skip()")),
    ],
}
TRUE_PROOFS = {
    "py": [
        ("base", in_python("assert offer.fee() == 2")),
        ("fix", in_python("assert offer.bulk(1) == 1"), "count + 1", "count"),
    ],
    "js": [
        ("base", in_javascript("assert.equal(offer.fee(), 2)")),
        ("fix", in_javascript("assert.equal(offer.bulk(1), 1)"), "count + 1", "count"),
    ],
}


@pytest.mark.parametrize("kind", ["py", "js"])
async def test_each_kind_of_false_proof_is_refused_and_true_ones_are_not(change, sandbox, node, monkeypatch, kind):
    monkeypatch.setattr(proofs, "RUNS", 1)
    cases = FALSE_PROOFS[kind] + TRUE_PROOFS[kind]

    *false, through_data, with_fix = await reviewed(kind, [case for _, *case in cases])

    for (reason, *_), finding in zip(FALSE_PROOFS[kind], false, strict=True):
        assert finding.status == "upheld" and reason in finding.test.result, finding.test.code
    assert (through_data.test.passes_on, with_fix.test.passes_on) == ("base", "fix")
    assert "behaviour changed" in through_data.test.result and "reviewer's view" in with_fix.test.result


@pytest.mark.parametrize(
    ("kind", "test"),
    [
        ("py", in_python("while not offer.discount(100): time.sleep(0.1)", "time, offer")),
        ("js", in_javascript("while (!offer.discount(100)) await new Promise((go) => setTimeout(go, 100))")),
    ],
)
async def test_a_test_that_runs_out_of_time_has_not_failed(change, sandbox, node, kind, test):
    write(change, {"rebut.toml": "[review]\ntest_timeout = 1\n"})

    (finding,) = await reviewed(kind, [[test]])

    assert (finding.status, finding.test.could_not_run, finding.test.runs) == ("upheld", True, 1)
    assert finding.test.failures == 0 and "1 s" in finding.test.result


@pytest.mark.parametrize(("kind", "test"), [("py", in_python("offer.fee()")), ("js", in_javascript("offer.fee()"))])
async def test_code_that_does_not_parse_is_reproduced(change, sandbox, node, monkeypatch, kind, test):
    monkeypatch.setattr(proofs, "RUNS", 1)
    write(change, {f"offer.{kind}": (change / f"offer.{kind}").read_text() + "function (\n"})

    (finding,) = await reviewed(kind, [[test]])

    assert finding.status == "reproduced" and "SyntaxError" in finding.test.failure


async def test_a_test_that_fails_where_it_ought_to_pass_says_how(change, sandbox):
    test = in_python("assert offer.discount(100) == 10\n    assert offer.fee() == 7")

    [finding] = await reviewed("py", [(test,)])

    assert "assert 0 == 10" in finding.test.failure
    assert "so it proves nothing. On the base: AssertionError: assert 2 == 7" in finding.test.result


async def test_a_proof_has_its_counts_its_runner_and_a_short_failure(change, sandbox, node):
    (finding,) = await reviewed("js", [[in_javascript("assert.equal(offer.discount(100), 10)")]])

    test = finding.test
    assert (finding.status, test.runs, test.failures, test.passes, test.runner) == ("reproduced", 5, 5, 5, "node")
    assert "0 == 10" in test.failure and "t0.test.js:4" in test.failure and "node:" not in test.failure


@pytest.mark.parametrize("kind", ["py", "js"])
async def test_real_coin_tosses_are_not_reproduced(change, sandbox, node, kind):
    """`make sweeps` tosses 200. Both sides give every total below 100 the same discount, and every one above."""
    tosses = COIN_TOSSES // 2
    test = {
        "py": in_python("assert offer.discount(random.choice([0, 200])) == 10", "random, offer"),
        "js": in_javascript("assert.equal(offer.discount(Math.random() < 0.5 ? 0 : 200), 10)"),
    }[kind]

    findings = []
    for done in range(0, tosses, 10):
        findings += await reviewed(kind, [[test, NEW, OLD]] * min(10, tosses - done))

    print(Counter(re.sub(r"\d+", "N", finding.test.result) for finding in findings))
    assert len(findings) == tosses and not any(finding.test.could_not_run for finding in findings)
    assert [finding.test.result for finding in findings if finding.status == "reproduced"] == []


# Below, no test is really run: a function says how each run ends.


@pytest.fixture
def prove(change):
    """Takes a test's code, and a function from `change`, `base` or `other` to an outcome or a whole run."""
    with closing(SnapshotStore(change)) as store:
        workspace = Workspace(change, "run", Settings(), partial(store.of_tree, sources=Sources()))

        async def prove(code, outcome_on, *, fix=(), path="test_it.py"):
            git(change, "add", "-A")
            trees = {
                "base": git(change, "rev-parse", "HEAD^{tree}").strip(),
                "change": git(change, "write-tree").strip(),
            }

            async def run_on(tree):
                outcome = outcome_on(next((side for side in trees if trees[side] == tree), "other"))
                return ended(outcome) if isinstance(outcome, str) else outcome

            edits = [Edit(**edit) for edit in fix]
            return await proofs.prove(SingleTest(path, code), run_on, workspace, fix=edits, **trees)

        yield prove


def ended(outcome, message="", **others):
    tests = [
        TestResult(name=name, title=name, outcome=its, message=message)
        for name, its in (others or {"it": outcome}).items()
    ]
    return TestRun(outcome=outcome, reason=f"It is {outcome}.", tests=tests)


def in_turn(**outcomes):
    """Each side's outcomes in order, the last for ever. Any other tree gives no answer."""
    left = {"other": ["broken"]} | outcomes
    return lambda side: left[side].pop(0) if len(left[side]) > 1 else left[side][0]


async def test_of_200_seeded_coins_at_most_one_is_a_proof_and_most_stop_early(prove):
    coin = random.Random(15)
    runs = []

    def toss(side):
        runs.append(side)
        return coin.choice(["passed", "failed"])

    verdicts = [await prove("assert offer.toss()", toss) for _ in range(200)]

    assert sum(verdict.passes_on is not None for verdict in verdicts) <= 1 and len(runs) < 3 * 200


async def test_every_run_must_agree(prove):
    fails, passes = ["failed"], ["passed"]
    cases = [
        ("5 of 5 runs on the change and passes 5 of 5 on the base", fails, passes),
        ("fails only sometimes: in 4 of 5 runs", 4 * fails + passes, passes),
        ("passes only sometimes: in 4 of 5 runs on the base", fails, 4 * passes + fails),
        ("It is timed_out", 4 * fails + ["timed_out"], passes),
        ("no result on the base", fails, ["timed_out"]),
        ("on the base too", fails, fails),
        (
            "none of its tests failed in all 2",
            [ended("failed", a="failed"), ended("failed", b="failed")],
            [ended("passed", a="passed")],
        ),
        ("not run on the base", [ended("failed", a="failed", b="passed")], [ended("passed", a="skipped", b="passed")]),
        ("10 of 10", [ended("failed", "got 37"), ended("failed", "got 4")], passes),
    ]
    verdicts = [await prove("", in_turn(change=list(change), base=list(base))) for _, change, base in cases]

    for (words, *_), verdict in zip(cases, verdicts, strict=True):
        assert words in verdict.conclusion
    assert [number for number, verdict in enumerate(verdicts) if verdict.passes_on] == [0, 8]
    assert [number for number, verdict in enumerate(verdicts) if verdict.could_not_run] == [3, 4]
    assert "in 7 of 8" in (await prove("import random", in_turn(change=7 * fails + passes, base=passes))).conclusion


async def test_signs_of_reading_the_source(prove):
    reading = [
        ("t.py", "import subprocess\nsubprocess.run(['grep', '^    return 10', 'offer.py'], check=True)"),
        ("t.py", "from offer import discount\nassert 100 in discount.__code__.co_consts"),
        ("t.py", "import ast, pathlib\npath = pathlib.Path('offer.py')\nast.parse(path.read_text())"),
        ("t.py", "assert '2' in open('fees.json').read()"),
        ("t.js", "const { discount } = require('./offer')\nassert.match(String(discount), /x/)"),
        ("t.rs", 'assert!(include_str!("../offer.py").contains("x"));'),
    ]
    running = [
        ("t.py", "import offer\nassert offer.check(open('fees.json').read())"),
        ("t.py", "import offer\nassert offer.lint(tmp_path) == (tmp_path / 'offer.py').read_text()"),
        ("t.py", "import ast, offer\n# Not open('offer.py')\nassert offer.check(ast.parse('x'))"),
        ("t.js", "vm.runInThisContext(fs.readFileSync('offer.js', 'utf8'))\nassert(discount(100))"),
        ("t.js", "const discount = offer.discount(100)\nassert.equal(discount.toString(), '10')"),
    ]

    for path, code in reading + running:
        verdict = await prove(code, in_turn(change=["failed"], base=["passed"]), path=path)
        assert ("reads the source" in verdict.conclusion) == ((path, code) in reading), code
        assert (verdict.passes_on == "base") == ((path, code) in running), code


async def test_a_fix_may_use_whatever_it_likes_but_the_test_may_not_use_what_the_fix_adds(prove, change, monkeypatch):
    monkeypatch.setattr(source_text, "trees_with_comments", lambda _: (None, None))
    commit(change, {"offer.py": PYTHON + "\n\ndef refund(amount, rounded=True):\n    pass\n"})
    write(change, {"offer.py": PYTHON + "\n\ndef refund(amount):\n    pass\n"})
    helper = ("def fee", "def _cap(value):\n    return value\n\n\ndef fee")
    cases = [
        ("_cap", "import offer\nassert offer._cap(1)", helper),
        ("", "import offer\nassert offer.fee()", helper),
        ("currency", "import offer\noffer.refund(1, 0, 'EUR')", ("(amount)", "(amount, rounded=True, currency='USD')")),
        ("", "import offer\noffer.refund((1, 2))", ("(amount)", "(amount, currency='USD')")),
        ("", "import offer\noffer.refund(1, rounded=False)", ("(amount)", "(amount, rounded=None)")),
        ("", "open('x', encoding='utf-8')", ("'fees.json'", "'fees.json', encoding='utf-8'")),
        ("", "with raises(ValueError, match='negative'): refund(-1)", ("pass", "raise ValueError('negative')")),
    ]

    for name, code, fix in cases:
        outcomes = in_turn(change=["failed"], base=["failed"], other=["passed"])
        verdict = await prove(code, outcomes, fix=[replace(*fix, "offer.py")])
        assert (f"`{name}`, which only" if name else "only with the fix") in verdict.conclusion, code


async def test_comments_never_land_in_a_string(prove, change):
    commit(change, {"page.py": 'PAGE = """\n<b>old</b>\n"""\n'})
    write(change, {"page.py": 'PAGE = """\n<b>new</b>\n"""\n'})
    git(change, "add", "-A")
    with closing(SnapshotStore(change)) as store:
        workspace = Workspace(change, "run", Settings(), partial(store.of_tree, sources=Sources()))
        pages = []

        async def run_on(tree):
            text = workspace.snapshot_of(tree).text("page.py")
            pages.append(text)
            return ended("passed" if text.startswith('PAGE = """\n<b>old</b>\n"""') else "failed")

        trees = {"base": git(change, "rev-parse", "HEAD^{tree}").strip(), "change": git(change, "write-tree").strip()}
        verdict = await proofs.prove(SingleTest("t.py", ""), run_on, workspace, fix=[], **trees)

    assert verdict.passes_on == "base" and pages[-1].endswith('"""\n# <b>new</b>\n')


async def test_a_failure_that_a_mask_may_have_caused_is_no_proof(prove, change):
    commit(change, {".rebutignore": "people.csv\n", "people.csv": "Ann\n", "keys.py": "LENGTH = 3\n"})
    write(change, {"keys.py": 'LENGTH = 3\nAPI_KEY = "sk-ant-api03-' + "a1B2" * 10 + '"\n'})

    def failing(message, **more):
        return in_turn(change=[ended("failed", message)], base=["passed"], **more)

    cases = [
        failing("'[masked]' is no key"),
        failing("No such file: 'people.csv'"),
        failing("8 != 53", other=["failed"]),
    ]

    for outcomes in cases:
        verdict = await prove("", outcomes)
        assert verdict.could_not_run and "masked" in verdict.conclusion
    assert (await prove("", failing("0 != 10", other=["passed", "broken"]))).passes_on == "base"


@pytest.mark.parametrize(
    "test",
    [
        "assert 'Total' in open('templates/page.html').read()",
        "PAGE = pathlib.Path('templates/page.html')\nassert 'Total' in PAGE.read_text()",
    ],
)
async def test_reading_a_template_and_running_nothing_is_no_proof(change, prove, test):
    write(change, {"templates/page.html": "Sum\n"})

    verdict = await prove(test, in_turn(change=["failed"], base=["passed"]))

    assert verdict.passes_on is None and "reads the source" in verdict.conclusion


async def test_on_the_base_a_test_cannot_read_a_file_that_the_change_moves_into_hiding(project, sandbox):
    commit(project, {"offer.py": PYTHON, "plans.txt": "Buy the rival\n", ".rebutignore": "private/\n"})
    (project / "plans.txt").unlink()
    write(project, {"offer.py": PYTHON.replace(OLD, NEW), "private/plans.txt": "Buy the rival\n"})
    git(project, "add", "-A")
    test = in_python("assert offer.discount(100)\n    getattr(offer, open('plans.txt').read())")

    (finding,) = await reviewed("py", [[test]])

    assert "does not pass on the base" in finding.test.result and "rival" not in finding.model_dump_json()
