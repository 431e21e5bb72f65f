"""Fixtures for the viewer's tests: `viewer` is a running `rebut view`, and `tab` a page in headless Chromium.

A file of such tests sets `pytestmark = BROWSER_TEST`.
"""

import os
import shutil
import signal
import subprocess

import pytest
from projects import eventually, spawn

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
BROWSER_TEST = [pytest.mark.browser, pytest.mark.slow, pytest.mark.usefixtures("project")]


@pytest.fixture
def viewer(project):
    """Gives the address of a path."""
    with spawn("view") as process:
        start, token = process.stdout.readline().strip().split("/?")
        yield lambda path="/": f"{start}{path}?{token}"
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == ""


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """The address of one browser for all tests. Playwright cannot hold it, as each test has its own event loop."""
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    home = tmp_path_factory.mktemp("chromium")
    command = [
        CHROMIUM,
        "--headless",
        "--no-sandbox",
        "--hide-scrollbars",
        "--disable-dev-shm-usage",
        # Playwright waits for ever for a page that comes back from this cache to load.
        "--disable-back-forward-cache",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--remote-debugging-port=0",
        f"--user-data-dir={home}",
    ]
    environment = {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port_file = home / "DevToolsActivePort"
            port, path = eventually(lambda: port_file.exists() and port_file.read_text().split())
            yield f"ws://127.0.0.1:{port}{path}"
        finally:
            process.terminate()


@pytest.fixture
async def tab(chromium):
    """It fails the test if a page reports an error or asks for anything that is not its own."""
    from playwright.async_api import async_playwright, expect

    faults = []

    def note_refusal(message):
        if "Content Security" in message.text:
            faults.append(message.text)

    def note_foreign_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            faults.append(request.url)

    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium)
        page = await browser.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", note_refusal)
        page.on("request", note_foreign_request)
        yield page
        await page.close()
    assert faults == []
