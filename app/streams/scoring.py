"""The forecasts that a stream remembers, and their comparison with readings."""

from typing import NamedTuple

import numpy as np

from app.streams.errors import Outcome
from forecasting.arrays import Units
from forecasting.models.gaps import fill_gaps

# What is summed for each step and each series.
SUMS = ("scored", "error", "absolute error", "seasonal naive's absolute error", "inside the interval")
POINT, NAIVE, LOW, HIGH = range(4)


class Made(NamedTuple):
    origin: int
    """The position of the last row of its window."""
    digest: str
    """Of the version that made it."""
    last: int
    """The position of its last step."""
    values: Units
    """`[4, steps, series]`: the point, seasonal naive's, and the ends of the 80% interval."""


class Score(NamedTuple):
    """What one row adds to a version's totals."""

    digest: str
    series: tuple[str, ...]
    steps: list[int]
    by_step: Units
    """`[sums, steps]`."""
    by_series: Units


def compact(values: Units) -> Units:
    """In single precision, unless some series' level is too high beside its interval."""
    point, _, low, high = values[:, 0]
    if np.count_nonzero(np.abs(point) > np.minimum(1e4 * (high - low), 1e20)):
        return values
    return values.astype(np.float32)


def seasonal_naive(window: Units, season: int, steps: int) -> Units:
    season = season if season <= len(window) else 1
    if np.isnan(window[-season:][:steps]).any():
        window = window.copy()
        fill_gaps(window[None])
    return window[-season:][:steps] if steps <= season else window[-season:][np.arange(steps) % season]


def due(forecasts: list[Made], position: int) -> tuple[list[int], Units]:
    """The step at which each forecasts that row, counted from 0, and `[4, forecasts, series]`."""
    steps = [position - made.origin - 1 for made in forecasts]
    values = np.array([made.values[:, step] for made, step in zip(forecasts, steps, strict=True)])
    return steps, values.transpose(1, 0, 2)


def compare(values: Units, readings: Units) -> tuple[Units, Outcome]:
    """`[sums, forecasts, series]`, which is 0 where there is no reading or no forecast."""
    parts = np.empty((len(SUMS), *values.shape[1:]), values.dtype)
    error, naive_error, above, below = np.subtract(values, readings.astype(values.dtype), order="C")
    outcome = Outcome(error == error, (above > 0) | (below < 0), above == 0)
    parts[0], parts[1], parts[4] = outcome.scored, error, ~outcome.missed
    np.abs(error, out=parts[2])
    np.abs(naive_error, out=parts[3])
    if not outcome.scored.all():
        np.copyto(parts, 0, where=~outcome.scored)
    return parts, outcome


def summed(digest: str, series: tuple[str, ...], steps: list[int], parts: Units) -> Score:
    _, forecasts, width = parts.shape
    # Products with ones are several times as fast as `sum`.
    return Score(digest, series, steps, parts @ np.ones(width, parts.dtype), np.ones(forecasts, parts.dtype) @ parts)
