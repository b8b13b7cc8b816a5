"""The rows that a request brings to its stream, placed on the stream's grid."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from app.wire.request import Addition
from forecasting.arrays import Indices, Units
from forecasting.errors import InputError
from forecasting.matching import names_by_position
from forecasting.readings import Readings, TimeGrid
from forecasting.readings.readings import without_sentinels
from forecasting.readings.time.matching import match_spacing
from forecasting.readings.time.stamps import parse_iso, resolve
from forecasting.readings.time.zones import find_zone, is_fixed
from forecasting.readings.wording import listing
from forecasting.spec import Spec


class Arrival(NamedTuple):
    readings: Readings
    grid: TimeGrid
    zone: str | None
    first: int
    last: int
    positions: Indices | None = None
    """Of each row, unless they run from `first` to `last`."""
    erases: bool = True
    """Whether a missing reading replaces one that the stream holds."""

    def leaps(self, start: int, distance: int) -> bool:
        """Whether one of its rows after `start` lies that far from the one before."""
        if self.last - start < distance:
            return False
        rows = np.flatnonzero(~np.isnan(self.readings.values).all(1))
        sent = self.first + rows if self.positions is None else self.positions[rows]
        return bool(np.diff(np.unique([start, *sent[sent > start], self.last])).max() >= distance)

    def spread_out(self, values: Units, start: int) -> tuple[Units, np.ndarray | None]:
        """Its rows of `values`, one for each position from `start` to `last`, and which of those it has."""
        if self.positions is None:
            return values[start - self.first : self.last + 1 - self.first], None
        kept, table = self.positions >= start, np.full((self.last + 1 - start, values.shape[1]), np.nan)
        table[self.positions[kept] - start] = values[: len(kept)][kept]
        return table, np.isin(np.arange(start, self.last + 1), self.positions)


def whole_window(readings: Readings) -> Arrival:
    timeline = readings.timeline
    assert timeline is not None
    return Arrival(readings, timeline.grid, timeline.zone, timeline.first, timeline.first + timeline.rows - 1)


def addition(spec: Spec, request: Addition, grid: TimeGrid) -> Arrival:
    """Unlike a window's, its rows may lie far apart, and nothing is said about those between them."""
    if request.times is None:
        return whole_window(request.readings)._replace(erases=request.erases)
    readings, options = request.readings, spec.read_options
    if options.missing_values:
        readings = replace(readings, values=without_sentinels(readings.values, options.missing_values))
    place = _place_one if len(request.times) == 1 else _place
    own_grid, zone, positions = place(
        tuple(request.times), request.timezone or options.timezone, grid, options.hour_ending
    )
    if len(positions) == 1:
        return Arrival(
            readings, own_grid, zone, positions[0] + 1 - len(readings.values), positions[0], None, request.erases
        )
    return Arrival(readings, own_grid, zone, min(positions), max(positions), np.array(positions), request.erases)


def _place(
    times: tuple[str, ...], zone: str | None, grid: TimeGrid, hour_ending: bool
) -> tuple[TimeGrid, str | None, list[int]]:
    if zone is not None:
        find_zone(zone)
    sent = parse_iso(times, "timestamps[{}]".format if len(times) > 1 else lambda _: "its time")
    home = grid.timezone if sent.offsets is None or not is_fixed(grid.timezone or "") else None
    stamps = resolve(sent, zone or home, hour_ending)
    found = match_spacing(grid, stamps)
    if len(found.misfits) or not same_rows(found.grid, grid):
        time = sent.describe(int(found.misfits[0]) if len(found.misfits) else 0)
        raise InputError(f"each time must be on the stream's grid of {grid.freq!r}; {time} is not")
    if len(set(positions := found.positions.tolist())) < len(positions):
        raise InputError("each time must appear once; found two in one step")
    return found.grid, stamps.zone, positions


# Feeds keep the same clock, so a time that one has sent is about to come from the others.
_place_one = lru_cache(maxsize=1024)(_place)


def with_models_names(spec: Spec, arrival: Arrival) -> Arrival:
    """The series as a query will name them."""
    readings = arrival.readings
    if readings.named and (readings.series == spec.series or "".join(readings.series).isascii()):
        return arrival
    spellings = {normalize("NFC", name): name for name in spec.series}
    names = readings.series if readings.named else names_by_position(spec, readings.values)
    names = tuple(name if name in spec.places else spellings.get(normalize("NFC", name), name) for name in names)
    return arrival._replace(readings=replace(readings, series=names, named=True))


def in_streams_columns(spec: Spec, arrival: Arrival, series: tuple[str, ...]) -> Arrival:
    """A pretrained model has no order of its own, so columns without names are the stream's `series`."""
    readings = arrival.readings
    if not spec.is_pretrained or readings.series != names_by_position(spec, readings.values):
        return arrival
    if len(readings.series) != len(series):
        raise InputError(f"each row must have {len(series)} values ({listing(series)}); found {len(readings.series)}")
    return arrival._replace(readings=replace(readings, series=series))


def same_rows(one: TimeGrid, other: TimeGrid) -> bool:
    """Whether two grids number their rows alike. A caller's offset may change with the seasons."""
    return one is other or vars(one) | {"timezone": None} == vars(other) | {"timezone": None}
