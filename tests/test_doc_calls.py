"""The manual's samples of what is not a command: tool calls, and masked text."""

import json
import re
import shutil
from pathlib import Path

from manual.jotter import EXAMPLE
from manual.samples import mismatch
from test_docs import DOCS
from tooling import as_panelist

from rebut.mcp.jobs import Jobs
from rebut.mcp.server import call_tool
from rebut.mcp.tools import Tools
from rebut.text.masks import mask

CALL = re.compile(r"^> (\w+) (\{.*?\})\n(.*?)(?=^> |\Z)", re.DOTALL | re.MULTILINE)


def calls_in(page):
    """Each is a tool's name, its arguments and the result that the page shows."""
    _, block = re.search(r"(?ms)^(`{3,})text\n(.*?)^\1$", (DOCS / page).read_text("utf-8")).groups()
    return [(name, json.loads(given), shown) for name, given, shown in CALL.findall(block)]


async def test_agents_tools_give_what_the_page_shows(sandbox, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, Path.home() / "jotter", ignore=shutil.ignore_patterns(".rebut", "docs")))
    calls = calls_in("tools.md")

    results = await as_panelist(*[(name, arguments) for name, arguments, _ in calls])

    assert [mismatch(shown, result) for (*_, shown), result in zip(calls, results, strict=True)] == [None] * 3


async def test_the_mcp_server_replies_as_the_page_shows(project, sandbox):
    ((name, arguments, shown),) = calls_in("mcp.md")
    jobs = Jobs()

    reply = await call_tool(Tools(jobs), name, arguments)
    await jobs.close()

    assert mismatch(shown, reply) is None


def test_text_is_masked_as_the_page_shows():
    rows = re.findall(r"(?m)^\| `(\w+ = .+)` \| `(.+)` \|$", (DOCS / "grounding.md").read_text("utf-8"))

    assert rows and [(text, mask(text)) for text, _ in rows] == rows
