"""What a stream's own errors say: how much wider its intervals must be, and which readings are anomalies.

Errors are measured in half-widths of the model's 80% interval, so that they are alike by day and by night.
"""

from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Mask, Units

MISSES = 0.2
# Adaptive conformal inference: the logarithm of the intervals' factor is a rate times the surplus of misses so far.
# The rate falls as the stream ages. A small surplus changes nothing.
EARLY_RATE, LEAST_RATE, TOLERANCE = 15, 0.005, 0.05
# It starts as if the stream were this many horizons old. Misses are learned of late, so a higher rate would overshoot.
HEAD_START, LEAST_HEAD_START = 20, 100
LARGEST_LOG_FACTOR = 2.5
# Each series also follows its own misses, slowly, and the size of its last ten errors or so.
SERIES_RATE, RECENT_RATE, RECENT_WEIGHT = 0.002, 0.1, 0.3

# In deviations. Normal errors pass this once in 30,000 readings, and 96% of six-deviation faults do.
LIMIT = 4.15
# Errors with heavier tails lie between 3 and 4 deviations more often than this, and get a wider limit.
USUAL_SHOULDER, LIMIT_PER_SHOULDER = 0.004, 350
# Of a normal error, in half-widths.
NORMAL_VARIANCE, NORMAL_SIZE = 1 / 1.2816**2, 0.62
# In rows: how long a series' errors, and the widths of its intervals, are remembered.
MEMORY, WIDTH_MEMORY = 5000, 200
# As how many readings the other series count towards a series' variance, and normal errors towards that of all.
POOLED_READINGS, PRIOR_READINGS, PRIOR_SHOULDER_READINGS = 200, 30, 2000
# An interval that is under this share of its series' usual one, as Solar's at night, says little about the others.
QUIET = 0.25

# The rows of `Errors.by_series`.
COUNT, VARIANCE, SHOULDER, SIZE, WIDTH, RECENT, SURPLUS, FACTOR = range(8)
_AT_FIRST = np.array([0, NORMAL_VARIANCE, 0, NORMAL_SIZE, 0, 0, 0, 1])


class Outcome(NamedTuple):
    """How the forecasts of one row turned out. The masks are `[forecasts, series]`."""

    scored: Mask
    missed: Mask
    on_the_floor: Mask
    """The reading is exactly the interval's lower end, as a zero of sales is."""


class Check(NamedTuple):
    """A row's readings beside their newest forecast. All is by series, and NaN where either is missing."""

    sizes: Units
    """The absolute errors."""
    half_widths: Units
    deviations: Units
    reach: Units
    """How far from the forecast a reading becomes an anomaly."""
    unusual: Mask


class Errors(NamedTuple):
    by_series: Units
    rows: int
    surplus: float
    """The sum over rows of the share of intervals that missed, less the share that should."""

    @classmethod
    def none(cls, width: int) -> Errors:
        return cls(_AT_FIRST[:, None].repeat(width, axis=1), 0, 0.0)

    @property
    def factors(self) -> Units:
        """For each series, by how much to widen the model's intervals."""
        return self.by_series[FACTOR]

    def with_columns(self, sources: Indices) -> Errors:
        return self._replace(by_series=np.where(sources < 0, _AT_FIRST[:, None], self.by_series[:, sources]))

    def check(self, errors: Units, half_widths: Units) -> Check:
        state, counts = self.by_series, self.by_series[COUNT]
        total = float(counts.sum())
        variances, shoulders = (state[VARIANCE : SHOULDER + 1] @ counts).tolist()
        pooled = (variances + PRIOR_READINGS * NORMAL_VARIANCE) / (total + PRIOR_READINGS)
        variance = (state[VARIANCE] * counts + pooled * POOLED_READINGS) / (counts + POOLED_READINGS)
        # As Student's t does, the limit allows for the doubt in a variance from few readings.
        limit = LIMIT * (1 + 4.3 / (total + PRIOR_READINGS))
        limit += LIMIT_PER_SHOULDER * max(shoulders / (total + PRIOR_SHOULDER_READINGS) - USUAL_SHOULDER, 0)
        deviations = np.sqrt(variance) * np.maximum(half_widths, QUIET * state[WIDTH])
        sizes, reach = np.abs(errors), limit * deviations
        return Check(sizes, half_widths, deviations, reach, sizes > reach)

    def after(self, check: Check, outcome: Outcome, horizon: int) -> Errors:
        """Learn from a row. Anomalies are left out of what is usual, so that faults do not come to hide each other."""
        sizes, half_widths, deviations, _, unusual = check
        state, rows = self.by_series.copy(), self.rows + 1
        seen = sizes == sizes
        lively = seen & (half_widths > QUIET * state[WIDTH])
        state[WIDTH] += np.where(seen, half_widths - state[WIDTH], 0) / min(rows, WIDTH_MEMORY)

        relative = sizes / np.where(lively, half_widths, 1)
        capped = np.minimum(relative, 3)
        state[RECENT] += RECENT_RATE * (np.where(lively, capped - state[SIZE], 0) - state[RECENT])
        ordinary = lively & ~unusual
        counts = np.minimum(state[COUNT] + ordinary, MEMORY, out=state[COUNT])
        on_the_shoulder = (sizes > 3 * deviations) & (sizes < 4 * deviations)
        means = state[VARIANCE : SIZE + 1]
        means += np.where(ordinary, np.array([relative * relative, on_the_shoulder, capped]) - means, 0) / (counts + 1)

        surpluses = _surpluses(outcome, lively)
        mean = float(surpluses.sum()) / max(int(np.count_nonzero(outcome.scored[0])), 1)
        own = np.minimum(
            np.maximum(state[SURPLUS] + SERIES_RATE * (surpluses - mean * seen), -1), 1, out=state[SURPLUS]
        )
        rate = max(LEAST_RATE, EARLY_RATE / (rows + max(HEAD_START * horizon, LEAST_HEAD_START)))
        pressure = min(max((self.surplus + mean) * rate, -LARGEST_LOG_FACTOR), LARGEST_LOG_FACTOR)
        shared = pressure - min(max(pressure, -TOLERANCE), TOLERANCE)
        np.exp(shared + own + RECENT_WEIGHT * state[RECENT], out=state[FACTOR])
        return Errors(state, rows, pressure / rate)


def _surpluses(outcome: Outcome, lively: Mask) -> Units:
    """For each series, the share of its intervals that missed, less the share that should."""
    scored, missed, on_the_floor = outcome
    surpluses = missed.sum(0) - MISSES * scored.sum(0)
    if np.count_nonzero(on_the_floor):
        # Such an interval can miss on one side only. One that is also very narrow says nothing.
        surpluses += on_the_floor.sum(0) * np.where(lively, MISSES / 2, MISSES)
    return surpluses / len(scored)
