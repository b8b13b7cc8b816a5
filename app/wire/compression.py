"""Unpack gzip a piece at a time, so that limits apply before the bytes exist."""

import zlib
from collections.abc import Iterator

from starlette.exceptions import HTTPException

GZIP_MAGIC = b"\x1f\x8b"
PACKED_PIECE, UNPACKED_PIECE = 64 << 10, 256 << 10


def is_gzip_encoding(content_encoding: bytes) -> bool:
    """Refuses any other encoding."""
    encoding = content_encoding.decode("latin-1").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        detail = f"Content-Encoding must be gzip, or absent; found {encoding[:60]!r}"
        raise HTTPException(415, detail, {"Accept-Encoding": "gzip"})
    return encoding.endswith("gzip")


def unpacked_pieces(packed: bytes) -> Iterator[bytes]:
    """Each piece takes little work, and may be empty. The gzip module can work for seconds to give one byte."""
    member = zlib.decompressobj(wbits=31)
    for start in range(0, len(packed), PACKED_PIECE):
        rest = packed[start : start + PACKED_PIECE]
        while rest:
            if member.eof:
                # Files may be joined, and padded with zeros.
                if not (rest := rest.lstrip(b"\0")):
                    break
                member = zlib.decompressobj(wbits=31)
            try:
                yield member.decompress(rest, UNPACKED_PIECE)
            except zlib.error as error:
                raise HTTPException(400, f"the body is not valid gzip: {str(error).rpartition(': ')[2]}") from None
            rest = member.unused_data if member.eof else member.unconsumed_tail
    if not member.eof:
        raise HTTPException(400, "the body is not valid gzip: it ends too soon")
