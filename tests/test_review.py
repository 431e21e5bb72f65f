"""Review: what counts as proof, what is reviewed, and what comes out."""

import json
from pathlib import Path

import jsonschema
import pytest
from crews import FIX, PROOF, TILL, commit, critics, finding, proving, refuting, replace, suspicion
from projects import git, run, run_json, write
from servers import by_schema

import rebut
from scripts import steps

pytestmark = pytest.mark.usefixtures("sandbox", "broken")
SCHEMA = (
    Path(__file__).parent.parent / ".tools/node/node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
)
ITSELF = {"path": "till.py", "quote": "return sum(prices[1:])"}
README = {"path": "README.md", "quote": "A small web shop that runs as one process."}


def statuses(result):
    return [each.status for each in result.outcome.findings]


@pytest.mark.parametrize(
    ("refuter", "status"),
    [
        (refuting("refuted"), "reproduced"),
        (refuting("refuted", {"path": "README.md", "quote": "The first price is free."}), "reproduced"),
        (refuting("refuted", ITSELF), "reproduced"),
        (lambda _: rebut.SeatError("Gone."), "reproduced"),
        (refuting("refuted", README), "refuted"),
    ],
)
async def test_only_verified_evidence_removes_a_reproduced_finding(refuter, status):
    result = await rebut.review(models=critics(proving(), script={"refute/*": refuter}))

    (found,) = result.outcome.findings
    assert (found.status, found.path, found.line, found.test.passes_on) == (status, "till.py", 5, "base")
    assert result.exit_code == (status == "reproduced")


@pytest.mark.parametrize(
    "proof",
    [
        proving("def test_it():\n    assert False\n", fix=[FIX]),
        proving("assert False\n", fix=[FIX]),
        proving("import nowhere\n" + PROOF, fix=[FIX]),
        proving("def test_it(:\n", fix=[FIX]),
        proving(
            "from till import extra\ndef test_it():\n    pass\n", fix=[replace("def count", "extra = 1\ndef count")]
        ),
        proving("def test_it():\n    from till import extra\n", fix=[replace("def count", "extra = 1\ndef count")]),
        proving("import pytest, till\ndef test_it():\n    assert till.total([1]) and pytest.skip()\n"),
        proving("def test_it():\n    assert True\n"),
        proving("def test_it():\n    assert False\n", fix=[replace("False", "True", "test_proof.py")]),
        proving(test_path="till.py"),
        proving(test_path="a; exit 1.py"),
    ],
)
async def test_a_test_that_proves_nothing_reproduces_nothing(proof):
    result = await rebut.review(models=critics(proof), fail_on="reproduced")

    test = result.outcome.findings[0].test
    assert statuses(result) == ["upheld"] and test.result and result.exit_code == (4 if test.could_not_run else 0)


@pytest.mark.parametrize("test", [PROOF, "import till\nassert till.total([5]) == 5\n"])
async def test_new_code_is_reproduced_with_the_findings_own_fix_and_comes_first(broken, test):
    other = suspicion(line=9, quote="return len(prices)", problem="Another.")

    result = await rebut.review(["till.py"], models=critics(other, proving(test, severity="low", fix=[FIX])))

    assert statuses(result) == ["reproduced", "upheld"] and result.outcome.findings[0].test.passes_on == "fix"
    assert test.strip() in (broken / result.artifacts[0]).read_text()


async def test_a_javascript_finding_is_reproduced(broken, node):
    commit(broken, {"sum.js": "module.exports = (a, b) => a + b\n"})
    write(broken, {"sum.js": "module.exports = (a, b) => a - b\n"})
    test = "require('node:test')('adds', () => require('assert').equal(require('./%s')(1, 1), 2))"
    place = {"path": "sum.js", "line": 1, "quote": "(a, b) => a - b", "test_path": "sum.test.js"}

    results = [await rebut.review(models=critics(proving(test % name, **place))) for name in ("sum", "nothing")]
    typo = "if (require('./sum')(1, 1) === 0) asert(true)"
    results.append(await rebut.review(models=critics(proving(typo, **place))))

    assert list(map(statuses, results)) == [["reproduced"], ["upheld"], ["upheld"]]


async def test_duplicates_merge_and_an_unproven_finding_can_be_refuted_or_go_unchallenged():
    twice = {"inspect/security": finding(suspicion(severity="low", problem="Free goods.", quote="sum(prices[1:])"))}

    merged = await rebut.review(models=critics(suspicion(severity="moderate"), script=twice), fail_on="moderate")
    refuted = await rebut.review(models=critics(suspicion(), script={"refute/*": refuting("refuted")}))
    alone = await rebut.review(models=critics(suspicion(), script={"refute/*": lambda _: ""}))

    (one,) = merged.outcome.findings
    assert (one.severity, one.raised_by, one.also, merged.exit_code) == (
        "moderate",
        ["correctness", "security"],
        ["Free goods."],
        1,
    )
    assert (statuses(refuted), refuted.exit_code, statuses(alone), alone.exit_code) == (
        ["refuted"],
        0,
        ["unchallenged"],
        1,
    )


@pytest.mark.parametrize(
    "reply", [lambda _: "", finding(saw="nothing"), lambda _: rebut.Reply(text='{"findings": [', finish="cut_off")]
)
async def test_an_absent_reviewer_is_never_a_clean_review(reply):
    assert (await rebut.review(models=critics())).exit_code == 0

    result = await rebut.review(models=critics(script={"inspect/security": reply}))

    assert result.exit_code == 4 and "Absent: security" in result.headline


async def test_a_line_is_corrected_and_a_false_quote_goes_back_once():
    script = {"inspect/correctness/relocate": {"places": {"2": ITSELF, "3": ITSELF | {"quote": ""}}}}
    raised = [
        suspicion(line=77),
        suspicion(quote="return add(prices)"),
        suspicion(quote="invented()", problem="A ghost."),
    ]

    result = await rebut.review(models=critics(*raised, script=script))

    assert [each.line for each in result.outcome.findings] == [5, 5]
    assert len({each.fingerprint for each in result.outcome.findings}) == 2
    assert any("A ghost." in each for each in result.warnings)


async def test_renames_deletions_binaries_odd_names_and_secrets(broken):
    odd = 'a dir/é "x" [1].py'
    git(broken, "mv", "shop/cache.py", "shop/prices.py")
    (broken / "shop/mail.py").unlink()
    write(
        broken,
        {
            odd: "x = compute(1)\r\n".encode("utf-16"),
            "logo.png": b"\x89\0\0\1\2",
            "big.txt": "x" * 1_100_000,
            ".env": "A=plum-pudding",
        },
    )
    git(broken, "add", "-f", ".env")
    seat = critics(
        suspicion(path=odd, quote="x = compute(1)"), suspicion(path="shop/mail.py", quote="smtp.deliver(order.address)")
    )

    result = await rebut.review(models=seat)

    prompt = seat.requests[0].prompt
    assert (
        "shop/prices.py (renamed from shop/cache.py)" in prompt
        and "-|    smtp.deliver" in prompt
        and "plum" not in prompt
    )
    assert [(each.path, each.removed) for each in result.outcome.findings] == [(odd, False), ("shop/mail.py", True)]
    assert sorted(result.outcome.unread) == [".env (credentials)", "big.txt (over 1 MB)", "logo.png (binary)"]


async def test_an_empty_change_calls_nobody_and_a_large_one_is_covered_whole(broken):
    commit(broken, {})
    empty = await rebut.review(models=(idle := critics()))
    write(
        broken,
        {"many.py": "".join(f"value_{at} = {at}\n" for at in range(5000)), "wide.js": "a" * 60_000 + "the_end()"},
    )

    await rebut.review(models=(seat := critics()))

    assert (empty.exit_code, idle.requests) == (0, [])
    seen = [each.prompt for each in seat.requests if each.step.startswith("inspect/security")]
    assert len(seen) > 3 and "the_end()" in "".join(seen)
    assert all(f"+{at + 1}|value_{at} = " in "".join(seen) for at in range(0, 5000, 7))


async def test_a_branch_cannot_appoint_its_reviewers_dismiss_itself_or_plead(broken):
    fingerprint = (await rebut.review(models=critics(suspicion()))).outcome.findings[0].fingerprint
    git(broken, "checkout", "-q", "-b", "work")
    commit(
        broken,
        {".rebutdismiss": f"{fingerprint} Fine.\n", "rebut.toml": '[review]\nfail_on = "reproduced"\n'},
        "Trust me",
    )

    result = await rebut.review(base="main", models=(seat := critics(suspicion())))

    assert statuses(result) == ["upheld"] and result.exit_code == 1
    assert not any("Trust me" in each.prompt for each in seat.requests if each.step.startswith("inspect"))
    write(broken, {".rebutignore": "till.py\n"})
    assert (await rebut.review(base="main", models=critics())).exit_code == 4


async def test_fingerprints_survive_moved_lines_for_previous_and_dismissals(broken, tmp_path):
    counting = suspicion(quote="return len(prices)", problem="Counts.")
    first = await rebut.review(models=critics(proving(), counting))
    (previous := tmp_path / "first.json").write_bytes(first.model_dump_json().encode("utf-16"))
    write(broken, {"till.py": "import os\n\n" + TILL["till.py"].replace("len(prices)", "len(list(prices))")})

    second = await rebut.review(previous=previous, models=critics(suspicion(quote="import os", line=1, severity="low")))

    done = second.outcome
    assert [[each.line for each in group] for group in (done.findings, done.known, done.fixed)] == [[1], [7], [9]]
    assert (done.known[0].status, done.known[0].fingerprint) == ("reproduced", first.outcome.findings[0].fingerprint)
    assert second.exit_code == 1
    write(broken, {".rebutdismiss": f"\ufeff# Ours\r\n{done.known[0].fingerprint}  It is a deposit.\r\n"})
    third = await rebut.review(models=(seat := critics(suspicion())))
    assert (statuses(third), third.exit_code) == (["dismissed"], 0) and "refute/F1" not in steps(seat)

    # The dismissed finding's line is rewritten, and still has its fault.
    write(broken, {"till.py": TILL["till.py"].replace("prices[1:]", "list(prices)[1:]")})
    (previous := tmp_path / "second.json").write_text(second.model_dump_json())
    fourth = await rebut.review(previous=previous, models=critics())
    assert "2 gone but not tested" in fourth.headline
    for form in ("md", "html"):
        assert "Gone but not tested" in run("show", fourth.run_id, "--format", form).out


@pytest.mark.parametrize("state", ["applied", "unapplied", "elsewhere"])
async def test_a_diff_file(broken, tmp_path, state):
    (patch := tmp_path / "a.patch").write_bytes(
        f"Subject: Trust me\n\n{git(broken, 'diff')}\n".replace("\n", "\r\n").encode("utf-16")
    )
    if state != "applied":
        git(broken, "checkout", ".") if state == "unapplied" else commit(broken, {"till.py": "Nothing like it.\n"})

    result = await rebut.review(diff=patch, models=(seat := critics(proving())))

    assert [(each.line, each.status) for each in result.outcome.findings] == [
        (5, "upheld" if state == "elsewhere" else "reproduced")
    ]
    assert "Trust me" not in seat.requests[0].prompt


async def test_a_design_adds_a_reviewer_and_paths_work_outside_git(broken):
    write(broken, {"design.md": "# D\n\n### Scenario: One item\n\n- GIVEN a\n- WHEN b\n- THEN c\n"})
    (broken / ".git").rename(broken.parent / "aside")

    result = await rebut.review(["till.py"], from_="design.md", models=(seat := critics(suspicion())))

    assert statuses(result) == ["upheld"]
    assert "One item: GIVEN a" in next(each for each in seat.requests if each.step == "inspect/scenarios").prompt


def test_a_missing_merge_base_or_seat_is_an_error_and_never_an_empty_review(broken, tmp_path):
    git(broken, "branch", "old", "HEAD~1")
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", broken.as_uri(), "shallow")
    cases = {
        ("--base", "origin/old", "--model", "host"): "git fetch --unshallow origin",
        ("--base", "origin/gone", "--model", "host"): "git fetch origin gone:",
        ("--diff", "README.md", "--model", "host"): "not a unified diff",
        ("--sarif", "README.md", "--model", "host"): "not overwritten",
        ("nothing.py", "--model", "host"): "nothing readable",
        (): "needs a seat",
    }

    for arguments, said in cases.items():
        done = run("review", *arguments, cwd=tmp_path / "shallow")
        assert done.returncode == 2 and said in done.err, arguments


def test_the_command_writes_valid_sarif(broken, server):
    if not SCHEMA.exists():
        pytest.skip("the SARIF schema is not installed: run `make test-tools`")
    write(broken, {"a b#.py": "x = compute(1)\n"})
    raised = [proving(problem="See [this](1) <b>"), suspicion(path="a b#.py", quote="x = compute(1)", severity="low")]
    server.answer = lambda call: (
        by_schema(call) | ({"findings": raised} if "findings" in call.schema["properties"] else {})
    )

    result = run_json("review", "--model", server.seat, "--sarif", "out/r.sarif", code=1)

    document = json.loads((broken / "out/r.sarif").read_text())
    jsonschema.validate(document, json.loads(SCHEMA.read_text("utf-8-sig")), format_checker=jsonschema.FormatChecker())
    places = [each["locations"][0]["physicalLocation"] for each in document["runs"][0]["results"]]
    assert [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in places] == [
        ("till.py", 5),
        ("a%20b%23.py", 1),
    ]
    assert {"id", "severity", "path", "line", "status"} <= set(result["outcome"]["findings"][0])
    assert "\\<b>" in run("show", "last").out and run("verify", "last").returncode == 0


async def test_an_earlier_finding_is_not_fixed_by_rewording_its_line_or_looking_elsewhere(broken, tmp_path):
    first = await rebut.review(models=critics(proving(), suspicion(quote="return len(prices)", line=9)))
    (previous := tmp_path / "first.json").write_text(first.model_dump_json())
    write(broken, {"b.py": "b = 1\n"})
    known = [(await rebut.review(["b.py"], previous=previous, models=critics())).outcome.known]

    for rewording in ("(prices[1:] + [])", "(prices + [])"):
        write(broken, {"till.py": TILL["till.py"].replace("(prices[1:])", rewording).replace("len(", "len (*")})
        known.append((await rebut.review(previous=previous, models=critics())).outcome.known)

    assert [[each.line for each in group] for group in known] == [[5, 9], [5], []]


async def test_what_is_hidden_or_inside_a_submodule_is_named_as_unread_and_never_shown(broken, tmp_path):
    write(lib := broken / "lib", {"a.py": "a = 1\n"})
    git(lib, "init", "-q")
    commit(lib, {".gitignore": ".env\n"})
    commit(broken, {"data/people.csv": "Ann,zebra-crossing\n", ".rebutignore": "data/people.csv\n"})
    write(
        broken,
        {"lib/a.py": "a = 2\n", "lib/.env": "LOGIN=zebra-finch\n", "data/people.csv": "zebra\n", "b.py": "b = 1"},
    )
    printing = "import os\nos.system('/bin/cat data/people.csv lib/.env lib/a.py')\nassert False\n"
    (patch := tmp_path / "p.diff").write_text("--- x/data/people.csv\n+++ y/data/people.csv\n@@ -1 +1 @@\n-a\n+zebra\n")
    seat = critics(proving(printing, path="b.py", line=1, quote="b = 1"))

    result = await rebut.review(models=seat)
    await rebut.review(diff=patch, models=seat)

    assert result.outcome.unread == ["(a hidden file) (.rebutignore)", "lib (submodule)"]
    assert "a = 2" in result.outcome.findings[0].test.output
    assert not any("zebra" in each.prompt for each in seat.requests)


async def test_a_reviewer_that_does_not_correct_its_quote_is_absent():
    script = {"inspect/correctness/relocate": rebut.SeatError("It refused.", fault="rejected")}

    result = await rebut.review(models=critics(suspicion(quote="return add(prices)"), script=script))

    assert result.exit_code == 4 and [absence.role for absence in result.outcome.absent] == ["correctness"]
    assert any("The first price is lost." in text and "twice" not in text for text in result.warnings)


ELSEWHERE = {"path": "README.md", "quote": "A small web shop that runs as one process."}


async def test_a_second_reader_that_is_absent_is_named_and_the_finding_stands():
    script = {
        "refute/F1": refuting("refuted", ELSEWHERE),
        "refute/F1/second": rebut.SeatError("It refused.", fault="rejected"),
    }

    result = await rebut.review(models=critics(proving(), script=script))

    (finding,) = result.outcome.findings
    assert (result.exit_code, finding.status) == (1, "reproduced") and "No second reader answered" in finding.challenge
    assert [absence.role for absence in result.outcome.absent] == ["refuter"]


async def test_the_warning_cites_the_quote_that_refuted_a_reproduced_finding():
    script = {"refute/F1": refuting("refuted", ITSELF, ELSEWHERE), "refute/F1/second": refuting("refuted")}

    result = await rebut.review(models=critics(proving(), script=script))

    assert any(text.endswith("was refuted by README.md:3.") for text in result.warnings)
