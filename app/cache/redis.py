"""The cache in Redis, built so that Redis may fail at any moment.

One background task talks to Redis and sends whatever is waiting in a single round trip. A request
waits for it only briefly, and not at all while Redis is known to be away.
"""

import asyncio
import math
import time
from typing import Any

from blake3 import blake3
from redis.asyncio import Redis
from redis.exceptions import RedisError

from app import metrics
from app.logs import log

PREFIX = b"forecastd:cache:"
LONGEST_WAIT = 0.03
ROUND_TRIP_LIMIT = 1.0
RETRY_SECONDS = 0.5
LARGEST_ENTRY = 8 << 20
# The cache stops at this share of Redis's memory, so that it never makes Redis evict live scores.
FULLEST = 0.75
SEAL_SIZE = 16


class RedisCache:
    def __init__(self, url: str, seconds: float) -> None:
        self._redis = Redis.from_url(url, socket_timeout=None)
        self._milliseconds = math.ceil(seconds * 1000)
        self._reads: list[tuple[bytes, asyncio.Future[Any]]] = []
        self._writes: list[tuple[bytes, bytes]] = []
        self._wanted = asyncio.Event()
        self._answering = False
        self._room = 0.0
        self._room_expires = 0.0

    async def get(self, key: bytes) -> bytes | None:
        if not self._answering:
            return None
        loop = asyncio.get_running_loop()
        reply = loop.create_future()
        self._reads.append((key, reply))
        self._wanted.set()
        timer = loop.call_later(LONGEST_WAIT, self._give_up, reply)
        entry = await reply
        timer.cancel()
        if isinstance(entry, bytes) and entry[:SEAL_SIZE] == _seal(key, content := entry[SEAL_SIZE:]):
            return content
        return None

    def put(self, key: bytes, content: bytes) -> None:
        if self._answering and len(content) <= min(self._room, LARGEST_ENTRY):
            self._room -= len(content)
            self._writes.append((key, content))
            self._wanted.set()

    async def run(self) -> None:
        was_up = None
        while True:
            self._wanted.clear()
            reads, self._reads, writes, self._writes = self._reads, [], self._writes, []
            try:
                async with asyncio.timeout(ROUND_TRIP_LIMIT):
                    entries = await self._exchange([key for key, _ in reads], writes)
                self._answering, cause = True, None
            except (RedisError, OSError, ValueError, TypeError, KeyError) as error:
                entries, self._answering, cause = [], False, type(error).__name__
                self._room_expires = 0
            for place, (_, reply) in enumerate(reads):
                if not reply.done():
                    reply.set_result(entries[place] if place < len(entries) else None)
            if self._answering != was_up:
                was_up = self._answering
                metrics.REDIS_UP.set(was_up)
                log("info" if was_up else "warning", "redis_up" if was_up else "redis_down", cause=cause)
            if self._answering:
                await self._wanted.wait()
            else:
                await asyncio.sleep(RETRY_SECONDS)

    async def _exchange(self, keys: list[bytes], writes: list[tuple[bytes, bytes]]) -> list[Any]:
        pipeline = self._redis.pipeline(transaction=False)
        measure = time.monotonic() > self._room_expires
        if measure:
            pipeline.info("memory")
        for key, content in writes:
            pipeline.set(PREFIX + key.hex().encode(), _seal(key, content) + content, px=self._milliseconds)
        if keys:
            pipeline.mget([PREFIX + key.hex().encode() for key in keys])
        # A full or read-only Redis refuses writes and still answers reads.
        replies = await pipeline.execute(raise_on_error=False)
        if measure:
            memory = replies[0] if isinstance(replies[0], dict) else {}
            limit = memory.get("maxmemory") or math.inf
            # Other workers fill the same room before the next look.
            self._room = (FULLEST * limit - memory.get("used_memory", 0)) / 4
            self._room_expires = time.monotonic() + 0.25
        return replies[-1] if keys and isinstance(replies[-1], list) else []

    def _give_up(self, reply: asyncio.Future[Any]) -> None:
        if not reply.done():
            self._answering = False
            reply.set_result(None)


def _seal(key: bytes, content: bytes) -> bytes:
    """Tells an entry from garbage, and from another key's entry."""
    return blake3(content, key=key).digest(SEAL_SIZE)
