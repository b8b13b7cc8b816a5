"""The arrays that pass between modules, and checks of their range."""

import numpy as np
from numpy.typing import NDArray

Units = NDArray[np.float64]
"""Values in the user's units. Double precision keeps small changes on top of large levels."""

Scaled = NDArray[np.float32]
"""Values as a network sees them."""

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Tensors = dict[str, NDArray[np.float32]]


def surely_within(values: Units, limit: float) -> bool:
    """One quick pass that rules out both a NaN and a value beyond ±limit. False proves neither."""
    return bool(np.vdot(values, values) <= limit**2)


def first_beyond(values: Units, limit: float) -> tuple[int, ...] | None:
    if np.fmax.reduce(values, None) > limit or np.fmin.reduce(values, None) < -limit:
        return tuple(np.argwhere(np.abs(values) > limit)[0])
    return None
