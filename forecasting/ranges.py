"""Find numbers that are too large."""

import numpy as np

from forecasting.arrays import Units


def surely_within(values: Units, limit: float) -> bool:
    """One quick pass that rules out both a NaN and a value beyond ±limit. False proves neither."""
    return bool(np.vdot(values, values) <= limit**2)


def first_beyond(values: Units, limit: float) -> tuple[int, ...] | None:
    if np.fmax.reduce(values, None) > limit or np.fmin.reduce(values, None) < -limit:
        return tuple(np.argwhere(np.abs(values) > limit)[0])
    return None
