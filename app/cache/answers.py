"""Compute each answer once: take it from the cache, or from an identical request that is under way."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from app.cache.keys import cache_key
from app.queue.jobs import Job


class Cache(Protocol):
    async def get(self, key: bytes) -> bytes | None: ...

    def put(self, key: bytes, content: bytes) -> None: ...


class CachedAnswers:
    def __init__(self, cache: Cache | None) -> None:
        self._cache = cache
        self._in_flight: dict[bytes, asyncio.Future[bytes | None]] = {}

    async def get(self, job: Job, compute: Callable[[], Awaitable[bytes]]) -> tuple[bytes, bool]:
        """The answer, and whether it was a hit."""
        if self._cache is None:
            return await compute(), False
        key = cache_key(job)
        # If the first of identical requests fails or leaves, the next takes over.
        while key in self._in_flight:
            if shared := await asyncio.shield(self._in_flight[key]):
                return shared, True
        flight = self._in_flight[key] = asyncio.Future()
        content = None
        try:
            if content := await self._cache.get(key):
                return content, True
            content = await compute()
            self._cache.put(key, content)
            return content, False
        finally:
            del self._in_flight[key]
            flight.set_result(content)
