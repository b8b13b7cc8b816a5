"""Find readings in a window that are faults or codes for "missing", and not measurements."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from forecasting.arrays import Mask, Units
from forecasting.models.interface import Finding

# How far outside its series' range in training a reading must lie, in multiples of that range: if it looks like
# a code, and if it does not.
NEAR, FAR = 0.25, 2
FAR_IF_OFTEN_FLAT = 20
# It must also be this many times further from the window's median than all but a spike's worth of the other readings.
# So a longer run of far readings is taken for a real change, and so are spikes in more than this share of the rows.
STANDS_OUT, LONGEST_SPIKE, MOST_SPIKES = 3, 3, 0.1

_NINES = [10**digits - 1 for digits in range(3, 11)]
_DECIMAL_NINES = [999.9, 999.99, 9999.9, 9999.99, 99999.9]
_INTEGER_LIMITS = [2**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
CODES = np.array([*_NINES, *_DECIMAL_NINES, *np.array(_DECIMAL_NINES, np.float32).tolist(), *_INTEGER_LIMITS])
# Beyond this lie the limits of 64-bit integers and of floats, and the fill values of NetCDF.
HUGE_CODES = 9e18
# These are looked for even within a series' range. One is wild there if it ends the window or stands among
# fractions, or else if it lies this many of the window's usual changes from the line between its neighbours.
HIDDEN_CODES, OUT_OF_LINE = np.array([-9999, 9999, 32767, 65535, 99999, 999999]), 2


def looks_like_a_code(values: Units) -> Mask:
    """Such as -999, 9999.9 or 65535."""
    sizes = np.abs(values)
    return np.asarray(np.isin(sizes, CODES) | (sizes > HUGE_CODES))


class WildReadings:
    def __init__(self, lowest: Units, highest: Units, often_flat: Mask, never_negative: Mask) -> None:
        """The range of each series in training, on the scale that `remove` is given."""
        self._often_flat, self._never_negative = often_flat, never_negative
        self._middle, self._range = (lowest + highest) / 2, highest - lowest
        self._below, self._above = lowest - NEAR * self._range, highest + NEAR * self._range
        self._within_all = self._below.max(), self._above.min()

    def unfamiliar(self, scaled: Units) -> Mask | None:
        """`[batch, series]`: which have a reading well outside their range. Usually none has, which is quick to see."""
        if self._within_all[0] <= np.fmin.reduce(scaled, None) and np.fmax.reduce(scaled, None) <= self._within_all[1]:
            return None
        found: Mask = (np.fmin.reduce(scaled, 1) < self._below) | (np.fmax.reduce(scaled, 1) > self._above)
        return found if found.any() else None

    def remove(self, scaled: Units, windows: Units | Sequence[Units], unfamiliar: Mask) -> list[Finding]:
        """Turn the wild readings of `scaled` into NaN. `windows` has the same readings in the user's units."""
        samples, columns = unfamiliar.nonzero()
        values, extent = scaled[samples, :, columns], self._range[columns, None]
        outside = np.abs(values - self._middle[columns, None]) - extent / 2
        as_sent = np.array([windows[sample][:, column] for sample, column in np.argwhere(unfamiliar).tolist()])
        beyond = outside > NEAR * extent
        codes = beyond & looks_like_a_code(as_sent)
        negative = beyond & (as_sent < 0) & self._never_negative[columns, None] & (extent > 0)
        codes |= negative & ~_in_long_runs(negative)
        # A series that hardly ever moved has no range to judge by, and may just have woken.
        far = (outside > FAR * extent) & (extent > 0)

        spikes = far & ~_in_long_runs(far)
        # For a series that is often flat, such as rare sales, spikes are all that there is, up to a point.
        spikes &= ~self._often_flat[columns, None] | (outside > FAR_IF_OFTEN_FLAT * extent)
        spikes &= spikes.mean(1, keepdims=True) <= MOST_SPIKES
        others = np.sort(np.where(codes | spikes, np.nan, values), axis=1)
        median = np.take_along_axis(others, (~np.isnan(others)).sum(1, keepdims=True) // 2, axis=1)
        usual = np.sort(np.fmax(np.abs(others - median), 0), axis=1)[:, -LONGEST_SPIKE - 1 :][:, :1]
        among_others = np.abs(values - median) <= np.maximum(STANDS_OUT * usual, extent / 2)
        places, rows = ((codes | far) & ~among_others).nonzero()
        scaled[samples[places], rows, columns[places]] = np.nan
        cells = zip(samples[places].tolist(), columns[places].tolist(), rows.tolist(), strict=True)
        return [Finding(sample, column, "wild", row) for sample, column, row in cells]


def codes_within(lowest: Units, highest: Units) -> list[float]:
    """Those that the range of some series would hide."""
    margin, codes = NEAR * (highest - lowest), HIDDEN_CODES[:, None]
    return HIDDEN_CODES[((lowest - margin <= codes) & (codes <= highest + margin)).any(1)].tolist()


def remove_hidden_codes(scaled: Units, windows: Units | Sequence[Units], codes: list[float]) -> list[Finding]:
    """As `WildReadings.remove` does. A true reading may be such a number too, but little is lost with one."""
    findings = []
    for sample, window in enumerate(windows):
        marked = reduce(np.logical_or, (window == code for code in codes))
        for column in np.flatnonzero(marked.any(0)).tolist() if marked.any() else ():
            values, rows = scaled[sample, :, column], np.flatnonzero(marked[:, column])
            others = np.flatnonzero(~marked[:, column] & ~np.isnan(values))
            # A series that is often at such a number has it as a limit or a setting.
            if len(rows) > max(MOST_SPIKES * len(others), 1) or len(others) < 2:
                continue
            distances = np.abs(values[rows] - np.interp(rows, others, values[others]))
            out_of_line = distances > OUT_OF_LINE * np.abs(np.diff(values[others])).mean()
            wild = rows[out_of_line | (rows > others[-1]) | (window[others, column] % 1).any()]
            values[wild] = np.nan
            findings += [Finding(sample, column, "wild", row) for row in wild.tolist()]
    return findings


def _in_long_runs(marked: Mask) -> Mask:
    """Which cells of `[series, rows]` belong to a run of marked ones that is longer than a spike."""
    starts = np.diff(marked, axis=1, prepend=False) & marked
    run = starts.cumsum().reshape(marked.shape) * marked
    return np.asarray(marked & (np.bincount(run.ravel())[run] > LONGEST_SPIKE))
