"""The parts of a worker, and a job's way through them: cache, batch, live scoring."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.types import Receive

from app import metrics
from app.cache.answers import Cache, CachedAnswers
from app.cache.process import ProcessCache
from app.cache.redis import RedisCache
from app.config import MIB, Config
from app.logs import log
from app.models.registry import Registry
from app.queue.batching import Batcher
from app.queue.intake import Intake
from app.queue.jobs import Job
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
        self._batcher = Batcher()
        self._cache: Cache | None = None
        if config.cache_ttl and config.redis_url:
            self._cache = RedisCache(config.redis_url, config.cache_ttl)
        elif config.cache_ttl:
            self._cache = ProcessCache(config.cache_mb * MIB, config.cache_ttl)
        self._answers = CachedAnswers(self._cache)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loops = [self._batcher.run(), self.intake.report()]
        if isinstance(self._cache, RedisCache):
            loops.append(self._cache.run())
        tasks = [asyncio.create_task(loop) for loop in loops]
        await asyncio.to_thread(self.registry.start, self._poll_seconds)
        if not self.registry.listings and not self.registry.error:
            log("warning", "store_empty", detail=HOW_TO_FILL)
        yield
        self.registry.stop()
        await asyncio.to_thread(self.scorekeeper.finish)
        for task in tasks:
            task.cancel()

    async def answer(self, job: Job, receive: Receive) -> tuple[bytes, bool]:
        """The encoded answer, and whether it came from the cache. `receive` tells if the caller leaves."""

        async def compute() -> bytes:
            content, request, forecast = await self._batcher.submit(job, receive)
            if forecast is not None and request.options.stream is not None:
                self.scorekeeper.record(job.model, request, forecast)
            return content

        content, hit = await self._answers.get(job, compute)
        (HITS if hit else MISSES).inc()
        return content, hit
