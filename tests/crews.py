"""A project with a bug, and scripted teams and reviewers to work on it."""

import pytest
from projects import git, write

import rebut
from rebut.testing import ScriptedSeat
from scripts import fill

BUGGY = "def total(prices):\n    return sum(prices[1:])\n"
TILL = {
    ".gitignore": "*.local\n.venv\nnode_modules\n",
    "till.py": f'"""Adds up a basket."""\n\n\n{BUGGY}\n\ndef count(prices):\n    return len(prices)\n',
    "test_till.py": (
        "from till import count, total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n\n\n"
        "def test_count():\n    assert count([1, 2]) == 2\n"
    ),
}
# Quicker to start than pytest.
QUICK = "python3 -S -c 'import test_till as t; t.test_total(); t.test_count()'"
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -q"
TOOLS = rebut.Traits(tools=True)


@pytest.fixture
def till(project):
    commit(project, TILL)
    return project


def commit(root, files, message="More"):
    write(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-q", "-m", message)


def replace(old, new, path="till.py"):
    return {"path": path, "action": "replace", "old": old, "new": new}


def create(path, text):
    return {"path": path, "action": "write", "new": text}


FIX = replace("prices[1:]", "prices")


def submitting(*edits, **answer):
    def reply(request):
        asked = request.reply_schema["properties"].get("answers", {}).get("properties", {})
        answers = {key: {"reason": "See the code.", "action": "fixed"} | answer for key in asked}
        return {"summary": "Add up every price.", "edits": list(edits), "answers": answers}

    return reply


def calling(*calls, then=None):
    """One tool call a turn, and then a submission."""

    def reply(request):
        done = sum(message.role == "tool" for message in request.messages)
        if done >= len(calls):
            return (then or submitting())(request)
        return rebut.Reply(tool_calls=[rebut.ToolCall(id=str(done), name=calls[done][0], arguments=calls[done][1])])

    return reply


def ruling(word, **more):
    def reply(request):
        asked = request.reply_schema["properties"].get("rulings", {}).get("properties", {})
        return (
            fill(request.reply_schema)
            | {"rulings": {key: {"reason": "I looked.", "ruling": word} for key in asked}}
            | more
        )

    return reply


def passing(word="resolved"):
    return ruling(word, findings=[], verdict="PASS")


def failing(criterion="C1", word="stands"):
    evidence = [{"path": "till.py", "quote": "return sum(prices)"}]
    finding = {"evidence": evidence, "problem": "An empty basket fails.", "remedy": "Guard it.", "criterion": criterion}
    return ruling(word, findings=[finding], verdict="FAIL")


def assigning(**more):
    tasks = [{"task": "Mend total.", "priority": "high"}]
    return lambda _: {"tasks": tasks, "criteria": ["Every price counts."], "title": "Mend the total"} | more


def crew(script=None, **more):
    usual = {"assign": assigning(), "execute/1": submitting(FIX), "execute/*": submitting(), "review/*": passing()}
    usual |= {"arbitrate*": ruling("overruled"), "confirm*": ruling("resolved", verdict="PASS")}
    return ScriptedSeat(
        (script or {}) | {step: each for step, each in usual.items() if step not in (script or {})}, **more
    )


def team(seat, **more):
    return rebut.team("Mend the total", **{"models": seat, "checks": [QUICK]} | more)


def tool_results(seat, step="execute/1"):
    return [each.text for each in [r for r in seat.requests if r.step == step][-1].messages if each.role == "tool"]


def mail(result):
    return [(each.type, each.sender, each.to) for each in result.outcome.messages]


PROOF = "from till import total\n\n\ndef test_every_price_counts():\n    assert total([5]) == 5\n"


def suspicion(**more):
    place = {"path": "till.py", "line": 5, "quote": "return sum(prices[1:])"}
    return place | {"problem": "The first price is lost.", "remedy": "Sum them all.", "severity": "critical"} | more


def proving(test=PROOF, **more):
    return suspicion(**{"test_path": "test_proof.py", "test": test} | more)


def finding(*findings, **more):
    return lambda _: {"examined": "The sum.", "findings": list(findings)} | more


def refuting(verdict, *evidence):
    return lambda _: {"evidence": list(evidence), "reason": "I disagree.", "verdict": verdict}


def critics(*findings, script=None, **more):
    usual = {"inspect/correctness": finding(*findings), "inspect/*": finding(), "refute/*": refuting("stands")}
    return ScriptedSeat(
        (script or {}) | {step: each for step, each in usual.items() if step not in (script or {})}, **more
    )


@pytest.fixture
def broken(project):
    """The bug is the uncommitted change."""
    commit(project, {"till.py": TILL["till.py"].replace("[1:]", "")})
    write(project, {"till.py": TILL["till.py"]})
    return project
