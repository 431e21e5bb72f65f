"""Making cases for an evaluation from the repository's own history."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from rebut import config
from rebut.api.options import Root
from rebut.api.teams import require_sandbox
from rebut.core.errors import InputError
from rebut.core.files import state_folder, storing
from rebut.core.results import Progress, Usage
from rebut.engine.project import OpenProject
from rebut.evals.history.commits import GitHistory
from rebut.evals.history.models import HistorySearch
from rebut.evals.history.search import FOLDER, Search
from rebut.process.nesting import refuse_inside_seat
from rebut.process.programs import find_program
from rebut.repo.git import Git
from rebut.repo.project import find_root
from rebut.repo.snapshots.sources import Sources
from rebut.repo.trees import Repository
from rebut.repo.worktree import remove_work_folders


async def search_history(
    *,
    limit: int | None = None,
    commits: int | None = None,
    deadline: float | None = None,
    allow_unsandboxed: bool = False,
    root: Root = None,
    trust_project: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> HistorySearch:
    """Saves bugs from the repository's history as cases for `evaluate`. It calls no model.

    It stops at `limit` bugs (20), at the end of the newest `commits` (1,000), or after `deadline` seconds (1,800).
    The next search goes on from there.
    """
    refuse_inside_seat()
    for flag, value in {"--limit": limit, "--commits": commits, "--deadline": deadline}.items():
        if value is not None and not 1 <= value <= 1_000_000:
            raise InputError(f"{flag} must be from 1 to 1,000,000.")
    folder = find_root(root)
    await asyncio.to_thread(_require_history, folder)
    settings = config.load_settings(folder, trust_project=trust_project, runs_commands=True)
    if not allow_unsandboxed:
        await asyncio.to_thread(require_sandbox)

    def say(text: str, is_result: bool) -> None:
        if on_progress:
            on_progress(Progress(run_id="", what="noting" if is_result else "preparing", text=text, usage=Usage()))

    run_id = f"history-{secrets.token_hex(4)}"
    with _only_search(folder):
        try:
            with closing(OpenProject(folder, run_id=run_id, settings=settings, sources=Sources())) as project:
                search = Search(project.commands, unsandboxed=allow_unsandboxed, say=say)
                return await search.run(limit=limit or 20, max_commits=commits or 1000, seconds=deadline or 1800)
        finally:
            remove_work_folders(folder, run_id, finished=True)


def _require_history(folder: Path) -> None:
    if not find_program("git"):
        raise InputError("Searching the history needs git, which is not on the PATH.")
    if not Git(folder).is_repository and not (folder / ".git").exists():
        raise InputError(f"{folder} is not in a git repository, so it has no history to search.")
    GitHistory(Repository(folder)).require_whole()


@contextmanager
def _only_search(folder: Path) -> Iterator[None]:
    """Two searches would each save over what the other found."""
    state_folder(folder)
    with storing(folder / FOLDER):
        (folder / FOLDER).mkdir(exist_ok=True)
    try:
        lock = FileLock(folder / FOLDER / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError("This history is already being searched.", "Wait for that search, or stop it.") from None
    with lock:
        yield
