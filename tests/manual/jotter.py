"""The example project, on which several pages' samples were made."""

import shutil
from pathlib import Path

from projects import git

EXAMPLE = Path(__file__).parents[2] / "examples" / "jotter"


def enter_jotter(reader, replies=None):
    """A copy of it becomes the working folder."""
    root = Path.home() / "jotter"
    shutil.copytree(EXAMPLE, root, ignore=shutil.ignore_patterns(".rebut", "docs", "__pycache__"))
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-q", "-m", "Start")
    reader.monkeypatch.chdir(root)
    reader.fixture("sandbox")
    if replies:
        reader.replay(replies)
