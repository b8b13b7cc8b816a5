"""A forecast as the JSON that HTTP answers with and that `predict` prints."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import orjson

from forecasting.forecaster import Forecast
from forecasting.readings import Timeline

# A server is asked about the same few steps by all the feeds that keep one clock.
_times_of = lru_cache(maxsize=128)(Timeline.iso)


def forecast_document(name: str, version: int, forecast: Forecast, levels: Sequence[float]) -> dict[str, Any]:
    """`levels` are the quantiles to show; the forecast may hold more."""
    document: dict[str, Any] = {"model": name, "version": version, "series": forecast.series}
    if forecast.timeline is not None:
        document["timestamps"] = _times_of(forecast.timeline)
    document["forecast"] = forecast.points
    if levels:
        document["quantiles"] = {repr(level): forecast.quantiles[level] for level in levels}
    if forecast.filled:
        document["filled"] = forecast.filled
    if forecast.notes:
        document["notes"] = forecast.notes
    return document


def as_json(document: Any) -> bytes:
    """Arrays become lists, and NaN becomes null."""
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
