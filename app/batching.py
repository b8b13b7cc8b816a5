"""Compute what is already waiting together, and never wait for more."""

import asyncio
import math
from bisect import bisect_left
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app import metrics
from app.decode import decode
from app.encode import encode_forecast, encode_relations
from app.loaded import Loaded
from app.schemas import Asked
from forecasting.forecaster import Forecast

# A batch this short runs on the event loop, which saves two thread switches. A longer job must not block the loop.
TURN_SECONDS = 0.01
LARGEST_BATCH = 64
SECONDS_PER_BYTE = 3e-9
# Watching a connection has a cost, so only requests that have waited this long are watched.
WATCH_AFTER = 0.05


class Answer(NamedTuple):
    content: bytes
    asked: Asked
    forecast: Forecast | None


@dataclass(slots=True, eq=False)
class Job:
    model: Loaded
    body: bytes
    is_file: bool
    parameters: dict[str, str]
    explain: bool
    answer: asyncio.Future[Answer | Exception] = field(default_factory=asyncio.Future)

    def seconds(self) -> float:
        """An estimate of the time for which this job would hold the event loop."""
        if self.is_file or self.explain or self.model.forecaster.runtime.device != "cpu":
            return math.inf
        return self.model.seconds + len(self.body) * SECONDS_PER_BYTE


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
        loop = asyncio.get_running_loop()
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            while await self._let_in():
                jobs = self._take()
                metrics.BATCH_SIZE.observe(len(jobs))
                if jobs[0].seconds() < TURN_SECONDS:
                    answers = compute(jobs)
                else:
                    answers = await loop.run_in_executor(self._thread, compute, jobs)
                for job, answer in zip(jobs, answers, strict=True):
                    if not job.answer.done():
                        job.answer.set_result(answer)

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
        fitting = bisect_left(list(accumulate(map(Job.seconds, jobs))), TURN_SECONDS)
        jobs = jobs[: fitting or first.model.batch_size]
        for job in jobs:
            self._waiting.remove(job)
        return jobs


def compute(jobs: list[Job]) -> list[Answer | Exception]:
    """Answer jobs for one model, a stage at a time, which keeps each stage's code in the processor's cache."""
    model = jobs[0].model
    answers: dict[Job, Answer | Exception] = {}
    batch: list[tuple[Job, Asked]] = []
    for job in jobs:
        try:
            asked = decode(model.manifest, job.body, job.is_file, job.parameters)
            if job.explain:
                relations = model.forecaster.relations(asked.query)
                answers[job] = Answer(encode_relations(model.manifest, asked, relations), asked, None)
            else:
                batch.append((job, asked))
        except Exception as error:
            answers[job] = error
    for start in range(0, len(batch), model.batch_size):
        answers |= _forecast(model, batch[start : start + model.batch_size])
    return [answers[job] for job in jobs]


def _forecast(model: Loaded, batch: list[tuple[Job, Asked]]) -> dict[Job, Answer | Exception]:
    """A job that fails takes no other with it."""
    try:
        forecasts = model.forecaster.forecast([asked.query for _, asked in batch])
        return {
            job: Answer(encode_forecast(model.manifest, asked, forecast), asked, forecast)
            for (job, asked), forecast in zip(batch, forecasts, strict=True)
        }
    except Exception as error:
        if len(batch) == 1:
            return {batch[0][0]: error}
    return {job: _forecast(model, [(job, asked)])[job] for job, asked in batch}
