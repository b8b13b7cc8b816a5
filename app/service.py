"""The parts of a worker, and a job's way through them: cache, stream, batch."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.types import Receive

from app import metrics
from app.cache.answers import CachedAnswers
from app.cache.process import ProcessCache
from app.cache.redis import RedisCache
from app.config import MIB, Config
from app.logs import log
from app.models.registry import Registry
from app.queue.delivery import Delivery
from app.queue.intake import Intake
from app.queue.jobs import Answer, Job, NeedsStreams
from app.queue.scheduler import Scheduler
from app.streams.keeper import Keeper
from app.wire.answers import Encoded
from app.wire.request import in_window
from forecasting.cores import usable_cores
from forecasting.errors import InputError, StoreError
from forecasting.runtimes import choose_device
from model_store.store import HOW_TO_FILL, Store

HITS, MISSES = metrics.CACHE.labels("hit"), metrics.CACHE.labels("miss")


class Service:
    def __init__(self, config: Config) -> None:
        threads = max(usable_cores() // config.workers, 1)
        self.registry = Registry(Store(config.store), choose_device(config.device), threads)
        self._poll_seconds = config.poll_seconds
        self.intake = Intake(config)
        self.delivery = Delivery(config)
        self._scheduler = Scheduler(config, self.delivery.answers)
        # It also keeps watch on Redis, so it runs even if nothing is to be cached.
        self._redis = RedisCache(config.redis_url, config.cache_ttl) if config.redis_url else None
        self.streams = Keeper(config, self._redis.is_up if self._redis else lambda: False)
        cache = self._redis or ProcessCache(config.cache_mb * MIB, config.cache_ttl)
        self._answers = CachedAnswers(cache if config.cache_ttl else None)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(work) for work in (self._report_queue(), self.streams.scoreboard.run())]
        if self._redis:
            tasks.append(asyncio.create_task(self._redis.run()))
        await asyncio.to_thread(self.registry.start, self._poll_seconds)
        self._scheduler.start()
        if not self.registry.listings and not self.registry.error:
            log("warning", "store_empty", detail=HOW_TO_FILL)
        yield
        self.registry.stop()
        self._scheduler.stop()
        with suppress(StoreError):
            await self.streams.scoreboard.save()
        for task in tasks:
            task.cancel()

    async def answer(self, job: Job, receive: Receive) -> tuple[Encoded, bool]:
        """The encoded answer, and whether it came from the cache. `receive` tells if the caller leaves."""
        encoded, hit = await self._answers.get(job, lambda: self._compute(job, receive))
        (HITS if hit else MISSES).inc()
        return encoded, hit

    async def _compute(self, job: Job, receive: Receive) -> Encoded:
        answer = await self._scheduler.submit(job, receive)
        if isinstance(answer, NeedsStreams):
            await self._visit_streams(job)
            answer = await self._scheduler.submit(job, receive)
        assert isinstance(answer, Answer)
        for place, feedback in job.feedback.items():
            if feedback.kept:
                await self.streams.remember(job.model.manifest, answer.results[place])
            if job.is_list:
                await asyncio.sleep(0)
        return answer.encoded

    async def _visit_streams(self, job: Job) -> None:
        assert job.requests is not None
        names = [request.options.stream for request in job.requests if request.options.stream is not None]
        if len(set(names)) < len(names):
            raise InputError("a stream may appear once in `windows`; put all its rows in one window")
        for place, request in enumerate(job.requests):
            if request.options.stream is not None:
                with in_window(place if job.is_list else None):
                    job.requests[place], job.feedback[place] = await self.streams.take(job.model.manifest, request)
                if job.is_list:
                    await asyncio.sleep(0)

    async def _report_queue(self) -> None:
        """Keep the gauges fresh without touching them on every request."""
        requests, bodies, answers = self.intake.requests, self.intake.bodies, self.delivery.answers
        while True:
            metrics.QUEUE_REQUESTS.set(len(bodies.transfers) + requests.held + len(answers.transfers))
            metrics.QUEUE_BYTES.set(bodies.held + answers.held)
            await asyncio.sleep(0.1)
