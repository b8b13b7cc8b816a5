"""A request that needs computing, and the computing of several together."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from app import metrics
from app.models.served import BATCH_SERIES, ServedModel
from app.streams.feedback import Feedback
from app.wire.answers import Answers, Encoded, Result
from app.wire.formats import FORMATS, JSON, WireFormat
from app.wire.json_answer import explanation
from app.wire.limits import MAX_CELLS
from app.wire.request import DecodedRequest, Request, in_window, trimmed, unfamiliar_cells
from forecasting.documents import as_json
from forecasting.errors import InputError, TooLargeError
from forecasting.forecaster import Forecast
from forecasting.pretrained.lists import check_work
from forecasting.query import Query

# In one run of a model. A request that wants more is a large answer.
MOST_VALUES = 500_000
MOST_EXPLAINED = 20_000


class Answer(NamedTuple):
    encoded: Encoded
    results: list[Result]


class NeedsDecoder(Exception):
    """The job's body must be decoded in a child process."""


class NeedsStreams:
    """The job's requests have been decoded, and must visit their streams before they can be forecast."""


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
    answer_type: str = JSON
    requests: list[Request] | None = None
    """Once the body has been decoded."""
    is_list: bool = False
    feedback: dict[int, Feedback] = field(default_factory=dict)
    """By the place of each request that has a stream."""
    has_turn: bool = False
    abandoned: bool = False


Outcome = Answer | NeedsStreams | Exception
Progress = Iterator[tuple[Job, Outcome] | None]


class _Part(NamedTuple):
    """One of a job's requests."""

    job: Job
    place: int
    request: DecodedRequest


def compute(jobs: list[Job]) -> Progress:
    """Answer jobs for one model, yielding None wherever the work can pause. A job that fails takes no other with it.

    All are decoded before any is forecast, which keeps each stage's code in the processor's cache.
    """
    model = jobs[0].model
    by_levels: dict[tuple[float, ...], list[_Part]] = defaultdict(list)
    for job in jobs:
        try:
            if job.requests is None:
                yield from _decode_quickly(job)
            if hindrance := _hindrance(job):
                yield job, hindrance
            elif job.explain:
                yield from _explain(job)
            else:
                for place, request in enumerate(cast(list[DecodedRequest], job.requests)):
                    by_levels[request.query.levels].append(_Part(job, place, request))
        except Exception as error:
            yield job, error
    results: dict[Job, dict[int, Result]] = {job: {} for job in jobs}
    for parts in by_levels.values():
        queries = [part.request.query for part in parts]
        largest = max([_values_computed(model, query) for query in queries])
        widest = max([len(query.series) for query in queries])
        size = max(min(BATCH_SERIES[model.forecaster.model.device] // widest, MOST_VALUES // largest), 1)
        for start in range(0, len(parts), size):
            yield from _forecast(model, parts[start : start + size], results)


def _decode_quickly(job: Job) -> Iterator[None]:
    decode = job.format.decode_quickly
    if decoded := decode and decode(job.model.manifest.spec, job.body, job.parameters):
        requests = []
        for request in decoded.requests:
            requests.append(trimmed(request, len(job.body)))
            yield None
        job.requests, job.is_list = requests, decoded.is_list


def _hindrance(job: Job) -> Outcome | None:
    """Whatever must happen before the job can be computed."""
    if job.requests is None:
        return NeedsDecoder()
    values, has_streams = 0, False
    for request in job.requests:
        if request.options.history and job.answer_type != JSON:
            raise InputError("`history` needs an answer in JSON")
        if isinstance(request, DecodedRequest):
            query = request.query
            # The forecasts of one window are never too many, as the model's own horizon limits them.
            values += (len(query.levels) + job.is_list) * query.horizon * len(query.targets)
        elif job.explain:
            raise InputError("an explanation needs a whole window, without `append`")
        has_streams |= request.options.stream is not None
    if values > MAX_CELLS:
        kind = "values" if job.is_list else "quantile values"
        raise TooLargeError(f"an answer may have {MAX_CELLS:,} {kind}; these would be {values:,}")
    if job.explain:
        return None
    if job.is_list and job.model.manifest.spec.is_slow:
        check_work([request.query for request in job.requests if isinstance(request, DecodedRequest)])
    if has_streams and not job.feedback:
        return NeedsStreams()
    if not job.is_list:
        values = _values_computed(job.model, cast(DecodedRequest, job.requests[0]).query)
    return LargeAnswer(values) if values > MOST_VALUES and not job.has_turn else None


def _values_computed(model: ServedModel, query: Query) -> int:
    """A trained model works out all its steps, whichever are wanted. An unfamiliar cell costs as much as five."""
    spec = model.manifest.spec
    steps = spec.horizon if spec.series else query.horizon
    return max(len(query.levels), 1) * steps * len(query.series) + 5 * unfamiliar_cells(spec, query)


def _explain(job: Job) -> Progress:
    documents, requests = [], cast(list[DecodedRequest], job.requests)
    if (series := sum(len(request.query.targets) for request in requests)) > MOST_EXPLAINED:
        raise TooLargeError(f"an answer may explain {MOST_EXPLAINED:,} series in all; these would be {series:,}")
    for place, request in enumerate(requests):
        with in_window(place if job.is_list else None):
            relations = job.model.forecaster.relations(request.query)
        documents.append(explanation(job.model.manifest, request, relations))
        yield None
    yield job, Answer(Encoded(as_json(documents if job.is_list else documents[0])), [])


def _forecast(model: ServedModel, parts: list[_Part], results: dict[Job, dict[int, Result]]) -> Progress:
    """A job leaves `results` once it has its outcome."""
    if not (parts := [part for part in parts if part.job in results]):
        return
    metrics.BATCH_SIZE.observe(len(parts))
    try:
        with in_window(parts[0].place if len(parts) == 1 and parts[0].job.is_list else None):
            forecasts = model.forecaster.forecast([part.request.query for part in parts])
    except Exception as error:
        if len(parts) == 1:
            del results[parts[0].job]
            yield parts[0].job, error
        else:
            for single in parts:
                yield from _forecast(model, [single], results)
        return
    for (job, place, request), forecast in zip(parts, forecasts, strict=True):
        done = results[job]
        done[place] = _result(job, place, request, forecast)
        if len(done) == len(job.requests or ()):
            yield job, _encoded(job, results.pop(job))
    yield None


def _result(job: Job, place: int, request: DecodedRequest, forecast: Forecast) -> Result:
    if (feedback := job.feedback.get(place)) is None:
        return Result(request, forecast)
    return Result(request, feedback.applied_to(forecast, request.query, job.model.manifest.spec), feedback.anomalies)


def _encoded(job: Job, by_place: dict[int, Result]) -> Answer | Exception:
    results, encode = [by_place[place] for place in range(len(by_place))], FORMATS[job.answer_type].encode
    assert encode is not None
    try:
        return Answer(encode(Answers(job.model.manifest, results, job.is_list)), results)
    except Exception as error:
        return error
