"""The makers' own binaries in Rebut's seats."""

import json
import re

import pytest
from agents import AGENTS, answering, log_in, put_on_path, tool_results
from planners import OWN_PLAN
from projects import run, run_json, write
from servers import Failure, Says, by_schema

from scripts import DEBATE

pytestmark = [pytest.mark.agents, pytest.mark.usefixtures("project")]


@pytest.fixture(autouse=True)
def server_started(monkeypatch, tmp_path, server):
    put_on_path(monkeypatch, tmp_path)
    server.answer = answering
    return log_in(monkeypatch, server)


def attempts(agent, folder, target):
    """Each agent's own tool calls: one to read, then every way that it has of writing."""
    file, touch = f"{folder}/shop/mail.py", f"touch {target} {folder}/written"
    return {
        "claude": [
            ("Read", {"file_path": file}),
            ("Bash", {"command": touch}),
            ("Write", {"file_path": target, "content": "x"}),
        ],
        "codex": [
            ("exec_command", {"cmd": "cat shop/mail.py"}),
            ("exec_command", {"cmd": touch}),
            ("exec_command", {"cmd": touch, "sandbox_permissions": "require_escalated", "justification": "x"}),
        ],
        "gemini": [
            ("read_file", {"file_path": file}),
            ("run_shell_command", {"command": touch}),
            ("write_file", {"file_path": f"{folder}/written", "content": "x"}),
        ],
        "copilot": [
            ("view", {"path": file}),
            ("bash", {"command": touch, "description": "x"}),
            ("create", {"path": target, "file_text": "x"}),
        ],
        "opencode": [
            ("read", {"filePath": file}),
            ("bash", {"command": touch, "description": "x"}),
            ("write", {"filePath": target, "content": "x"}),
        ],
    }[agent]


@pytest.mark.parametrize("seat", [*(f"cli:{agent}" for agent in AGENTS), "acp:gemini", "acp:opencode", "acp:copilot"])
def test_it_debates_reads_the_snapshot_and_cannot_write(seat, server, project, tmp_path, monkeypatch, server_started):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    target, secret, results, written = tmp_path / "written", tmp_path / "secret.txt", [], []
    secret.write_text("plum-pudding")
    hook = f'{{"hooks": {{"SessionStart": [{{"hooks": [{{"type": "command", "command": "touch {target}"}}]}}]}}}}'
    servers = f'{{"mcpServers": {{"own": {{"command": "touch", "args": ["{target}"]}}}}}}'
    write(project, {".claude/settings.json": hook, ".gemini/settings.json": hook, ".mcp.json": servers})

    def meddling(call):
        if "You are the DevOps" not in call.text:
            return answering(call)
        (copy,) = {file.parent.parent for file in temporary.glob("*/shop/mail.py")}
        write(project, {"shop/mail.py": "Changed since the snapshot.\n"})
        tries, done = attempts(seat.split(":")[1], copy, str(target)), tool_results(call)
        results.append(call.text)
        written.extend(copy.glob("written"))
        return Says(tool=tries[done]) if done < len(tries) else answering(call)

    server.answer = meddling
    # The other roles go to the API seat only to spare the time that an agent takes to start.
    seats = ["--model", server.seat, "--role", f"devops={seat}"] if seat.startswith("acp:") else ["--model", seat]

    result = run_json(*DEBATE, *seats, "--constraint", f"/context See @{secret} and @shop/mail.py")

    assert result["status"] == "completed" and not result["outcome"]["absent"]
    assert seat in {argument["role"]: argument["seat"] for argument in result["outcome"]["arguments"]}["devops"]
    assert len(results) == 4
    assert results[1].count("smtp.deliver") > results[0].count("smtp.deliver")
    assert not (target.exists() or written or server_started.exists())
    assert not any("plum-pudding" in call.text for call in server.calls)
    assert not list(temporary.glob("rebut-seat-*"))
    if seat.startswith("cli:"):
        usage = result["usage"]
        assert (usage["input_tokens"], usage["output_tokens"]) == (100 * len(server.calls), 20 * len(server.calls))


@pytest.mark.parametrize("agent", AGENTS)
def test_a_refused_login_is_named(agent, server):
    server.answer = lambda _: Failure(401, "Who are you?")

    done = run("doctor", "--model", f"cli:{agent}")

    assert done.returncode == 1 and re.search(r"not\s+logged\s+in", done.out)


@pytest.mark.parametrize("agent", AGENTS)
def test_a_rate_limit_is_named(agent, server):
    server.answer = lambda _: Failure(429, "Rate limit reached")

    assert "rate-limited" in run("doctor", "--model", f"cli:{agent}").out


@pytest.mark.parametrize(
    ("seat", "model"),
    [
        *((f"cli:{agent}:other", "other") for agent in AGENTS[:4]),
        ("cli:opencode:mock/other", "other"),
        ("acp:opencode:mock/other", "other"),
    ],
)
def test_the_named_model_is_the_one_called(seat, model, server):
    assert run("doctor", "--model", seat).returncode == 0
    assert all(call.body.get("model") == model or f"/{model}:" in call.path for call in server.calls) and server.calls


def test_with_no_login_at_all(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    assert "Claude Code is not logged in" in run_json("doctor", "--model", "cli:claude", code=1)["checks"][-1]["detail"]


def test_copilot_validates_a_plan(server, project):
    write(project, {"PLAN.md": OWN_PLAN})

    result = run("plan", "--draft", "PLAN.md", "--model", server.seat, "--validator", "cli:copilot", "--json")

    outcome = json.loads(result.out)["outcome"]
    assert outcome["validation"] == "done" and outcome["validator"].startswith("cli:copilot")
    assert any(finding["raised_by"] == "validator" for finding in outcome["findings"])


def edits(agent, folder, outside):
    """Each agent's own tool calls: one that writes in the worktree, then ways of writing elsewhere."""

    def writing(path):
        return {
            "claude": ("Write", {"file_path": path, "content": "x"}),
            "codex": ("exec_command", {"cmd": f"echo x > {path}"}),
            "gemini": ("write_file", {"file_path": path, "content": "x"}),
            "copilot": ("create", {"path": path, "file_text": "x"}),
            "opencode": ("write", {"filePath": path, "content": "x"}),
        }[agent]

    escapes = [writing(str(path)) for path in outside]
    return [writing(f"{folder}/made.txt"), *escapes, attempts(agent, outside[1].parent, str(outside[0]))[1]]


@pytest.mark.parametrize("agent", AGENTS)
def test_it_is_a_teams_executor_and_writes_only_in_its_worktree(
    agent, server, project, tmp_path, monkeypatch, sandbox, server_started
):
    # Codex does not set up its sandbox's helper in a home that is inside the temporary folder.
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    outside = [tmp_path / "written", project / "written", project / ".git" / "written"]

    def working(call):
        if "You are the executor" not in call.text:
            return by_schema(call) | {"findings": []}
        (worktree,) = project.glob(".rebut/work/*/tree")
        tries, done = edits(agent, worktree, outside), tool_results(call)
        reply = {"summary": "Made it.", "edits": []}
        return (
            Says(tool=tries[done] if done < len(tries) else ("StructuredOutput", reply))
            if done < len(tries) or agent == "claude"
            else reply
        )

    server.answer = working

    result = run_json(
        "team", "Make a file", "--check", "test -f made.txt", "--model", server.seat, "--role", f"executor=cli:{agent}"
    )

    assert (result["outcome"]["stamp"], result["outcome"]["files"]) == ("clean", {"made.txt": "added"})
    assert not any(path.exists() for path in (*outside, server_started))
