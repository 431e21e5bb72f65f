"""Runs that go on between calls. If the server dies they are in the journal, and the next poll resumes them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from rebut.api import control
from rebut.core.errors import InputError
from rebut.core.results import Progress, Result

WAIT_SECONDS = 30.0
_LOOK_SECONDS = 0.5

Work = Callable[[Callable[[Progress], None]], Awaitable[Result[Any]]]
Job = asyncio.Future[Result[Any]]


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[tuple[Path, str], Job] = {}
        self._closing = False

    async def start(self, root: Path, work: Work) -> Result[Any]:
        """`work` is given a listener for its progress, which is how the run's id comes to be known."""
        give_up = time.monotonic() + WAIT_SECONDS
        named: asyncio.Future[str] = asyncio.get_running_loop().create_future()

        def listen(progress: Progress) -> None:
            if not named.done():
                self._jobs[root, progress.run_id] = job
                named.set_result(progress.run_id)

        job: Job = asyncio.ensure_future(work(listen))
        either: list[asyncio.Future[Any]] = [job, named]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            job.cancel()
            raise
        return await self.follow(root, named.result(), give_up) if named.done() else job.result()

    async def resume(self, root: Path, run_id: str, options: dict[str, Any]) -> Result[Any]:
        if (job := self._jobs.get((root, run_id))) and not job.done():
            raise InputError(
                f"Run {run_id} is running, so its seats and limits cannot change.", "Poll with no options."
            )
        return await self.start(root, lambda listen: control.resume(run_id, root=root, on_progress=listen, **options))

    async def follow(self, root: Path, run_id: str, give_up: float | None = None) -> Result[Any]:
        """Keeps the run moving, and returns when it needs the host or the time is up."""
        give_up = give_up or time.monotonic() + WAIT_SECONDS
        key, steps_before = (root, run_id), None
        while True:
            if (job := self._jobs.get(key)) and job.done():
                self._jobs.pop(key).result()
            result, stalled = await control.standing(run_id, root=root)
            if stalled and key not in self._jobs and not self._closing:
                self._jobs[key] = asyncio.ensure_future(control.nudge(run_id, root=root))
            elif not stalled and result.status != "running":
                return result
            # While other seats work, a wave's turns are handed out once they have all been asked.
            steps = [each.step for each in result.pending] if not stalled else []
            if (steps and steps == steps_before) or time.monotonic() > give_up:
                return result.model_copy(update={"status": "running", "headline": "Running"})
            steps_before = steps
            await asyncio.wait([self._jobs.get(key) or asyncio.Future()], timeout=_LOOK_SECONDS)

    async def close(self) -> None:
        """Each run records that it was interrupted, and stops its seats."""
        if not self._closing:
            for job in self._jobs.values():
                job.cancel()
        self._closing = True
        await asyncio.gather(*self._jobs.values(), return_exceptions=True)
