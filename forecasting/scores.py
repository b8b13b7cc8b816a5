"""Scores for each step ahead and each series, added up batch by batch so that memory does not grow with the rows."""

from collections import defaultdict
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
    wape: PerStep | None = Field(None, description="the sum of absolute errors over the sum of absolute readings")
    mase: PerStep | None = Field(None, description="absolute error over the usual change in a season, by series")
    sql: PerStep | None = Field(None, description="twice the pinball loss of the nine deciles, scaled as MASE is")
    coverage: PerStep | None = Field(None, description="share of cells inside the 80% interval")
    pinball: PerStep | None = Field(None, description="mean pinball loss of the 0.1 and 0.9 quantiles")

    def overall(self, metric: str, steps: int | None = None) -> float | None:
        values = [value for value in (getattr(self, metric) or [])[:steps] if value is not None]
        return sum(values) / len(values) if values else None


class Scorer:
    def __init__(self, steps: int, centre: Units) -> None:
        """`centre` is near each series' values; taking it out keeps sums of squares exact enough."""
        self._centre = centre
        self._sums: dict[str, Units] = defaultdict(lambda: np.zeros((steps, len(centre))))
        self._lowest = np.full((steps, len(centre)), np.nan)
        self._highest = self._lowest.copy()
        self._has_quantiles = False

    def add(
        self,
        truth: Units,
        points: Units,
        quantiles: Units | None = None,
        levels: Sequence[float] = (),
        scale: Units | None = None,
    ) -> None:
        """Arrays are `[batch, steps, series]`. A cell that is NaN in either is skipped.

        The first and last quantile bound the interval. `scale` is `[batch, series]`: what MASE divides errors by.
        """
        scored = ~np.isnan(truth - points)
        y, p = np.where(scored, truth - self._centre, 0), np.where(scored, points - self._centre, 0)
        error = np.abs(y - p)
        cells = {"count": scored, "y": y, "p": p, "yy": y * y, "pp": p * p, "yp": y * p}
        cells |= {"absolute": error, "squared": error * error, "size": np.where(scored, np.abs(truth), 0)}
        # A series that has never changed has no scale, and is left out of the scaled scores.
        factor = np.zeros((1, 1, 1)) if scale is None else (1 / np.where(scale > 0, scale, np.inf))[:, None]
        cells |= {"scaled_count": scored & (factor > 0), "scaled_absolute": error * factor}
        if quantiles is not None:
            self._has_quantiles = True
            ends = pinball(truth, quantiles[[0, -1]], (levels[0], levels[-1]))
            cells["inside"] = (quantiles[0] <= truth) & (truth <= quantiles[-1])
            cells["pinball"] = np.where(scored, ends, 0)
            cells["scaled_pinball"] = np.where(scored, pinball(truth, quantiles, levels), 0) * factor
        for name, values in cells.items():
            self._sums[name] += values.sum(0)
        self._lowest = np.fmin(self._lowest, np.fmin.reduce(truth))
        self._highest = np.fmax(self._highest, np.fmax.reduce(truth))

    @np.errstate(invalid="ignore", divide="ignore")
    def scores(self) -> Scores:
        sums = self._sums

        def pooled(part: str, whole: str = "count") -> PerStep:
            return _listed(sums[part].sum(1) / sums[whole].sum(1))

        def mean_of_series(part: str) -> Units:
            count = sums["scaled_count"]
            return (sums[part] / count.clip(1)).sum(1) / (count > 0).sum(1)

        rse, corr = self._rse_and_corr()
        return Scores(
            rse=_listed(rse),
            corr=_listed(corr),
            mae=pooled("absolute"),
            wape=pooled("absolute", "size"),
            mase=_listed(mean_of_series("scaled_absolute")),
            sql=_listed(2 * mean_of_series("scaled_pinball")) if self._has_quantiles else None,
            coverage=pooled("inside") if self._has_quantiles else None,
            pinball=pooled("pinball") if self._has_quantiles else None,
        )

    @np.errstate(invalid="ignore", divide="ignore")
    def by_series(self) -> list[dict[str, float | None]]:
        """For each series, its scores over all steps."""

        def pooled(part: str, whole: str) -> Units:
            return self._sums[part].sum(0) / self._sums[whole].sum(0)

        scores = {"mae": pooled("absolute", "count"), "wape": pooled("absolute", "size")}
        scores["mase"] = pooled("scaled_absolute", "scaled_count")
        if self._has_quantiles:
            scores |= {"sql": 2 * pooled("scaled_pinball", "scaled_count"), "coverage": pooled("inside", "count")}
        return [dict(zip(scores, _listed(row), strict=True)) for row in np.column_stack(list(scores.values()))]

    def _rse_and_corr(self) -> tuple[Units, Units]:
        count, y, p, yy, pp, yp = (self._sums[name] for name in ("count", "y", "p", "yy", "pp", "yp"))
        some = count.clip(1)
        truth_spread, point_spread = (yy - y * y / some).clip(0), (pp - p * p / some).clip(0)
        varies = (self._highest > self._lowest) & (count > 1)
        means = y / some + self._centre
        grand_mean = (count * means).sum(1, keepdims=True) / count.sum(1, keepdims=True)
        total = (truth_spread * varies + count * (means - grand_mean) ** 2).sum(1)
        pearson = (yp - y * p / some) / np.sqrt(truth_spread * point_spread)
        pearson = np.where(varies & np.isfinite(pearson), pearson, 0).clip(-1, 1)
        return np.sqrt(self._sums["squared"].sum(1) / total), pearson.sum(1) / varies.sum(1)


def pinball(truth: Units, quantiles: Units, levels: Sequence[float]) -> Units:
    """Per cell, the mean over `levels`, which is the first axis of `quantiles`."""
    total = np.zeros(truth.shape)
    for level, quantile in zip(levels, quantiles, strict=True):
        error = truth - quantile
        total += np.maximum(level * error, (level - 1) * error)
    return total / len(levels)


def _listed(values: Units) -> PerStep:
    return [float(value) if np.isfinite(value) else None for value in values]
