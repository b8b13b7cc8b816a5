"""Take lasting shifts out of the readings that a model learns from. Backtests and forecasts get them as they are.

Left in, a shift would pass for the series' usual size, and the jump for something to be foreseen.
"""

import numpy as np

from forecasting.arrays import Units
from forecasting.models.far import far_rows
from forecasting.models.shifts import block_rows, level_offsets
from forecasting.spec import Spec
from training.plan.habits import is_often_flat, jump_limit

# A shift is taken out only if that leaves this share of the series' deviation. Passing episodes have edges too.
DEVIATION_LEFT = 0.8


def levelled(values: Units, end: int, spec: Spec) -> Units:
    """With the rows before `end` at the level that each series has there."""
    block, result = block_rows(spec), values
    for column, name in enumerate(spec.series if end > 2 * block else ()):
        series = values[:end, column]
        if name in spec.known or np.isnan(series).all():
            continue
        even = _at_newest_level(_without_odd_end(series, block), block)
        if not np.array_equal(even, series, equal_nan=True):
            result = values.copy() if result is values else result
            result[:end, column] = even
    # If every series has stopped, that is all there is to check a fit on.
    newest = result[end - 2 * block : end, spec.columns(spec.targets)]
    return values if np.isnan(newest).all() else result


def _without_odd_end(series: Units, block: int) -> Units:
    """NaN for a run at the end in which the series has stopped moving, or that is far out and too short to judge."""
    last_change = int(np.flatnonzero(series != series[-1]).max(initial=-1)) + 1
    if 2 * block <= last_change <= len(series) - 2 * block and not is_often_flat(series[:last_change], block):
        return np.where(np.arange(len(series)) < last_change, series, np.nan)
    far = np.concatenate(far_rows(series))
    if 0 < len(far) < block and far.min() == len(series) - len(far):
        return np.where(np.arange(len(series)) < far.min(), series, np.nan)
    return series


def _at_newest_level(series: Units, block: int) -> Units:
    deviation = float(np.nanstd(series))
    offsets = level_offsets(series, block, jump_limit(series, block, deviation))
    moved = series + offsets
    # The rows at a jump may belong to either side.
    moved[(np.flatnonzero(np.diff(offsets))[:, None] + np.arange(-1, 3)).clip(0, len(series) - 1)] = np.nan
    return moved if offsets.any() and np.nanstd(moved) < DEVIATION_LEFT * deviation else series
