"""Inputs known in advance, as one row of features for each row of the window and the horizon."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Clock, Scaled, Units
from forecasting.errors import InputError
from forecasting.models.gaps import fill_gaps
from forecasting.models.interface import Batch
from forecasting.models.scaler import FARTHEST, inverse
from forecasting.spec import Holidays, Spec

# How strongly a holiday marks the days one, two and three away from it.
NEARBY = (1.0, 0.5, 0.25)
# A country's list is incomplete if it lacks a holiday that this share of its subdivisions keep.
MOST_PARTS = 2 / 3
DAYS_IN_YEAR = 365.2425


def time_features(spec: Spec, clock: Clock) -> Scaled:
    """`[rows, features]` for wall-clock times. Holidays need the weekday: one on a Sunday changes little."""
    days = (clock - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    dates = np.floor(days).astype(np.int64)
    parts = [np.eye(7)[dates % 7], _waves(days, 3)]
    if spec.calendar:
        parts.append(_waves(days / DAYS_IN_YEAR, 2))
    if spec.holidays:
        parts.append(_holiday_marks(spec.holidays, dates, _years(clock)))
    return np.hstack(parts, dtype=np.float32)


def known_features(spec: Spec, batch: Batch) -> Scaled | None:
    """The network's second input, `[batch, window + horizon, features]`."""
    times = None
    if batch.clock is not None:
        distinct, places = np.unique(batch.clock, return_inverse=True)
        times = time_features(spec, distinct)[places]
    return with_known_series(spec, times, batch.known)


def with_known_series(spec: Spec, times: Scaled | None, columns: Units | None) -> Scaled | None:
    """Time features with the known series after them, scaled and filled."""
    if columns is None:
        return times
    places = spec.columns(spec.known)
    mean, deviation = np.array(spec.scaling.mean)[places], np.array(spec.scaling.deviation)[places]
    scaled = ((columns - mean) * inverse(deviation)).clip(-FARTHEST, FARTHEST).astype(np.float32)
    fill_gaps(scaled)
    return scaled if times is None else np.concatenate([times, scaled], axis=-1)


def count_known(spec: Spec) -> int:
    sample = np.array([0], "datetime64[us]")
    return len(spec.known) + (time_features(spec, sample).shape[1] if spec.needs_times else 0)


def find_holidays(region: str, clock: Clock) -> Holidays:
    names = {name for year in _years(clock) for _, name in _holidays_in(region, year)}
    if "-" not in region:
        _check_complete(region, _years(clock)[-2])
    return Holidays(region=region, names=tuple(sorted(names)))


def _check_complete(country: str, year: int) -> None:
    """A country alone has only the holidays that all of its parts share, and Scotland has no Easter Monday."""
    import holidays

    parts = holidays.country_holidays(country).subdivisions
    national = dict(_holidays_in(country, year))
    kept = Counter(day for part in parts for day in _holidays_in(f"{country}-{part}", year) if day[0] not in national)
    if lacking := [name for (_, name), count in kept.items() if count >= MOST_PARTS * len(parts)]:
        choices = ", ".join(f"{country}-{part}" for part in parts[:12]) + (" ..." if len(parts) > 12 else "")
        raise InputError(
            f"`holidays={country}` lacks {lacking[0]}, which most of that country keeps. Name a subdivision: {choices}"
        )


def _waves(cycles: Units, harmonics: int) -> Units:
    angles = 2 * np.pi * (cycles % 1)[:, None] * np.arange(1, harmonics + 1)
    return np.hstack([np.sin(angles), np.cos(angles)])


def _years(clock: Clock) -> range:
    first, last = clock[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
    return range(max(first - 1, 1), min(last + 2, 9999))


def _holiday_marks(holidays: Holidays, dates: NDArray[np.int64], years: Iterable[int]) -> Units:
    """For any holiday and for each by name: whether it is today, is coming, and has just been."""
    reach = len(NEARBY)
    first, last = int(dates.min()) - reach, int(dates.max()) + reach
    marks = np.zeros((last - first + 1, 1 + len(holidays.names)))
    for year in years:
        for date, name in _holidays_in(holidays.region, year):
            if first <= date <= last:
                marks[date - first, 0] = 1
                if name in holidays.names:
                    marks[date - first, 1 + holidays.names.index(name)] = 1
    rows = dates - first
    coming, been = (
        sum(weight * marks[rows + side * away] for away, weight in enumerate(NEARBY, 1)) for side in (1, -1)
    )
    return np.hstack([marks[rows], coming, been])


@lru_cache(maxsize=1024)
def _holidays_in(region: str, year: int) -> tuple[tuple[int, str], ...]:
    """Days since 1970, with names in a fixed language so that the machine's locale changes nothing."""
    import holidays

    country, _, subdivision = region.partition("-")
    try:
        found = holidays.country_holidays(country, subdivision or None, year, language="en_US")
    except NotImplementedError as error:
        raise InputError(f"`holidays` needs a code such as US or DE-BY; found {region!r} ({error})") from None
    return tuple((int(np.datetime64(day).astype(int)), name) for day in found for name in found.get_list(day))
