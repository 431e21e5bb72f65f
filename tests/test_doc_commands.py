"""The manual's commands, typed as they stand, with a loopback server or a replayed model in every seat."""

import importlib
import json
import re
import shlex

import pytest
import typer
from crews import FIX, TILL, commit
from manual.reader import Reader
from manual.samples import Sample, mismatch, steps_in
from projects import git, write
from servers import by_schema
from test_docs import DOCS, examples
from typer.testing import CliRunner

from rebut.cli.app import app
from scripts import DEBATE

PAGES = ["../README.md", *sorted(page.name for page in DOCS.glob("*.md"))]
# These serve until stopped, need a login or the network, or follow one outcome. Their own tests run them.
ONLY_PARSED = re.compile(
    r"rebut (?:view|mcp|worker|init|post|skills (?:find|add)|.*(?:cli:|--pr |--remote|recovery|SEAT|# if))"
)
PLAN = "# Paging\n\n## Changes\n\nAdd a limit to shop/cache.py.\n"
FRAMING = {"clarity": "clear", "question": "Which?", "topic": "feature", "options": ["A", "B"]}
PATCH = "--- a/till.py\n+++ b/till.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n"


def commands(page):
    lines = "".join(examples(page, "sh")).replace("\\\n", "").split("\n")
    return [line.partition(" > ")[0] for line in lines if line.startswith("rebut ")]


def steps(page):
    return steps_in((DOCS / page).read_text("utf-8"))


def has_samples(page):
    return any(isinstance(step, Sample) for step in steps(page))


def parse(line):
    words = shlex.split(line, comments=True)[1:]
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("rebut", words)


def capable(call):
    reply = by_schema(call)
    choices = call.schema["properties"].get("verdict", {}).get("enum", [])
    mended = {"edits": [FIX] * ("prices[1:]" in call.text), "findings": [], "must_fix": [], "flags": []}
    mended |= {"verdict": "PASS"} if "PASS" in choices else {}
    return reply | {key: value for key, value in mended.items() if key in reply}


@pytest.mark.slow
@pytest.mark.whole_proofs
@pytest.mark.parametrize("page", [page for page in PAGES if has_samples(page)])
def test_a_pages_samples_are_what_its_commands_print(page, request):
    name = page.removeprefix("../").removesuffix(".md").replace("-", "_").lower()
    reader = Reader(request)
    importlib.import_module(f"manual.pages.{name}").set_up(reader)

    faults = reader.follow(steps(page))

    assert not faults, "\n\n".join(faults)
    for line in commands(page):
        parse(line)


@pytest.mark.parametrize(
    ("shown", "is_true"),
    [
        ("Redis won.\nRun 0123abcd: 7 calls,\n  900 tokens", True),
        ("Redis ... 7 calls, ...", True),
        ("...\n...\nRun 0123abcd: ...", True),
        ("Redis won.", False),
        ("won. ...", False),
        ("... 8 calls ...", False),
        ("... calls ... Redis ...", False),
        ("... 7 calls", False),
        ("", False),
    ],
)
def test_a_sample_may_differ_only_in_wrapping_and_in_what_varies(shown, is_true):
    assert (mismatch(shown, "Redis won.\n\nRun e3b54048: 7 calls, 5,793 tokens\n") is None) == is_true


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and not has_samples(page)])
def test_a_pages_commands_run_in_order(page, sandbox, till, server, monkeypatch):
    commit(till, {"src/auth/session.py": "HOURS = 2\n", "src/orders.py": TILL["till.py"], "PLAN.md": PLAN})
    git(till, "switch", "-qc", "work")
    write(till, {"fix.patch": PATCH, "cases.jsonl": examples("eval.md", "jsonl")[0]})
    write(till, {"docs/decisions/0004-sessions.md": "# Where should sessions live?\n\n## Decision\n\nIn Redis.\n"})
    write(till, {"reply.json": json.dumps(FRAMING)})
    server.answer = capable
    monkeypatch.setenv("REBUT_MODELS", server.seat)
    CliRunner().invoke(app, DEBATE)

    for line in commands(page):
        if ONLY_PARSED.match(line):
            parse(line)
        else:
            done = CliRunner().invoke(app, shlex.split(line, comments=True)[1:])
            assert done.exit_code in (0, 1, 3) and "Error" not in done.stderr, f"{line}\n{done.output}"
            assert done.stdout.strip(), line
