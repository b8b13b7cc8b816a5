"""Timestamps as they were written, and the instants that they stand for."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson

from forecasting.errors import InputError
from forecasting.readings.time.zones import (
    DAY,
    HOUR,
    MICROSECOND,
    SECOND,
    Ints,
    Mask,
    offset_text,
    offsets_at,
    to_instants,
)
from forecasting.readings.wording import Where, quote

_EPOCH = datetime(1970, 1, 1)
MIXED_OFFSETS = "Either all times or none must have a UTC offset, but {} differs from the first."
_DATE_AND_TIME = re.compile(rb"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(?::\d\d)?)?")


class StepCount(NamedTuple):
    """How a table without times numbers its rows."""

    first: float
    step: float


@dataclass(frozen=True)
class Stamps:
    wall: Ints
    offsets: Ints | None
    where: Where
    zone: str | None = None
    ids: Ints | None = None
    """In a long table, the series of each time."""
    step_count: StepCount | None = None
    """If `wall` holds no times, but steps 0, 1, 2 and so on: the numbers that they stand for."""

    @cached_property
    def instants(self) -> Ints:
        return self.wall if self.offsets is None else self.wall - self.offsets

    @cached_property
    def same_series(self) -> Mask | np.bool_:
        """For each time but the first: whether it belongs to the series of the one before."""
        return np.True_ if self.ids is None else self.ids[1:] == self.ids[:-1]

    @cached_property
    def apart(self) -> Mask:
        """Likewise, whether it is a later time of that series."""
        return self.same_series & (self.instants[1:] > self.instants[:-1])

    def describe(self, index: int) -> str:
        time = format_times(self.wall[[index]])[0].replace("T", " ")
        offset = "" if self.offsets is None else offset_text(int(self.offsets[index]))
        return self.where(index) if self.step_count else f"{time}{offset} ({self.where(index)})"

    def take(self, rows: Ints) -> Stamps:
        offsets, ids = (None if each is None else each[rows] for each in (self.offsets, self.ids))
        return replace(self, wall=self.wall[rows], offsets=offsets, ids=ids, where=lambda row: self.where(rows[row]))


def format_times(wall: Ints) -> list[str]:
    return np.datetime_as_string(wall.view("M8[us]"), "us" if np.count_nonzero(wall % SECOND) else "s").tolist()


def microseconds(time: datetime) -> int:
    return (datetime.combine(time, time.time()) - _EPOCH) // MICROSECOND


def parse_iso(texts: Sequence[str], where: Where) -> Stamps:
    with suppress(ValueError, TypeError):
        if evenly_spaced := _parse_evenly_spaced(texts, where):
            return evenly_spaced
    times: list[datetime] = []
    try:
        times.extend(map(datetime.fromisoformat, texts))
    except ValueError:
        found = f"{where(len(times))} is {quote(texts[len(times)])}"
        raise InputError(f"Times must be ISO 8601, such as 2027-01-02T12:00:00+01:00, but {found}.") from None
    wall = np.array([microseconds(time) for time in times])
    offsets = [time.utcoffset() for time in times]
    naive = [offset is None for offset in offsets]
    if len(set(naive)) > 1:
        raise InputError(MIXED_OFFSETS.format(where(naive.index(not naive[0]))))
    return Stamps(wall, None if all(naive) else np.array([o // MICROSECOND if o else 0 for o in offsets]), where)


def _parse_evenly_spaced(texts: Sequence[str], where: Where) -> Stamps | None:
    """Nearly every request has one step and one offset. Writing the times that follow is quicker than reading them."""
    rows, line, sent = len(texts), texts[0].encode() + b"\n", "\n".join(texts).encode() + b"\n"
    if rows < 2 or len(sent) != rows * len(line) or not (varying := _DATE_AND_TIME.match(line)):
        return None
    first = datetime.fromisoformat(texts[0])
    step = (datetime.fromisoformat(texts[1]) - first) // MICROSECOND
    wall = np.arange(rows) * step + microseconds(first)
    written = orjson.dumps((wall // SECOND).view("M8[s]"), option=orjson.OPT_SERIALIZE_NUMPY)
    # Each line is the first one, with its date and time copied from orjson's items, which are equally long.
    expected, field = bytearray(line * rows), f"S{varying.end()}"
    times: Any = np.ndarray(rows, field, written.replace(b"T", varying[1] or b"T"), 2, len(written) // rows)
    np.ndarray(rows, field, expected, 0, len(line))[:] = times
    if step <= 0 or expected != sent:
        return None
    offset = first.utcoffset()
    return Stamps(wall, None if offset is None else np.full(rows, offset // MICROSECOND), where)


def resolve(stamps: Stamps, zone: str | None, hour_ending: bool) -> Stamps:
    """The same times on the clock of `zone`. Without a zone, the newest stamp's offset serves as one."""
    if zone and stamps.offsets is None:
        return replace(stamps, offsets=stamps.wall - _localize(stamps, zone, hour_ending), zone=zone)
    if zone:
        offsets = offsets_at(stamps.instants, zone)
        return replace(stamps, wall=stamps.instants + offsets, offsets=offsets, zone=zone)
    if stamps.offsets is None:
        return stamps
    newest = int(stamps.offsets[stamps.instants.argmax()])
    return replace(stamps, zone=offset_text(newest) if newest else "UTC")


def _localize(stamps: Stamps, zone: str, hour_ending: bool) -> Ints:
    # An interval's end is read on the clock that ran just before it.
    wall = stamps.wall - hour_ending
    first, second = to_instants(wall, zone)
    for index in np.flatnonzero(first > second)[:1].tolist():
        distances = np.abs(wall - wall[index])
        # A daily or coarser row may well be stamped with a skipped midnight.
        if ((distances > 0) & (distances <= HOUR)).any():
            raise InputError(
                f"{stamps.describe(index)} does not exist in {zone}: the clocks went forward. Check the "
                "timezone; `hour_ending` is for times that mark the end of their hour, and only for those."
            )
    repeated = np.flatnonzero(first < second)
    if len(repeated) and np.sign(np.diff(wall)).sum() < 0:
        repeated = repeated[::-1]
    nights: dict[tuple[int, int], list[int]] = {}
    for index in repeated.tolist():
        night = int(second[index] - first[index] + wall[index] + DAY // 4) // DAY
        nights.setdefault((0 if stamps.ids is None else int(stamps.ids[index]), night), []).append(index)
    earliest, newest = int(wall.min()), int(wall.max())
    for indices in nights.values():
        later = np.compress(_second_pass(wall[indices], earliest, newest), indices)
        first[later] = second[later]
    return first + hour_ending


def _second_pass(times: Ints, earliest: int, newest: int) -> Mask:
    """Which times of a repeated hour, in the order given, came after the clocks went back."""
    # Readings that start in the hour and run straight on out of it started in its second pass.
    if times[0] == earliest and times[-1] < newest and (np.diff(times) > 0).all():
        return np.ones(len(times), bool)
    _, firsts, which, counts = np.unique_all(times)
    return np.where(counts[which] > 1, firsts[which] < np.arange(len(times)), times < np.maximum.accumulate(times))
