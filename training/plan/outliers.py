"""Point out a reading that is more likely a fault or a code for "missing" than a measurement."""

import numpy as np

from forecasting.query import listed
from forecasting.readings import Readings

# In multiples of the span of all but the highest and lowest hundredth of a series.
FARTHEST = 20


def outlier_notes(readings: Readings) -> list[str]:
    found = []
    for name, column in zip(readings.series, readings.values.T, strict=True):
        present = column[~np.isnan(column)]
        if len(present) < 100:
            continue
        lowest, low, high, highest = np.quantile(present, [0, 0.01, 0.99, 1], method="nearest")
        if high > low and max(low - lowest, highest - high) > FARTHEST * (high - low):
            found.append((name, lowest if low - lowest > highest - high else highest, low, high))
    if not found:
        return []
    name, reading, low, high = found[0]
    others = f" {len(found) - 1} more series have such readings." if len(found) > 1 else ""
    return [
        f"{listed([name])} has a reading of {reading:g}, though nearly all lie from {low:g} to {high:g}. It will upset "
        f"forecasts while it is in the window; if it is no measurement, add `missing_values={reading:.15g}`.{others}"
    ]
