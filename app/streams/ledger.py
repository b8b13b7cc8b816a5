"""Where live scores are kept: bytes by key, bounded in size, age and count, in Redis or in the process.

Entries carry no Redis expiry, so a `volatile-*` policy never evicts them. An index holds their ages
instead, and every change rewrites it, which makes changes from several servers take turns.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson
from blake3 import blake3
from redis import Redis
from redis.exceptions import MovedError, ReadOnlyError, RedisError

from app.redis_address import ONE_NODE, next_url

PREFIX = f"forecastd:live:{ONE_NODE}"
INDEX = "index"
STREAM = "stream:"
MAX_STREAMS = 1000
MAX_BYTES = 128 << 20
SEAL_SIZE = 8

Read = Callable[[str], bytes | None]
Writes = dict[str, bytes | None]


class Entry(NamedTuple):
    content: bytes
    expires: float


class Ledger:
    """Used from one thread."""

    def __init__(self, redis_url: str | None, clock: Callable[[], float] = time.time) -> None:
        self.clock = clock
        self._memory: dict[str, bytes] = {}
        self._url = redis_url or ""
        self._redis: Any = redis_url and _connect(redis_url)

    def update(self, change: Callable[[Read], dict[str, Entry]]) -> None:
        """Apply `change` atomically. It is called again if another server got there first."""
        if not self._redis:
            for key, content in self._writes(self._memory.get, change).items():
                if content is None:
                    self._memory.pop(key, None)
                else:
                    self._memory[key] = content
            return

        def attempt(pipeline: Any) -> None:
            writes = self._writes(lambda key: pipeline.mget([PREFIX + key])[0], change)
            pipeline.multi()
            for key, content in writes.items():
                if content is None:
                    pipeline.delete(PREFIX + key)
                else:
                    pipeline.set(PREFIX + key, content)

        self._on_primary(lambda redis: redis.transaction(attempt, PREFIX + INDEX))

    def read(self, prefixes: tuple[str, ...]) -> dict[str, bytes]:
        """The entries that have not expired and whose keys start with one of `prefixes`."""
        index = orjson.loads(self._read_many([INDEX])[0] or b"{}")
        keys = [key for key, (expires, _) in index.items() if key.startswith(prefixes) and expires > self.clock()]
        return {key: content for key, content in zip(keys, self._read_many(keys), strict=True) if content}

    def _read_many(self, keys: list[str]) -> list[bytes | None]:
        if self._redis and keys:
            stored = self._on_primary(lambda redis: redis.mget([PREFIX + key for key in keys]))
        else:
            stored = map(self._memory.get, keys)
        return [_unsealed(content) for content in stored]

    def _on_primary(self, command: Callable[[Any], Any], tries: int = 3) -> Any:
        """A node that is not the one for our writes has changed nothing, so the command can go to the next."""
        try:
            return command(self._redis)
        except RedisError as error:
            self._redis.close()
            self._redis = _connect(next_url(self._url, error))
            if tries == 1 or not isinstance(error, MovedError | ReadOnlyError):
                raise
        return self._on_primary(command, tries - 1)

    def _writes(self, fetch: Read, change: Callable[[Read], dict[str, Entry]]) -> Writes:
        index: dict[str, tuple[float, int]] = orjson.loads(_unsealed(fetch(INDEX)) or b"{}")
        now = self.clock()
        writes: Writes = {key: None for key, (expires, _) in index.items() if expires <= now}
        for key, entry in change(lambda key: None if key in writes else _unsealed(fetch(key))).items():
            writes[key] = _sealed(entry.content)
            # The index is kept in order of last use.
            index.pop(key, None)
            index[key] = entry.expires, len(entry.content)
        index = {key: facts for key, facts in index.items() if writes.get(key, b"") is not None}
        streams = [key for key in index if key.startswith(STREAM)]
        size = sum(size for _, size in index.values())
        while len(streams) > MAX_STREAMS or size > MAX_BYTES:
            stalest = streams.pop(0) if len(streams) > 1 else next(iter(index))
            size -= index.pop(stalest)[1]
            writes[stalest] = None
        return writes | {INDEX: _sealed(orjson.dumps(index))}


def _connect(url: str) -> Redis:
    return Redis.from_url(url, socket_timeout=1, socket_connect_timeout=1)


def _sealed(content: bytes) -> bytes:
    return blake3(content).digest(SEAL_SIZE) + content


def _unsealed(stored: bytes | None) -> bytes | None:
    """Garbage reads as nothing."""
    return stored[SEAL_SIZE:] if stored and stored == _sealed(stored[SEAL_SIZE:]) else None
