"""The time of day, week and year of each coming step, as waves."""

from functools import lru_cache

import numpy as np

from forecasting.arrays import Clock, Scaled, Units
from forecasting.spec import Spec

DAYS_IN_YEAR = 365.2425
# For each cycle, its length in days and its harmonics. Three of those tell all seven weekdays apart.
CYCLES = {"day": (1, 3), "week": (7, 3), "year": (DAYS_IN_YEAR, 2)}
MICROSECONDS_IN_DAY = 86_400_000_000


def count_calendar(spec: Spec) -> int:
    return 2 * sum(CYCLES[cycle][1] for cycle in spec.calendar_cycles)


def calendar_features(spec: Spec, clock: Clock) -> Scaled:
    """`[..., features]` for wall-clock times."""
    days = clock.astype("datetime64[us]", copy=False).view(np.int64)[..., None] / MICROSECONDS_IN_DAY
    frequencies, phases, by_date = _waves(spec.calendar_cycles)
    turns = np.where(by_date, np.floor(days), days) * frequencies + phases
    return np.sin((turns - np.floor(turns)).astype(np.float32) * np.float32(2 * np.pi))


@lru_cache
def _waves(cycles: tuple[str, ...]) -> Units:
    """For each feature: its turns in a day, its phase, and whether it stays the same all day."""
    waves = [
        (harmonic / CYCLES[cycle][0], phase, cycle == "week")
        for cycle in cycles
        for harmonic in range(1, CYCLES[cycle][1] + 1)
        for phase in (0, 0.25)
    ]
    return np.array(waves, float).T
