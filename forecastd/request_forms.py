"""The forms in which Client sends readings, and its reading of the answers."""

import io
from typing import Any, NamedTuple

import httpx
import numpy as np
import orjson

from forecasting.arrays import Indices, Units
from forecasting.documents import as_json
from forecasting.query import Future
from forecasting.readings import Input, Readings
from forecasting.readings.time.zones import is_fixed
from forecasting.spec import Spec

JSON, NPY = "application/json", "application/x-npy"


class Message(NamedTuple):
    body: bytes
    media_type: str
    parameters: dict[str, Any]


class Answer(NamedTuple):
    version: int
    series: tuple[str, ...]
    tables: Units
    """`[1 + levels, steps, series]`."""
    fields: dict[str, Any]
    """Such as `notes` and `anomalies`."""
    revision: str | None


def as_array(spec: Spec, readings: Readings, options: dict[str, Any]) -> Message | None:
    """The newest rows as .npy, which is the quickest to write and to read. None if they need more than that can say."""
    timeline = readings.timeline
    if readings.series != spec.series or spec.known or readings.inputs or readings.static:
        return None
    parameters = options | {"quantiles": ",".join(map(repr, options["quantiles"])) or None}
    if timeline is not None:
        if timeline.grid != spec.grid:
            return None
        parameters |= {"end": timeline.iso_at(timeline.rows - 1), "timezone": _named_zone(readings)}
    np.save(file := io.BytesIO(), readings.values[-spec.window :])
    return Message(file.getvalue(), NPY, {name: value for name, value in parameters.items() if value is not None})


def as_document(readings: Readings, rows: Indices, future: Future | None, options: dict[str, Any]) -> Message:
    """Those rows, which are in order, as JSON."""
    fields: dict[str, Any] = options | {"window": readings.values[rows], "future": future}
    if readings.named:
        fields["series"] = readings.series
    if (timeline := readings.timeline) is not None:
        times = timeline.span(int(rows[0]), int(rows[-1]) + 1).iso()
        fields |= {"timestamps": [times[row] for row in (rows - rows[0]).tolist()], "timezone": _named_zone(readings)}
    for name, (values, categories) in readings.inputs.items():
        with_coming = np.vstack([values[rows], values[len(readings.values) :]])
        fields.setdefault("inputs", {})[name] = _by_series(readings.series, Input(with_coming, categories))
    for name, attribute in readings.static.items():
        fields.setdefault("static", {})[name] = _by_series(readings.series, attribute)
    return Message(as_json({name: value for name, value in fields.items() if value is not None}), JSON, {})


def answer_of(response: httpx.Response, series: tuple[str, ...], levels: list[float]) -> Answer | None:
    """`series` are those that an array's columns stand for. None if there were too many notes for an array's header."""
    version, revision = int(response.headers["X-Model-Version"]), response.headers.get("X-Stream-Revision")
    if response.headers["Content-Type"] == NPY:
        fields, array = orjson.loads(response.headers.get("X-Details", "{}")), np.load(io.BytesIO(response.content))
        return (
            None if "omitted" in fields else Answer(version, series, array if levels else array[None], fields, revision)
        )
    fields = orjson.loads(response.content)
    tables = np.array([fields["forecast"], *(fields["quantiles"][repr(level)] for level in levels)], float)
    return Answer(version, tuple(fields["series"]), tables, fields, revision)


def _named_zone(readings: Readings) -> str | None:
    zone = readings.timeline.zone if readings.timeline is not None else None
    return None if zone is None or is_fixed(zone) else zone


def _by_series(series: tuple[str, ...], given: Input) -> dict[str, Any]:
    values, categories = given
    if categories is None:
        return dict(zip(series, np.ascontiguousarray(values.T), strict=True))
    words = np.array([*categories, None], object)[np.nan_to_num(values, nan=-1).astype(int)]
    return dict(zip(series, words.T.tolist(), strict=True))
