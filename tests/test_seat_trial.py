"""`rebut doctor` tries what a run needs of each seat."""

import json
import re

import pytest
from projects import run, write
from servers import Failure, Says, by_schema
from strict_mocks.common import Answer
from strict_mocks.server import StrictServer

from rebut.api.doctor import doctor
from scripts import fill

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.xdist_group("providers")]

SEATS = [
    "anthropic:claude-sonnet-5-5",
    "openai-responses:gpt-6.1-terra",
    "google:gemini-3.8-flash",
    "openrouter:anthropic/claude-sonnet-5.5",
]
READ = ("read_file", {"path": "NOTES.md"})


def obliging(call, may_call_tools):
    if may_call_tools and "All is well" not in call.text:
        return Answer(tool_calls=[READ])
    return Answer(text=json.dumps(fill(call.schema)))


async def finding(seat):
    return (await doctor([seat]))[-1]


@pytest.fixture
def strict(monkeypatch):
    with StrictServer() as server:
        server.answer = obliging
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.mark.parametrize("seat", SEATS)
async def test_each_provider_calls_a_tool_keeps_to_the_schema_and_caches(strict, seat):
    check = await finding(seat)

    assert (check.ok, strict.refusals, len(strict.accepted)) == (True, [], 3)
    assert re.fullmatch(
        r"answered a small call in \S+ s; called a tool; wrote a complex reply in the right format; "
        r"read \S+ of \S+ tokens from its cache; took \S+ s over a whole turn; "
        r"is used with a context window of \S+ tokens; this cost \$0\.0\d+",
        check.detail,
    )
    assert not any("price cache" in call.text for call in strict.accepted)


@pytest.mark.parametrize("effort", ["minimal", "max"])
@pytest.mark.parametrize("seat", [*SEATS, "openai:gpt-5.5"])
async def test_each_provider_is_sent_an_effort_that_it_takes(folder, strict, seat, effort):
    write(folder, {"rebut.toml": f'[seats."{seat}"]\neffort = "{effort}"'})

    check = (await doctor([seat], trust_project=True))[-1]

    assert (check.ok, strict.refusals) == (True, [])
    assert all(re.search('effort"|thinking_?level"', call.text, re.IGNORECASE) for call in strict.accepted)


def test_the_command_says_what_a_seat_lacks_and_what_the_calls_cost(folder, server):
    write(folder, {"rebut.toml": f'[seats."{server.seat}"]\ninput_price = 100\noutput_price = 0'})
    server.answer = lambda call: Says("No.") if "tools" in call.body else by_schema(call)

    done = run("doctor", "--model", server.seat, "--trust-project")

    assert done.returncode == 0
    for words in ("did NOT call a tool", "did NOT write a complex reply", "NO cached tokens", "this cost $0.0300"):
        assert words in done.out
    assert "32,000 tokens is assumed" in done.out and done.err.count(f"{server.seat}: trying") == 3


async def test_a_seat_that_answers_but_refuses_a_tools_result_fails(server):
    def answer(call):
        if "All is well" in call.text:
            return Failure(403, "Not today")
        return Says(tool=READ) if "tools" in call.body else by_schema(call)

    server.answer = answer

    check = await finding(server.seat)

    assert not check.ok and "called a tool" in check.detail and "Not today" in check.detail


@pytest.mark.parametrize(("setting", "calls"), [("small = true", 1), ("tools = false", 2)])
async def test_a_seat_is_tried_only_on_what_a_run_would_ask_of_it(folder, server, setting, calls):
    write(folder, {"rebut.toml": f'[seats."{server.seat}"]\n{setting}'})

    check = (await doctor([server.seat], trust_project=True))[-1]

    assert (check.ok, len(server.calls)) == (True, calls)
    assert not any("tools" in call.body for call in server.calls)


async def test_the_host_is_asked_nothing():
    assert "nothing to call" in (await finding("host")).detail
