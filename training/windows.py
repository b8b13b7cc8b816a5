"""Windows cut on demand from one table of readings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Scaled, Units
from forecasting.errors import InputError
from forecasting.matching import as_trained, matched
from forecasting.models.feeds import feeds_of
from forecasting.models.interface import Batch
from forecasting.models.scaled import Screened, screened
from forecasting.models.series_set import SeriesSet
from forecasting.readings import Input, Readings
from forecasting.readings.wording import listing
from forecasting.runtimes import Feeds
from forecasting.series_inputs import attributes_for, recoded
from forecasting.spec import Spec

# The coming steps, of all series, that are held at once.
CHUNK_CELLS = 50_000
# In deviations. A series that wakes can be thousands away, and its errors would then decide for all the others.
FARTHEST_TRUTH = 30


class Examples(NamedTuple):
    batch: Batch
    truth: Units
    """`[batch, horizon, series]`; NaN where missing, outside the rows asked for, or not a target."""


class ScaledBatch(NamedTuple):
    feeds: Feeds
    truth: Scaled


class Windows:
    """An origin is the first row that a window predicts. Rows before the table's first are gaps."""

    def __init__(self, spec: Spec, readings: Readings) -> None:
        readings = matched(spec, readings)[0] if spec.any_series else as_trained(spec, readings)
        if lacking := [name for name in spec.inputs if name not in readings.inputs]:
            raise InputError(f"the model needs {listing(lacking)} for each series")
        self.spec, self.series, self.values = spec, readings.series, readings.values
        self.first_origin = first_origin(spec.window)
        self._all_series = SeriesSet(spec, self.series)
        self.is_target = np.isin(self.series, spec.targets_among(self.series))
        self.known_columns = [self.series.index(name) for name in spec.known]
        self._known = self.values[:, self.known_columns] if spec.known else None
        self._inputs = {name: recoded(name, readings.inputs[name], each, []) for name, each in spec.inputs.items()}
        self._static = attributes_for(spec, readings, []) if spec.static else {}
        self._clock = None
        if spec.reads_times and readings.timeline is not None:
            self._clock = readings.timeline.span(-spec.window, len(self.values) + spec.horizon).wall_clock()

    def origins(self, rows: range, most_series: int | None = None) -> Indices:
        """Every origin that predicts one of `rows`, or a fixed sample holding about `most_series` series."""
        every = np.arange(max(rows.start - self.spec.horizon + 1, self.first_origin), rows.stop)
        if most_series is None or len(every) <= (most := max(most_series // len(self.series), 8)):
            return every
        return np.sort(np.random.default_rng(0).choice(every, most, replace=False))

    def chunks(self, origins: Indices, fewest: int = 1) -> Iterator[Indices]:
        size = max(min(CHUNK_CELLS // max(self.spec.horizon, 24) // len(self.series), len(origins) // fewest), 1)
        return (origins[start : start + size] for start in range(0, len(origins), size))

    def cut(self, origins: Indices, rows: range, columns: Indices | None = None) -> Examples:
        """Of all series, or of those `columns`, which must include the known ones."""
        window, which = self.spec.window, slice(None) if columns is None else columns
        span = origins[:, None] + np.arange(-window, self.spec.horizon)
        past, ahead = span[:, :window], span[:, window:]
        truth = _rows_of(self.values, ahead, columns)
        truth[(ahead < rows.start) | (ahead >= rows.stop)] = np.nan
        truth[..., ~self.is_target[which]] = np.nan
        batch = Batch(
            _rows_of(self.values, past, columns),
            None if self._known is None else _rows_of(self._known, span, None),
            None if self._clock is None else self._clock[span + window],
            self.series if columns is None else tuple(self.series[column] for column in columns),
            {name: Input(_rows_of(values, span, columns), kinds) for name, (values, kinds) in self._inputs.items()},
            {
                name: Input(np.tile(values[which], (len(origins), 1)), kinds)
                for name, (values, kinds) in self._static.items()
            },
        )
        return Examples(batch, truth)

    def scaled(self, examples: Examples) -> ScaledBatch:
        """As a model would scale and fill them."""
        names = examples.batch.series or self.series
        series = self._all_series if names == self.series else SeriesSet(self.spec, names)
        ready = screened(examples.batch, series)
        return ScaledBatch(feeds_of(self.spec, ready), scaled_truth(ready, examples.truth))


def scaled_truth(ready: Screened, truth: Units) -> Scaled:
    """Series that a model would not answer have none."""
    inputs = ready.inputs
    unanswered = inputs.unit == 0
    if inputs.estimated is not None:
        unanswered = unanswered | inputs.estimated.all(1, keepdims=True)
    scaled = inputs.scaled(truth)
    scaled[unanswered | (np.abs(scaled) > FARTHEST_TRUTH)] = np.nan
    return scaled


def first_origin(window: int) -> int:
    """A window with fewer readings than this is not learned from."""
    return max(window // 4, 1)


def _rows_of(table: Units, rows: Indices, columns: Indices | None) -> Units:
    """NaN for rows outside the table."""
    inside = rows.clip(0, len(table) - 1)
    taken = table.take(inside, axis=0) if columns is None else table.take(inside[..., None] * table.shape[1] + columns)
    taken[inside != rows] = np.nan
    return taken
