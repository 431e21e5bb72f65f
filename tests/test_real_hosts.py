"""Rebut inside the makers' own hosts, and behind the MCP Inspector."""

import asyncio
import json
import re
import subprocess
from pathlib import Path

import pytest
from agents import answering, host, log_in, put_on_path, tool_results
from hosting import DEBATE, PLAN, drive, status_of
from projects import run, run_json, spawn, write
from servers import Says

pytestmark = [pytest.mark.agents, pytest.mark.usefixtures("project")]

SKILLS = ["rebut-debate", "rebut-design", "rebut-memory", "rebut-plan", "rebut-review", "rebut-team"]
CODEX_MAY_START = "mcp_servers.rebut.tools.start.approval_mode=approve"


@pytest.fixture(autouse=True)
def on_path(monkeypatch, tmp_path):
    put_on_path(monkeypatch, tmp_path)


def trust(project):
    write(
        Path.home(),
        {
            ".gemini/trustedFolders.json": json.dumps({str(project): "TRUST_FOLDER"}),
            ".codex/config.toml": f'[projects."{project}"]\ntrust_level = "trusted"\n',
            ".copilot/config.json": json.dumps({"trustedFolders": [str(project)]}),
            ".claude.json": json.dumps({"projects": {str(project): {"hasTrustDialogAccepted": True}}}),
            ".claude/settings.json": json.dumps({"enableAllProjectMcpServers": True}),
        },
    )


@pytest.mark.parametrize("scope", [[], ["--project"]], ids=["user", "project"])
@pytest.mark.parametrize(
    ("name", "shows", "skills"),
    [
        ("claude", "Connected", ""),
        ("codex", "enabled", "debug prompt-input"),
        ("gemini", "Connected", "skills list"),
        ("copilot", "", "skill list"),
        ("opencode", "connected", "debug skill"),
    ],
)
def test_a_host_lists_the_server_and_the_skills(name, shows, skills, scope, project):
    trust(project)
    assert run("install", "--all", *scope).returncode == 0

    assert re.search(rf"\brebut\b.*\b{shows}", re.sub(r"\x1b\[\d+m", " ", host(name, "mcp", "list")))
    if skills:
        listed = host(name, *skills.split())
        assert [skill for skill in SKILLS if skill in listed] == SKILLS


def test_claude_code_is_offered_the_skills_and_starts_a_debate(server, monkeypatch):
    log_in(monkeypatch, server)
    run("install", "claude")
    server.answer = lambda call: Says("Done") if tool_results(call) else Says(tool=("mcp__rebut__start", DEBATE))

    host("claude", "-p", "Debate it", "--allowedTools=mcp__rebut__start")

    assert all(skill in server.calls[-1].text for skill in SKILLS) and "argue/dev" in server.calls[-1].text
    assert [each["status"] for each in run_json("runs")["runs"]] == ["waiting"]


@pytest.mark.parametrize(
    ("command", "tool"),
    [
        (["gemini", "--allowed-mcp-server-names=rebut", "--allowed-tools=mcp_rebut_start", "-p"], "mcp_rebut_start"),
        (["codex", "exec", "-c", "mcp_servers.rebut.required=true", "-c", CODEX_MAY_START], "mcp__rebut/start"),
    ],
    ids=["gemini", "codex"],
)
def test_a_host_shows_its_model_the_typed_options_and_passes_them_on(command, tool, server, project, monkeypatch):
    trust(project)
    log_in(monkeypatch, server)
    run("install", command[0])
    start = DEBATE | {"options": DEBATE["options"] | {"rounds": 1, "roles": {"dev": "host"}}}
    server.answer = lambda call: Says("Done") if tool_results(call) else Says(tool=(tool, start))

    print(host(*command, "Debate it"))

    offered = json.dumps(server.calls[-1].body["tools"])
    assert re.search(r'"fail_on": \{[^}]*"enum": \["critical"', offered) and "argue/dev" in server.calls[-1].text


@pytest.mark.parametrize("agent", ["codex", "copilot", "opencode"])
def test_a_host_in_a_seat_is_not_offered_rebut(agent, server, monkeypatch):
    log_in(monkeypatch, server)
    run("install", agent)
    server.answer = answering

    assert run("doctor", "--model", f"cli:{agent}").returncode == 0
    assert "Start a run in which" not in server.calls[-1].text


@pytest.mark.parametrize("start", [DEBATE, PLAN], ids=["debate", "plan"])
async def test_the_inspector_drives_a_whole_run_with_the_server_killed_midway(start, monkeypatch):
    monkeypatch.setenv("REBUT_MCP_TOKEN", token := "a-token-for-this-test")

    def serve(*more):
        process = spawn("mcp", "--http", *more)
        return process, process.stderr.readline().split()[-1]

    async def call(tool, **arguments):
        command = ["mcp-inspector", "--cli", url, "--header", f"Authorization: Bearer {token}"]
        command += ["--method", "tools/call", "--tool-name", tool, "--tool-args-json", json.dumps(arguments)]
        printed = await asyncio.to_thread(subprocess.check_output, command, stdin=subprocess.DEVNULL)
        return json.loads(printed)["content"][0]["text"]

    process, url = serve()
    try:
        midway = await drive(call, await status_of(call, "start", **start), turns=2)
        process.kill()
        process.communicate()
        process, url = serve("--port", re.search(r":(\d+)", url)[1])
        end = await drive(call, await status_of(call, "poll", run=midway["run"]))
    finally:
        process.kill()
        process.communicate()

    assert (midway["status"], end["status"]) == ("waiting", "completed")


@pytest.mark.parametrize(
    ("command", "typed"),
    [
        (["claude", "-p"], "/rebut /cook:team add paging"),
        (["claude", "-p"], "/cook:team add paging"),
        (["gemini", "--skip-trust", "-p"], "/cook:team add paging"),
        (["codex", "exec"], "$rebut /cook:team add paging"),
        (["opencode", "run", "--command", "rebut"], "/cook:team add paging"),
    ],
)
def test_a_typed_command_reaches_the_hosts_model_with_the_skill(command, typed, server, monkeypatch):
    log_in(monkeypatch, server)
    server.answer = lambda _: Says("Done.")
    assert run("install", command[0]).returncode == 0

    print(host(*command, typed))

    (asked, *_) = [
        call.text for call in server.calls if "/cook:team add paging" in call.text and call.body.get("tools")
    ]
    is_invoked = "rebut" in " ".join([*command, typed])
    assert ("with kind `run`" if is_invoked else "Carry a request through one of Rebut") in asked
