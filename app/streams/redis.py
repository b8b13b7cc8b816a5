"""Streams and live scores in Redis, shared by workers and replicas.

A stream is a hash that expires. A sorted set says when each is overdue, and another hash has their sizes. A worker
keeps a copy of the streams that it has lately served, and writes only if the stream's stamp is still that of its copy.
"""

import asyncio
import os
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from blake3 import blake3
from cachetools import LRUCache
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import RedisError

from app import metrics
from app.redis_address import ONE_NODE, WRONG_NODE, next_url
from app.streams.pieces import Pieces, packed, pieces_of, stream_of, unpacked
from app.streams.storage import HOUR, KEPT_SECONDS, lifetime
from app.streams.stream import Stream
from forecasting.errors import ForecastdError, StoreError

PREFIX = f"forecastd:live:{ONE_NODE}"
OVERDUE, SIZES = PREFIX + "overdue", PREFIX + "sizes"
SCRIPTS = {name: files(__package__).joinpath(f"{name}.lua").read_text() for name in ("commit", "fetch")}
COPIES_BYTES = 64 << 20
CONNECTIONS, ROUND_TRIP_LIMIT, PAUSE_AFTER_FAILURE = 16, 1.0, 0.5
MOST_ATTEMPTS = 50
TAKEN, KEPT = 0, 1


class _Copy(NamedTuple):
    stream: Stream
    stamp: bytes
    fields: dict[str, tuple[bytes, Any]]
    """For each piece, its field and the piece. A field's name ends with the stamp of the write that made it."""


class RedisStorage:
    def __init__(self, url: str, room: int, is_up: Callable[[], bool], clock: Callable[[], float] = time.time) -> None:
        self._url, self._room, self._is_up, self._clock = url, room, is_up, clock
        self._connect(url)
        self._paused_until = 0.0
        self._worker = os.urandom(8).hex()
        self._copies: LRUCache[str, tuple[_Copy, int]] = LRUCache(COPIES_BYTES, lambda entry: entry[1])
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def update[Result](self, key: str, change: Callable[[Stream], Result]) -> tuple[Result, bool]:
        key = f"{PREFIX}stream:{blake3(key.encode()).hexdigest(16)}"
        async with self._locks.setdefault(key, asyncio.Lock()):
            # It goes back only once Redis has it as it is.
            copy, _ = self._copies.pop(key, (None, 0))
            is_fresh = copy is None
            copy = copy or await self._fetch(key, {})
            for attempt in range(MOST_ATTEMPTS):
                try:
                    result = change(copy.stream)
                    if copy.stream.history is None:
                        return result, False
                    if (status := await self._commit(key, copy)) != TAKEN:
                        return result, status == KEPT
                except ForecastdError as error:
                    # Only the stream as it is now can refuse a request.
                    if is_fresh or type(error) is StoreError:
                        raise
                if attempt > 1:
                    await asyncio.sleep(random.uniform(0, 0.002 * attempt))
                copy, is_fresh = await self._fetch(key, dict(copy.fields.values())), True
        raise StoreError("too many servers are writing to this stream at once")

    async def usage(self) -> tuple[int, int]:
        count, size = await self._ask(lambda redis: redis.pipeline(False).zcard(OVERDUE).hget(SIZES, "all").execute())
        return count, int(size or 0)

    async def put_totals(self, digest: str, hour: int, content: bytes) -> None:
        key, seconds = f"{PREFIX}totals:{digest}:{hour}", max(int(hour * HOUR + KEPT_SECONDS - self._clock()), 1)
        await self._ask(lambda redis: redis.pipeline().hset(key, self._worker, content).expire(key, seconds).execute())

    async def totals(self, digests: list[str], hours: range) -> dict[str, list[bytes]]:
        def read(redis: Any, digest: str) -> Awaitable[list[Any]]:
            pipeline = redis.pipeline(False)
            for hour in hours:
                pipeline.hvals(f"{PREFIX}totals:{digest}:{hour}")
            return pipeline.execute()

        found: dict[str, list[bytes]] = defaultdict(list)
        for digest in digests:
            for contents in await self._ask(lambda redis, digest=digest: read(redis, digest)):  # type: ignore[misc]
                if contents:
                    found[digest] += contents
        return found

    async def _fetch(self, key: str, held: dict[bytes, Any]) -> _Copy:
        """`held` are pieces that need not be sent again, by their field."""
        earliest = self._clock() + HOUR - KEPT_SECONDS
        expected, flat = await self._ask(lambda _: self._scripts["fetch"]([key, OVERDUE], [earliest, *held]))
        stored = dict(zip(flat[::2], flat[1::2], strict=True))
        stamp = stored.pop(b"stamp", b"")
        with suppress(ValueError, KeyError):
            fields = {
                field.rpartition(b"#")[0].decode(): (field, held[field] if field in held else unpacked(content))
                for field, content in stored.items()
            }
            return _Copy(stream_of({name: piece for name, (_, piece) in fields.items()}), stamp, fields)
        if expected or stored:
            # Redis has evicted it, or it is damaged.
            metrics.LIVE_DROPPED.labels("lost").inc()
        return _Copy(Stream(), stamp, {f"damaged {n}": (field, None) for n, field in enumerate(stored)})

    async def _commit(self, key: str, copy: _Copy) -> int:
        stream, stamp, fields, writes = copy.stream, os.urandom(6).hex().encode(), {}, []
        pieces: Pieces = pieces_of(stream)
        for name, piece in pieces.items():
            if (earlier := copy.fields.get(name)) and earlier[1] is piece:
                fields[name] = earlier
            else:
                fields[name] = (field := b"%s#%s" % (name.encode(), stamp), piece)
                writes += [field, packed(piece)]
        gone = [entry[0] for name, entry in copy.fields.items() if fields.get(name) is not entry]
        size, life = stream.size, lifetime(stream)
        facts: list[Any] = [
            copy.stamp,
            stamp,
            size,
            self._room,
            self._clock(),
            life.overdue,
            int(life.expired),
            len(gone),
        ]
        status, *evicted = await self._ask(
            lambda _: self._scripts["commit"]([key, OVERDUE, SIZES], [*facts, *gone, *writes])
        )
        if any(evicted):
            metrics.LIVE_DROPPED.labels("evicted").inc(*evicted)
        if status == KEPT and size <= COPIES_BYTES:
            self._copies[key] = _Copy(stream, stamp, fields), size
        return status

    async def _ask[Reply](self, command: Callable[[Any], Awaitable[Reply]], tries: int = 3) -> Reply:
        """A node that is not the one for our writes has changed nothing, so the command can go to the next."""
        redis = self._redis
        if self._is_up() and time.monotonic() > self._paused_until:
            try:
                async with asyncio.timeout(ROUND_TRIP_LIMIT):
                    return await command(redis)
            except (RedisError, OSError) as error:
                if redis is self._redis:
                    self._connect(next_url(self._url, error))
                    with suppress(RedisError, OSError):
                        await redis.connection_pool.disconnect(inuse_connections=False)
                if tries > 1 and isinstance(error, WRONG_NODE):
                    return await self._ask(command, tries - 1)
                self._paused_until = time.monotonic() + PAUSE_AFTER_FAILURE
        raise StoreError("streams and live scores are kept in Redis, which is not answering")

    def _connect(self, url: str) -> None:
        pool = BlockingConnectionPool.from_url(url, max_connections=CONNECTIONS, timeout=None, socket_timeout=None)
        self._redis = Redis(connection_pool=pool)
        self._scripts = {name: self._redis.register_script(text) for name, text in SCRIPTS.items()}
