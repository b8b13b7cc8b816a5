"""Fill missing readings from the window alone, so that training and serving see the same thing."""

import numpy as np

from forecasting.arrays import Mask, Scaled, Units


def fill_gaps(windows: Scaled | Units) -> Mask | None:
    """Fill `[batch, window, series]` in place, and return which cells were missing, if any.

    A gap between two readings becomes the line between them, and one at an edge repeats the nearest
    reading. A series with no reading at all becomes 0, which once scaled is its training mean.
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
    return missing
