"""Forecasts that are linear in a series' own window. A map is `[window + 1, horizon]`, with the bias last."""

import numpy as np

from forecasting.arrays import Indices, Scaled

# In a mean over cycles, each counts this share of the next.
FADING = 0.7


def same_phase_rows(window: int, horizon: int, season: int) -> Indices:
    """For each step ahead, the newest row of the window that is a whole number of cycles before it."""
    return window - season + np.arange(horizon) % season


def repeat_map(window: int, horizon: int, season: int) -> Scaled:
    """Seasonal naive; with a season of 1, naive."""
    weights = np.zeros((window + 1, horizon), np.float32)
    weights[same_phase_rows(window, horizon, season), np.arange(horizon)] = 1
    return weights


def fading_map(window: int, horizon: int, season: int) -> Scaled:
    """The mean of the same step in each cycle of the window, in which newer cycles count more."""
    rows = np.arange(window + 1)[:, None]
    same_phase = ((window + np.arange(horizon) - rows) % season == 0) & (rows < window)
    weights = same_phase * FADING ** ((window - 1 - rows) // season)
    return (weights / weights.sum(0)).astype(np.float32)


def apply_map(weights: Scaled, windows: Scaled) -> Scaled:
    return weights[:-1].T @ windows + weights[-1][:, None]
