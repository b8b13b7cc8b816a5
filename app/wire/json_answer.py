"""Encode a forecast, or an explanation, as JSON."""

import numpy as np

from app.wire.request import DecodedRequest
from forecasting.arrays import Units
from forecasting.documents import as_json, forecast_document
from forecasting.forecaster import Forecast
from model_store.manifest import Manifest

LEANS_SHOWN = 10


def encode_forecast(manifest: Manifest, request: DecodedRequest, forecast: Forecast) -> bytes:
    document = forecast_document(manifest.name, manifest.version, forecast, request.options.quantiles or ())
    if request.options.history:
        query = request.query
        document["history"] = {"readings": query.window.take(manifest.spec.columns(forecast.series), axis=1)}
        if query.timeline is not None:
            document["history"]["timestamps"] = query.timeline.iso()
    return as_json(document)


def encode_relations(manifest: Manifest, request: DecodedRequest, relations: Units) -> bytes:
    targets = set(manifest.spec.targets)
    series = tuple(name for name in request.query.order if name in targets)
    leaned_on = {}
    for name, row in zip(series, manifest.spec.columns(series), strict=True):
        weights = relations[row]
        strongest = np.argpartition(-weights, min(LEANS_SHOWN, len(weights) - 1))[:LEANS_SHOWN]
        leaned_on[name] = [
            {"series": manifest.spec.series[other], "weight": round(float(weights[other]), 6)}
            for other in strongest[np.argsort(-weights[strongest])]
            if weights[other] > 0
        ]
    return as_json({"model": manifest.name, "version": manifest.version, "series": series, "leaned_on": leaned_on})
