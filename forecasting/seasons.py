"""The seasonal-naive rule, shared by the baseline and by live scoring."""

import numpy as np

from forecasting.arrays import Indices


def same_phase_rows(window: int, horizon: int, season: int) -> Indices:
    """For each step ahead, the newest row of the window that is a whole number of cycles before it."""
    return window - season + np.arange(horizon) % season
