"""Fill missing readings from the window alone, so that training and serving see the same thing."""

import numpy as np

from forecasting.arrays import Mask, Scaled, Units
from forecasting.models.long_gaps import MissingCells, estimate

# A straight line will do for a gap that is shorter than this share of a cycle.
SHORT_GAP = 1 / 8
SHORT_GAP_WITHOUT_CYCLE = 4


def fill_gaps(windows: Scaled | Units, cycle: int | None = None) -> Mask | None:
    """Fill `[batch, window, series]` in place, and return which cells were missing, if any.

    A gap between two readings becomes the line between them, and one at an edge repeats the nearest
    reading. A series with no reading at all becomes 0, which once scaled is its training mean.
    With a `cycle`, which may be 1, long gaps and those at the end are estimated from patterns instead.
    """
    missing = np.isnan(windows)
    if not missing.any():
        return None
    _, rows, width = windows.shape
    # The work is on the list of missing cells, in time order per series, so few gaps cost little.
    sample, row, series = np.unravel_index(np.flatnonzero(missing), windows.shape)
    lane, row = np.divmod(np.sort((sample * width + series) * rows + row), rows)
    place = lane * (rows + 1) + row
    edges = np.ones(len(row) + 1, bool)
    edges[1:-1] = place[1:] != place[:-1] + 1
    bounds = np.flatnonzero(edges)
    starts, lengths = bounds[:-1], bounds[1:] - bounds[:-1]
    before = (row[starts] - 1).repeat(lengths)
    after = before + (lengths + 1).repeat(lengths)
    sample, series = np.divmod(lane, width)
    left = windows[sample, np.where(before < 0, after % rows, before), series]
    right = windows[sample, np.where(after == rows, before, after), series]
    line = left + (right - left) * ((row - before) / (after - before))
    windows[sample, row, series] = np.where(np.isnan(line), 0, line)
    if cycle:
        shortest = cycle * SHORT_GAP if cycle > 1 else SHORT_GAP_WITHOUT_CYCLE
        if (long := (after - before > np.ceil(shortest)) | (after == rows)).any():
            cells = MissingCells(sample[long], series[long], row[long], before[long], after[long])
            windows[cells.sample, cells.row, cells.series] = estimate(windows, missing, cells, cycle)
    return missing


def repeat_history(windows: Scaled, missing: Mask, cycles: tuple[int, ...], shortest: int) -> None:
    """Fill the rows before each series' first reading, in place, by repeating its history backwards in whole cycles.

    Unlike an estimate, that keeps its noise, and so the spread by which a network scales it. A history of fewer than
    `shortest` rows is left alone.
    """
    samples, columns = (missing[:, 0] & (missing.argmin(1) <= windows.shape[1] - shortest)).nonzero()
    rows, first = np.arange(windows.shape[1]), missing[samples, :, columns].argmin(1)[:, None]
    period = history = len(rows) - first
    for cycle in cycles:
        period = np.where(history >= cycle, history // cycle * cycle, period)
    sources = np.where(rows < first, len(rows) - period + (rows - len(rows)) % period, rows)
    windows[samples, :, columns] = np.take_along_axis(windows[samples, :, columns], sources, axis=1)
