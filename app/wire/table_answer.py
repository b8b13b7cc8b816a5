"""Encode forecasts as a long table, in CSV or Arrow: a row for each window, series and step."""

from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import orjson

from app.wire.answers import Answers, Encoded, details_of, remarks
from forecasting.arrays import Units
from forecasting.errors import InputError
from forecasting.forecaster import Forecast
from forecasting.readings import write_csv


def encode_csv(answers: Answers) -> Encoded:
    names, values = _value_columns(answers)
    starts = []
    for place, (_, forecast, _) in enumerate(answers.results):
        window = b"%d," % place if answers.is_list else b""
        times = forecast.timeline.iso() if forecast.timeline else range(1, len(forecast.points) + 1)
        cells = product(map(_cell, forecast.series), [f",{time},".encode() for time in times])
        starts += [window + series + time for series, time in cells]
    # orjson writes numbers ten times as fast as Python does.
    numbers = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b"null", b"").split(b"],[")
    header = ",".join(["window"] * answers.is_list + ["unique_id", "ds", *names]).encode()
    return Encoded(b"\n".join([header, *map(bytes.__add__, starts, numbers, strict=True), b""]), details_of(answers))


def encode_arrow(answers: Answers) -> Encoded:
    # Slow to import, and most servers never need it.
    import pyarrow as pa

    def column(values: Any, kind: Any = None) -> Any:
        """`pa.array` would import pandas."""
        values = np.ascontiguousarray(values)
        kind = kind or pa.from_numpy_dtype(values.dtype)
        return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])

    names, values = _value_columns(answers)
    forecasts = [result.forecast for result in answers.results]
    texts = [name.encode() for forecast in forecasts for name in forecast.series for _ in range(len(forecast.points))]
    ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    zones = {forecast.timeline.zone for forecast in forecasts if forecast.timeline}
    kind = pa.timestamp("us", zones.pop() if len(zones) == 1 else "UTC") if zones else None
    columns = {
        "window": column(np.arange(len(forecasts)).repeat([forecast.points.size for forecast in forecasts])),
        "unique_id": pa.StringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(texts))),
        "ds": column(np.concatenate([np.tile(_times(each), len(each.series)) for each in forecasts]), kind),
        **dict(zip(names, map(column, values.T), strict=True)),
    }
    details = [remarks(result) for result in answers.results]
    if not answers.is_list:
        del columns["window"]
    metadata = {"details": orjson.dumps(details if answers.is_list else details[0])}
    batch, sink = (
        pa.RecordBatch.from_arrays(list(columns.values()), list(columns), metadata=metadata),
        pa.BufferOutputStream(),
    )
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return Encoded(sink.getvalue().to_pybytes(), details_of(answers))


def _value_columns(answers: Answers) -> tuple[list[str], Units]:
    """Their names, and `[rows, columns]`."""
    kinds = {
        (tuple(request.options.quantiles or ()), forecast.timeline and forecast.timeline.zone is None)
        for request, forecast, _ in answers.results
    }
    if len(kinds) > 1:
        raise InputError("a table needs the same quantiles in all windows, and times of one kind in all or in none")
    levels = list(dict.fromkeys(kinds.pop()[0]))
    tables = [
        np.stack([forecast.points.T, *(forecast.quantiles[level].T for level in levels)], axis=-1)
        for _, forecast, _ in answers.results
    ]
    values = np.concatenate([table.reshape(-1, 1 + len(levels)) for table in tables])
    return ["forecast", *(f"q{level}" for level in levels)], np.ascontiguousarray(values)


def _times(forecast: Forecast) -> Any:
    return forecast.timeline.instants() if forecast.timeline else np.arange(1, len(forecast.points) + 1)


@lru_cache(maxsize=4096)
def _cell(name: str) -> bytes:
    return write_csv([name], []).removesuffix("\n").encode()
