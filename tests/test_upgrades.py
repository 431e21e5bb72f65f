"""Runs and scripts from before a protocol changed."""

import json
import re
import zipfile
from dataclasses import replace

import pytest
from crews import FIX, commit, create, crew, failing, finding, submitting, suspicion, team
from interruption import interrupted_after
from planners import design, designers, plan, planners
from projects import git
from releases import FOLDER
from releases import KINDS as SEATS
from test_promises import as_far_as
from test_verify import tamper
from workers import work, workers

import rebut
from rebut.api.project import KINDS
from rebut.core.records import Record
from rebut.core.schema import ReplySchema
from rebut.engine.status import StatusSteps
from rebut.engine.turns.turn import Prompt, SharedPrompt, Turn
from rebut.protocols.debate import protocol as debating
from rebut.testing import ScriptedSeat, ScriptError
from scripts import OPTIONS, case, debate, events, fair_judge, panel, plainly, steps

RELEASES = sorted(file.stem for file in FOLDER.glob("*.zip"))


class Sanity(Record):
    sane: bool


@pytest.fixture
def upgrade(monkeypatch):
    """A later Rebut: every protocol gains a first turn and loses its `caveats` step, and debate its advocates."""

    def with_a_new_turn(protocol):
        async def run(run, run_input):
            nothing = Prompt("protocols/shared/prompts/nothing.md")
            turn = Turn(
                step="sanity",
                role="lead",
                shared_prompt=SharedPrompt(nothing),
                task=nothing,
                schema=ReplySchema.of(Sanity),
            )
            assert not (await run.ask("sanity", [turn], enough=1)).absent
            return await protocol.run(run, run_input)

        added = (*protocol.added_steps, "sanity")
        return replace(protocol, run=run, version=protocol.version + 1, added_steps=added, retired_steps=("advocate",))

    async def nothing(*arguments, **keywords):
        return []

    def install(*kinds, changing=()):
        """`changing` names the templates whose turns are given a new keyword."""
        for kind in kinds or list(KINDS):
            monkeypatch.setitem(KINDS, kind, with_a_new_turn(KINDS[kind]))
        if not kinds:
            monkeypatch.setattr(StatusSteps, "caveats", nothing)
            monkeypatch.setattr(debating, "advocate", nothing)
        create_prompt = Prompt.__init__

        def with_a_new_keyword(prompt, template, /, **inputs):
            create_prompt(prompt, template, **inputs | ({"new": True} if template.endswith(tuple(changing)) else {}))

        monkeypatch.setattr(Prompt, "__init__", with_a_new_keyword)

    return install


@pytest.fixture(params=RELEASES)
def stored(request, tmp_path, monkeypatch, sandbox):
    with zipfile.ZipFile(FOLDER / f"{request.param}.zip") as kept:
        kept.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "shop")
    return json.loads((tmp_path / "runs.json").read_text("utf-8")) | {"release": request.param}


def also_sane(seat):
    """The same script, brought up to date."""
    seat._left = {"*sanity": [lambda _: {"sane": True}]} | seat._left
    return seat


async def checks_of(run_id):
    return {check.name: check for check in (await rebut.verify(run_id)).checks}


async def test_every_released_run_still_shows_and_verifies(stored, upgrade):
    upgrade()
    version = {"1": "1", "2": "1", "3": "[23]"}[stored["release"]]

    for old in stored["finished"]:
        assert as_far_as(old, (await rebut.show(old["run_id"])).model_dump(mode="json")) == old
    for run_id in [old["run_id"] for old in stored["finished"]] + stored["unfinished"]:
        checks = await checks_of(run_id)
        assert all(check.ok for check in checks.values()), checks
        assert "replay" not in checks
        assert re.search(f"not replayed, since it ran version {version} of", checks["rules"].detail)


@pytest.mark.parametrize("changing", [(), (".md",)], ids=["same inputs", "new inputs"])
async def test_every_unfinished_released_run_finishes(stored, upgrade, tmp_path, changing):
    upgrade(changing=changing)

    for run_id, whole in zip(stored["unfinished"], stored["finished"], strict=True):
        answered = {event.step for event in await events(tmp_path / "shop", run_id) if event.type == "call_replied"}

        result = await rebut.resume(run_id, models=(seat := also_sane(SEATS[whole["kind"]][0]())))

        assert result.status == whole["status"] and "sanity" in steps(seat), whole["kind"]
        repeated = answered & set(steps(seat))
        notice = next(warning for warning in result.warnings if "Rebut has changed" in warning)
        # The evaluation's debate had an advocate, whose argument its judges were shown.
        had_an_advocate = whole["kind"] == "eval"
        saw_other_code = whole["kind"] == "review" and stored["release"] in ("1", "2")
        is_shown_something_else = bool(changing) or had_an_advocate or saw_other_code
        assert bool(repeated) == bool(answered and is_shown_something_else)
        assert all(step in notice for step in repeated)
        checks = await checks_of(run_id)
        assert "replay" in checks and all(check.ok for check in checks.values()), checks


@pytest.mark.parametrize(
    ("kind", "old", "new", "only", "detail"),
    [
        ("debate", '"total":70.0', '"total":95.0', "run_stopped", "total is recorded as 95.0 but works out as 70.0"),
        ("debate", '"decision":"In memory"', '"decision":"Redis"', "run_stopped", "which the scores rule out"),
        ("debate", '"technical":30', '"technical":3', "step_done", "does not hold what its seat replied"),
        ("debate", '"technical":30', '"technical":3', "call_replied step_done", "does not hold what its seat replied"),
        ("plan", '"score":3.27', '"score":4.9', "run_stopped", "score is recorded as 4.9 but works out as 3.27"),
        ("plan", '"security":2', '"security":5', "run_stopped", "security is recorded as 5 but works out as 2"),
        ("plan", '"blocking":true', '"blocking":false', "run_stopped", "blocking is recorded as False"),
        ("plan", '"status":"completed"', '"status":"changes_requested"', "run_stopped", "works out as completed"),
        ("design", '"adopted":false', '"adopted":true', "run_stopped", "adopted"),
        ("review", '"severity":"critical"', '"severity":"low"', "run_stopped", "no reviewer raised"),
        ("review", '"status":"reproduced"', '"status":"refuted"', "run_stopped", "no refuter"),
        ("review", '"status":"reproduced"', '"status":"dismissed"', "run_stopped", "did not list it"),
        ("run", '"priority":"must"', '"priority":"should"', "run_stopped", "recorded as a should"),
        ("team", '"stamp":"clean"', '"stamp":"resolved"', "run_stopped", "stamp is recorded as 'resolved'"),
        ("team", '"code":0', '"code":1', "step_done", "never passed"),
        ("run", '"status":"met"', '"status":"partly"', "run_stopped", "no reply says so"),
        ("eval", '"p_value":1.0', '"p_value":0.01', "run_stopped", "p_value is recorded as 0.01"),
    ],
)
async def test_a_changed_score_in_a_released_run_is_caught(
    tmp_path, monkeypatch, upgrade, kind, old, new, only, detail
):
    with zipfile.ZipFile(FOLDER / "2.zip") as kept:
        kept.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "shop")
    runs = json.loads((tmp_path / "runs.json").read_text("utf-8"))["finished"]
    run_id = next(run["run_id"] for run in runs if run["kind"] == kind)
    upgrade()

    tamper(tmp_path / "shop", old, new, only=only, run=run_id)

    checks = await checks_of(run_id)
    assert checks["chain"].ok and not checks["rules"].ok and detail in checks["rules"].detail


@pytest.mark.parametrize("stored", ["2"], indirect=True)
async def test_a_released_debate_can_still_be_handed_over_and_a_team_applied(stored, upgrade, tmp_path):
    upgrade()
    run_of = {run["kind"]: run["run_id"] for run in stored["finished"]}

    planned = await plan(seat := planners(), from_=run_of["debate"])

    assert planned.status == "completed" and "In memory" in seat.requests[0].prompt
    assert (await rebut.apply(run_of["team"])).applied and "[1:]" not in (tmp_path / "shop/till.py").read_text()


async def test_it_says_which_calls_it_must_make_again_before_it_makes_any(folder, upgrade):
    stopped = await debate(panel(), max_calls=6)
    upgrade("debate", changing=["score.md"])
    seen = []

    result = await rebut.resume(stopped.run_id, models=(seat := panel()), max_calls=20, on_progress=seen.append)

    later = KINDS["debate"].version
    notice = (
        f"Rebut has changed since this run began (debate from version {later - 1} to {later}). "
        "It keeps the replies to 3 turns. It must ask again for score/1/1, score/1/2, score/1/3."
    )
    assert notice in result.warnings
    assert next(progress.text for progress in seen if progress.what in ("noting", "speaking")) == notice
    assert sorted(steps(seat)) == ["score/1/1", "score/1/2", "score/1/3", "write-up"]


async def test_a_change_to_another_protocol_is_not_mentioned(folder, upgrade):
    stopped = await debate(panel(), max_calls=6)
    finished = await debate(panel())
    upgrade("plan")

    result = await rebut.resume(stopped.run_id, models=(seat := panel()), max_calls=20)

    assert result.warnings == finished.warnings and steps(seat) == ["write-up"]
    assert (await checks_of(finished.run_id))["replay"].ok


async def test_a_run_is_not_replayed_if_a_protocol_that_it_started_has_changed(folder, upgrade):
    envelope = {"from": "scout", "to": "debate", "type": "debate-request", "payload": {"summary": "Where to cache?"}}
    (folder / "mail.yaml").write_text(json.dumps({"envelope": envelope}))
    framing = {"clarity": "clear", "question": "Where?", "topic": "performance", "options": OPTIONS}
    script = {"*frame": framing, "*argue/*": lambda _: case("Redis", 90), "*score/*": fair_judge, "*": plainly}
    sent = await rebut.send("mail.yaml", models=ScriptedSeat(script))
    upgrade("debate")

    assert (await rebut.verify(sent.run_id)).ok
    tamper(folder, '"total":90.0', '"total":99.0', only="run_stopped")
    detail = (await checks_of(sent.run_id))["rules"].detail
    assert f"version {KINDS['debate'].version - 1} of debate" in detail and "recorded as 99.0" in detail


@pytest.mark.parametrize(("start", "seat"), [(plan, planners), (design, designers), (debate, panel)])
async def test_accept_publishes_the_draft_that_was_read_with_no_call(folder, upgrade, start, seat):
    waiting = await start(seat(), yes=False)
    upgrade(changing=[".md"])

    accepted = await rebut.accept(waiting.run_id)

    assert accepted.status == "completed" and accepted.usage.calls == waiting.usage.calls
    assert any(path.startswith("docs/") for path in accepted.artifacts) and (await rebut.verify(waiting.run_id)).ok


async def test_the_users_answers_are_kept(folder, upgrade):
    first = await design(designers(), yes=False)
    second = await rebut.answer(first.run_id, "approve/2", "round: Think of clocks.", models=designers())
    upgrade(changing=["speak.md"])

    # Another seat's name is in the draft, so the question's inputs differ although it reads the same.
    result = await rebut.resume(second.run_id, models=(seat := designers(name="another")))

    assert [pending.step for pending in result.pending] == ["approve/3"]
    assert "Think of clocks." in seat.requests[-1].prompt and (await rebut.verify(first.run_id)).ok


async def test_a_host_is_not_asked_for_a_turn_that_has_been_retired(folder, upgrade):
    waiting = await debate("host")
    for pending in waiting.pending:
        waiting = await rebut.answer(waiting.run_id, pending.step, case("In memory"))
    assert [pending.step for pending in waiting.pending] == ["advocate/1"]
    upgrade()

    resumed = await rebut.resume(waiting.run_id)

    assert [pending.step for pending in resumed.pending] == ["sanity"]
    with pytest.raises(rebut.InputError, match="not waiting on"):
        await rebut.answer(waiting.run_id, "advocate/1", case("Redis"))
    later = await rebut.answer(waiting.run_id, "sanity", {"sane": True})
    assert later.pending[0].step in ("settle", "write-up")


@pytest.mark.parametrize("changing", [["execute.md"], ["review.md"]])
async def test_a_teams_commits_stay_on_its_branch(till, sandbox, upgrade, changing):
    two_rounds = crew({"review/1": failing(), "execute/2": submitting(create("NOTES.txt", "More.\n"))})
    stopped = await team(two_rounds, max_calls=4)
    branch = git(till, "branch", "--list", "--format=%(refname:short)", "rebut/*")
    delivered = git(till, "rev-list", f"main..{branch}").split()
    upgrade(changing=changing)

    seat = crew({"execute/1": submitting(FIX, create("OTHER.txt", "Other.\n"))})
    result = await rebut.resume(stopped.run_id, models=seat, max_calls=20)

    assert len(delivered) == 2 and set(delivered) < set(git(till, "rev-list", branch).split())
    assert result.outcome.stamp == "clean" and git(till, "rev-parse", branch) == result.outcome.commit
    assert set(result.outcome.files) == ({"till.py", "OTHER.txt"} if changing == ["execute.md"] else {"till.py"})
    assert (await rebut.verify(result.run_id)).ok


async def test_an_upgrade_that_is_killed_still_gives_its_notice_once(folder, upgrade):
    stopped = [await debate(panel(), max_calls=6) for _ in range(4)]
    upgrade("debate", changing=["score.md"])

    for number, run in enumerate(stopped, 2):
        assert await interrupted_after(number, rebut.resume(run.run_id, models=panel(), max_calls=20))
        result = await rebut.resume(run.run_id, models=panel())

        assert result.status == "completed" and sum("Rebut has changed" in text for text in result.warnings) == 1
        assert (await rebut.verify(run.run_id)).ok


async def test_a_run_from_a_newer_rebut_is_shown_but_not_resumed(folder, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setitem(KINDS, "debate", replace(KINDS["debate"], version=KINDS["debate"].version + 1))
        stopped = await debate(panel(), max_calls=6)

    refused = await rebut.resume(stopped.run_id, models=(seat := panel()), max_calls=20)

    assert refused.status == "failed" and "newer Rebut" in refused.headline and not seat.requests
    assert (await rebut.cancel(stopped.run_id)).status == "cancelled"


def released_script():
    argued = [case("In memory")] * 3
    return {"argue/*": argued, "advocate/1": case("Redis", 40), "score/*": fair_judge, "*": plainly}


async def test_a_script_need_not_answer_a_newer_step_or_use_a_retired_one(folder, upgrade):
    upgrade()

    with ScriptedSeat(released_script()) as seat:
        result = await debate(seat)

    assert result.status == "completed" and not result.outcome.absent and (await rebut.verify("last")).ok
    assert result.usage.calls == 7 and not {"sanity", "advocate/1"} & set(steps(seat))


async def test_a_script_that_names_a_newer_step_answers_it_and_others_still_count_as_unused(folder, upgrade):
    upgrade()
    seat = ScriptedSeat(released_script() | {"sanity": {"sane": True}, "frame": {}})

    await debate(seat)

    assert steps(seat)[0] == "sanity"
    with pytest.raises(ScriptError, match=r"unused replies for frame$"):
        seat.assert_finished()


async def test_a_check_that_the_work_broke_cannot_be_recorded_as_passed(till, sandbox, upgrade):
    silent = "python3 -S -c 'import pathlib; raise SystemExit(pathlib.Path(\"NOTES.txt\").exists())'"
    broke = await team(crew({"execute/1": submitting(create("NOTES.txt", "x"))}), checks=[silent])
    upgrade()
    assert (await rebut.verify(broke.run_id)).ok

    tamper(till, '"status":"failed"', '"status":"passed"', only="run_stopped")

    assert "never passed" in (await checks_of(broke.run_id))["rules"].detail


@pytest.mark.parametrize(
    ("text", "old", "new", "detail"),
    [
        ("/review:hard till.py", '"status":"failed"', '"status":"done"', "its review has a blocker"),
        ("/review:hard till.py", '"status":"unmet"', '"status":"met"', "no reply says so"),
        ("/deploy:rollback", '"status":"failed"', '"status":"done"', "its command failed"),
    ],
)
async def test_a_failed_phase_cannot_be_recorded_as_done(till, sandbox, upgrade, text, old, new, detail):
    commit(till, {"rebut.toml": '[deploy.rollback]\ncommand = "exit 3"\n'})
    seat = workers({"*inspect/correctness": finding(suspicion())} if "review" in text else {})
    failed = await work(text, seat, checks=["true"], yes=True, trust_project=True)
    upgrade()
    assert failed.status == "changes_requested", failed.headline
    assert (await rebut.verify(failed.run_id)).ok

    tamper(till, old, new, only="run_stopped")

    assert detail in (await checks_of(failed.run_id))["rules"].detail


async def test_a_hosts_replies_are_counted_among_those_kept(folder, upgrade, monkeypatch):
    waiting = await debate("host")
    for pending in waiting.pending:
        waiting = await rebut.answer(waiting.run_id, pending.step, case("In memory"))
    monkeypatch.setitem(KINDS, "debate", replace(KINDS["debate"], version=KINDS["debate"].version + 1))

    resumed = await rebut.answer(waiting.run_id, "advocate/1", case("Redis"))

    assert any(text.endswith("It keeps the replies to 4 turns. No call is made again.") for text in resumed.warnings)


async def test_what_the_user_supplied_reaches_a_turn_whose_inputs_have_changed(folder, upgrade):
    waiting = await plan(planners({"draft": lambda _: rebut.SeatError("It is down.")}))
    upgrade(changing=["draft.md"])

    result = await rebut.answer(waiting.run_id, "draft/recovery", "C: the load is 40/s", models=(seat := planners()))

    assert result.status == "completed" and seat.requests[0].prompt.count("the load is 40/s") == 1


async def test_the_users_own_commit_on_the_branch_is_not_reverted(till, sandbox, upgrade, tmp_path):
    stopped = await team(crew(), max_calls=2)
    branch = git(till, "branch", "--list", "--format=%(refname:short)", "rebut/*")
    git(till, "worktree", "add", "-q", elsewhere := tmp_path / "elsewhere", branch)
    commit(elsewhere, {"MINE.txt": "Mine.\n"})
    mine = git(till, "rev-parse", branch)
    upgrade()

    result = await rebut.resume(stopped.run_id, models=crew(), max_calls=20)

    assert result.outcome.stamp == "clean" and git(till, "rev-parse", branch) == mine
