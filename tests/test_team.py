"""The triangle: each path to a stamp, and each way of not getting one."""

import json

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
    mail,
    passing,
    replace,
    ruling,
    submitting,
    team,
)
from projects import git, run, run_json, write
from servers import by_schema

import rebut
from scripts import steps

pytestmark = pytest.mark.usefixtures("sandbox", "till")
GUARD = replace("return sum(prices)", "return sum(prices or [])")
PROOF = {"path": "till.py", "quote": "return sum(prices)"}


def kinds(result):
    return [kind for kind, *_ in mail(result)]


async def test_a_clean_stamp_leaves_the_users_checkout_alone(till):
    write(till, {"notes.txt": "Mine.\n", "README.md": "Staged.\n"})
    git(till, "add", "README.md")
    before = git(till, "rev-parse", "HEAD"), git(till, "ls-files", "--stage"), (till / "till.py").read_text()

    result = await team(crew())

    done = result.outcome
    assert (result.exit_code, done.stamp, done.tested, done.rounds) == (0, "clean", True, 1)
    assert mail(result) == [
        ("TASK_ASSIGNMENT", "lead", "executor"),
        ("SUBMISSION", "executor", "reviewer"),
        ("REVIEW", "reviewer", "all"),
    ]
    assert [(each.id, each.assignee, each.priority, each.status) for each in done.tasks] == [
        ("T1", "executor", "high", "done")
    ]
    assert before == (git(till, "rev-parse", "HEAD"), git(till, "ls-files", "--stage"), (till / "till.py").read_text())
    assert git(till, "show", f"{done.branch}:notes.txt") == "Mine."
    assert git(till, "diff", "--name-only", done.start, done.branch) == "till.py"
    assert not list(till.glob(".rebut/work/*"))
    verified = await rebut.verify(result.run_id)
    assert verified.ok and {f"C8-TEAMS-0{n}" for n in (1, 2, 3)} <= {check.name for check in verified.checks}


async def test_a_fixed_finding_is_resolved_and_each_submission_is_a_commit(till):
    result = await team(crew({"review/1": failing(), "execute/2": submitting(GUARD)}))

    assert (result.outcome.stamp, result.outcome.findings[0].status) == ("resolved", "resolved")
    assert kinds(result)[2:] == ["REVIEW", "RESUBMISSION", "REVIEW"] and mail(result)[2][2] == "executor"
    assert result.outcome.findings[0].evidence[0].status == "verified"
    assert git(till, "rev-list", "--count", f"main..{result.outcome.branch}") == "2"


@pytest.mark.parametrize(
    "evidence", [{"evidence": [PROOF]}, {"command": "python3 -c 'import till; print(till.total([]))'"}]
)
async def test_a_defence_with_verified_evidence_can_be_conceded(evidence):
    seat = crew(
        {"review/1": failing(), "execute/2": submitting(action="defended", **evidence), "review/2": passing("conceded")}
    )

    result = await team(seat)

    assert (result.outcome.stamp, result.outcome.findings[0].status) == ("resolved", "conceded")
    assert kinds(result)[3:] == ["DEFENSE", "REVIEW"]
    assert "Quote found at till.py:5" in seat.requests[-1].prompt
    assert ("Exit status 0.\n0" in seat.requests[-1].prompt) == ("command" in evidence)


@pytest.mark.parametrize(
    "answer",
    [
        {"action": "defended"},
        {"action": "defended", "evidence": [{"path": "till.py", "quote": "if not prices: return 0"}]},
        {"action": "defended", "command": "exit 1"},
        {"action": "fixed"},
    ],
)
async def test_neither_an_unproven_defence_nor_an_unmade_fix_closes_a_finding(answer):
    script = {"review/1": failing(), "execute/[23]": submitting(**answer), "review/*": passing("conceded")}

    result = await team(crew(script | {"arbitrate": ruling("upheld")}))

    assert (result.exit_code, result.outcome.stamp, result.outcome.findings[0].status) == (1, None, "upheld")


async def test_a_reviewer_who_never_approves_meets_the_cap_and_its_objection_is_kept(till):
    result = await team(seat := crew({"review/*": failing()}))

    assert (result.outcome.stamp, result.outcome.rounds) == ("arbitrated", 3)
    assert [each.status for each in result.outcome.findings] == ["overruled"] * 3
    assert mail(result)[-2:] == [("ESCALATION", "reviewer", "lead"), ("DECISION", "lead", "all")]
    assert seat.requests[-1].prompt.count("```REVIEW") == 3
    assert "**F1, overruled**" in (till / result.artifacts[0]).read_text()


async def test_an_upheld_finding_is_carried_out_and_confirmed():
    script = {
        "review/1": failing(),
        "review/*": ruling("stands", findings=[], verdict="FAIL"),
        "arbitrate": ruling("upheld"),
    }

    result = await team(seat := crew({"execute/decision": submitting(GUARD)} | script))

    assert (result.outcome.stamp, result.outcome.rounds) == ("arbitrated", 3)
    assert steps(seat)[-3:] == ["arbitrate", "execute/decision", "confirm"]


async def test_a_finding_outside_the_frozen_criteria_is_noted_and_does_not_block():
    result = await team(crew({"review/1": failing("outside")}))

    assert (result.outcome.stamp, result.outcome.findings[0].status) == ("clean", "noted")


async def test_the_typed_verdict_decides_and_an_abstention_is_no_approval():
    wordy = await team(
        crew({"review/1": ruling("resolved", examined="No critical FAIL here.", findings=[], verdict="PASS")})
    )
    bare = await team(crew({"review/1": ruling("stands", findings=[], verdict="FAIL"), "execute/2": submitting(GUARD)}))
    blind = await team(crew({"review/1": ruling("stands", findings=[], verdict="ABSTAIN")}))

    assert [each.outcome.stamp for each in (wordy, bare, blind)] == ["clean", "resolved", None]
    assert blind.exit_code == 4 and "Absent: reviewer" in blind.headline


async def test_there_is_no_stamp_when_the_change_breaks_a_check_and_all_three_approve():
    result = await team(seat := crew({"execute/1": submitting(FIX, replace("len(prices)", "0"))}), checks=[PYTEST])

    assert (result.exit_code, result.outcome.stamp) == (1, None)
    assert "C8-TEAMS-03" in result.headline and "test_till.py::test_count" in result.headline
    assert "assert 0 == 2" in next(each for each in seat.requests if each.step == "execute/1/mend-1").prompt
    with pytest.raises(rebut.InputError, match="C8-TEAMS-03"):
        await rebut.apply(result.run_id)


async def test_tests_that_already_failed_are_named_and_do_not_block(till):
    commit(till, {"test_old.py": "def test_old():\n    assert 1 == 2\n"})
    lead = assigning(must_fix=["test_till.py::test_total"], other_failures="unrelated")

    fixed = await team(crew({"assign": lead}), checks=[PYTEST])
    unfixed = await team(crew({"assign": lead, "execute/1": submitting(create("a.txt", "x"))}), checks=[PYTEST])
    chained = await team(crew({"assign": lead}), checks=[f"{PYTEST} && exit 0"])

    assert (fixed.outcome.stamp, fixed.outcome.checks[0].already_failing) == ("clean", ["test_old.py::test_old"])
    assert "1 test that already failed" in fixed.headline
    assert (unfixed.outcome.stamp, chained.outcome.stamp) == (None, None)


async def test_a_skipped_test_is_shown_to_the_reviewer_and_does_not_count_as_fixed():
    def skipping(name):
        return replace(f"def {name}", f"import pytest\n@pytest.mark.skip\ndef {name}", "test_till.py")

    dodged = await team(crew({"execute/1": submitting(skipping("test_total"))}), checks=[PYTEST])
    weakened = await team(seat := crew({"execute/1": submitting(FIX, skipping("test_count"))}), checks=[PYTEST])

    assert dodged.outcome.stamp is None and "no longer run" in dodged.headline
    assert "weakened" in weakened.headline and len(weakened.outcome.weakened_tests) == 2
    assert all(sign in seat.requests[-1].prompt for sign in weakened.outcome.weakened_tests)


@pytest.mark.parametrize("check", ["no-such-program", "python3 -c 'import a_library_that_is_missing'"])
async def test_a_check_that_cannot_run_stops_the_run_before_any_call(check):
    result = await team(seat := crew(), checks=[check])

    assert (result.status, seat.requests) == ("failed", []) and "cannot run" in result.headline


async def test_detected_checks_are_confirmed_and_with_none_the_stamp_says_so():
    waiting = await team(seat := crew(), checks=[])
    declined = await rebut.answer(waiting.run_id, "checks", "no", models=seat)
    unattended = await team(crew(), checks=[], yes=True)

    assert "python3 -m pytest" in waiting.pending[0].prompt and waiting.usage.calls == 0
    assert (declined.outcome.stamp, declined.outcome.tested) == ("clean", False)
    assert "Nothing was tested" in declined.headline and unattended.outcome.tested


async def test_a_designs_scenarios_are_criteria_and_base_leaves_out_uncommitted_work(till):
    design = "# Totals\n\n### Scenario: One item\n\n- GIVEN one price\n- WHEN it is added up\n- THEN it is the total\n"
    write(till, {"design.md": design})

    result = await team(crew(), from_="design.md", base="main", constraints=["Stay in Python."])

    assert list(result.outcome.criteria.values())[:2] == [
        "One item: GIVEN one price, WHEN it is added up, THEN it is the total",
        "Stay in Python.",
    ]
    assert "design.md" not in git(till, "ls-tree", "-r", result.outcome.branch)


async def test_a_large_change_is_reviewed_whole_in_parts():
    edits = [create(f"part{n}.py", "".join(f"value_{n}_{at} = {at}\n" for at in range(900))) for n in range(4)]

    await team(seat := crew({"execute/1": submitting(FIX, *edits)}))

    reviews = [each.prompt for each in seat.requests if each.step.startswith("review/1/part")]
    assert len(reviews) > 1
    assert all(f"+{at + 1}|value_{n}_{at} =" in "".join(reviews) for n in range(4) for at in (0, 450, 899))


async def test_a_document_goes_through_the_same_triangle_without_git(folder):
    (folder / ".git").rename(folder.parent / "aside")
    true, false = (
        {"path": "till.py", "quote": "return sum(prices[1:])"},
        {"path": "till.py", "quote": "never_written()"},
    )
    defence = {
        "reason": "It says so.",
        "action": "defended",
        "evidence": [{"path": "the document", "quote": "It drops the first price"}],
    }
    text = "# The total\n\nIt drops the first price. <script>alert(1)</script>\n"
    script = {
        "execute/1": {"evidence": [false], "document": text},
        "execute/1/mend-1": {"evidence": [true], "document": text},
    }
    script |= {
        "review/1": failing(),
        "execute/2": {"document": text, "answers": {"F1": defence}},
        "review/2": passing("conceded"),
    }

    result = await team(seat := crew(script), checks=[], document=True)

    assert (result.outcome.stamp, result.outcome.branch) == ("resolved", None)
    assert "This quote is not in till.py" in seat.requests[2].prompt
    assert "price. \\<script>" in (folder / result.artifacts[0]).read_text()


async def test_an_altered_mailbox_stops_the_stamp_and_fails_verify(till):
    def tampering(request):
        (file,) = till.glob("reports/*/MAILBOX-*.md")
        file.write_text(file.read_text().replace("Mend total", "Do nothing"))
        return passing()(request)

    stopped = await team(crew({"review/1": tampering}))
    assert stopped.status == "failed" and "C8-TEAMS-01" in stopped.headline
    assert [each.name for each in (await rebut.verify("last")).checks if not each.ok] == ["C8-TEAMS-01"]

    next(till.glob("reports/*/MAILBOX-*.md")).unlink()
    assert (await rebut.resume("last", models=crew())).outcome.stamp == "clean"
    assert (await rebut.verify("last")).ok


def test_the_command_runs_a_team_and_applies_its_change(till, server):
    def answering(call):
        return (
            {"summary": "Sum all.", "edits": [FIX]}
            if "edits" in call.schema["properties"]
            else by_schema(call) | {"findings": []}
        )

    server.answer = answering
    assert run_json("team", "Mend it", "--model", server.seat, "--dry-run")["preview"]["calls"][0] == 3

    done = run("team", "Mend it", "--check", QUICK, "--model", server.seat)
    applied = run("apply", "last")

    assert done.returncode == 0 and "stamped clean" in done.out and "rebut apply" in done.out, done.err
    assert "changed  till.py" in applied.out
    assert (till / "till.py").read_text() == TILL["till.py"].replace("[1:]", "")
    assert {"stamp", "tested", "rounds", "branch"} <= set(json.loads(run("show", "last", "--json").out)["outcome"])
