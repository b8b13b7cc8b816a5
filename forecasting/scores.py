"""Scores for each step ahead, added up batch by batch so that memory does not grow with the rows."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from forecasting.arrays import Units

PerStep = list[float | None]


class Scores(BaseModel):
    """One number per step ahead; null where nothing could be scored."""

    rse: PerStep
    corr: PerStep
    mae: PerStep
    coverage: PerStep | None = Field(None, description="share of cells inside the 80% interval")
    pinball: PerStep | None = Field(None, description="mean pinball loss of the 0.1 and 0.9 quantiles")

    def overall(self, metric: str, steps: int | None = None) -> float | None:
        values = [value for value in (getattr(self, metric) or [])[:steps] if value is not None]
        return sum(values) / len(values) if values else None


class Scorer:
    def __init__(self, steps: int, centre: Units) -> None:
        """`centre` is near each series' values; taking it out keeps sums of squares exact enough."""
        self._centre = centre
        self._sums = np.zeros((8, steps, len(centre)))
        self._interval_sums = np.zeros((2, steps))
        self._has_intervals = False
        self._lowest = np.full((steps, len(centre)), np.nan)
        self._highest = self._lowest.copy()

    def add(self, truth: Units, points: Units, quantiles: Units | None = None, levels: Sequence[float] = ()) -> None:
        """Arrays are `[batch, steps, series]`. A cell that is NaN in either is skipped."""
        scored = ~np.isnan(truth - points)
        y, p = np.where(scored, truth - self._centre, 0), np.where(scored, points - self._centre, 0)
        error = np.abs(y - p)
        self._sums += [part.sum(0) for part in (scored, y, p, y * y, p * p, y * p, error, error * error)]
        self._lowest = np.fmin(self._lowest, np.fmin.reduce(truth))
        self._highest = np.fmax(self._highest, np.fmax.reduce(truth))
        if quantiles is not None:
            inside = (quantiles[0] <= truth) & (truth <= quantiles[-1])
            self._interval_sums += [inside.sum((0, 2)), np.nansum(pinball(truth, quantiles, levels), (0, 2))]
            self._has_intervals = True

    def scores(self) -> Scores:
        count, y, p, yy, pp, yp, absolute, squared = self._sums
        cells, some = count.sum(1), count.clip(1)
        truth_spread, point_spread = (yy - y * y / some).clip(0), (pp - p * p / some).clip(0)
        varies = (self._highest > self._lowest) & (count > 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            means = y / some + self._centre
            grand_mean = (count * means).sum(1, keepdims=True) / cells[:, None]
            total = (truth_spread * varies + count * (means - grand_mean) ** 2).sum(1)
            pearson = (yp - y * p / some) / np.sqrt(truth_spread * point_spread)
            pearson = np.where(varies & np.isfinite(pearson), pearson, 0).clip(-1, 1)
            coverage, loss = self._interval_sums / cells
            return Scores(
                rse=_listed(np.sqrt(squared.sum(1) / total)),
                corr=_listed(pearson.sum(1) / varies.sum(1)),
                mae=_listed(absolute.sum(1) / cells),
                coverage=_listed(coverage) if self._has_intervals else None,
                pinball=_listed(loss) if self._has_intervals else None,
            )


def pinball(truth: Units, quantiles: Units, levels: Sequence[float]) -> Units:
    """Per cell, the mean over `levels`, which is the first axis of `quantiles`."""
    error = truth - quantiles
    return (error * (np.reshape(levels, (-1,) + (1,) * truth.ndim) - (error < 0))).mean(0)


def _listed(values: Units) -> PerStep:
    return [float(value) if np.isfinite(value) else None for value in values]
