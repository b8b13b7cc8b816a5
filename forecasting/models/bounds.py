"""Keep forecasts within the bounds that the user set, and never negative where readings never are."""

from collections.abc import Sequence

import numpy as np

from forecasting.arrays import Units
from forecasting.spec import Spec


class Bounds:
    def __init__(self, spec: Spec) -> None:
        bounds = np.array([spec.bounds.get(name, (None, None)) for name in spec.series], float)
        self._any_set = bool(spec.bounds)
        self._lowest = np.where(np.isnan(bounds[:, 0]), -np.inf, bounds[:, 0])
        self._highest = np.where(np.isnan(bounds[:, 1]), np.inf, bounds[:, 1])
        self._never_negative = np.array(spec.scaling.never_negative) & np.isnan(bounds[:, 0])

    def apply(self, values: Units, windows: Units | Sequence[Units]) -> Units:
        """Bound `[..., batch, steps, series]` in place. A negative reading in its window lets a series go negative."""
        if np.fmin.reduce(values, None) < 0:
            negative = np.array([np.fmin.reduce(window) for window in windows]) < 0
            np.maximum(values, np.where(self._never_negative & ~negative, 0, -np.inf)[:, None], out=values)
        return values.clip(self._lowest, self._highest, out=values) if self._any_set else values
