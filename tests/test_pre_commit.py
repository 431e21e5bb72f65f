"""The hook, run by git and the real pre-commit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ci_jobs import CHECKOUT, link_programs
from crews import TILL, commit, suspicion
from projects import git, write
from ruamel.yaml import YAML
from servers import by_schema

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox")]


def test_the_hook_reviews_only_what_is_staged_with_the_projects_own_python(broken, server, tools, monkeypatch):
    link_programs(tools)
    (hook,) = YAML(typ="safe").load(CHECKOUT / ".pre-commit-hooks.yaml")
    # pre-commit would need a package registry to make an environment, so this one is activated as it would be.
    hook |= {"language": "system", "args": ["--model", server.seat, "--trust-project"]}
    files = {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})}
    files |= {"rebut/__init__.py": "exit('shadowed')\n", "rebut.toml": '[checks]\nown = "python3 -I check.py"\n'}
    files |= {"check.py": "import importlib.util\nassert not importlib.util.find_spec('rebut')\n"}
    commit(broken, files | {"till.py": TILL["till.py"].replace("[1:]", "")})
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], check=True, capture_output=True)
    git(broken, "config", "diff.noprefix", "true")

    def answer(call):
        found = [suspicion()] if "prices[1:]" in call.text else []
        given = {"findings": found, "verdict": "stands"}
        return by_schema(call) | {name: value for name, value in given.items() if name in call.schema["properties"]}

    def try_commit(*flags):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "More", *flags]
        return subprocess.run(command, capture_output=True, text=True)

    server.answer = answer
    write(broken, {"till.py": TILL["till.py"], "untracked.py": "not_staged = 1\n", "staged.py": "staged = 1\n"})
    git(broken, "add", "staged.py")

    passed = try_commit()
    assert passed.returncode == 0 and "No blocker: 0 findings in 1 file." in passed.stderr, passed.stderr
    assert "own passes" in " ".join(passed.stderr.split()).replace(":", ""), passed.stderr
    assert "Nothing is staged." in try_commit("--amend").stderr

    stopped = try_commit("--all")
    assert stopped.returncode == 1 and "The first price is lost." in stopped.stderr, stopped.stderr
    assert git(broken, "status", "--porcelain") == "M till.py\n?? untracked.py"
