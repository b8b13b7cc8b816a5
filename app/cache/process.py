"""The cache in this process's memory, for a server without Redis."""

from cachetools import TTLCache

ENTRY_OVERHEAD = 400


class ProcessCache:
    def __init__(self, size: int, seconds: float) -> None:
        self._entries: TTLCache[bytes, bytes] = TTLCache(size, seconds, getsizeof=lambda c: len(c) + ENTRY_OVERHEAD)

    async def get(self, key: bytes) -> bytes | None:
        return self._entries.get(key)

    def put(self, key: bytes, content: bytes) -> None:
        if len(content) + ENTRY_OVERHEAD <= self._entries.maxsize:
            self._entries[key] = content
