"""Installs Rebut as users do, from a wheel, from a git URL and in a CI job, and uses it outside the checkout.

`make install-check` runs this, with tests/ on the path and the embedded model's seat as its argument.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

from servers import ModelServer

CHECKOUT = Path(__file__).resolve().parent.parent


def main(embedded_seat: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        venv.create(scratch / "venv")
        programs = scratch / "venv" / ("Scripts" if os.name == "nt" else "bin")
        pip = [sys.executable, "-m", "pip", "--python", programs / "python", "--quiet"]

        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", scratch, CHECKOUT], check=True)
        (wheel,) = scratch.glob("rebut-*.whl")
        check_has_every_file(wheel)
        install_with_dependencies(wheel, programs / "python", pip)
        print(f"From a wheel: {debate(programs / 'rebut', scratch / 'from-wheel')}", flush=True)
        # The embedded model has dependencies of its own, which one reply is enough to load.
        print(run_rebut([programs / "rebut", "doctor", "--model", embedded_seat], scratch / "from-wheel"), flush=True)

        subprocess.run([*pip, "install", "--no-deps", "--force-reinstall", f"git+{CHECKOUT.as_uri()}"], check=True)
        print(f"From a git URL: {debate(programs / 'rebut', scratch / 'from-git')}", flush=True)

        if os.name != "nt":
            print(f"As a CI job does: {debate(install_as_in_ci(scratch / 'job'), scratch / 'from-job')}", flush=True)


def install_as_in_ci(state: Path) -> Path:
    """Runs the step that the action and the GitLab template install Rebut with, and returns the program."""
    variables = {"REBUT_CI_STATE": str(state), "REBUT_CI_CACHE": str(CHECKOUT / ".tools" / "job-cache")}
    subprocess.run(["bash", CHECKOUT / "ci" / "job.sh", "install_rebut"], env=os.environ | variables, check=True)
    return state / "venv" / "bin" / "rebut"


def check_has_every_file(wheel: Path) -> None:
    source = CHECKOUT / "src"
    tracked = subprocess.check_output(["git", "ls-files", "rebut"], cwd=source, text=True).splitlines()
    with zipfile.ZipFile(wheel) as archive:
        packaged = set(archive.namelist())
    missing = [name for name in tracked if name not in packaged and (source / name).exists()]
    if missing:
        sys.exit(f"The wheel lacks {', '.join(missing)}")


def install_with_dependencies(wheel: Path, python: Path, pip: list[str | Path]) -> None:
    """Only those that the wheel declares. uv links them from its cache, where making .venv left them."""
    if uv := os.environ.get("UV"):
        install = [uv, "pip", "install", "--quiet", "--python", python]
    else:
        install = [*pip, "install", "--no-compile"]
    subprocess.run([*install, "--constraint", CHECKOUT / "requirements.txt", wheel], check=True)


def debate(rebut: Path, project: Path) -> str:
    """Runs a debate in a copy of the example, with a loopback server as the model, and returns its headline."""
    shutil.copytree(CHECKOUT / "examples" / "jotter", project, ignore=shutil.ignore_patterns(".rebut"))
    question = ["Where should Jotter store its notes?", "--option", "SQLite", "--option", "PostgreSQL"]
    with ModelServer() as server:
        flags = ["--topic", "performance", "--model", server.seat, "--yes", "--json"]
        printed = run_rebut([rebut, "debate", *question, *flags], project)
    if not list(project.glob("docs/decisions/0001-*.md")):
        sys.exit(f"The debate wrote no record:\n{printed}")
    return json.loads(printed)["headline"]


def run_rebut(command: list[str | Path], project: Path) -> str:
    """Returns what the command prints, and ends the check if it fails."""
    variables = os.environ | {"REBUT_CONFIG_DIR": str(project / "no-user-settings"), "PYTHONPATH": ""}
    done = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"rebut {command[1]} ended with {done.returncode}:\n{done.stderr}{done.stdout}")
    return done.stdout.strip()


if __name__ == "__main__":
    main(sys.argv[1])
