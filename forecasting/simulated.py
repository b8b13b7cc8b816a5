"""Simulated readings for the demo: hourly flow at gauges along two rivers. None of it was measured."""

import numpy as np

from forecasting.readings import Readings, ReadOptions, place_readings

GAUGES = ("north_upper", "north_middle", "north_lower", "south_upper", "south_middle", "south_lower")
# Hours that a surge takes to reach the next gauge.
TRAVEL = 4


def simulated_readings(rows: int = 24 * 7 * 52, seed: int = 0) -> Readings:
    """Daily and weekly cycles, and random surges that each gauge sees after the one above it."""
    random = np.random.default_rng(seed)
    hours = np.arange(1 - rows, 1)
    surges = [np.convolve(random.normal(size=rows + 99), 0.9 ** np.arange(60), "valid") for _ in range(2)]
    values = np.empty((rows, len(GAUGES)))
    for column in range(len(GAUGES)):
        river, place = divmod(column, 3)
        daily = np.sin(2 * np.pi * (hours - 3 * column) / 24)
        weekend = (hours - 1) // 24 % 7 >= 5
        surge = surges[river][(2 - place) * TRAVEL :][:rows]
        values[:, column] = 60 + 15 * place + (12 - 5 * weekend) * daily - 8 * weekend + 2 * surge
    values = (values + random.normal(0, 0.5, values.shape)).round(1)
    end = np.datetime64("2026-06-28T23:00:00")
    stamps = [f"{stamp}Z" for stamp in end + hours * np.timedelta64(1, "h")]
    return place_readings(
        values, GAUGES, timestamps=stamps, end=None, timezone=None, grid=None, options=ReadOptions(), max_cells=10**8
    )
