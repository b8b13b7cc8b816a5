"""A request that needs computing, and the computing of several together."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from app.models.served import ServedModel
from app.wire.formats import WireFormat
from app.wire.json_answer import encode_relations
from app.wire.request import DecodedRequest
from forecasting.forecaster import Forecast


class Answer(NamedTuple):
    content: bytes
    request: DecodedRequest
    forecast: Forecast | None


@dataclass(slots=True, eq=False)
class Job:
    model: ServedModel
    body: bytes
    format: WireFormat
    parameters: dict[str, str]
    explain: bool
    answer: asyncio.Future[Answer | Exception] = field(default_factory=asyncio.Future)


Progress = Iterator[tuple[Job, Answer | Exception] | None]


def compute(jobs: list[Job]) -> Progress:
    """Answer jobs for one model, yielding None wherever the work can pause. A job that fails takes no other with it.

    All are decoded before any is forecast, which keeps each stage's code in the processor's cache.
    """
    model = jobs[0].model
    by_levels: dict[tuple[float, ...], list[tuple[Job, DecodedRequest]]] = defaultdict(list)
    for job in jobs:
        try:
            request = job.format.decode(model.manifest.spec, job.body, job.parameters)
            if job.explain:
                relations = model.forecaster.relations(request.query)
                yield job, Answer(encode_relations(model.manifest, request, relations), request, None)
            else:
                by_levels[request.query.levels].append((job, request))
                yield None
        except Exception as error:
            yield job, error
    for alike in by_levels.values():
        for start in range(0, len(alike), model.batch_size):
            yield from _forecast(model, alike[start : start + model.batch_size])


def _forecast(model: ServedModel, batch: list[tuple[Job, DecodedRequest]]) -> Progress:
    try:
        forecasts = model.forecaster.forecast([request.query for _, request in batch])
        for (job, request), forecast in zip(batch, forecasts, strict=True):
            yield job, Answer(job.format.encode(model.manifest, request, forecast), request, forecast)
    except Exception as error:
        if len(batch) == 1:
            yield batch[0][0], error
        else:
            for single in batch:
                yield from _forecast(model, [single])
