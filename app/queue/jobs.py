"""A request that needs computing, and the computing of several together."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from app.models.served import ServedModel
from app.wire.formats import WireFormat
from app.wire.json_answer import encode_relations
from app.wire.request import DecodedRequest, quantile_values, trimmed
from forecasting.forecaster import Forecast

# In one run of a model. A request that wants more is a large answer.
MOST_QUANTILE_VALUES = 500_000


class Answer(NamedTuple):
    content: bytes
    request: DecodedRequest
    forecast: Forecast | None


class NeedsDecoder(Exception):
    """The job's body must be decoded in a child process."""


class LargeAnswer(Exception):
    """The job must wait for a turn of its own."""

    def __init__(self, values: int) -> None:
        # Measured, on a value's way from the model into the answer.
        self.working_bytes = 50 * values


@dataclass(slots=True, eq=False)
class Job:
    model: ServedModel
    body: bytes
    format: WireFormat
    parameters: dict[str, str]
    explain: bool
    decoded: DecodedRequest | None = None
    """Set if the body was decoded in another process."""
    has_turn: bool = False
    abandoned: bool = False


Outcome = Answer | Exception
Progress = Iterator[tuple[Job, Outcome] | None]


def compute(jobs: list[Job]) -> Progress:
    """Answer jobs for one model, yielding None wherever the work can pause. A job that fails takes no other with it.

    All are decoded before any is forecast, which keeps each stage's code in the processor's cache.
    """
    model = jobs[0].model
    spec = model.manifest.spec
    by_levels: dict[tuple[float, ...], list[tuple[Job, DecodedRequest]]] = defaultdict(list)
    for job in jobs:
        try:
            request = job.decoded or _decoded_quickly(job)
            if request is None:
                yield job, NeedsDecoder()
            elif job.explain:
                relations = model.forecaster.relations(request.query)
                yield job, Answer(encode_relations(model.manifest, request, relations), request, None)
            elif (values := quantile_values(spec, request.query.levels)) > MOST_QUANTILE_VALUES and not job.has_turn:
                yield job, LargeAnswer(values)
            else:
                by_levels[request.query.levels].append((job, request))
                yield None
        except Exception as error:
            yield job, error
    for levels, alike in by_levels.items():
        fitting = MOST_QUANTILE_VALUES // max(quantile_values(spec, levels), 1)
        size = max(min(model.batch_size, fitting), 1)
        for start in range(0, len(alike), size):
            yield from _forecast(model, alike[start : start + size])


def _decoded_quickly(job: Job) -> DecodedRequest | None:
    decode = job.format.decode_quickly
    request = decode(job.model.manifest.spec, job.body, job.parameters) if decode else None
    return trimmed(request, len(job.body)) if request else None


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
