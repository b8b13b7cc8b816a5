"""What Client has sent to a stream, so that it can send only what is new, and all of it again if the server asks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices
from forecasting.readings import Readings


class SentRows(NamedTuple):
    readings: Readings
    """With a timeline."""
    revision: str | None = None
    """The server's name for exactly these rows."""

    @classmethod
    def newest(cls, readings: Readings, rows: int, revision: str | None = None) -> SentRows:
        assert readings.timeline is not None
        timeline = readings.timeline.span(max(len(readings.values) - rows, 0), len(readings.values))
        return cls(Readings(readings.values[-rows:].copy(), readings.series, timeline, named=readings.named), revision)

    def changed_rows(self, readings: Readings, window: int) -> Indices | None:
        """The rows of the newest window that the server lacks, or None if it had better be sent whole."""
        shift, held, rows = self._shift(readings), self.readings.values, len(readings.values)
        if shift is None or self.revision is None or readings.series != self.readings.series or rows < window:
            return None
        start = shift + rows - window
        if not 0 <= start < len(held) <= start + window:
            return None
        old, new = held[start:], readings.values[-window:]
        changed = np.ones(window, bool)
        changed[: len(old)] = ((old != new[: len(old)]) & ~(np.isnan(old) & np.isnan(new[: len(old)]))).any(1)
        return rows - window + np.flatnonzero(changed) if 0 < changed.sum() <= window / 2 else None

    def with_rows(self, readings: Readings, window: int, most_rows: int) -> SentRows | None:
        """After an append of those. None if they lie before these rows, or a window or more after them."""
        shift, held, timeline = self._shift(readings), self.readings, readings.timeline
        if shift is None or timeline is None or not -len(readings.values) < shift < len(held.values) + window - 1:
            return None
        place = {name: column for column, name in enumerate(dict.fromkeys((*held.series, *readings.series)))}
        start, stop = min(shift, 0), max(len(held.values), shift + len(readings.values))
        values = np.full((stop - start, len(place)), np.nan)
        values[-start : len(held.values) - start, : len(held.series)] = held.values
        cells = slice(shift - start, shift - start + len(readings.values)), [place[name] for name in readings.series]
        values[cells] = np.where(np.isnan(readings.values), values[cells], readings.values)
        joined = replace(held, values=values, series=tuple(place), timeline=timeline.span(start - shift, stop - shift))
        return self.newest(joined, most_rows)

    def _shift(self, readings: Readings) -> int | None:
        """Where the first of those rows lies among these."""
        held, new = self.readings.timeline, readings.timeline
        return None if held is None or new is None or held.grid != new.grid else new.first - held.first
