"""The table of wire formats. A new format is one entry here."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from app.wire.answers import Answers, Encoded
from app.wire.file_body import decode_file
from app.wire.json_answer import encode_json
from app.wire.json_body import decode_json, decode_json_quickly
from app.wire.npy import decode_npy, encode_npy
from app.wire.plain_csv import decode_plain_csv
from app.wire.request import Decoded
from app.wire.table_answer import encode_arrow, encode_csv
from forecasting.spec import Spec

JSON = "application/json"


class WireFormat(NamedTuple):
    name: str
    """Keeps the cached answers to bodies of two formats apart."""
    decode: Callable[[Spec, bytes, dict[str, str]], Decoded]
    """Takes the body and the query parameters."""
    encode: Callable[[Answers], Encoded] | None = None
    """For a format that answers can have too."""
    decode_quickly: Callable[[Spec, bytes, dict[str, str]], Decoded | None] | None = None
    """Runs in the server's own process. Without it, or if it gives None, a child process runs `decode`."""


_FILE = WireFormat("file", decode_file)

FORMATS = {
    JSON: WireFormat("json", decode_json, encode_json, decode_json_quickly),
    "application/x-npy": WireFormat("npy", decode_npy, encode_npy, decode_npy),
    "text/csv": _FILE._replace(encode=encode_csv, decode_quickly=decode_plain_csv),
    "application/vnd.apache.arrow.stream": _FILE._replace(encode=encode_arrow),
    "application/vnd.apache.arrow.file": _FILE,
    "application/vnd.apache.parquet": _FILE,
    "application/x-parquet": _FILE,
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": _FILE,
    "text/tab-separated-values": _FILE,
    "application/gzip": _FILE,
}


def format_of(content_type: str) -> WireFormat:
    """Any other type is taken for JSON, because a bare `curl -d` calls its body a form."""
    return FORMATS.get(content_type.partition(";")[0].strip().lower()) or FORMATS[JSON]


@lru_cache(maxsize=64)
def answer_type(accept: str) -> str:
    """The media type that an Accept header likes best. It is JSON if the header names none that can be written."""
    best, highest = JSON, 0.0
    for choice in accept.lower().replace(" ", "").split(",", 32):
        media_type, _, quality = choice.partition(";")
        if media_type in FORMATS and FORMATS[media_type].encode and (weight := _weight(quality)) > highest:
            best, highest = media_type, weight
    return best


def _weight(parameters: str) -> float:
    try:
        return float(dict(each.partition("=")[::2] for each in parameters.split(";")).get("q", 1))
    except ValueError:
        return 0
