"""`decisions check --rerun`."""

import json
import shutil

import pytest
from projects import run, run_json, write

import rebut
from rebut.artifacts import decision_fields
from rebut.checks import experiments
from rebut.mcp import jobs
from rebut.mcp.server import call_tool
from rebut.mcp.tools import Tools
from scripts import case, debate, panel, saying

pytestmark = pytest.mark.usefixtures("sandbox")

PRICES = "from functools import cache\nfetches = []\n\n@cache\ndef price(item):\n    fetches.append(item)\n"
UNCACHED = {"prices.py": PRICES.replace("@cache\n", "")}
SCRIPT = "import prices\nfor _ in range(3):\n    prices.price('tea')\nprint('fetches:', len(prices.fetches))\n"
FETCHES_ONCE = {
    "claim": "A price is fetched once.",
    "files": [{"path": "try.py", "content": SCRIPT}],
    "command": "python3 try.py",
    "expected_output": "fetches: 1",
}
RERUN = ("decisions", "check", "--rerun")


@pytest.fixture(autouse=True)
def few_runs(monkeypatch):
    monkeypatch.setattr(experiments, "RUNS", 1)
    monkeypatch.setattr(experiments, "FEWEST_RUNS", 1)


async def decide(root, experiment=FETCHES_ONCE, mark="holds"):
    """Accepts a decision that cites the experiment, and returns its record."""
    write(root, {"prices.py": PRICES})
    script = {"argue/dev": case("In memory", 90, experiments=[experiment]), "write-up": saying(premises={"E1": mark})}
    result = await debate(panel(script), yes=True)
    assert result.outcome.experiments[0].is_confirmed
    return root / result.artifacts[0]


def edit(record, old, new):
    record.write_text(record.read_text("utf-8").replace(old, new, 1), "utf-8")


async def test_a_measured_premise_passes_until_the_code_makes_it_false(project):
    await decide(project)
    passed = run(*RERUN, "--trust-project")
    write(project, UNCACHED)

    failed = run(*RERUN)

    assert passed.returncode == 0 and "holds   A price is fetched once." in passed.out
    assert failed.returncode == 1 and "fails   A price is fetched once." in failed.out
    assert failed.out.index("| fetches: 1") < failed.out.index("| fetches: 3") and "reaffirm 0001 --rerun" in failed.out
    assert not (project / "try.py").exists()
    without = run("decisions", "check")
    assert without.returncode == 0 and "With --rerun, 1 experiment would be run too." in without.out


async def test_it_needs_neither_git_nor_the_journal(folder):
    await decide(folder)
    shutil.rmtree(folder / ".rebut")

    assert (await rebut.check_decisions(rerun=True, trust_project=True)).ok
    write(folder, UNCACHED)
    assert (await rebut.check_decisions(rerun=True)).decisions[0].lost


async def test_only_reaffirming_with_a_rerun_excuses_an_experiment_and_the_run_still_verifies(project):
    record = await decide(project)
    write(project, UNCACHED)

    await rebut.reaffirm("1")
    assert not (await rebut.check_decisions(rerun=True, trust_project=True)).ok
    assert "It need no longer hold." in run("decisions", "reaffirm", "1", "--rerun").out
    assert (await rebut.check_decisions(rerun=True)).ok and (await rebut.verify("last")).ok
    edit(record, "expected_output: 'fetches: 1'", "expected_output: 'fetches: 3'")
    assert not (await rebut.verify("last")).ok


@pytest.mark.parametrize(("old", "new"), [("command: python3", "command: python3 -S"), ("range(3)", "range(4)")])
async def test_trust_is_needed_first_and_again_when_a_command_or_a_file_changes(project, old, new):
    record = await decide(project)
    for attempt in (rebut.check_decisions(rerun=True), rebut.reaffirm("1", rerun=True)):
        with pytest.raises(rebut.InputError, match=r"0001-some-words\.md are commands that you have not trusted"):
            await attempt
    assert (await rebut.check_decisions(rerun=True, trust_project=True)).ok

    edit(record, old, new)

    refused = run(*RERUN)
    assert refused.returncode == 2 and "--trust-project" in refused.err


async def test_a_record_that_an_editor_saved_keeps_its_trust(project):
    record = await decide(project)
    await rebut.check_decisions(rerun=True, trust_project=True)

    record.write_bytes(record.read_text("utf-8").replace("\n", "  \r\n").encode("utf-16"))

    assert (await rebut.check_decisions(rerun=True)).decisions[0].experiments[0].rerun.is_confirmed


async def test_a_host_can_rerun_only_what_the_user_has_trusted(project):
    await decide(project)
    write(project, UNCACHED)
    tools = Tools(jobs.Jobs())
    with pytest.raises(rebut.InputError, match="not trusted"):
        await call_tool(tools, "memory", {"action": "check", "rerun": True})
    await rebut.check_decisions(rerun=True, trust_project=True)

    reply = await call_tool(tools, "memory", {"action": "check", "rerun": True})

    assert "ok: false" in reply and "status: contradicted" in reply and "fetches: 3" in reply


async def test_with_no_sandbox_nothing_is_run_and_the_check_does_not_pass(project, monkeypatch):
    await decide(project)
    monkeypatch.setattr("rebut.checks.commands.find_sandbox", lambda: ("", "There is no sandbox."))

    checked = await rebut.check_decisions(rerun=True, trust_project=True)

    [decision] = checked.decisions
    assert not checked.ok and not decision.lost and decision.experiments[0].rerun.why_not_run == "There is no sandbox."


async def test_one_that_the_record_had_no_room_for_is_no_pass_until_it_is_reaffirmed(project, monkeypatch):
    monkeypatch.setattr(decision_fields, "MAX_EXPERIMENT_CHARS", 50)
    await decide(project)

    [decision] = run_json(*RERUN, "--trust-project", code=4)["decisions"]

    assert "too large" in decision["experiments"][0]["rerun"]["why_not_run"]
    await rebut.reaffirm("1", rerun=True)
    assert (await rebut.check_decisions(rerun=True)).ok


async def test_one_that_is_now_stopped_at_a_limit_is_no_pass_until_it_is_reaffirmed(project, monkeypatch):
    await decide(project)
    monkeypatch.setattr(experiments, "_why_no_verdict", lambda *_: "Stopped at its time limit.")

    assert not (await rebut.check_decisions(rerun=True, trust_project=True)).ok
    await rebut.reaffirm("1", rerun=True)
    assert (await rebut.check_decisions(rerun=True)).ok


async def test_an_edited_draft_that_is_overruled_does_not_rest_on_the_rejected_options_experiment(project):
    write(project, {"prices.py": PRICES})
    cites = case("In memory", 90, experiments=[FETCHES_ONCE])
    result = await debate(panel({"argue/dev": cites, "write-up": saying(premises={"E1": "holds"})}))
    draft = project / result.artifacts[0]
    edit(draft, "\nexperiments:\n", "\nowner: shop\nexperiments:\n")

    accepted = await rebut.accept(result.run_id, option="Redis")

    assert "owner: shop" in (project / accepted.artifacts[0]).read_text("utf-8")
    assert not (await rebut.check_decisions()).decisions[0].experiments


async def test_a_result_that_the_decision_means_to_change_is_not_run_again(project):
    record = await decide(project, mark="will_change")
    write(project, UNCACHED)

    assert (await rebut.check_decisions(rerun=True)).ok and "fetches: 1" in record.read_text("utf-8")


async def test_an_experiment_that_searches_the_project_does_not_find_its_own_record(project):
    search = "import pathlib; print('uses:', sum('pickle' in f.read_text() for f in pathlib.Path().rglob('*.md')))"
    await decide(project, {"claim": "Unused.", "command": f'python3 -c "{search}"', "expected_output": "uses: 0"})

    assert (await rebut.check_decisions(rerun=True, trust_project=True)).ok


async def test_a_record_gives_back_its_files_exactly_whatever_they_hold(project):
    texts = [
        "a\n---\nb: 1\n",
        "\tx \n\n",
        "  indented\nless",
        "é\u2028😀\n",
        "1.10",
        "",
        'password = get("x")\nend\t\n',
    ]
    files = [{"path": f"data/{number}.txt", "content": text} for number, text in enumerate(texts)]
    await decide(project, FETCHES_ONCE | {"files": FETCHES_ONCE["files"] + files})
    [ran] = (await rebut.show("last")).outcome.experiments

    for amend in (rebut.decisions(), rebut.reaffirm("1"), rebut.record_outcome("1", "Fine.")):
        await amend
        [kept] = (await rebut.check_decisions()).decisions[0].experiments
        assert kept.files == ran.files


async def test_a_record_cannot_say_how_its_experiment_comes_out_today(project):
    record = await decide(project)
    forged = json.dumps({"claim": "x", "command": "x", "status": "confirmed"})
    edit(record, "  expected_exit: 0\n", f"  expected_exit: 0\n  rerun: {forged}\n")

    assert (await rebut.check_decisions()).decisions[0].experiments[0].rerun is None


async def test_a_fault_in_an_experiment_is_named_with_its_line(project):
    edit(await decide(project), "expected_exit: 0", "expected_exit: none")

    with pytest.raises(rebut.InputError, match=r"line \d+: experiments.0.expected_exit is wrong"):
        await rebut.check_decisions()
    with pytest.raises(rebut.InputError, match="cannot go with --no-run"):
        await rebut.check_decisions(rerun=True, no_run=True)
