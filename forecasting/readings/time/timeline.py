"""The times of consecutive rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.time.stamps import format_times, parse_iso, resolve
from forecasting.readings.time.zones import Ints, is_fixed, offset_at, offset_text, offsets_at, to_instants, to_wall


@dataclass(frozen=True)
class Timeline:
    grid: TimeGrid
    first: int
    """The position on the grid of row 0."""
    rows: int
    zone: str | None
    """The zone in which the caller wants times written."""

    def __len__(self) -> int:
        return self.rows

    def span(self, start: int, stop: int) -> Timeline:
        """Rows `start` up to `stop`, which may lie before the first row or after the last."""
        return Timeline(self.grid, self.first + start, max(stop - start, 0), self.zone)

    def instants(self) -> Ints:
        """Microseconds since 1970, in UTC, or on the wall clock when there is no zone."""
        if self.grid.local and self.grid.timezone:
            return to_instants(self._times(), self.grid.timezone)[0]
        return self._times()

    def wall_clock(self) -> NDArray[np.datetime64]:
        """The times in the grid's own zone, whichever zone the caller used."""
        return to_wall(self._times(), None if self.grid.local else self.grid.timezone).view("M8[us]")

    def iso(self) -> list[str]:
        instants = self.instants()
        if self.zone is None:
            return format_times(instants)
        if is_fixed(self.zone):
            suffix = offset_text(offset := offset_at(0, self.zone))
            return [time + suffix for time in format_times(instants + offset)]
        # An hour that ends at a clock change is labelled by the clock it ran on, as its publisher does.
        offsets = offsets_at(instants - 1 if self.grid.hour_ending else instants, self.zone)
        times = format_times(instants + offsets)
        return [time + offset_text(offset) for time, offset in zip(times, offsets.tolist(), strict=True)]

    def iso_at(self, row: int) -> str:
        return self.span(row, row + 1).iso()[0]

    def rows_until(self, iso: str) -> int:
        """How many rows are at or before a time."""
        stamps = parse_iso([iso], lambda _: "the time to count up to")
        # Rows without a zone can only be compared with the time as it is written.
        until = resolve(stamps, self.zone, self.grid.hour_ending).instants if self.zone else stamps.wall
        return int(np.searchsorted(self.instants(), until[0], side="right"))

    def _times(self) -> Ints:
        return self.grid.times(np.arange(self.first, self.first + self.rows))
