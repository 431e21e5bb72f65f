"""What a three-agent debate costs in calls, time and tokens, against a loopback server of fixed latency.

Run it with `make bench`. It exits 1 if a target is missed.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from measuring import Call, jotter, model_server, report, token_counter

LATENCY = 4.0
REPEATS = 3
MODEL_LIBRARIES = {"pydantic_ai", "openai", "anthropic", "google", "xllamacpp", "huggingface_hub", "genai_prices"}
DEBATE = ["debate", "Where should Jotter store its notes?", "--option", "SQLite", "--option", "PostgreSQL"]


def rebut(project: Path, *arguments: str, python: tuple[str, ...] = ()) -> tuple[float, str]:
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, *python, "-m", "rebut", *arguments],
        cwd=project,
        env={"PATH": os.environ["PATH"], "HOME": str(project.parent), "REBUT_CONFIG_DIR": str(project.parent)},
        capture_output=True,
        text=True,
        check=True,
    )
    return time.monotonic() - began, done.stderr


def debate(project: Path) -> tuple[float, float, list[Call]]:
    """Wall time, the time until the first request arrived, and the requests."""
    with model_server(LATENCY) as server:
        began = time.monotonic()
        wall, _ = rebut(project, *DEBATE, "--topic", "performance", "--model", server.seat)
    return wall, server.calls[0].at - began, server.calls


def own_text(call: Call) -> str:
    """Everything but what stands in a fence: the project, the question and other agents' words."""
    prompt = "\n".join(message["content"] for message in call.body["messages"])
    instructions = re.sub(r"^(`{3,}).*?\n\1$", "", prompt, flags=re.DOTALL | re.MULTILINE)
    schemas = [call.schema, *(tool["function"] for tool in call.body.get("tools", []))]
    return instructions + json.dumps(schemas, separators=(",", ":"))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        project = jotter(Path(scratch, "jotter"), in_git=False)
        debate(project)
        runs = [debate(project) for _ in range(REPEATS)]
        listings = {name: rebut(project, name, python=("-X", "importtime"))[1] for name in ("--help", "runs")}
        seconds = {name: min(rebut(project, name)[0] for _ in range(REPEATS)) for name in listings}
    calls = runs[-1][2]
    waves = 1 + sum(later.at - earlier.at > LATENCY / 2 for earlier, later in pairwise(calls))
    wall, start_up = (statistics.median(run[part] for run in runs) for part in (0, 1))
    over = statistics.median(run[0] / (waves * LATENCY + run[1]) - 1 for run in runs)
    tokens = list(map(token_counter(), map(own_text, calls)))
    loaded = MODEL_LIBRARIES & set(re.findall(r"\| +(\w+)", "".join(listings.values())))
    quick = " and ".join(f"{name} ({taken:.2f} s)" for name, taken in seconds.items())
    rows = [
        (len(calls) <= 7, f"calls: {len(calls)} (at most 7)"),
        (waves <= 3, f"waves: {waves} (at most 3)"),
        (
            over <= 0.05,
            f"wall time: {wall:.2f} s, {over:.1%} over {waves} x {LATENCY:g} s + {start_up:.2f} s start-up (5%)",
        ),
        (max(tokens) <= 900, f"own tokens in each call: {tokens} (at most 900)"),
        (
            not loaded,
            f"model libraries loaded by {quick}: {sorted(loaded) or 'none'}",
        ),
    ]
    return report(rows)


if __name__ == "__main__":
    sys.exit(main())
