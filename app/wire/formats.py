"""The table of wire formats. A new format is one entry here."""

from collections.abc import Callable
from typing import NamedTuple

from app.wire.file_body import decode_file
from app.wire.json_answer import encode_forecast
from app.wire.json_body import decode_json, decode_json_quickly
from app.wire.request import DecodedRequest
from forecasting.forecaster import Forecast
from forecasting.spec import Spec
from model_store.manifest import Manifest

JSON = "application/json"


class WireFormat(NamedTuple):
    name: str
    """Keeps the cached answers of two formats apart."""
    decode: Callable[[Spec, bytes, dict[str, str]], DecodedRequest]
    """Takes the body and the query parameters."""
    encode: Callable[[Manifest, DecodedRequest, Forecast], bytes]
    answer_type: str
    """The media type of what `encode` writes."""
    decode_quickly: Callable[[Spec, bytes, dict[str, str]], DecodedRequest | None] | None = None
    """Runs in the server's own process. Without it, or if it gives None, a child process runs `decode`."""


_FILE = WireFormat("file", decode_file, encode_forecast, JSON)

FORMATS = {
    JSON: WireFormat("json", decode_json, encode_forecast, JSON, decode_json_quickly),
    "text/csv": _FILE,
    "text/tab-separated-values": _FILE,
    "application/gzip": _FILE,
}


def format_of(content_type: str) -> WireFormat:
    """Any other type is taken for JSON, because a bare `curl -d` calls its body a form."""
    return FORMATS.get(content_type.partition(";")[0].strip().lower()) or FORMATS[JSON]
