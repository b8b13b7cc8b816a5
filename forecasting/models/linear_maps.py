"""Forecasts that are linear in a series' own window. A map is `[window + 1, horizon]`, with the bias last."""

import numpy as np

from forecasting.arrays import Indices, Scaled


def same_phase_rows(window: int, horizon: int, season: int) -> Indices:
    """For each step ahead, the newest row of the window that is a whole number of cycles before it."""
    return window - season + np.arange(horizon) % season


def repeat_map(window: int, horizon: int, season: int) -> Scaled:
    """Seasonal naive; with a season of 1, naive."""
    weights = np.zeros((window + 1, horizon), np.float32)
    weights[same_phase_rows(window, horizon, season), np.arange(horizon)] = 1
    return weights


def apply_map(weights: Scaled, windows: Scaled) -> Scaled:
    return weights[:-1].T @ windows + weights[-1][:, None]
