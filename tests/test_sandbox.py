"""Where checks run: what they can reach, and what real projects need."""

import json
import secrets
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from crews import FIX, TILL, TOOLS, calling, commit, create, crew, replace, submitting, team, tool_results
from projects import write
from servers import ModelServer

import rebut

pytestmark = pytest.mark.usefixtures("tools", "till")


def python(code):
    return f"python3 -S -c {json.dumps(code)}"


def settings(root, **check):
    lines = [f"{key} = {json.dumps(value).replace(chr(34) + ': ', chr(34) + ' = ')}" for key, value in check.items()]
    write(root, {"rebut.toml": "\n".join(["[checks.own]", *lines])})


async def test_code_has_no_network_but_the_allowed_ports_and_no_secrets(sandbox, till, server, monkeypatch):
    monkeypatch.setenv("SOME_SERVICE_WORD", "plum-pudding")
    write(Path.home(), {".ssh/id_rsa": "plum-pudding", "diary.txt": "plum-pudding"})
    write(till, {"untracked.local": "plum-pudding"})
    probe = """
import os, pathlib, socket, sys
print(*os.environ.items(), *pathlib.Path.home().iterdir(), *os.listdir(), sep="\\n")
for port in sys.argv[1:]:
    try:
        with socket.create_connection(("127.0.0.1", int(port))) as link:
            link.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
            print("reached", link.recv(12).decode())
    except OSError:
        print("refused")
for path in ("/usr/written", "/written", os.__file__ + "-written"):
    try:
        open(path, "w")
    except OSError:
        print("read-only")
"""
    commit(till, {"probe.py": probe})
    with ModelServer() as other:
        settings(till, command=f"python3 probe.py {server.server_port} {other.server_port}", ports=server.server_port)

        output = (await team(crew(), checks=[], trust_project=True)).outcome.checks[0].output

    assert output.endswith("reached HTTP/1.0 404\nrefused\nread-only\nread-only\nread-only")
    assert "till.py" in output and not any(word in output for word in ("plum", "diary", ".ssh", "untracked", ".rebut"))


async def test_a_check_has_its_own_folder_setup_and_variables(sandbox, till):
    command = 'test "$MODE" = 1 && test -f ready && test -f cache.py'
    settings(till, command=command, folder="shop", setup="echo > ready", env={"MODE": 1})
    with pytest.raises(rebut.InputError, match=r"the check `own`.*--trust-project"):
        await team(crew(), checks=[])

    result = await team(crew(), checks=[], trust_project=True)

    assert result.outcome.stamp == "clean"


@pytest.mark.parametrize("kind", ["bubblewrap", "without overlays", "unsandboxed"])
async def test_caches_begin_as_the_users_and_are_written_only_for_one_run_and_purpose(till, tools, request, kind):
    if kind != "unsandboxed":
        request.getfixturevalue("sandbox")
    if kind == "without overlays":
        real = (tools / "bwrap").readlink()
        (tools / "bwrap").unlink()
        write(tools, {"bwrap": f'#!/bin/sh\ncase "$*" in *--overlay-src*) exit 1;; esac\nexec {real} "$@"\n'})
        (tools / "bwrap").chmod(0o755)
    shared = till.parent / "shared-cache"
    logs = [till / "build.local/log", shared / "log", Path.home() / ".cache/tool/log"]
    for log in logs:
        write(log.parent, {"log": "user\n", "credentials": "plum"})
    command = """
        for cache in build.local "$SHARED" ~/.cache/tool; do
            echo WHO >> $cache/log; echo $(/bin/cat $cache/log $cache/credentials 2> /dev/null)
        done
    """
    caches = ["build.local", str(shared), "~/.cache/tool"]
    settings(till, command=command.replace("WHO", "check"), env={"SHARED": str(shared)}, caches=caches)
    own = ("run", {"command": command.replace("WHO", "model")})

    for _ in range(2):
        seat = crew({"execute/1": calling(own, own, then=submitting(FIX))}, traits=TOOLS)
        result = await team(seat, checks=[], trust_project=True, allow_unsandboxed=True)

        assert result.outcome.checks[0].output.split("\n") == ["user check check"] * 3
        assert "```\nmodel model\nuser model model\nuser model model\n```" in tool_results(seat)[1]
    assert [log.read_text() for log in logs] == ["user\n"] * 3 and not list(till.glob(".rebut/caches/*"))


async def test_a_tracked_link_at_a_cache_or_a_readable_path_opens_nothing_outside(sandbox, till):
    write(till.parent, {"private/diary": "plum"})
    for name in ("target", "generated"):
        (till / name).symlink_to(till.parent / "private")
    check = '{ command = "echo target/* generated/* .rebut/j*", caches = ["target", ".rebut"] }'
    commit(till, {"rebut.toml": f"checks.own = {check}\nsandbox.readable = 'generated'"})

    result = await team(crew(), checks=[], trust_project=True)

    assert result.outcome.checks[0].output == "target/* generated/* .rebut/j*"


@pytest.mark.slow
@pytest.mark.parametrize("sandboxed", [True, False])
async def test_a_check_is_bounded_in_time_and_output_and_leaves_nothing_running(till, request, sandboxed):
    request.getfixturevalue("sandbox") if sandboxed else None
    # Its own, since the other case may be running at the same time.
    marker = f"left-behind-{secrets.token_hex(4)}"
    child = python(f"import time; time.sleep(600); '{marker}'")
    ten_megabytes = python("for number in range(100_000): print(str(number).rjust(99, '.'))")
    settings(till, command=f"{ten_megabytes}; {child} & {child}", timeout=4)

    waiting = await team("host", checks=[], trust_project=True, allow_unsandboxed=True)

    prompt = waiting.pending[0].prompt
    assert "Stopped after 4 s" in prompt and "lines left out" in prompt and len(prompt) < 20_000
    assert not [each for each in psutil.process_iter(["cmdline"]) if marker in str(each.info["cmdline"])]


@pytest.mark.parametrize("sandboxed", [True, False])
async def test_an_editable_install_tests_the_change_and_not_the_users_files(till, request, sandboxed):
    request.getfixturevalue("sandbox") if sandboxed else None
    commit(till, {"src/basket/__init__.py": TILL["till.py"]})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    write(next(till.glob(".venv/lib/*/site-packages")), {"basket.pth": f"{till / 'src'}\n", "only_here.py": ""})
    seat = crew({"execute/1": submitting(FIX | {"path": "src/basket/__init__.py"})})

    result = await team(
        seat, checks=["python -c 'import only_here, basket; assert basket.total([1])'"], allow_unsandboxed=True
    )

    assert result.outcome.stamp == "clean" and "AssertionError" in seat.requests[0].prompt
    assert any("no sandbox" in each for each in result.warnings) != sandboxed


@pytest.mark.parametrize("sandboxed", [True, False])
async def test_node_modules_are_lent_and_a_workspace_package_is_the_changed_one(till, node, request, sandboxed):
    request.getfixturevalue("sandbox") if sandboxed else None
    test = "require('node:test')('sums', () => require('assert').equal(require('@shop/sum') + require('dep'), 3))"
    commit(
        till,
        {
            "package.json": '{"scripts": {"test": "node --test a.test.js"}}',
            "a.test.js": test,
            "sum/index.js": "module.exports = 0",
        },
    )
    write(till, {"node_modules/dep/index.js": "module.exports = 1", "node_modules/@shop/.keep": ""})
    (till / "node_modules/@shop/sum").symlink_to("../../sum")

    result = await team(
        crew({"execute/1": submitting(replace("0", "2", "sum/index.js"))}), checks=["npm test"], allow_unsandboxed=True
    )

    assert result.outcome.stamp == "clean" and "These tests pass: a.test.js > sums." in result.outcome.criteria.values()
    assert sorted(each.name for each in (till / "node_modules").iterdir()) == ["@shop", "dep"]


async def test_with_no_sandbox_nothing_runs_without_consent(till):
    with pytest.raises(rebut.InputError, match=r"Install bubblewrap.*--allow-unsandboxed"):
        await team(crew())
    (till / "test_till.py").unlink()
    seat = crew({"execute/1": calling(("run", {"command": "echo x"}), then=submitting(FIX))}, traits=TOOLS)

    result = await team(seat, checks=[])

    assert "there is no tool 'run'" in tool_results(seat)[0] and not result.outcome.tested


async def test_an_unsandboxed_command_that_writes_to_the_users_files_stops_the_run(till):
    seat = crew(
        {"execute/1": calling(("run", {"command": f"echo x > {till}/README.md"}), then=submitting(create("a", "a")))},
        traits=TOOLS,
    )

    result = await team(seat, allow_unsandboxed=True)

    assert result.exit_code == 3 and "README.md" in result.headline
