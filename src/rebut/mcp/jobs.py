"""Runs that go on between calls. If the server dies they are in the journal, and the next poll resumes them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from rebut.api import control, fixes, questions
from rebut.core.errors import InputError
from rebut.core.results import FINISHED, Progress, Result

# How long one tool call waits for a run.
WAIT_SECONDS = 30.0
_POLL_SECONDS = 0.5

# One of the API's functions, with every argument bound except `on_progress`.
ApiCall = Callable[..., Awaitable[Result[Any]]]
Job = asyncio.Future[Result[Any]]


class Jobs:
    """The tasks in which this server carries out runs, by project and run id."""

    def __init__(self) -> None:
        self._jobs: dict[tuple[Path, str], Job] = {}
        self._closing = False

    async def start(self, root: Path, call: ApiCall) -> Result[Any]:
        """Makes the call in the background, and follows its run."""
        deadline = time.monotonic() + WAIT_SECONDS
        run_id: asyncio.Future[str] = asyncio.get_running_loop().create_future()

        def note_run_id(progress: Progress) -> None:
            # The call returns only when its run stops, so the id is taken from its first progress.
            if not run_id.done():
                self._jobs[root, progress.run_id] = job
                run_id.set_result(progress.run_id)

        job: Job = asyncio.ensure_future(call(on_progress=note_run_id))
        either: list[asyncio.Future[Any]] = [job, run_id]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            job.cancel()
            raise
        if not run_id.done():
            # No run began: it was a dry run, or its input was bad.
            return job.result()
        return await self.follow(root, run_id.result(), deadline=deadline)

    async def resume(self, root: Path, run_id: str, options: dict[str, Any]) -> Result[Any]:
        """Resumes a run in the background with new seats or limits, and follows it."""
        job = self._jobs.get((root, run_id))
        if job and not job.done():
            raise InputError(
                f"Run {run_id} is running, so its seats and limits cannot change.", "Poll with no options."
            )
        return await self.start(root, partial(control.resume, run_id, root=root, **options))

    async def follow(self, root: Path, run_id: str, *, deadline: float | None = None) -> Result[Any]:
        """Keeps the run moving. Returns its result when it stops, has turns for the host, or passes `deadline`."""
        if deadline is None:
            deadline = time.monotonic() + WAIT_SECONDS
        key = (root, run_id)
        earlier_turns: list[str] = []
        while True:
            if key in self._jobs and self._jobs[key].done():
                self._jobs.pop(key).result()  # This raises whatever the job raised.
            result, is_stalled = await questions.poll_run(run_id, root=root)
            is_finished_review = result.kind == "review" and result.status in FINISHED
            if is_finished_review and (team_id := await fixes.team_started_by(run_id, root=root)):
                if key in self._jobs:
                    self._jobs[root, team_id] = self._jobs.pop(key)
                return await self.follow(root, team_id, deadline=deadline)
            # A review's job that outlasts its run is about to start the team that fixes the findings.
            is_between_runs = is_finished_review and key in self._jobs
            if not is_stalled and result.status != "running" and not is_between_runs:
                return result
            if is_stalled and key not in self._jobs and not self._closing:
                self._jobs[key] = asyncio.ensure_future(control.resume_unless_running(run_id, root=root))

            # While other seats work, the host's turns are handed out together, once no more are being added.
            turns = [] if is_stalled else [pending.step for pending in result.pending]
            if (turns and turns == earlier_turns) or time.monotonic() > deadline:
                return result.model_copy(update={"status": "running", "headline": "Running"})
            earlier_turns = turns

            if key in self._jobs:
                await asyncio.wait([self._jobs[key]], timeout=_POLL_SECONDS)
            else:
                await asyncio.sleep(_POLL_SECONDS)

    async def close(self) -> None:
        """Stops every job. Each run records that it was interrupted, and stops its seats."""
        # A second cancellation would cut that short.
        if not self._closing:
            for job in self._jobs.values():
                job.cancel()
        self._closing = True
        await asyncio.gather(*self._jobs.values(), return_exceptions=True)
