"""Windows cut on demand from one table of readings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Scaled, Units
from forecasting.models.interface import Batch
from forecasting.models.known import time_features, with_known_series
from forecasting.models.screening import Screening
from forecasting.query import match_series
from forecasting.readings import Readings
from forecasting.spec import Spec

# Series-windows held at once.
CHUNK = 4096
# In deviations. A series that wakes can be thousands away, and its errors would then decide for all the others.
FARTHEST_TRUTH = 30


class Examples(NamedTuple):
    batch: Batch
    truth: Units
    """`[batch, horizon, series]`; NaN where missing, outside the rows asked for, or not a target."""


class ScaledBatch(NamedTuple):
    windows: Scaled
    known: Scaled | None
    truth: Scaled


class Windows:
    """An origin is the first row that a window predicts."""

    def __init__(self, spec: Spec, readings: Readings) -> None:
        self.spec = spec
        self.values = match_series(spec, readings)[0]
        self.screen = Screening(spec)
        self._not_targets = np.setdiff1d(np.arange(len(spec.series)), spec.columns(spec.targets))
        self._clock = self._times = None
        if spec.needs_times and readings.timeline is not None:
            self._clock = readings.timeline.span(0, len(self.values) + spec.horizon).wall_clock()
            self._times = time_features(spec, self._clock)

    def origins(self, rows: range, most_series: int | None = None) -> Indices:
        """Every origin that predicts one of `rows`, or a fixed sample holding about `most_series` series."""
        origins = np.arange(max(rows.start - self.spec.horizon + 1, self.spec.window), rows.stop)
        most = len(origins) if most_series is None else max(most_series // len(self.spec.series), 32)
        # A random sample, because an even stride can fall in step with the data's own cycle.
        return origins if len(origins) <= most else np.sort(np.random.default_rng(0).choice(origins, most, False))

    def chunks(self, origins: Indices) -> Iterator[Indices]:
        size = max(CHUNK // len(self.spec.series), 1)
        return (origins[start : start + size] for start in range(0, len(origins), size))

    def cut(self, origins: Indices, rows: range) -> Examples:
        spec, span = self.spec, self._span(origins)
        past, ahead = span[:, : spec.window], span[:, spec.window :]
        truth = self.values.take(ahead, axis=0, mode="clip")
        truth[(ahead < rows.start) | (ahead >= rows.stop)] = np.nan
        truth[..., self._not_targets] = np.nan
        known = None
        if spec.known:
            known = self.values[span.clip(max=len(self.values) - 1)[..., None], spec.columns(spec.known)]
        clock = None if self._clock is None else self._clock[span]
        return Examples(Batch(self.values.take(past, axis=0), known, clock), truth)

    def scaled(self, origins: Indices, rows: range) -> ScaledBatch:
        """As a model would scale and fill it. Series that it would not answer have no truth."""
        batch, truth = self.cut(origins, rows)
        inputs = self.screen(batch.windows)
        times = None if self._times is None else self._times[self._span(origins)]
        known = with_known_series(self.spec, times, batch.known)
        unanswered = inputs.unit == 0
        if inputs.estimated is not None:
            unanswered = unanswered | inputs.estimated.all(1, keepdims=True)
        scaled_truth = inputs.scaled(truth)
        scaled_truth[unanswered | (np.abs(scaled_truth) > FARTHEST_TRUTH)] = np.nan
        return ScaledBatch(inputs.windows, known, scaled_truth)

    def _span(self, origins: Indices) -> Indices:
        return origins[:, None] + np.arange(-self.spec.window, self.spec.horizon)
