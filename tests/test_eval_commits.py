"""Rebut's review against a lone agent's, on commits of a real repository."""

import json
import re
import runpy
from pathlib import Path

import pytest
from crews import FIX, PROOF, TILL, calling, commit, finding, proving, refuting, submitting
from projects import git
from test_eval import CHOICE, REPAIR, cases, pick
from typer.testing import CliRunner

import rebut
from rebut.cli.app import app
from rebut.evals.commits.models import FOUND, CommitAttempt, CommitCase, MarkedFinding, describe_test
from rebut.evals.commits.rules import compare_on_commits
from rebut.evals.methods import Spent
from rebut.testing import ScriptedSeat

WITH_TOOLS = rebut.Traits(tools=True)
CORRECT = TILL["till.py"].replace("[1:]", "")
LATER_TEST = "from till import total\n\n\ndef test_written_later():\n    assert total([40, 2]) == 42\n"
LOST = {"path": "till.py", "line": 5, "problem": "The first price is lost.", "severity": "critical"}


@pytest.fixture
def history(sandbox, project):
    """A commit that brings a bug in, and its fix as a control."""
    hashes = []
    for files, message in [
        ({"till.py": CORRECT, "test_count.py": "def test_nothing():\n    assert 1\n"}, "Add a till"),
        ({"till.py": TILL["till.py"]}, "Tidy the sum"),
        ({"till.py": CORRECT, "test_later.py": LATER_TEST}, "Stop dropping a price"),
    ]:
        commit(project, files, message)
        hashes.append(git(project, "rev-parse", "HEAD").strip())
    base, buggy, fix = hashes
    bug = {"fix": fix, "test_files": ["test_later.py"], "tests": ["test_later.py::test_written_later"]}
    return cases(
        {"kind": "commit", "id": "buggy", "commit": buggy, "base": base, "bug": bug},
        {"kind": "commit", "id": "control", "commit": fix, "base": buggy, "bug": None},
        {"kind": "commit", "id": "elsewhere", "commit": "a" * 40, "base": base},
    )


def costing(tokens, answer):
    return lambda request: rebut.Reply(text=json.dumps(answer(request)), input_tokens=tokens, output_tokens=10)


def grading(request):
    verdicts = {"first price": "the_bug", "negative": "wrong"}
    grades = {}
    for number, problem in re.findall(r"finding (\d+), at .*\n(.*)", request.prompt):
        verdict = next((verdict for words, verdict in verdicts.items() if words in problem), "stands")
        grades[number] = {"reason": f"I read <b>{number}</b>.", "verdict": verdict}
    return {"grades": grades}


def seat_with(script):
    usual = {
        "case-1/protocol/inspect/general": costing(1000, finding(proving())),
        "*/mend/*": costing(500, lambda _: {"shown_by_tests": "It fails."}),
        "*/inspect/general": costing(1000, finding()),
        "*/refute/*": costing(500, refuting("stands")),
        "*/marking/grade-*": costing(9999, grading),
    }
    return ScriptedSeat(script | usual, traits=WITH_TOOLS)


async def test_each_methods_findings_are_proved_marked_blind_and_reported(history):
    doubts = [LOST | {"problem": "A negative price crashes it."}, LOST | {"problem": "It may overflow."}]
    seat = seat_with(
        {
            "case-1/lone-agent/2/*": costing(1000, finding(LOST | {"test_path": "test_proof.py", "test": PROOF})),
            "*/lone-agent/*": costing(1000, finding(*doubts)),
        }
    )

    result = await rebut.evaluate(history, models=seat)

    buggy, control = result.outcome.commits
    marks = {name: [(one.mark, one.is_proved) for one in each.findings] for name, each in buggy.attempts.items()}
    assert marks == {
        "protocol": [("known_bug", True)],
        "agent": [("wrong", False), ("unconfirmed", False)],
        "agents": [("wrong", False), ("unconfirmed", False), ("known_bug", True)],
    }
    assert [each.spent.input_tokens for each in buggy.attempts.values()] == [2000, 1000, 2000]
    assert (buggy.changed_lines, buggy.bug, control.attempts["agents"].runs) == (2, "Stop dropping a price", 1)
    rates = result.outcome.commit_comparisons[0].rows[1].rates
    assert [(each.count, each.of) for each in rates.values()] == [(0, 1), (0, 1), (2, 2), (0, 2), (0, 4)]
    assert "The difference from the lone agent is too small to tell from chance." in result.headline
    assert "The case elsewhere was left out: this repository has no commit aaaaaaaaaaaa." in result.warnings

    on_buggy = [each for each in seat.requests if each.step.startswith("case-1/")]
    for request in on_buggy:
        knows = [words in request.prompt for words in ("Stop dropping", "test_written_later", "assert 2 == 42")]
        assert knows == ["/marking/" in request.step] * 3
    graded = " ".join(each.step + each.prompt for each in on_buggy if "/marking/" in each.step)
    assert not re.search("lone|protocol|critical|I disagree", graded)
    agent = next(each for each in on_buggy if "lone-agent" in each.step)
    reviewer = next(each for each in on_buggy if "inspect" in each.step)
    assert agent.tools == reviewer.tools and "run" in [tool.name for tool in agent.tools]
    assert "Tidy the sum" in agent.prompt and "+5|    return sum(prices[1:])" in agent.prompt

    report = Path(result.artifacts[0]).read_text("utf-8")
    assert "| buggy | 2 | a bug | found | missed, 1 false alarm | found, 1 false alarm |" in report
    assert "A negative price crashes it." in report and "  - The grader: I read" in report
    assert (await rebut.verify("last")).ok


def test_one_method_on_one_case_is_printed_and_many_results_make_one_table(history, server, capsys):
    run = CliRunner().invoke
    for method in ("protocol", "agent"):
        done = run(app, ["eval", history, "--case", "control", "--method", method, "--model", server.seat, "--json"])
        assert list(json.loads(done.stdout)["outcome"]["commits"][0]["attempts"]) == [method]
        Path(f"{method}.json").write_text(done.stdout, "utf-8")
    assert "All commits: 0 with a known bug, 1 control" in run(app, ["show", "last", "--format", "html"]).stdout

    script = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/lone_agent.py"))
    script["main"](["protocol.json", "agent.json"])

    assert "| False alarms that block | No more | 0 | 1 | Yes |" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["agnet"]}, "no method 'agnet'"),
        ({"methods": ["agents"]}, "spends as much as the protocol"),
        ({"methods": ["one"]}, "a commit has no method 'one'"),
        ({"cases": ["bugy"]}, "no case with the id 'bugy'"),
    ],
)
async def test_a_wrong_choice_of_method_or_case_is_refused(project, options, message):
    file = cases({"kind": "commit", "id": "buggy", "commit": "a" * 40, "base": "b" * 40})

    with pytest.raises(rebut.InputError, match=message):
        await rebut.evaluate(file, models=ScriptedSeat({}), **options)


async def test_the_lone_agent_chooses_and_repairs_with_tools(sandbox, project):
    edit = ("edit_file", {key: FIX[key] for key in ("path", "old", "new")})
    script = {
        "case-1/lone-agent/*": lambda _: pick("In memory"),
        "case-2/lone-agent/*": calling(edit, then=submitting()),
    }

    result = await rebut.evaluate(
        cases(CHOICE, REPAIR), models=ScriptedSeat(script, traits=WITH_TOOLS), methods="agent"
    )

    assert result.headline == "Of 1 choice, the lone agent got 1 right. Of 1 repair, the lone agent got 1 right."


def test_sizes_are_split_and_only_a_clear_difference_is_called_one():
    def attempt(mark, tokens):
        findings = [MarkedFinding(**LOST, blocks=True, is_proved=True, mark=mark)]
        return CommitAttempt(findings=findings, spent=Spent(input_tokens=tokens))

    def case(lines, mark="other_bug"):
        attempts = {"protocol": attempt("known_bug", lines), "agent": attempt(mark, 400)}
        return CommitCase(number=1, id="a", commit="b", changed_lines=lines, has_bug=True, attempts=attempts)

    everything, small, large = compare_on_commits([case(800), case(400), *[case(801)] * 4, case(5, "unmarked")])

    assert (everything.bugs, small.bugs, large.bugs) == (6, 2, 4)
    assert everything.tests[0].measure == FOUND and "so Rebut is better" in describe_test(everything.tests[0])
    assert "too small a difference to tell from chance" in describe_test(large.tests[0])
    assert (small.input_ratio.low, small.input_ratio.value, small.input_ratio.high) == (1, 1.5, 2)
    assert everything.rows[1].counts["False alarms"] == 0
