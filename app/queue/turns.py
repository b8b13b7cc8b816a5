"""One job at a time, with models taking turns."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Turns:
    def __init__(self) -> None:
        self.holder: str | None = None
        """The model whose turn it is."""
        self._turn = asyncio.Lock()
        self._place_in_line: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def take(self, model: str) -> AsyncIterator[None]:
        """Each model has one place in the line, so none waits behind all of another's jobs."""
        async with self._place_in_line[model], self._turn:
            self.holder = model
            try:
                yield
            finally:
                self.holder = None
