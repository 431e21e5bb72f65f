"""What a three-agent debate costs in calls, time and tokens, against a loopback server of fixed latency.

Run it with `make bench`. It exits 1 if a target is missed.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

CHECKOUT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(CHECKOUT / "tests"))

from servers import Call, ModelServer, by_schema  # noqa: E402

LATENCY = 4.0
REPEATS = 3
# Its vocabulary is smaller than the providers', so it counts more tokens than they would.
TOKENIZER = "HuggingFaceTB/SmolLM2-360M-Instruct"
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
    with ModelServer() as server:
        server.answer = lambda call: time.sleep(LATENCY) or by_schema(call)
        began = time.monotonic()
        wall, _ = rebut(project, *DEBATE, "--topic", "performance", "--model", server.seat)
    return wall, server.calls[0].at - began, server.calls


def own_tokens(call: Call, tokenizer: Tokenizer) -> int:
    """Everything but what stands in a fence: the project, the question and other agents' words."""
    prompt = "\n".join(message["content"] for message in call.body["messages"])
    instructions = re.sub(r"^(`{3,}).*?\n\1$", "", prompt, flags=re.DOTALL | re.MULTILINE)
    schemas = [call.schema, *(tool["function"] for tool in call.body.get("tools", []))]
    return len(tokenizer.compile().encode(instructions + json.dumps(schemas, separators=(",", ":"))).ids)


def main() -> int:
    tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json"))
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "jotter")
        shutil.copytree(CHECKOUT / "examples" / "jotter", project, ignore=shutil.ignore_patterns(".rebut"))
        debate(project)
        runs = [debate(project) for _ in range(REPEATS)]
        listings = {name: rebut(project, name, python=("-X", "importtime"))[1] for name in ("--help", "runs")}
        seconds = {name: min(rebut(project, name)[0] for _ in range(REPEATS)) for name in listings}
    calls = runs[-1][2]
    waves = 1 + sum(later.at - earlier.at > LATENCY / 2 for earlier, later in pairwise(calls))
    wall, start_up = (statistics.median(run[part] for run in runs) for part in (0, 1))
    over = statistics.median(run[0] / (waves * LATENCY + run[1]) - 1 for run in runs)
    tokens = [own_tokens(call, tokenizer) for call in calls]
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
    for met, text in rows:
        print("met   " if met else "MISSED", text)
    return int(not all(met for met, _ in rows))


if __name__ == "__main__":
    sys.exit(main())
