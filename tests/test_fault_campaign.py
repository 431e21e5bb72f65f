"""Seeded runs of every protocol, with kills and bad replies at random. `make campaign` runs 1,000."""

import asyncio
import os
import random
from collections import Counter
from fnmatch import fnmatchcase

import pytest
from crews import FIX, QUICK, assigning, crew, critics, proving
from interruption import interrupted_after
from planners import PROBLEM, REQUEST, designers, planners
from workers import workers

import rebut
from rebut.core.results import FINISHED
from rebut.testing import ScriptedSeat
from scripts import OPTIONS, QUESTION, events, panel, saying

FIRST, _, LAST = os.environ.get("CAMPAIGN_SEEDS", "0-17").partition("-")
NONSENSE = ["", "Sure! I agree.", "{}", "[]", "null", '{"verdict": "PASS"', '{"a":' * 3000, "\x00\ud800\x1b[2J"]
PROOF = proving("import till\nassert till.total([5]) == 5\n", fix=[FIX], severity="low")
WORKFLOWS = ["/fix:fast", "/ask:fast", "/plan:hard", "/cook:fast", "/brainstorm:team"]

# Its seat, how it starts, the steps that must have been heard for it to agree, and whether it says that it did.
PROTOCOLS = {
    "debate": (
        panel,
        lambda dice, **shared: rebut.debate(QUESTION, options=OPTIONS, topic="performance", **shared),
        ["argue/*", "*score/*"],
        lambda result: result.outcome.decision is not None,
    ),
    "design": (
        lambda: designers({"round/*": saying(stance="Expire.", objection="")}),
        lambda dice, **shared: rebut.design(PROBLEM, **shared),
        ["round/*", "lead/*"],
        lambda result: result.outcome.recommendation is not None,
    ),
    "plan": (
        planners,
        lambda dice, **shared: rebut.plan(REQUEST, **shared),
        ["draft*", "review/*"],
        lambda result: result.status == "completed",
    ),
    "team": (
        lambda: crew({"assign/retry-*": assigning()}),
        lambda dice, **shared: rebut.team("Mend the total", checks=[QUICK], **shared),
        ["assign*", "execute/*", "review/*"],
        lambda result: bool(result.outcome.stamp),
    ),
    "review": (
        lambda: critics(PROOF),
        lambda dice, **shared: rebut.review(["till.py"], **shared),
        ["inspect/correctness*", "inspect/security*"],
        lambda result: result.status == "completed",
    ),
    "run": (
        workers,
        lambda dice, **shared: rebut.run(f"{dice.choice(WORKFLOWS)} mend the total", checks=[QUICK], **shared),
        ["account*"],
        lambda result: any(each.status == "met" for each in result.outcome.requirements),
    ),
}


def unreliable(sound, dice, silenced, heard):
    """`sound` as a bad day leaves it. The steps that match `silenced` never get a usable reply."""
    rate = dice.choice([0.1, 0.3, 0.6])

    async def reply(request):
        whole = await sound.reply(request)
        if dice.random() > rate and not fnmatchcase(request.step, silenced):
            heard.append(request.step)
            return whole.model_copy(update={"input_tokens": len(request.prompt) // 3, "output_tokens": 4000})
        match dice.choice(["rate limit", "stall", "cut", "dropped", "refused", "nonsense", "nonsense"]):
            case "rate limit":
                return rebut.SeatError("Slow down.", fault="transient", retry_after=0)
            case "stall":
                await asyncio.Event().wait()
            case "cut":
                return rebut.Reply(text=whole.text[: dice.randrange(len(whole.text) - 1)], finish="cut_off")
            case "dropped":
                return whole.text[: dice.randrange(len(whole.text) - 1)]
            case "refused":
                return rebut.Reply(finish="refused")
        return dice.choice(NONSENSE)

    return ScriptedSeat({"*": reply})


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
async def test_a_run_on_a_bad_day(sandbox, till, seed):
    dice, heard, recorded = random.Random(seed), [], []
    sound, start, needed, agreed = list(PROTOCOLS.values())[seed % len(PROTOCOLS)]
    seat = unreliable(sound(), dice, dice.choice([*needed, "", "", ""]), heard)
    cap = dice.choice([3, 10, 200, 200, 200])
    tokens = dice.choice([30_000, *[10**7] * 4])
    going = start(dice, models=seat, max_calls=cap, max_tokens=tokens, timeout=0.2, yes=dice.random() < 0.5)

    for _ in range(60):
        await interrupted_after(dice.randint(1, 60), going)
        result = await rebut.show("last")
        earlier, recorded = recorded, await events(till, result.run_id)
        assert recorded[: len(earlier)] == earlier
        if result.status in FINISHED or any(each.kind == "budget" for each in result.pending):
            break
        going = going_on(result, seat, dice)
    else:
        pytest.fail("It never ended.")

    calls = {each.number: each for each in recorded if each.type == "call_started"}
    usable = [calls[each.number] for each in recorded if each.type == "call_replied" and each.value is not None]
    assert max(Counter((each.step, each.inputs) for each in usable).values(), default=1) == 1
    assert len(seat.requests) <= len(calls) <= cap and result.usage.input_tokens + result.usage.output_tokens <= tokens
    if result.outcome and agreed(result):
        assert all(any(fnmatchcase(step, pattern) for step in heard) for pattern in needed), heard
    assert (await rebut.verify("last")).ok


def going_on(result, seat, dice):
    if result.status != "waiting":
        return rebut.resume("last", models=seat)
    asked = result.pending[0]
    approves = asked.kind == "approval" and "blockers" not in asked.step
    answer = {"recovery": dice.choice("ABB")}.get(asked.kind, "approve" if approves else "decline")
    return rebut.answer("last", asked.step, answer, models=seat)
