"""Chronos-2 (Ansari et al., 2025, arXiv:2510.15821): scaling and patching in numpy, around its ONNX graph.

It forecasts *channels*. One is a series, or an input whose coming values are given. Those of a *group* see each other.
"""

import hashlib
import math
from typing import NamedTuple, Protocol
from weakref import WeakValueDictionary

import numpy as np

from forecasting.arrays import Indices, Scaled, Units
from forecasting.cores import usable_cores
from forecasting.pretrained.settings import Chronos2Settings

# The unit of a channel that has never moved, as in the model's training.
FLAT_UNIT = 1e-5


class Channels(NamedTuple):
    past: Units
    """`[channels, rows]`. NaN is a missing reading."""
    coming: Units
    """`[channels, steps]`. NaN where it is not known."""
    groups: Indices
    """`[channels]`."""


class Network(Protocol):
    settings: Chronos2Settings

    def quantiles(self, channels: Channels) -> Units:
        """`[levels, steps, channels]`, at the levels of the settings. They may cross."""


class Chronos2:
    def __init__(self, settings: Chronos2Settings, onnx: bytes, threads: int) -> None:
        # Not at the top, as whoever only lists a store should not wait for the runtime to be imported.
        from forecasting.runtimes.onnx_runtime import open_session

        self.settings = settings
        self._session = open_session(onnx, threads)

    def quantiles(self, channels: Channels) -> Units:
        count, steps = channels.coming.shape
        centre, unit = _centre_and_unit(channels.past)
        past, coming = (np.arcsinh((values - centre) / unit) for values in (channels.past, channels.coming))
        # Patches are counted from the present, so the oldest and the farthest are those that may be part empty.
        patch = self.settings.patch
        past = np.pad(past, [(0, 0), (-past.shape[1] % patch, 0)], constant_values=np.nan)
        coming = np.pad(coming, [(0, 0), (0, -steps % patch)], constant_values=np.nan)
        inputs = {"past": self._patches(past, -past.shape[1]), "coming": self._patches(coming, 0)}
        [found] = self._session.run(None, inputs | {"groups": channels.groups.astype(np.int64)})
        by_level = found.reshape(count, math.ceil(steps / patch), -1, patch).transpose(2, 1, 3, 0)
        scaled = by_level.reshape(len(by_level), -1, count)[:, :steps]
        return np.sinh(scaled, dtype=np.float64) * unit.T + centre.T

    def _patches(self, values: Units, first_row: int) -> Scaled:
        """`[channels, patches, 3 * patch]`: the times of a patch's rows, their values, and which are present."""
        times = np.broadcast_to((first_row + np.arange(values.shape[1])) / self.settings.time_scale, values.shape)
        parts = times, np.nan_to_num(values), ~np.isnan(values)
        shape = len(values), -1, self.settings.patch
        return np.concatenate([part.reshape(shape) for part in parts], axis=-1, dtype=np.float32)


_open: WeakValueDictionary[tuple[bytes, int], Chronos2] = WeakValueDictionary()


def open_chronos(settings: Chronos2Settings, onnx: bytes, threads: int | None = None) -> Chronos2:
    """One copy serves a pretrained version and every version that is blended with it."""
    threads = threads or usable_cores()
    key = hashlib.sha256(onnx).digest(), threads
    return _open.get(key) or _open.setdefault(key, Chronos2(settings, onnx, threads))


def _centre_and_unit(past: Units) -> tuple[Units, Units]:
    """Each `[channels, 1]`: the mean and the standard deviation of the readings that are present."""
    count = (~np.isnan(past)).sum(1, keepdims=True).clip(1)
    centre = np.nansum(past, 1, keepdims=True) / count
    deviation = np.sqrt(np.nansum((past - centre) ** 2, 1, keepdims=True) / count)
    # Rounding gives a constant such as 0.1 a deviation that is not quite zero.
    moves = np.fmax.reduce(past, 1, keepdims=True) > np.fmin.reduce(past, 1, keepdims=True)
    return centre, np.where(moves & (deviation > 0), deviation, FLAT_UNIT)
