"""Find series that have jumped to another level or stopped moving, so that their earlier readings would mislead."""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Mask, Scaled, Units
from forecasting.models.interface import Finding
from forecasting.models.scaler import inverse, moments
from forecasting.models.slumps import Slumps
from forecasting.spec import Spec

SHORTEST_BLOCK = 7
# The quick look measures jumps at three or more places in each block, and so sees at least this share of one.
LOOKS_PER_BLOCK, SHARE_SEEN = 3, 0.8
# A block whose mean is this near to that of its first rows may be flat.
FLAT = 1e-5
# A jump to a level that training never showed for two blocks counts from this share of the usual limit.
# At a third or less, the usual jumps of steady growth would count too.
SHARE_TO_NEW_LEVEL = 0.4
# A promotion or Christmas looks like a shift at first. So the new level must have lasted nearly two blocks,
# unless the jump is this many times the limit.
LASTING, UNMISTAKABLE = 1.75, 5
# Without habits to go by, a move must be this many times the deviation on its two sides. Steady growth comes to 3.5.
FAR_MOVE = 8
NO_ROWS: Indices = np.empty(0, np.intp)


def block_rows(spec: Spec) -> int:
    """The rows over which levels are compared: whole cycles if there are any, so that those cancel."""
    unit = spec.short_cycle if spec.short_cycle > 1 else max(spec.window // 8, 1)
    return unit * math.ceil(SHORTEST_BLOCK / unit)


def level_rows(spec: Spec) -> int:
    """The rows that give a window's level: whole cycles, and half of the window, so that one odd day is no shift."""
    return min(spec.season * math.ceil(spec.window / 2 / spec.season), spec.window)


class Limits(NamedTuple):
    """What is normal for each series, on the scale of its windows. The names are those of Habits."""

    largest_jump: Units
    lowest_pair: Units
    highest_pair: Units
    often_flat: Mask


def level_offsets(values: Scaled | Units, block: int, largest_jump: float) -> Units:
    """For each row of one series, what would bring it to the level of the newest rows. Gaps count as no change."""
    changes = np.nan_to_num(values[block:] - values[:-block])
    jumps = np.abs(np.convolve(changes, np.full(block, 1 / block), "valid"))
    # A series that has grown far beyond its size in training makes larger jumps by chance.
    noise = np.median(np.abs(np.diff(changes)))
    largest_jump = max(largest_jump, float(jumps.max()) / 4, float(noise))
    offsets = np.zeros(len(values))
    while jumps[place := int(jumps.argmax())] > largest_jump:
        jumps[max(place - block + 1, 0) : place + block] = 0
        after = changes[place : place + block]
        # A short peak moves a block's mean, but not its median.
        if abs(step := float(np.median(after))) > largest_jump / 2:
            jumped = after / step > 0.5
            # Less than a block may be left of the old level, and then the changes end where it does.
            cut = block - jumped[::-1].argmax() if place == 0 and jumped[0] else place + block + jumped.argmax()
            offsets[:cut] += step
        elif place == 0 and abs(step := after[0]) > largest_jump:
            offsets[: (after / step > 0.5).argmin()] += step
    return np.where(np.abs(offsets) > largest_jump / 2, offsets, 0)


def remove_old_levels(windows: Units, columns: Indices, block: int) -> list[Finding]:
    """In place, for series that training gave no scale: the readings before they woke, or moved far, for good."""
    values, lasting = windows[..., columns], math.ceil(LASTING * block)
    if values.shape[1] <= lasting:
        return []
    old_rows = np.maximum(_rows_asleep(values, block, lasting), _rows_before_a_move(values, lasting))
    findings = []
    for sample, place in np.argwhere(old_rows).tolist():
        windows[sample, : old_rows[sample, place], columns[place]] = np.nan
        findings.append(Finding(sample, int(columns[place]), "shift", int(old_rows[sample, place]) - 1))
    return findings


def _rows_asleep(values: Units, block: int, lasting: int) -> Indices:
    """`[batch, series]`: the length of a first run of one value that never comes back, or 0."""
    same = values == values[:, :1]
    asleep, moving = same.argmin(1), (~same & ~np.isnan(values)).sum(1)
    return np.where((asleep >= block) & (same.sum(1) == asleep) & (moving >= lasting), asleep, 0)


def _rows_before_a_move(values: Units, lasting: int) -> Indices:
    """`[batch, series]`: the rows before the cut that best parts two levels, if they are far apart, or else 0."""
    mean, deviation = moments(values, 1)
    counts, sums = (~np.isnan(values)).cumsum(1), np.nancumsum((values - mean) * inverse(deviation), 1)
    total = counts[:, -1:]
    before, after = counts.clip(1), (total - counts).clip(1)
    # The share of the variance that lies between the two parts, which gives their distance and the spread within them.
    between = np.square(sums) / (before * after)
    squared_distance = np.square(sums / before + sums / after)
    cut = between.argmax(1, keepdims=True)
    far = (squared_distance > FAR_MOVE**2 * (1 - between)) & (after >= lasting) & (counts > 1)
    return np.where(np.take_along_axis(far, cut, 1), cut + 1, 0)[:, 0]


class _Suspect(NamedTuple):
    """A series of one window that the quick look could not rule out."""

    sample: int
    column: int
    present: Indices
    jump_limit: float | None
    """If it seems to have jumped."""
    was_low: bool
    """For any two blocks of the window."""
    is_low: bool


class Shifts:
    def __init__(self, spec: Spec, limits: Limits, slumps: Slumps) -> None:
        self._limits, self._slumps = limits, slumps
        self._block = block = block_rows(spec)
        # The quick look works on the means of pieces of blocks, counted back from the newest row.
        piece = max(rows for rows in range(1, block // LOOKS_PER_BLOCK + 1) if block % rows == 0)
        self._piece_mean, pieces, span = np.full(piece, 1 / piece, np.float32), spec.window // piece, block // piece
        self._first_row, places = spec.window % piece, np.arange(pieces)

        def mean_from(start: int) -> Units:
            return ((places >= start) & (places < start + span)) / span

        cuts = [*range(pieces - span, span, -(span // LOOKS_PER_BLOCK)), span] if pieces >= 2 * span else []
        jumps = [mean_from(cut) - mean_from(cut - span) for cut in cuts]
        flats = [mean_from(start) - (places == start) for start in range(pieces - span, -1, -span)]
        pairs = [(mean_from(start) + mean_from(start + span)) / 2 for start in range(pieces - 2 * span, -1, -span)]
        later_half = places >= pieces - level_rows(spec) // piece
        # One product with this matrix rules out nearly every series.
        self._measures = np.array([*jumps, *flats, *pairs, later_half / max(int(later_half.sum()), 1)], np.float32)
        self._ends = list(accumulate(map(len, (jumps, flats, pairs))))
        self._jump_starts = self._first_row + piece * (np.array(cuts)[:, None] - span)
        self._flat_limit = np.where(limits.often_flat, 0, FLAT)

    def find(self, windows: Scaled, missing: Mask | None) -> list[tuple[Finding, Indices]]:
        """In filled windows. Each finding comes with the rows that belong to another level than the newest rows."""
        after_jumps, after_flats, after_pairs = self._ends
        if not after_jumps:
            return []
        pieces = windows[:, self._first_row :].reshape(len(windows), -1, len(self._piece_mean), windows.shape[2])
        measured, limits = self._measures @ (self._piece_mean @ pieces), self._limits
        jumps, flats = np.abs(measured[:, :after_jumps]), np.abs(measured[:, after_jumps:after_flats])
        pairs, newest_pair, level = measured[:, after_flats:after_pairs], measured[:, after_flats], measured[:, -1]

        new_level = (newest_pair < limits.lowest_pair) | (newest_pair > limits.highest_pair)
        largest = np.where(new_level, SHARE_TO_NEW_LEVEL * limits.largest_jump, limits.largest_jump)
        # The rows before a series' first reading are made up, and so is any jump among them.
        if missing is not None:
            jumps *= self._jump_starts >= missing.argmin(1)[:, None]
        jumped, flat = jumps.max(1) > SHARE_SEEN * largest, flats.min(1) < self._flat_limit
        was_low, found = pairs.min(1) < self._slumps.pair_limit, []
        is_low = (newest_pair < self._slumps.pair_limit) | (level < self._slumps.level_limit)
        for sample, column in np.argwhere(jumped | flat | was_low | is_low).tolist():
            present = np.arange(windows.shape[1]) if missing is None else np.flatnonzero(~missing[sample, :, column])
            jump_limit = float(largest[sample, column]) if jumped[sample, column] else None
            suspect = _Suspect(sample, column, present, jump_limit, was_low[sample, column], is_low[sample, column])
            if len(present) and (judged := self._judge(windows[sample, :, column], suspect)):
                found.append(judged)
        return found

    def _judge(self, values: Scaled, suspect: _Suspect) -> tuple[Finding, Indices] | None:
        sample, column, present, jump_limit, was_low, is_low = suspect
        stuck, aside = (NO_ROWS, NO_ROWS) if self._limits.often_flat[column] else self._flat_runs(values, present)
        if len(stuck):
            return Finding(sample, column, "stuck", int(stuck[0])), NO_ROWS
        # An outage or a slump that has ended must not hide a shift, nor pass for one.
        values, has_risen = values.copy(), False
        values[aside] = np.nan
        if was_low:
            aside = np.union1d(aside, present[self._slumps.ended(values, column)[present]])
            values[aside] = np.nan
        if jump_limit is not None:
            offsets = level_offsets(values[present[0] :], self._block, jump_limit)[present - present[0]]
            lasted, has_risen = np.count_nonzero(offsets == 0) >= LASTING * self._block, bool(offsets.sum() > 0)
            if lasted or np.abs(offsets).max() > UNMISTAKABLE * self._limits.largest_jump[column]:
                aside = np.union1d(aside, present[offsets != 0])
        if is_low and not has_risen and (since := self._slumps.start(values, column)) is not None:
            aside = np.union1d(aside, present[present < since])
            finding = Finding(sample, column, "slump", int(aside.max(initial=-1)))
            return (finding, aside) if len(aside) < len(present) else None
        return (Finding(sample, column, "shift", int(aside[-1])), aside) if 0 < len(aside) < len(present) else None

    def _flat_runs(self, values: Scaled, present: Indices) -> tuple[Indices, Indices]:
        """The rows of a run of one value that has lasted two blocks and goes on, and of those that lasted one."""
        run = np.cumsum(np.diff(values[present], prepend=np.nan) != 0)
        length, ongoing = np.bincount(run)[run], run == run[-1:]
        return present[ongoing & (length >= 2 * self._block)], present[~ongoing & (length >= self._block)]
