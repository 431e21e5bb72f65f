"""How `rebut.search` slows as the journal grows. Run it with `make bench`. It exits 1 if the target is missed."""

import asyncio
import os
import random
import statistics
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

import rebut
from rebut.journal.store import Journal

SIZES = (10_000, 100_000)
REPEATS = 50
WANTED = 20
WORDS = [f"word{n}" for n in range(20_000)]
# Zipf's law: a few words are in nearly every entry.
FREQUENCIES = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
QUERIES = {
    "a rare word": {"query": "sharding"},
    "a rare and a common word": {"query": "sharding word1"},
    "a tag": {"tags": ["storage"]},
    "an issue": {"issue": 1},
    "a type and a word": {"query": "sharding", "types": ["decision"]},
}


def entries(size: int) -> list[rebut.Entry]:
    """The same number of them is wanted at every size, spread evenly."""
    chance, made = random.Random(1), []
    for number in range(size):
        text = " ".join(chance.choices(WORDS, cum_weights=FREQUENCIES, k=60))
        fields = {"type": "note", "text": text, "tags": [f"tag{number % 50}"], "issue": 2 + number % 500}
        if number % (size // WANTED) == 0:
            fields = {"type": "decision", "text": f"{text} word1 sharding", "tags": ["storage"], "issue": 1}
        made.append(rebut.Entry(title=text[:60], created="2026-01-01", **fields))
    return made


async def milliseconds(root: Path, query: dict) -> float:
    began = time.perf_counter()
    found = await rebut.search(**query, root=root)
    taken = time.perf_counter() - began
    assert len(found) == WANTED
    return taken * 1000


async def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REBUT_CONFIG_DIR"] = scratch
        roots = [Path(scratch, str(size)) for size in SIZES]
        for root, size in zip(roots, SIZES, strict=True):
            async with Journal(root) as journal:
                await journal.add(*entries(size))
        ratios = []
        for name, query in QUERIES.items():
            rounds = [[await milliseconds(root, query) for root in roots] for _ in range(REPEATS)]
            few, many = map(statistics.median, zip(*rounds, strict=True))
            ratios.append(many / few)
            verdict = "met   " if ratios[-1] <= 3 else "MISSED"
            print(f"{verdict} search by {name}: {few:.1f} ms, then {many:.1f} ms: {ratios[-1]:.2f} times (at most 3)")
    return int(max(ratios) > 3)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
