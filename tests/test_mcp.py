"""The MCP server, through the official client."""

import asyncio
import json
import re
import threading

import httpx2
import jsonschema
import pytest
from crews import FIX, QUICK, TILL, suspicion
from forges import GitLab
from hosting import DEBATE, PLAN, Refused, calling, drive, over_stdio, reply_to, server_process, status_of
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from projects import eventually, run, spawn, write
from servers import Failure, by_schema

import rebut
from rebut.api.setup import init
from rebut.api.starters import STARTERS
from rebut.config import layer_from_dotted_keys
from rebut.core.settings import Settings
from rebut.mcp import jobs, kinds, pages
from rebut.mcp.server import build_server, call_tool, tool_list
from rebut.mcp.tools import Tools
from rebut.process.nesting import SEAT_VARIABLE
from scripts import OPTIONS, events

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
async def call():
    """In this process, and without the wire."""
    running = jobs.Jobs()
    tools = Tools(running)

    async def call(tool, **arguments):
        return await call_tool(tools, tool, arguments)

    yield call
    await running.close()


@pytest.mark.slow
@pytest.mark.parametrize(("start", "mode"), [(DEBATE, "auto"), (PLAN, "legacy")])
async def test_a_whole_run_through_the_host_seat_with_the_server_killed_midway(start, mode, project):
    async with over_stdio(mode=mode) as call:
        midway = await drive(call, await status_of(call, "start", **start), turns=2)
        server_process().kill()
    async with over_stdio(mode=mode) as call:
        end = await drive(call, await status_of(call, "poll", run=midway["run"]))
        record = await call("read", run=end["run"])

    assert (midway["status"], end["status"]) == ("waiting", "completed")
    assert (project / end["documents"][0]).read_text("utf-8") in record
    answered = [event.step for event in await events(project, end["run"]) if event.type == "answered"]
    assert len(answered) == len(set(answered)) > 2
    assert (await rebut.verify(end["run"])).ok


async def test_a_team_and_a_review_through_the_host_seat(call, till, sandbox):
    status = await status_of(call, "start", kind="team", request="Mend it", options={"checks": QUICK})
    status = await drive(call, status, turns=1)
    assert str(till / ".rebut" / "work") in await call("read", run=status["run"], step="execute/1")
    for step, reply in (
        ("execute/1", {"summary": "Done.", "edits": [FIX]}),
        ("review/1", {"examined": "All.", "verdict": "PASS"}),
    ):
        status = await status_of(call, "answer", run=status["run"], step=step, answer=reply)
    applied = await status_of(call, "answer", run=status["run"], step=status["for_user"][0]["step"], answer="yes")
    reviewing = await status_of(call, "start", kind="review", options={"paths": ["till.py"], "base": "main"})

    assert applied["files"] == {"till.py": "changed"} and len(reviewing["turns"]) == 3
    assert "+5|    return sum(prices)" in await call("read", run=reviewing["run"], step=reviewing["turns"][0])
    with pytest.raises(Exception, match="no option 'allow_unsandboxed'"):
        await call("start", kind="team", request="Mend it", options={"allow_unsandboxed": True})


@pytest.mark.slow
async def test_a_pull_requests_review_is_posted_and_fixed_only_when_the_user_says_so(call, tmp_path, monkeypatch):
    with GitLab(tmp_path) as forge:
        forge.use(monkeypatch).push("main", {"till.py": TILL["till.py"].replace("[1:]", "")})
        forge.push("work", {"till.py": TILL["till.py"]})
        pull = forge.open("work")
        monkeypatch.chdir(forge.clone(tmp_path / "clone"))
        status = await status_of(call, "start", kind="review", options={"pr": "1", "depth": "auto", "no_run": True})
        run = status["run"]
        replies = {"inspect/general": {"findings": [suspicion()]}, "refute/F1": {"verdict": "stands"}}
        while status.get("turns"):
            step = status["turns"][0]
            reply = replies.get(step, {"findings": []})
            status = await status_of(call, "answer", run=run, step=step, answer=await reply_to(call, run, step) | reply)

        assert [question["step"] for question in status["for_user"]] == ["post"] and "kind `team`" in status["next"]
        assert "The first price is lost." in await call("read", run=run, step="post")
        with pytest.raises(rebut.InputError):
            await call("answer", run=run, step="post", answer="perhaps")
        await call("answer", run=run, step="post", answer="no")
        assert forge.writes == []

        await asyncio.gather(*(call("answer", run=run, step="post", answer="yes") for _ in range(2)))
        assert (len(pull.threads), len(pull.comments)) == (1, 1)
        fixing = await status_of(call, "start", kind="team", options={"from": run, "dry_run": True})
        assert fixing["kind"] == "team" and fixing["preview"]


@pytest.mark.slow
async def test_a_run_killed_during_a_call_is_resumed_by_the_next_poll(server, monkeypatch):
    monkeypatch.setenv("REBUT_MODEL", server.seat)
    released = threading.Event()
    server.answer = lambda call: ("cards" not in call.schema["properties"] or released.wait()) and by_schema(call)
    async with over_stdio() as call:
        starting = asyncio.ensure_future(call("start", **DEBATE))
        await asyncio.to_thread(eventually, lambda: len(server.calls) == 6)
        server_process().kill()
        await asyncio.gather(starting, return_exceptions=True)
    released.set()
    async with over_stdio() as call:
        end = await drive(call, await status_of(call, "poll", run="last"))

    assert end["status"] == "completed"
    assert sum("recommendation" in call.schema["properties"] for call in server.calls) == 3


async def test_a_slow_run_returns_while_it_runs_and_can_be_cancelled(call, server, monkeypatch):
    monkeypatch.setenv("REBUT_MODEL", server.seat)
    monkeypatch.setattr(jobs, "WAIT_SECONDS", 0.1)
    released = threading.Event()
    server.answer = lambda asked: released.wait() and by_schema(asked)

    started = await status_of(call, "start", **DEBATE)
    cancelled = await status_of(call, "cancel", run=started["run"])
    released.set()

    assert (started["status"], started["next"], cancelled["status"]) == ("running", "Call `poll`.", "cancelled")


async def test_a_waves_turns_go_out_together_and_come_back_at_once(call):
    first = await status_of(call, "start", **DEBATE)
    run_id = first["run"]
    replies = {step: await reply_to(call, run_id, step) for step in first["turns"]}

    told = await asyncio.gather(
        *(call("answer", run=run_id, step=step, answer=reply, isolated=True) for step, reply in replies.items())
    )

    assert len(replies) == 3 and not any("turns" in json.loads(each) for each in told)
    assert (await status_of(call, "poll", run=run_id))["turns"] == ["advocate/1"]


async def test_the_host_argues_while_another_seat_is_still_at_work(call, server, monkeypatch):
    monkeypatch.setenv("REBUT_MODELS", f"host,{server.seat}")
    released = threading.Event()
    server.answer = lambda asked: released.wait() and by_schema(asked)

    first = await status_of(call, "start", **DEBATE)
    second = await drive(call, first, turns=1)
    released.set()

    assert (first["status"], len(first["turns"]), second["turns"]) == ("running", 2, first["turns"][1:])
    assert (await drive(call, second))["status"] == "completed"


async def test_a_bad_answer_names_its_fault_and_the_turn_stays_open(call):
    first = await status_of(call, "start", **DEBATE)
    where = {"run": first["run"], "step": first["turns"][0]}
    good = await reply_to(call, **where)

    with pytest.raises(rebut.InputError, match="recommendation"):
        await call("answer", **where, answer=good | {"recommendation": "A spreadsheet"})
    assert (await status_of(call, "answer", **where, answer=good))["turns"] == first["turns"][1:]
    with pytest.raises(rebut.InputError, match="answered already"):
        await call("answer", **where, answer=good)


async def test_publishing_is_the_users_question(call, project):
    end = await drive(call, await status_of(call, "start", **DEBATE))

    (question,) = end["for_user"]
    assert "Do not choose for them" in end["next"] and not (project / "docs").exists()
    with pytest.raises(rebut.InputError, match="not an answer"):
        await call("answer", run="last", step=question["step"], answer="sure thing")
    assert "for_user" not in await status_of(call, "answer", run="last", step=question["step"], answer="no")
    accepted = await status_of(call, "answer", run="last", step=question["step"], answer="yes")
    assert accepted["documents"][0].startswith("docs/decisions/0001") and "for_user" not in accepted


async def test_a_spent_budget_is_the_users_question(call, server, monkeypatch):
    monkeypatch.setenv("REBUT_MODEL", server.seat)
    stopped = await status_of(call, "start", **DEBATE | {"options": DEBATE["options"] | {"max_calls": 3}})

    (question,) = stopped["for_user"]
    going = await status_of(call, "answer", run="last", step=question["step"], answer={"max_calls": 20})
    assert question["kind"] == "budget" and (await drive(call, going))["status"] == "completed"


async def test_other_kinds_need_no_other_tools(call):
    design = await drive(call, await status_of(call, "start", kind="Design", request="Prices go stale"))
    asked = await status_of(call, "start", kind="ask", request="Why?", options={"run": design["run"]})
    plan = await status_of(call, "start", kind="plan", options={"from": design["run"]})

    assert design["status"] == (await drive(call, asked))["status"] == "completed"
    assert "Prices go stale" in await call("read", run=plan["run"], step=plan["turns"][0])
    assert len((await call("read")).splitlines()) == 3


async def test_notes_are_kept_and_found(call):
    await call("memory", action="note", text="We shard by tenant, in C++.", tags=["storage"])

    assert "shard by tenant" in await call("memory", action="search", text="C++ sharding")
    assert await call("memory", action="search", text="shard", tags=["other"]) == "Nothing matches."
    assert await call("memory", action="state") and await call("memory", action="check")


async def test_a_long_prompt_is_paged_and_what_was_read_is_not_sent_again(call, project):
    write(project, {"notes.md": "".join(f"Cache fact number {n} is here.\n" for n in range(1100))})
    first = await status_of(call, "start", **DEBATE | {"options": DEBATE["options"] | {"context": "notes.md"}})
    one, two, _ = first["turns"]

    count = int(re.search(r"\[Page 1 of (\d+)", await call("read", run="last", step=one))[1])
    whole = "".join([await call("read", run="last", step=one, page=page) for page in range(1, count + 1)])
    again = await call("read", run="last", step=two, after=one)

    assert count > 1 and len(re.findall(r"Cache fact number \d+ is", whole)) >= 1100
    assert "Cache fact" not in again and "JSON Schema" in again


@given(st.text(max_size=40), st.integers(1, 1500))
def test_pages_lose_nothing_and_each_fits(piece, times):
    split = pages.split_into_pages(piece * times)

    assert "".join(split) == piece * times
    assert all(len(page.encode()) <= 8 * pages.PAGE_TOKENS for page in split)


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("debate", {}, "no tool 'debate'"),
        ("start", {"kind": "debat"}, "Did you mean 'debate'"),
        ("start", {"kind": "ask", "request": "Why?"}, "needs the option `run`"),
        ("start", DEBATE | {"topic": "security"}, "inside `options`"),
        ("start", DEBATE | {"options": {"constraint": "x"}}, "Did you mean 'constraints'"),
        ("start", DEBATE | {"options": {"rounds": "many"}}, "'rounds' is wrong"),
        ("start", DEBATE | {"options": {"yes": True}}, "no option 'yes'"),
        ("start", DEBATE | {"options": {"trust_project": True}}, "no option"),
        ("start", DEBATE | {"options": {"models": "compat:m@http://127.0.0.1:1/v1"}}, "only the user"),
        ("start", {"kind": "plan", "options": {"draft": "-"}}, "no standard input"),
        ("start", {"kind": "review", "options": {"pr": 1, "post": True}}, "no option 'post'"),
        ("start", {"kind": "review", "options": {"pr": "http://127.0.0.1:1/acme/shop/pull/1"}}, "only the user"),
        ("poll", {"run": "nope"}, "nope"),
        ("read", {"root": "nowhere"}, "nowhere"),
        ("read", {"page": 2}, "no page 2"),
    ],
)
async def test_bad_calls_are_errors_that_name_the_cause(tool, arguments, message):
    async with Client(build_server(jobs.Jobs())) as client:
        result = await client.call_tool(tool, arguments)

    assert result.is_error and message in result.content[0].text
    assert await rebut.runs() == []


async def test_the_server_refuses_a_seat(monkeypatch):
    monkeypatch.setenv(SEAT_VARIABLE, "1")
    async with over_stdio() as call:
        with pytest.raises(Refused, match="cannot call Rebut"):
            await call("start", **DEBATE)


def test_six_tools_name_every_kind_and_type_every_option():
    start, *others = tool_list()

    assert len(others) == 5 and all(word in start.description for word in ("debate(question", "review_only"))
    options = start.input_schema["properties"]["options"]["properties"]
    for kind in STARTERS:
        own = kinds._signature(kind).own_options
        assert kinds.options_schema(own)["properties"].items() <= options.items()
    assert {"constraints", "max_cost", "from", "pr", "fix"} <= set(options)
    assert not {"post", "yes", "trust_project"} & set(options)
    validator = jsonschema.Draft202012Validator(start.input_schema)
    assert validator.is_valid(DEBATE) and validator.is_valid(PLAN | {"options": {"roles": {"planner": "host"}}})
    for wrong in ({"rounds": "many"}, {"paths": [1]}, {"fail_on": "any"}, {"dry_run": "yes"}):
        assert not validator.is_valid(PLAN | {"options": wrong})
    # Gemini's and OpenAI's APIs refuse these, or hosts strip them.
    assert not re.search(r'anyOf|oneOf|\$ref|"null"|"default"|"type": \[', json.dumps(start.input_schema))
    for name, choices in kinds._CHOICES.items():
        for choice in choices:
            assert any(is_setting(f"{table}.{name}", choice) for table in ("review", "plan", "design"))


def is_setting(key, value):
    try:
        return bool(Settings.model_validate(layer_from_dotted_keys({key: value})))
    except ValueError:
        return False


async def test_http_needs_the_token():
    process = spawn("mcp", "--http")
    try:
        url, token = (process.stderr.readline().split()[-1] for _ in range(2))
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
            others = [{"Authorization": ""}, {"Authorization": f"Bearer {token}x"}, {"Origin": "http://example.com"}]
            refusals = [(await http.post(url, json={}, headers=headers)).status_code for headers in others]
            async with Client(streamable_http_client(url, http_client=http)) as client:
                end = await drive(call := calling(client), await status_of(call, "start", **DEBATE))
    finally:
        process.terminate()
        process.communicate()

    assert url.startswith("http://127.0.0.1:") and refusals == [401, 401, 403]
    assert any(option in end["headline"] for option in OPTIONS)


def test_a_weak_token_is_refused():
    assert "shorter than 16" in run("mcp", "--http", env={"REBUT_MCP_TOKEN": "secret"}).err


async def test_of_two_answers_to_one_step_one_is_refused(call):
    first = await status_of(call, "start", **DEBATE)
    where = {"run": first["run"], "step": first["turns"][0]}
    good = await reply_to(call, **where)

    told = await asyncio.gather(*(call("answer", **where, answer=good) for _ in range(2)), return_exceptions=True)

    assert sorted("answered already" in str(each) for each in told) == [False, True]


async def test_a_failed_seat_can_be_replaced_as_the_reply_says(call, server, project):
    write(project, {"PLAN.md": "# Plan\n\nExpire prices.\n"})
    init(roles={"reviewer": server.seat}, for_user=True)
    server.answer = lambda _: Failure(401)
    stuck = await status_of(call, "start", kind="plan", options={"draft": "PLAN.md"})

    going = await status_of(call, "poll", run="last", options={"roles": {"reviewer": "host"}})

    assert '{"roles"' in stuck["next"] and going["turns"][0].startswith("review/1")


async def test_a_relative_path_is_never_looked_for_in_the_servers_own_project(call, project, tmp_path):
    write(tmp_path, {"other/a.py": "", "shop/PLAN.md": "# Plan\n"})

    with pytest.raises(rebut.InputError, match="does not exist"):
        await call("start", kind="plan", root=str(tmp_path / "other"), options={"draft": "PLAN.md"})
