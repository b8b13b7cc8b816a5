"""What a stream adds to the answer to one of its requests."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from forecasting.arrays import Units
from forecasting.forecaster import Forecast
from forecasting.models.intervals import CENTRAL_80
from forecasting.query import Query
from forecasting.spec import Spec


class Feedback(NamedTuple):
    anomalies: list[dict[str, Any]]
    notes: tuple[str, ...] = ()
    factors: Units | None = None
    """For each series of the forecast, by how much to widen its intervals."""
    revision: str | None = None
    """Names the stream's rows, if they end with this request's."""
    kept: bool = True

    def applied_to(self, forecast: Forecast, query: Query, spec: Spec) -> Forecast:
        if self.factors is not None:
            forecast = replace(forecast, quantiles=_widened(forecast, self.factors, query, spec))
        return replace(forecast, notes=(*forecast.notes, *self.notes)) if self.notes else forecast


def _widened(forecast: Forecast, factors: Units, query: Query, spec: Spec) -> dict[float, Units]:
    """Every quantile moves from the same centre by the same factor, so they cannot cross."""
    low, high = (forecast.quantiles[level] for level in CENTRAL_80)
    centre = np.minimum(np.maximum(forecast.points, low), high)
    before = np.array(list(forecast.quantiles.values()))
    after = before - centre
    after *= factors
    after += centre
    if not (before.min() > 0 and after.min() > 0):
        # What the model kept from going negative stays so.
        positive = dict(zip(query.series, (~(np.fmin.reduce(query.window) < 0)).tolist(), strict=True))
        floors = (before >= 0) & np.array([positive[name] for name in forecast.series])
        after[floors & ((after < 0) | (before == 0))] = 0
    if spec.bounds:
        lowest, highest = np.array([spec.bounds.get(name, (None, None)) for name in forecast.series], float).T
        after = np.where(after < lowest, lowest, np.where(after > highest, highest, after))
        after = np.where((before == lowest) | (before == highest), before, after)
    return dict(zip(forecast.quantiles, after, strict=True))
