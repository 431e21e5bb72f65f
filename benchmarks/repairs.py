"""How many of HumanEvalPack's bugs a team repairs: python benchmarks/repairs.py FILE.jsonl SEAT [COUNT]"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rebut

CHECK = f"{sys.executable} test_solution.py"


def repair(case: dict[str, str], seat: str, root: Path) -> bool:
    (root / "solution.py").write_text(case["prompt"].lstrip() + case["buggy_solution"])
    (root / "test_solution.py").write_text(f"from solution import *\n{case['test']}\n")
    (root / "rebut.toml").write_text(f"[checks.test]\ncommand = {json.dumps(CHECK)}\ntimeout = 20\n")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    began, task = time.monotonic(), f"Fix the bug in `{case['entry_point']}`."
    result = rebut.blocking(rebut.team(task, models=[seat], root=root, trust_project=True))
    stamp = result.outcome and result.outcome.stamp
    if stamp:
        rebut.blocking(rebut.apply(result.run_id, root=root))
        # The test is written again, so that only a repair counts.
        (root / "test_solution.py").write_text(f"from solution import *\n{case['test']}\n")
    passes = bool(stamp) and not subprocess.run([sys.executable, "test_solution.py"], cwd=root).returncode
    print(
        f"{case['task_id']}: {stamp or result.status}, {result.usage.calls} calls, {time.monotonic() - began:.0f} s",
        flush=True,
    )
    return passes


if __name__ == "__main__":
    cases = [json.loads(line) for line in Path(sys.argv[1]).read_text("utf-8").splitlines()]
    repaired = 0
    for each in (chosen := cases[: int(sys.argv[3]) if sys.argv[3:] else 10]):
        with tempfile.TemporaryDirectory() as folder:
            repaired += repair(each, sys.argv[2], Path(folder).resolve())
    print(f"Repaired {repaired} of {len(chosen)}.")
