"""Streams and live scores in this process's memory, for a server without Redis."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from app import metrics
from app.streams.storage import HOUR, KEPT_SECONDS, Lifetime, lifetime
from app.streams.stream import Stream


class _Entry(NamedTuple):
    stream: Stream
    size: int
    used: float


class ProcessStorage:
    def __init__(self, room: int, clock: Callable[[], float] = time.time) -> None:
        self._room, self._clock = room, clock
        self._size = 0
        self._entries: dict[str, _Entry] = {}
        # For each length of life, the streams in order of use. So the first of each is the first to end.
        self._queues: dict[Lifetime, OrderedDict[str, None]] = defaultdict(OrderedDict)
        self._totals: dict[tuple[str, int], bytes] = {}

    async def update[Result](self, key: str, change: Callable[[Stream], Result]) -> tuple[Result, bool]:
        now, entry = self._clock(), self._entries.get(key)
        stream = entry.stream if entry else Stream()
        earlier = lifetime(stream) if entry else None
        result = change(stream)
        if stream.history is None:
            return result, False
        if earlier:
            self._remove(key, earlier)
        size = stream.size
        while self._size + size > self._room and self._forget_one(now, expired=False):
            metrics.LIVE_DROPPED.labels("evicted").inc()
        if self._size + size > self._room:
            return result, False
        self._entries[key], self._queues[lifetime(stream)][key] = _Entry(stream, size, now), None
        self._size += size
        return result, True

    async def usage(self) -> tuple[int, int]:
        while self._forget_one(self._clock(), expired=True):
            pass
        return len(self._entries), self._size

    async def put_totals(self, digest: str, hour: int, content: bytes) -> None:
        if (digest, hour) not in self._totals:
            self._totals = {key: each for key, each in self._totals.items() if (hour - key[1]) * HOUR < KEPT_SECONDS}
        self._totals[digest, hour] = content

    async def totals(self, digests: list[str], hours: range) -> dict[str, list[bytes]]:
        found = defaultdict(list)
        for (digest, hour), content in self._totals.items():
            if digest in digests and hour in hours:
                found[digest].append(content)
        return found

    def _forget_one(self, now: float, expired: bool) -> bool:
        for life, queue in self._queues.items():
            key = next(iter(queue))
            if now - self._entries[key].used > (life.expired if expired else life.overdue):
                self._remove(key, life)
                return True
        return False

    def _remove(self, key: str, life: Lifetime) -> None:
        self._size -= self._entries.pop(key).size
        del self._queues[life][key]
        if not self._queues[life]:
            del self._queues[life]
