"""The parts of a worker, and a job's way through them: cache, batch, live scoring."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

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
from app.queue.jobs import Job
from app.queue.scheduler import Scheduler
from app.streams.scorekeeper import Scorekeeper
from forecasting.cores import usable_cores
from forecasting.runtimes import choose_device
from model_store.store import HOW_TO_FILL, Store

HITS, MISSES = metrics.CACHE.labels("hit"), metrics.CACHE.labels("miss")


class Service:
    def __init__(self, config: Config) -> None:
        threads = max(usable_cores() // config.workers, 1)
        self.registry = Registry(Store(config.store), choose_device(config.device), threads)
        self._poll_seconds = config.poll_seconds
        self.scorekeeper = Scorekeeper(config.redis_url)
        self.intake = Intake(config)
        self.delivery = Delivery(config)
        self._scheduler = Scheduler(config, self.delivery.answers)
        # It also keeps watch on Redis, so it runs even if nothing is to be cached.
        self._redis = RedisCache(config.redis_url, config.cache_ttl) if config.redis_url else None
        cache = self._redis or ProcessCache(config.cache_mb * MIB, config.cache_ttl)
        self._answers = CachedAnswers(cache if config.cache_ttl else None)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._report_queue())]
        if self._redis:
            tasks.append(asyncio.create_task(self._redis.run()))
        await asyncio.to_thread(self.registry.start, self._poll_seconds)
        self._scheduler.start()
        if not self.registry.listings and not self.registry.error:
            log("warning", "store_empty", detail=HOW_TO_FILL)
        yield
        self.registry.stop()
        self._scheduler.stop()
        await asyncio.to_thread(self.scorekeeper.finish)
        for task in tasks:
            task.cancel()

    async def answer(self, job: Job, receive: Receive) -> tuple[bytes, bool]:
        """The encoded answer, and whether it came from the cache. `receive` tells if the caller leaves."""

        async def compute() -> bytes:
            content, request, forecast = await self._scheduler.submit(job, receive)
            if forecast is not None and request.options.stream is not None:
                self.scorekeeper.record(job.model, request, forecast)
            return content

        content, hit = await self._answers.get(job, compute)
        (HITS if hit else MISSES).inc()
        return content, hit

    async def _report_queue(self) -> None:
        """Keep the gauges fresh without touching them on every request."""
        requests, bodies, answers = self.intake.requests, self.intake.bodies, self.delivery.answers
        while True:
            metrics.QUEUE_REQUESTS.set(len(bodies.transfers) + requests.held + len(answers.transfers))
            metrics.QUEUE_BYTES.set(bodies.held + answers.held)
            await asyncio.sleep(0.1)
