"""Chronos-2 smooths over counts, so its 80% interval for rare sales would start just above the zeros that do come."""

import numpy as np

from forecasting.arrays import Units

# A series' lowest reading is its floor if this share of its readings, and more than one, are there.
FLOOR_SHARE = 0.05


def onto_floors(quantiles: Units, windows: Units) -> Units:
    """Quantiles `[..., batch, steps, series]` that are nearer to a floor than to the next reading up go onto it."""
    floor = np.fmin.reduce(windows, 1, keepdims=True)
    next_up = np.fmin.reduce(np.where(windows > floor, windows, np.nan), 1, keepdims=True)
    on_floor, readings = (windows == floor).sum(1, keepdims=True), (~np.isnan(windows)).sum(1, keepdims=True)
    is_floor = (on_floor > 1) & (on_floor >= FLOOR_SHARE * readings)
    return np.where(is_floor & (quantiles > floor) & (quantiles < (floor + next_up) / 2), floor, quantiles)
