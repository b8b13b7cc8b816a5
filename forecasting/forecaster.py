"""The one path from readings to a forecast: scale and fill, run the network, unscale and bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecasting import intervals
from forecasting.arrays import Scaled, Tensors, Units
from forecasting.errors import InputError
from forecasting.query import Query
from forecasting.readings import Timeline
from forecasting.relations import GATHER, MIXES, series_relations
from forecasting.runtimes import Runtime
from forecasting.scaler import Scaler
from forecasting.spec import Spec


class Prediction(NamedTuple):
    """A batch, for every series in training order. A series with no reading in its window is NaN."""

    points: Units
    """`[batch, steps, series]`."""
    quantiles: Units | None
    """`[levels, batch, steps, series]`."""
    filled: NDArray[np.int32] | None
    """`[batch, series]`: how many readings were missing."""


@dataclass(frozen=True, slots=True)
class Forecast:
    """The answer to one query: its targets, in its order."""

    series: tuple[str, ...]
    timeline: Timeline | None
    points: Units
    quantiles: dict[float, Units]
    filled: dict[str, int]


class Forecaster:
    def __init__(self, spec: Spec, runtime: Runtime, weights: dict[str, Tensors]) -> None:
        """`weights` are a version's groups. Point forecasts need none of them."""
        self.spec = spec
        self.runtime = runtime
        self.scale = Scaler(spec)
        self._interval_weights = weights.get("intervals", {})
        self._mixes = {name: array for name, array in weights.get("network", {}).items() if name in (MIXES, GATHER)}
        self._targets = dict(zip(spec.targets, spec.columns(spec.targets), strict=True))
        bounds = np.array([spec.bounds.get(name, (None, None)) for name in spec.series], float)
        self._lowest = np.where(np.isnan(bounds[:, 0]), -np.inf, bounds[:, 0])
        self._highest = np.where(np.isnan(bounds[:, 1]), np.inf, bounds[:, 1])
        self._never_negative = np.array(spec.scaling.never_negative) & np.isnan(bounds[:, 0])

    def forecast(self, queries: Sequence[Query]) -> list[Forecast]:
        """Each query costs as much as the levels of all, so batch those that want the same."""
        levels = sorted({level for query in queries for level in query.levels})
        prediction = self.predict(*stack(queries), levels)
        return [self._answer(query, prediction, sample, levels) for sample, query in enumerate(queries)]

    def predict(
        self, windows: Units | Sequence[Units], known: Scaled | None, levels: Sequence[float] = ()
    ) -> Prediction:
        inputs = self.scale(windows)
        points = self.runtime.forecast(inputs.windows, known)
        if not np.isfinite(points).all():
            raise InputError("the readings are too far from those of training to give a finite forecast")
        filled = None if inputs.missing is None else inputs.missing.sum(1, np.int32)
        values = self._bounded(points * inputs.unit + inputs.centre, windows)
        if filled is not None:
            values.transpose(0, 2, 1)[filled == self.spec.window] = np.nan
        quantiles = None
        if levels:
            situation = inputs.windows, inputs.scaled(values), self.spec.season
            offsets = intervals.offsets(self._interval_weights, *situation, levels)
            quantiles = self._bounded(offsets * inputs.unit + values, windows)
        return Prediction(values, quantiles, filled)

    def relations(self, query: Query) -> Units:
        """`[series, series]` in training order: how much each row leaned on each column for this window."""
        windows, known = stack([query])
        links = self.runtime.links(self.scale(windows).windows, known)
        if not links:
            raise InputError(f"an explanation needs a graph or attention; this {self.spec.architecture} has neither")
        return series_relations(links, self._mixes, np.asarray(~np.isnan(query.window).all(0)))

    def _bounded(self, values: Units, windows: Units | Sequence[Units]) -> Units:
        if np.fmin.reduce(values, None) < 0:
            negative = np.array([np.fmin.reduce(window) for window in windows]) < 0
            np.maximum(values, np.where(self._never_negative & ~negative, 0, -np.inf)[:, None], out=values)
        return values.clip(self._lowest, self._highest, out=values) if self.spec.bounds else values

    def _answer(self, query: Query, prediction: Prediction, sample: int, levels: list[float]) -> Forecast:
        spec = self.spec
        series, columns = query.order, None
        if not series == spec.series == spec.targets:
            series = tuple(name for name in query.order if name in self._targets)
            columns = np.array([self._targets[name] for name in series])

        def wanted(values: Units) -> Units:
            steps = values[sample, : query.horizon]
            return steps if columns is None else steps.take(columns, axis=1)

        quantiles, filled = {}, {}
        if prediction.quantiles is not None:
            quantiles = {level: wanted(prediction.quantiles[levels.index(level)]) for level in query.levels}
        if prediction.filled is not None:
            counts = zip(spec.series, prediction.filled[sample].tolist(), strict=True)
            filled = {name: count for name, count in counts if count}
        timeline = None if query.timeline is None else query.timeline.span(spec.window, spec.window + query.horizon)
        return Forecast(series, timeline, wanted(prediction.points), quantiles, filled)


def stack(queries: Sequence[Query]) -> tuple[list[Units], Scaled | None]:
    windows = [query.window for query in queries]
    return windows, None if queries[0].known is None else np.array([query.known for query in queries])
