"""The examples in docs/extending.md work as they stand."""

import runpy
import sys
import tomllib

import pytest
from crews import FIX, TOOLS, assigning, calling, commit, crew, submitting, team, tool_results
from jinja2 import ChoiceLoader, FileSystemLoader
from manual.samples import steps_in
from projects import write
from servers import Failure
from test_docs import DOCS

import rebut
from rebut.api.project import KINDS
from rebut.checks.runners import registry as runner_registry
from rebut.render import templates
from rebut.tools import registry as tool_registry

FILES = {file.path: file.text for file in steps_in((DOCS / "extending.md").read_text("utf-8"))}


@pytest.fixture
def guide(tmp_path, monkeypatch):
    """Saves the page's files, and has Rebut find them as if they were in its source."""
    root = tmp_path / "guide"
    write(root, FILES)
    monkeypatch.syspath_prepend(root)
    for package in ("rebut.api", "rebut.protocols", "rebut.tools", "rebut.checks.runners"):
        added = root / "src" / package.replace(".", "/")
        monkeypatch.setattr(sys.modules[package], "__path__", [*sys.modules[package].__path__, str(added)])
    environment = templates._environment()
    monkeypatch.setattr(environment, "loader", ChoiceLoader([environment.loader, FileSystemLoader(root / "src/rebut")]))
    return root


async def test_the_seat_is_found_by_its_entry_point_and_holds_a_debate(guide, folder, server, monkeypatch):
    ((group, entries),) = tomllib.loads(FILES["pyproject.toml"])["project"]["entry-points"].items()
    metadata = {"METADATA": "Name: acme\nVersion: 1\n", "entry_points.txt": f"[{group}]\nacme = {entries['acme']}\n"}
    write(guide / "acme-1.dist-info", metadata)
    with pytest.raises(rebut.InputError, match="Set ACME_URL"):
        await rebut.debate("Which?", models="acme:large")
    monkeypatch.setenv("ACME_URL", server.seat.partition("@")[2])

    result = await rebut.debate("Which?", options=["A", "B"], topic="feature", models="acme:large")
    server.answer = lambda call: Failure(400)
    refused = await rebut.ask(result.run_id, "Why?")

    assert result.outcome.judges == ["acme:large"] and result.usage.output_tokens
    assert "Acme answered 400" in refused.pending[0].prompt


async def test_the_tool_and_the_runner_work_once_registered(guide, till, sandbox, monkeypatch):
    monkeypatch.setattr(tool_registry, "TOOLS", [*tool_registry.TOOLS, "rebut.tools.count_lines:CountLines"])
    monkeypatch.setattr(runner_registry, "RUNNERS", ["rebut.checks.runners.tape:Tape"])
    report = '<testsuite><testcase name="old.tape"><failure/></testcase><testcase name="new.tape"/></testsuite>'
    commit(till, {"tape.py": f"import os\nprint({report!r}, file=open(os.environ['TAPE_REPORT'], 'w'))\nexit(1)"})
    execute = calling(("count_lines", {"path": "till.py"}), then=submitting(FIX))
    seat = crew({"assign": assigning(other_failures="unrelated"), "execute/1": execute}, traits=TOOLS)

    result = await team(seat, checks=[], yes=True)

    assert tool_results(seat) == ["9 lines"]
    assert [(check.name, check.already_failing) for check in result.outcome.checks] == [("tape", ["old.tape"])]


async def test_the_protocol_passes_its_own_test_and_forecasts_its_calls(guide, folder, monkeypatch):
    from rebut.api.polls import POLL, poll

    monkeypatch.setitem(KINDS, POLL.kind, POLL)

    await runpy.run_path(guide / "tests/test_poll.py")["test_a_vote_with_an_invented_quote_is_not_counted"](folder)

    assert (await poll("Is it so?", models="host", dry_run=True)).preview.calls == (3, 3)
