"""Find series that have jumped to another level or stopped moving, so that their earlier readings would mislead."""

import math

import numpy as np

from forecasting.arrays import Indices, Mask, Scaled, Units
from forecasting.models.interface import Finding
from forecasting.spec import Spec

SHORTEST_BLOCK = 7
# The quick look measures jumps at three or more places in each block, and so sees at least this share of one.
PLACES, SHARE_SEEN = 3, 0.8
# A block whose mean is this near to that of its first rows may be flat.
FLAT = 1e-5
NO_ROWS: Indices = np.empty(0, np.intp)


def block_rows(spec: Spec) -> int:
    """The rows over which levels are compared: whole cycles if there are any, so that those cancel."""
    unit = spec.short_cycle if spec.short_cycle > 1 else max(spec.window // 8, 1)
    return unit * math.ceil(SHORTEST_BLOCK / unit)


def level_rows(spec: Spec) -> int:
    """The rows that give a window's level: whole cycles, and half of the window, so that one odd day is no shift."""
    return min(spec.season * math.ceil(spec.window / 2 / spec.season), spec.window)


class Shifts:
    def __init__(self, spec: Spec, largest_jump: Units, rests: Mask) -> None:
        """`largest_jump` is on the scale of the windows that `find` is given."""
        self._largest_jump, self._rests = largest_jump, rests
        self._block = block = block_rows(spec)
        # The quick look works on the means of pieces of blocks, counted back from the newest row.
        piece = max(rows for rows in range(1, block // PLACES + 1) if block % rows == 0)
        self._piece_mean, pieces, span = np.full(piece, 1 / piece, np.float32), spec.window // piece, block // piece
        self._first_row, places = spec.window % piece, np.arange(pieces)

        def mean_from(start: int) -> Units:
            return ((places >= start) & (places < start + span)) / span

        cuts = [*range(pieces - span, span, -(span // PLACES)), span] if pieces >= 2 * span else []
        jumps = [mean_from(cut) - mean_from(cut - span) for cut in cuts]
        flats = [mean_from(start) - (places == start) for start in range(pieces - span, -1, -span)]
        # One product with this matrix rules out nearly every series.
        self._measures, self._jumps = np.array([*jumps, *flats], np.float32), len(jumps)
        self._jump_limit, self._flat_limit = SHARE_SEEN * largest_jump, np.where(rests, 0, FLAT)

    def find(self, windows: Scaled, missing: Mask | None) -> list[tuple[Finding, Indices]]:
        """In filled windows. Each finding comes with the rows that belong to another level than the newest rows."""
        if not self._jumps:
            return []
        pieces = windows[:, self._first_row :].reshape(len(windows), -1, len(self._piece_mean), windows.shape[2])
        sizes = np.abs(self._measures @ (self._piece_mean @ pieces))
        jumped, flat = (
            sizes[:, : self._jumps].max(1) > self._jump_limit,
            sizes[:, self._jumps :].min(1) < self._flat_limit,
        )
        found = []
        for sample, column in np.argwhere(jumped | flat).tolist():
            values = windows[sample, :, column]
            present = np.arange(len(values)) if missing is None else np.flatnonzero(~missing[sample, :, column])
            stuck, aside = (NO_ROWS, NO_ROWS) if self._rests[column] else self._flat_runs(values, present)
            if len(stuck):
                found.append((Finding(sample, column, "stuck", int(stuck[0])), NO_ROWS))
                continue
            if not len(aside) and jumped[sample, column]:
                aside = present[self._at_other_levels(values, self._largest_jump[column])[present]]
            if 0 < len(aside) < len(present):
                found.append((Finding(sample, column, "shift", int(aside[-1])), aside))
        return found

    def _flat_runs(self, values: Scaled, present: Indices) -> tuple[Indices, Indices]:
        """The rows of a run of one value that has lasted two blocks and goes on, and of those that lasted one."""
        run = np.cumsum(np.diff(values[present], prepend=np.nan) != 0)
        length, ongoing = np.bincount(run)[run], run == run[-1:]
        return present[ongoing & (length >= 2 * self._block)], present[~ongoing & (length >= self._block)]

    def _at_other_levels(self, values: Scaled, largest_jump: float) -> Mask:
        block = self._block
        changes = values[block:] - values[:-block]
        jumps = np.abs(np.convolve(changes, np.full(block, 1 / block), "valid"))
        offset = np.zeros(len(values))
        while jumps[place := int(jumps.argmax())] > largest_jump:
            jumps[max(place - block + 1, 0) : place + block] = 0
            after = changes[place : place + block]
            # A short peak moves a block's mean, but not its median.
            if abs(step := np.median(after)) > largest_jump / 2:
                offset[: place + block + int((after / step > 0.5).argmax())] += step
        return np.abs(offset) > largest_jump / 2
