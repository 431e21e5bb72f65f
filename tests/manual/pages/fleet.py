from contextlib import ExitStack
from pathlib import Path

import fleet
import pytest
from conftest import new_database
from projects import git

from manual.jotter import enter_jotter


def set_up(reader):
    if not fleet.TEMPORAL:
        pytest.skip("Temporal's command is not installed")
    enter_jotter(reader)
    git(Path.home(), "clone", "-q", "--bare", "jotter", "origin.git")
    git(Path.cwd(), "remote", "add", "origin", Path.home() / "origin.git")
    new_database(reader.fixture("postgres"), reader.monkeypatch)
    servers = ExitStack()
    reader.fixture("request").addfinalizer(servers.close)
    reader.monkeypatch.setenv("REBUT_FLEET_ADDRESS", servers.enter_context(fleet.temporal()))
