"""Find the wild readings of a series from its readings alone, where training has not shown what is normal."""

import numpy as np

from forecasting.arrays import Indices, Mask, Units
from forecasting.models.wild import LONGEST_SPIKE, looks_like_a_code

# Wild readings lie this many times further from their series' median than any other does. A peak that comes back
# is likelier to be real, so the first number is for one that came once, and the last for four times or more.
GAP_RATIOS = (5, 15, 40, 100)
CODE_GAP = 2
MOST_SHARE = 0.02
# A series with fewer readings than this off its median has no size to judge by.
FEWEST_MOVING = 10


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
            ongoing, peaks = long[-1] and far[-1], len(starts) + int(long.sum())
            if not ongoing and largest[place + 1] > GAP_RATIOS[min(peaks, len(GAP_RATIOS)) - 1] * largest[place]:
                return far, kept
            kept |= far
    return wild, kept
