"""Compute each answer once: take it from the cache, or from an identical request that is under way."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from app.cache.keys import cache_key
from app.queue.jobs import Job
from app.wire.answers import Encoded


class Cache(Protocol):
    async def get(self, key: bytes) -> bytes | None: ...

    def put(self, key: bytes, content: bytes) -> None: ...


class CachedAnswers:
    def __init__(self, cache: Cache | None) -> None:
        self._cache = cache
        self._in_flight: dict[bytes, asyncio.Future[Encoded | None]] = {}

    async def get(self, job: Job, compute: Callable[[], Awaitable[Encoded]]) -> tuple[Encoded, bool]:
        """The answer, and whether it was a hit. One that depends on a stream is neither kept nor shared."""
        if self._cache is None:
            return await compute(), False
        key = cache_key(job)
        # If the first of identical requests fails or leaves, the next takes over.
        while key in self._in_flight:
            if shared := await asyncio.shield(self._in_flight[key]):
                return shared, True
        flight = self._in_flight[key] = asyncio.Future()
        shared = None
        try:
            if entry := await self._cache.get(key):
                details, _, content = entry.partition(b"\n")
                return (shared := Encoded(content, details)), True
            answer = await compute()
            if not job.feedback:
                self._cache.put(key, b"%s\n%s" % (answer.details, answer.content))
                shared = answer
            return answer, False
        finally:
            del self._in_flight[key]
            flight.set_result(shared)
