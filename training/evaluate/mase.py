"""What MASE and the scaled quantile loss divide errors by."""

import numpy as np

from forecasting.arrays import Indices, Units

ROWS_AT_ONCE = 4096


def mase_scales(values: Units, season: int, origins: Indices) -> Units:
    """`[origins, series]`: the mean absolute change over one season, in all rows before each origin; else NaN."""
    scales = np.full((len(origins), values.shape[1]), np.nan)
    total, count = np.zeros((2, 1, values.shape[1]))
    for start in range(season, origins.max(initial=0), ROWS_AT_ONCE):
        later = values[start : start + ROWS_AT_ONCE]
        changes = np.abs(later - values[start - season :][: len(later)])
        total = total[-1] + np.nancumsum(changes, axis=0)
        count = count[-1] + np.cumsum(~np.isnan(changes), axis=0)
        here = (origins > start) & (origins <= start + len(later))
        last_rows = origins[here] - 1 - start
        scales[here] = total[last_rows] / np.where(count[last_rows] > 0, count[last_rows], np.nan)
    return scales
