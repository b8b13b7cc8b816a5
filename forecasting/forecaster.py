"""The one path from a query to a forecast: run the model on a batch, and give each caller the part that it wanted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecasting.arrays import Units
from forecasting.models.interface import Batch, Model, Prediction
from forecasting.notes import notes_on
from forecasting.query import Query
from forecasting.readings import Timeline


@dataclass(frozen=True, slots=True)
class Forecast:
    """The answer to one query: its targets, in its order."""

    series: tuple[str, ...]
    timeline: Timeline | None
    points: Units
    """`[steps, series]`."""
    quantiles: dict[float, Units]
    filled: dict[str, int]
    notes: tuple[str, ...]
    """What the caller should know of how its readings were taken."""


class Forecaster:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.spec = spec = model.spec
        self._targets = dict(zip(spec.targets, spec.columns(spec.targets), strict=True))

    def forecast(self, queries: Sequence[Query]) -> list[Forecast]:
        """Each query costs as much as the levels of all, so batch those that want the same."""
        levels = sorted({level for query in queries for level in query.levels})
        prediction = self.model.predict(_batch_of(queries), levels)
        return [self._answer(query, prediction, sample, levels) for sample, query in enumerate(queries)]

    def relations(self, query: Query) -> Units:
        """`[series, series]` in training order: how much each row leaned on each column for this window."""
        return self.model.relations(_batch_of([query]))

    def try_out(self, levels: Sequence[float] = ()) -> None:
        """Forecast a made-up window, to see that the model runs and what that costs."""
        spec, rows = self.spec, self.spec.window + self.spec.horizon
        # A flat window would look like a fault to screening, and cost far more than an ordinary one.
        ripple = 0.01 * np.sin(np.arange(rows))[None, :, None]
        usual = spec.scaling.mean + ripple * spec.scaling.deviation
        known = usual[..., spec.columns(spec.known)] if spec.known else None
        clock = np.zeros((1, rows), "datetime64[us]") if spec.needs_times else None
        self.model.predict(Batch(usual[:, : spec.window], known, clock), levels)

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
            left_out = set(spec.added).difference(query.order)
            filled = {name: count for name, count in counts if count and name not in left_out}
        timeline = None if query.timeline is None else query.timeline.span(spec.window, spec.window + query.horizon)
        notes = query.notes
        if findings := [finding for finding in prediction.findings if finding.sample == sample]:
            notes = (*notes, *notes_on(findings, spec, query))
        return Forecast(series, timeline, wanted(prediction.points), quantiles, filled, notes)


def _batch_of(queries: Sequence[Query]) -> Batch:
    known = None if queries[0].known is None else np.array([query.known for query in queries])
    clock = None if queries[0].clock is None else np.array([query.clock for query in queries])
    return Batch([query.window for query in queries], known, clock)
