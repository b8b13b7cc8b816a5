"""From forecasts to the bytes of a response."""

from typing import Any

import numpy as np
import orjson

from app.http.schemas import DecodedRequest
from forecasting.arrays import Units
from forecasting.forecaster import Forecast
from model_store.manifest import Manifest

LEANS_SHOWN = 10


def encode_forecast(manifest: Manifest, request: DecodedRequest, forecast: Forecast) -> bytes:
    document: dict[str, Any] = {"model": manifest.name, "version": manifest.version, "series": forecast.series}
    if forecast.timeline is not None:
        document["timestamps"] = forecast.timeline.iso()
    document["forecast"] = forecast.points
    if request.options.quantiles:
        document["quantiles"] = {repr(level): forecast.quantiles[level] for level in request.options.quantiles}
    if forecast.filled:
        document["filled"] = forecast.filled
    if request.readings.notes:
        document["notes"] = request.readings.notes
    if request.options.history:
        query = request.query
        document["history"] = {"readings": query.window.take(manifest.columns(forecast.series), axis=1)}
        if query.timeline is not None:
            document["history"]["timestamps"] = query.timeline.iso()
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def encode_relations(manifest: Manifest, request: DecodedRequest, relations: Units) -> bytes:
    targets = set(manifest.targets)
    series = tuple(name for name in request.query.order if name in targets)
    leaned_on = {}
    for name, row in zip(series, manifest.columns(series), strict=True):
        weights = relations[row]
        strongest = np.argpartition(-weights, min(LEANS_SHOWN, len(weights) - 1))[:LEANS_SHOWN]
        leaned_on[name] = [
            {"series": manifest.series[other], "weight": round(float(weights[other]), 6)}
            for other in strongest[np.argsort(-weights[strongest])]
            if weights[other] > 0
        ]
    return orjson.dumps({"model": manifest.name, "version": manifest.version, "series": series, "leaned_on": leaned_on})
