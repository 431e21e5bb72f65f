"""Two workers against one, at the same concurrency and latency. `make bench` runs it. A missed target exits 1."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(CHECKOUT / "tests"), str(CHECKOUT / "scripts")]

import fleet  # noqa: E402
from projects import git  # noqa: E402
from servers import ModelServer, by_schema  # noqa: E402

import rebut  # noqa: E402

RUNS, CONCURRENCY, LATENCY = 16, 2, 2.0


async def runs_a_minute(workers: int, seat: str, root: Path, origin: Path) -> float:
    command = [
        sys.executable,
        "-m",
        "rebut",
        "worker",
        f"--concurrency={CONCURRENCY}",
        "--allow-seat",
        seat,
        "--allow-repo",
        str(origin),
    ]
    started = [subprocess.Popen(command, stderr=subprocess.PIPE) for _ in range(workers)]

    async def debates(count: int) -> None:
        asking = {"options": ["A", "B"], "topic": "performance", "models": [seat], "root": root, "remote": True}
        results = await asyncio.gather(*(rebut.debate(f"Question {n}?", **asking) for n in range(count)))
        assert all(each.status == "completed" for each in results)

    try:
        for each in started:
            each.stderr.readline()
        # Not timed: each worker warms up.
        await debates(workers * CONCURRENCY)
        began = time.monotonic()
        await debates(RUNS)
        return RUNS * 60 / (time.monotonic() - began)
    finally:
        for each in started:
            each.terminate()
            each.communicate()


def main(scratch: Path) -> int:
    root = Path(
        shutil.copytree(CHECKOUT / "examples/jotter", scratch / "jotter", ignore=shutil.ignore_patterns(".rebut"))
    )
    git(scratch, "init", "-q", "--bare", "origin.git")
    git(root, "init", "-q")
    git(root, "remote", "add", "origin", scratch / "origin.git")
    with fleet.postgres() as database, fleet.temporal() as address, ModelServer() as server:
        server.answer = lambda call: time.sleep(LATENCY) or by_schema(call)
        os.environ |= {
            "REBUT_JOURNAL_URL": f"{database.url}/postgres",
            "REBUT_FLEET_ADDRESS": address,
            "REBUT_CONFIG_DIR": str(scratch),
        }
        one, two = (asyncio.run(runs_a_minute(count, server.seat, root, scratch / "origin.git")) for count in (1, 2))
    print(
        "met   " if two >= 1.8 * one else "MISSED",
        f"runs a minute: {one:.1f} with one worker, {two:.1f} with two: {two / one:.2f} times (1.8)",
    )
    return int(two < 1.8 * one)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder).resolve()))
