"""Tell readings that are faults, such as -999, from those that are only surprising. Faults are not scored."""

from dataclasses import dataclass, field

import numpy as np

from app.streams.history import Change, History
from app.streams.rows import columns_of
from forecasting.arrays import Mask, Units
from forecasting.models.wild import looks_like_a_code

# In ranges from a series' first to its ninth decile: how far outside it a code must lie, and any other reading.
NEAR, FAR = 3, 20
FEWEST_READINGS, RENEWED_EVERY, MOST_CELLS = 10, 32, 10_000


@dataclass(slots=True)
class WildCells:
    cells: dict[int, list[str]] = field(default_factory=dict)
    """The series, by position."""
    bounds: Units | None = None
    """`[2, series]`. No reading between these is wild."""
    renew_at: int = 0

    def find(self, change: Change, changed: Mask, history: History, window: int) -> int:
        """Judge the readings that have changed. Returns how many of them are wild."""
        start, stop = change.start, history.last + 1
        if self.bounds is None or history.last >= self.renew_at:
            rows = history.rows.span(max(history.oldest, history.first, stop - max(window, RENEWED_EVERY)), stop)
            self.bounds, self.renew_at = _bounds_of(rows), history.last + min(len(rows), RENEWED_EVERY)
        if self.cells:
            self._clear(start, changed, history)
        if (wild := _wild(change.after, self.bounds)) is None:
            return 0
        found = np.argwhere(wild & changed)[::-1][: MOST_CELLS - sum(map(len, self.cells.values()))]
        for row, column in found.tolist():
            self.cells.setdefault(start + row, []).append(history.series[column])
        return len(found)

    def as_gaps(self, values: Units, start: int, series: tuple[str, ...]) -> Units:
        """Those rows without their wild readings."""
        if positions := [position for position in self.cells if 0 <= position - start < len(values)]:
            values = values.copy()
            for position in positions:
                columns = columns_of(tuple(self.cells[position]), series)
                values[position - start, columns[columns >= 0]] = np.nan
        return values

    def misled(self, points: Units, since: int) -> Mask | None:
        """A model without screening follows a wild reading, and such a forecast would ruin the scores as well."""
        if self.bounds is None or not any(position >= since for position in self.cells):
            return None
        return (points < self.bounds[0]) | (points > self.bounds[1])

    def _clear(self, start: int, changed: Mask, history: History) -> None:
        for position, names in list(self.cells.items()):
            if 0 <= position - start < len(changed):
                corrected = {history.series[column] for column in np.flatnonzero(changed[position - start])}
                self.cells[position] = names = [name for name in names if name not in corrected]
            if not names or position < history.oldest:
                del self.cells[position]


def _bounds_of(rows: Units) -> Units:
    ordered, counts = np.sort(rows, axis=0), len(rows) - np.isnan(rows).sum(0)
    columns = np.arange(rows.shape[1])
    low, high = ordered[counts // 10, columns], ordered[counts - 1 - counts // 10, columns]
    return np.where(counts < FEWEST_READINGS, np.nan, [low - NEAR * (high - low), high + NEAR * (high - low)])


def _wild(values: Units, bounds: Units) -> Mask | None:
    """A series that is mostly still has no range, so only a code is wild there."""
    beyond = np.maximum(bounds[0] - values, values - bounds[1])
    if not np.count_nonzero(outside := beyond > 0):
        return None
    deciles = (bounds[1] - bounds[0]) / (1 + 2 * NEAR)
    return outside & (looks_like_a_code(values) | ((beyond > (FAR - NEAR) * deciles) & (deciles > 0)))
