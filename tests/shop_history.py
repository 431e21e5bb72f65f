"""A shop whose history has bugs, their fixes, and commits that only look like fixes."""

from pathlib import Path

from crews import commit
from projects import git

START = {
    ".gitignore": "__pycache__/\n",
    "till.py": "RATE = 20\n\n\ndef total(prices):\n    return sum(prices)\n\n\n"
    "def tax(price):\n    return price * RATE // 100\n",
    "test_till.py": "import till\n\n\ndef test_total():\n    assert till.total([100, 250]) == 350\n",
}
CHANGE = "\n\ndef change(paid, price):\n    return price - paid\n"
LABEL = '\n\ndef label(name):\n    return f"* {name}"\n'


class Shop:
    def __init__(self, root: Path):
        self.root = root
        root.mkdir(exist_ok=True)
        git(root, "init", "-q", "-b", "main")
        commit(root, START, "Start")

    def edit(self, message, old="", new="", *, test=""):
        """Commits `new` in place of `old`, or at the end of the source, with a test that asserts `test`."""
        source, tests = ((self.root / name).read_text() for name in ("till.py", "test_till.py"))
        assert old in source
        if test:
            tests += f"\n\ndef test_{tests.count('def ')}():\n    assert {test}\n"
        source = source.replace(old, new) if old else source + new
        commit(self.root, {"till.py": source, "test_till.py": tests}, message)
        return git(self.root, "rev-parse", "HEAD")

    def fix_change(self):
        return self.edit("Pay the right way round", "price - paid", "paid - price", test="till.change(5, 3) == 2")
