"""uvicorn's fast HTTP/1.1 connection, with limits on request headers, and past offers of an upgrade."""

import asyncio
from functools import cache
from http import HTTPStatus

import httptools
from starlette.exceptions import HTTPException
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.config import Config
from app.http.problems import problem_response

LARGEST_HEAD = 64 << 10
MOST_PIPELINED = 256
_settings = cache(Config.from_environment)


class Protocol(HttpToolsProtocol):
    _in_head = False
    _head_bytes = 0
    """Bytes that the parser has taken since it last finished headers or gave a piece of a body."""
    _head_timer: asyncio.TimerHandle | None = None
    _write_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_if_idle()

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in (self._head_timer, self._write_timer, self.timeout_keep_alive_task):
            if timer:
                timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        data = bytes(data)
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        try:
            while data:
                data = self._feed(data)
        except httptools.HttpParserError:
            return self._refuse(400, "the request must be well-formed HTTP/1.1")
        if self._head_bytes > LARGEST_HEAD:
            return self._refuse(431, f"a request's headers may have {LARGEST_HEAD:,} bytes; found more")
        if self.cycle is not None and not self.cycle.response_complete:
            return
        if not self._in_head:
            self._close_if_idle()
        elif self._head_timer is None:
            seconds = _settings().header_timeout
            detail = f"a request's headers must arrive within {seconds:g} s"
            self._head_timer = self.loop.call_later(seconds, self._refuse, 408, detail)

    def _feed(self, data: bytes) -> bytes:
        """Returns what is still to be parsed.

        The parser takes all that follows an `Upgrade` header for the new protocol, the body included. Java and
        `curl --http2` offer one. A server may ignore the offer, so the request is parsed again without it.
        """
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            if not self._offers_upgrade():
                raise httptools.HttpParserError from None
            first = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
            headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
            return b"\r\n".join([first, *headers, b"", data[upgrade.args[0] :]])
        return b""

    def _offers_upgrade(self) -> bool:
        return self.parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers)

    def on_message_begin(self) -> None:
        self._in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._in_head, self._head_bytes = False, 0
        if self._head_timer:
            self._head_timer.cancel()
            self._head_timer = None
        if len(self.pipeline) >= MOST_PIPELINED:
            raise httptools.HttpParserError
        if not self._offers_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self._offers_upgrade():
            super().on_message_complete()

    def pause_writing(self) -> None:
        """Closing would wait for ever to send the rest to a caller that does not read."""
        self._write_timer = self.loop.call_later(_settings().body_timeout, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._write_timer:
            self._write_timer.cancel()
        super().resume_writing()

    def _close_if_idle(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)

    def _refuse(self, status: int, detail: str) -> None:
        response = problem_response(HTTPException(status, detail, {"Connection": "close"}))
        first = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()
        headers = [b"%s: %s" % header for header in response.raw_headers]
        # A refusal must not be taken for the answer to an earlier request of this connection.
        if self.cycle is None or self.cycle.response_complete or self.cycle.more_body:
            self.transport.write(b"\r\n".join([first, *headers, b"", response.body]))
        self.transport.close()
