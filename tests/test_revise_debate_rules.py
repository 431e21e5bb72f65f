"""Revising a debate: no option wins by default, and nothing that the user gave is dropped unsaid."""

import pytest
from projects import write
from test_debate_experiments import doubting, prints, settled, settling  # noqa: F401
from test_revise_debate import THREE, WORKERS, assert_sound, effects, revisers, treatments

import rebut
from rebut.engine.recorded_run import RecordedRun
from rebut.journal.history import History
from rebut.protocols.debate.recheck import recheck
from scripts import MAXIMA, OPTIONS, card, case, debate, events, merits, panel, saying

pytestmark = pytest.mark.usefixtures("project")


async def debate_with_redis_unargued():
    """The options are the framer's, so no advocate speaks for the one that the panel passes over."""
    framing = {"question": "Which cache?", "topic": "performance", "options": OPTIONS, "clarity": "clear"}
    seat = panel({"frame": framing, "argue/devops": case("In memory", 70)})
    return await debate(seat, options=[], topic=None)


@pytest.mark.parametrize(("effect", "winner"), [("none", "In memory"), ("rescore", "Redis"), ("withdrawn", "Redis")])
async def test_the_only_option_argued_stays_unopposed_only_while_it_is_untouched(project, effect, winner):
    await debate_with_redis_unargued()

    result = await rebut.revise("last", "It must survive a restart.", models=revisers(effects("none", effect)))

    assert result.outcome.decision == winner
    await assert_sound(project, result)


async def test_a_new_constraint_may_rule_out_all_that_were_argued_so_the_others_are_argued():
    framing = {"question": "Which cache?", "topic": "performance", "options": THREE, "clarity": "clear"}
    await debate(panel({"frame": framing}), options=[], topic=None)
    seat = revisers(effects("rescore", "rescore", "none", constraints=["Use what we run already."]))

    result = await rebut.revise("last", "Use what we run already.", models=seat)

    assert treatments(result) == {"Redis": "rescored", "In memory": "rescored", "Memcached": "added"}


async def test_an_unargued_option_that_the_experiment_now_favours_is_argued(project, prints):  # noqa: F811
    prints["share"] = ["ANSWER: yes"]
    framing = {"question": "Which cache?", "topic": "performance", "options": THREE, "clarity": "clear"}
    script = {"frame": framing, "score/*": doubting, "settle": settling(no_favours="Memcached")}
    await debate(settled(script), options=[], topic=None)
    prints["share"] = ["ANSWER: no"]

    result = await rebut.revise("last", WORKERS, models=revisers(effects("none", "none", "none")))

    assert result.outcome.decision == "Memcached"
    await assert_sound(project, result)


def marking(marks):
    """A judge that gives these marks, by each argument's merit."""

    def judge(request):
        cards = [card(0) | dict(zip(MAXIMA, marks[merit], strict=True)) for merit in merits(request)]
        return {"cards": dict(zip("ABC", cards, strict=False))}

    return judge


async def test_the_argument_that_leads_under_new_weights_meets_a_new_option():
    await debate(panel({"score/*": marking({90: (27, 22, 4, 12, 9), 80: (20, 15, 20, 8, 5), 70: (15, 15, 14, 9, 5)})}))
    weights = dict(zip(MAXIMA, (15, 13, 60, 7, 5), strict=True))
    assessment = effects("none", "none", reweighs="yes", weights=weights, new_options=["Memcached"])
    seat = revisers(assessment, {"score/*": saying(), "write-up": saying()})

    result = await rebut.revise("last", "Security matters most. Consider Memcached.", models=seat)

    assert {score.role for score in result.outcome.scores} == {"architect", "advocate-1"}


def in_thirds(request):
    """In memory leads by exactly 5, with three means that end in a third."""
    more = int(request.step.endswith("/1"))
    return marking({90: (20 + more, 20 + more, 15 + more, 10, 5), 70: (20, 20, 11, 10, 5), 80: [1] * 5})(request)


async def test_marks_in_thirds_keep_a_clear_win_clear(project):
    await debate(panel({"score/*": in_thirds}))

    result = await rebut.revise("last", WORKERS, models=revisers(effects("none", "none")))

    assert (result.outcome.margin, result.outcome.close) == (5, False)
    await assert_sound(project, result)


async def test_a_lifted_constraint_can_be_given_again():
    rules = ["No new services."]
    await debate(panel(), constraints=rules)
    await rebut.revise("last", "A service is fine.", models=revisers(effects("none", "none", lifted=["P1"])))

    result = await rebut.revise("last", "I was wrong.", constraints=rules, models=revisers(effects("none", "none")))

    assert result.outcome.question.constraints == rules


async def test_an_inferred_constraint_that_is_made_hard_has_all_scored_again():
    rules = ["Survive a restart."]
    framing = {"question": "Which cache?", "topic": "performance", "options": OPTIONS, "clarity": "clear"}
    await debate(panel({"frame": framing | {"constraints": rules}}), topic=None)

    result = await rebut.revise("last", "It is a must.", constraints=rules, models=revisers(effects("none", "none")))

    assert set(treatments(result).values()) == {"rescored"} and result.outcome.question.inferred_constraints == []


async def test_a_new_option_that_does_not_fit_is_named():
    await debate(panel(), options=[*OPTIONS, *(f"Store {letter}" for letter in "ABCDEF")])
    seat = revisers(effects(*["none"] * 8, new_options=["Memcached"]))

    result = await rebut.revise("last", "What about Memcached?", models=seat)

    assert any("Memcached" in warning and "at most 8" in warning for warning in result.warnings)


async def test_a_debate_that_is_held_again_says_that_its_constraints_stand():
    framing = {"question": "Which cache?", "topic": "performance", "options": OPTIONS, "clarity": "clear"}
    await debate(panel({"frame": framing | {"clarity": "too_vague"}}), topic=None, constraints=["No new services."])

    result = await rebut.revise("last", "The price cache. A service is fine.", models=panel({"frame": framing}))

    assert any("No new services." in warning for warning in result.warnings)


async def test_what_accepting_added_to_an_edited_draft_is_not_taken_for_the_users(project):
    path = project / (await debate(panel())).artifacts[0]
    path.write_text(path.read_text("utf-8") + "\nAsk Mina about eviction.\n", "utf-8")
    await rebut.accept("last", option="Redis")

    result = await rebut.revise("last", WORKERS, models=revisers(effects("none", "none")))

    recorded = RecordedRun(History(await events(project, result.run_id)))
    assert recorded.run_input["users_lines"] == ["Ask Mina about eviction."]


async def test_a_revision_follows_the_records_to_their_new_folder(project):
    await debate(panel(), yes=True)
    (project / "docs/decisions").rename(project / "records")
    write(project, {"rebut.toml": '[paths]\ndecisions = "records"\n'})

    await rebut.revise("last", WORKERS, models=revisers(effects("reargue", "none")), yes=True)

    assert [decision.status for decision in await rebut.decisions()] == ["superseded by 0002", "accepted"]


async def test_a_revision_of_version_2_is_rechecked_with_its_rounded_marks(project):
    await debate(panel({"score/*": in_thirds}))
    result = await rebut.revise("last", WORKERS, models=revisers(effects("none", "none")))
    history = History(await events(project, result.run_id))
    history.versions["debate"] = 2

    assert any("4.99" in fault for fault in recheck(result.outcome, RecordedRun(history)))
