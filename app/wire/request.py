"""What every decoder makes of a body, and the checks that all formats share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.wire.fields import ForecastOptions
from app.wire.limits import MAX_CELLS, MAX_COMPUTED, MAX_ROWS, MAX_SERIES, MAX_UNFAMILIAR_CELLS
from forecasting.arrays import Units
from forecasting.errors import ForecastdError, InputError, TooLargeError
from forecasting.models.intervals import CENTRAL_80
from forecasting.query import Future, Query, make_query
from forecasting.ranges import first_beyond, surely_within
from forecasting.readings import Readings
from forecasting.spec import Spec

LARGEST_NUMBER = float(np.finfo(np.float32).max)


class DecodedRequest(NamedTuple):
    """A request, once it has been read and checked."""

    query: Query
    options: ForecastOptions
    readings: Readings


class Addition(NamedTuple):
    """A request with `append`. It has no query until its stream has supplied the other rows."""

    options: ForecastOptions
    readings: Readings
    """A file's rows have their timeline. An array's are placed later, on the stream's grid, by the fields below."""
    future: Future | None
    times: list[str] | None = None
    """Of each row, or of the last alone."""
    timezone: str | None = None
    erases: bool = False
    """Whether a missing reading replaces one that the stream holds. A file's may be one that it just did not list."""


Request = DecodedRequest | Addition


class Decoded(NamedTuple):
    requests: Iterable[Request]
    """They may be made only as they are asked for, so that the work on a long list can pause."""
    is_list: bool = False


def make_request(spec: Spec, readings: Readings, future: Future | None, wanted: ForecastOptions) -> DecodedRequest:
    levels = wanted.quantiles or []
    if wanted.stream is not None:
        check_stream(wanted, readings.timeline is not None)
        levels = [*levels, *(level for level in CENTRAL_80 if level not in levels)]
    elif wanted.append or wanted.revision is not None:
        check_stream(wanted, True)
    query = make_query(spec, readings, future, wanted.horizon, levels)
    _check_work(spec, query)
    return DecodedRequest(query, wanted, readings)


def unfamiliar_cells(spec: Spec, query: Query) -> int:
    """A trained model makes a short window up to a whole one, and measures a new series by its window."""
    if spec.is_pretrained:
        return 0
    rows = spec.unblended.window
    new = 0 if query.series == spec.series else sum(name not in spec.places for name in query.series)
    return new * rows + (len(query.series) - new) * max(rows - len(query.window), 0)


def _check_work(spec: Spec, query: Query) -> None:
    """A small body that names many series could otherwise cost gigabytes."""
    if (cells := unfamiliar_cells(spec, query)) > MAX_UNFAMILIAR_CELLS:
        raise TooLargeError(
            f"new series and the rows that a short window lacks may come to {MAX_UNFAMILIAR_CELLS:,} readings; "
            f"found {cells:,}. Send fewer series at once"
        )
    if not spec.is_pretrained and (values := len(query.levels) * spec.horizon * len(query.series)) > MAX_COMPUTED:
        raise TooLargeError(f"the model's steps may have {MAX_COMPUTED:,} quantile values; these would be {values:,}")


def check_stream(wanted: ForecastOptions, has_times: bool) -> None:
    if wanted.stream is None:
        raise InputError("`append` and `revision` need `stream`, the name of the feed")
    if wanted.revision is not None and not wanted.append:
        raise InputError("`revision` needs `append`: a whole window is taken whatever the stream holds")
    if not has_times:
        raise InputError("`stream` needs `timestamps` or `end`, so that later readings can be matched")


@contextmanager
def in_window(place: int | None) -> Iterator[None]:
    """Makes an error say which request of a list it is about."""
    try:
        yield
    except ForecastdError as error:
        if place is None:
            raise
        raise type(error)(f"windows[{place}]: {error}") from None


def check_window(spec: Spec, values: Units) -> None:
    """`values` is one window or a stack of them."""
    rows, width = values.shape[-2:]
    if rows > MAX_ROWS or width > MAX_SERIES or values.size > MAX_CELLS:
        raise TooLargeError(
            f"a window may have {MAX_ROWS:,} rows, {MAX_SERIES:,} series and {MAX_CELLS:,} readings; "
            f"found {values.size // max(width, 1):,} rows of {width:,}"
        )
    if not values.size:
        shape = f"{spec.window} rows of {len(spec.series)} series" if spec.series else "readings"
        raise InputError(f"the window must have {shape}; found none")


def trimmed(request: Request, body_size: int) -> Request:
    """Let go of rows that nothing will read. Two times far apart make millions of them from a small body.

    A stream's older rows score its earlier forecasts, so it keeps as many as a body of that size can fill.
    """
    if isinstance(request, Addition):
        return request
    query, options, readings = request
    rows, width = readings.values.shape
    kept = len(query.window) if options.stream is None else max(len(query.window), body_size // width)
    if rows <= 2 * kept:
        return request
    newest = replace(
        readings,
        values=readings.values[-kept:].copy(),
        timeline=None if readings.timeline is None else readings.timeline.span(rows - kept, rows),
        inputs={
            name: each._replace(values=each.values[rows - kept :].copy()) for name, each in readings.inputs.items()
        },
    )
    return DecodedRequest(replace(query, window=query.window.copy()), options, newest)


def check_range(values: Units, where: str = "the window") -> None:
    if not surely_within(values, LARGEST_NUMBER) and (place := first_beyond(values, LARGEST_NUMBER)):
        row, column = place
        raise InputError(
            f"readings must be finite and within ±{LARGEST_NUMBER:.1e}; "
            f"found {values[row, column]:g} in {where}, row {row}, column {column}"
        )
