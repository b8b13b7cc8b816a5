"""The table of wire formats. A new format is one entry here."""

import math
from collections.abc import Callable
from typing import NamedTuple

from app.wire.file_body import decode_file
from app.wire.json_answer import encode_forecast
from app.wire.json_body import decode_json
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
    seconds_per_byte: float
    """About what decoding costs; infinite if the size of a body does not tell."""


_FILE = WireFormat("file", decode_file, encode_forecast, JSON, math.inf)

FORMATS = {
    JSON: WireFormat("json", decode_json, encode_forecast, JSON, 3e-9),
    "text/csv": _FILE,
    "text/tab-separated-values": _FILE,
    "application/gzip": _FILE,
}


def format_of(content_type: str) -> WireFormat:
    """Any other type is taken for JSON, because a bare `curl -d` calls its body a form."""
    return FORMATS.get(content_type.partition(";")[0].strip().lower()) or FORMATS[JSON]
