"""Choose the origins of a backtest that cannot afford them all, because Chronos-2 takes seconds for each."""

from collections.abc import Sequence

import numpy as np

from forecasting.arrays import Indices
from forecasting.pretrained.work import PATCH_SECONDS, channels_of, work_of
from forecasting.readings import Readings
from forecasting.spec import Spec

FEWEST_ORIGINS = 3


def affordable(origins: Indices, rows: range, specs: Sequence[Spec], readings: Readings, seconds: float) -> Indices:
    """The time is reckoned from the work and not measured, so that a run can be repeated."""
    each = sum(work_at(spec, readings, rows.stop) for spec in specs if spec.is_slow) * PATCH_SECONDS
    if not each or len(origins) <= (most := max(int(seconds / each), FEWEST_ORIGINS)):
        return origins
    # One whose steps all lie within the rows tells more, for the same work.
    whole = origins[(origins >= rows.start) & (origins <= rows.stop - min(spec.horizon for spec in specs))]
    parts = np.array_split(whole if len(whole) >= most else origins, most)
    # At random within even parts, as a fixed stride could always meet the same hour or weekday.
    random = np.random.default_rng(0)
    return np.array([random.choice(part) for part in parts])


def work_at(spec: Spec, readings: Readings, origin: int) -> int:
    return work_of(channels_in(spec, readings), min(spec.window, origin), spec.horizon)


def channels_in(spec: Spec, readings: Readings) -> int:
    inputs = [readings.inputs[name] for name in spec.inputs]
    return channels_of(len(readings.series) - len(spec.known), len(spec.known), inputs)
