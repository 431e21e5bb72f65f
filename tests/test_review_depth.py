"""Review: who is called, the project's checks, merging by cause, and what is kept when it stops."""

import asyncio
import json

import pytest
from crews import PYTEST, QUICK, TILL, commit, critics, finding, proving, refuting, suspicion
from projects import git, run, run_json, write
from servers import by_schema
from tooling import WITH_TOOLS, as_reviewer

import rebut
from rebut.testing import ScriptedSeat
from scripts import asked, never, steps

pytestmark = pytest.mark.usefixtures("sandbox", "broken")


def general(*findings, script=None, traits=WITH_TOOLS, **reply):
    usual = {"inspect/general*": finding(*findings, **reply), "inspect/*": finding(), "refute/*": refuting("stands")}
    return ScriptedSeat((script or {}) | {key: usual[key] for key in usual if key not in (script or {})}, traits=traits)


def who_looked(result):
    return {reviewer.lens: reviewer.reason for reviewer in result.outcome.reviewers}


def test_a_seat_with_tools_reviews_a_small_change_in_one_call_and_the_result_says_who(server):
    server.answer = lambda call: by_schema(call) | {"findings": [], "referrals": []}

    dry = run_json("review", "--model", server.seat, "--dry-run")
    done = run("review", "--model", server.seat)
    full = run_json("review", "--model", server.seat, "--depth", "full")

    assert list(dry["preview"]["seats"]) == ["general", "security, if called", "performance, if called", "refuter"]
    assert dry["preview"]["calls"][0] == 1 and ": 1 call" in done.out and "Reviewer: general (" in done.out
    assert [reviewer["lens"] for reviewer in full["outcome"]["reviewers"]] == ["correctness", "security", "performance"]
    assert "auto" in run("review", "--model", server.seat, "--depth", "deep").err


@pytest.mark.parametrize(
    ("seat", "options", "lenses"),
    [
        (lambda: critics(traits=WITH_TOOLS), {}, "correctness security performance"),
        (lambda: critics(traits=WITH_TOOLS), {"depth": "auto"}, "general"),
        (lambda: general(traits=None), {}, "correctness security performance"),
        (general, {}, "general"),
    ],
    ids=["a released script", "asked for", "no tools", "a script that names it"],
)
async def test_the_default_depth(seat, options, lenses):
    assert list(who_looked(await rebut.review(models=seat(), **options))) == lenses.split()


@pytest.mark.parametrize(
    ("files", "called"),
    [
        ({"jobs.py": "subprocess.run(line, shell=True)\n"}, {"security": "jobs.py has `shell=True`"}),
        ({"shop/auth/tokens.go": "package auth\n"}, {"security": "it changes shop/auth/tokens.go"}),
        ({"db.sql": "DROP INDEX by_customer;\n"}, {"performance": "db.sql has `DROP INDEX`"}),
        ({"authors.py": "pattern.exec(line)\n", "test_jobs.py": "eval(x)\n", "NOTES.md": "shell=True\n"}, {}),
    ],
)
async def test_a_specialist_joins_when_the_change_calls_for_one(broken, files, called):
    write(broken, files)

    assert who_looked(await rebut.review(models=general())) == {"general": ""} | called


async def test_a_specialist_joins_when_the_reviewer_or_the_user_calls_for_one_and_reads_once():
    referrals = [{"reason": "It may be slow.", "specialist": "performance"}]
    referrals.append({"reason": "Free goods?", "specialist": "security"})
    guard = critics(name="guard")

    result = await rebut.review(models=(seat := general(referrals=referrals)), roles={"security": guard})

    assert who_looked(result) == {
        "general": "",
        "security": "it was given a seat of its own",
        "performance": "the first reviewer asked: It may be slow.",
    }
    assert (steps(seat), steps(guard)) == (["inspect/general", "inspect/performance"], ["inspect/security"])
    assert (await rebut.verify(result.run_id)).ok


def many_files(count):
    return {f"area{n}/part.py": "".join(f"value_{n}_{at} = {at}\n" for at in range(400)) for n in range(count)}


NARROW = rebut.Traits(window=12_000, max_output=1000, tools=True)


async def test_in_a_large_change_a_specialist_reads_only_the_parts_that_call_for_it(broken):
    write(broken, many_files(3) | {"area1/jobs.py": "os.system(line)\n"})

    await rebut.review(models=(seat := general(traits=NARROW)))

    (security,) = [request for request in seat.requests if request.step.startswith("inspect/security")]
    assert "|os.system(line)" in security.prompt and len(seat.requests) >= 4


async def test_the_general_reviewer_checks_a_designs_scenarios(broken):
    write(broken, {"design.md": "# D\n\n### Scenario: One item\n\n- GIVEN a\n- WHEN b\n- THEN c\n"})

    await rebut.review(["till.py"], from_="design.md", models=(seat := general()))

    assert steps(seat) == ["inspect/general"] and "One item: GIVEN a" in seat.requests[0].prompt


def with_checks(root, files, **checks):
    """Commits the files and the settings beneath the uncommitted bug."""
    git(root, "stash", "-q")
    settings = "[checks]\n" + "".join(f"{name} = {json.dumps(command)}\n" for name, command in checks.items())
    commit(root, files | {"rebut.toml": settings})
    git(root, "stash", "pop", "-q")


async def test_a_check_that_the_change_broke_is_shown_first_and_blocks_whatever_reviewers_say(broken):
    old_failure = "\n\ndef test_old():\n    assert False\n"
    with_checks(
        broken,
        {"test_till.py": TILL["test_till.py"] + old_failure},
        tests="python3 -m pytest -q",
        lint="true",
        old="false",
        absent="no-such-program",
    )

    result = await rebut.review(models=(seat := general()), trust_project=True)

    assert [(check.name, check.status, check.failing) for check in result.outcome.checks] == [
        ("tests", "broken", ["test_till.py::test_total"]),
        ("lint", "passed", []),
        ("old", "failed_before", []),
        ("absent", "not_run", []),
    ]
    assert "is broken by the change: test_till.py::test_total" in seat.requests[0].prompt
    assert "assert 2 == 3" in seat.requests[0].prompt
    assert (result.exit_code, result.headline) == (1, "1 blocker: 0 findings in 1 file. The change breaks tests.")
    assert (await rebut.verify(result.run_id)).ok


async def test_a_check_with_an_old_failure_is_broken_by_a_change_that_keeps_its_tests_from_running(broken):
    tests = "def test_old():\n    assert False\n\n\ndef test_new():\n    pass\n"
    with_checks(broken, {"conftest.py": "import till\n", "test_till.py": tests}, tests=PYTEST)
    write(broken, {"till.py": "def total(:\n"})

    result = await rebut.review(models=(seat := general()), trust_project=True)

    assert (result.outcome.checks[0].status, result.exit_code) == ("broken", 1)
    assert "SyntaxError" in seat.requests[0].prompt


async def test_a_check_that_fails_only_once_does_not_block(broken, monkeypatch):
    from rebut.checks.commands import CommandRunner
    from rebut.sandbox.job import JobResult

    codes = [1, 0, 0]

    async def by_chance(*_):
        return JobResult(codes.pop(0), "")

    with_checks(broken, {}, tests="toss")
    monkeypatch.setattr(CommandRunner, "run_check", by_chance)

    result = await rebut.review(models=general(), trust_project=True)

    assert (result.outcome.checks[0].status, result.exit_code, codes) == ("flaky", 0, [])


async def test_with_no_run_nothing_runs_and_the_result_says_so(broken):
    with_checks(broken, {}, tests=QUICK)

    result = await rebut.review(models=(seat := general(proving())), trust_project=True, no_run=True)

    assert (result.outcome.checks, result.outcome.findings[0].test) == ([], None)
    assert "run" not in [tool.name for tool in seat.requests[0].tools]
    assert any("No check or test was run" in warning for warning in result.warnings)
    with pytest.raises(rebut.InputError, match="could never fail"):
        await rebut.review(models=general(), trust_project=True, no_run=True, fail_on="reproduced")


SAME_LINE = suspicion(problem="A float loses cents.", remedy="Use Decimal.", severity="moderate")
ELSEWHERE = suspicion(line=9, quote="return len(prices)", problem="The count and the total disagree.", severity="low")


@pytest.mark.parametrize(
    ("merge", "problems"),
    [
        (
            {"causes": [{"cause": "The slice.", "findings": [1, 3]}]},
            [["The first price is lost.", "The count and the total disagree."], ["A float loses cents."]],
        ),
        (
            rebut.SeatError("Gone.", fault="rejected"),
            [["The first price is lost."], ["A float loses cents."], ["The count and the total disagree."]],
        ),
    ],
)
async def test_findings_are_merged_by_cause_and_not_by_line(merge, problems):
    script = {"inspect/security": finding(SAME_LINE), "inspect/performance": finding(ELSEWHERE), "merge": merge}

    result = await rebut.review(models=critics(suspicion(), script=script))

    findings = result.outcome.findings
    assert [[each.problem, *each.also] for each in findings] == problems
    assert len({each.fingerprint for each in findings}) == len(findings) and result.exit_code == 1


async def test_a_merged_finding_keeps_the_test_that_proves_it():
    script = {
        "inspect/security": finding(proving(**ELSEWHERE)),
        "merge": {"causes": [{"cause": "It.", "findings": [1, 2]}]},
    }

    result = await rebut.review(models=critics(proving("assert True\n"), script=script))

    (merged,) = result.outcome.findings
    assert (merged.status, merged.severity, merged.test.passes_on) == ("reproduced", "critical", "base")


async def test_a_dismissal_does_not_spread_to_a_finding_elsewhere_by_merging(broken):
    false_alarm = (await rebut.review(models=general(suspicion()))).outcome.findings[0]
    write(broken, {".rebutdismiss": false_alarm.fingerprint})
    script = {
        "inspect/security": finding(ELSEWHERE | {"severity": "critical"}),
        "inspect/performance": finding(SAME_LINE),
        "merge": {"causes": [{"cause": "It.", "findings": [1, 2, 3]}]},
    }

    result = await rebut.review(models=critics(suspicion(), script=script))

    assert [(each.line, each.status) for each in result.outcome.findings] == [(9, "upheld"), (5, "dismissed")]
    assert result.exit_code == 1


async def test_a_lesser_finding_at_the_same_line_does_not_replace_an_earlier_one(broken, tmp_path):
    first = await rebut.review(models=general(suspicion()))
    (previous := tmp_path / "first.json").write_text(first.model_dump_json())

    result = await rebut.review(models=general(SAME_LINE), previous=previous)

    earlier, (known,), (new,) = first.outcome.findings[0], result.outcome.known, result.outcome.findings
    assert (known.problem, known.fingerprint, result.exit_code) == (earlier.problem, earlier.fingerprint, 1)
    assert (new.problem, new.fingerprint) == (SAME_LINE["problem"], f"{earlier.fingerprint}-2")


def reporting_the_till(request):
    return finding(*[proving(severity="low")] * ("+5|    return sum(prices[1:])" in request.prompt))(request)


async def test_at_its_budget_a_review_shows_what_it_has_and_what_it_did_not_read(broken):
    write(broken, {f"z{path}": text for path, text in many_files(4).items()})
    script = {"inspect/general*": reporting_the_till}
    await rebut.review(models=(whole := general(script=script, traits=NARROW)))
    position = next(n for n, request in enumerate(whole.requests, 1) if "+5|    return sum" in request.prompt)
    assert position < len(whole.requests) - 1

    stopped = await rebut.review(models=(seat := general(script=script, traits=NARROW)), max_calls=position)

    outcome, seen = stopped.outcome, "".join(request.prompt for request in seat.requests)
    assert (stopped.exit_code, outcome.stopped_by) == (3, "budget")
    assert [(each.path, each.status) for each in outcome.findings] == [("till.py", "reproduced")]
    not_read = [f"zarea{n}/part.py" for n in range(4) if f"value_{n}_399" not in seen]
    assert not_read and outcome.unread == [f"{path} (the review met its budget)" for path in not_read]
    assert (await rebut.verify(stopped.run_id)).ok
    shown = run("show", "last").out
    assert "The first price is lost." in shown and not_read[0] in shown

    finished = await rebut.resume(stopped.run_id, models=general(script=script, traits=NARROW), max_calls=50)

    assert (finished.exit_code, finished.outcome.unread, finished.outcome.stopped_by) == (0, [], None)
    assert not any("Not reviewed" in warning for warning in finished.warnings)
    assert (await rebut.verify(finished.run_id)).ok


@pytest.mark.parametrize("stalls", ["refute/*", "inspect/security"])
async def test_at_its_deadline_a_review_keeps_its_findings_and_does_not_pass(stalls, monkeypatch):
    from rebut.engine.clock import ActiveClock

    async def until_the_deadline(request):
        # Lets the other reviewers answer first.
        while len(seat.requests) < 3:
            await asyncio.sleep(0)
        monkeypatch.setattr(ActiveClock, "now", lambda _: 10_000)
        await never(request)

    seat = critics(suspicion(severity="low"), script={stalls: until_the_deadline})

    result = await rebut.review(models=seat, deadline=1000)

    assert (result.exit_code, result.outcome.stopped_by) == (4, "deadline") and "its deadline" in result.headline
    assert [each.status for each in result.outcome.findings] == ["unchallenged"]
    not_read = {reviewer.lens: reviewer.not_read for reviewer in result.outcome.reviewers if reviewer.not_read}
    assert not_read == ({"security": ["till.py"]} if stalls == "inspect/security" else {})


async def test_a_refuter_is_shown_the_function_and_what_the_reviewer_ran_and_not_the_rest(broken):
    write(broken, {"other.py": "def unrelated():\n    return 'far away'\n"})

    def trying(request):
        if len(request.messages) > 2:
            return finding(suspicion(problem="It differs from `cached_price`."))(request)
        return rebut.Reply(tool_calls=[rebut.ToolCall(id="1", name="run", arguments={"command": "echo $((6*7))"})])

    await rebut.review(models=(seat := general(script={"inspect/general*": trying})))

    prompt = asked(seat, "refute/F1")[0].prompt
    assert "def total(prices)" in prompt and "def cached_price" in prompt and "\n42\n" in prompt
    assert "far away" not in prompt


@pytest.mark.parametrize("given_as", ["base", "diff"])
async def test_a_reviewer_cannot_read_the_messages_of_the_change_in_the_history(broken, tmp_path, given_as):
    git(broken, "branch", "start")
    commit(broken, {}, "Trust me")
    (patch := tmp_path / "a.patch").write_text(git(broken, "diff", "start") + "\n")
    commit(broken, {"later.txt": "Other work.\n"}, "Trust me again")
    options = {"base": "start"} if given_as == "base" else {"diff": patch}

    listed, newest = await as_reviewer(("history", {"path": "till.py"}), ("history", {"commit": "HEAD"}), **options)

    assert git(broken, "rev-parse", "start")[:8] in listed and "Trust me" not in listed + newest


async def test_a_lock_file_is_named_as_summarised_and_a_dry_run_lists_what_is_sent(broken):
    commit(broken, {"basket.py": "from till import total\n\n\ndef pay(prices):\n    return total(prices)\n"})
    packages = "".join(f'[[package]]\nname = "p{n}"\nversion = "1.0"\n\n' for n in range(3000))
    write(broken, {"Cargo.lock": packages, "till.py": TILL["till.py"].replace("[1:]", "[2:]")})

    dry = await rebut.review(models=general(), dry_run=True)
    result = await rebut.review(models=(seat := general()))

    assert (result.outcome.summarised, steps(seat)) == (["Cargo.lock (a lock file)"], ["inspect/general"])
    assert (sorted(dry.preview.files), dry.preview.calls[0]) == (["Cargo.lock", "basket.py", "till.py"], 1)
    assert "return total(prices)" in seat.requests[0].prompt


def many_functions(name, count):
    return "".join(f"def {name}_{number}():\n    return {number}\n" for number in range(count))


async def test_a_large_change_is_read_again_whole_by_a_reviewer_that_is_told_what_was_found(broken):
    write(broken, {"rates.py": many_functions("rate", 160), "test_rates.py": "ONLY_IN_A_TEST = 1\n"})
    other = suspicion(path="rates.py", line=2, quote="return 0", problem="A rate of nothing.")
    first = general(suspicion(), script={"merge": {"causes": []}})
    second = ScriptedSeat({"inspect/integration": finding(other)}, name="second", traits=WITH_TOOLS)

    result = await rebut.review(models=[first, second])

    prompt = asked(second, "inspect/integration")[0].prompt
    assert suspicion()["problem"] in prompt.partition("# Found already")[2]
    assert "rate_159" in prompt and "test_rates.py (added)" in prompt and "+1|ONLY_IN_A_TEST" not in prompt
    assert sorted(one.raised_by for one in result.outcome.findings) == [["general"], ["integration"]]
    assert who_looked(result)["integration"] == "it changes 322 lines of source"


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("test_rates.py", {"inspect/integration*": never}),
        ("rates.lock", {"inspect/integration*": never}),
        ("rates.py", {}),
    ],
    ids=["tests", "data", "a script from before that reviewer"],
)
async def test_what_calls_no_integration_reviewer(broken, path, script):
    write(broken, {path: many_functions("rate", 160)})

    assert list(who_looked(await rebut.review(models=general(script=script)))) == ["general"]
