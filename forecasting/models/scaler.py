"""Between the user's units and the network's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Mask, Scaled, Units
from forecasting.errors import InputError
from forecasting.models.gaps import fill_gaps
from forecasting.ranges import first_beyond, surely_within
from forecasting.spec import Spec

# Beyond this many deviations from the mean, single precision may overflow inside a network.
FARTHEST = 1e12


class Inputs(NamedTuple):
    """Scaled and filled windows, with the way back: `units = scaled * unit + centre`."""

    windows: Scaled
    missing: Mask | None
    centre: Units
    unit: Units

    def scaled(self, values: Units) -> Scaled:
        """Other `[batch, rows, series]` values on the same scale."""
        return ((values - self.centre) * inverse(self.unit)).astype(np.float32)


def moments(values: Units, axis: int) -> tuple[Units, Units]:
    """Mean and deviation of the readings present; a constant gives exactly itself and 0."""
    lowest = np.nan_to_num(np.fmin.reduce(values, axis, keepdims=True))
    above = values - lowest
    present = ~np.isnan(above)
    count = present.sum(axis, keepdims=True).clip(1)
    mean = above.sum(axis, keepdims=True, where=present) / count
    above -= mean
    return lowest + mean, np.sqrt(np.square(above, out=above).sum(axis, keepdims=True, where=present) / count)


class Scaler:
    def __init__(self, spec: Spec) -> None:
        self._series = spec.series
        self._mean = np.array(spec.scaling.mean)[None, None]
        self._deviation = np.array(spec.scaling.deviation)[None, None]
        self._unscaled = np.flatnonzero(self._deviation == 0)
        # Tables as large as a window are applied in one sweep, where a single row would start one for each row.
        self._offsets = np.where(self._deviation > 0, self._mean, 0).repeat(spec.window, 1)
        self._factors = np.where(self._deviation > 0, inverse(self._deviation), 1).repeat(spec.window, 1)

    def __call__(self, windows: Units | Sequence[Units]) -> Inputs:
        """Scale and fill `[batch, window, series]`."""
        wide = np.array(windows, np.float64)
        centre, unit, own = self._mean, self._deviation, self._unscaled
        if len(own):
            # Training gave these series no scale, so each window supplies its own.
            centre, unit = centre.repeat(len(wide), 0), unit.repeat(len(wide), 0)
            centre[..., own], unit[..., own] = moments(wide[..., own], 1)
            wide[..., own] = (wide[..., own] - centre[..., own]) * inverse(unit[..., own])
        wide -= self._offsets
        wide *= self._factors
        if surely_within(wide, FARTHEST):
            return Inputs(wide.astype(np.float32), None, centre, unit)
        if place := first_beyond(wide, FARTHEST):
            sample, row, column = place
            raise InputError(
                f"readings must be within {FARTHEST:g} standard deviations of the training mean; "
                f"found {windows[sample][row, column]:g} for {self._series[column]!r}"
            )
        scaled = wide.astype(np.float32)
        return Inputs(scaled, fill_gaps(scaled), centre, unit)


def inverse(unit: Units) -> Units:
    return np.divide(1, unit, out=np.zeros_like(unit), where=unit > 0)
