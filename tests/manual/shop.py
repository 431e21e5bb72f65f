"""The small project on which the samples of reviews, teams and workflows were made."""

from pathlib import Path

from crews import commit
from projects import git

FILES = {
    ".gitignore": "__pycache__/\n",
    "till.py": 'def total(prices):\n    """The price of a basket, in cents."""\n    return sum(prices)\n',
    "test_till.py": "from till import total\n\n\ndef test_total():\n    assert total([100, 250]) == 350\n",
}


def enter_shop(reader, replies):
    """It becomes the working folder."""
    root = Path.home() / "shop"
    root.mkdir()
    git(root, "init", "-q", "-b", "main")
    commit(root, FILES, "Start")
    reader.monkeypatch.chdir(root)
    reader.fixture("sandbox")
    reader.replay(replies)
    return root
