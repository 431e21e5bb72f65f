"""The design debate, and what comes after it."""

import re
import shutil

import pytest
from planners import design, designers, headings, leading, plan, planners
from projects import write

import rebut
from rebut.testing import ScriptedSeat
from scripts import QUOTE, asked, debate, panel, saying, steps, text_of

pytestmark = pytest.mark.usefixtures("folder")


async def test_two_rounds_and_a_document_of_eight_sections(folder):
    result = await design(seat := designers(), constraints=["No new services."])

    document = text_of(folder, result)
    assert (len(seat.requests), result.outcome.rounds) == (7, 2)
    assert re.fullmatch(r"docs/plans/\d{4}-\d\d-\d\d-expire-prices-design.md", *result.artifacts)
    assert headings(document) == [
        *("Problem Statement", "Capabilities Affected", "Out-of-Scope", "Recommended Approach"),
        *("Dissenting Views", "Trade-offs", "Acceptance Scenarios", "Decision"),
    ]
    assert "**Critic** (still stands): Clocks can jump." in document and "nobody was asked" in document
    assert "- **GIVEN** a new price_list\n- **WHEN** it is read\n" in document
    assert all("No new services." in request.prompt for request in seat.requests)


@pytest.mark.parametrize(
    ("options", "heard"), [([], [set(), {"1a"}, {"1a", "1c"}]), (["A lifetime"], [set(), set(), set()])]
)
async def test_the_first_round_goes_in_turn_unless_there_are_options(options, heard):
    await design(seat := designers(), options=options)

    stances = [set(re.findall(r"Stance: Stance (\w+)", request.prompt)) for request in seat.requests]
    assert stances[:6] == [*heard, *[{"1a", "1c", "1p"}] * 3]


async def test_teammates_read_and_may_write_plain_lines():
    lines = "POSITION: Critique\nStance: It leaks.\nReasoning: No bound.\nRisks:\n- Memory\n- Time\nConfidence: HIGH"

    result = await design(seat := designers({"round/*/critic": lambda _: lines}))

    read = "POSITION: critique\nStance: It leaks.\nReasoning: No bound.\nRisks: Memory\n  Time\nConfidence: high"
    assert read in asked(seat, "round/2/architect")[0].prompt
    assert [each.view for each in result.outcome.dissent] == ["It leaks."]


async def test_another_round_then_approval(folder):
    waiting = await design(seat := designers(), yes=False)
    assert (waiting.exit_code, (folder / "docs").exists()) == (3, False)

    (folder / waiting.artifacts[0]).write_text("My notes.", "utf-8")
    await rebut.answer("last", waiting.pending[0].step, "round: think about restarts", models=seat)
    result = await rebut.accept("last")

    assert "think about restarts" in asked(seat, "round/3/critic")[0].prompt
    assert text_of(folder, waiting) == "My notes."
    assert result.outcome.rounds == 3 and "Approved by the user." in text_of(folder, result)


async def test_an_override_gets_scenarios_of_its_own(folder):
    theirs = [{"name": name, "given": "a", "when": "b", "then": "c"} for name in ("No cache", "No cache")]
    waiting = await design(seat := designers({"lead/2/override": leading(scenarios=theirs)}), yes=False)

    result = await rebut.answer("last", waiting.pending[0].step, "override: Remove the cache.", models=seat)

    assert result.outcome.recommendation == "Remove the cache."
    assert [each.name for each in result.outcome.scenarios] == ["No cache", "No cache (2)"]
    assert "The team recommended: Give each entry a lifetime." in text_of(folder, result)


async def test_one_absent_teammate_is_named_and_two_are_too_many():
    result = await design(designers({"round/*/critic": lambda _: ""}))
    waiting = await design(seat := designers({"round/1/[cp]*": lambda _: ""}))

    assert result.status == "completed" and "Absent: critic" in result.headline
    assert (await rebut.answer("last", waiting.pending[0].step, "B", models=seat)).status == "inconclusive"


@pytest.mark.parametrize("scenarios", [1, 5])
async def test_there_are_two_to_four_scenarios(scenarios):
    one = {"name": "A", "given": "a", "when": "b", "then": "c"}

    assert (await design(designers({"lead/*": leading(scenarios=[one] * scenarios)}))).pending[0].kind == "recovery"


@pytest.mark.parametrize("preset", ["solo", "spec-driven"])
@pytest.mark.parametrize("has_journal", [True, False])
async def test_a_plan_carries_the_designs_scenarios(folder, preset, has_journal):
    designed = await design(designers(), preset=preset, constraints=["No new services."])
    write(folder, {"docs/proposal.md": "# Something else"})
    if not has_journal:
        shutil.rmtree(folder / ".rebut")

    result = await plan(seat := planners(), None, from_="last" if has_journal else designed.artifacts[0])

    assert result.outcome.scenarios == designed.outcome.scenarios
    assert "### Scenario: A stale price\n\n- **GIVEN** a price cached 6" in text_of(folder, result, "plan.md")
    assert all(said in seat.requests[0].prompt for said in ("Give each entry a lifetime.", "No new services."))


async def test_from_works_between_any_two_kinds():
    starts = {
        "debate": lambda **more: debate(panel(), yes=True, **more),
        "design": lambda **more: design(designers(), **more),
        "plan": lambda **more: plan(planners(), **more),
    }
    for kind, first in starts.items():
        earlier = await first(constraints=[f"From the {kind}."])
        for then in starts.values():
            later = await then(from_=earlier.run_id)
            assert f"From the {kind}." in "".join((await rebut.documents(later.run_id)).values())


async def test_a_design_that_is_not_approved_says_so_when_handed_over():
    await design(designers(), yes=False)

    result = await plan(planners(), None, from_="last")

    assert any("has not been approved" in warning for warning in result.warnings)


def comparing(*verdicts, evidence=(QUOTE,)):
    return ScriptedSeat({f"compare/{n}": saying(verdict=v, evidence=list(evidence)) for n, v in enumerate(verdicts, 1)})


async def test_archive_appends_the_divergences_and_moves_the_document(folder):
    designed = await design(designers())
    before = text_of(folder, designed)

    result = await rebut.archive("last", models=(seat := comparing("follows", "departs")))

    after = text_of(folder, result)
    assert result.artifacts == [designed.artifacts[0].replace("plans/", "plans/archive/")]
    assert after.startswith(before) and re.search(r"Divergences\s+- \*\*A fresh price\*\* \(departs\)", after)
    assert steps(seat) == ["compare/1", "compare/2"] and not (folder / designed.artifacts[0]).exists()
    assert (await rebut.verify(designed.run_id)).ok and (await rebut.verify(result.run_id)).ok
    with pytest.raises(rebut.InputError, match="archived or removed already"):
        await rebut.archive("last", models=seat)


async def test_the_design_itself_is_no_proof_that_it_was_built(folder):
    designed = await design(designers())
    own_words = {"path": designed.artifacts[0], "quote": "Give each entry a lifetime."}

    result = await rebut.archive("last", models=comparing("follows", "follows", evidence=[own_words]))

    assert [each.verdict for each in result.outcome.comparisons] == ["unclear", "unclear"]


async def test_a_design_that_was_never_built_stays_where_it_is(folder):
    designed = await design(designers())

    result = await rebut.archive("last", models=comparing("not_built", "not_built"))

    assert result.exit_code == 1 and (folder / designed.artifacts[0]).exists()


async def test_only_an_approved_design_is_archived(folder):
    write(folder, {"notes.md": "# Notes"})
    await design(designers(), yes=False)

    for run, cause in (("last", "not been approved"), ("notes.md", "not a design")):
        with pytest.raises(rebut.InputError, match=cause):
            await rebut.archive(run, models=comparing())
