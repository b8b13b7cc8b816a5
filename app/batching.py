"""Compute what is already waiting together, and never wait for more."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app import metrics
from app.decode import decode
from app.encode import encode_forecast, encode_relations
from app.loaded import Loaded
from app.schemas import Asked
from forecasting.forecaster import Forecast

# Shorter work runs on the event loop, which saves two thread switches; longer work must not block it.
INLINE_SECONDS = 0.008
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
            while self._waiting:
                jobs = self._take()
                metrics.BATCH_SIZE.observe(len(jobs))
                if sum(map(_seconds, jobs)) < INLINE_SECONDS:
                    answers = compute(jobs)
                else:
                    answers = await loop.run_in_executor(self._thread, compute, jobs)
                for job, answer in zip(jobs, answers, strict=True):
                    if not job.answer.done():
                        job.answer.set_result(answer)
                await asyncio.sleep(0)

    def _take(self) -> list[Job]:
        model = self._waiting[0].model
        jobs = [job for job in self._waiting if job.model is model][: model.batch_size]
        for job in jobs:
            self._waiting.remove(job)
        return jobs


def _seconds(job: Job) -> float:
    if job.is_file or job.explain or job.model.forecaster.runtime.device != "cpu":
        return INLINE_SECONDS
    return job.model.seconds + len(job.body) * SECONDS_PER_BYTE


def compute(jobs: list[Job]) -> list[Answer | Exception]:
    """Answer jobs for one model. A job that fails takes no other with it."""
    manifest, forecaster = jobs[0].model.manifest, jobs[0].model.forecaster
    answers: dict[Job, Answer | Exception] = {}
    batch: dict[Job, Asked] = {}
    for job in jobs:
        try:
            asked = decode(manifest, job.body, job.is_file, job.parameters)
            if job.explain:
                answers[job] = Answer(encode_relations(manifest, asked, forecaster.relations(asked.query)), asked, None)
            else:
                batch[job] = asked
        except Exception as error:
            answers[job] = error

    def forecast(group: dict[Job, Asked]) -> None:
        try:
            forecasts = forecaster.forecast([asked.query for asked in group.values()])
            for (job, asked), result in zip(group.items(), forecasts, strict=True):
                answers[job] = Answer(encode_forecast(manifest, asked, result), asked, result)
        except Exception as error:
            for job, asked in group.items():
                if len(group) == 1:
                    answers[job] = error
                else:
                    forecast({job: asked})

    if batch:
        forecast(batch)
    return [answers[job] for job in jobs]
