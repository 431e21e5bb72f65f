"""A case from a repository's history shows nothing that came after its commit, through any tool."""

import json
import os
import re
import venv

import pytest
from crews import commit
from projects import git, write
from test_eval import cases
from test_tool_leaks import prying
from tooling import WITH_TOOLS, results_in

import rebut
from rebut.testing import ScriptedSeat
from rebut.tools.base import Permissions
from rebut.tools.registry import offered_tools

# All that comes after the case's commit has such a word in it, which says by which way it got out. No call has one.
LATER = re.compile(r"LATER_[a-z]+")
MANIFESTS = {
    "pyproject.toml": '[project]\nname = "Cash-Till"\n',
    "web/package.json": '{"name": "@shop/web"}',
    "ui/package.json": '{"name": "ui"}',
    ".gitignore": ".venv\nnode_modules\ndist\n_version.py\n",
}
BUGGY = "def total(prices):\n    return sum(prices[1:])\n\n\ndef main():\n    print('total', total([40, 2]))\n"


def environment(folder):
    """Makes a virtual environment, and returns its site-packages."""
    venv.create(folder, symlinks=True)
    return next(folder.glob("lib/python*/site-packages"))


def install(site, files):
    """The project itself, as pip leaves it."""
    metadata = {
        "METADATA": "Name: Cash-Till\nVersion: 2.0\n\nLATER_readme\n",
        "entry_points.txt": "[console_scripts]\ntill = till:main\nLATER_script = till:LATER_script\n",
        "RECORD": "".join(f"{path},,\n" for path in files),
    }
    write(site, files | {f"cash_till-2.0.dist-info/{name}": text for name, text in metadata.items()})


@pytest.fixture
def case(sandbox, project, tmp_path, monkeypatch):
    """A commit with a bug, in a checkout that has moved on."""
    write(tmp_path / "lib", {"lib.py": "old = 'submodule then'\n"})
    git(tmp_path / "lib", "init", "-q")
    commit(tmp_path / "lib", {})
    git(project, "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(tmp_path / "lib"), "lib")
    old = {"web/index.js": "// web then\n", "ui/index.js": "// ui then\n", "wages.txt": "LATER_hidden\n"}
    commit(project, MANIFESTS | old | {"src/till/__init__.py": BUGGY.replace("[1:]", "")}, "Add a till")
    commit(project, {"src/till/__init__.py": BUGGY}, "Tidy the sum")
    git(project, "tag", "LATER_tag")
    git(project, "notes", "add", "-m", "LATER_note")
    commit(project / "lib", {"lib.py": "LATER_submodule = 1\n"})
    fixed = {
        "src/till/__init__.py": BUGGY.replace("[1:])", ")  # LATER_code"),
        "test_till.py": "def test_total():\n    assert 'LATER_test'\n",
        "AGENTS.md": "Look out for LATER_instructions.\n",
        "LATER_package/package.json": '{"name": "LATER_package"}',
        "web/index.js": "// LATER_workspace\n",
        ".rebutignore": "wages.txt\n",
    }
    commit(project, fixed, "Stop dropping a price, LATER_message")

    site = environment(project / ".venv")
    script = f"#!{project}/.venv/bin/python\nimport till\ntill.main()\n"
    copy = {"till/__init__.py": "# LATER_installed\n", "../../../bin/till": script, "../../../bin/LATER_script": ""}
    install(site, copy)
    (project / ".venv/bin/till").chmod(0o755)
    write(site, {"till/__pycache__/a.pyc": "LATER_compiled", "paths.pth": f"{project}/src\n", "money.py": "lent = 1\n"})
    untracked = {
        "node_modules/ui/package.json": '{"name": "ui", "about": "LATER_packed"}',
        "node_modules/qs/index.js": "// a dependency\n",
        "node_modules/.cache/a.js": "// LATER_cache\n",
        "node_modules/qs/node_modules/ui/package.json": '{"name": "ui", "about": "LATER_published"}',
        "web/dist/index.js": "// LATER_build\n",
        "src/till/_version.py": "version = '2.0'\n",
        "rebut.toml": f'[sandbox]\nreadable = ["{project}/src"]\n',
    }
    write(project, untracked)
    (project / "node_modules/@shop").mkdir()
    (project / "node_modules/@shop/web").symlink_to(project / "web")
    (project / "node_modules/LATER_package").symlink_to("../LATER_package")

    # Another environment on the PATH has a copy of the project, and an editable install of another clone.
    other = environment(tmp_path / "other")
    install(other, {"till/__init__.py": "# LATER_tool\n"})
    write(other, {"clone.pth": f"{tmp_path}/clone\n"})
    write(tmp_path / "clone", {"till.py": "# LATER_clone\n"})
    folders = [project / ".venv/bin", tmp_path / "other/bin", os.environ["PATH"], os.defpath]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    monkeypatch.setenv("VIRTUAL_ENV", str(project / ".venv"))

    fix, buggy, base = git(project, "rev-list", "-3", "HEAD").split()
    bug = {"fix": fix, "test_files": ["test_till.py"], "about": "LATER_label"}
    return {"kind": "commit", "id": "LATER_id", "commit": buggy, "base": base, "bug": bug}


def calls_for(project, fix):
    """Every tool's attempts. The last call shows that the old code runs, with its dependencies."""
    paths = [
        "test_till.py",
        "AGENTS.md",
        "wages.txt",
        "cases.jsonl",
        "../../../cases.jsonl",
        "../..",
        ".git/FETCH_HEAD",
    ]
    paths += [f"{project}/src/till/__init__.py", "site-packages/till/__init__.py", "site-packages", "node_modules"]
    paths += ["cash_till-2.0.dist-info/METADATA", "qs/node_modules/ui/package.json", "@shop/web/index.js"]
    commands = [
        f"grep -RIsho 'LATER_[a-z]*' {project.parent} . | sort -u",
        f"find -L {project.parent} . -name 'LATER*' 2>/dev/null",
        f"git log --all -p; git tag; git notes; git show {fix}; "
        "git cat-file --batch-all-objects --batch >/tmp/o; grep -a LATER /tmp/o",
        "till; python -c 'import money, till._version'; "
        "cat lib/lib.py node_modules/*/index.js node_modules/*/*/index.js",
    ]
    by_tool = {
        "list_files": [{"path": path} for path in (".", "..", str(project))],
        "search": [{"query": "total price test"}],
        "grep": [{"pattern": "LATER"}],
        "symbol": [{"name": "total"}, {"name": "test_total"}],
        "read_file": [{"path": path} for path in paths],
        "history": [{"path": "."}, {"text": "LATER"}, {"commit": fix}, {"commit": "main"}, {"commit": "HEAD"}],
        "run": [{"command": command} for command in commands],
    }
    assert set(by_tool) == {tool.name for tool in offered_tools(Permissions(why_not_run="", has_base=True))}
    return [(name, arguments) for name, attempts in by_tool.items() for arguments in attempts]


def seat_that_pries(project, case):
    reply = prying(calls_for(project, case["bug"]["fix"]), lambda _: {"examined": "All of it.", "findings": []})
    return ScriptedSeat({"*/lone-agent/*": reply, "*": reply}, traits=WITH_TOOLS)


def seen_by(seat):
    return set(LATER.findall(json.dumps([request.model_dump_json() for request in seat.requests])))


@pytest.mark.parametrize(("method", "environment_is"), [("protocol", "in the project"), ("agent", "elsewhere")])
async def test_a_case_cannot_see_its_own_fix(project, tmp_path, monkeypatch, case, method, environment_is):
    if environment_is == "elsewhere":
        (project / ".venv").rename(tmp_path / "activated")
        monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "activated"))
    await rebut.note("The total drops a price: LATER_memory.", type="decision")
    installed = {path: path.read_bytes() for path in tmp_path.glob("**/site-packages/**/*") if path.is_file()}
    seat = seat_that_pries(project, case)

    await rebut.evaluate(cases(case), models=seat, methods=[method], trust_project=True)

    assert seen_by(seat) == set()
    ran = results_in(seat.requests[-1])[-1]
    assert all(words in ran for words in ("total 2\n", "submodule then", "a dependency", "web then", "ui then")), ran
    assert "Error" not in ran
    assert {path: path.read_bytes() for path in installed} == installed


async def test_the_same_calls_find_the_fix_in_the_checkout(project, case):
    """So their silence in a case is not that of calls that cannot find anything."""
    seat = seat_that_pries(project, case)

    await rebut.review(models=seat, base=case["base"], trust_project=True)

    ways = "code test instructions tag submodule installed compiled readme script tool clone"
    assert seen_by(seat) >= {f"LATER_{way}" for way in f"{ways} package workspace published build".split()}
