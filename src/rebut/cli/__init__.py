"""The command: parse, call, print. Commands import the API when they run, which keeps --help quick."""

import io
import sys


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A character that the terminal lacks must not end the run.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    from rebut.cli.app import app

    app(prog_name="rebut")
