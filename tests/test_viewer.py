"""The viewer, in a real browser, with the runs in other processes."""

import asyncio
import re
import threading

import httpx2
import pytest
from browsing import BROWSER_TEST
from crews import commit, crew, critics, failing, proving, submitting, team
from planners import design, designers, plan, planners
from playwright.async_api import expect
from projects import run, run_json, spawn, write
from servers import Failure, by_schema
from test_team import GUARD
from workers import work, workers

import rebut
from rebut.viewer import server as viewing
from scripts import DEBATE, MAXIMA, card, case, debate, merits, panel

pytestmark = BROWSER_TEST
NASTY = (
    '<script>document.title="owned"</script><img src="http://example.invalid/a.png"> ![a](http://example.invalid/b.png)'
)


async def test_a_live_debate_is_watched_to_its_end(tab, viewer, server):
    released = threading.Event()
    server.answer = lambda call: ("cards" not in call.schema["properties"] or released.wait()) and by_schema(call)
    with spawn(*DEBATE, "--model", server.seat) as process:
        try:
            await asyncio.to_thread(process.stderr.readline)
            await tab.goto(viewer("/runs/last"))
            await expect(tab.locator(".talk li")).to_have_count(3)
            await tab.locator("#call-0 summary").press("Enter")
            await expect(tab.locator("#call-0 .exchange")).to_contain_text("Where should the price cache live?")
            await expect(tab.locator("main")).to_have_attribute("data-status", "running")
        finally:
            released.set()

        await expect(tab.locator("h1")).to_contain_text("of 100")
    await expect(tab.locator("#call-0 .exchange")).to_be_visible()
    await expect(tab.locator("#call-0 summary")).to_be_focused()


def split_judge(request):
    """Redis is better everywhere but on security."""
    marks = [(28, 22, 4, 13, 9) if merit == 90 else (18, 15, 20, 8, 5) for merit in merits(request)]
    return {
        "cards": {
            name: card(0) | dict(zip(MAXIMA, each, strict=True)) for name, each in zip("ABC", marks, strict=False)
        }
    }


@pytest.mark.parametrize("shared", [False, True])
async def test_a_slider_changes_the_winner_and_a_quote_opens_its_lines(tab, viewer, tmp_path, shared):
    await debate(
        panel({"argue/devops": case("In memory", 60), "argue/*": lambda _: case("Redis", 90), "score/*": split_judge})
    )
    (report := tmp_path / "report.html").write_text(run("show", "last", "--format", "html").out)
    await tab.goto(report.as_uri() if shared else viewer("/runs/last"))

    await tab.get_by_role("slider", name="Security").press("ArrowRight")
    await expect(tab.locator("#verdict")).to_contain_text("No change: Redis has the top score")
    await tab.locator("#weight-security").press("End")
    await expect(tab.locator("#verdict")).to_contain_text("With these weights In memory has the top score")
    await tab.get_by_role("button", name="Reset").click()
    await expect(tab.locator(".total").first).to_have_text("76")

    await tab.locator(".quote summary", has_text="shop/cache.py:3").first.click()
    await expect(tab.locator(".cited").first).to_have_text("3CACHE_SECONDS = 300")
    assert "?token=" not in report.read_text() and "Where should the price cache live?" in report.read_text()


async def test_a_design_gets_another_round_and_is_approved_by_keyboard(tab, viewer, server, project):
    run_json("design", "Expire the prices", "--model", server.seat, code=3)
    await tab.goto(viewer())
    await tab.get_by_role("link", name="Expire the prices").press("Enter")

    await tab.get_by_role("textbox", name="What the team should look at").fill("Think of the night.")
    await tab.get_by_role("button", name="Another round").click()
    await expect(tab.locator(".kind", has_text="Round 3")).to_have_count(3)
    await tab.get_by_role("textbox", name="A note").focus()
    for key in ("Tab", "Enter"):
        await tab.keyboard.press(key)

    await expect(tab.locator("main")).to_have_attribute("data-status", "completed")
    assert list(project.glob("docs/plans/*-design.md")) and any(
        "Think of the night" in call.text for call in server.calls
    )


async def test_a_recovery_option_a_budget_an_override_and_a_cancellation(tab, viewer, server):
    server.answer = lambda _: Failure(401)
    failed = run_json(*DEBATE, "--model", server.seat, "--max-calls", "4", code=3)["run_id"]
    server.answer = by_schema
    await tab.goto(viewer(f"/runs/{failed}"))

    await tab.get_by_role("button", name="Try again").click()
    await tab.get_by_label("Max calls").fill("50")
    await tab.get_by_role("button", name="Answer").click()
    await tab.get_by_text("instead").first.click()
    await tab.get_by_role("button", name="as my decision").first.click()
    await expect(tab.locator("h1")).to_contain_text("the user's choice")

    await debate("host")
    await tab.goto(viewer("/runs/last"))
    await tab.get_by_text("Cancel this run").click()
    await tab.get_by_label("Reason").fill("Not needed")
    await tab.get_by_role("button", name="Cancel for good").click()
    await expect(tab.locator("h1")).to_have_text("Cancelled: Not needed")


async def test_script_tags_and_images_show_as_text(tab, viewer, project):
    write(project, {"shop/cache.py": f"# {NASTY}\n\nCACHE_SECONDS = 300\n", "PLAN.md": f"# {NASTY}\n\n{NASTY}\n"})
    runs = [
        await debate(panel({"argue/*": lambda _: case("Redis", rationale=f"merit 80 {NASTY}", pros=[NASTY])})),
        await plan(planners(), draft="PLAN.md"),
    ]

    for result in runs:
        await tab.goto(viewer(f"/runs/{result.run_id}"))
        await tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        await expect(tab.locator(".exchange").first).to_be_visible()

        assert NASTY in await tab.locator("main").inner_text() and await tab.title() != "owned"
        assert await tab.locator("main script, main img, .prose a").count() == 0


async def test_every_kind_of_page_fits_a_phone_and_findings_sit_on_their_lines(tab, viewer, till, sandbox):
    results = [await design(designers()), await plan(planners()), await work("/fix:team mend the total", workers())]
    results.append(await rebut.ask(results[0].run_id, "Why?", models=workers()))
    results.append(await team(crew({"review/1": failing(), "execute/2": submitting(GUARD)})))
    commit(till, {"till.py": (buggy := (till / "till.py").read_text()).replace("[1:]", "")})
    write(till, {"till.py": buggy})
    results.append(await rebut.review(models=critics(proving())))
    await tab.set_viewport_size({"width": 375, "height": 700})

    for path in ["/", "/decisions", *(f"/runs/{each.run_id}" for each in results)]:
        assert (await tab.goto(viewer(path))).ok, path
        await tab.evaluate("document.querySelectorAll('details:not([data-load])').forEach(each => each.open = true)")
        assert await tab.evaluate("document.documentElement.scrollWidth") <= 375, path

    await expect(tab.locator(".line:has(+ .finding)")).to_contain_text("return sum(prices[1:])")


async def test_the_lists_search_filter_page_and_flag_a_lost_premise(tab, viewer, project):
    await debate(panel(), yes=True)
    for number in range(viewing.PAGE_RUNS):
        await rebut.debate(f"Question {number}, 100%?", models="host")
    commit(project, {"shop/cache.py": "Nothing of it is left.\n"})
    await tab.goto(viewer())

    await tab.get_by_role("link", name="Older runs").click()
    await expect(tab.locator(".list li")).to_have_count(1)
    for words, status, count in (("question 7, %", "", 5), ("", "completed", 1), ("Q_estion", "", 0)):
        await tab.get_by_label("Search").fill(words)
        await tab.get_by_label("Status").select_option(status)
        await tab.get_by_role("button", name="Filter").click()
        await expect(tab.locator(".list li")).to_have_count(count)
    await tab.get_by_role("link", name="Decisions").click()
    await expect(tab.locator(".list li")).to_contain_text("lost a premise")


@pytest.mark.parametrize("words", ["", "cache"], ids=["every run", "a search"])
async def test_an_open_list_is_sent_again_only_when_it_has_changed(viewer, words):
    waiting = await debate("host")
    address = f"{viewer()}&q={words}"
    version = re.search(r'data-version="(\w+)"', httpx2.get(address).text)[1]
    assert httpx2.get(f"{address}&seen={version}").status_code == 204

    await rebut.cancel(waiting.run_id)

    assert httpx2.get(f"{address}&seen={version}").status_code == 200


async def test_a_request_needs_the_token_and_the_viewers_own_host_and_origin(viewer):
    await debate("host")
    address, cancel = viewer("/runs/last"), {"action": "cancel"}

    refused = [
        httpx2.get(address.partition("?")[0]),
        httpx2.get(address + "x"),
        httpx2.get(address, headers={"Host": "rebound.example"}),
        httpx2.post(address, data=cancel, headers={"Origin": "http://127.0.0.1:1"}),
        httpx2.post(address, data=cancel),
    ]

    assert [each.status_code for each in refused] == [403] * 5 and (await rebut.show("last")).status == "waiting"
    assert httpx2.get(address).headers["content-security-policy"].startswith("default-src 'none'; script-src 'sha256-")
    assert httpx2.get(viewer("/runs/nothing")).status_code == 404
