"""One stream's forecasts that still await their truth."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from forecasting.arrays import Units

Integers = NDArray[np.int64]
MAX_STREAM_BYTES = 16 << 20
# Forecasts remembered by their window's end, to know a retry. Anything older than these is one too.
REMEMBERED = 2048


class Observation(NamedTuple):
    """What one request adds. Times are instants; series are the model's targets."""

    model: int
    """Stands for the version's digest."""
    reading_times: Integers
    readings: Units
    forecast_times: Integers
    forecasts: Units
    """`[steps, 4, series]`: the point, seasonal naive's, and the ends of the 80% interval."""


class Scored(NamedTuple):
    models: Integers
    steps: Integers
    sums: Units
    """`[rows, series, 5]`: 1, error, absolute error, seasonal naive's, and inside the interval; else zeros."""


@dataclass
class Stream:
    made: Integers
    """`[forecasts, 2]`: the window's end and the model, in order."""
    labels: Integers
    """`[rows, 3]`: the time being forecast, the model and the step."""
    pending: Units
    """`[rows, 4, series]`, NaN once scored."""

    @classmethod
    def load(cls, content: bytes | None, series: int) -> Self:
        if content is None:
            return cls(np.empty((0, 2), np.int64), np.empty((0, 3), np.int64), np.empty((0, 4, series)))
        return cls(**safetensors.numpy.load(content))

    def dump(self) -> bytes:
        return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in vars(self).items()})

    def score(self, seen: Observation) -> Scored:
        """Score each cell whose reading is here. One that is missing may still come in a later window."""
        times, models, steps = self.labels.T
        rows = np.searchsorted(seen.reading_times, times).clip(max=len(seen.readings) - 1)
        due = np.flatnonzero(seen.reading_times[rows] == times)
        truth = seen.readings[rows[due]]
        point, naive, low, high = self.pending[due].transpose(1, 0, 2)
        error = point - truth
        scored = ~np.isnan(error)
        parts = [scored, error, np.abs(error), np.abs(naive - truth), (low <= truth) & (truth <= high)]
        sums = np.where(scored[..., None], np.stack(parts, axis=-1), 0)

        pending = self.pending.copy()
        pending[due, 0] = np.where(scored, np.nan, point)
        waiting = (times >= seen.reading_times[0]) & ~np.isnan(pending[:, 0]).all(1)
        self.labels, self.pending = self.labels[waiting], pending[waiting]
        return Scored(models[due], steps[due], sums)

    def remember(self, seen: Observation) -> None:
        end = seen.reading_times[-1]
        too_old = len(self.made) == REMEMBERED and end <= self.made[0, 0]
        if too_old or (self.made == (end, seen.model)).all(1).any():
            return
        self.made = np.insert(self.made, np.searchsorted(self.made[:, 0], end), (end, seen.model), 0)[-REMEMBERED:]
        steps = len(seen.forecasts)
        labels = np.column_stack([seen.forecast_times, np.full(steps, seen.model), np.arange(steps)])
        if self.pending.nbytes + seen.forecasts.nbytes > MAX_STREAM_BYTES:
            # Give up on readings that are late before passing over a new forecast.
            ahead = self.labels[:, 0] > end
            self.labels, self.pending = self.labels[ahead], self.pending[ahead]
        if self.pending.nbytes + seen.forecasts.nbytes <= MAX_STREAM_BYTES:
            self.labels = np.concatenate([self.labels, labels])
            self.pending = np.concatenate([self.pending, seen.forecasts])
