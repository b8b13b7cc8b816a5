"""Finished responses, by a digest of everything that they depend on."""

from importlib.metadata import version
from typing import Protocol

from blake3 import blake3
from cachetools import TTLCache

from app.queue.jobs import Job

# Another release may word the same forecast differently.
RELEASE = version("forecastd")
ENTRY_OVERHEAD = 400


class Cache(Protocol):
    async def get(self, key: bytes) -> bytes | None: ...

    def put(self, key: bytes, content: bytes) -> None: ...


def cache_key(job: Job) -> bytes:
    """Made from the raw bytes, so that a hit costs no parsing."""
    manifest = job.model.manifest
    context = (RELEASE, manifest.digest, manifest.name, manifest.version, job.is_file, job.explain, job.parameters)
    return blake3(ascii(context).encode() + b"\n").update(job.body).digest()


class ProcessCache:
    def __init__(self, size: int, seconds: float) -> None:
        self._entries: TTLCache[bytes, bytes] = TTLCache(size, seconds, getsizeof=lambda c: len(c) + ENTRY_OVERHEAD)

    async def get(self, key: bytes) -> bytes | None:
        return self._entries.get(key)

    def put(self, key: bytes, content: bytes) -> None:
        if len(content) + ENTRY_OVERHEAD <= self._entries.maxsize:
            self._entries[key] = content
