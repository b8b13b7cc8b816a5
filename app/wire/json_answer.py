"""Encode forecasts, or explanations, as JSON."""

from typing import Any

import numpy as np

from app.wire.answers import Answers, Encoded, Result
from app.wire.request import DecodedRequest
from forecasting.arrays import Units
from forecasting.documents import as_json, forecast_document
from forecasting.query import Query
from model_store.manifest import Manifest

LEANS_SHOWN = 10


def encode_json(answers: Answers) -> Encoded:
    documents = [_document(answers.manifest, result) for result in answers.results]
    return Encoded(as_json(documents if answers.is_list else documents[0]))


def _document(manifest: Manifest, result: Result) -> dict[str, Any]:
    (query, options, _), forecast, anomalies = result
    document = forecast_document(manifest.name, manifest.version, forecast, options.quantiles or ())
    if anomalies is not None:
        document["anomalies"] = anomalies
    if options.history:
        document["history"] = {"readings": query.window.take(_columns_of_targets(query), axis=1)}
        if query.timeline is not None:
            document["history"]["timestamps"] = query.timeline.iso()
    return document


def explanation(manifest: Manifest, request: DecodedRequest, relations: Units) -> dict[str, Any]:
    query, leaned_on = request.query, {}
    for name, row in zip(query.targets, _columns_of_targets(query), strict=True):
        weights = relations[row]
        strongest = np.argpartition(-weights, min(LEANS_SHOWN, len(weights) - 1))[:LEANS_SHOWN]
        leaned_on[name] = [
            {"series": query.series[other], "weight": round(float(weights[other]), 6)}
            for other in strongest[np.argsort(-weights[strongest])]
            if weights[other] > 0
        ]
    return {"model": manifest.name, "version": manifest.version, "series": query.targets, "leaned_on": leaned_on}


def _columns_of_targets(query: Query) -> list[int]:
    place = {name: column for column, name in enumerate(query.series)}
    return [place[name] for name in query.targets]
