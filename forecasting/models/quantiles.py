"""Any quantile from the nine that a network gives."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from forecasting.arrays import Scaled

NETWORK_LEVELS = (0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98)
MEDIAN = NETWORK_LEVELS.index(0.5)
NORMAL_PLACES = tuple(map(NormalDist().inv_cdf, NETWORK_LEVELS))


def median_and_offsets(quantiles: Scaled, levels: Sequence[float]) -> tuple[Scaled, Scaled]:
    """From `[batch, series, steps, 9]`, the median `[batch, steps, series]` and `[levels, ...]` of offsets from it."""
    offsets = _interpolation(tuple(levels)) @ quantiles.reshape(-1, len(NETWORK_LEVELS)).T
    offsets = offsets.reshape(len(levels), *quantiles.shape[:3])
    # Rounding could make two equal quantiles cross.
    if len(levels) > 2:
        order = np.argsort(levels)
        offsets[order] = np.maximum.accumulate(offsets[order])
    return quantiles[..., MEDIAN].transpose(0, 2, 1), offsets.transpose(0, 1, 3, 2)


@lru_cache(maxsize=64)
def _interpolation(levels: tuple[float, ...]) -> Scaled:
    """Straight lines on the normal distribution's scale, which go on beyond the outermost two."""
    known, wanted = np.array(NORMAL_PLACES), np.array([NormalDist().inv_cdf(level) for level in levels])
    left = (known.searchsorted(wanted) - 1).clip(0, len(known) - 2)
    share = ((wanted - known[left]) / np.diff(known)[left])[:, None]
    one = np.eye(len(known))
    return ((1 - share) * one[left] + share * one[left + 1] - one[MEDIAN]).astype(np.float32)
