"""Sort a window's known inputs into those that all series share and those that each has for itself."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Units
from forecasting.readings import Input


class KnownInputs(NamedTuple):
    shared: Units
    """`[rows + steps, inputs]`."""
    own: Units
    """`[rows + steps, series, inputs]`."""


def is_shared(column: Input) -> bool:
    """A long table repeats such an input, as a holiday, for every series."""
    return column.categories is None and not (np.fmax.reduce(column.values, 1) > np.fmin.reduce(column.values, 1)).any()


def known_inputs(window: Units, known: Units, inputs: Iterable[Input]) -> KnownInputs:
    """`known` is `[rows + steps, known series]`, and each of `inputs` is `[rows + steps, series]`."""
    shared, own = [known], [np.empty((len(known), window.shape[1], 0))]
    for column in inputs:
        if is_shared(column):
            shared.append(np.fmax.reduce(column.values, 1, keepdims=True))
        else:
            own.append((column.values if column.categories is None else _as_effects(column.values, window))[..., None])
    return KnownInputs(np.hstack(shared), np.concatenate(own, axis=-1))


def _as_effects(indices: Units, window: Units) -> Units:
    """The network reads numbers, so a category becomes its series' mean reading in the rows that have it."""
    effects = np.full(indices.shape, np.nan)
    for column, readings in enumerate(window.T):
        if (present := ~np.isnan(readings)).any():
            categories = np.unique(indices[:, column], return_inverse=True)[1]
            seen, most = categories[: len(readings)][present], categories.max() + 1
            # One made-up reading at the series' mean stands for a category that is new, and tempers a rare one.
            sums = np.bincount(seen, readings[present], most) + readings[present].mean()
            effects[:, column] = (sums / (np.bincount(seen, minlength=most) + 1))[categories]
    return np.where(np.isnan(indices), np.nan, effects)
