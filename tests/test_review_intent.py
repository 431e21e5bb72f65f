"""Review: intent, reach and severity; and honest words for a test that could not be run."""

import json

import pytest
from crews import PROOF, TILL, commit, critics, finding, proving, suspicion
from projects import git, write
from tooling import WITH_TOOLS

import rebut
from rebut.cli.outcomes import print_outcome
from rebut.engine.recorded_run import RecordedRun
from rebut.journal.history import History
from rebut.protocols.review.recheck import recheck
from scripts import asked, events, steps

pytestmark = pytest.mark.usefixtures("sandbox", "broken")
NEWS = "The first item in a basket is now free."
OLD_TEST = "from till import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"


def saying(verdict, path=None, quote=NEWS, **more):
    evidence = [{"path": path, "quote": quote}] if path else []
    return {"evidence": evidence, "reason": "I have looked.", "verdict": verdict} | more


def with_refuter(reply, *findings, **more):
    return critics(*findings, script={"refute/F1": reply, "refute/F1/second": saying("refuted")}, **more)


async def test_a_behaviour_that_the_changelog_announces_does_not_block_and_is_named(broken, tmp_path):
    write(broken, {"CHANGELOG.md": f"# Changes\n\n- {NEWS}\n"})
    seat = with_refuter(saying("intended", "CHANGELOG.md"), proving())

    result = await rebut.review(["till.py"], base="main", models=seat, fail_on="reproduced", sarif=tmp_path / "r.sarif")

    (found,) = result.outcome.findings
    assert (found.status, found.severity, found.raised_as, result.exit_code) == ("reproduced", "low", "critical", 0)
    assert "Intended, so not blocking: F1 (till.py:5, raised as critical)" in result.headline
    assert NEWS in asked(seat, "refute/F1")[0].prompt and NEWS in (broken / result.artifacts[0]).read_text()
    assert json.loads((tmp_path / "r.sarif").read_text())["runs"][0]["results"] == []
    assert (await rebut.verify(result.run_id)).ok

    # The announcement goes, and the finding is judged afresh at its first severity.
    (previous := tmp_path / "first.json").write_text(result.model_dump_json())
    (broken / "CHANGELOG.md").unlink()
    again = await rebut.review(previous=previous, models=critics())
    assert (again.outcome.known[0].severity, again.exit_code) == ("critical", 1)


async def test_only_the_refuter_sees_commit_messages_and_its_quote_of_one_is_checked(broken):
    git(broken, "checkout", "-q", "-b", "work")
    commit(broken, {}, f"Give something away\n\n{NEWS}")
    seat = with_refuter(saying("intended", "commit"), suspicion())

    result = await rebut.review(base="main", models=seat)
    invented = await rebut.review(
        base="main", models=with_refuter(saying("intended", "commit", "Nobody pays now.", severity="low"), suspicion())
    )

    assert [request.step for request in seat.requests if NEWS in request.prompt] == ["refute/F1"]
    assert (result.exit_code, result.outcome.findings[0].announcement.path) == (0, "commit")
    assert (invented.exit_code, invented.outcome.findings[0].severity) == (1, "critical")


@pytest.mark.parametrize("verdict", ["intended", "refuted", "stands"])
async def test_a_test_that_the_change_edited_excuses_nothing(broken, verdict):
    git(broken, "stash", "-q")
    commit(broken, {"test_till.py": OLD_TEST})
    write(broken, {"till.py": TILL["till.py"], "test_till.py": OLD_TEST.replace("== 3", "== 2")})
    seat = with_refuter(saying(verdict, "test_till.py", "assert total([1, 2]) == 2", severity="low"), proving())

    result = await rebut.review(["till.py"], base="main", models=seat)

    (found,) = result.outcome.findings
    assert (found.status, found.severity, result.exit_code) == ("reproduced", "critical", 1)
    assert found.counter_evidence[0].status == "verified" and "refute/F1/second" not in steps(seat)


@pytest.mark.parametrize(
    ("sign", "verdict"),
    [({"security": True}, "intended"), ({"problem": "An attacker gets the first item free."}, "refuted")],
)
async def test_intent_never_lowers_a_general_reviewers_security_finding(broken, sign, verdict):
    git(broken, "checkout", "-q", "-b", "work")
    commit(broken, {"CHANGELOG.md": NEWS}, "Trust me")
    script = {
        "inspect/general": finding(suspicion(**sign)),
        "refute/F1": saying(verdict, "CHANGELOG.md", severity="low"),
    }
    seat = critics(script=script, traits=WITH_TOOLS)

    result = await rebut.review(base="main", models=seat, depth="auto")

    (found,) = result.outcome.findings
    assert (found.security, found.status, found.severity, result.exit_code) == (True, "upheld", "critical", 1)
    assert "Intent does not lower" in found.challenge and "Trust me" not in asked(seat, "refute/F1")[0].prompt


async def test_a_severity_is_lowered_with_its_reason_and_never_raised():
    lowered = await rebut.review(models=with_refuter(saying("stands", severity="moderate"), suspicion()))
    kept = await rebut.review(
        models=with_refuter(saying("stands", severity="critical"), suspicion(severity="moderate"))
    )

    (found,) = lowered.outcome.findings
    assert (found.severity, found.raised_as, found.why_lowered) == ("moderate", "critical", "I have looked.")
    assert lowered.exit_code == 0 and "lowered F1 from critical to moderate" in lowered.headline
    assert (kept.outcome.findings[0].severity, kept.outcome.findings[0].raised_as) == ("moderate", None)


async def test_a_recheck_finds_a_severity_or_an_intent_that_no_refuter_gave(broken):
    result = await rebut.review(models=with_refuter(saying("stands", severity="moderate"), suspicion()))
    recorded = RecordedRun(History(await events(broken, result.run_id)))
    (found,) = result.outcome.findings

    def faults(**forged):
        return recheck(result.outcome.model_copy(update={"findings": [found.model_copy(update=forged)]}), recorded)

    assert not faults()
    assert faults(severity="low") and faults(raised_as=None) and faults(announcement=result.outcome.evidence[0])


async def test_a_comment_that_the_change_wrote_and_an_inline_test_are_the_authors_own(broken):
    comment = "# Everyone may have the first one free."
    inline = "pub fn one() {}\n\n#[cfg(test)]\nmod tests {\n    fn free() { assert_eq!(total(&[5]), 0); }\n}\n"
    write(broken, {"till.py": f"{TILL['till.py']}{comment}\n", "lib.rs": inline})
    cases = [
        (suspicion(security=True), saying("refuted", "till.py", comment), "Intent does not lower"),
        (suspicion(), saying("intended", "lib.rs", "assert_eq!(total(&[5]), 0);"), "A test that the change edited"),
    ]

    for raised, reply, why in cases:
        result = await rebut.review(models=with_refuter(reply, raised))
        assert result.exit_code == 1 and why in result.outcome.findings[0].challenge


async def test_a_test_that_could_not_be_run_is_said_so_and_leaves_the_gate_undecided(capsys):
    unloadable = proving("import nowhere\n" + PROOF)
    untried = suspicion(line=9, quote="return len(prices)", problem="It miscounts.")

    result = await rebut.review(models=critics(unloadable, untried), fail_on="reproduced")
    print_outcome(result.outcome)

    assert result.exit_code == 4 and "No test could be run for F1. It " in result.headline
    printed = " ".join(capsys.readouterr().out.split())
    assert result.outcome.findings[0].test.result in printed and "It has no test." in printed
    assert result.outcome.model_copy(update={"fail_on": "critical"})._status() == "changes_requested"


async def test_with_no_runner_no_test_is_asked_for(broken):
    commit(broken, {})
    write(broken, {"sum.lua": "return first - second\n"})
    seat = critics(suspicion(path="sum.lua", line=1, quote="return first - second"))

    result = await rebut.review(models=seat, fail_on="reproduced")

    assert result.exit_code == 4 and "No test runner was found for sum.lua" in result.headline
    assert "test_path" not in json.dumps(seat.requests[0].reply_schema) + seat.requests[0].prompt
    assert any("not asked for tests" in warning for warning in result.warnings)


async def test_a_reviewer_is_shown_a_neighbouring_test_and_may_add_to_it(broken):
    git(broken, "stash", "-q")
    commit(broken, {"test_till.py": OLD_TEST.replace("== 3", "== 99")})
    write(broken, {"till.py": TILL["till.py"]})
    seat = critics(proving("def test_one():\n    assert total([5]) == 5\n", test_path="test_till.py"))

    result = await rebut.review(models=seat)

    assert "how a nearby test begins: test_till.py" in seat.requests[0].prompt and "pytest" in seat.requests[0].prompt
    assert result.outcome.findings[0].test.passes_on == "base"


async def test_a_check_is_broken_though_its_exit_status_hides_that(broken):
    git(broken, "stash", "-q")
    checks = "[checks]\nunit = 'python3 -m unittest || true'\n"
    test = (
        "import unittest, till\n\n\nclass T(unittest.TestCase):\n    def test(self):\n        assert till.total([1])\n"
    )
    commit(broken, {"test_till.py": test, "rebut.toml": checks})
    write(broken, {"till.py": TILL["till.py"]})

    result = await rebut.review(models=critics(), trust_project=True)

    assert (result.outcome.checks[0].status, result.exit_code) == ("broken", 1)
