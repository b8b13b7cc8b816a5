"""Quantiles around any model's point forecast.

A small network reads the window and the forecast and gives a width below and a width above for each
cell. A table from the validation rows says how many widths away each quantile lies, and a second
one what to add for errors far beyond the widths. Series that are mostly still may have their own pair.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from forecasting.arrays import Scaled, Tensors
from forecasting.errors import InputError

LEVELS = np.linspace(0.01, 0.99, 99)
CENTRAL_80 = (0.1, 0.9)
DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# Keeps logarithms finite, in deviations of the series.
TINY = 0.003
RECENT_ROWS = (1, 4, 16, 64)
# The place of the window's range among the features, after two sets of recent means.
RANGE = 2 * (len(RECENT_ROWS) + 1)


def check_levels(levels: Sequence[float]) -> None:
    for level in levels:
        if not 0.01 <= level <= 0.99:
            raise InputError(f"quantiles must be from 0.01 to 0.99; found {level:g}")


def describe(windows: Scaled, points: Scaled, season: int) -> tuple[Scaled, Scaled]:
    """`[batch, series, features]` about the situation, and `[batch, series, steps]` about each step."""
    rows = windows.shape[1]
    lag = season if season < rows else 0
    lowest = windows.min(1, keepdims=True)
    sizes = np.concatenate(
        [
            _recent_means(rows - 1) @ np.abs(windows[:, 1:] - windows[:, :-1]),
            _recent_means(rows - lag) @ np.abs(windows[:, lag:] - windows[:, : rows - lag]),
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


def widths(weights: Tensors, windows: Scaled, points: Scaled, season: int) -> tuple[Scaled, Scaled]:
    """Below and above, `[batch, steps, series]`."""
    below, above = log_widths(weights, *describe(windows, points, season), slice(None))
    return np.exp(below).transpose(0, 2, 1), np.exp(above).transpose(0, 2, 1)


def offsets(weights: Tensors, windows: Scaled, points: Scaled, season: int, levels: Sequence[float]) -> Scaled:
    """`[levels, batch, steps, series]` to add to the points. The tables rise, so they never cross."""
    below, above = widths(weights, windows, points, season)
    between = _interpolation(tuple(levels))

    def at_levels(name: str) -> Any:
        usual = (between @ weights[name])[:, None, :, None]
        if "still" not in weights:
            return usual
        return np.where(weights["still"], (between @ weights[f"still_{name}"])[:, None, :, None], usual)

    multiples = at_levels("table")
    return multiples * np.where(multiples < 0, below, above) + at_levels("tails")


@lru_cache(maxsize=64)
def _interpolation(levels: tuple[float, ...]) -> Any:
    return (1 - np.abs(np.array(levels)[:, None] - LEVELS) / 0.01).clip(0).round(9)


@lru_cache(maxsize=64)
def _recent_means(rows: int) -> Scaled:
    """Means over each number of recent rows and over all, as a matrix."""
    taken = np.arange(rows)[::-1] < np.array([*RECENT_ROWS, rows])[:, None]
    return (taken / taken.sum(1, keepdims=True).clip(1)).astype(np.float32)
