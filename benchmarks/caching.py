"""How much of a grounded debate's input a provider's cache cannot serve. `make bench` runs it. A miss exits 1.

It applies Anthropic's documented rules to the requests that its real client sends to a loopback server.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from measuring import CHECKOUT, Call, ModelServer, report, token_counter

import rebut
from scripts import fill

SEAT = "anthropic:claude-sonnet-5-5"
LATENCY = 0.5
QUESTION = "Should the journal sync every event to disk, or commit the events of a wave together?"
# Replies of the length that the prompts ask for, since later calls are shown them.
WORDS = {"rationale": 200, "deciding_factor": 25, "pros": 50, "cons": 50, "cards": 20}


def answer(call: Call) -> dict[str, object]:
    time.sleep(LATENCY)
    reply = fill(call.schema or call.schema_in_prompt)
    if "recommendation" in reply and "You are the DevOps" in call.text:
        reply["recommendation"] = "Commit together"
    prose = (CHECKOUT / "docs" / "runs.md").read_text("utf-8").split()
    filler = {name: json.dumps(" ".join(prose[: WORDS.get(name, 2)]))[1:-1] for name in reply}
    return {name: json.loads(json.dumps(value).replace("Some words.", filler[name])) for name, value in reply.items()}


def halves(call: Call) -> tuple[str, str]:
    """The request up to its cache mark, and after it. Tools and schema come before the text."""
    blocks = [block for message in call.body["messages"] for block in message["content"]]
    before = json.dumps([call.body.get("tools"), call.schema, call.body["system"]])
    if not (marked := max((at for at, block in enumerate(blocks, 1) if "cache_control" in block), default=0)):
        return "", before + "".join(block["text"] for block in blocks)
    return before + "".join(each["text"] for each in blocks[:marked]), "".join(e["text"] for e in blocks[marked:])


def uncached_and_largest(project: Path, settings: str) -> tuple[int, int]:
    (project / "rebut.toml").write_text(f'[seats."{SEAT}"]\n{settings}\n')
    with ModelServer() as server:
        server.answer = answer
        os.environ |= {"ANTHROPIC_API_KEY": "none", "ANTHROPIC_BASE_URL": server.url}
        options = ["Sync each", "Commit together"]
        rebut.blocking(rebut.debate(QUESTION, options=options, topic="performance", models=[SEAT], root=project))
    assert len(server.calls) == 7
    tokens, uncached, largest = token_counter(), 0, 0
    for call in server.calls:
        start, rest = halves(call)
        is_served = any(halves(other)[0] == start and other.at + LATENCY <= call.at for other in server.calls)
        uncached += tokens(rest) + tokens(start) * (not is_served)
        largest = max(largest, tokens(start) + tokens(rest))
    return uncached, largest


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REBUT_CONFIG_DIR"] = scratch
        copy = shutil.copytree(CHECKOUT / "src", Path(scratch, "project"))
        (usual, usual_largest), (cached, largest) = (uncached_and_largest(copy, s) for s in ("", "cache = true"))
    print(f"by default: {usual:,} tokens, {usual / usual_largest:.1f} times the largest prompt of {usual_largest:,}")
    said = f"with cache = true: {cached:,} tokens, {cached / largest:.1f} times the largest prompt of {largest:,} (3)"
    sys.exit(report([(cached <= 3 * largest, said)]))
