"""Installs Rebut as users do, from a wheel and from a git URL, and runs a debate outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def main(seat: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        venv.create(scratch / "venv", with_pip=True)
        programs = scratch / "venv" / ("Scripts" if os.name == "nt" else "bin")
        pip = [str(programs / "python"), "-m", "pip", "--quiet"]
        subprocess.run([*pip, "wheel", "--no-deps", "-w", scratch, CHECKOUT], check=True)
        sources = {
            "a wheel": ["-c", str(CHECKOUT / "requirements.txt"), str(next(scratch.glob("rebut-*.whl")))],
            "a git URL": ["--no-deps", "--force-reinstall", f"git+{CHECKOUT.as_uri()}"],
        }
        for name, source in sources.items():
            subprocess.run([*pip, "install", *source], check=True)
            project = scratch / name
            shutil.copytree(CHECKOUT / "examples" / "jotter", project, ignore=shutil.ignore_patterns(".rebut"))
            print(f"From {name}: {debate(programs / 'rebut', project, seat)}", flush=True)


def debate(rebut: Path, project: Path, seat: str) -> str:
    question = ["Where should Jotter store its notes?", "--option", "SQLite", "--option", "PostgreSQL"]
    done = subprocess.run(
        [rebut, "debate", *question, "--topic", "performance", "--model", seat, "--yes", "--json"],
        cwd=project,
        env=os.environ | {"REBUT_CONFIG_DIR": str(project / "no-user-settings")},
        capture_output=True,
        text=True,
    )
    if done.returncode or not list(project.glob("docs/decisions/0001-*.md")):
        sys.exit(f"The debate ended with {done.returncode} and no record:\n{done.stderr}{done.stdout}")
    return json.loads(done.stdout)["headline"]


if __name__ == "__main__":
    main(sys.argv[1])
