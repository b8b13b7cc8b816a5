"""Quantiles around the point forecast of a baseline, or of a version of store format 1.

A small network reads the window and the forecast and gives a width below and a width above for each
cell. A table from the validation rows says how many widths away each quantile lies, and a second
one what to add for errors far beyond the widths. Series that are mostly still may have their own pair.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from forecasting.arrays import Indices, Mask, Scaled, Tensors
from forecasting.errors import InputError
from forecasting.models.scaler import Inputs
from forecasting.models.widening import gappy
from forecasting.spec import Spec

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


def describe(spec: Spec, inputs: Inputs, points: Scaled) -> tuple[Scaled, Scaled]:
    """`[batch, series, features]` about the situation, and `[batch, series, steps]` about each step."""
    # Without screening, widths are learned on filled readings.
    windows, estimated = inputs.windows, inputs.estimated if spec.habits else None
    lag = spec.season if spec.season < spec.window else 0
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


def offsets(
    weights: Tensors, spec: Spec, identities: Indices, inputs: Inputs, points: Scaled, levels: Sequence[float]
) -> Scaled:
    """`[levels, batch, steps, series]` to add to the points. The tables rise, so they never cross."""
    new = identities == len(spec.series)
    own = weights["series"].take(identities, axis=0, mode="clip")
    # A series that has outgrown what was learned of it is taken for an average one, as a new one is.
    if (unlearned := new if inputs.outgrown is None else new | inputs.outgrown).any():
        own = np.where(unlearned[..., None], np.median(weights["series"], axis=0), own)
    sides = log_widths(weights | {"series": own}, *describe(spec, inputs, points), slice(None))
    below, above = (np.exp(side).transpose(0, 2, 1) for side in sides)
    between = _interpolation(tuple(levels))

    still = (weights["still"].take(identities, mode="clip") > 0) | new if "still" in weights else None
    if still is not None and spec.habits:
        still = (still & is_still(inputs.windows))[:, None]

    def at_levels(name: str) -> Any:
        usual = (between @ weights[name])[:, None, :, None]
        if still is None:
            return usual
        return np.where(still, (between @ weights[f"still_{name}"])[:, None, :, None], usual)

    multiples = at_levels("table")
    return multiples * np.where(multiples < 0, below, above) + at_levels("tails")


def is_still(windows: Scaled) -> Mask:
    """`[batch, series]`: whether many readings repeat the one before. A series that was still may have woken."""
    return np.asarray((windows[:, 1:] == windows[:, :-1]).mean(1) > STILL_IN_WINDOW)


def _recent_changes(windows: Scaled, lag: int, estimated: Mask | None) -> Scaled:
    """`[batch, spans, series]`: the mean size of the changes over `lag` rows, in each span of recent rows."""
    rows = windows.shape[1] - lag
    changes = np.abs(windows[:, lag:] - windows[:, :rows])
    means = _recent_means(rows) @ changes
    if estimated is not None and lag:
        # Estimates are smoother than readings, so here the spans count real changes only.
        samples, columns = gappy(estimated)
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
