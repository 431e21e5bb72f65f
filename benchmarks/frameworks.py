"""The same seven calls in Rebut and in three frameworks. `make rivals` runs it. A missed target exits 1."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import debates, jotter, model_server, report

REPEATS = 3
FURTHER = 40
ROWS = ["rebut", "rebut in git", "langgraph", "autogen", "crewai", "http"]


def main(scratch: Path, rows: list[str]) -> int:
    projects = {row: jotter(scratch / row, in_git="git" in row) for row in rows}
    cold, further, memory = ({row: [] for row in rows} for _ in range(3))
    with model_server() as server:
        # The first round compiles each program's modules, and is not counted.
        for row in rows:
            debates(row.split()[0], projects[row], server, 1)
        for row in rows * REPEATS:
            one, many = (debates(row.split()[0], projects[row], server, count) for count in (1, 1 + FURTHER))
            cold[row].append(one.cpu)
            further[row].append(1000 * (many.cpu - one.cpu) / FURTHER)
            memory[row].append(one.megabytes)
    measures = {"cold CPU, s": (cold, 1), "each further debate, ms": (further, 1), "peak MB": (memory, 1.2)}
    for row in rows:
        print(f"{row:<13}", "; ".join(f"{name}: {median(each[row]):.3g}" for name, (each, _) in measures.items()))
    ratios = [
        (f"{row}, {name}", median(each[row]) / median(each["langgraph"]), most)
        for row in rows
        for name, (each, most) in measures.items()
        if row.startswith("rebut") and "langgraph" in rows
    ]
    return report([(ratio <= most, f"{name}: {ratio:.2f} times LangGraph's ({most})") for name, ratio, most in ratios])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder).resolve(), sys.argv[1:] or ROWS))
