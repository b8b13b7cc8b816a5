"""Admit requests and read their bodies, within limits on count, bytes and time."""

import asyncio
import io

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app.config import MIB, Config
from app.queue.room import Place, Room
from app.wire.compression import GZIP_MAGIC, is_gzip_encoding, unpacked_pieces
from forecasting.errors import TooLargeError


class Intake:
    def __init__(self, config: Config) -> None:
        self.requests = Room(config.queue_requests)
        self.bodies = Room(config.queue_mb * MIB)
        self._largest = min(config.max_body_mb, config.queue_mb) * MIB
        self._seconds = config.body_timeout

    async def admit(self, headers: dict[bytes, bytes], receive: Receive, place: Place) -> bytes:
        """The body, unpacked. Its bytes are held in `place`, a place in the room for bodies."""
        encoded = is_gzip_encoding(headers.get(b"content-encoding", b""))
        declared = int(headers.get(b"content-length", 0))
        self._check_size(declared)
        self.requests.check(place.model, 1)
        self.bodies.check(place.model, declared)
        try:
            async with place.begin_transfer(self._seconds):
                body = await self._read(receive, place)
                if encoded:
                    body = await self._unpack(body, place)
                # A file may itself be gzipped. The reader would unpack it too, but with no regard to these limits.
                if body.startswith(GZIP_MAGIC):
                    body = await self._unpack(body, place)
        except TimeoutError:
            detail = f"the body must arrive within {self._seconds:g} s, and without a pause if the server is busy"
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        place.end_transfer()
        if body.startswith(GZIP_MAGIC):
            raise HTTPException(400, "a file may be gzipped once; found gzip inside gzip")
        return body

    async def _read(self, receive: Receive, place: Place) -> bytes:
        # Copied as they arrive: joining many large bodies at their end would stall the event loop.
        body = io.BytesIO()
        more = True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            piece, more = message.get("body", b""), message.get("more_body", False)
            self._count(piece, body, place)
            if not (body.tell() or more):
                return piece
            body.write(piece)
        return body.getvalue()

    async def _unpack(self, packed: bytes, place: Place) -> bytes:
        body = io.BytesIO()
        for piece in unpacked_pieces(packed):
            self._count(piece, body, place)
            body.write(piece)
            await asyncio.sleep(0)
        place.give_back(len(packed))
        return body.getvalue()

    def _count(self, piece: bytes, body: io.BytesIO, place: Place) -> None:
        """Bytes count as they come, so that a slow sender cannot reserve the whole queue."""
        self._check_size(body.tell() + len(piece))
        place.moved(len(piece))
        place.take(len(piece))

    def _check_size(self, size: int) -> None:
        if size > self._largest:
            raise TooLargeError(f"a body may have {self._largest:,} bytes, once unpacked; found {size:,} or more")
