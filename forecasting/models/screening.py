"""From windows as they came to what a runtime takes. Training and serving both come through here.

With the spec's habits, a window is also made to look like those of training: wild readings and those from before a
shift are set aside and filled like gaps, and a series at an unfamiliar level or size gets its own centre and unit.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from forecasting.architectures import ARCHITECTURES
from forecasting.arrays import Indices, Mask, Scaled, Units
from forecasting.models.far import GAP_RATIOS, far_rows
from forecasting.models.gaps import fill_gaps, repeat_history
from forecasting.models.interface import Finding
from forecasting.models.intervals import is_still
from forecasting.models.scaler import Inputs, Scaler, moments
from forecasting.models.shifts import Limits, Shifts, block_rows, level_rows, remove_old_levels
from forecasting.models.slumps import Slumps
from forecasting.models.wild import LONGEST_SPIKE, WildReadings, codes_within, remove_hidden_codes
from forecasting.spec import Habits, Spec

# A series that is outside its range and swings by more than this many deviations is scaled by its window.
WIDEST_DEVIATION = 4
SMALLEST_SIZE = 0.001
# Its last reading has leapt if it lies this many of its deviations in training, and of its window's, from the median.
LEAP, LEAP_IN_WINDOW = 10, 2.5


class Screening:
    def __init__(self, spec: Spec) -> None:
        self._scaler = Scaler(spec)
        self._unscaled = np.flatnonzero(np.array(spec.scaling.deviation) == 0)
        self._fill, self._block = partial(_fill, spec), block_rows(spec)
        self._wild = self._changes = None
        self._hidden_codes: list[float] = []
        if (habits := spec.habits) is not None:
            self._hidden_codes = codes_within(np.array(habits.lowest), np.array(habits.highest))
            lowest, highest = self._scaler.by_training(np.array([[habits.lowest, habits.highest]]))[0]
            self._wild = WildReadings(
                lowest, highest, np.array(habits.often_flat), np.array(spec.scaling.never_negative)
            )
            if not ARCHITECTURES[spec.architecture].is_rule:
                self._changes = _Changes(spec, habits, self._scaler)

    def __call__(self, windows: Units | Sequence[Units]) -> Inputs:
        """`windows` is `[batch, window, series]`, in the user's units."""
        exact = self._scaler.by_training(windows)
        unfamiliar, findings = None, []
        if self._wild is not None and (unfamiliar := self._wild.unfamiliar(exact)) is not None:
            findings = self._wild.remove(exact, windows, unfamiliar)
        if self._hidden_codes:
            findings += remove_hidden_codes(exact, windows, self._hidden_codes)
        if self._wild is not None and len(self._unscaled):
            findings += _remove_far(exact, self._unscaled)
            if self._changes is not None:
                findings += remove_old_levels(exact, self._unscaled, self._block)
        scaled, centre, unit, whole = self._scaler.finish(exact)
        missing = None if whole else self._fill(scaled)
        inputs = Inputs(scaled, missing, centre, unit, None if missing is None else missing.sum(1, np.int32), findings)
        return inputs if self._changes is None else self._changes.follow(inputs, windows, unfamiliar)


def _remove_far(scaled: Units, columns: Indices) -> list[Finding]:
    """A series that training gave no range is judged by its window, as a file's is by its own rows."""
    values = scaled[..., columns]
    distances = np.sort(np.nan_to_num(np.abs(values - moments(values, 1)[0])), axis=1)
    # Few series have a reading that stands out even this much, and the full rule is slow.
    suspects = distances[:, -1] > GAP_RATIOS[0] * distances[:, max(-LONGEST_SPIKE - 1, -distances.shape[1])]
    findings = []
    for sample, place in np.argwhere(suspects).tolist():
        wild = far_rows(values[sample, :, place])[0]
        scaled[sample, wild, columns[place]] = np.nan
        findings += [Finding(sample, int(columns[place]), "wild", row) for row in wild.tolist()]
    return findings


def _fill(spec: Spec, scaled: Scaled, after_shift: bool = False) -> Mask | None:
    """In place. It gives the cells that were missing, if any."""
    cycle = spec.short_cycle if spec.habits and not ARCHITECTURES[spec.architecture].is_rule else None
    # A linear model does better with an estimate from the other series, unless this one has parted from them.
    if not ((spec.gives_quantiles or after_shift) and np.isnan(scaled[:, 0]).any()):
        return fill_gaps(scaled, cycle)
    missing = np.isnan(scaled)
    # Less than a cycle comes back out of phase, which only a network can learn to allow for.
    repeat_history(scaled, missing, spec.cycles, 1 if spec.gives_quantiles else spec.short_cycle)
    fill_gaps(scaled, cycle)
    return missing


class _Changes:
    """Follows series whose level or size has changed since training."""

    def __init__(self, spec: Spec, habits: Habits, scaler: Scaler) -> None:
        self._fill = partial(_fill, spec, after_shift=True)
        deviation = np.array(spec.scaling.deviation)
        # A series that each window scales for itself is at no particular level, and a known input is as it is planned.
        self._by_window, self._planned = deviation == 0, np.array([name in spec.known for name in spec.series])
        judged = ~self._by_window & ~self._planned
        jumps = np.divide(habits.largest_jump, deviation, out=np.full(len(deviation), np.inf), where=judged)
        levels = habits.lowest_level, habits.highest_level, habits.lowest_pair, habits.highest_pair
        lowest, highest, lowest_pair, highest_pair = scaler.by_training(np.array(levels)[:, None])[:, 0]
        limits = Limits(jumps, lowest_pair, highest_pair, np.array(habits.often_flat) | ~judged)
        slumps = Slumps.of(habits, scaler, judged, block_rows(spec))
        self._shifts, self._zero = Shifts(spec, limits, slumps), slumps.zero
        self._lowest, self._highest = np.where(judged, lowest, -np.inf), np.where(judged, highest, np.inf)
        recent = np.arange(spec.window) >= spec.window - level_rows(spec)
        self._level_weights = (recent / recent.sum()).astype(np.float32)

    def follow(self, inputs: Inputs, windows: Units | Sequence[Units], unfamiliar: Mask | None) -> Inputs:
        scaled, estimated = inputs.windows, inputs.estimated
        if shifts := self._shifts.find(scaled, estimated):
            estimated = self._set_aside(scaled, estimated, shifts)
        levels = self._level_weights @ scaled
        excess = levels - levels.clip(self._lowest, self._highest)
        if not shifts and unfamiliar is None and np.abs(excess).max() <= 1:
            return inputs

        # A model leads a steady series back to its old mean. Small excesses mostly do pass, so nothing counts up
        # to one deviation of the series, and all of it from two. After a jump, the new level is the mean.
        moved, size = (excess * (np.abs(excess) - 1).clip(0, 1))[:, None], np.ones_like(excess)[:, None]
        for (sample, column, *_), _ in shifts:
            moved[sample, 0, column] = levels[sample, column]
        # A series that has slumped for its whole window has nothing set aside, and so no note.
        findings = [*inputs.findings, *(finding for finding, _ in shifts if finding.row >= 0)]
        if unfamiliar is not None:
            findings += self._leaps(scaled, unfamiliar & ~self._planned)
            samples, columns = unfamiliar.nonzero()
            deviations = scaled[samples, :, columns].std(1)
            size[samples, 0, columns] = np.where(deviations > WIDEST_DEVIATION, deviations, 1)
        for (sample, column, kind, _), _ in shifts:
            if kind == "slump":
                # Its swings have shrunk with its level.
                size[sample, 0, column] = max(1 - levels[sample, column] / self._zero[column], SMALLEST_SIZE)
        scaled -= moved.astype(np.float32)
        scaled /= size.astype(np.float32)
        centre, unit = inputs.centre + moved * inputs.unit, inputs.unit * size
        for (sample, column, kind, row), _ in shifts:
            if kind == "stuck":
                scaled[sample, :, column] = unit[sample, 0, column] = 0
                centre[sample, 0, column] = windows[sample][row, column]
        return Inputs(scaled, estimated, centre, unit, inputs.filled, findings, size[:, 0] > 1)

    def _leaps(self, scaled: Scaled, unfamiliar: Mask) -> list[Finding]:
        """Series whose newest readings are far from the rest, too many to be wild and too few to be a shift."""
        samples, columns = unfamiliar.nonzero()
        values = scaled[samples, :, columns]
        distance = np.abs(values[:, -1] - np.median(values, axis=1))
        far = np.where(self._by_window[columns], is_still(values[..., None])[:, 0], distance > LEAP)
        leapt = np.argwhere(unfamiliar)[far & (distance > LEAP_IN_WINDOW * values.std(1))]
        return [Finding(sample, column, "leap", values.shape[1] - 1) for sample, column in leapt.tolist()]

    def _set_aside(self, scaled: Scaled, missing: Mask | None, shifts: list[tuple[Finding, Indices]]) -> Mask:
        estimated = np.zeros(scaled.shape, bool) if missing is None else missing
        for finding, rows in shifts:
            estimated[finding.sample, rows, finding.column] = True
        samples = np.unique([finding.sample for finding, _ in shifts])
        again = np.where(estimated[samples], np.nan, scaled[samples])
        self._fill(again)
        scaled[samples] = again
        return estimated
