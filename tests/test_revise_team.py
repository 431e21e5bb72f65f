"""A user corrects a team: at its criteria, at the prompt to apply, and in a revision of a finished run."""

import asyncio
import json
import os
import zipfile
from itertools import count

import httpx2
import pytest
from crews import (
    FIX,
    PYTEST,
    QUICK,
    TILL,
    assigning,
    commit,
    create,
    crew,
    failing,
    passing,
    replace,
    ruling,
    submitting,
    team,
)
from hosting import drive, status_of
from interruption import resumed_runs
from projects import git, run, write
from releases import FOLDER
from servers import by_schema
from test_cli import at_a_terminal
from test_mcp import call  # noqa: F401
from workers import prompt_of

import rebut
from rebut.api.project import KINDS
from rebut.engine.recorded_run import RecordedRun
from rebut.journal.history import History
from rebut.testing import ScriptedSeat
from rebut.viewer.server import build_app
from scripts import events, steps

pytestmark = pytest.mark.usefixtures("sandbox", "till")
GUARD = replace("return sum(prices)", "return sum(prices or [])")
GUARDED = TILL["till.py"].replace("prices[1:]", "prices or []")


def reviewing(word="resolved", replaced=()):
    return ruling(word, findings=[], verdict="PASS", replaced=list(replaced))


def revisers(*edits, script=None):
    return ScriptedSeat({"execute/*": submitting(*edits), "review/*": reviewing()} | (script or {}))


def fixing_then_guarding():
    """A server's answers, for a team and its revision."""
    edits = [[FIX], [GUARD]]

    def answering(request):
        if "edits" in request.schema["properties"]:
            return {"summary": "Sum all.", "edits": edits.pop(0)}
        return by_schema(request) | {"findings": [], "replaced": [], "messages": []}

    return answering


async def with_a_noted_finding():
    return await team(crew({"review/1": failing("outside")}))


async def assert_verifies(result, root):
    """By replay, and by the rules that stand in for a replay after an upgrade."""
    verified = await rebut.verify(result.run_id)
    assert verified.ok and {f"C8-TEAMS-0{n}" for n in (1, 2, 3)} <= {check.name for check in verified.checks}
    recorded = RecordedRun(History(await events(root, result.run_id)))
    assert KINDS["team"].recheck(result.outcome, recorded) == []


async def test_a_noted_finding_is_fixed_in_two_calls_and_the_earlier_run_is_as_it_was(till):
    first = await with_a_noted_finding()

    result = await rebut.revise(first.run_id, "Fix F1.", models=(seat := revisers(GUARD)))

    done = result.outcome
    assert (first.usage.calls, steps(seat)) == (3, ["execute/1", "review/1"])
    assert (done.stamp, done.revises, done.start) == ("clean", first.run_id, first.outcome.start)
    assert done.criteria["C2"] == "Fix F1. (F1: An empty basket fails.)"
    assert [(each.id, each.status, each.criterion) for each in done.findings] == [("F1", "resolved", "C2")]
    whole, _, revision = prompt_of(seat, "review/1").partition("# The revision")
    assert "-|    return sum(prices[1:])" in whole and "-    return sum(prices)\n" in revision
    assert git(till, "rev-parse", f"{done.branch}~") == git(till, "rev-parse", first.outcome.branch)
    assert git(till, "rev-parse", first.outcome.branch) == first.outcome.commit
    assert await rebut.show(first.run_id) == first and (await rebut.verify(first.run_id)).ok
    await assert_verifies(result, till)


async def test_a_revision_that_breaks_a_check_has_no_stamp_and_can_be_revised(till):
    first = await team(crew())
    script = {"execute/1": submitting(replace("len(prices)", "0")), "arbitrate": ruling("overruled")}
    breaking = ScriptedSeat(script | {"execute/*": submitting(), "review/*": reviewing()})

    broken = await rebut.revise(first.run_id, "Count nothing.", models=breaking)
    with pytest.raises(rebut.InputError, match="C8-TEAMS-03"):
        await rebut.apply(broken.run_id)
    seat = revisers(replace("return 0", "return len(list(prices))"))
    mended = await rebut.revise(broken.run_id, "C2: Count any iterable.", models=seat)

    assert (broken.exit_code, mended.outcome.stamp) == (1, "clean")
    assert "AssertionError" in prompt_of(seat, "execute/1")
    assert mended.outcome.criteria["C2"] == "Count any iterable."
    assert mended.outcome.replaced_criteria == ["C2: Count nothing."]
    assert mended.outcome.corrections == ["Count nothing.", "C2: Count any iterable."]
    assert (await rebut.apply("last")).run_id == mended.run_id


async def test_a_criterion_that_a_correction_contradicts_is_not_claimed_as_met(till):
    first = await team(crew())
    seat = revisers(GUARD, script={"review/*": reviewing(replaced=["C1"])})

    result = await rebut.revise(first.run_id, "Refunds do not count.", models=seat)

    assert list(result.outcome.criteria) == ["C2", "C0"]
    report = (till / f"reports/mend-the-total/team-{result.run_id}.md").read_text()
    assert "Every price counts." in report.partition("## Criteria that a correction replaced")[2]


async def test_a_blocker_is_carried_over_until_it_is_fixed_or_set_aside(till):
    upheld = {"review/1": failing(), "review/*": passing("stands"), "arbitrate*": ruling("upheld")}
    first = await team(crew(upheld | {"confirm*": ruling("stands", verdict="FAIL")}))
    seat = ScriptedSeat(
        {"execute/*": submitting(), "review/1": reviewing("resolved"), "review/2": reviewing("outside")}
    )

    result = await rebut.revise(first.run_id, "An empty basket cannot happen.", models=seat)

    # The first review calls it resolved, which nothing bears out.
    assert (first.outcome.stamp, result.outcome.stamp, result.outcome.findings[0].status) == (None, "resolved", "noted")
    assert any("The revision changed nothing" in warning for warning in result.warnings)
    assert git(till, "rev-parse", result.outcome.branch) == first.outcome.commit
    await assert_verifies(result, till)


async def test_an_overruled_objection_stays_on_the_stamp(till):
    first = await team(crew({"review/1": failing(), "review/*": passing("stands")}))

    result = await rebut.revise(first.run_id, "Add a rate.", models=revisers(create("rate.py", "RATE = 1\n")))

    assert (result.outcome.stamp, result.outcome.findings[0].status) == ("arbitrated", "overruled")
    await assert_verifies(result, till)


@pytest.mark.slow
async def test_the_lead_may_excuse_an_old_failure_and_it_stays_excused(till):
    commit(till, {"test_old.py": "def test_printer():\n    assert False\n"})
    first = await team(crew(), checks=[PYTEST])
    triage = {"triage": {"must_fix": ["test_till.py::test_total"], "other_failures": "unrelated"}}

    excused = await rebut.revise(first.run_id, "The printer is not yours.", models=revisers(script=triage))
    again = await rebut.revise(excused.run_id, "Guard it.", models=(seat := revisers(GUARD, script=triage)))

    assert (first.outcome.stamp, excused.outcome.stamp, again.outcome.stamp) == (None, "clean", "clean")
    assert again.outcome.criteria["C1"] == "These tests pass: test_till.py::test_total."
    assert again.outcome.checks[0].already_failing == ["test_old.py::test_printer"] and "triage" not in steps(seat)
    assert again.outcome.testing.comparison.failed_before == ["test_till.py::test_total"]


@pytest.mark.slow
async def test_checks_that_were_detected_are_not_asked_about_again():
    first = await team(crew(), checks=[], yes=True)

    result = await rebut.revise(first.run_id, "Guard it.", models=revisers(GUARD))

    assert [(check.command, check.status) for check in result.outcome.checks] == [("python3 -m pytest -q", "passed")]


@pytest.mark.parametrize("how", ["never", "applied", "applied and undone", "merged by hand", "applied and edited"])
async def test_applying_a_revision_gives_the_same_files_however_the_earlier_change_was_taken(till, how):
    edits = [FIX, create("extra.py", "A = 1\n"), create("kept.py", "B = 1\n")]
    first = await team(crew({"execute/1": submitting(*edits)}))
    if how.startswith("applied"):
        await rebut.apply(first.run_id)
    if how == "applied and undone":
        git(till, "checkout", "till.py")
        git(till, "clean", "-f", "extra.py", "kept.py")
    if how == "merged by hand":
        git(till, "merge", first.outcome.branch)
    if how == "applied and edited":
        write(till, {"kept.py": "B = 2\n"})
    write(till, {"till.py": (till / "till.py").read_text().replace("Adds up", "Sums")})

    seat = revisers(GUARD, {"path": "extra.py", "action": "delete"})
    result = await rebut.revise(first.run_id, "Guard it, with no extras.", models=seat)
    applied = await rebut.apply("last")

    assert applied.applied and applied.run_id == result.run_id
    assert (till / "till.py").read_text() == GUARDED.replace("Adds up", "Sums") and not (till / "extra.py").exists()
    assert (till / "kept.py").read_text() == ("B = 2\n" if how == "applied and edited" else "B = 1\n")
    assert any("not from your" in warning and "till.py" in warning for warning in result.warnings)
    assert set((await rebut.apply("last")).files.values()) <= {"already there", "left as it is"}


async def test_a_revision_takes_back_a_part_of_an_applied_change_and_stops_at_a_conflict(till):
    first = await team(crew({"execute/1": submitting(FIX, replace("Adds up", "Sums"))}))
    await rebut.apply(first.run_id)
    second = await rebut.revise(first.run_id, "Keep the words.", models=revisers(replace("Sums", "Adds up")))
    await rebut.apply(second.run_id)
    assert (till / "till.py").read_text() == TILL["till.py"].replace("[1:]", "")

    write(till, {"till.py": (mine := TILL["till.py"].replace("prices[1:]", "prices, 0"))})
    third = await rebut.revise(second.run_id, "Guard it.", models=revisers(GUARD))

    assert (await rebut.apply(third.run_id)).conflicts == {"till.py": "you both changed the same lines"}
    assert (till / "till.py").read_text() == mine


async def test_a_document_is_revised_with_the_users_edits(till):
    first = await team(crew({"execute/1": {"document": "# Tills\n\nThey add."}}), document=True, checks=[])
    earlier = till / f"reports/mend-the-total/document-{first.run_id}.md"
    earlier.write_text("# Tills\n\nThey add, by my hand.\n")
    seat = revisers(script={"execute/*": {"document": "# Tills\n\nThey add, by my hand. They count."}})

    result = await rebut.revise(first.run_id, "Say that they count.", models=seat)

    assert "by my hand" in prompt_of(seat, "execute/1").partition("your document so far")[2]
    assert (result.outcome.stamp, result.usage.calls) == ("clean", 2) and "count" not in earlier.read_text()
    assert "They count." in earlier.with_name(f"document-{result.run_id}.md").read_text()
    await assert_verifies(result, till)


@pytest.mark.parametrize("correction", ["fix F9", "C9: Be quick."])
async def test_a_correction_of_something_that_the_run_lacks_is_refused(correction):
    first = await with_a_noted_finding()

    with pytest.raises(rebut.InputError, match=r"has no [FC]9.*C1, C0, F1"):
        await rebut.revise(first.run_id, correction, models=revisers())


async def test_a_released_versions_team_is_revised(tmp_path, monkeypatch):
    with zipfile.ZipFile(FOLDER / "2.zip") as stored:
        stored.extractall(tmp_path / "old")
    monkeypatch.chdir(root := tmp_path / "old/shop")
    finished = json.loads((tmp_path / "old/runs.json").read_text("utf-8"))["finished"]
    old = next(each for each in finished if each["kind"] == "team")

    result = await rebut.revise(old["run_id"], "Guard it.", models=revisers(GUARD))

    assert result.status == "completed" and result.usage.calls == 2
    assert (await rebut.apply(result.run_id)).applied and "prices or []" in (root / "till.py").read_text()
    await assert_verifies(result, root)


@pytest.mark.slow
async def test_a_revision_survives_a_kill_at_every_event(till):
    first = await with_a_noted_finding()

    def start(seat):
        return rebut.revise(first.run_id, "Fix F1.", models=seat)

    calls = ["execute/1", "review/1"]
    runs = [
        each
        async for each in resumed_runs(count(1), start=start, new_seat=lambda: revisers(GUARD), expected_steps=calls)
    ]

    assert runs[-1].last_stop > 30
    for resumed in runs:
        assert git(till, "rev-list", "--count", f"main..{resumed.result.outcome.branch}") == "2"
        await assert_verifies(resumed.result, till)


async def test_criteria_are_corrected_and_approved_before_any_work(till):
    seat = crew({"reassign/1": assigning(criteria=["Every price counts.", "Nothing gives 0."])})

    waiting = await team(seat, confirm_criteria=True)
    assert (waiting.exit_code, waiting.pending[0].kind, steps(seat)) == (3, "approval", ["assign"])
    assert "C1  Every price counts." in waiting.pending[0].prompt
    corrected = await rebut.revise(waiting.run_id, "Think of an empty basket.", models=seat)
    assert "C2  Nothing gives 0." in corrected.pending[0].prompt
    assert "Think of an empty basket." in prompt_of(seat, "reassign/1")
    await rebut.answer("last", "criteria/2", "revise: C1: Each price counts once.", models=seat)
    result = await rebut.answer("last", "criteria/3", "yes", models=seat)

    assert steps(seat) == ["assign", "reassign/1", "execute/1", "review/1"]
    assert list(result.outcome.criteria.values())[:2] == ["Each price counts once.", "Nothing gives 0."]
    assert "C2: Nothing gives 0." in result.outcome.messages[0].lines
    await assert_verifies(result, till)
    revised = await rebut.revise(result.run_id, "Guard it.", models=revisers(GUARD))
    assert revised.status == "completed" and len(revised.outcome.corrections) == 3


async def test_resuming_with_yes_approves_the_criteria_and_says_so():
    await team(seat := crew(), confirm_criteria=True)

    result = await rebut.resume("last", models=seat, yes=True)

    assert result.status == "completed" and "Nobody was asked to approve the criteria." in result.warnings


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="It needs a pseudo-terminal.")
def test_a_terminal_user_approves_the_criteria_reads_the_change_corrects_it_and_applies_it(till, server):
    server.answer = fixing_then_guarding()
    command = ["team", "Mend it", "--check", QUICK, "--model", server.seat]

    code, screen = at_a_terminal(command, ["y", "revise: Guard it.", "y"])

    assert code == 0 and screen.index("Are these the right criteria?") < screen.index("+    return sum(prices)")
    assert screen.count("--- criteria/1") == 1 and "+    return sum(prices or [])" in screen
    assert (till / "till.py").read_text() == GUARDED


async def test_the_command_says_how_to_have_a_noted_finding_fixed():
    first = await with_a_noted_finding()
    second = await rebut.revise(first.run_id, "Fix F1", models=revisers(GUARD))

    assert f'rebut revise {first.run_id} "Fix F1"' in run("resume", first.run_id).out
    assert "only noted" not in run("resume", second.run_id).out


@pytest.mark.slow
async def test_a_host_is_told_what_it_would_apply_and_may_answer_with_a_correction(till, server, call):  # noqa: F811
    server.answer = fixing_then_guarding()
    first = await team(server.seat)
    [offer] = (await status_of(call, "poll", run=first.run_id))["for_user"]

    answer = {"choice": "revise", "text": "Guard it."}
    revised = await drive(call, await status_of(call, "answer", run=first.run_id, step="apply", answer=answer))
    with pytest.raises(rebut.InputError, match="alone applies"):
        await call("answer", run=revised["run"], step="apply", answer="yes but rename it")
    await call("answer", run=revised["run"], step="apply", answer="yes")

    assert "till.py (changed)" in offer["question"] and "revise" in offer["answer"]["choice"]["enum"]
    command = offer["question"].partition("To read it: git ")[2].splitlines()[0]
    assert "+    return sum(prices)" in git(till, *command.split())
    assert revised["revises"] == first.run_id and (till / "till.py").read_text() == GUARDED


async def test_the_viewer_shows_the_criteria_and_takes_a_correction_of_them(till, server):
    waiting = await team(server.seat, confirm_criteria=True)
    address, page = "http://127.0.0.1:8400", f"/runs/{waiting.run_id}?token=token"
    form = {"action": "answer", "step": "criteria/1", "field.choice": "revise"}
    transport = httpx2.ASGITransport(build_app(till, "token", 8400))
    async with httpx2.AsyncClient(transport=transport, base_url=address, headers={"Origin": address}) as browser:
        empty = await browser.post(page, data=form | {"field.text": " "})
        await browser.post(page, data=form | {"field.text": "C1: Every <price> counts."})
        while [each.step for each in (await rebut.show("last")).pending] != ["criteria/2"]:
            await asyncio.sleep(0.05)
        shown = (await browser.get(page)).text

    assert empty.status_code == 400 and "needs its text" in empty.text
    assert "C1  Every &lt;price&gt; counts." in shown and "revise: your text" not in shown
