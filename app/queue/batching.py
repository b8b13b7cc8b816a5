"""Compute what is already waiting together, and never wait for more."""

import asyncio
import math
import time
from bisect import bisect_left
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app import metrics
from app.queue.jobs import Answer, Job, compute

# Work runs on the event loop for about this long, which saves two thread switches. More would block the loop.
TURN_SECONDS = 0.01
LARGEST_BATCH = 64
# Watching a connection has a cost, so only requests that have waited this long are watched.
WATCH_AFTER = 0.05


class Batcher:
    def __init__(self) -> None:
        self._waiting: deque[Job] = deque()
        self._arrived = asyncio.Event()
        self._thread = ThreadPoolExecutor(1, "forecast")

    async def submit(self, job: Job, receive: Receive) -> Answer:
        """The job's answer. If its caller leaves first, it is dropped."""
        self._waiting.append(job)
        self._arrived.set()
        watchers: list[asyncio.Task[None]] = []

        async def watch() -> None:
            await receive()
            if not job.answer.done():
                job.answer.set_result(ClientDisconnect())
                if job in self._waiting:
                    self._waiting.remove(job)

        timer = job.answer.get_loop().call_later(WATCH_AFTER, lambda: watchers.append(asyncio.create_task(watch())))
        try:
            answer = await job.answer
        finally:
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            while await self._let_in():
                jobs = self._take()
                metrics.BATCH_SIZE.observe(len(jobs))
                for job, answer in await self._answers(jobs):
                    if not job.answer.done():
                        job.answer.set_result(answer)

    async def _answers(self, jobs: list[Job]) -> list[tuple[Job, Answer | Exception]]:
        """Work that proves longer than estimated, as with many quantiles, is finished on the thread."""
        progress, steps = compute(jobs), []
        unfinished = _seconds(jobs[0]) >= TURN_SECONDS
        if not unfinished:
            deadline = time.monotonic() + 1.5 * TURN_SECONDS
            for step in progress:
                steps.append(step)
                if unfinished := time.monotonic() > deadline:
                    break
        if unfinished:
            await asyncio.get_running_loop().run_in_executor(self._thread, steps.extend, progress)
        return [step for step in steps if step]

    async def _let_in(self) -> int:
        """Requests whose bytes have arrived are a pass or two of the event loop away. Returns how many now wait."""
        while True:
            before = len(self._waiting)
            await asyncio.sleep(0)
            if not before < len(self._waiting) < LARGEST_BATCH:
                return len(self._waiting)

    def _take(self) -> list[Job]:
        """The oldest job and others for its model: as many as fit in a turn, or else in one run of the network."""
        first = self._waiting[0]
        jobs = [job for job in self._waiting if job.model is first.model][:LARGEST_BATCH]
        fitting = bisect_left(list(accumulate(map(_seconds, jobs))), TURN_SECONDS)
        jobs = jobs[: fitting or first.model.batch_size]
        for job in jobs:
            self._waiting.remove(job)
        return jobs


def _seconds(job: Job) -> float:
    """An estimate of the time for which a job would hold the event loop."""
    if job.explain or job.model.forecaster.model.device != "cpu":
        return math.inf
    return job.model.seconds + max(len(job.body), 1) * job.format.seconds_per_byte
