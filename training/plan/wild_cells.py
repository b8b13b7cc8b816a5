"""Take the readings out of a file that are faults or codes for "missing", and leave real peaks in."""

from dataclasses import replace

import numpy as np

from forecasting.arrays import Indices, Mask, Units
from forecasting.models.wild import FEW, looks_like_a_code
from forecasting.readings import Readings
from forecasting.readings.wording import count, quote

# Wild readings lie this many times further from their series' median than any other does. A peak that comes back
# is likelier to be real, so the first number is for one that came once, and the last for five times or more.
GAPS = (5, 20, 80, 300, 1000)
CODE_GAP = 2
MOST_SHARE = 0.02
# A series with fewer readings than this off its median has no size to judge by.
FEWEST_MOVING = 10
SERIES_NAMED = 5


def without_wild_cells(readings: Readings, spare: tuple[str, ...] = ()) -> Readings:
    """With NaN in their place, and notes that name them. The series in `spare` are left alone."""
    values, notes, found = readings.values, [], 0
    for column, name in enumerate(readings.series):
        if name in spare or not len(rows := _wild_rows(readings.values[:, column])):
            continue
        values = values if found else values.copy()
        values[rows, column] = np.nan
        if (found := found + 1) <= SERIES_NAMED:
            notes.append(_note(readings, column, rows))
    if found > SERIES_NAMED:
        notes.append(f"{found - SERIES_NAMED:,} more series have such readings, which were also taken as missing.")
    return replace(readings, values=values, notes=(*readings.notes, *notes))


def _wild_rows(column: Units) -> Indices:
    rows = np.flatnonzero(~np.isnan(column))
    values = column[rows]
    codes = looks_like_a_code(values)
    if codes.all():
        return rows[:0]
    distance = np.abs(values - np.median(values[~codes]))
    far = _beyond_a_gap(np.where(codes, 0, distance))
    rest = ~codes & ~far
    # However often a code is used, it is told by how it is written.
    return rows[far | (codes & (distance > CODE_GAP * distance[rest].max()))]


def _beyond_a_gap(distance: Units) -> Mask:
    most = min(max(int(MOST_SHARE * len(distance)), FEW), int(np.count_nonzero(distance)) - FEWEST_MOVING)
    if most > 0:
        largest = np.sort(np.partition(distance, -most - 1)[-most - 1 :])
        for place in np.flatnonzero(largest[1:] > GAPS[0] * largest[:-1]).tolist():
            far = distance > largest[place]
            starts, ends = np.flatnonzero(np.diff(far, prepend=False, append=False)).reshape(-1, 2).T
            long = ends - starts > FEW
            # A long run that has not ended may be a lasting shift. One that has ended counts as two peaks.
            ongoing, peaks = long[-1] and far[-1], len(starts) + long.sum()
            if not ongoing and largest[place + 1] > GAPS[min(peaks, len(GAPS)) - 1] * largest[place]:
                return far
    return np.zeros(len(distance), bool)


def _note(readings: Readings, column: int, rows: Indices) -> str:
    row, reading = int(rows[0]), readings.values[rows[0], column]
    when = f"row {row + 1:,} of the readings"
    if readings.timeline is not None:
        when = readings.timeline.span(row, row + 1).iso()[0]
    more = f", as {'was' if len(rows) == 2 else 'were'} {count(len(rows) - 1, 'other')}" if len(rows) > 1 else ""
    return (
        f"{quote(readings.series[column])} has a reading of {reading:.15g} at {when}, far from all others. "
        f"It was taken as missing{more}. If that is its meaning, add `missing_values={reading:.15g}`; "
        "if it is real, `screening=False`."
    )
