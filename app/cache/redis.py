"""The cache in Redis, built so that Redis may fail at any moment.

One background task talks to Redis and sends whatever is waiting in a single round trip. A request
waits for it only briefly, and not at all while Redis is known to be away.
"""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any

from blake3 import blake3
from redis.asyncio import Redis
from redis.exceptions import OutOfMemoryError, RedisError

from app import metrics
from app.logs import log
from app.redis_address import ONE_NODE, WRONG_NODE, next_url

PREFIX = f"forecastd:cache:{ONE_NODE}".encode()
LONGEST_WAIT = 0.03
ROUND_TRIP_LIMIT = 1.0
RETRY_SECONDS = 0.5
# An idle server asks this often whether Redis is still there.
IDLE_SECONDS = 1.0
# A larger entry would seldom come back within the longest wait, and a round trip may fetch hundreds.
LARGEST_ENTRY = 1 << 20
# The cache stops at this share of Redis's memory, so that it never makes Redis evict live scores.
FULLEST = 0.75
SEAL_SIZE = 16


class RedisCache:
    def __init__(self, url: str, seconds: float) -> None:
        self._url = url
        self._redis = Redis.from_url(url, socket_timeout=None)
        self._milliseconds = math.ceil(seconds * 1000)
        self._reads: list[tuple[bytes, asyncio.Future[Any]]] = []
        self._writes: list[tuple[bytes, bytes]] = []
        self._wanted = asyncio.Event()
        self._answering = False
        self._reported: bool | None = None
        self._room = 0.0
        self._room_expires = 0.0

    def is_up(self) -> bool:
        """True until a round trip has failed."""
        return self._reported is not False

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
        failing = False
        while True:
            self._wanted.clear()
            try:
                await self._serve_waiting()
            except (RedisError, OSError, ValueError, TypeError, KeyError) as error:
                # A failover gets one try before it counts as an outage, as streams are dropped during those.
                await self._start_again(error, is_outage=failing or not isinstance(error, WRONG_NODE))
                failing = True
                continue
            failing = False
            self._report(True)
            timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._wanted.set)
            await self._wanted.wait()
            timer.cancel()

    async def _serve_waiting(self) -> None:
        reads, self._reads, writes, self._writes = self._reads, [], self._writes, []
        entries = []
        try:
            async with asyncio.timeout(ROUND_TRIP_LIMIT):
                entries = await self._exchange([key for key, _ in reads], writes)
        finally:
            for place, (_, reply) in enumerate(reads):
                if not reply.done():
                    reply.set_result(entries[place] if place < len(entries) else None)

    async def _exchange(self, keys: list[bytes], writes: list[tuple[bytes, bytes]]) -> list[Any]:
        pipeline = self._redis.pipeline(transaction=False)
        measure = time.monotonic() > self._room_expires
        if measure:
            # Only a write tells a primary from a replica.
            pipeline.set(PREFIX + b"probe", b"", px=1)
            pipeline.info("memory")
        for key, content in writes:
            pipeline.set(PREFIX + key.hex().encode(), _seal(key, content) + content, px=self._milliseconds)
        if keys:
            pipeline.mget([PREFIX + key.hex().encode() for key in keys])
        replies = await pipeline.execute(raise_on_error=False)
        if measure:
            # A full Redis refuses writes and still answers reads.
            if isinstance(replies[0], RedisError) and not isinstance(replies[0], OutOfMemoryError):
                raise replies[0]
            memory = replies[1] if isinstance(replies[1], dict) else {}
            limit = memory.get("maxmemory") or math.inf
            # Other workers fill the same room before the next look.
            self._room = (FULLEST * limit - memory.get("used_memory", 0)) / 4
            self._room_expires = time.monotonic() + 0.25
        return replies[-1] if keys and isinstance(replies[-1], list) else []

    async def _start_again(self, error: Exception, is_outage: bool) -> None:
        if is_outage:
            self._report(False, type(error).__name__)
        self._room_expires = 0
        with suppress(RedisError, OSError):
            async with asyncio.timeout(ROUND_TRIP_LIMIT):
                await self._redis.aclose()
        self._redis = Redis.from_url(next_url(self._url, error), socket_timeout=None)
        await asyncio.sleep(RETRY_SECONDS if is_outage else 0)

    def _report(self, up: bool, cause: str | None = None) -> None:
        self._answering = up
        if up != self._reported:
            self._reported = up
            metrics.REDIS_UP.set(up)
            metrics.REDIS_DOWN.set(not up)
            log("info" if up else "warning", "redis_up" if up else "redis_down", cause=cause)

    def _give_up(self, reply: asyncio.Future[Any]) -> None:
        if not reply.done():
            self._answering = False
            reply.set_result(None)


def _seal(key: bytes, content: bytes) -> bytes:
    """Tells an entry from garbage, and from another key's entry."""
    return blake3(content, key=key).digest(SEAL_SIZE)
