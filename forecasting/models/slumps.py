"""A series that cannot be negative may fall to a small share of its size, by less than would count as a shift."""

from typing import NamedTuple

import numpy as np

from forecasting.arrays import Mask, Scaled, Units
from forecasting.models.scaler import Scaler
from forecasting.spec import Habits

# It has slumped if its mean over two blocks is this share of what a twentieth of those in training stayed under,
SLUMP_SHARE, LOW_PAIRS = 0.8, 0.05
# or if the later half of its window has this share of the lowest such level in training.
LONG_SLUMP = 0.7
# Once it has, blocks up to this many times the limit belong to the slump.
STILL_LOW = 1.3
# It has recovered if its last two blocks are not low, and have this many times the size of the slump.
RECOVERED = 1.8


def slump_limit(pairs: Units) -> float:
    """From a series' means over two blocks in training."""
    return SLUMP_SHARE * float(np.quantile(pairs, LOW_PAIRS))


class Slumps(NamedTuple):
    """For each series, on the scale of its windows. One that cannot slump has limits of minus infinity."""

    pair_limit: Units
    level_limit: Units
    zero: Units
    """A reading of 0."""
    block: int

    @classmethod
    def of(cls, habits: Habits, scaler: Scaler, judged: Mask, block: int) -> Slumps:
        limit = np.array(habits.slump or np.zeros(len(judged)))
        in_units = np.array([limit, LONG_SLUMP * np.array(habits.lowest_level), 0 * limit])
        *limits, zero = scaler.by_training(in_units[:, None])[:, 0]
        pair_limit, level_limit = np.where((limit > 0) & judged, limits, -np.inf)
        return cls(pair_limit, level_limit, zero, block)

    def start(self, values: Scaled, column: int) -> int | None:
        """The first row of the newest blocks that are all low, if there are two."""
        sizes, limit = self._sizes(values, column)
        if (low := int(np.logical_and.accumulate(sizes[::-1] < STILL_LOW * limit).sum())) < 2:
            return None
        return 0 if low == len(sizes) else len(values) - low * self.block

    def ended(self, values: Scaled, column: int) -> Mask:
        """Which rows belong to a slump from which the series has recovered."""
        sizes, limit = self._sizes(values, column)
        low = sizes < STILL_LOW * limit
        low_pairs = low[1:] & low[:-1]
        lasting = np.append(low_pairs, False) | np.append(False, low_pairs)
        if low[-2:].any() or not lasting.any() or sizes[-2:].mean() < RECOVERED * sizes[lasting].mean():
            return np.zeros(len(values), bool)
        return np.pad(lasting.repeat(self.block), (len(values) % self.block, 0), "edge")

    def _sizes(self, values: Scaled, column: int) -> tuple[Units, float]:
        """The mean of each block, and the limit, as distances from a reading of 0."""
        means = values[len(values) % self.block :].reshape(-1, self.block).mean(1)
        return means - self.zero[column], max(self.pair_limit[column], self.level_limit[column]) - self.zero[column]
