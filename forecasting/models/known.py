"""Inputs known in advance, as one row of features for each row of the window and the horizon."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Clock, Scaled, Units
from forecasting.errors import InputError
from forecasting.models.calendar import DAYS_IN_YEAR
from forecasting.models.gaps import fill_gaps
from forecasting.models.interface import Batch
from forecasting.models.scaler import FARTHEST, inverse, moments
from forecasting.models.wild import CODES, looks_like_a_code
from forecasting.readings import Input
from forecasting.spec import Encoding, Holidays, Spec

# How strongly a holiday marks the days one, two and three away from it.
NEARBY = (1.0, 0.5, 0.25)
# A country's list is incomplete if it lacks a holiday that this share of its subdivisions keep.
MOST_PARTS = 2 / 3
# In deviations. Inputs of each series are not screened, and this keeps a wild one from deciding a forecast.
FARTHEST_INPUT = 12
# The recent course of a known series is that of the last cycle, or of this many rows if that is more.
SHORTEST_COURSE = 4


def time_features(spec: Spec, clock: Clock) -> Scaled:
    """`[rows, features]` for wall-clock times. Holidays need the weekday: one on a Sunday changes little."""
    days = (clock - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    dates = np.floor(days).astype(np.int64)
    parts = [np.eye(7)[dates % 7], _waves(days, 3)]
    # From store format 2 on, the calendar is a feed of its own.
    if spec.calendar and not spec.any_series:
        parts.append(_waves(days / DAYS_IN_YEAR, 2))
    if spec.holidays:
        parts.append(_holiday_marks(spec.holidays, dates, _years(clock)))
    return np.hstack(parts, dtype=np.float32)


def known_features(spec: Spec, batch: Batch) -> Scaled | None:
    """`[batch, window + horizon, features]`: those of the times, the known series, and their recent course."""
    parts = []
    if spec.needs_times and batch.clock is not None:
        distinct, places = np.unique(batch.clock, return_inverse=True)
        parts.append(time_features(spec, distinct)[places])
    if batch.known is not None:
        columns = spec.columns(spec.known)
        mean, deviation = (np.array([each[c] for c in columns]) for each in (spec.scaling.mean, spec.scaling.deviation))
        parts.append(((batch.known - mean) * inverse(deviation)).clip(-FARTHEST, FARTHEST).astype(np.float32))
        fill_gaps(parts[-1], spec.short_cycle if spec.habits else None)
        if spec.any_series:
            parts.append(_recent_course(parts[-1], spec.short_cycle))
    return np.concatenate(parts, axis=-1) if parts else None


def _recent_course(values: Scaled, cycle: int) -> Scaled:
    """Three features for each of `[batch, rows, series]`: its change, its distance from its recent mean, and its swing.

    None looks ahead, so that a step's forecast does not depend on how many coming values were sent.
    """
    rows = max(cycle, SHORTEST_COURSE)

    def trailing_mean(each: Scaled) -> Scaled:
        sums = np.pad(each, ((0, 0), (rows, 0), (0, 0)), "edge").cumsum(1, float)
        return ((sums[:, rows:] - sums[:, :-rows]) / rows).astype(np.float32)

    change, distance = np.diff(values, axis=1, prepend=values[:, :1]), values - trailing_mean(values)
    return np.concatenate([2 * change, distance, 2 * trailing_mean(np.abs(distance))], 2)


def input_features(spec: Spec, inputs: Mapping[str, Input]) -> Scaled:
    """`[batch, series, window + horizon, features]`. A number is given as it is, and less its mean in the window."""
    parts = []
    for name, encoding in spec.inputs.items():
        values = _encoded(inputs[name].values, encoding)
        if encoding.categories is None:
            mean = moments(values[:, : spec.window], 1)[0]
            values = np.concatenate([values, (values - mean) * (encoding.deviation / encoding.within_series)], 3)
        parts.append(values.clip(-FARTHEST_INPUT, FARTHEST_INPUT))
    features = np.concatenate(parts, 3, dtype=np.float32)
    by_row = features.reshape(*features.shape[:2], -1)
    if np.isnan(by_row[:, -1]).any():
        # The last value may be a promotion, which must not run on over steps that nothing was said about.
        untold = np.logical_and.accumulate(np.isnan(by_row[:, spec.window :])[:, ::-1], 1)[:, ::-1]
        np.copyto(by_row[:, spec.window :], moments(by_row[:, : spec.window].astype(float), 1)[0], where=untold)
    fill_gaps(by_row)
    return np.ascontiguousarray(features.transpose(0, 2, 1, 3))


def attribute_features(spec: Spec, static: Mapping[str, Input]) -> Scaled:
    """`[batch, series, features]`."""
    parts = [_encoded(static[name].values, attribute) for name, attribute in spec.static.items()]
    return np.nan_to_num(np.concatenate(parts, 2, dtype=np.float32)).clip(-FARTHEST_INPUT, FARTHEST_INPUT)


def count_inputs(spec: Spec) -> int:
    return sum(2 if each.categories is None else len(each.categories) for each in spec.inputs.values())


def count_attributes(spec: Spec) -> int:
    return sum(1 if each.categories is None else len(each.categories) for each in spec.static.values())


def _encoded(values: Units, encoding: Encoding) -> Units:
    """With a last axis of features: one for a number, and one for each category. Gaps stay NaN."""
    if encoding.categories is not None:
        marks = values[..., None] == np.arange(len(encoding.categories))
        return np.where(np.isnan(values[..., None]), np.nan, marks)
    lowest, highest = encoding.lowest, encoding.highest
    is_code = (np.abs(values) > 2 * max(-lowest, highest)) & (np.abs(values) >= CODES.min())
    if is_code.any():
        values = np.where(is_code & looks_like_a_code(values), np.nan, values)
    if encoding.logarithm:
        values = np.log(values.clip(lowest / 2))
    return (values[..., None] - encoding.mean) / encoding.deviation


def count_known(spec: Spec) -> int:
    sample = np.array([0], "datetime64[us]")
    of_times = time_features(spec, sample).shape[1] if spec.needs_times else 0
    return len(spec.known) * (4 if spec.any_series else 1) + of_times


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
