"""Finding and reading runs in the viewer: quotes, search, the lists, live updates, and the link that opens it."""

import asyncio
import os
import pty
import signal
import subprocess
import sys
import threading

import pytest
from browsing import BROWSER_TEST
from playwright.async_api import expect
from projects import REBUT, eventually, run, run_json, spawn, write
from servers import by_schema

import rebut
from rebut.core.events import RunResumed
from rebut.journal.opening import open_journal
from rebut.viewer.server import PAGE_RUNS
from scripts import DEBATE, case, debate, panel, saying

pytestmark = BROWSER_TEST


async def test_a_real_quote_is_never_called_invented(tab, viewer, project):
    write(project, {"shop/settings.py": "TTL = 60\nDEBUG = True\n"})
    cited = [
        ("shop/settings.py", "TTL = 60"),
        ("shop/mail.py", "CACHE_SECONDS = 300"),
        ("shop/cache.py", "DEBUG = True"),
        ("shop/settings.py", "TTL = 61"),
    ]
    labels = ["too short to count", "found in another file", "found in another file", "not found"]
    evidence = [{"path": path, "start_line": 1, "end_line": 1, "quote": quote} for path, quote in cited]
    seat = panel({"argue/dev": lambda _: case("In memory", 90, evidence=evidence)})
    result = await debate(seat)
    await tab.goto(viewer("/runs/last"))

    quotes = tab.locator("article.card", has_text="TTL = 61").locator(".quote")
    await expect(quotes.locator(".badge")).to_have_text(labels)
    await expect(quotes.nth(0).locator(".cited")).to_have_text("1TTL = 60")
    await expect(quotes.nth(1)).to_contain_text("at shop/cache.py:3")
    assert "1 too short to count, 2 found in another file, 1 not found." in run("resume", "last").out
    record = (project / result.artifacts[0]).read_text()
    assert "(too short to count): `TTL = 60`" in record and "(found in another file, `shop/cache.py:3`)" in record
    told_to_judge = next(request for request in seat.requests if "score/" in request.step).messages[1].text
    assert told_to_judge.count("NOT FOUND in") == 1


async def test_search_covers_the_whole_request_and_answer_in_any_script(backend, tab, viewer):
    question = "Élan: where should it live? " + "It is a long story. " * 40 + "\nAsk İlker of Straße ПРАГА 価格."
    await debate(panel({"write-up": saying(rationale="It suits a zeppelin.")}), question=question)
    await debate(panel())
    await tab.goto(viewer())

    for words, count in (("élan", 1), ("e\u0301lan ilker STRASSE прага 価", 1), ("Zeppelin", 1), ("élan blimp", 0)):
        await tab.get_by_label("Search").fill(words)
        async with tab.expect_navigation():
            await tab.get_by_label("Search").press("Enter")
        assert await tab.locator(".list li").count() == count, words

    await tab.go_back()
    await tab.get_by_role("link", name="Élan").click()
    await tab.get_by_text("The whole request").click()
    await expect(tab.locator("#request pre")).to_have_text(question, use_inner_text=True)


async def test_a_malformed_record_is_named_and_the_others_are_checked(tab, viewer, project):
    await debate(panel(), yes=True)
    [good] = project.glob("docs/decisions/0*.md")
    text = good.read_text()
    damaged = {
        "0002-yaml.md": text.replace("\nevidence:", "\nowner: [unclosed\nevidence:"),
        "0003-field.md": text.replace("start_line: 3", "start_line: third"),
        "0004-displaced.md": f"A note.\n{text}",
        "0005-binary.md": b"\0\1\2" * 50,
    }
    write(good.parent, damaged)
    write(project, {"shop/cache.py": "Nothing of it is left.\n"})

    assert (await tab.goto(viewer("/decisions"))).ok
    for name in damaged:
        await expect(tab.locator(".list li", has_text=name)).to_contain_text("not checked")
    await expect(tab.locator(".list li").last).to_contain_text("lost a premise")
    assert run("decisions", "check").returncode == 2


async def test_the_list_is_live_and_a_running_run_hides_no_older_page(tab, viewer, project):
    await tab.goto(viewer())
    await tab.get_by_label("Search").fill("half typed")
    runs = [await rebut.debate(f"Question {number}?", models="host") for number in range(PAGE_RUNS + 2)]
    await expect(tab.locator(".list li").first).to_contain_text(f"Question {PAGE_RUNS + 1}?")
    await expect(tab.get_by_label("Search")).to_have_value("half typed")

    async with open_journal(project) as journal:
        # Each is left as a killed process leaves it: stored as running, with no owner.
        for each in runs:
            async with journal.own(each.run_id) as owner:
                await journal.append(owner, RunResumed())
        async with journal.own(runs[-1].run_id):
            await expect(tab.locator(".list .badge").first).to_have_text("running")
            await tab.goto(viewer() + "&status=interrupted")
            await expect(tab.locator(".list li")).to_have_count(PAGE_RUNS)
            await tab.get_by_role("link", name="Older runs").click()
            await expect(tab.locator(".list a")).to_have_text(["Question 0?"])


async def test_a_live_update_keeps_the_readers_place(tab, viewer, server):
    released = threading.Event()
    server.answer = lambda call: ("cards" not in call.schema["properties"] or released.wait()) and by_schema(call)
    await tab.set_viewport_size({"width": 900, "height": 300})
    with spawn(*DEBATE, "--model", server.seat) as process:
        try:
            await asyncio.to_thread(process.stderr.readline)
            await tab.goto(viewer("/runs/last"))
            judging = tab.locator(".calls > details", has_text="score/").first
            await judging.locator("summary").first.click()
            prompt = judging.locator("pre", has_text="Where should the price cache live?").first
            await prompt.evaluate("pre => { pre.scrollTop = 90; pre.scrollIntoView() }")
            await expect(judging).not_to_contain_text('technical_reason": "Some')
        finally:
            released.set()

        await expect(tab.locator("main")).to_have_attribute("data-status", "completed")
    await expect(judging).to_contain_text('technical_reason": "Some')
    assert await prompt.evaluate("pre => pre.scrollTop") == 90
    assert await prompt.evaluate("pre => pre.getBoundingClientRect().top") == pytest.approx(0, abs=40)


async def test_a_form_is_sent_once_and_its_error_does_not_stay(tab, viewer, server):
    run_json(*DEBATE, "--model", server.seat)
    posts = []
    tab.on("request", lambda request: request.method == "POST" and posts.append(request))
    await tab.goto(viewer("/runs/last"))

    await tab.locator("#correction").fill(" ")
    await tab.get_by_role("button", name="Revise").click()
    await expect(tab.get_by_role("alert")).to_be_visible()
    await tab.reload()
    assert await tab.get_by_role("alert").count() == 0 and len(posts) == 1

    await tab.locator("#correction").fill("Think of the night.")
    async with tab.expect_navigation():
        # The second press comes while the first is on its way.
        await tab.get_by_role("button", name="Revise").evaluate(
            "button => { button.click(); setTimeout(() => button.click(), 20) }"
        )
    assert len(posts) == 2 and len(await rebut.runs()) == 2


async def test_an_error_from_the_background_is_shown_until_the_run_moves_on(tab, viewer, server, project):
    run_id = run_json(*DEBATE, "--model", server.seat, "--max-calls", "4", code=3)["run_id"]
    await tab.goto(viewer("/runs/last"))
    await tab.get_by_label("Max calls").fill("50")

    async with open_journal(project) as journal, journal.own(run_id):
        await tab.get_by_role("button", name="Answer").dblclick()
        await expect(tab.get_by_role("alert")).to_contain_text("running in another process")
    run_json("resume", run_id, "--max-calls", "50")

    await expect(tab.locator("main")).to_have_attribute("data-status", "completed")
    assert await tab.get_by_role("alert").count() == 0


async def test_the_browser_is_handed_a_link_that_works_once(tab, tmp_path):
    run_id = (await debate("host")).run_id
    handed, browser = tmp_path / "handed", tmp_path / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys\nopen({str(handed)!r}, 'w').write(sys.argv[1])\n")
    browser.chmod(0o755)
    screen, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with (
        os.fdopen(screen) as printed,
        subprocess.Popen([*REBUT, "view", "last"], env=os.environ | {"BROWSER": str(browser)}, **streams) as process,
    ):
        os.close(terminal)
        try:
            lasting = printed.readline().strip()
            link = eventually(lambda: handed.exists() and handed.read_text())

            assert lasting.partition("token=")[2] not in link
            assert (await tab.goto(link)).ok and tab.url == lasting and run_id in lasting
            assert (await tab.reload()).ok
            assert (await tab.goto(link)).status == 403
            await expect(tab.locator("body")).to_contain_text("works only once")
        finally:
            process.send_signal(signal.SIGINT)
