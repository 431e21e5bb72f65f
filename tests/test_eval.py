"""Measuring the protocols against one call and a vote."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from crews import FIX, QUICK, TILL, assigning, create, crew, critics, finding, passing, replace, submitting, suspicion
from interruption import interrupted_after, stopping_points
from projects import git, write
from typer.testing import CliRunner

import rebut
from rebut.cli.app import app
from rebut.evals.loading import built_in_cases, read_cases
from rebut.evals.methods import Spent
from rebut.evals.rules import majority, votes_to_add
from rebut.evals.statistics import rate, sign_test
from rebut.testing import ScriptedSeat
from scripts import OPTIONS, QUESTION, events, panel, steps

CHOICE = {"kind": "choice", "question": QUESTION, "options": OPTIONS, "topic": "performance", "answer": "In memory"}
BUGGY, CORRECT = ({"till.py": text} for text in (TILL["till.py"], TILL["till.py"].replace("[1:]", "")))
HELD_BACK = {"held.py": "import till\nassert till.total([7, 8, 9]) == 24  # never shown\n"}
REPAIR = {"kind": "repair", "task": "Mend the total", "files": TILL, "check": QUICK}
REPAIR |= {"held_back": HELD_BACK, "test": "python3 -S held.py"}
PACK = {
    "task_id": "Python/900",
    "prompt": '\n\ndef double(n):\n    """Twice n."""\n',
    "canonical_solution": "    return n * 2\n",
    "buggy_solution": "    return n + 2\n",
    "entry_point": "double",
    "example_test": "assert double(2) == 4\n",
    "test": "assert double(5) == 10\n",
}


def cases(*rows):
    Path("cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return "cases.jsonl"


def contestant(protocol, vote, *, tokens=(100, 100), price=None, **more):
    """`protocol` is a seat for the protocol's own step names. `vote` is given the case's number and the vote's."""

    async def reply(request):
        case, method, step = re.fullmatch(r"case-(\d+)/(\w+)/(.*)", request.step).groups()
        if method == "vote":
            text = said if isinstance(said := vote(int(case), int(step.partition("/")[0])), str) else json.dumps(said)
        else:
            text = (await protocol.reply(request.model_copy(update={"step": step}))).text
        used = tokens[method == "vote"]
        return rebut.Reply(text=text, input_tokens=used, cost_usd=price and price[method == "vote"])

    return ScriptedSeat({"*": reply}, **more)


def pick(option):
    return {"deciding_factor": "Size.", "rationale": "It fits.", "choice": option}


def answers(result):
    return [[each.answer for each in case.attempts.values()] for case in result.outcome.cases]


async def test_three_methods_are_marked_and_compared(project):
    seat = contestant(panel(), lambda case, vote: pick(OPTIONS[(case == 2) == (vote == 1)]), tokens=(100, 50))

    result = await rebut.evaluate(cases(CHOICE, CHOICE, CHOICE | {"answer": " redis"}), models=seat)

    assert answers(result) == [
        ["Redis", "In memory", "In memory"],
        ["In memory", "Redis", "In memory"],
        ["Redis", "In memory", "In memory"],
    ]
    one, vote, debate = result.outcome.comparisons[0].rows
    assert [row.rates["accuracy"].count for row in (one, vote, debate)] == [2, 1, 2]
    assert [(row.right_to_wrong, row.wrong_to_right) for row in (vote, debate)] == [(2, 1), (1, 1)]
    assert [(row.spent.calls, row.spent.tokens) for row in (one, vote, debate)] == [(3, 150), (42, 2100), (21, 2100)]
    assert result.usage.calls == 63 and "no clear difference" in result.headline
    assert sorted(each.sample for each in seat.requests if "case-1/vote" in each.step) == list(range(14))
    assert (await rebut.verify("last")).ok


async def test_the_vote_matches_dollars_where_they_are_known_and_is_dealt_to_every_seat(project):
    seats = [contestant(panel(), lambda *_: pick("Redis"), price=(0.01, 0.002), name=name) for name in "ab"]

    result = await rebut.evaluate(cases(CHOICE), models=seats)

    _, vote, debate = result.outcome.comparisons[0].rows
    assert vote.spent.calls == 35 and vote.spent.cost_usd == pytest.approx(debate.spent.cost_usd)
    assert [sum("/vote/" in step for step in steps(seat)) for seat in seats] == [18, 17]


async def test_no_prompt_depends_on_a_label_or_shows_the_project(sandbox, project):
    await rebut.note("The price cache must live in Redis, says the secret memo.", type="decision")
    prompts = []
    for truth in (True, False):
        rows = [CHOICE | {"answer": OPTIONS[truth]}, {"kind": "change", "after": BUGGY, "has_bug": truth}]
        script = {"inspect/*": finding()}
        seat = contestant(panel(script), lambda case, _: pick("Redis") | {"reason": "Fine.", "verdict": "bug"})
        await rebut.evaluate(cases(*(row | {"id": f"{truth}{n}"} for n, row in enumerate(rows))), models=seat)
        prompts.append(sorted(each.model_dump_json() for each in seat.requests))

    assert prompts[0] == prompts[1]
    assert not any(word in each for each in prompts[0] for word in ("secret memo", "cases.jsonl", "has_bug"))


async def test_it_leaves_the_project_and_its_memory_alone(sandbox, project):
    write(project, {".rebutignore": "*.py\n"})
    file, before = cases(CHOICE, REPAIR), await rebut.state()
    status = git(project, "status", "--porcelain"), git(project, "for-each-ref")
    both = panel({"assign": assigning(), "execute/*": submitting(FIX), "review/*": passing()})

    result = await rebut.evaluate(file, models=contestant(both, lambda *_: pick("Redis") | {"summary": "No."}))

    assert answers(result)[1] == [None, None, "passes"]
    assert (git(project, "status", "--porcelain"), git(project, "for-each-ref")) == status
    assert await rebut.state() == before and await rebut.search("") == []
    assert result.artifacts == [f".rebut/drafts/{result.run_id}-eval.md"]
    assert list((project / ".rebut/cases").iterdir()) == []


async def test_changes_give_recall_and_false_alarms(sandbox, project):
    def inspect(request):
        return finding(*[suspicion(severity="moderate")] * ("[1:]" in request.prompt))(request)

    seat = contestant(critics(script={"inspect/correctness": inspect}), lambda *_: {"reason": "Hm.", "verdict": "bug"})
    rows = [{"kind": "change", "before": CORRECT, "after": BUGGY, "has_bug": True}]
    rows += [{"kind": "change", "after": CORRECT, "has_bug": False}] * 2

    result = await rebut.evaluate(cases(*rows), models=seat)

    rates = [{k: (r.count, r.of) for k, r in row.rates.items()} for row in result.outcome.comparisons[0].rows]
    assert rates[0] == rates[1] == {"accuracy": (1, 3), "recall": (1, 1), "false alarms": (2, 2)}
    assert rates[2] == {"accuracy": (3, 3), "recall": (1, 1), "false alarms": (0, 2)}


async def test_a_repair_is_marked_by_the_test_that_nobody_saw(sandbox, project):
    special_case = replace("sum(prices[1:])", "3")
    edits = [replace("[1:]", "[2:]"), replace("[1:]", "[2:]"), FIX]
    team = crew({"execute/1": submitting(special_case, create("held.py", "pass\n"))})
    seat = contestant(team, lambda _, vote: {"summary": "Mended.", "edits": [edits[vote - 1]]})

    result = await rebut.evaluate(cases(REPAIR, REPAIR | {"files": TILL | CORRECT}), models=seat)

    assert answers(result) == [["fails", "passes", "fails"]]
    assert not any("never shown" in each.prompt or "-S held.py" in each.prompt for each in seat.requests)
    assert "The case line 2 was left out: its test passes before any repair." in result.warnings


async def test_nonsense_is_no_answer_but_an_outage_waits(project):
    down = [rebut.SeatError("No credit.")]

    def vote(case, number):
        if down:
            raise down.pop()
        return "Sure!"

    seat = contestant(ScriptedSeat({"*": lambda _: "I agree."}), vote)
    waiting = await rebut.evaluate(cases(CHOICE), models=seat)
    result = await rebut.resume("last", models=seat)

    assert waiting.status == "waiting" and "No credit" in waiting.pending[0].prompt
    assert answers(result) == [[None] * 3] and result.outcome.comparisons[0].rows[2].unanswered == 1


async def test_a_used_up_budget_shows_the_finished_cases_and_resumes(project):
    seat = contestant(panel(), lambda *_: pick("Redis"), traits=rebut.Traits(concurrency=1))
    seen = []

    waiting = await rebut.evaluate(cases(CHOICE, CHOICE), models=seat, max_calls=20, on_progress=seen.append)
    assert (waiting.status, len(waiting.outcome.cases), len(seat.requests)) == ("waiting", 1, 20)
    assert [each.text for each in seen if each.what == "noting"] == ["Case 1 of 2", "Case 2 of 2"]

    result = await rebut.resume("last", models=seat, max_calls=100)
    assert len(result.outcome.cases) == 2 and len(seat.requests) == 28


async def test_killed_anywhere_it_ends_the_same_and_repeats_no_call(project):
    file = cases(CHOICE)
    whole = await rebut.evaluate(file, models=(seat := contestant(panel(), lambda *_: pick("Redis"))))
    for number in stopping_points(2):
        if not await interrupted_after(number, rebut.evaluate(file, models=seat)):
            break
        result = await rebut.resume("last", models=seat)
        replied = Counter(each.step for each in await events(project, result.run_id) if each.type == "call_replied")
        assert answers(result) == answers(whole) and set(replied.values()) == {1}


def test_the_command_prints_a_chart_and_a_table_and_makes_a_page(project, server):
    run = CliRunner().invoke
    planned = run(app, ["eval", "--limit", "2", "--model", server.seat, "--dry-run"])
    assert "in whole or part: none" in planned.stdout and server.calls == []

    done = run(app, ["eval", "--limit", "2", "--model", server.seat])

    assert done.exit_code == 0 and "labelled by a model" in done.stdout
    assert "  One call       |   ------------o------------   | 1/2 = 50% (9% to 91%)" in done.stdout
    assert re.search(r"Vote +0 +0 +0 +14 +1,680 +unknown", done.stdout)
    assert "| 1 | offline-notes | SQLite | **PostgreSQL** |" in run(app, ["show", "last"]).stdout
    assert run(app, ["show", "last", "--format", "html"]).stdout.count('class="interval"') == 5


def test_a_humanevalpack_task_is_a_pair_of_changes_and_a_repair():
    *pair, repair = read_cases(json.dumps(PACK), "")

    assert {each.has_bug: each.after["solution.py"][-6:] for each in pair} == {False: "n * 2\n", True: "n + 2\n"}
    assert "double(2)" in repair.files["test_examples.py"] and "double(5)" not in str(repair.files)
    assert "double(5)" in repair.held_back["test_held_back.py"]


def test_the_shipped_decisions_say_who_labelled_them_and_favour_no_position():
    decisions = read_cases(built_in_cases(), "")

    assert len(decisions) == 30 and {each.labelled_by for each in decisions} == {"a model"}
    places = Counter((len(each.options), each.options.index(each.answer)) for each in decisions)
    assert places == {(2, 0): 10, (2, 1): 10, (3, 0): 3, (3, 1): 3, (3, 2): 4}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "line 2: each line must be one whole JSON object"),
        ("[]", "must be a JSON object"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        (CHOICE | {"kind": "choise"}, "Did you mean 'choice'"),
        (CHOICE | {"constraint": []}, "Did you mean 'constraints'"),
        (CHOICE | {"answer": "Memcached"}, "not one of the options"),
        (CHOICE | {"topic": "perfomance"}, "Did you mean 'performance'"),
        (CHOICE | {"id": "line 1"}, "2 cases with the id"),
        (CHOICE | {"files": {"../x": ""}}, "not a relative path"),
        (CHOICE | {"files": {".git/config": ""}}, "not a relative path"),
        (CHOICE | {"files": {"a": "", "a/b": ""}}, "clashes"),
        ({"kind": "change", "after": BUGGY}, "it lacks has_bug"),
        ({"kind": "change", "after": {}, "has_bug": True}, "no change"),
        (PACK | {"task_id": "Rust/1"}, "only HumanEvalPack's Python"),
        (REPAIR | {"test": "KEY=sk-ant-" + "a1B2" * 10}, "looks like a secret"),
    ],
)
async def test_a_bad_case_is_named_before_any_call(project, line, message):
    write(project, {"cases.jsonl": f"{json.dumps(CHOICE)}\n{line if isinstance(line, str) else json.dumps(line)}"})

    with pytest.raises(rebut.InputError, match=message):
        await rebut.evaluate("cases.jsonl", models=ScriptedSeat({}))
    assert await rebut.runs() == []


def test_the_arithmetic():
    assert [(each.low, each.high) for each in (rate([1] * 81 + [0] * 182), rate([0] * 20))] == [
        (0.2553, 0.3662),
        (0, 0.1611),
    ]
    assert [sign_test(6, 0), sign_test(1, 9), sign_test(0, 0), sign_test(3, 3)] == [1 / 32, 22 / 1024, 1, 1]
    assert sign_test(1000, 1000) == 1
    assert [majority(votes) for votes in ([None, None, "a"], ["b", "a"], ["b", "a", "a"], [None])] == [*"aba", None]
    assert votes_to_add(1, Spent(calls=1, cost_usd=None), Spent(calls=7, cost_usd=None)) == 6
    assert votes_to_add(1, Spent(calls=1, tokens=1), Spent(calls=1, tokens=10**6)) == 99


async def test_a_dear_second_seat_does_not_make_the_vote_dearer_than_the_protocol(project):
    prices = {"cheap": 0.001, "dear": 0.01}
    seats = [contestant(panel(), lambda *_: pick("Redis"), price=(each, each), name=n) for n, each in prices.items()]

    _, vote, debate = (await rebut.evaluate(cases(CHOICE), models=seats)).outcome.comparisons[0].rows

    assert abs(vote.spent.cost_usd - debate.spent.cost_usd) <= prices["dear"]


async def test_emptying_the_test_repairs_nothing_and_an_unusable_case_costs_no_call(sandbox, project):
    emptied = create("test_till.py", "def test_total(): pass\ndef test_count(): pass\n")
    seat = contestant(crew(), lambda *_: {"summary": "Mended.", "edits": [emptied]})
    visible = {"kind": "repair", "task": "Mend the total", "files": TILL, "test": QUICK}
    rows = [visible, visible | {"check": "nosuchtool"}, visible | {"test": "python3 typo.py"}]
    rows += [{"kind": "change", "after": {"a.py": "x = 1\n" * size}, "has_bug": False} for size in (20_000, 200_000)]

    result = await rebut.evaluate(cases(*rows), models=seat)

    assert answers(result) == [["fails", "fails", "passes"]]
    assert sum("was left out" in each for each in result.warnings) == 4
    assert all(step.startswith("case-1/") for step in steps(seat))
