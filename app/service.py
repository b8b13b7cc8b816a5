"""The way of one forecast request: intake, cache, batch, live scoring."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive

from app import metrics
from app.cache.process import Cache, ProcessCache, cache_key
from app.cache.redis import RedisCache
from app.config import MIB, Config
from app.logs import log
from app.models.registry import Registry
from app.queue.batching import Batcher
from app.queue.intake import Intake
from app.queue.jobs import Job
from app.streams.scorekeeper import Scorekeeper
from forecasting.cores import usable_cores
from forecasting.errors import InputError
from forecasting.runtimes import choose_device
from model_store.store import HOW_TO_FILL, Store

FILE_TYPES = ("text/csv", "text/tab-separated-values", "application/gzip")
HITS, MISSES = metrics.CACHE.labels("hit"), metrics.CACHE.labels("miss")


class Service:
    def __init__(self, config: Config) -> None:
        threads = max(usable_cores() // config.workers, 1)
        self.registry = Registry(Store(config.store), choose_device(config.device), threads)
        self._poll_seconds = config.poll_seconds
        self.scorekeeper = Scorekeeper(config.redis_url)
        self._intake = Intake(config)
        self._batcher = Batcher()
        self._cache: Cache | None = None
        if config.cache_ttl and config.redis_url:
            self._cache = RedisCache(config.redis_url, config.cache_ttl)
        elif config.cache_ttl:
            self._cache = ProcessCache(config.cache_mb * MIB, config.cache_ttl)
        self._in_flight: dict[bytes, asyncio.Future[bytes | None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loops = [self._batcher.run(), self._intake.report()]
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

    async def answer(self, request: Request, explain: bool) -> Response:
        scope = request.scope
        headers = dict(scope["headers"])
        parameters = _parameters(scope["query_string"]) if scope["query_string"] else {}
        is_file = headers.get(b"content-type", b"").decode("latin-1").lower().startswith(FILE_TYPES)
        try:
            body = await self._intake.admit(request.receive, int(headers.get(b"content-length", 0)))
            try:
                model = await self.registry.find(scope["path_params"]["name"], parameters.pop("version", None))
                scope["served"] = model.manifest.name, model.manifest.version
                content, hit = await self._cached(Job(model, body, is_file, parameters, explain), request.receive)
            finally:
                self._intake.release(body)
        except ClientDisconnect:
            raise HTTPException(408, "the caller left before the answer was ready") from None
        (HITS if hit else MISSES).inc()
        response = Response(content, media_type="application/json")
        response.raw_headers.append((b"x-cache", b"hit" if hit else b"miss"))
        return response

    async def _cached(self, job: Job, receive: Receive) -> tuple[bytes, bool]:
        if self._cache is None:
            return await self._computed(job, receive), False
        key = cache_key(job)
        # Identical requests share the first one's answer. If it fails or leaves, the next takes over.
        while key in self._in_flight:
            if shared := await asyncio.shield(self._in_flight[key]):
                return shared, True
        flight = self._in_flight[key] = asyncio.Future()
        content = None
        try:
            if content := await self._cache.get(key):
                return content, True
            content = await self._computed(job, receive)
            self._cache.put(key, content)
            return content, False
        finally:
            del self._in_flight[key]
            flight.set_result(content)

    async def _computed(self, job: Job, receive: Receive) -> bytes:
        content, request, forecast = await self._batcher.submit(job, receive)
        if forecast is not None and request.options.stream is not None:
            self.scorekeeper.record(job.model, request, forecast)
        return content


def _parameters(query: bytes) -> dict[str, str]:
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    if len(parameters := dict(pairs)) < len(pairs):
        raise InputError("each query parameter may appear once; separate the items of a list with commas")
    return parameters
