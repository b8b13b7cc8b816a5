"""What every encoder is given, and what it makes."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from app.wire.request import DecodedRequest
from forecasting.forecaster import Forecast
from model_store.manifest import Manifest

# Proxies allow about 4 KiB for all the headers of an answer.
LONGEST_DETAILS = 3000


class Result(NamedTuple):
    request: DecodedRequest
    forecast: Forecast
    anomalies: Sequence[dict[str, Any]] | None = None
    """For a stream."""


class Answers(NamedTuple):
    manifest: Manifest
    results: list[Result]
    is_list: bool


class Encoded(NamedTuple):
    content: bytes
    details: bytes = b""
    """The header X-Details, for a format that has no room for notes."""


def remarks(result: Result) -> dict[str, Any]:
    """The fields of a JSON answer that are about the readings."""
    fields = {"filled": result.forecast.filled, "notes": result.forecast.notes, "anomalies": result.anomalies}
    return {name: value for name, value in fields.items() if value}


def details_of(answers: Answers) -> bytes:
    """The remarks as JSON in ASCII, for a list by the place of each window that has any."""
    by_place = {place: found for place, result in enumerate(answers.results) if (found := remarks(result))}
    if not by_place:
        return b""
    text = json.dumps(by_place if answers.is_list else by_place[0], separators=(",", ":"))
    return text.replace("\x7f", "\\u007f").encode() if len(text) <= LONGEST_DETAILS else b'{"omitted":true}'
