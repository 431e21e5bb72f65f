"""Retries, corrections, deadlines, budgets and the four options."""

import asyncio
import json

import pytest
from projects import write
from servers import by_schema

import rebut
from rebut import Reply, SeatError, Traits
from rebut.engine import clock
from rebut.engine.turns import runner
from rebut.testing import ScriptedSeat
from scripts import asked, case, debate, events, never, panel, steps

pytestmark = pytest.mark.usefixtures("folder")

BUSY = SeatError("It is busy.", fault="transient")
DEAD = SeatError("The key was refused.", "Check KEY.")


async def test_a_transient_fault_is_retried_three_times_and_recorded_with_its_class(folder):
    result = await debate(seat := panel({"argue/dev": [BUSY] * 3, "argue/architect": lambda _: BUSY}))

    assert (len(asked(seat, "argue/dev")), len(asked(seat, "argue/architect"))) == (4, 4)
    assert result.headline == "In memory (90 of 100). Absent: architect."
    failures = [event for event in await events(folder, result.run_id) if event.type == "call_failed"]
    assert {(each.recovery, each.step, each.role) for each in failures} == {
        ("E1", "argue/dev", "dev"),
        ("E1", "argue/architect", "architect"),
    }


async def test_backoff_grows_and_retry_after_is_honoured(monkeypatch):
    slept, sleep = [], asyncio.sleep
    monkeypatch.setattr(runner, "BACKOFF_SECONDS", 4)
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: slept.append(seconds) or sleep(0))

    await debate(panel({"argue/dev": [BUSY, BUSY, SeatError("Wait.", fault="transient", retry_after=42)]}))

    assert [int(seconds) for seconds in slept] == [1, 2, 42]


async def test_a_limit_that_resets_much_later_waits_and_says_when():
    result = await debate(panel({"*": lambda _: SeatError("Used up.", fault="transient", retry_after=7200)}))

    assert (result.status, result.usage.calls) == ("waiting", 3)
    assert "The limit resets at 20" in result.pending[0].prompt


@pytest.mark.parametrize(
    "bad",
    [
        "",
        "<think>Hmm, Redis.</think>",
        "I choose Redis.",
        Reply(text=json.dumps(case("Redis")), finish="cut_off"),
        Reply(text=json.dumps(case("Redis")), finish="refused"),
    ],
)
async def test_a_reply_that_stays_bad_is_an_absence_and_never_a_vote(bad):
    result = await debate(seat := panel({"argue/dev": lambda _: bad}))

    assert len(asked(seat, "argue/dev")) == 3
    assert "That reply could not be used" in asked(seat, "argue/dev")[1].messages[-1].text
    assert [score.role for score in result.outcome.scores] == ["architect", "devops"]
    assert "Absent: dev." in result.headline


async def test_a_cut_off_reply_gets_more_room():
    await debate(seat := panel({"argue/dev": Reply(text='{"a', finish="cut_off")}))

    assert [request.max_output_tokens for request in asked(seat, "argue/dev")] == [8000, 16000]


async def test_a_prompt_that_is_too_long_is_shortened(folder):
    write(folder, {"spec.md": "A line of the specification.\n" * 500})

    result = await debate(seat := panel({"argue/dev": SeatError("Too long.", fault="too_long")}), context=["spec.md"])

    first, second = (len(request.prompt) for request in asked(seat, "argue/dev"))
    assert second < first / 2
    assert any(warning.startswith("Left out to fit scripted: spec.md lines") for warning in result.warnings)


async def test_a_fallback_seat_stands_in(folder, server):
    write(folder, {"rebut.toml": f'[seats.scripted]\nfallback = "{server.seat}"'})

    result = await debate(seat := ScriptedSeat({"*": lambda _: DEAD}), trust_project=True)

    assert (result.status, result.outcome.absent, len(server.calls)) == ("completed", [], 7)
    assert all(step.startswith("argue") for step in steps(seat))
    assert any("stood in as dev. scripted: The key was refused." in warning for warning in result.warnings)


async def test_when_most_seats_time_out_it_is_inconclusive_and_the_headline_says_who():
    result = await debate(panel({"argue/dev": never, "argue/architect": never}), timeout=0.5)

    assert (result.status, result.outcome.decision) == ("inconclusive", None)
    assert result.headline == "Inconclusive: fewer than 2 arguments were made. Absent: dev, architect."


async def test_at_the_deadline_it_goes_on_with_the_arguments_it_has():
    result = await debate(seat := panel({"argue/architect": never}), deadline=1, rounds=2)

    assert (result.status, result.outcome.decision) == ("completed", "In memory")
    assert "deadline" in result.outcome.absent[0].reason
    assert not any(step.startswith("rebut") for step in steps(seat))


async def test_only_active_time_counts(monkeypatch):
    moment = [0.0]
    monkeypatch.setattr(clock, "monotonic", lambda: moment[0])
    active = clock.ActiveClock(5)

    async def call_with_a_sleep_in_it():
        for passed in (2, 3600, 1):
            moment[0] += passed
            active.now()
        return "answered"

    moment[0] += 9

    assert await active.within(60, call_with_a_sleep_in_it()) == "answered"
    assert active.now() == 8


async def test_a_providers_concurrency_limit_holds_across_runs():
    speaking, most = set(), []

    async def counted(request):
        speaking.add(id(request))
        await asyncio.sleep(0.02)
        most.append(len(speaking))
        speaking.remove(id(request))
        return case("Redis")

    seats = [panel({"argue/*": counted}, name=f"one:{n}", traits=Traits(concurrency=2)) for n in range(3)]
    await asyncio.gather(*map(debate, seats))

    assert (len(most), max(most)) == (9, 2)


@pytest.fixture
async def stuck():
    seat = panel({"argue/dev": lambda _: "", "argue/architect": lambda _: ""})
    result = await debate(seat, yes=True)
    assert (result.status, result.exit_code, result.pending[0].kind) == ("waiting", 3, "recovery")
    seat.requests.clear()
    return seat, result.pending[0]


async def test_a_failed_recovery_names_the_error_the_impact_and_four_options(stuck):
    seat, pending = stuck

    assert all(
        part in pending.prompt for part in ("dev: scripted: No valid reply", "Impact:", "\nA ", "\nB ", "\nC ", "\nD ")
    )
    assert (await rebut.resume("last", models=seat, yes=True)).pending == [pending]
    assert seat.requests == []


async def test_option_a_asks_only_the_absent_again(stuck):
    result = await rebut.answer("last", stuck[1].step, "a", models=stuck[0])

    assert (result.status, result.outcome.absent) == ("completed", [])
    assert sorted(steps(stuck[0])[:2]) == ["argue/architect/retry-1", "argue/dev/retry-1"]
    assert len(steps(stuck[0])) == 6


async def test_option_b_records_the_gap(stuck):
    result = await rebut.answer("last", stuck[1].step, {"option": "B"}, models=stuck[0])

    assert (result.status, stuck[0].requests) == ("inconclusive", [])
    assert any("chose to skip" in warning for warning in result.warnings)


async def test_option_c_passes_on_what_was_missing(stuck):
    with pytest.raises(rebut.InputError, match="option C needs its text"):
        await rebut.answer("last", stuck[1].step, "C", models=stuck[0])

    result = await rebut.answer("last", stuck[1].step, "C: We see 40 requests a second.", models=stuck[0])

    assert result.status == "completed"
    assert "We see 40 requests a second." in asked(stuck[0], "argue/dev/retry-1")[0].prompt


async def test_option_d_has_everyone_argue_the_changed_requirement(stuck):
    result = await rebut.answer("last", stuck[1].step, "D: Stale prices are fine.", models=(seat := panel()))

    assert result.outcome.question.constraints == ["Stale prices are fine."]
    assert ["Stale prices are fine." in request.prompt for request in seat.requests] == [True] * 7


async def test_resuming_with_another_seat_replaces_a_dead_one():
    waiting = await debate(dead := ScriptedSeat({"*": lambda _: DEAD}, name="dead"))

    result = await rebut.resume("last", models=panel())

    assert "dead: The key was refused. Check KEY." in waiting.headline
    assert len(set(steps(dead))) == len(steps(dead))
    assert (result.status, result.outcome.absent) == ("completed", [])


@pytest.mark.parametrize(("also", "limit"), [("", 1234), ('api_key_env = "MY_KEY"', 4000)], ids=["plain", "untrusted"])
async def test_a_seat_that_is_named_on_resume_has_the_settings_written_for_it_since(folder, server, also, limit):
    await debate(ScriptedSeat({"*": lambda _: DEAD}, name="dead"))
    write(folder, {"rebut.toml": f'[seats."{server.seat}"]\nmax_output = 1234\n{also}'})
    server.answer = by_schema

    await rebut.resume("last", models=server.seat)

    assert {call.body.get("max_tokens") or call.body["max_completion_tokens"] for call in server.calls} == {limit}


class Priced(rebut.Seat):
    """Uses every token that it is allowed, at a dollar a million."""

    def __init__(self):
        super().__init__("priced", Traits(max_output=1000))
        self.script = panel()

    def price(self, input_tokens, output_tokens):
        return (input_tokens + output_tokens) / 1e6

    async def reply(self, request):
        await asyncio.sleep(0.01)
        tokens = {"input_tokens": len(request.prompt) // 2, "output_tokens": request.max_output_tokens}
        return (await self.script.reply(request)).model_copy(update=tokens | {"cost_usd": self.price(**tokens)})


@pytest.mark.parametrize(
    ("cap", "low", "used"),
    [
        ("max_calls", 2, lambda usage: usage.calls),
        ("max_tokens", 7000, lambda usage: usage.input_tokens + usage.output_tokens),
        ("max_cost", 0.007, lambda usage: usage.cost_usd),
    ],
)
async def test_parallel_calls_cannot_overshoot_and_a_higher_budget_goes_on(cap, low, used):
    waiting = await debate(seat := Priced(), yes=True, **{cap: low})

    assert [(each.step, each.kind) for each in waiting.pending] == [(f"budget/{cap}", "budget")]
    assert 0 < used(waiting.usage) <= low
    result = await rebut.answer("last", f"budget/{cap}", str(low * 20), models=seat)
    assert (result.status, result.usage.calls) == ("completed", 7)


async def test_a_cost_cap_on_an_unpriced_seat_is_refused():
    with pytest.raises(rebut.InputError, match=r"price of scripted is not known.*--max-tokens"):
        await debate(panel(), max_cost=1)


async def test_a_seat_that_raises_by_mistake_leaves_a_run_that_can_be_resumed():
    with pytest.raises(ZeroDivisionError):
        await debate(panel({"write-up": ZeroDivisionError()}))

    assert (await rebut.show("last")).status == "failed"
    assert (await rebut.resume("last", models=(seat := panel()))).status == "completed"
    assert steps(seat) == ["write-up"]


async def test_one_rejected_prompt_does_not_unseat_the_model():
    result = await debate(seat := panel({"argue/architect": SeatError("Flagged.", fault="rejected")}))

    assert (result.headline, len(asked(seat, "argue/architect"))) == ("In memory (90 of 100). Absent: architect.", 1)


async def test_a_judge_that_times_out_does_not_waste_the_arguments():
    waiting = await debate(panel({"*score/*": never}), timeout=0.5)

    result = await rebut.answer("last", waiting.pending[0].step, "A", models=(seat := panel()), timeout=60)

    assert (result.outcome.decision, len(steps(seat))) == ("In memory", 4)
