"""What a page says of a draft, an approval and an override, and what its buttons do."""

import pytest
from browsing import BROWSER_TEST
from planners import design, designers, plan, planners, refining, reviewing
from playwright.async_api import expect
from projects import run, write

import rebut
from scripts import case, debate, panel, saying

pytestmark = BROWSER_TEST
EDIT = "Never cache on a Sunday."


def report():
    return run("show", "last", "--format", "html").out


def edit_draft(project, result):
    draft = project / result.artifacts[0]
    draft.write_text(draft.read_text("utf-8").replace("\n## ", f"\n{EDIT}\n\n## ", 1), "utf-8")


async def test_the_top_score_and_the_leads_choice_are_two_things(tab, viewer):
    for choice, chosen in (("Redis", "Redis"), ("a hybrid of these", "Memory before Redis.")):
        lead = saying(choice=choice, proposal=chosen)
        await debate(panel({"argue/devops": case("Redis", 88), "write-up": lead}))
        await tab.goto(viewer("/runs/last"))

        await tab.get_by_role("slider", name="Security").press("ArrowRight")

        await expect(tab.locator("#verdict")).to_contain_text("No change: In memory has the top score")
        await expect(tab.locator("#standings div")).to_contain_text(["Top scoreIn memory (90)", f"choice{chosen}"])
        assert (
            f"Top score: In memory (90).\nThe lead's choice, since it was close: {chosen}" in run("resume", "last").out
        )


async def test_conceding_a_blocker_publishes_nothing_until_the_plan_is_approved(tab, viewer, project):
    await plan(planners({"refine/*": refining("reject"), "review/2": reviewing(ruling="stands")}), yes=False)
    await tab.goto(viewer("/runs/last"))
    concede = tab.get_by_role("form", name="Concede")
    await expect(concede).to_contain_text("Nothing is published")

    await concede.get_by_role("textbox").fill("not F1")
    await concede.get_by_role("button").click()
    await expect(tab.get_by_role("alert")).to_contain_text("Nothing was conceded")
    await expect(concede.get_by_role("textbox")).to_have_value("not F1")
    await concede.get_by_role("textbox").fill("")
    await concede.get_by_role("button").click()

    await expect(tab.get_by_role("form", name="Approve")).to_contain_text("Publish it.")
    await expect(tab.locator(".notice", has_text="F1 was conceded by the user, not fixed")).to_be_visible()
    # Nor does --yes take the concession for an approval.
    assert (await rebut.resume("last", models=planners(), yes=True)).status == "waiting"
    assert not list(project.glob("docs/plans/*"))
    await tab.get_by_role("button", name="Approve").click()
    await expect(tab.locator(".notice.good")).to_contain_text("Approved by the user")
    assert "F1 (conceded by the user)" in next(project.glob("docs/plans/*")).read_text("utf-8")
    assert (await rebut.verify("last")).ok


async def test_choosing_another_option_asks_first_and_labels_the_old_reasons(tab, viewer, project):
    await debate(panel({"write-up": saying(rationale="One process needs no server.")}))
    await tab.goto(viewer("/runs/last"))

    await tab.get_by_text("Choose Redis instead").click()
    await expect(tab.get_by_text("records that the debate recommended In memory")).to_be_visible()
    assert not list(project.glob("docs/decisions/*"))
    await tab.get_by_role("button", name="Publish Redis as my decision").click()

    await expect(tab.locator(".hero")).to_contain_text("not for the user's choiceOne process needs no server.")
    assert "Why the debate recommended In memory: One process needs no server." in run("resume", "last").out


@pytest.mark.parametrize("kind", ["debate", "design", "plan"])
async def test_a_page_shows_the_edited_draft_that_it_publishes(tab, viewer, project, kind):
    start, seat = {"debate": (debate, panel), "design": (design, designers), "plan": (plan, planners)}[kind]
    result = await start(seat(), yes=False)
    await tab.goto(viewer("/runs/last"))

    edit_draft(project, result)

    await expect(tab.locator("#drafts").get_by_text(EDIT)).to_be_visible()
    assert EDIT in report() and EDIT in run("show", "last").out
    await tab.locator("button.primary").click()
    await expect(tab.locator(".notice", has_text="edited before it was published")).to_be_visible()
    await expect(tab.locator("#plan" if kind == "plan" else "#documents")).to_contain_text(EDIT)
    assert EDIT in next(project.glob("docs/*/*.md")).read_text("utf-8")


async def test_an_edit_that_the_page_has_not_shown_is_not_published(tab, viewer, project):
    result = await design(designers(), yes=False)
    await tab.route("**/*seen=*", lambda route: route.fulfill(status=204))
    await tab.goto(viewer("/runs/last"))
    edit_draft(project, result)

    await tab.get_by_label("A note for the run's record").fill("Agreed with the shop.")
    await tab.get_by_role("button", name="Approve").click()

    await expect(tab.get_by_role("alert")).to_contain_text("The draft has changed since this page showed it")
    await expect(tab.get_by_label("A note for the run's record")).to_have_value("Agreed with the shop.")
    await expect(tab.locator("#drafts")).to_contain_text(EDIT)
    assert not list(project.glob("docs/plans/*"))


async def test_an_approval_keeps_its_note(tab, viewer):
    await design(designers(), yes=False)
    await tab.goto(viewer("/runs/last"))

    await tab.get_by_role("textbox").first.fill("Agreed with the shop.")
    await tab.get_by_role("button", name="Approve").click()

    await expect(tab.locator(".notice.good")).to_contain_text("Approved by the user")
    await expect(tab.locator(".notice", has_text="note on approving")).to_contain_text("Agreed with the shop.")
    assert (await rebut.verify("last")).ok


async def test_an_overridden_design_says_so(tab, viewer, server):
    await design(server.seat, yes=False)
    await tab.goto(viewer("/runs/last"))

    await tab.get_by_label("Your own decision").fill("Drop the cache.")
    await tab.get_by_role("button", name="Override").click()

    await expect(tab.locator("#override")).to_contain_text("The team had recommendedSome words.")
    await expect(tab.get_by_role("heading", name="Positions across the rounds, before the override")).to_be_visible()
    assert "The user overrode the team, which had recommended: Some words." in run("resume", "last").out


async def test_a_debates_page_says_that_it_was_accepted_and_what_became_of_its_record(tab, viewer, project):
    await debate(panel())
    await tab.goto(viewer("/runs/last"))
    await tab.get_by_role("button", name="Accept this decision").click()
    await expect(tab.locator(".notice.good")).to_contain_text("Accepted by the user The record is docs/decisions/0001")
    await expect(tab.locator("#lost-premises")).to_have_count(0)

    write(project, {"shop/cache.py": "Nothing of it is left.\n"})
    await tab.reload()
    await expect(tab.locator("#lost-premises")).to_contain_text("CACHE_SECONDS = 300")
    assert "A premise has gone" in report() and "A premise has gone: shop/cache.py:3" in run("show", "last").err

    record = next(project.glob("docs/decisions/*"))
    record.write_text(record.read_text("utf-8").replace("\nevidence:", "\nevidence: [", 1), "utf-8")
    assert (await tab.reload()).ok
    await expect(tab.locator(".notice", has_text="Its premises were not checked")).to_contain_text(record.name)
