"""Timestamps as they were written, and the instants that they stand for."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from operator import sub
from typing import NamedTuple

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.wording import quote
from forecasting.readings.zones import DAY, HOUR, MICROSECOND, SECOND, Ints, offset_text, to_instants, to_wall

_EPOCH = datetime(1970, 1, 1)


class Stamps(NamedTuple):
    wall: Ints
    offsets: Ints | None
    where: Callable[[int], str]
    """Names the place of a stamp in the user's input."""
    zone: str | None = None
    """The zone that the file itself names, as Parquet can."""

    def describe(self, index: int) -> str:
        time = format_times(self.wall[[index]])[0].replace("T", " ")
        offset = "" if self.offsets is None else offset_text(int(self.offsets[index]))
        return f"{time}{offset} ({self.where(index)})"


class Moments(NamedTuple):
    instants: Ints
    wall: Ints
    """The same times on the caller's clock."""
    zone: str | None


def format_times(wall: Ints) -> list[str]:
    whole_seconds = not np.count_nonzero(wall % SECOND)
    times: list[str] = np.datetime_as_string(wall.view("M8[us]"), "s" if whole_seconds else "us").tolist()
    return times


def microseconds(time: datetime) -> int:
    return (time.replace(tzinfo=None) - _EPOCH) // MICROSECOND


def mixed_offsets(place: str) -> InputError:
    return InputError(f"Either all times or none must have a UTC offset, but {place} differs from the first.")


def parse_iso(texts: Sequence[str], where: Callable[[int], str]) -> Stamps:
    with suppress(ValueError, TypeError):
        if evenly_spaced := _parse_evenly_spaced(texts, where):
            return evenly_spaced
    times: list[datetime] = []
    try:
        times.extend(map(datetime.fromisoformat, texts))
    except ValueError:
        raise InputError(
            "Times must be ISO 8601, such as 2027-01-02T12:00:00+01:00, "
            f"but {where(len(times))} is {quote(texts[len(times)])}."
        ) from None
    wall = np.array([microseconds(time) for time in times])
    offsets = [time.utcoffset() for time in times]
    naive = [offset is None for offset in offsets]
    if all(naive):
        return Stamps(wall, None, where)
    if any(naive):
        raise mixed_offsets(where(naive.index(not naive[0])))
    return Stamps(wall, np.array([offset // MICROSECOND if offset else 0 for offset in offsets]), where)


def _parse_evenly_spaced(texts: Sequence[str], where: Callable[[int], str]) -> Stamps | None:
    """Nearly every request has one step and one offset, so that its first time gives all the others."""
    first = datetime.fromisoformat(texts[0])
    offset = first.utcoffset()
    if offset is not None:
        # Times without an offset are several times quicker to parse and subtract.
        suffix = texts[0][max(map(texts[0].rfind, "+-Z")) :]
        *bare, rest = "\n".join([*texts, ""]).split(suffix + "\n")
        if rest or len(bare) != len(texts):
            return None
        texts = bare
    times = list(map(datetime.fromisoformat, texts))
    steps = list(map(sub, times[1:], times))
    if not steps or steps.count(steps[0]) < len(steps) or times[0].tzinfo:
        return None
    wall = np.arange(len(times)) * (steps[0] // MICROSECOND) + microseconds(first)
    return Stamps(wall, None if offset is None else np.full(len(times), offset // MICROSECOND), where)


def resolve(stamps: Stamps, zone: str | None, hour_ending: bool, ids: Ints | None = None) -> Moments:
    """Stamps without an offset are in `zone`. Without a zone, the newest stamp's offset serves as one."""
    if stamps.offsets is None:
        instants = _localize(stamps, zone, hour_ending, ids) if zone else stamps.wall
        return Moments(instants, stamps.wall, zone)
    instants = stamps.wall - stamps.offsets
    if zone:
        return Moments(instants, to_wall(instants, zone), zone)
    newest = int(stamps.offsets[instants.argmax()])
    return Moments(instants, stamps.wall, offset_text(newest) if newest else "UTC")


def _localize(stamps: Stamps, zone: str, hour_ending: bool, ids: Ints | None) -> Ints:
    # An interval's end is read on the clock that ran just before it.
    wall = stamps.wall - hour_ending
    first, second = to_instants(wall, zone)
    if (first == second).all():
        return first + hour_ending
    for index in np.flatnonzero(first > second)[:1].tolist():
        distances = np.abs(wall - wall[index])
        # A daily or coarser row may well be stamped with a skipped midnight.
        if ((distances > 0) & (distances <= HOUR)).any():
            raise InputError(
                f"{stamps.describe(index)} does not exist in {zone}: the clocks went forward. Check the "
                "timezone; --hour-ending is for times that mark the end of their hour, and only for those."
            )
    repeated = np.flatnonzero(first < second)
    if np.sign(np.diff(wall)).sum() < 0:
        repeated = repeated[::-1]
    nights: dict[tuple[int, int], list[int]] = {}
    for index in repeated.tolist():
        night = int(second[index] - first[index] + wall[index] + DAY // 4) // DAY
        nights.setdefault((0 if ids is None else int(ids[index]), night), []).append(index)
    earliest, newest = int(wall.min()), int(wall.max())
    for indices in nights.values():
        later = np.compress(_second_pass(wall[indices].tolist(), earliest, newest), indices)
        first[later] = second[later]
    return first + hour_ending


def _second_pass(times: list[int], earliest: int, newest: int) -> list[bool]:
    """Which times of a repeated hour, in the order given, came after the clocks went back."""
    # Readings that start in the hour and run straight on out of it started in its second pass.
    if times[0] == earliest and times[-1] < newest and times == sorted(set(times)):
        return [True] * len(times)
    last_index = {time: index for index, time in enumerate(times)}
    seen: set[int] = set()
    latest, later = times[0], []
    for index, time in enumerate(times):
        later.append(time in seen or (time < latest and last_index[time] == index))
        seen.add(time)
        latest = max(latest, time)
    return later
