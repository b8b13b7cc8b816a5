"""Compute what is already waiting for a model together, and never wait for more. Each model has its own lane."""

import asyncio
import math
import time
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, islice

from starlette.requests import ClientDisconnect

from app.models.served import ServedModel
from app.queue.jobs import Job, Outcome, Progress, compute

# Work runs on the event loop for about this long, which saves two thread switches. More would block the loop.
LOOP_SECONDS = 0.01
# A thread hands over its answers this often, so that they do not pile up.
THREAD_SECONDS = 0.05
THREADS = 4
SECONDS_PER_BYTE = 3e-9
LARGEST_BATCH = 64

Lane = dict[Job, asyncio.Future[Outcome]]
"""The jobs that wait for one model, oldest first."""


class Batcher:
    def __init__(self) -> None:
        self._lanes: dict[ServedModel, Lane] = {}
        self._tasks: dict[ServedModel, asyncio.Task[None]] = {}
        self._threads = ThreadPoolExecutor(THREADS, "forecast")
        # Slow models take turns on one thread, so that together they hold neither the other threads nor every core.
        self._slow_thread = ThreadPoolExecutor(1, "slow-forecast")

    def run(self, job: Job) -> asyncio.Future[Outcome]:
        outcome: asyncio.Future[Outcome] = asyncio.Future()
        if job.abandoned:
            outcome.set_result(ClientDisconnect())
            return outcome
        if job.model not in self._lanes:
            self._lanes[job.model] = {}
            self._tasks[job.model] = asyncio.create_task(self._empty_lane(job.model))
        self._lanes[job.model][job] = outcome
        return outcome

    def drop(self, job: Job) -> None:
        """A job that has begun is finished."""
        if (outcome := self._lanes.get(job.model, {}).pop(job, None)) and not outcome.done():
            outcome.set_result(ClientDisconnect())

    async def _empty_lane(self, model: ServedModel) -> None:
        lane = self._lanes[model]
        try:
            while await _let_in(lane):
                await self._compute(_take(lane))
        finally:
            del self._lanes[model], self._tasks[model]

    async def _compute(self, batch: Lane) -> None:
        """Work that proves longer than estimated, as with many quantiles, is finished on a thread."""
        progress = compute(list(batch))
        first = next(iter(batch))
        on_loop = _seconds(first) < LOOP_SECONDS
        threads = self._slow_thread if first.model.manifest.spec.is_slow else self._threads
        finished = False
        while not finished:
            if on_loop:
                outcomes, finished = _advance(progress, 1.5 * LOOP_SECONDS)
            else:
                work = threads.submit(_advance, progress, THREAD_SECONDS)
                outcomes, finished = await asyncio.wrap_future(work)
            on_loop = False
            while outcomes:
                _hand_over(batch, *outcomes.pop(0))


def _advance(progress: Progress, seconds: float) -> tuple[list[tuple[Job, Outcome]], bool]:
    """The outcomes of about that much work, and whether it is all done."""
    deadline = time.monotonic() + seconds
    outcomes = []
    for step in progress:
        if step:
            outcomes.append(step)
        if time.monotonic() > deadline:
            return outcomes, False
    return outcomes, True


def _hand_over(batch: Lane, job: Job, outcome: Outcome) -> None:
    if (waiting := batch.pop(job, None)) and not waiting.done():
        waiting.set_result(outcome)


async def _let_in(lane: Lane) -> int:
    """Requests whose bytes have arrived are a pass or two of the event loop away. Returns how many now wait."""
    while True:
        before = len(lane)
        await asyncio.sleep(0)
        if not before < len(lane) < LARGEST_BATCH:
            return len(lane)


def _take(lane: Lane) -> Lane:
    """The oldest jobs: as many as the event loop has time for, or else as fit in one run of the network."""
    jobs = list(islice(lane, LARGEST_BATCH))
    fitting = bisect_left(list(accumulate(map(_seconds, jobs))), LOOP_SECONDS)
    return {job: lane.pop(job) for job in jobs[: fitting or jobs[0].model.batch_size]}


def _seconds(job: Job) -> float:
    """An estimate of the time for which a job would hold the event loop."""
    if job.explain or job.has_turn or job.model.forecaster.model.device != "cpu":
        return math.inf
    if job.requests is not None:
        return job.model.seconds * len(job.requests)
    return job.model.seconds + len(job.body) * SECONDS_PER_BYTE
