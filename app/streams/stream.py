"""One live feed: it takes a request's rows, compares them with its earlier forecasts, and remembers the new one."""

import os
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from app.streams.anomalies import anomaly_document
from app.streams.arrival import Arrival, addition, in_streams_columns, same_rows, whole_window, with_models_names
from app.streams.feedback import Feedback
from app.streams.history import History
from app.streams.review import Findings, Review
from app.streams.rows import columns_of
from app.wire.arrays import as_whole_window
from app.wire.request import Addition, DecodedRequest, Request, make_request
from forecasting.errors import ForecastdError, InputError
from forecasting.forecaster import Forecast
from forecasting.readings import Timeline
from forecasting.readings.wording import count
from forecasting.spec import Spec

# For the objects around the arrays.
OVERHEAD_BYTES, BYTES_PER_SERIES = 2000, 150
RESEND = "send a whole window, without `append`"


class RowsGoneError(ForecastdError):
    """An append that the stream cannot complete."""


class TooFarError(RowsGoneError):
    """The stream has its rows, but those of the append lie too far from them."""


class Taken(NamedTuple):
    request: DecodedRequest
    feedback: Feedback
    findings: Findings


@dataclass(slots=True)
class Stream:
    history: History | None = None
    review: Review = field(default_factory=Review)
    revision: str = ""

    @property
    def size(self) -> int:
        assert self.history is not None
        return OVERHEAD_BYTES + BYTES_PER_SERIES * len(self.history.series) + self.history.size + self.review.size

    def take(self, spec: Spec, request: Request) -> Taken:
        """If the request is refused, nothing has changed."""
        if isinstance(request, DecodedRequest):
            return self._take_window(spec, request)
        try:
            return self._take(spec, request, *self._addition(spec, request))
        except RowsGoneError:
            if not request.readings.fills(spec.window) or request.options.revision is not None:
                raise
            whole = as_whole_window(spec, request)
            # Only a request without `append` may turn the stream back, as another writer's newer rows are then lost.
            turns_back = self.history is not None and whole_window(whole.readings).last < self.history.oldest
            if turns_back or not whole.readings.fills(spec.window):
                raise
        return self.take(spec, whole)

    def remember(self, digest: str, request: DecodedRequest, forecast: Forecast) -> Findings:
        """The stream may have moved on, or been started afresh, since the request's rows were taken."""
        history, timeline = self.history, request.query.timeline
        assert timeline is not None
        if history is None or not same_rows(history.grid, timeline.grid):
            return Findings()
        return self.review.remember(digest, request.query, forecast, history)

    def _take(self, spec: Spec, request: Request, arrival: Arrival, earlier: History | None) -> Taken:
        arrival = with_models_names(spec, arrival)
        appends, names = isinstance(request, Addition), arrival.readings.series
        if appends and len(set(names)) < len(names):
            raise InputError("each series may appear once; found a name that is repeated")
        history, change = (earlier or History.empty(arrival)).with_series(names).taking(arrival, spec, appends)
        if isinstance(request, Addition):
            request = _completed(spec, request, history, arrival)

        if earlier is None:
            self.review = Review()
        elif earlier.series is not history.series:
            self.review.rearrange(earlier.series, history.series)
        findings = self.review.take(change, history, spec.window)
        if findings.changed or earlier is None or earlier.last != history.last or arrival.readings.inputs:
            self.revision = os.urandom(8).hex()
        self.history = history
        return Taken(request, self._feedback(history, arrival, request, appends), findings)

    def _take_window(self, spec: Spec, request: DecodedRequest) -> Taken:
        """A window on another grid, or from before all the rows that are kept, starts the stream afresh."""
        arrival, history = whole_window(request.readings), self.history
        if history is None or not same_rows(history.grid, arrival.grid):
            return self._take(spec, request, arrival, None)
        # Rows that lie well ahead of a window and do not follow it had wrong times, and would hold up all later ones.
        is_behind = arrival.last + spec.horizon < history.last
        if arrival.last >= history.oldest and not (is_behind and history.lacks(arrival.last + 1)):
            return self._take(spec, request, arrival, history)
        taken = self._take(spec, request, arrival, None)
        taken.findings.rewound = True
        note = f"The stream had rows up to {_time(arrival, history.last)}. It starts afresh from this window."
        return taken._replace(feedback=taken.feedback._replace(notes=(note,)))

    def _addition(self, spec: Spec, request: Addition) -> tuple[Arrival, History]:
        if (history := self.history) is None:
            raise RowsGoneError(f"the server holds no rows of this stream; {RESEND}")
        if request.options.revision not in (None, self.revision):
            raise RowsGoneError(f"the stream has changed since that `revision`; {RESEND}")
        arrival = in_streams_columns(spec, addition(spec, request, history.grid), history.wanted)
        if not same_rows(arrival.grid, history.grid) or (spec.grid and spec.grid.step != history.grid.step):
            raise RowsGoneError(f"the stream's rows are on another grid, of {history.grid.freq!r}; {RESEND}")
        if arrival.last < history.oldest or arrival.leaps(history.last, max(spec.window, 2)):
            found, newest = _time(arrival, arrival.last), _time(arrival, history.last)
            raise TooFarError(f"the stream's rows end at {newest}, which is too far from {found}; {RESEND}")
        return arrival, history

    def _feedback(self, history: History, arrival: Arrival, request: DecodedRequest, appends: bool) -> Feedback:
        factors = None if self.review.errors is None else self.review.errors.factors
        notes: tuple[str, ...] = ()
        if factors is not None and request.query.targets != history.series:
            factors = factors[columns_of(request.query.targets, history.series)]
        if appends and arrival.last < history.last:
            notes = (f"The stream's newest row is at {_time(arrival, history.last)}, and the forecast follows that.",)
        anomalies = [
            anomaly_document(anomaly, arrival.grid, arrival.zone)
            for anomaly in self.review.anomalies.latest
            if arrival.first <= anomaly.position <= arrival.last
        ]
        return Feedback(anomalies, notes, factors, self.revision if arrival.last == history.last else None)


def _completed(spec: Spec, request: Addition, history: History, arrival: Arrival) -> DecodedRequest:
    held = history.last + 1 - max(history.first, history.oldest)
    too_few = f"this version reads {count(spec.window, 'row')}, and the stream holds {held:,}; {RESEND}"
    if held < spec.window and (history.first < history.oldest or not spec.any_series):
        raise RowsGoneError(too_few)
    readings = history.window(spec, arrival.zone)
    if arrival.readings.notes:
        readings = replace(readings, notes=arrival.readings.notes)
    return make_request(spec, readings, request.future, request.options)


def _time(arrival: Arrival, position: int) -> str:
    return Timeline(arrival.grid, position, 1, arrival.zone).iso()[0]
