"""Take the readings out of a file that are faults or codes for "missing", and leave real peaks in."""

from dataclasses import replace

import numpy as np

from forecasting.arrays import Indices, Mask, Units
from forecasting.models.wild import LONGEST_SPIKE, looks_like_a_code
from forecasting.readings import Readings
from forecasting.readings.wording import quote

# Wild readings lie this many times further from their series' median than any other does. A peak that comes back
# is likelier to be real, so the first number is for one that came once, and the last for four times or more.
GAP_RATIOS = (5, 15, 40, 100)
CODE_GAP = 2
MOST_SHARE = 0.02
# A series with fewer readings than this off its median has no size to judge by.
FEWEST_MOVING = 10
SERIES_NAMED = 5


def without_wild_cells(readings: Readings) -> Readings:
    """With NaN in their place, and notes that name them and the far peaks that were kept."""
    values, notes = readings.values, []
    for column in range(len(readings.series)):
        wild, kept = far_rows(readings.values[:, column])
        if len(wild):
            values = values.copy() if values is readings.values else values
            values[wild, column] = np.nan
        if len(wild) or len(kept):
            notes.append(_note(readings, column, wild if len(wild) else kept, bool(len(wild))))
    if len(notes) > SERIES_NAMED:
        notes[SERIES_NAMED:] = [
            f"{len(notes) - SERIES_NAMED:,} more series have readings that are far from all others."
        ]
    return replace(readings, values=values, notes=(*readings.notes, *notes))


def far_rows(column: Units) -> tuple[Indices, Indices]:
    """The rows of one series that are wild, and those that are far from the rest but may be real."""
    rows = np.flatnonzero(~np.isnan(column))
    values = column[rows]
    codes = looks_like_a_code(values)
    if codes.all():
        return rows[:0], rows[:0]
    distance = np.abs(values - np.median(values[~codes]))
    wild, kept = _beyond_a_gap(np.where(codes, 0, distance))
    # However often a code is used, it is told by how it is written.
    wild |= codes & (distance > CODE_GAP * distance[~codes & ~wild].max())
    return rows[wild], rows[kept & ~wild]


def _beyond_a_gap(distance: Units) -> tuple[Mask, Mask]:
    wild, kept = np.zeros((2, len(distance)), bool)
    most = min(max(int(MOST_SHARE * len(distance)), LONGEST_SPIKE), int(np.count_nonzero(distance)) - FEWEST_MOVING)
    if most > 0:
        largest = np.sort(np.partition(distance, -most - 1)[-most - 1 :])
        for place in np.flatnonzero(largest[1:] > GAP_RATIOS[0] * largest[:-1]).tolist():
            far = distance > largest[place]
            starts, ends = np.flatnonzero(np.diff(far, prepend=False, append=False)).reshape(-1, 2).T
            long = ends - starts > LONGEST_SPIKE
            # A long run that has not ended may be a lasting shift. One that has ended counts as two peaks.
            ongoing, peaks = long[-1] and far[-1], len(starts) + long.sum()
            if not ongoing and largest[place + 1] > GAP_RATIOS[min(peaks, len(GAP_RATIOS)) - 1] * largest[place]:
                return far, kept
            kept |= far
    return wild, kept


def _note(readings: Readings, column: int, rows: Indices, wild: bool) -> str:
    row, reading = int(rows[0]), readings.values[rows[0], column]
    when = f"row {row + 1:,} of the readings"
    if readings.timeline is not None:
        when = readings.timeline.span(row, row + 1).iso()[0]
    more = f" and {len(rows) - 1:,} more like it" if len(rows) > 1 else ""
    found = f"{quote(readings.series[column])} has a reading of {reading:.15g} at {when}{more}, far from all others"
    advice = f"`missing_values={reading:.15g}`"
    if wild:
        return f"{found}: taken as missing. If that is right, add {advice}; if not, `screening=False`."
    return f"{found}. Such readings recur or go on, so they were kept. If they are no measurements, add {advice}."
