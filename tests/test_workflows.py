"""Every command and variant, and what passes between their phases."""

import json
import re

import pytest
from crews import TILL, commit
from projects import git, run, run_json, write
from workers import capable, flagging, prompt_of, saying, statuses, work, workers

import rebut
from rebut.workflows.definitions import Roster
from scripts import plainly, steps

pytestmark = pytest.mark.usefixtures("sandbox", "till")
TABLE = {
    "cook": ("scout plan engineer", "brainstorm research scout data design plan engineer test review"),
    "code": ("scout engineer test", "brainstorm scout plan engineer test review"),
    "fix": ("debug engineer test", "debug research plan engineer test devops"),
    "plan": ("scout plan", "research scout design adversarial-plan"),
    "debug": ("debug", "scout reproduce root-cause plan"),
    "test": ("test debug", "strategy scout write debug coverage"),
    "review": ("quick-review", "review"),
    "design": ("scout design", "brainstorm research scout design review"),
    "brainstorm": ("clarify ideas", "clarify research scout recommend"),
    "report": ("draft finish", "research scout draft finish"),
    "ask": ("scout answer", "clarify scout research answer"),
}
EXPECTED = {
    f"{name}:{variant}": phases[variant != "fast"]
    for name, phases in TABLE.items()
    for variant in ("fast", "hard", "team")
}
del EXPECTED["ask:team"]
EXPECTED |= {
    "docs:core": "scout docs",
    "docs:business": "scout requirements docs",
    "docs:audit": "scout security-review docs",
}
EXPECTED |= {f"deploy:{name}": "review checks deploy verify" for name in ("preview", "production")}
EXPECTED |= {"deploy:check": "review checks readiness", "deploy:rollback": "checks deploy verify"}


def deployable(root, command="echo x >> deployed.local"):
    targets = [
        f'[deploy.{name}]\ncommand = "{command}"\nverify = "test -f deployed.local"\n'
        for name in ("preview", "production", "rollback")
    ]
    commit(root, {"rebut.toml": "".join(targets), "till.py": TILL["till.py"].replace("[1:]", "")})


def test_the_table_has_every_built_in_variant_and_there_are_21_agents():
    roster = Roster()

    assert set(EXPECTED) == {
        f"{name}:{variant}" for name, each in roster.workflows.items() for variant in each.variants
    }
    assert (
        len({(each.text, tuple(each.sections)) for each in roster.agents.values()})
        == len({tuple(each.sections) for each in roster.agents.values()})
        == 21
    )


@pytest.mark.slow
@pytest.mark.parametrize("command", EXPECTED)
async def test_each_variant_runs_to_its_end(till, command):
    name, variant = command.split(":")
    deployable(till) if name == "deploy" else None

    result = await work(
        f"/{command} mend the total", seat := workers(), yes=True, trust_project=True, confirm_production=True
    )

    done = result.outcome
    # The bug that /test finds is still there, so its check fails and its debug phase runs.
    assert result.status == ("changes_requested" if name == "test" else "completed"), result.headline
    assert (done.command, done.variant, done.errors) == (name, variant, [])
    assert statuses(result) == dict.fromkeys(EXPECTED[command].split(), "done")
    report = (till / next(path for path in result.artifacts if path.endswith("report.md"))).read_text()
    assert all(each.status == "met" and f"| {each.id} |" in report for each in done.requirements)
    texts = {each.name: (till / each.versions[0]).read_text() for each in done.phases}
    for at, phase in enumerate(phases := Roster().workflows[name].phases_of(variant)):
        if phase.does in ("document", "code"):
            step = f"{phase.name}/{'execute/1' if variant == 'team' else 'work'}"
            shown = set(re.findall(r"```\(earlier work\)/([\w-]+)", prompt_of(seat, step)))
            assert shown == {each.name for each in phases[:at]} & set(phase.needs), phase.name
            assert f"<{step}>" in texts[phase.name] and f"R1 (must): {done.requirements[0].text}" in prompt_of(
                seat, step
            )
            assert (done.phases[at].team is not None and done.phases[at].team.stamp == "clean") == (variant == "team")
    assert bool(done.branch) == ("engineer" in texts) and git(till, "diff") == ""
    assert (await rebut.verify("last")).ok


async def test_a_change_is_applied_and_a_claim_with_no_quote_is_marked(till):
    result = await work(
        "/cook:hard mend the total", seat := workers({"intake": saying(relevant=["data"], domain="frontend")})
    )
    await rebut.apply("last")

    assert "[1:]" not in (till / "till.py").read_text() and statuses(result)["design"] == "skipped"
    assert "You are the frontend-engineer" in prompt_of(seat, "engineer/work")
    assert "return sum(prices)" in prompt_of(seat, "test/work")
    assert "- It counts.\n" in (research := (till / result.outcome.phases[1].versions[0]).read_text())
    assert "Sums are fast. **(unsourced)**" in research


async def test_a_plan_skips_the_phases_that_would_make_one(till):
    await work("/plan:fast mend the total", workers())
    write(till, {"PLAN.md": "Sum all of the prices in total.\n"})

    for request, source, text in [("", "last", "**T1** Mend it"), ("follow PLAN.md", None, "Sum all of the prices")]:
        result = await work(f"/code:hard {request}", seat := workers(), from_=source)
        assert result.status == "completed", result.headline
        assert [name for name, status in statuses(result).items() if status == "skipped"] == [
            "brainstorm",
            "scout",
            "plan",
        ]
        assert text in prompt_of(seat, "engineer/work")


@pytest.mark.parametrize(
    ("command", "step", "wrong", "fault"),
    [
        ("plan:fast", "scout/work", {"files": ["ghost.py"]}, "do not exist: ghost.py"),
        ("plan:fast", "plan/work", {"tasks": [{"task": "A.", "requirements": ["R1"]}]}, "No task delivers R2"),
        ("plan:fast", "plan/work", {"tasks": [{"task": "A.", "requirements": ["R1", "R2"], "after": [1]}]}, "cycle"),
        ("debug:fast", "debug/work", {"evidence": [{"path": "till.py", "quote": "never_written()"}]}, "needs a quote"),
        ("debug:fast", "debug/work", {"reproduction": "true"}, "exits with 0"),
        ("debug:fast", "debug/work", {"reproduction": "no-such-program"}, "cannot run"),
        ("docs:core", "docs/work", {"summary": "See shop/ghost.py"}, "cites paths"),
        ("fix:fast", "engineer/work", {"edits": []}, "Nothing was changed"),
        ("fix:fast", "test/work", {"tests": {"R1": {"test": "test_till.py::test_ghost"}, "R2": {}}}, "R2 needs a test"),
    ],
)
async def test_code_checks_exit_criteria_and_names_the_fault(command, step, wrong, fault):
    result = await work(f"/{command} mend the total", seat := workers({step: saying(**wrong)}))

    assert result.status == "completed" and fault in prompt_of(seat, f"{step}/mend-1")


async def test_an_unmet_requirement_stops_the_change_from_being_applied():
    account = {
        "requirements": {"R1": {"reason": "Done.", "status": "met"}, "R2": {"reason": "It is not.", "status": "unmet"}}
    }

    result = await work("/cook:fast mend the total", workers({"account": account}))

    assert result.exit_code == 1 and "R2 not met" in result.headline
    with pytest.raises(rebut.InputError, match="not applied"):
        await rebut.apply("last")


@pytest.mark.parametrize(
    "sign", ["rival_architectures", "cuts_across_subsystems", "hard_to_undo", "asks_for_other_views"]
)
async def test_a_sign_offers_a_design_debate_which_yes_declines(sign):
    waiting = await work("/cook:fast mend the total", seat := workers({"intake": saying(signs=[sign])}))
    assert sign.replace("_", " ") in waiting.pending[0].prompt

    approving = await rebut.answer("last", "design-debate/offer", "yes", models=seat)
    result = await rebut.answer("last", approving.pending[0].step, "approve", models=seat)
    await work("/cook:fast mend the total", unasked := workers({"intake": saying(signs=[sign])}), yes=True)

    assert result.status == "completed" and "(earlier work)/design-debate" in prompt_of(seat, "plan/work")
    assert "GIVEN" in prompt_of(seat, "engineer/work") and not any("design" in step for step in steps(unasked))


async def test_later_phases_get_a_design_as_the_user_edited_it(till):
    await work("/plan:fast mend the total", seat := workers({"intake": saying(signs=["hard_to_undo"])}))
    waiting = await rebut.answer("last", "design-debate/offer", "yes", models=seat)
    (draft,) = till.glob(".rebut/drafts/*-design.md")
    draft.write_text(draft.read_text().replace("## Recommended Approach\n", "## Recommended Approach\nKeep cents.\n"))

    await rebut.answer("last", waiting.pending[0].step, "approve", models=seat)

    assert "Keep cents." in prompt_of(seat, "plan/work") and "GIVEN" in prompt_of(seat, "plan/work")


async def test_a_plan_is_traced_and_delivered_as_the_user_edited_it(till):
    waiting = await work("/plan:hard mend the total", seat := workers())
    (draft,) = till.glob(".rebut/drafts/*-plan-plan.md")
    draft.write_text(draft.read_text().replace("## Proposed Changes\n", "## Proposed Changes\n\nKeep cents.\n"))

    result = await rebut.answer("last", waiting.pending[0].step, "approve", models=seat)

    (delivered,) = till.glob(f"reports/*/{result.run_id}/*-adversarial-plan*.md")
    assert "Keep cents." in prompt_of(seat, "adversarial-plan/trace") and "Keep cents." in delivered.read_text()


async def test_three_clarifying_questions_and_still_unclear_is_the_fifth_sign():
    seat = workers({"clarify*": saying(open_questions=["Who?", "When?", "Where?", "Why?"])})
    result = await work("/brainstorm:hard mend the total", seat)

    for number in range(3):
        result = await rebut.answer("last", result.pending[0].step, f"Answer {number}", models=seat)

    assert "Answer 2" in prompt_of(seat, "clarify~2/work") and "still unclear after three" in result.pending[0].prompt


async def test_a_hard_decision_starts_a_scored_debate_once():
    seat = workers(
        {"plan/work": flagging("hard_decision", "performance", "Where is the total kept?", ["Redis", "Memory"])}
    )

    result = await work("/cook:fast mend the total", seat, yes=True)

    assert result.status == "completed" and "plan/debate/argue/dev" in steps(seat)
    assert "Decided: " in prompt_of(seat, "engineer/work") and "hard_decision" not in prompt_of(seat, "plan~2/work")


async def test_production_needs_its_own_confirmation_and_its_checks(till):
    with pytest.raises(rebut.InputError, match=r"\[deploy.production\]"):
        await work("/deploy production", workers())
    deployable(till)
    with pytest.raises(rebut.InputError, match="--trust-project"):
        await work("/deploy:production", workers())

    waiting = await work("/auto deploy to production", seat := workers(), yes=True, trust_project=True)
    with pytest.raises(rebut.InputError):
        await rebut.answer("last", "deploy/confirm", "yes", models=seat)
    failing = await work("/deploy:production", workers(), checks=["exit 1"], confirm_production=True)
    guessed = await work("roll back the release", workers(), yes=True)
    for question in ("is the rollback script ready?", "rollback plan: is there one?"):
        assert (await work(f"/deploy {question}", workers(), yes=True)).exit_code == 3
    write(till, {"till.py": "Changed since it was checked.\n"})
    stale = await rebut.answer(waiting.run_id, "deploy/confirm", "production", models=seat)

    assert (waiting.exit_code, failing.exit_code, guessed.exit_code, stale.exit_code) == (3, 1, 3, 1)
    assert not (till / "deployed.local").exists()


@pytest.mark.parametrize(("isolated", "tier"), [(True, 1), (False, 2)])
async def test_the_record_says_which_tier_was_used(isolated, tier):
    result = await work("/ask:fast what is the total?", "host")
    while result.pending:
        turn = result.pending[0]
        request = rebut.Request(
            step=turn.step,
            role="",
            system=turn.prompt,
            messages=[],
            reply_schema=turn.answer_schema,
            max_output_tokens=1,
        )
        result = await rebut.answer("last", turn.step, capable(request), isolated=isolated)

    assert (result.status, result.outcome.tier) == ("completed", tier)


AGENT = "---\nprofile: legal:review\nsections: Licences, Advice\n---\n\nYou read licences.\n"
WORKFLOW = """about: check licences
words: [licence audit]
variants:
  fast: [scout, licences]
phases:
  licences:
    agent: counsel
    task: Check them.
    needs: [scout]
    exit: [sourced]
"""


async def test_a_project_adds_and_replaces_agents_and_workflows(till):
    files = {
        "agents/counsel.md": AGENT,
        "agents/scouter.md": AGENT.replace("read licences", "sniff about"),
        "workflows/legal.yaml": WORKFLOW,
    }
    write(till / ".agents/rebut", {name: text.replace("\n", "\r\n").encode("utf-16") for name, text in files.items()})

    result = await work("We need a licence audit", seat := workers())

    assert "You sniff about" in prompt_of(seat, "scout/work") and "You read licences" in prompt_of(
        seat, "licences/work"
    )
    assert "## Advice" in (till / result.outcome.phases[1].versions[0]).read_text()


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (
            "workflows/legal.yaml",
            WORKFLOW.replace("[scout, l", "[scuot, l"),
            "legal.yaml, line 4: there is no phase 'scuot'. Did you mean 'scout'",
        ),
        ("workflows/legal.yaml", WORKFLOW.replace("counsel", "nobody"), "line 7: there is no agent 'nobody'"),
        ("workflows/legal.yaml", WORKFLOW.replace("[sourced]", "[sorced]"), "line 10: .*Did you mean 'sourced'"),
        ("workflows/legal.yaml", WORKFLOW.replace("task:", "tsak:"), "line 8: there is no key"),
        ("workflows/legal.yaml", WORKFLOW.replace("[scout]", "[scout"), "line 10: not valid YAML"),
        ("workflows/legal.yaml", "", "line 1"),
        ("agents/counsel.md", AGENT.replace("legal:review", "legal"), "counsel.md, line 2: profile"),
        ("agents/counsel.md", "You read licences.", "line 1: it must start with front matter"),
    ],
)
async def test_a_broken_file_is_named_with_its_line(till, name, text, said):
    write(till / ".agents/rebut", {"agents/counsel.md": AGENT, name: text})

    with pytest.raises(rebut.InputError, match=said):
        await work("/ask what?", workers())


def test_a_dry_run_shows_phases_agents_skills_and_calls_with_no_model(till):
    preview = run_json("run", "/cook:team add rate limiting to the API", "--dry-run")["preview"]
    shown = run("run", "why is login slow?", "--dry-run").out

    engineer = next(each for each in preview["phases"] if each["name"] == "engineer")
    assert engineer["agents"] == ["tech-lead", "backend-engineer", "reviewer"] and "rate-limiting" in engineer["skills"]
    assert 20 < preview["calls"][0] < preview["calls"][1]
    assert (
        '/debug:fast. Your request says "why … slow"' in shown
        and "finding-bottlenecks" in shown
        and json.loads(run("runs", "--json").out)["runs"] == []
    )


async def test_a_small_model_gets_rules_for_its_intake_and_only_runs_the_tests():
    mending = {"path": "till.py", "code": "def total(prices):\n    return sum(prices)"}
    seat = workers({"engineer/work": mending, "debug/work": plainly}, traits=rebut.Traits(4096, 700, small=True))

    result = await work("/fix:fast mend the total", seat)

    assert result.status == "completed" and steps(seat) == ["debug/work", "engineer/work", "test/work", "account"]
    assert any("too small to write tests" in each for each in result.warnings)


async def test_a_workflow_of_the_projects_cannot_deploy_unchecked_or_twice_unasked(till):
    deployable(till)
    own = "about: Ship\nphases:\n  say: {agent: reporter, needs: [deploy]}\nvariants:\n  production: [%sdeploy, say]\n"
    seat = workers({"say*": flagging("earlier_work_is_wrong", "deploy")})
    write(till, {".agents/rebut/workflows/deploy.yaml": own % ""})
    with pytest.raises(rebut.InputError, match="line 5: nothing is deployed unchecked"):
        await work("/deploy:production", seat, trust_project=True)
    write(till, {".agents/rebut/workflows/deploy.yaml": own % "checks, "})

    result = await work("/deploy:production", seat, trust_project=True, confirm_production=True)

    assert result.exit_code == 3 and (till / "deployed.local").read_text() == "x\n"
