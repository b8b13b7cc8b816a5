"""Quantiles around any model's point forecast.

A small network reads the window and the forecast and gives a width below and a width above for each
cell. A table from the validation rows says how many widths away each quantile lies, and a second
one what to add for errors far beyond the widths. Series that are mostly still may have their own pair.
Two more tables say how much wider an interval must be for a series that is late, or that has few readings.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from forecasting.arrays import Indices, Mask, Scaled, Tensors
from forecasting.errors import InputError
from forecasting.models.scaler import Inputs

LEVELS = np.linspace(0.01, 0.99, 99)
CENTRAL_80 = (0.1, 0.9)
DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# Keeps logarithms finite, in deviations of the series.
TINY = 0.003
RECENT_ROWS = (1, 4, 16, 64)
# The place of the window's range among the features, after two sets of recent means.
RANGE = 2 * (len(RECENT_ROWS) + 1)
# Taken as the size of a change where the readings show none, in deviations of the series.
UNSEEN_CHANGE = 0.5
STILL_IN_WINDOW = 1 / 3


def check_levels(levels: Sequence[float]) -> None:
    for level in levels:
        if not 0.01 <= level <= 0.99:
            raise InputError(f"quantiles must be from 0.01 to 0.99; found {level:g}")


def describe(windows: Scaled, points: Scaled, season: int, estimated: Mask | None) -> tuple[Scaled, Scaled]:
    """`[batch, series, features]` about the situation, and `[batch, series, steps]` about each step."""
    rows = windows.shape[1]
    lag = season if season < rows else 0
    lowest = windows.min(1, keepdims=True)
    sizes = np.concatenate(
        [
            _recent_changes(windows, 1, estimated),
            _recent_changes(windows, lag, estimated),
            windows.max(1, keepdims=True) - lowest,
            windows[:, -1:] - lowest,
            np.maximum(points - lowest, 0),
        ],
        axis=1,
    )
    logs = np.log(sizes + np.float32(TINY)).transpose(0, 2, 1)
    return logs, logs[..., -points.shape[1] :]


def log_widths(weights: Mapping[str, Any], situation: Any, headroom: Any, series: Any) -> tuple[Any, Any]:
    """Below and above, `[..., steps]`. Written with operators alone, to run on arrays and on tensors."""
    hidden = (situation @ weights["input"] + weights["series"][series]).clip(0)
    below, above = (
        hidden @ weights[side] + headroom * weights[f"{side}_headroom"] + weights[f"{side}_bias"]
        for side in ("below", "above")
    )
    # An unfamiliar window could get any width, so none may pass both its range and the series' deviation.
    widest = situation[..., RANGE, None].clip(0)
    return below.clip(-9).clip(max=widest), above.clip(-9).clip(max=widest)


def widths(weights: Tensors, inputs: Inputs, points: Scaled, season: int) -> tuple[Scaled, Scaled]:
    """Below and above, `[batch, steps, series]`."""
    # Widths that were learned without those tables were learned on filled readings.
    estimated = inputs.estimated if "late" in weights else None
    situation, headroom = describe(inputs.windows, points, season, estimated)
    if inputs.outgrown is not None:
        # What was learned of such a series no longer holds, so it is taken for an average one.
        own = np.where(inputs.outgrown[..., None], np.median(weights["series"], axis=0), weights["series"])
        weights = weights | {"series": own}
    below, above = log_widths(weights, situation, headroom, slice(None))
    return np.exp(below).transpose(0, 2, 1), np.exp(above).transpose(0, 2, 1)


def offsets(weights: Tensors, inputs: Inputs, points: Scaled, season: int, levels: Sequence[float]) -> Scaled:
    """`[levels, batch, steps, series]` to add to the points. The tables rise, so they never cross."""
    below, above = widths(weights, inputs, points, season)
    between = _interpolation(tuple(levels))

    still = weights["still"] > 0 if "still" in weights else None
    if still is not None and "late" in weights:
        still = (still & is_still(inputs.windows))[:, None]

    def at_levels(name: str) -> Any:
        usual = (between @ weights[name])[:, None, :, None]
        if still is None:
            return usual
        return np.where(still, (between @ weights[f"still_{name}"])[:, None, :, None], usual)

    multiples = at_levels("table")
    found = multiples * np.where(multiples < 0, below, above) + at_levels("tails")
    if inputs.estimated is not None and "late" in weights:
        samples, columns = _gappy(inputs.estimated)
        found.transpose(1, 3, 0, 2)[samples, columns] *= _widening(weights, inputs.estimated[samples, :, columns])[
            :, None
        ]
    return found


def rows_late(estimated: Mask) -> Indices:
    """For each of `[series, rows]`, how many rows have passed since its last reading."""
    return np.where(estimated.all(1), estimated.shape[1], (~estimated[:, ::-1]).argmax(1))


def ladder(window: int) -> Indices:
    """The numbers of rows for which widening is measured: 1, 2, 4 and so on, from either end of the window."""
    doubling = 2 ** np.arange((window // 2).bit_length())
    return np.unique([*doubling, *(window - doubling)])


def is_still(windows: Scaled) -> Mask:
    """`[batch, series]`: whether many readings repeat the one before. A series that was still may have woken."""
    return np.asarray((windows[:, 1:] == windows[:, :-1]).mean(1) > STILL_IN_WINDOW)


def _widening(weights: Tensors, estimated: Mask) -> Scaled:
    """`[series, steps]` for `[series, rows]`."""
    rungs = ladder(estimated.shape[1])

    def look_up(table: Scaled, rows: Indices) -> Any:
        place = np.interp(rows, rungs, np.arange(len(rungs)))
        return (1 - np.abs(place[:, None] - np.arange(len(rungs)))).clip(0) @ table

    late = rows_late(estimated)
    for_lateness = np.where(late[:, None] > 0, look_up(weights["late"], late), 1)
    return np.maximum(for_lateness, look_up(weights["thin"], (~estimated).sum(1)))


def _gappy(estimated: Mask) -> tuple[Indices, ...]:
    """The samples and series that are late or lack many readings. A few gaps inside a window change little."""
    return (estimated[:, -1] | (estimated.sum(1) > estimated.shape[1] / 16)).nonzero()


def _recent_changes(windows: Scaled, lag: int, estimated: Mask | None) -> Scaled:
    """`[batch, spans, series]`: the mean size of the changes over `lag` rows, in each span of recent rows."""
    rows = windows.shape[1] - lag
    changes = np.abs(windows[:, lag:] - windows[:, :rows])
    means = _recent_means(rows) @ changes
    if estimated is not None and lag:
        # Estimates are smoother than readings, so here the spans count real changes only.
        samples, columns = _gappy(estimated)
        absent = estimated[samples, :, columns]
        real = ~(absent[:, lag:] | absent[:, :rows])[:, None]
        taken = real & (real[..., ::-1].cumsum(2)[..., ::-1] <= np.array([*RECENT_ROWS, rows])[:, None])
        sums, counts = (taken * changes[samples, None, :, columns]).sum(2), taken.sum(2)
        means[samples, :, columns] = np.where(counts > 0, sums / counts.clip(1), UNSEEN_CHANGE)
    return means


@lru_cache(maxsize=64)
def _interpolation(levels: tuple[float, ...]) -> Any:
    return (1 - np.abs(np.array(levels)[:, None] - LEVELS) / 0.01).clip(0).round(9)


@lru_cache(maxsize=64)
def _recent_means(rows: int) -> Scaled:
    """Means over each number of recent rows and over all, as a matrix."""
    taken = np.arange(rows)[::-1] < np.array([*RECENT_ROWS, rows])[:, None]
    return (taken / taken.sum(1, keepdims=True).clip(1)).astype(np.float32)
