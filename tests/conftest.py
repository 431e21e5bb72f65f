"""Every test gets a scrubbed environment, a scratch HOME, its own PATH, and only loopback to connect to."""

import gc
import os
import secrets
import shutil
import signal
import socket
import sysconfig
import venv
from pathlib import Path

import fleet
import pytest
from projects import FILES, git, write
from servers import ModelServer

from rebut.checks import proofs
from rebut.checks.false_proofs import source_text
from rebut.engine.turns import runner
from rebut.sandbox.isolation import find_sandbox

pytest_plugins = ["browsing", "crews"]

IN_CI = bool(os.environ.get("CI"))
GIT = shutil.which("git")
BWRAP = shutil.which("bwrap")
TOOLCHAINS = {name: shutil.which(name) for name in ("node", "npm", "make")}
KEPT = ("SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "PYTEST_CURRENT_TEST")

# As in the command: providers' clients define a great many lasting objects, which the collector would keep walking.
gc.set_threshold(100_000)

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if IN_CI and report.skipped:
        report.outcome, report.longrepr = "failed", f"A skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    if os.name == "nt":
        return Path(GIT).parent
    folder = tmp_path_factory.mktemp("bin")
    # `git submodule` is a shell script, and needs the others.
    for name in ("git", "basename", "sed", "uname"):
        (folder / name).symlink_to(GIT if name == "git" else shutil.which(name, path=os.defpath))
    return folder


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch, programs):
    for name in set(os.environ) - set(KEPT):
        monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    values = {"HOME": home, "USERPROFILE": home, "PATH": programs, "REBUT_CONFIG_DIR": home / "rebut"}
    for name, value in (values | {"GIT_CONFIG_NOSYSTEM": 1, "HF_HUB_OFFLINE": 1, "LANG": "C.UTF-8"}).items():
        monkeypatch.setenv(name, str(value))
    # Undoing a hunk costs a run of the project's tests. Tests about that, and released scripts, remove this.
    monkeypatch.setenv("REBUT_UNDO_SECONDS", "0")
    monkeypatch.chdir(home)
    monkeypatch.setattr(runner, "BACKOFF_SECONDS", 0)
    if not request.node.get_closest_marker("whole_proofs") and not request.node.get_closest_marker("stacks"):
        # A proof takes twelve runs. Two will do for a test that is about something else.
        monkeypatch.setattr(proofs, "RUNS", 1)
        monkeypatch.setattr(source_text, "trees_with_comments", lambda _: (None, None))
    connect = socket.socket.connect

    def loopback_only(self, address):
        assert address[0] in ("127.0.0.1", "::1"), f"a test tried to reach {address}"
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", loopback_only)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A small project that is not in git, as the working folder."""
    root = tmp_path.resolve() / "shop"
    write(root, FILES)
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def project(folder):
    """The same project, committed."""
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", "Start")
    return folder


@pytest.fixture(scope="session")
def project_python(tmp_path_factory):
    """The programs of a virtual environment that has only pytest, for the projects under test.

    In the tests' own environment, pytest would load every plugin there each time that a check runs.
    """
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": str(folder)})
    installed = Path(pytest.__file__).parent.parent
    packages = Path(paths["purelib"])
    shutil.copy2(installed / "py.py", packages)
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "colorama"):
        if (installed / name).is_dir():
            shutil.copytree(installed / name, packages / name)
    command = Path(paths["scripts"], "pytest")
    command.write_text(f"#!{command.with_name('python')}\nimport pytest\nraise SystemExit(pytest.console_main())\n")
    command.chmod(0o755)
    return paths["scripts"]


@pytest.fixture
def tools(tmp_path, monkeypatch, project_python):
    """A folder on the PATH, after the project's Python."""
    folder = tmp_path / "tools"
    folder.mkdir()
    monkeypatch.setenv("PATH", os.pathsep.join([project_python, os.environ["PATH"], str(folder)]))
    return folder


@pytest.fixture
def sandbox(tools):
    if BWRAP:
        (tools / "bwrap").symlink_to(BWRAP)
    if lacking := find_sandbox()[1]:
        pytest.skip(lacking)


@pytest.fixture
def node(tools):
    if not all(TOOLCHAINS.values()):
        pytest.skip("Node, npm and make are not all installed")
    for name, path in (TOOLCHAINS | {"sh": "/bin/sh"}).items():
        (tools / name).symlink_to(path)


@pytest.fixture(scope="session")
def postgres():
    if not fleet.PG_CTL:
        pytest.skip("PostgreSQL is not installed")
    with fleet.postgres() as running:
        yield running


def new_database(server, monkeypatch):
    import psycopg

    with psycopg.connect(f"{server.url}/postgres", autocommit=True) as db:
        db.execute(f"CREATE DATABASE {(name := f'test_{secrets.token_hex(4)}')}")
    monkeypatch.setenv("REBUT_JOURNAL_URL", f"{server.url}/{name}")


@pytest.fixture(params=["sqlite", "postgres"])
def backend(request, monkeypatch):
    if request.param == "postgres":
        new_database(request.getfixturevalue("postgres"), monkeypatch)
    return request.param


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
