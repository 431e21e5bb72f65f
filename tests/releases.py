"""What a release promises, kept for later ones to be tested against: python tests/releases.py NAME"""

import asyncio
import inspect
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import typer
from crews import FIX, TILL, crew, critics, proving, team
from interruption import interrupted_after
from planners import design, designers, plan, planners
from projects import FILES, git, write
from workers import work, workers

import rebut
import rebut.testing
from rebut.cli.app import app
from rebut.mcp.arguments import TOOLS, input_schema
from rebut.testing import ScriptedSeat
from scripts import debate, events, panel, plainly

FOLDER = Path(__file__).resolve().parent / "released"
PROOF = "import till\nassert till.total([5]) == 5\n"
# For each kind of run: its seat, and how it starts.
KINDS = {
    "debate": (panel, lambda seat: debate(seat, yes=True)),
    "design": (designers, design),
    "plan": (planners, plan),
    "team": (crew, team),
    "review": (lambda: critics(proving(PROOF, fix=[FIX])), lambda seat: rebut.review(["till.py"], models=seat)),
    "run": (workers, lambda seat: work("/fix:fast mend the total", seat, yes=True)),
    "eval": (lambda: ScriptedSeat({"*": plainly}), lambda seat: rebut.evaluate(limit=1, models=seat)),
}


def surface():
    """One line for each thing that a program may rely on. A later release may only add lines."""
    lines = list(_commands("rebut", typer.main.get_command(app)))
    for module in (rebut, rebut.testing):
        for name in getattr(module, "__all__", ["ScriptedSeat"]):
            lines += _python(f"{module.__name__}.{name}", getattr(module, name))
    lines += [f"mcp {name} {field}" for name, tool in TOOLS.items() for field in input_schema(tool)["properties"]]
    return sorted(set(lines))


def _commands(path, command):
    yield path
    for each in command.params:
        yield from (f"{path} {flag}" for flag in each.opts + each.secondary_opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{path} {name}", inner)


def _python(name, value):
    yield name
    if inspect.isfunction(value):
        for place, each in enumerate(inspect.signature(value).parameters.values()):
            if each.kind is each.VAR_KEYWORD:
                shared = getattr(each.annotation, "__args__", [None])[0]
                yield from (f"{name}({key}=)" for key in getattr(shared, "__annotations__", []))
            else:
                yield f"{name}({each.name}=)"
                yield from [f"{name}({place}: {each.name})"] * (each.kind is each.POSITIONAL_OR_KEYWORD)
    elif inspect.isclass(value):
        own = [each for each in value.__mro__ if each.__module__.startswith("rebut")]
        members = {key for each in own for key in (*vars(each), *inspect.get_annotations(each))}
        yield from (f"{name}.{key}" for key in members if not key.startswith(("_", "model_")))


async def _fill(root):
    """Each kind is run to its end once, and once cut off halfway."""
    finished, unfinished = [], []
    for seat, start in KINDS.values():
        finished.append(result := await start(seat()))
        assert await interrupted_after(len(await events(root, result.run_id)) // 2, start(seat()))
        unfinished.append((await rebut.show("last")).run_id)
    return {"finished": [each.model_dump(mode="json") for each in finished], "unfinished": unfinished}


def record(name):
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.txt").write_text("\n".join(surface()) + "\n", "utf-8")
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(FOLDER / f"{name}.zip", "w", zipfile.ZIP_LZMA) as kept,
    ):
        os.environ["REBUT_CONFIG_DIR"] = scratch
        write(root := Path(scratch, "shop"), FILES | TILL)
        os.chdir(root)
        git(root, "init", "-q", "-b", "main", "--template=")
        git(root, "add", "-A")
        git(root, "commit", "-q", "-m", "Start")
        kept.writestr("runs.json", json.dumps(asyncio.run(_fill(root))))
        shutil.rmtree(root / ".rebut/work", ignore_errors=True)
        for path in sorted(set(root.rglob("*")) - set(root.glob(".rebut/skills-*"))):
            local = [each for each in (sys.prefix, FOLDER.parents[1], scratch) if path.is_file()]
            assert not any(os.fsencode(each) in path.read_bytes() for each in local), f"{path} names this machine"
            kept.write(path, path.relative_to(scratch))
        os.chdir(FOLDER)


if __name__ == "__main__":
    record(sys.argv[1])
