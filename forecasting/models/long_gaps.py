"""Estimate the readings of a long gap from the series' level, the other series, its own cycle and the gap's edges."""

from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Mask, Scaled, Units

# A slope on the other series is drawn towards 0 as if this many more rows had shown none.
DOUBTING_ROWS = 2
MOST_PERSISTENCE = 0.999
TINY = 1e-12


class MissingCells(NamedTuple):
    sample: Indices
    series: Indices
    row: Indices
    before: Indices
    """The row of the reading before the gap, or -1."""
    after: Indices
    """The row of the reading after it, or the length of the window."""


def estimate(windows: Scaled | Units, missing: Mask, cells: MissingCells, cycle: int) -> Units:
    """A value for each cell. In `windows`, `[batch, window, series]`, all short gaps are filled."""
    gapped = np.zeros(missing[:, 0].shape, bool)
    gapped[cells.sample, cells.series] = True
    # From here on, arrays have a row for each series with a long gap, and a column for each row of the window.
    samples, series = gapped.nonzero()
    place = gapped.cumsum().reshape(gapped.shape)[cells.sample, cells.series] - 1
    values, present = windows[samples, :, series].astype(np.float64), ~missing[samples, :, series]
    phase = np.arange(windows.shape[1]) % cycle

    whole = (~gapped / (~gapped).sum(1, keepdims=True).clip(1)).astype(windows.dtype)
    others = (windows @ whole[..., None])[samples, :, 0].astype(np.float64)
    others_cycle = (_by_phase(others, cycle) / np.bincount(phase))[:, phase]
    expected = _mean(values, present).repeat(values.shape[1], 1)
    for pattern in (others_cycle, others - others_cycle):
        expected += _explained_by(pattern, values - expected, present)
    expected += _own_cycle(values - expected, present, cycle)[:, phase]
    return expected[place, cells.row] + _carried_in((values - expected) * present, present, place, cells)


def _mean(values: Units, present: Mask) -> Units:
    return (values * present).sum(1, keepdims=True) / present.sum(1, keepdims=True).clip(1)


def _by_phase(values: Units | Mask, cycle: int) -> Units:
    """`[series, cycle]`: the sum at each phase."""
    padded = np.pad(np.asarray(values, np.float64), ((0, 0), (0, -values.shape[1] % cycle)))
    return padded.reshape(len(values), -1, cycle).sum(1)


def _explained_by(pattern: Units, rest: Units, present: Mask) -> Units:
    """The least-squares multiple of a pattern, judged on the rows that are present."""
    pattern = pattern - _mean(pattern, present)
    doubt = DOUBTING_ROWS * np.square(pattern).mean(1, keepdims=True) / present.sum(1, keepdims=True).clip(1)
    return pattern * _mean(pattern * rest, present) / (_mean(pattern * pattern, present) + doubt + TINY)


def _own_cycle(rest: Units, present: Mask, cycle: int) -> Units:
    """The mean at each phase, drawn towards 0 as far as noise alone would explain the differences between them."""
    rest = rest * present
    sums, counts = _by_phase(rest, cycle), _by_phase(present, cycle)
    squares, count = np.square(rest).sum(1, keepdims=True), counts.sum(1, keepdims=True)
    variance, repeats = squares / count.clip(1), count - (counts > 0).sum(1, keepdims=True)
    within_phases = squares - (np.square(sums) / counts.clip(1)).sum(1, keepdims=True)
    # Where no phase was seen twice, noise cannot be told from the cycle, and half is put down to each.
    noise = np.where(repeats > 0, within_phases / repeats.clip(1), variance / 2).clip(TINY)
    return sums / (counts + noise / (variance - noise).clip(TINY))


def _carried_in(rest: Units, present: Mask, place: Indices, cells: MissingCells) -> Units:
    """What is unexplained at a gap's edges fades into it, as in an autoregression of order 1."""
    rows, pairs = rest.shape[1], present[:, 1:] & present[:, :-1]
    persistence = _mean(rest[:, 1:] * rest[:, :-1], pairs) / (_mean(rest * rest, present) + TINY)
    # A short sample understates it by about this much.
    persistence += (1 + 3 * persistence) / present.sum(1, keepdims=True).clip(1)
    persistence = persistence.clip(0, MOST_PERSISTENCE)[place, 0]
    left = np.where(cells.before < 0, 0, persistence ** (cells.row - cells.before))
    right = np.where(cells.after == rows, 0, persistence ** (cells.after - cells.row))
    from_left = left * (1 - right**2) * rest[place, cells.before]
    from_right = right * (1 - left**2) * rest[place, cells.after % rows]
    return (from_left + from_right) / (1 - (left * right) ** 2)
