"""The embedded model: fetching it from a loopback hub, and a real debate on the 360M model."""

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from projects import eventually, run, run_json, spawn, write
from servers import LoopbackServer, QuietHandler

from rebut.seats.embedded.models import DEFAULT, FALLBACK
from scripts import DEBATE

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CACHE = Path(__file__).parent.parent / ".tools" / "cache"
WEIGHTS = b"GGUF" * 3_000_000

OBTAIN = """
import json
from rebut.seats.embedded.models import obtain
seen = []
model = obtain("", lambda *news: seen.append(news))
print(json.dumps([model.name, model.path.name, model.notice, seen]))
"""


class Hub(QuietHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        digest = hashlib.sha256(WEIGHTS).hexdigest()
        if self.server.has not in self.path:
            self.send(403, {"error": "Not available"})
        elif "/tree/" in self.path:
            names = ["m-F16.gguf", "mmproj-Q4_K_M.gguf", "m-Q4_K_M.gguf"]
            self.send(200, [{"type": "file", "path": name, "size": len(WEIGHTS), "oid": digest[:40]} for name in names])
        else:
            self.send(200, WEIGHTS, {"ETag": f'"{digest}"', "X-Repo-Commit": digest[:40]})

    do_HEAD = do_GET


@pytest.mark.parametrize("available", [DEFAULT, FALLBACK])
def test_the_default_or_its_fallback_is_downloaded_once_with_progress(available):
    with LoopbackServer(Hub) as hub:
        hub.has, hub.paths = available, []
        env = os.environ | {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
        name, file, notice, seen = json.loads(subprocess.check_output([sys.executable, "-c", OBTAIN], env=env))
        hub.paths.clear()
        again = json.loads(subprocess.check_output([sys.executable, "-c", OBTAIN], env=env))

    assert (name, file, bool(notice)) == (available, "m-Q4_K_M.gguf", available == FALLBACK)
    assert seen[-1] == [f"Downloading {available} (0.0 GB, once)", 1]
    assert (again, hub.paths) == ([name, file, notice, []], [])


def test_with_no_hub_the_run_waits_and_names_the_remedy(folder):
    assert "local:PATH" in run_json(*DEBATE, code=3)["headline"]


def test_a_file_that_is_no_model(folder):
    write(folder, {"bad.gguf": "Not a model."})

    done = run("doctor", "--model", "local:bad.gguf")

    assert done.returncode == 1 and "did not start" in done.out


@pytest.fixture
def real_model(monkeypatch):
    if not (CACHE / "models" / f"{MODEL.replace('/', '--')}.txt").exists():
        pytest.skip("the test model has not been fetched: run `make test-model`")
    monkeypatch.setenv("REBUT_CACHE_DIR", str(CACHE))
    return f"local:{MODEL}"


@pytest.mark.embedded
def test_a_real_model_writes_a_decision_that_follows_from_its_scores(folder, real_model):
    asked = [*DEBATE, "--constraint", "The shop must not need another server."]
    result = run_json(*asked, "--model", real_model, "--yes", "--timeout", "900", "--deadline", "3600")

    outcome = result["outcome"]
    best = {score["recommendation"]: score["total"] for score in reversed(outcome["scores"])}
    assert max(best.values()) - best[outcome["decision"]] < 5
    assert len(outcome["arguments"]) >= 2 and result["usage"]["output_tokens"] > 100
    assert all(len(argument["rationale"].split()) >= 5 for argument in outcome["arguments"])
    assert MODEL in (folder / result["artifacts"][0]).read_text("utf-8")


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and not re.search(r"State:\s+Z", status.read_text())


@pytest.mark.embedded
@pytest.mark.skipif(sys.platform != "linux", reason="finds the model's process through /proc")
@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_the_model_stops_with_its_run(folder, real_model, stop):
    process = spawn(*DEBATE, "--model", real_model)
    assert any("speaking" in line for line in process.stderr)
    (child,) = "".join(each.read_text() for each in Path(f"/proc/{process.pid}/task").glob("*/children")).split()

    getattr(process, stop)()
    process.communicate()

    assert eventually(lambda: not is_running(child))
