"""Send answers, within limits on the bytes that wait for their callers and on time."""

from starlette.types import Send

from app.config import MIB, Config
from app.logs import log
from app.queue.room import Place, Room

# Handed over whole, a longer answer would wait in the connection's buffer, where nothing counts it.
SHORT_ANSWER, PIECE = 64 << 10, 256 << 10


class Delivery:
    def __init__(self, config: Config) -> None:
        self.answers = Room(config.queue_mb * MIB)
        self._seconds = config.body_timeout

    async def send(self, model: str, headers: list[tuple[bytes, bytes]], content: bytes, send: Send) -> None:
        headers = [*headers, (b"content-length", b"%d" % len(content))]
        start = {"type": "http.response.start", "status": 200, "headers": headers}
        if len(content) <= SHORT_ANSWER:
            await send(start)
            return await send({"type": "http.response.body", "body": content})
        with Place(self.answers, model) as place:
            place.take(len(content))
            try:
                async with place.begin_transfer(self._seconds):
                    await send(start)
                    for offset in range(0, len(content), PIECE):
                        piece = content[offset : offset + PIECE]
                        await send({"type": "http.response.body", "body": piece, "more_body": True})
                        place.moved(PIECE)
                    # This waits for the last piece to leave the buffer.
                    await send({"type": "http.response.body"})
            except TimeoutError:
                # The server closes a connection whose answer is left unfinished.
                log("warning", "answer_cut_off", model=model, detail="the caller did not read it in time")
