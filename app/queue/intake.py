"""Admit requests and read their bodies, within limits on count, bytes and time."""

import asyncio
import io

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app import metrics
from app.config import MIB, Config
from forecasting.errors import TooLargeError


class Intake:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._largest = min(config.max_body_mb, config.queue_mb) * MIB
        self._requests = 0
        self._bytes = 0

    async def admit(self, receive: Receive, declared: int) -> bytes:
        """The body, which holds a place in the queue until it is passed to `release`."""
        self._check(declared, self._bytes + declared, self._requests + 1)
        # Copied as they arrive: joining many large bodies at their end would stall the event loop.
        chunks = io.BytesIO()
        size = 0
        self._hold(1, 0)
        try:
            async with asyncio.timeout(self._config.body_timeout):
                more = True
                while more:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    chunk, more = message.get("body", b""), message.get("more_body", False)
                    # Bytes count as they arrive, so that a slow sender cannot reserve the whole queue.
                    self._check(size + len(chunk), self._bytes + len(chunk), self._requests)
                    self._hold(0, len(chunk))
                    if not (size or more):
                        return chunk
                    size += len(chunk)
                    chunks.write(chunk)
        except BaseException as error:
            self._hold(-1, -size)
            if isinstance(error, TimeoutError):
                detail = f"the body must arrive within {self._config.body_timeout:g} s; {size:,} bytes did"
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            raise
        return chunks.getvalue()

    def release(self, body: bytes) -> None:
        self._hold(-1, -len(body))

    async def report(self) -> None:
        """Keep the gauges fresh without touching them on every request."""
        while True:
            metrics.QUEUE_REQUESTS.set(self._requests)
            metrics.QUEUE_BYTES.set(self._bytes)
            await asyncio.sleep(0.1)

    def _hold(self, requests: int, size: int) -> None:
        self._requests += requests
        self._bytes += size

    def _check(self, size: int, queued_bytes: int, queued_requests: int) -> None:
        if size > self._largest:
            raise TooLargeError(f"a body may have {self._largest:,} bytes; found {size:,} or more")
        if queued_requests > self._config.queue_requests or queued_bytes > self._config.queue_mb * MIB:
            raise HTTPException(503, "the queue is full; try again shortly")
