"""Posting a review, from push to push, on a loopback GitHub and a loopback GitLab."""

import json
import re

import pytest
from crews import critics, replace
from forges import GitHub, GitLab
from projects import run, run_json

import rebut
from scripts import fill

pytestmark = pytest.mark.slow

FAR = "".join(f"UNUSED_{number} = {number}\n" for number in range(20))
GOOD = f"""def total(prices):
    return sum(prices)


def count(prices):
    return len(prices)


def discount(price):
    assert price >= 0
    return price * 0.9


{FAR}RATE = 20 / 10
"""
BAD = (
    GOOD.replace("sum(prices)", "sum(prices[1:])")
    .replace("len(prices)", "len(set(prices))")
    .replace("    assert price >= 0\n    return price * 0.9", "    return round(price * 0.9)")
)


def fault(quote, problem, severity="critical", path="till.py", **more):
    return {
        "path": path,
        "line": 1,
        "quote": quote,
        "problem": problem,
        "remedy": "Mend it.",
        "severity": severity,
    } | more


def proved(name, holds):
    # Whatever the module is called by then.
    module = "try:\n    from till import *\nexcept ImportError:\n    from basket import *\n"
    return {"test_path": f"test_{name}.py", "test": f"{module}\n\ndef test_{name}():\n    assert {holds}\n"}


TOTAL = fault("return sum(prices[1:])", "The first price is lost.")
COUNT = fault("return len(set(prices))", "Equal prices count once.")
ROUND = fault("return round(price * 0.9)", "Cents are rounded away.")
RATE = fault("RATE = 20 / 10", "The rate is no percentage.", "low")


@pytest.fixture(params=[GitHub, GitLab])
def hub(request, tmp_path, monkeypatch):
    with request.param(tmp_path) as forge:
        forge.use(monkeypatch)
        forge.push("main", {"till.py": GOOD, "pytest.ini": ""})
        monkeypatch.chdir(forge.clone(tmp_path / "clone"))
        yield forge


@pytest.fixture
def pull(hub):
    hub.push("work", {"till.py": BAD})
    return hub.open("work")


def thread_of(pull, words):
    (thread,) = [thread for thread in pull.threads if words in thread.body]
    return thread


def summary_of(pull):
    (summary,) = [comment.body for comment in pull.comments if "## Rebut's review" in comment.body]
    return summary


def section(summary, heading):
    return summary.partition(f"### {heading}\n")[2].partition("\n### ")[0]


def reviewing(*findings, script=None, **more):
    return rebut.review(pr=1, **{"post": True, "no_run": True, "models": critics(*findings, script=script)} | more)


class Model:
    """Answers the command's calls. It takes findings for one fault if they share a word of `same`."""

    def __init__(self, server):
        self.findings = []
        self.same = "no such word"
        self.seat = server.seat
        server.answer = self.answer

    def answer(self, call):
        asked = call.schema["properties"]
        if "examined" in asked:
            return {"examined": "The till.", "findings": self.findings}
        if "causes" in asked:
            shown = re.findall(r"finding (\d+), (.*?)Remedy", call.text)
            numbers = [int(number) for number, text in shown if self.same in text]
            return {
                "causes": [fill(call.schema["properties"]["causes"]["items"]) | {"findings": numbers}][
                    : len(numbers) // 2
                ]
            }
        if "verdict" in asked:
            return {"evidence": [], "reason": "It holds.", "verdict": "stands"}
        return {"shown_by_tests": "As I said.", "withdrawn": [], "findings": []}

    def review(self, *findings, code=1, flags=()):
        self.findings = list(findings)
        return run_json("review", "--pr", "1", "--post", "--model", self.seat, "--depth", "auto", *flags, code=code)


@pytest.mark.usefixtures("sandbox")
def test_from_opening_through_a_fix_a_dismissal_a_rename_and_a_force_push(hub, pull, server):
    model = Model(server)
    total = TOTAL | proved("total", "total([5]) == 5") | {"fix": [replace("prices[1:]", "prices")]}
    count = COUNT | proved("count", "count([1, 1]) == 2") | {"fix": [replace("len(set(prices))", "0")]}

    model.review(total, count, ROUND, RATE)

    on_total, on_count, on_round = (thread_of(pull, one["problem"]) for one in (TOTAL, COUNT, ROUND))
    assert [pull.code_at(thread).strip() for thread in (on_total, on_count, on_round)] == [
        one["quote"] for one in (TOTAL, COUNT, ROUND)
    ]
    tag = "suggestion" if isinstance(hub, GitHub) else "suggestion:-0+0"
    assert f"```{tag}\n    return sum(prices)\n```" in on_total.body and "def test_total" in on_total.body
    assert "proved by a test" in on_count.body and "suggestion" not in on_count.body and "```diff" not in on_count.body
    assert "not proved" in on_round.body and "failing test" not in on_round.body
    assert RATE["problem"] in section(summary_of(pull), "Findings that could not go on a line of the diff")
    assert len(pull.threads) == 3 and "3 blockers" in summary_of(pull) and pull.head in summary_of(pull)

    # A partial fix, which moves the other lines. The reviewer puts one fault in other words, and misses the rest.
    mended = '"""A till."""\n\n' + BAD.replace("prices[1:]", "prices")
    hub.push("work", {"till.py": mended})
    model.same = "Equal prices"
    model.review(fault("def count(prices):", "Equal prices are merged."))

    assert "**Fixed.** Its test no longer fails" in on_total.body and on_total.resolved_by
    assert [pull.code_at(thread).strip() for thread in (on_count, on_round)] == [COUNT["quote"], ROUND["quote"]]
    assert len(pull.threads) == 3 and "2 blockers: 0 new findings, 3 still open, 1 fixed" in summary_of(pull)

    # Only write access dismisses, and resolving a thread does not.
    pull.reply(on_count, "author", "/dismiss I like it")
    pull.resolve(on_count, "author")
    pull.reply(on_round, "maintainer", "/dismiss We sell in whole euros, @finance")
    pull.comment("maintainer", "rebut dismiss " + re.search(r"/dismiss (\w+)", summary_of(pull))[1])
    model.review(ROUND | {"problem": "Prices lose their cents.", "severity": "moderate"}, flags=["--no-run"])

    # That review ran nothing, and the next one still has the test.
    assert "was not run this time" in on_count.body and "proved by a test" not in on_count.body
    assert "**Dismissed.** By maintainer: We sell in whole euros" in on_round.body and on_round.resolved_by
    assert "@finance" not in on_round.body and "**blocks**" in on_count.body
    assert section(summary_of(pull), "Dismissed").count("By maintainer") == 2
    assert len(pull.threads) == 3 and "1 blocker:" in summary_of(pull) and "from author were" in summary_of(pull)

    # A rename, with a new fault.
    renamed = mended.replace("def total(prices):", "def total(prices=[]):")
    hub.push("work", {"till.py": None, "basket.py": renamed})
    default = fault("def total(prices=[]):", "The default is shared.", "low", path="basket.py")
    model.review(default, ROUND | {"path": "basket.py"}, COUNT | {"path": "basket.py"})

    # Its test ran again, and so did its wrong fix, in the new file.
    assert "Its test is no proof" in on_count.body and "does not apply" not in on_count.body
    assert pull.code_at(thread_of(pull, "default is shared")) == default["quote"]
    assert (on_count.path, on_count.line) == ("basket.py", 8) or "now at [`basket.py:8`]" in on_count.body
    assert len(pull.threads) == 4 and "**Dismissed.**" in on_round.body and "1 blocker:" in summary_of(pull)

    # A force-push, which mends the last blocker and brings the first fault back.
    forced = renamed.replace("len(set(prices))", "len(prices)").replace("sum(prices)", "sum(prices[1:])")
    hub.push("work", {"till.py": None, "basket.py": "import os\n" + forced}, force_from="main")
    model.review(total | {"path": "basket.py", "severity": "moderate", "fix": []}, code=0)

    assert "**Gone but not tested.**" in on_count.body and "**Dismissed.**" in on_round.body
    assert "has come back" in on_total.body and "now at [`basket.py:5`]" in on_total.body and not on_total.resolved_by
    assert pull.code_at(thread_of(pull, "default is shared")) == default["quote"]
    assert len(pull.threads) == 4 and len(pull.comments) == 2 and "No blocker" in summary_of(pull)

    writes = len(hub.writes)
    assert "Nothing to post" in run("post", "last").out and len(hub.writes) == writes


async def test_a_post_that_fails_at_any_write_is_finished_by_the_next(hub, pull):
    """Each write fails once before it is carried out, and once after, with its answer lost."""

    async def post_until_done(result):
        for attempt in range(30):
            hub.fail("write", 0 if attempt % 2 else 503, done=bool(attempt % 2))
            before = len(hub.writes)
            posting = await rebut.post(result.run_id)
            if len(hub.writes) == before:
                hub._failures.clear()
                return attempt
            assert posting.exit_code == 5 and f"rebut post {result.run_id}" in posting.error
        raise AssertionError("it never finished")

    assert await post_until_done(await reviewing(TOTAL, COUNT, RATE, post=False)) >= 4
    assert [len(pull.threads), len(pull.comments)] == [2, 1] and RATE["problem"] in summary_of(pull)

    hub.push("work", {"till.py": BAD.replace("prices[1:]", "prices")})
    assert await post_until_done(await reviewing(post=False)) == 6

    on_total = thread_of(pull, TOTAL["problem"])
    assert "**Gone but not tested.**" in on_total.body and "**Fixed" not in on_total.body + summary_of(pull)
    assert "No test was run" in on_total.body and on_total.resolved_by
    assert [len(pull.threads), len(pull.comments)] == [2, 1] and "1 gone but not tested" in summary_of(pull)


def test_the_command_posts_only_when_told_and_prints_the_review_if_it_cannot(hub, pull, server):
    model = Model(server)
    model.findings = [TOTAL]
    review = ("review", "--pr", "1", "--model", model.seat, "--depth", "auto", "--no-run")
    no_tokens = {"GITHUB_TOKEN": "", "GH_TOKEN": "", "GITLAB_TOKEN": ""}

    assert run("review", "--post", "--model", model.seat).returncode == 2
    assert "needs a token" in run(*review, "--post", env=no_tokens).err
    assert "has not been reviewed" in run(*review, "--post", "--dry-run").out and not server.calls
    assert "To post it: rebut post" in run(*review).out
    shown = run(*review, "--post", "--dry-run").out
    planned = run_json("post", "last", "--dry-run")["actions"]
    assert "Would add: till.py:2" in shown and TOTAL["problem"] in shown and not hub.writes
    assert "filled every seat" in planned[-1]["text"] and str(server.server_port) not in planned[-1]["text"]
    assert "Would add: till.py:2" in run("post", "last", "--dry-run", env=no_tokens).out

    hub.is_read_only = True
    failed = run(*review, "--post")
    assert failed.returncode == 5 and TOTAL["problem"] in failed.out and "rebut post " in failed.err

    hub.is_read_only = False
    assert run("post", "last").returncode == 0 and planned[0]["text"] in pull.threads[0].body


async def test_a_review_that_is_stale_unfinished_or_inconclusive_settles_nothing(hub, pull):
    stale = await reviewing(TOTAL, post=False)
    hub.push("work", {"till.py": "\n" + BAD})
    assert "has moved on" in (await rebut.post(stale.run_id)).error

    waiting = await reviewing(TOTAL, max_calls=1)
    assert waiting.exit_code == 3 and f"rebut post {waiting.run_id}" in waiting.warnings[-1]
    await rebut.resume(waiting.run_id, models=critics(TOTAL), max_calls=50)
    assert not hub.writes
    await rebut.post(waiting.run_id)
    posted = pull.threads[0].body

    hub.push("work", {"till.py": BAD.replace("prices[1:]", "prices")})
    result = await reviewing(script={"inspect/security": lambda _: ""})

    assert result.exit_code == 4 and pull.threads[0].body == posted and not pull.threads[0].resolved_by
    assert TOTAL["problem"] in section(summary_of(pull), "Open before, and not settled by this review")
    assert "**Absent:** security" in summary_of(pull) and "fixed" not in summary_of(pull).lower()


async def test_a_strangers_copy_is_no_state_and_a_dismissal_can_be_taken_back(hub, pull):
    guard = fault("assert price >= 0", "Nothing stops a negative price.")
    await reviewing(guard)
    (thread,) = pull.threads
    assert (thread.side, pull.code_at(thread).strip()) == ("old", guard["quote"])

    pull.reply(thread, "maintainer", "/dismiss")
    await rebut.post("last")
    assert "No blocker" in summary_of(pull) and thread.resolved_by
    thread.comments.pop()
    assert (await reviewing()).exit_code == 1 and "**blocks**" in thread.body and not thread.resolved_by

    thread.comments[0].author = "stranger"
    assert (await reviewing(post=False)).outcome.known == []


async def test_a_narrowed_review_says_so_and_calls_no_dismissed_finding_fixed(hub, pull):
    await reviewing(TOTAL)
    pull.reply(pull.threads[0], "maintainer", "/dismiss")
    hub.push("work", {"other.py": "x = 1\n"})

    assert (await reviewing(paths=["other.py"])).outcome.fixed == []
    assert "Only its changes in `other.py`" in summary_of(pull)

    hub.push("work", {"till.py": BAD.replace("sum(prices[1:])", "sum(prices[1:], 0)")})
    await reviewing()
    assert "**Dismissed.**" in pull.threads[0].body and "fixed" not in summary_of(pull).lower()


async def test_long_findings_and_refused_lines_lose_nothing(hub, pull):
    noise = " ".join(f"@u{number * 7919 % 100_003}" for number in range(15_000))
    outside = [fault(f"UNUSED_{number} = {number}", f"Number {number}. {noise[:3000]}") for number in range(8, 12)]
    hub.fail("(reviews|discussions) write", 422)

    result = await reviewing(TOTAL | {"problem": f"Long. {noise}"}, COUNT, *outside)

    bodies = [comment.body for comment in pull.comments]
    assert result.exit_code == 1 and "are in the summary" in result.posting.warnings[0]
    # GitHub refuses a review as a whole, and GitLab one comment.
    added = [action.about for action in result.posting.actions if COUNT["problem"] in action.text[:200]]
    assert len(pull.threads) == isinstance(hub, GitLab) and ("till.py:6" in added or not pull.threads)
    assert len(bodies) > 2 and max(map(len, bodies)) <= 65_536 and "@u" not in json.dumps(bodies)
    assert (await rebut.post("last")).actions == []
    assert len((await reviewing(post=False)).outcome.known) == 6
