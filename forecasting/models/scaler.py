"""Between the user's units and the network's, by the mean and deviation that each series had in training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Mask, Scaled, Units
from forecasting.errors import InputError
from forecasting.models.interface import Finding
from forecasting.ranges import first_beyond, surely_within
from forecasting.spec import Spec

# Beyond this many deviations from the mean, single precision may overflow inside a network.
FARTHEST = 1e12
# As a share of the reading.
SPREAD_OF_ONE = 0.25


class Inputs(NamedTuple):
    """Scaled and filled windows, with the way back: `units = scaled * unit + centre`."""

    windows: Scaled
    estimated: Mask | None
    """The cells that hold no reading, because it was missing or was set aside."""
    centre: Units
    unit: Units
    filled: NDArray[np.int32] | None = None
    """`[batch, series]`: how many readings were missing or wild."""
    findings: Sequence[Finding] = ()
    outgrown: Mask | None = None
    """`[batch, series]`: which swing far more than in training, and so have a unit of their own."""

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

    def by_training(self, windows: Units | Sequence[Units]) -> Units:
        """A scaled copy of `[batch, rows, series]`, in which series that training gave no scale stay as they are."""
        scaled = np.empty((len(windows), *windows[0].shape))
        for window, place in zip(windows, scaled, strict=True):
            np.subtract(window, self._offsets[0, : len(window)], out=place)
        scaled *= self._factors[:, : scaled.shape[1]]
        return scaled

    def finish(self, scaled: Units) -> tuple[Scaled, Units, Units, bool]:
        """Scale those by each window. Gives the windows, their centre and unit, and whether gaps are ruled out."""
        centre, unit, own = self._mean, self._deviation, self._unscaled
        if len(own):
            centre, unit = centre.repeat(len(scaled), 0), unit.repeat(len(scaled), 0)
            centre[..., own], unit[..., own] = moments(scaled[..., own], 1)
            # One reading shows no spread, but that does not make the series a constant.
            alone = (~np.isnan(scaled[..., own])).sum(1, keepdims=True) == 1
            unit[..., own] = np.where(alone, SPREAD_OF_ONE * np.abs(centre[..., own]), unit[..., own])
            scaled[..., own] = (scaled[..., own] - centre[..., own]) * inverse(unit[..., own])
        whole = surely_within(scaled, FARTHEST)
        if not whole and (place := first_beyond(scaled, FARTHEST)):
            column = place[2]
            reading = scaled[place] * self._deviation[0, 0, column] + self._mean[0, 0, column]
            raise InputError(
                f"readings must be within {FARTHEST:g} standard deviations of the training mean; "
                f"found {reading:g} for {self._series[column]!r}"
            )
        return scaled.astype(np.float32), centre, unit, whole


def inverse(unit: Units) -> Units:
    return np.divide(1, unit, out=np.zeros_like(unit), where=unit > 0)
