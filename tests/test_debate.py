"""The scored debate's rules, through the library."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from projects import git, write

import rebut
from rebut.testing import ScriptedSeat
from scripts import (
    OPTIONS,
    QUESTION,
    QUOTE,
    asked,
    card,
    case,
    debate,
    events,
    fair_judge,
    fill,
    merits,
    panel,
    plainly,
    saying,
    steps,
)

pytestmark = pytest.mark.usefixtures("project")


async def test_three_agents_take_seven_calls_and_the_top_total_wins(project):
    result = await debate(seat := panel())

    assert (result.status, result.headline, result.usage.calls) == ("completed", "In memory (90 of 100).", 7)
    assert [(score.role, score.total) for score in result.outcome.scores] == [
        ("dev", 90),
        ("architect", 80),
        ("devops", 70),
    ]
    assert [argument.role for argument in result.outcome.dissent] == ["devops"]
    assert [step.partition("/")[0] for step in steps(seat)] == ["argue"] * 3 + ["score"] * 3 + ["write-up"]
    assert git(project, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("topic", "roles"),
    {
        "architecture": "architect dev devops security",
        "security": "security architect dev devops",
        "performance": "dev architect devops",
        "implementation": "dev architect test",
        "devops": "devops architect security",
        "Feature": "product architect doc",
    }.items(),
)
async def test_each_topic_seats_its_panel_and_its_lead_writes_up(topic, roles):
    result = await debate(seat := ScriptedSeat({"*": plainly}), topic=topic)

    assert [a.role for a in result.outcome.arguments if not a.assigned] == roles.split()
    assert asked(seat, "write-up")[0].role == roles.split()[0]


async def test_models_are_dealt_in_order_and_the_first_judges():
    first, second, third = panel(name="first"), panel(name="second"), panel(name="third")

    result = await debate([first, second], roles={"DevOps": third})

    assert (steps(second), steps(third)) == (["argue/architect"], ["argue/devops"])
    assert result.outcome.judges == ["first"]
    assert not any("filled every seat" in warning for warning in result.warnings)


async def test_one_model_in_every_seat_is_said():
    assert any("One model (scripted) filled every seat" in warning for warning in (await debate(panel())).warnings)


async def test_the_first_round_is_blind_and_judges_see_no_names():
    await debate(panel({"rebut/*": plainly}), rounds=2, judges=(seat := panel({"*": plainly}, name="j")))
    await debate(arguer := panel())

    assert all("merit" not in request.prompt for request in arguer.requests if request.step.startswith("argue"))
    assert seat.requests
    for request in seat.requests:
        assert not re.search(r"\b(architect|devops|dev|scripted)\b", request.prompt, re.IGNORECASE)


async def test_each_argument_stands_once_in_each_place():
    await debate(seat := panel())

    orders = [merits(request) for request in seat.requests if request.role == "judge"]
    assert [sorted(place) for place in zip(*orders, strict=True)] == [[70, 80, 90]] * 3


def first_is_best(request):
    return {"cards": {letter: card(95 - 20 * at) for at, letter in enumerate("ABC"[: len(merits(request))])}}


async def test_a_judge_that_prefers_what_it_reads_first_picks_no_winner():
    result = await debate(panel({"score/*": first_is_best}))

    assert {score.total for score in result.outcome.scores} == {75}
    assert (result.outcome.close, result.outcome.margin) == (True, 0)


async def test_a_tie_that_the_lead_does_not_break_is_inconclusive():
    seat = panel({"score/*": first_is_best, "write-up": lambda _: ""})
    waiting = await debate(seat)

    result = await rebut.answer("last", waiting.pending[0].step, "B", models=seat)

    assert (result.status, result.outcome.decision) == ("inconclusive", None)


async def test_half_a_rotation_does_not_count():
    result = await debate(seat := panel({"score/1/2": lambda _: "", "*score/*": first_is_best}))

    assert sorted(step for step in steps(seat) if "rescore" in step) == ["rescore/1/1", "rescore/1/2", "rescore/1/3"]
    assert {score.total for score in result.outcome.scores} == {95}
    assert result.headline.endswith("Absent: judge.")


async def test_judges_are_averaged_and_an_absent_one_is_named():
    harsh = ScriptedSeat({"score/*": lambda _: {"cards": dict.fromkeys("ABC", card(50))}}, name="harsh")
    mute = ScriptedSeat({"score/*": lambda _: ""}, name="mute")

    result = await debate(seat := panel(), judges=[seat, harsh, mute])

    assert [score.total for score in result.outcome.scores] == [70, 65, 60]
    assert result.outcome.judges == ["scripted", "harsh"]
    assert "mute" in result.outcome.absent[0].reason


async def test_numbers_decide_whatever_the_prose_says():
    def contradicts_itself(request):
        reply = fair_judge(request)
        for each in reply["cards"].values():
            each["technical_reason"] = "Redis is clearly the winner and ranks first."
        return reply | {"winner": "Redis"}

    lead = lambda request: plainly(request) | {"choice": "Redis", "rationale": "Redis."}  # noqa: E731
    result = await debate(panel({"score/*": contradicts_itself, "write-up": lead}))

    assert result.outcome.decision == "In memory"


async def test_eleven_out_of_ten_is_sent_back():
    too_many = {"cards": dict.fromkeys("ABC", card(100) | {"feasibility": 11})}

    result = await debate(seat := panel({"score/1/1": too_many}))

    assert "cards.A.feasibility is 11, but must be at most 10" in asked(seat, "score/1/1")[1].messages[-1].text
    assert result.outcome.scores[0].total == 90


@pytest.mark.parametrize(("same", "rival", "close"), [(88, 70, False), (80, 87, False), (80, 88, True)])
async def test_close_means_a_different_option_less_than_five_behind(same, rival, close):
    script = {
        "argue/dev": case("In memory", 92),
        "argue/architect": case("In memory", same),
        "argue/devops": case("Redis", rival),
    }

    result = await debate(seat := panel(script))

    assert result.outcome.close is close
    assert ("choice" in asked(seat, "write-up")[0].reply_schema["properties"]) is close


@pytest.mark.parametrize(
    ("choice", "decision", "said"),
    [("Redis", "Redis", "so the lead chose"), ("a hybrid of these", "Memory before Redis.", "proposed a hybrid")],
)
async def test_the_lead_settles_a_close_debate(project, choice, decision, said):
    lead = lambda request: plainly(request) | {"choice": choice, "proposal": "Memory before Redis."}  # noqa: E731

    result = await debate(panel({"argue/devops": case("Redis", 88), "write-up": lead}))

    assert result.outcome.decision == decision
    assert said in (project / result.artifacts[0]).read_text("utf-8")


async def test_an_option_that_nobody_chose_gets_an_advocate(project):
    result = await debate(seat := panel({"argue/devops": case("In memory", 70)}))

    assert asked(seat, "advocate/1")[0].reply_schema["properties"]["recommendation"]["enum"] == ["Redis"]
    assert [(a.role, a.recommendation) for a in result.outcome.arguments if a.assigned] == [("advocate-1", "Redis")]
    assert (result.outcome.margin, result.outcome.dissent) == (50, [])
    assert "Advocate 1 (assigned): Redis (40)" in (project / result.artifacts[0]).read_text("utf-8")


async def test_rebuttals_stop_at_agreement_and_a_changed_mind_says_why(project):
    held = case("In memory", 90, response="No.", what_changed="Nothing did.")
    silent = case("In memory", 60, response="Fair.")
    script = {"rebut/2/devops": [silent, silent | {"what_changed": "There is one process."}], "rebut/2/*": [held, held]}

    result = await debate(seat := panel(script), rounds=3)

    assert "what_changed is empty" in asked(seat, "rebut/2/devops")[1].messages[-1].text
    assert not any(step.startswith("rebut/3") for step in steps(seat))
    assert "Redis: There is one process." in (project / result.artifacts[0]).read_text("utf-8")
    assert "Architect" not in asked(seat, "rebut/2/dev")[0].prompt


async def test_rounds_stop_at_the_cap_and_a_missed_round_keeps_the_last_argument():
    holding = lambda _: case("In memory", 90, response="No.", what_changed="Nothing.")  # noqa: E731

    result = await debate(seat := panel({"rebut/?/devops": lambda _: "", "rebut/*": holding}), rounds=3)

    assert {step.split("/")[1] for step in steps(seat) if step.startswith("rebut")} == {"2", "3"}
    assert result.outcome.scores[-1].recommendation == "Redis"
    assert [absence.reason[:10] for absence in result.outcome.absent] == ["In round 2", "In round 3"]


FRAMING = {"clarity": "clear", "question": "Which cache?", "topic": "performance", "options": OPTIONS}


async def test_framing_finds_the_topic_and_options_and_keeps_the_users_own():
    seat = panel({"frame": FRAMING | {"requirements": ["Prices stay fresh."]}})

    result = await debate(seat, options=["No cache"], topic=None)

    assert result.outcome.question.options == ["No cache", *OPTIONS]
    assert "Prices stay fresh." in asked(seat, "argue/dev")[0].prompt
    assert [a.recommendation for a in result.outcome.arguments if a.assigned] == ["No cache"]


async def test_a_vague_question_is_inconclusive_with_a_sharper_one():
    vague = FRAMING | {"clarity": "too_vague", "missing": ["What should improve."]}
    with ScriptedSeat({"frame": vague}) as seat:
        result = await debate(seat, question="Make it better", options=[], topic=None, yes=True)

    assert (result.status, result.exit_code, result.outcome.decision) == ("inconclusive", 4, None)
    assert (result.outcome.missing, result.outcome.sharper_question) == (["What should improve."], "Which cache?")
    assert result.artifacts[0].startswith(".rebut/")


async def test_participants_may_decline():
    declined = case("Redis", standing="lacks_context", missing="The load.", sharper_question="At what load?")

    result = await debate(panel({"argue/dev": declined, "argue/devops": declined}))

    assert (result.status, result.outcome.missing, result.outcome.sharper_question) == (
        "inconclusive",
        ["The load."],
        "At what load?",
    )


async def test_a_verdict_from_a_seat_that_could_not_read_is_an_abstention():
    result = await debate(panel({"argue/dev": case("In memory", 99, standing="could_not_read")}))

    assert [score.role for score in result.outcome.scores] == ["architect", "devops"]
    assert result.headline == "In memory (80 of 100). Absent: dev."


async def test_judges_are_told_which_quotes_are_real():
    quotes = [
        QUOTE,
        QUOTE | {"start_line": 40, "end_line": 40, "quote": "def cached_price(item):"},
        QUOTE | {"quote": "USE_REDIS = True"},
    ]

    result = await debate(seat := panel({"argue/dev": case("In memory", 90, evidence=quotes)}))

    assert [(q.status, q.start_line) for q in result.outcome.evidence] == [
        ("verified", 3),
        ("moved", 6),
        ("not_found", 3),
    ]
    assert "NOT FOUND in shop/cache.py:3\nUSE_REDIS = True" in asked(seat, "score/1/1")[0].prompt


async def test_a_project_sets_its_own_weights_panels_and_personas(project):
    settings = """
        [debate.weights]
        technical = 10
        security = 40
        [debate.panels]
        privacy = ["security", "product", "doc", "test", "dev"]
        [personas]
        security = "You answer to the regulator."
    """
    write(project, {"rebut.toml": settings})

    result = await debate(seat := ScriptedSeat({"*": plainly}), topic="privacy")

    assert [a.role for a in result.outcome.arguments][:5] == ["security", "product", "doc", "test", "dev"]
    assert "You answer to the regulator." in asked(seat, "argue/security")[0].prompt
    limits = asked(seat, "score/1/1")[0].reply_schema["$defs"]["entry"]["properties"]
    assert (limits["technical"]["maximum"], limits["security"]["maximum"]) == (10, 40)


async def test_the_record_follows_the_users_language(project):
    def lead(request):
        reply = plainly(request)
        return reply | {"labels": reply["labels"] | {"participants": "Участники"}}

    spoken = {"argue/*": lambda _: case("Redis", rationale="Это стоит merit 80 баллов, потому что так надёжнее.")}
    result = await debate(seat := panel(spoken | {"write-up": lead}), question="Где хранить кэш цен?")

    assert "in the language of the user's request" in seat.requests[0].system
    assert "## Участники" in (project / result.artifacts[0]).read_text("utf-8")


async def test_every_schema_says_by_itself_what_is_valid():
    result = await debate(seat := ScriptedSeat({"*": plainly}), options=[], topic=None)

    assert result.status == "completed"
    assert len(set(steps(seat))) == len(steps(seat))
    for request in seat.requests:
        Draft202012Validator.check_schema(request.reply_schema)
        Draft202012Validator(request.reply_schema).validate(fill(request.reply_schema))


async def test_a_small_model_gets_short_prompts():
    await debate(large := ScriptedSeat({"*": plainly}))
    await debate(small := ScriptedSeat({"*": plainly}, traits=rebut.Traits(window=4096, small=True)))

    assert len(asked(small, "argue/dev")[0].prompt) < len(asked(large, "argue/dev")[0].prompt) * 0.6


async def test_a_small_judge_picks_and_code_turns_its_picks_into_points():
    picks = {f"score/1/{n}": saying(best=best) for n, best in enumerate(["Redis", "In memory", "Redis"], 1)}
    judge = ScriptedSeat(picks, name="tiny", traits=rebut.Traits(window=4096, small=True))

    result = await debate(panel(), judges=[judge])

    assert list(judge.requests[0].reply_schema["properties"]) == ["constraint", "comparison", "best"]
    assert {each.recommendation: each.total for each in result.outcome.scores} == {"Redis": 66.67, "In memory": 53.33}
    assert any("tiny is too small to give marks" in warning for warning in result.warnings)
    assert (await rebut.verify(result.run_id)).ok


async def test_a_full_judge_cannot_leave_out_its_cards():
    seat = panel({"score/1/1": [{"best": "Redis"}, fair_judge]})

    assert (await debate(seat)).outcome.decision == "In memory"
    assert len(asked(seat, "score/1/1")) == 2


async def test_arguments_and_the_decision_travel_as_envelopes(project):
    result = await debate(panel(), yes=True)

    sent = [event.envelope for event in await events(project, result.run_id) if event.type == "sent"]
    assert [(each.sender, each.payload.kind) for each in sent][2:] == [("devops", "ARGUMENT"), ("debate", "DECISION")]
    assert json.loads(sent[-1].model_dump_json())["from"] == "debate"


async def test_from_carries_the_decision_and_its_constraints():
    await debate(panel(), constraints=["No new servers."])

    await debate(seat := panel(), question="How large may it grow?", from_="last")

    assert all(part in seat.requests[0].prompt for part in (QUESTION, "Decided: In memory", "- No new servers."))


async def test_ask_is_one_call_and_no_file_and_leaves_last_alone():
    about = await debate(panel())
    with ScriptedSeat({"answer": {"answer": "It would add a server."}}) as seat:
        result = await rebut.ask("last", "Why not Redis?", models=seat)

    assert (result.outcome.answer, result.usage.calls, result.artifacts) == ("It would add a server.", 1, [])
    assert "DevOps: Redis (70)" in seat.requests[0].prompt
    assert (await rebut.show("last")).run_id == about.run_id


async def test_a_dry_run_calls_nothing_and_starts_no_run(project):
    with ScriptedSeat({}) as seat:
        result = await debate(seat, dry_run=True)

    assert (result.preview.calls, result.preview.cost_usd) == ((7, 14), None)
    assert "shop/cache.py" in result.preview.files
    assert (await rebut.runs(), git(project, "for-each-ref", "refs/rebut")) == ([], "")


async def test_fields_that_a_reply_makes_moot_may_be_empty():
    unmoved = lambda _: case("In memory", 90, response="No.", what_changed="")  # noqa: E731
    script = {
        "argue/architect": {"standing": "too_vague", "rationale": "", "recommendation": None},
        "rebut/2/dev": unmoved,
        "rebut/2/devops": case("Redis", 88, response="No."),
        "write-up": lambda request: plainly(request) | {"choice": "Redis", "proposal": ""},
    }

    result = await debate(seat := panel(script), rounds=2)

    assert (result.outcome.decision, len(steps(seat))) == ("Redis", len(set(steps(seat))))
    assert result.outcome.absent[0].reason.startswith("Abstained")


async def test_ask_obeys_the_configured_budget(monkeypatch):
    await debate(panel())
    monkeypatch.setenv("REBUT_MAX_TOKENS", "10")

    assert (await rebut.ask("last", "Why?", models=ScriptedSeat({}))).status == "waiting"
