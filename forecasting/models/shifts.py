"""Find series that have jumped to another level or stopped moving, so that their earlier readings would mislead."""

import math
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Mask, Scaled, Units
from forecasting.models.interface import Finding
from forecasting.models.scaler import inverse, moments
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
# Once a series has slumped, blocks up to this many times the limit belong to the slump.
STILL_LOW = 1.3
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
    slump: Units
    long_slump: Units
    """The same for its mean over the later half of a window."""
    zero: Units
    """A reading of 0."""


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


class Shifts:
    def __init__(self, spec: Spec, limits: Limits) -> None:
        self._limits = limits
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
        newest_pair = (mean_from(pieces - span) + mean_from(pieces - 2 * span)) / 2
        later_half = places >= pieces - level_rows(spec) // piece
        levels = later_half / max(int(later_half.sum()), 1), newest_pair
        # One product with this matrix rules out nearly every series.
        self._measures, self._jumps = np.array([*jumps, *flats, *levels], np.float32), len(jumps)
        self._jump_starts = self._first_row + piece * (np.array(cuts)[:, None] - span)
        self._flat_limit = np.where(limits.often_flat, 0, FLAT)

    def find(self, windows: Scaled, missing: Mask | None) -> list[tuple[Finding, Indices]]:
        """In filled windows. Each finding comes with the rows that belong to another level than the newest rows."""
        if not self._jumps:
            return []
        pieces = windows[:, self._first_row :].reshape(len(windows), -1, len(self._piece_mean), windows.shape[2])
        measured, limits = self._measures @ (self._piece_mean @ pieces), self._limits
        sizes, pair = np.abs(measured), measured[:, -1]
        new_level = (pair < limits.lowest_pair) | (pair > limits.highest_pair)
        largest = np.where(new_level, SHARE_TO_NEW_LEVEL * limits.largest_jump, limits.largest_jump)
        # The rows before a series' first reading are made up, and so is any jump among them.
        begun = np.zeros(pair.shape, int) if missing is None else missing.argmin(1)
        if missing is not None:
            sizes[:, : self._jumps] *= self._jump_starts >= begun[:, None]
        jumped = sizes[:, : self._jumps].max(1) > SHARE_SEEN * largest
        flat = sizes[:, self._jumps : -2].min(1) < self._flat_limit
        slumped, found = (pair < limits.slump) | (measured[:, -2] < limits.long_slump), []
        for sample, column in np.argwhere(jumped | flat | slumped).tolist():
            values = windows[sample, :, column]
            present = np.arange(len(values)) if missing is None else np.flatnonzero(~missing[sample, :, column])
            stuck, aside = (NO_ROWS, NO_ROWS) if limits.often_flat[column] else self._flat_runs(values, present)
            if len(stuck):
                found.append((Finding(sample, column, "stuck", int(stuck[0])), NO_ROWS))
                continue
            # An outage that has ended must not hide a shift, nor pass for one.
            values, first = values.copy(), begun[sample, column]
            values[aside] = np.nan
            has_risen = False
            if jumped[sample, column]:
                offsets = level_offsets(values[first:], self._block, largest[sample, column])[present - first]
                lasted, has_risen = np.count_nonzero(offsets == 0) >= LASTING * self._block, bool(offsets.sum() > 0)
                if lasted or np.abs(offsets).max(initial=0) > UNMISTAKABLE * limits.largest_jump[column]:
                    aside = np.union1d(aside, present[offsets != 0])
            if slumped[sample, column] and not has_risen and (since := self._slump_start(values, column)) is not None:
                aside = np.union1d(aside, present[present < since])
                if len(aside) < len(present):
                    found.append((Finding(sample, column, "slump", int(aside.max(initial=-1))), aside))
                continue
            if 0 < len(aside) < len(present):
                found.append((Finding(sample, column, "shift", int(aside[-1])), aside))
        return found

    def _slump_start(self, values: Scaled, column: int) -> int | None:
        """The first row of the newest blocks that are all low, if there are two."""
        zero, slump = self._limits.zero[column], max(self._limits.slump[column], self._limits.long_slump[column])
        blocks = values[len(values) % self._block :].reshape(-1, self._block).mean(1)
        low = np.logical_and.accumulate(blocks[::-1] - zero < STILL_LOW * (slump - zero)).sum()
        if low < 2:
            return None
        return 0 if low == len(blocks) else len(values) - int(low) * self._block

    def _flat_runs(self, values: Scaled, present: Indices) -> tuple[Indices, Indices]:
        """The rows of a run of one value that has lasted two blocks and goes on, and of those that lasted one."""
        run = np.cumsum(np.diff(values[present], prepend=np.nan) != 0)
        length, ongoing = np.bincount(run)[run], run == run[-1:]
        return present[ongoing & (length >= 2 * self._block)], present[~ongoing & (length >= self._block)]
