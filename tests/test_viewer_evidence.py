"""What the viewer and the report show of a run's evidence, and of what to do next."""

import pytest
from browsing import BROWSER_TEST
from crews import PYTEST, crew, critics, failing, proving, refuting, ruling, submitting, suspicion, team
from forges import GitHub
from playwright.async_api import expect
from projects import git, run
from test_debate_experiments import citing, doubting, settled, settling
from test_review_fixes import AT_COUNT, BAD, FIX_COUNT, FIX_SUM, GOOD, SUMS, TESTS, seat_for
from tooling import WITH_TOOLS, calling_at_once
from workers import saying, work, workers

import rebut
from rebut.checks import proofs
from rebut.viewer.pages import run_page
from scripts import case, debate, panel

pytestmark = BROWSER_TEST


@pytest.fixture
def open_report(tab, tmp_path):
    async def go(result):
        report = tmp_path / f"{result.run_id}.html"
        report.write_text(await run_page(result.run_id, None), "utf-8")
        await tab.goto(report.as_uri())

    return go


async def next_commands(tab):
    return await tab.locator("#next pre").all_inner_texts()


async def test_a_workflows_branch_has_a_command_that_works(tab, open_report, till, sandbox):
    result = await work("/fix:fast mend the total", workers())
    await open_report(result)

    assert await next_commands(tab) == [f"rebut apply {result.run_id}"]
    await expect(tab.locator("#next")).to_contain_text(result.outcome.branch)
    await expect(tab.locator("#shown .notice")).to_contain_text("would not prove a bug fix")

    await rebut.apply(result.run_id)
    await open_report(result)
    await expect(tab.locator("#next")).to_contain_text("has been applied")


async def test_a_team_with_no_stamp_says_why_and_what_to_do(tab, open_report, till, sandbox):
    objections = {"review/1": failing(), "review/*": ruling("stands", findings=[], verdict="FAIL")}
    result = await team(
        crew(objections | {"arbitrate*": ruling("upheld"), "confirm*": ruling("stands", verdict="FAIL")})
    )
    await open_report(result)

    diff, revise = await next_commands(tab)
    assert "+    return sum(prices)" in git(till, *diff.split()[1:])
    assert revise.startswith(f"rebut revise {result.run_id}")
    await expect(tab.locator(".notice", has_text="No stamp")).to_contain_text("An empty basket fails.")


async def test_a_run_that_waits_for_its_host_can_be_given_to_a_model(tab, open_report, server):
    await open_report(await debate("host"))

    resume, answer = await next_commands(tab)
    assert answer.split()[3].startswith("argue/")
    assert run(*resume.replace("SEAT", server.seat).split()[1:]).returncode == 0


async def test_a_review_workflow_shows_its_blocker_on_its_line(tab, open_report, broken):
    script = {"*/inspect/*": saying(findings=[suspicion()]), "*/refute/*": refuting("stands")}
    await open_report(await work("/review:hard my change", workers(script)))

    await expect(tab.locator(".notice.bad", has_text="F1 blocks")).to_contain_text("The first price is lost.")
    await expect(tab.locator(".line:has(+ .finding)")).to_contain_text("return sum(prices[1:])")


async def test_a_refuted_finding_is_set_aside(tab, open_report, broken):
    await open_report(await rebut.review(models=critics(suspicion(), script={"refute/*": refuting("refuted")})))

    finding = tab.locator(".finding")
    assert await finding.inner_text() == "F1 refuted The first price is lost."
    await expect(finding.locator("s")).to_have_text("The first price is lost.")
    await finding.locator("summary").click()
    await expect(finding.get_by_text("I disagree.")).to_be_visible()
    assert await next_commands(tab) == []


@pytest.mark.parametrize("shared", [False, True])
async def test_each_tool_call_is_shown_with_its_own_result(tab, viewer, open_report, shared):
    calls = [("grep", {"pattern": "CACHE_SECONDS"}), ("read_file", {"path": "<b>gone.py"})]
    result = await debate(panel({"argue/dev": calling_at_once(calls, case("In memory", 90))}, traits=WITH_TOOLS))
    await (open_report(result) if shared else tab.goto(viewer("/runs/last")))

    await tab.locator("summary.call", has_text="grep CACHE_SECONDS").click()

    await expect(tab.locator(".tool-use").first).to_contain_text("CACHE_SECONDS = 300")
    await expect(tab.locator(".tool-use").last).to_contain_text("Error:")
    await expect(tab.locator(".tool-use pre").nth(2)).to_have_text("<b>gone.py")


async def test_an_opinion_a_quote_and_an_experiment_look_different(tab, open_report, sandbox):
    script = {
        "argue/dev": lambda _: citing("In memory", 90, "echo quick"),
        "argue/devops": lambda _: case("Redis", 70, evidence=[]),
        "score/*": doubting,
        "settle": lambda _: settling(command="echo ANSWER: no"),
    }
    await open_report(await debate(settled(script)))

    cards = tab.locator(".columns .card")
    assert sorted(await cards.locator(".label").all_inner_texts()) == ["Experiment", "Opinion", "Quote", "Quote"]
    looks = "all => all.map(getComputedStyle).map(style => style.borderStyle + style.backgroundColor)"
    assert len(set(await cards.locator(".label").evaluate_all(looks))) == 3
    await expect(cards.locator(".output")).to_have_text("quick")
    await expect(tab.locator("#settlement")).to_contain_text("Every run answered no.")
    await expect(tab.locator("#settlement .output")).to_have_text("ANSWER: no")


async def test_a_pull_requests_review_shows_its_proof_and_each_fix(
    tab, viewer, sandbox, project, tmp_path, monkeypatch
):
    monkeypatch.setattr(proofs, "RUNS", 2)
    found = [proving(SUMS, line=2), suspicion(**AT_COUNT)]
    seat = seat_for(*found, script={"execute/1": submitting(FIX_SUM, FIX_COUNT)})
    with GitHub(tmp_path) as forge:
        hub = forge.use(monkeypatch)
        hub.push("main", {"till.py": GOOD, "test_till.py": TESTS, ".gitignore": "__pycache__\n"})
        hub.push("work", {"till.py": BAD})
        pull = hub.open("work")
        git(
            project,
            "remote",
            "add",
            "origin",
            git(hub.clone(tmp_path / "clone", None), "remote", "get-url", "origin").strip(),
        )
        review = await rebut.review(pr=pull.number, models=seat)
        await tab.goto(viewer(f"/runs/{review.run_id}"))

        await expect(tab.locator("#pull-request a")).to_have_attribute("href", pull.url)
        await expect(tab.locator(".runs span")).to_contain_text(
            ["On the change: failed 2 of 2", "Before the change: passed 2 of 2"]
        )
        assert await next_commands(tab) == [f"rebut team --from {review.run_id}", f"rebut post {review.run_id}"]

        fixed = await rebut.team(from_=review.run_id, checks=[PYTEST], models=seat)

    await expect(tab.locator(".fixes li .badge")).to_have_text(["fixed and proved", "fixed, unproven"])
    await tab.get_by_role("link", name=fixed.run_id).click()
    await expect(tab.locator("#shown")).to_contain_text("2 tests ran, 2 passed, 0 skipped")
    await expect(tab.locator("#shown li code")).to_have_text("test_proof.py::test_it")
    await expect(tab.locator("#pull-request")).to_contain_text("work into main")
    assert await next_commands(tab) == [fixed.outcome.push_command, f"rebut apply {fixed.run_id}"]
