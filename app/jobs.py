"""A request that needs computing, and the computing of several together."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from app.decode import decode
from app.encode import encode_forecast, encode_relations
from app.loaded import Loaded
from app.schemas import Asked
from forecasting.forecaster import Forecast


class Answer(NamedTuple):
    content: bytes
    asked: Asked
    forecast: Forecast | None


@dataclass(slots=True, eq=False)
class Job:
    model: Loaded
    body: bytes
    is_file: bool
    parameters: dict[str, str]
    explain: bool
    answer: asyncio.Future[Answer | Exception] = field(default_factory=asyncio.Future)


Progress = Iterator[tuple[Job, Answer | Exception] | None]


def compute(jobs: list[Job]) -> Progress:
    """Answer jobs for one model, yielding None wherever the work can pause. A job that fails takes no other with it.

    All are decoded before any is forecast, which keeps each stage's code in the processor's cache.
    """
    model = jobs[0].model
    by_levels: dict[tuple[float, ...], list[tuple[Job, Asked]]] = defaultdict(list)
    for job in jobs:
        try:
            asked = decode(model.manifest, job.body, job.is_file, job.parameters)
            if job.explain:
                relations = model.forecaster.relations(asked.query)
                yield job, Answer(encode_relations(model.manifest, asked, relations), asked, None)
            else:
                by_levels[asked.query.levels].append((job, asked))
                yield None
        except Exception as error:
            yield job, error
    for alike in by_levels.values():
        for start in range(0, len(alike), model.batch_size):
            yield from _forecast(model, alike[start : start + model.batch_size])


def _forecast(model: Loaded, batch: list[tuple[Job, Asked]]) -> Progress:
    try:
        forecasts = model.forecaster.forecast([asked.query for _, asked in batch])
        for (job, asked), forecast in zip(batch, forecasts, strict=True):
            yield job, Answer(encode_forecast(model.manifest, asked, forecast), asked, forecast)
    except Exception as error:
        if len(batch) == 1:
            yield batch[0][0], error
        else:
            for single in batch:
                yield from _forecast(model, [single])
