"""Forecast the series of one window, in groups that see each other and their known inputs."""

import math
from collections.abc import Iterator

import numpy as np

from forecasting.arrays import Indices, Units
from forecasting.pretrained.chronos import Channels, Network

# Attention within a run costs the square of its channels, and the model was not trained on much larger groups.
LARGEST_RUN = 100


def count_channels(series: int, shared: int, own: int) -> int:
    """`shared` inputs are the same for all series, and each series has `own` more."""
    if own:
        return series * (1 + shared + own)
    return series + shared * math.ceil(series / LARGEST_RUN)


def forecast_groups(network: Network, window: Units, shared: Units, own: Units) -> Units:
    """`[levels, steps, series]` from `[rows, series]` and the two parts of its `KnownInputs`."""
    rows, steps = len(window), len(shared) - len(window)
    series = np.pad(window, [(0, steps), (0, 0)], constant_values=np.nan)
    parts = []
    for channels, groups, count in _runs(series, shared, own):
        parts.append(network.quantiles(Channels(channels[:rows].T, channels[rows:].T, groups))[..., :count])
    return np.concatenate(parts, axis=-1)


def _runs(series: Units, shared: Units, own: Units) -> Iterator[tuple[Units, Indices, int]]:
    """For each run of the network: its channels as columns, their groups, and how many of the first are series."""
    columns = np.arange(series.shape[1])
    if not own.shape[2]:
        for part in np.array_split(columns, math.ceil(len(columns) / LARGEST_RUN)):
            yield np.hstack([series[:, part], shared]), np.zeros(len(part) + shared.shape[1], int), len(part)
        return
    # A group's channels have no order, so only a group of its own can tell the model whose input is whose.
    inputs = shared.shape[1] + own.shape[2]
    for part in np.array_split(columns, math.ceil(len(columns) / max(LARGEST_RUN // (1 + inputs), 1))):
        channels = np.hstack([series[:, part], *(np.hstack([shared, own[:, column]]) for column in part)])
        yield channels, np.concatenate([part, part.repeat(inputs)]), len(part)
