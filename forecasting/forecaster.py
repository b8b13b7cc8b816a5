"""The one path from a query to a forecast: run the model on a batch, and give each caller the part that it wanted."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from forecasting.arrays import Units
from forecasting.models.interface import Batch, Finding, Model, Prediction
from forecasting.notes import notes_on
from forecasting.query import Query
from forecasting.readings import Input, Timeline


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
        self.model, self.spec = model, model.spec

    def forecast(self, queries: Sequence[Query]) -> list[Forecast]:
        """Queries of one shape run together. Each costs as much as the levels of all, so batch those alike."""
        by_shape = defaultdict(list)
        for place, query in enumerate(queries):
            by_shape[_shape(query)].append(place)
        forecasts: dict[int, Forecast] = {}
        for places in by_shape.values():
            forecasts.update(zip(places, self._together([queries[place] for place in places]), strict=True))
        return [forecasts[place] for place in range(len(queries))]

    def relations(self, query: Query) -> Units:
        """`[series, series]` in the order of the query's window: how much each row leaned on each column."""
        return self.model.relations(_batch_of([query]))

    def try_out(self, levels: Sequence[float] = ()) -> None:
        """Forecast a made-up window, to see that the model runs and what that costs."""
        spec = self.spec.unblended
        rows = spec.window + spec.horizon
        if spec.is_pretrained:
            self.model.predict(Batch(np.arange(32.0).reshape(1, -1, 1), series=("trial",), horizon=1), levels)
            return
        # A flat window would look like a fault to screening, and cost far more than an ordinary one.
        ripple = 0.01 * np.sin(np.arange(rows))[None, :, None]
        usual = spec.scaling.mean + ripple * spec.scaling.deviation
        batch = Batch(
            usual[:, : spec.window],
            known=usual[..., spec.columns(spec.known)] if spec.known else None,
            clock=np.zeros((1, rows), "datetime64[us]") if spec.needs_times else None,
            inputs={name: Input(np.full(usual.shape, np.nan)) for name in spec.inputs},
            static={name: Input(np.full(usual[:, 0].shape, np.nan)) for name in spec.static},
        )
        self.model.predict(batch, levels)

    def _together(self, queries: Sequence[Query]) -> list[Forecast]:
        levels = sorted({level for query in queries for level in query.levels})
        prediction = self.model.predict(_batch_of(queries), levels)
        findings = defaultdict(list)
        for finding in prediction.findings:
            findings[finding.sample].append(finding)
        return [_answer(query, prediction, sample, levels, findings[sample]) for sample, query in enumerate(queries)]


def _shape(query: Query) -> Hashable:
    further = tuple((name, each.values.shape, each.categories) for name, each in query.inputs.items())
    known = None if query.known is None else query.known.shape
    return query.series, len(query.window), known, query.clock is None, further, tuple(query.static)


def _batch_of(queries: Sequence[Query]) -> Batch:
    def stacked(each: list[Mapping[str, Input]]) -> dict[str, Input]:
        return {name: Input(np.array([one[name].values for one in each]), each[0][name].categories) for name in each[0]}

    first = queries[0]
    return Batch(
        [query.window for query in queries],
        None if first.known is None else np.array([query.known for query in queries]),
        None if first.clock is None else np.array([query.clock for query in queries]),
        first.series,
        stacked([query.inputs for query in queries]),
        stacked([query.static for query in queries]),
        max(query.horizon for query in queries),
    )


def _answer(query: Query, prediction: Prediction, sample: int, levels: list[float], found: list[Finding]) -> Forecast:
    columns = None
    if query.targets != query.series:
        place = {name: column for column, name in enumerate(query.series)}
        columns = np.array([place[name] for name in query.targets])

    def wanted(values: Units) -> Units:
        steps = values[sample, : query.horizon]
        return steps if columns is None else steps.take(columns, axis=1)

    quantiles, filled, rows = {}, {}, len(query.window)
    if prediction.quantiles is not None:
        quantiles = {level: wanted(prediction.quantiles[levels.index(level)]) for level in query.levels}
    if prediction.filled is not None:
        counts = zip(query.series, prediction.filled[sample].tolist(), strict=True)
        filled = {name: count for name, count in counts if count}
    timeline = None if query.timeline is None else query.timeline.span(rows, rows + query.horizon)
    notes = (*query.notes, *notes_on(found, query)) if found else query.notes
    return Forecast(query.targets, timeline, wanted(prediction.points), quantiles, filled, notes)
