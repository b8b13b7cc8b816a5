"""How much wider an interval must be for a series that is late, or that has few readings. Training measures both."""

from typing import Any

import numpy as np

from forecasting.arrays import Indices, Mask, Scaled, Tensors


def widen(offsets: Scaled, tables: Tensors, estimated: Mask) -> None:
    """`offsets` are `[levels, batch, steps, series]`, and are changed in place."""
    samples, columns = gappy(estimated)
    absent, rungs = estimated[samples, :, columns], ladder(estimated.shape[1])

    def look_up(table: Scaled, rows: Indices) -> Any:
        place = np.interp(rows, rungs, np.arange(len(rungs)))
        return (1 - np.abs(place[:, None] - np.arange(len(rungs)))).clip(0) @ table

    late = rows_late(absent)
    for_lateness = np.where(late[:, None] > 0, look_up(tables["late"], late), 1)
    factors = np.maximum(for_lateness, look_up(tables["thin"], (~absent).sum(1)))
    offsets.transpose(1, 3, 0, 2)[samples, columns] *= factors[:, None]


def gappy(estimated: Mask) -> tuple[Indices, ...]:
    """The samples and series that are late or lack many readings. A few gaps inside a window change little."""
    return (estimated[:, -1] | (estimated.sum(1) > estimated.shape[1] / 16)).nonzero()


def rows_late(estimated: Mask) -> Indices:
    """For each of `[series, rows]`, how many rows have passed since its last reading."""
    return np.where(estimated.all(1), estimated.shape[1], (~estimated[:, ::-1]).argmax(1))


def ladder(window: int) -> Indices:
    """The numbers of rows for which widening is measured: 1, 2, 4 and so on, from either end of the window."""
    doubling = 2 ** np.arange((window // 2).bit_length())
    return np.unique([*doubling, *(window - doubling)])
