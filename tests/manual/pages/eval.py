import json
from pathlib import Path

from crews import commit
from projects import git, write
from shop_history import CHANGE, LABEL, Shop

from manual.shop import FILES


def shop_with_a_history():
    shop = Shop(Path.home() / "old-shop")
    shop.edit("Add labels", new=LABEL, test='till.label("tea") == "* tea"')
    shop.edit("Tidy the total", "sum(prices)", "sum(set(prices))")
    shop.edit("Give change", new=CHANGE)
    shop.edit("Count each item", "sum(set(prices))", "sum(prices)", test="till.total([5, 5]) == 10")
    shop.fix_change()
    return shop.root


def set_up(reader):
    root = Path.home() / "shop"
    root.mkdir()
    git(root, "init", "-q", "-b", "main")
    till = FILES["till.py"]
    buggy = till.replace("sum(prices)", "sum(prices[-2:])")
    new_test = "\n\ndef test_first_price():\n    assert total([1, 2, 3]) == 6\n"
    hashes = []
    for message, files in {
        "Start": FILES,
        "Tidy the sum": {"till.py": buggy},
        "Add up every price": {"till.py": till, "test_till.py": FILES["test_till.py"] + new_test},
        "Count the prices": {"till.py": till + "\n\ndef count(prices):\n    return len(prices)\n"},
    }.items():
        commit(root, files, message)
        hashes.append(git(root, "rev-parse", "HEAD").strip())
    start, tidy, fix, count = hashes
    bug = {"fix": fix, "test_files": ["test_till.py"], "tests": ["test_till.py::test_first_price"]}
    cases = [
        {"kind": "commit", "id": "tidy-sum", "commit": tidy, "base": start, "bug": bug},
        {"kind": "commit", "id": "count", "commit": count, "base": fix},
    ]
    write(root, {"cases.jsonl": "\n".join(map(json.dumps, cases))})
    reader.monkeypatch.chdir(shop_with_a_history())
    reader.before["rebut eval cases.jsonl"] = lambda: reader.monkeypatch.chdir(root)
    reader.fixture("sandbox")
