"""Follows a page as its reader would: saves its files, types its commands and compares what they print."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from projects import write
from typer.testing import CliRunner

from manual.replay import Replay
from manual.samples import File, mismatch
from rebut.cli.app import app

GIT_CONFIG = "[user]\nname = You\nemail = you@example.com\n[maintenance]\nauto = false\n"


class Reader:
    def __init__(self, request):
        self.fixture = request.getfixturevalue
        self.monkeypatch = self.fixture("monkeypatch")
        self.server = self.fixture("server")
        self.before = {}
        """By the start of a command, a function that does what the page tells the reader to do first. It runs once."""
        self.command = ""
        self.status = 0
        self.ids = {}
        """By an id in the page, the one that was printed in its place."""
        self.monkeypatch.setenv("REBUT_MODELS", self.server.seat)
        # Other tests save time by undoing no hunk, which changes what a stamp says.
        self.monkeypatch.delenv("REBUT_UNDO_SECONDS")
        write(Path.home(), {".gitconfig": GIT_CONFIG})

    def replay(self, page):
        """Seats the model whose replies are in `replies/PAGE.json`."""
        seat = f"compat:relay@{self.server.url}/v1"
        self.server.pages["/v1/models"] = {"data": [{"id": "relay", "context_length": 200_000}]}
        self.monkeypatch.setenv("REBUT_MODELS", seat)
        Replay(page, self)
        return seat

    def follow(self, steps):
        """Gives what differs from the page. It also prints all that was printed, to copy samples from."""
        faults = []
        for step in steps:
            if isinstance(step, File):
                write(Path.cwd(), {step.path: step.text})
                continue
            printed = self.type(step.command)
            print(f"$ {step.command}\n{printed}", end="")
            self._learn_ids(step.output, printed)
            if fault := mismatch(step.output, printed):
                faults.append(f"$ {step.command}\n{fault}")
            elif self.status and step.output.strip() in ("", "..."):
                faults.append(f"$ {step.command}\nIt exits with {self.status}, and the page shows nothing of that.")
        return faults + [f"No command starts with {start!r}." for start in self.before]

    def type(self, command):
        """Gives both streams, as a terminal would show them to a user whose home is /home/you."""
        for start in [start for start in self.before if command.startswith(start)]:
            self.before.pop(start)()
        self.command = re.sub(r"\s+# .*", "", command)
        line = re.sub(r"\b[0-9a-f]{8}\b", lambda found: self.ids.get(found[0], found[0]), self.command)
        self.status, printed = self._run(line)
        for folder in (Path.home(), Path.home().parent):
            printed = printed.replace(str(folder), "/home/you")
        return printed

    def _run(self, line):
        program, *words = shlex.split(line)
        if line == "echo $?":
            return 0, f"{self.status}\n"
        if program == "cd":
            self.monkeypatch.chdir(Path(words[0]).expanduser())
            return 0, ""
        if program == "export":
            self.monkeypatch.setenv(*words[0].split("=", 1))
            return 0, ""
        if program == "rebut":
            return _run_rebut(words)
        return _run_in_shell(line)

    def _learn_ids(self, shown, printed):
        """So that a later command can name a run by the id that the page shows."""
        in_page, in_output = (re.findall(r"\bRun ([0-9a-f]{8})\b", text) for text in (shown, printed))
        self.ids |= dict(zip(reversed(in_page), reversed(in_output), strict=False))


def _run_rebut(words):
    """In this process, which saves a second. So of the shell's syntax there is only a last `> FILE` or `| COMMAND`."""
    end = next((place for place, word in enumerate(words) if word in (">", "|")), len(words))
    done = CliRunner().invoke(app, words[:end], prog_name="rebut", catch_exceptions=False)
    if end == len(words):
        return done.exit_code, done.output
    if words[end] == ">":
        Path(words[end + 1]).write_text(done.stdout, "utf-8")
        return done.exit_code, done.stderr
    status, printed = _run_in_shell(shlex.join(words[end + 1 :]), stdin=done.stdout)
    return status, done.stderr + printed


def _run_in_shell(line, stdin=""):
    environment = os.environ | {"PATH": os.environ["PATH"] + os.pathsep + os.defpath}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(line, shell=True, input=stdin, text=True, env=environment, **pipes)
    return done.returncode, done.stdout
