"""`rebut eval --history`."""

import asyncio
import sys
from typing import TYPE_CHECKING

from rebut.cli.command import print_json
from rebut.cli.flags import ResumeFlags
from rebut.text.strings import counted

if TYPE_CHECKING:
    from rebut.evals.history.models import HistorySearch

_KINDS = {"regression": "bug: a regression", "new_code": "bug: in new code", "control": "no known bug"}
_EXIT_INCONCLUSIVE = 4


def search(
    flags: ResumeFlags, *, limit: int | None, commits: int | None, allow_unsandboxed: bool, trust_project: bool
) -> int:
    """Returns the exit code."""
    from rebut.api.history_cases import search_history
    from rebut.cli.live import progress_display

    try:
        with progress_display() as display:
            searching = search_history(
                limit=limit,
                commits=commits,
                deadline=flags.deadline,
                allow_unsandboxed=allow_unsandboxed,
                trust_project=trust_project,
                on_progress=display.update,
            )
            found = asyncio.run(searching)
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise
    if flags.as_json:
        print_json(**dict(found))
    else:
        _print_search(found)
    return 0 if found.cases else _EXIT_INCONCLUSIVE


def _print_search(found: "HistorySearch") -> None:
    from rebut.cli.output import print_line, print_table

    print_line(f"Read {counted(found.commits, 'commit')}. {found.candidates:,} changed both source and a test.")
    print_line(f"Tried {found.tried:,}, and dropped {sum(found.dropped.values()):,}{':' if found.dropped else '.'}")
    for reason, count in found.dropped.items():
        print_line(f"{count:>5}  {reason}")
    if found.stopped_by == "limit":
        print_line("To try the rest, raise --limit.")
    if found.stopped_by == "deadline":
        print_line("The time ran out. The same command goes on from here.", "yellow")
    print_line()
    if not found.cases:
        print_line("Found no case. One takes a commit that fixes a bug and adds a test of it.", "bold")
        return
    rows = [(case.id, _KINDS[case.kind], f"{case.changed_lines:,}") for case in found.cases]
    print_table(["Case", "Has", "Changed lines"], rows, numbers_from=2)
    controls = sum(case.kind == "control" for case in found.cases)
    print_line()
    print_line(f"Saved {counted(len(found.cases) - controls, 'bug')} and {counted(controls, 'control')}.", "bold")
    print_line(f"Next: rebut eval {found.path}")
