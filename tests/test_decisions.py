"""`rebut decisions check`, and keeping decisions up to date."""

import json
import re
import shutil

import pytest
from projects import FILES, run, run_json, write

import rebut
from rebut.testing import ScriptedSeat
from scripts import QUOTE, case, debate, panel, saying

CACHE = FILES["shop/cache.py"]
WITHOUT = CACHE.replace(QUOTE["quote"], "")


@pytest.fixture
async def record(project):
    result = await debate(panel(), yes=True)
    return project / result.artifacts[0]


async def premises():
    checked = await rebut.check_decisions()
    return checked.ok, [(each.status, each.path, each.may_go) for each in checked.decisions[0].premises]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, (True, [("intact", "shop/cache.py", "")])),
        ({"shop/cache.py": CACHE.replace("\n", "\r\n").encode("utf-16")}, (True, [("intact", "shop/cache.py", "")])),
        ({"shop/cache.py": "import os\n" + CACHE}, (True, [("moved", "shop/cache.py", "")])),
        ({"shop/cache.py": WITHOUT, "shop/ttl.py": CACHE}, (True, [("moved", "shop/ttl.py", "")])),
        ({"shop/cache.py": WITHOUT, "NEWS.md": CACHE}, (False, [("gone", "shop/cache.py", "")])),
        ({"shop/cache.py": CACHE.replace("CACHE_S", "# CACHE_S")}, (False, [("gone", "shop/cache.py", "")])),
        ({"shop/cache.py": CACHE.replace("300", "3000")}, (False, [("gone", "shop/cache.py", "")])),
    ],
)
async def test_intact_moved_or_gone_on_a_clone_with_no_journal(project, record, files, expected):
    shutil.rmtree(project / ".rebut")
    write(project, files)

    assert await premises() == expected


async def test_a_lost_premise_fails_until_it_is_reaffirmed(project, record):
    (project / "shop/cache.py").unlink()

    failed = run("decisions", "check")
    assert failed.returncode == 1 and "LOST A PREMISE" in failed.out and "reaffirm 0001" in failed.out
    assert run("decisions", "reaffirm", "1").returncode == 0
    assert run_json("decisions", "check")["decisions"][0]["premises"][0]["may_go"] == "reaffirmed"
    assert (await rebut.verify("last")).ok and "0001" in run("decisions").out


@pytest.mark.parametrize("reason", ["replaced", "uncommitted", "dissent"])
async def test_code_that_may_go(project, reason):
    quote = {"path": "shop/cache.py", "quote": "CACHE_SECONDS = 600"} if reason == "uncommitted" else QUOTE
    write(project, {"shop/cache.py": CACHE.replace(QUOTE["quote"], quote["quote"])})
    script = {
        "argue/devops": case("Redis", 70, evidence=[quote]),
        "argue/*": lambda _: case("In memory", 90, evidence=[quote] * (reason != "dissent")),
        "write-up": saying(quotes={"Q1": "replaced" if reason == "replaced" else "stays"}),
    }
    await debate(panel(script), yes=True)
    write(project, {"shop/cache.py": WITHOUT})

    assert await premises() == (True, [("gone", "shop/cache.py", reason)])


async def test_a_decision_that_is_due_is_listed_and_does_not_fail(record):
    assert not (await rebut.decisions())[0].due
    record.write_text(re.sub("review_by: .*", "review_by: 2020-01-01", record.read_text("utf-8")), "utf-8")

    checked = await rebut.check_decisions()

    assert checked.ok and checked.decisions[0].due and not (await rebut.reaffirm("0001")).due


async def test_a_superseded_decision_is_not_checked(project, record):
    write(project, {"docs/decisions/0002-other.md": "# Other\n", "shop/cache.py": WITHOUT})

    assert run("decisions", "outcome", "1", "--superseded-by", "0002-other.md").returncode == 0
    assert [each.id for each in (await rebut.check_decisions()).decisions] == ["0002"]
    assert "There are: docs/decisions/0001" in run("decisions", "outcome", "9", "Fine.").err


async def test_a_record_that_cannot_be_read_is_no_clean_check(record):
    record.write_text(record.read_text("utf-8").replace("topic:", "topic: ["), "utf-8")

    with pytest.raises(rebut.InputError, match=r"0001-some-words.md, line \d+: not valid YAML"):
        await rebut.check_decisions()


async def test_with_a_model_it_says_whether_the_code_follows(record):
    checked = await rebut.check_decisions(models=ScriptedSeat({"compare/1": saying(verdict="departs")}))

    assert checked.ok and [each.verdict for each in checked.conformance.outcome.comparisons] == ["departs"]


@pytest.mark.parametrize(
    ("stated", "status"),
    [
        ("## Status\n\n~~Accepted~~ Superseded by [5](5.md)", "superseded by 5"),
        ("* Status: ❌ Rejected", "rejected"),
        ("**Status:** Accepted (superseded by 0005)", "superseded by 0005"),
        ("Status\n------\n\nSupersedes 1\n\nAccepted", "accepted"),
    ],
)
async def test_other_peoples_records_are_read_and_amended_in_their_own_layout(folder, stated, status):
    write(folder, {"docs/adr/0002-template-engine.md": f"# T\n\n{stated}\n", "docs/adr/0003-b.md": "# B\n"})
    assert (await rebut.decisions())[0].status == status

    amended = await rebut.record_outcome("2", "It was slow.", superseded_by="3")

    assert amended.status == "superseded by 0003" and amended.outcome.endswith("It was slow.")
    assert (folder / amended.path).read_text("utf-8").startswith("# T")
    assert len(json.loads(run("decisions", "--json", "list").out)["decisions"]) == 2


async def test_a_heading_typed_with_a_no_break_space(folder):
    write(folder, {"docs/adr/0001-x.md": "#\xa0Use SQLite\n\n##\xa0Status\n\nAccepted\n"})

    assert [(each.title, each.status) for each in await rebut.decisions()] == [("Use SQLite", "accepted")]
