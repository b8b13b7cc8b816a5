"""What every decoder makes of a body, and the checks that all formats share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.wire.fields import ForecastOptions
from app.wire.limits import MAX_CELLS
from forecasting.arrays import Units
from forecasting.errors import InputError, TooLargeError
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


def make_request(spec: Spec, readings: Readings, future: Future | None, wanted: ForecastOptions) -> DecodedRequest:
    levels = wanted.quantiles or []
    if wanted.stream is not None:
        if readings.timeline is None:
            raise InputError("`stream` needs `timestamps` or `end`, so that later readings can be matched")
        levels = [*levels, *CENTRAL_80]
    query = make_query(spec, readings, future, wanted.horizon, levels)
    if (cells := quantile_values(spec, levels)) > MAX_CELLS:
        raise TooLargeError(f"an answer may have {MAX_CELLS:,} quantile values; these would be {cells:,}")
    return DecodedRequest(query, wanted, readings)


def quantile_values(spec: Spec, levels: Sequence[float]) -> int:
    return len(levels) * spec.horizon * len(spec.series)


def trimmed(request: DecodedRequest, body_size: int) -> DecodedRequest:
    """Let go of rows that nothing will read. Two times far apart make millions of them from a small body.

    A stream's older rows score its earlier forecasts, so it keeps as many as a body of that size can fill.
    """
    query, options, readings = request
    rows, width = readings.values.shape
    kept = len(query.window) if options.stream is None else max(len(query.window), body_size // width)
    if rows <= 2 * kept:
        return request
    timeline = None if readings.timeline is None else readings.timeline.span(rows - kept, rows)
    newest = replace(readings, values=readings.values[-kept:].copy(), timeline=timeline)
    return DecodedRequest(replace(query, window=query.window.copy()), options, newest)


def check_range(values: Units, where: str = "the window") -> None:
    if not surely_within(values, LARGEST_NUMBER) and (place := first_beyond(values, LARGEST_NUMBER)):
        row, column = place
        raise InputError(
            f"readings must be finite and within ±{LARGEST_NUMBER:.1e}; "
            f"found {values[row, column]:g} in {where}, row {row}, column {column}"
        )
