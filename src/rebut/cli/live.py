"""Progress on standard error: a live view on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.text import Text

from rebut.cli.report import describe_usage
from rebut.core.results import Progress, Usage
from rebut.text.strings import one_line


class PlainDisplay:
    """Prints a line for each piece of progress, for a log or a pipe."""

    def __init__(self) -> None:
        self.run_id = ""
        self._began = time.monotonic()
        self._last_preparing_line = ""

    def update(self, progress: Progress) -> None:
        self.run_id = progress.run_id
        line = _describe(progress)
        if progress.what == "preparing":
            # A download reports very often, so it gets a line only at each fifth.
            if progress.fraction is not None:
                line += f" {int(progress.fraction * 5) * 20}%"
            if line == self._last_preparing_line:
                return
            self._last_preparing_line = line
        # Nobody may be reading any more, and that must not stop the run.
        with suppress(OSError):
            print(f"[{_time_since(self._began)}] {line}", file=sys.stderr, flush=True)


class LiveDisplay:
    """Redraws the turns that are under way and what has been spent, below a line for each turn that has ended."""

    def __init__(self, console: Console) -> None:
        self.run_id = ""
        self._began = time.monotonic()
        self._console = console
        self._open_turns: dict[str, tuple[str, float]] = {}
        """Each one's line and the time at which it began, by step."""
        self._latest: Progress | None = None
        self._spinner = Spinner("dots" if console.encoding.startswith("utf") else "line")

    def update(self, progress: Progress) -> None:
        self.run_id = progress.run_id
        self._latest = progress
        if progress.what == "speaking":
            self._open_turns[progress.step] = (_describe(progress), time.monotonic())
        elif progress.what != "preparing":
            self._open_turns.pop(progress.step, None)
            self._console.print(Text(_describe(progress), "yellow" if progress.what == "trouble" else "dim"))

    def __rich__(self) -> RenderableType:
        # Rich calls this from a thread of its own, so it works on copies.
        open_turns = list(self._open_turns.values())
        latest = self._latest
        spinner = self._spinner.render(time.monotonic())
        rows: list[RenderableType] = [
            Text.assemble(str(spinner), f" {line}  ", (_time_since(began), "dim")) for line, began in open_turns
        ]
        if latest and latest.what == "preparing":
            rows.append(Text(f"{spinner} {_describe(latest)}"))
            if latest.fraction is not None:
                rows += [ProgressBar(total=1, completed=latest.fraction, width=40), Text()]
        usage = latest.usage if latest else Usage()
        rows.append(Text(f"{_time_since(self._began)}  {describe_usage(usage)}", "cyan"))
        return Group(*rows)


@contextmanager
def progress_display() -> Iterator[PlainDisplay | LiveDisplay]:
    """The display that suits standard error. Its `update` is the API's `on_progress`."""
    console = Console(stderr=True)
    if sys.stderr.isatty() and console.is_interactive:
        display = LiveDisplay(console)
        with Live(display, console=console, transient=True, refresh_per_second=4):
            yield display
    else:
        yield PlainDisplay()


def _time_since(began: float) -> str:
    minutes, seconds = divmod(int(time.monotonic() - began), 60)
    return f"{minutes}:{seconds:02}"


def _describe(progress: Progress) -> str:
    text = one_line(progress.text, 400)
    if progress.what == "started":
        return f"Run {progress.run_id}: {one_line(text, 100)}"
    if progress.what in ("preparing", "noting"):
        return text
    who = progress.step if progress.role in progress.step else f"{progress.step} ({progress.role})"
    if progress.what == "speaking":
        is_shown_its_tests = fnmatchcase(progress.step, "*inspect/*/mend/[0-9]")
        doing = "the reviewer is looking at its tests' output," if is_shown_its_tests else "speaking"
        return f"{who}: {doing} on {text}"
    return f"{who}: {text}"
