"""Instants and wall-clock times, as microseconds since 1970. A zone is an IANA name or an offset such as +01:00."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from forecasting.errors import InputError
from forecasting.readings.wording import quote

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
MICROSECOND = timedelta(microseconds=1)

# No zone changes its clocks twice within this time.
_QUIET = 6 * DAY
# The years that `datetime` can hold, less a margin for the offset.
EARLIEST, LATEST = -719_160 * DAY, 2_932_894 * DAY


def is_fixed(zone: str) -> bool:
    return zone == "UTC" or zone.startswith(("+", "-"))


@lru_cache(maxsize=1024)
def find_zone(zone: str) -> tzinfo:
    try:
        if is_fixed(zone):
            return datetime.strptime(zone.replace("UTC", "Z"), "%z").tzinfo or UTC
        return ZoneInfo(zone)
    except KeyError, ValueError, OSError, TypeError:
        raise InputError(f"The timezone must be an IANA name such as Europe/Berlin, but it is {quote(zone)}.") from None


@lru_cache(maxsize=1024)
def offset_text(offset: int) -> str:
    return timezone(offset * MICROSECOND).tzname(None).removeprefix("UTC") or "+00:00"


def offset_at(instant: int, zone: str) -> int:
    seconds = min(max(instant, EARLIEST), LATEST) // SECOND
    offset = datetime.fromtimestamp(seconds, find_zone(zone)).utcoffset()
    return offset // MICROSECOND if offset else 0


def offsets_at(instants: Ints, zone: str) -> Ints:
    """Asks the zone once every few days, and about single instants only near a clock change."""
    if is_fixed(zone) or not len(instants):
        return np.full(len(instants), offset_at(0, zone))
    first, last = int(instants.min()), int(instants.max())
    probes = range(first, last + _QUIET + 1, _QUIET)
    if len(probes) > len(instants):
        return np.array([offset_at(instant, zone) for instant in instants.tolist()])
    probed = [offset_at(min(probe, last), zone) for probe in probes]
    if len(set(probed)) == 1:
        return np.full(len(instants), probed[0])
    stretch = (instants - first) // _QUIET
    offsets: Ints = np.take(probed, stretch)
    changing = offsets != np.take(probed, stretch + 1)
    offsets[changing] = [offset_at(instant, zone) for instant in instants[changing].tolist()]
    return offsets


def to_wall(instants: Ints, zone: str | None) -> Ints:
    return instants if zone is None else instants + offsets_at(instants, zone)


def to_instants(wall: Ints, zone: str) -> tuple[Ints, Ints]:
    """Each time by the offset before any nearby clock change, and by the one after, as in PEP 495.

    The first is the earlier for a time that happens twice, and the later for one that is skipped.
    """
    before, after = offsets_at(wall - DAY, zone), offsets_at(wall + DAY, zone)
    first, second = wall - before, wall - after
    if (before == after).all():
        return first, second
    first_holds, second_holds = offsets_at(first, zone) == before, offsets_at(second, zone) == after
    return (np.where(second_holds & ~first_holds, second, first), np.where(first_holds & ~second_holds, first, second))
