"""The days and hours that have readings, in data that skips the others: weekends, nights, most of a month."""

import numpy as np

from forecasting.readings.time.grid import BUSINESS_DAYS, MONTH_END, THURSDAY, month_starts, months_of
from forecasting.readings.time.zones import DAY, Ints, Mask


def most_strays(rows: int) -> int:
    """How many rows may lie outside a calendar without changing it."""
    return max(min(rows // 20, 3), rows // 100)


def open_weekdays(days: Ints) -> tuple[int, ...]:
    """The days of the week that have readings, if the others are absent too often for chance."""
    days = np.unique(days) + THURSDAY
    days = days[_in_use(days, 7)[days % 7]]
    seen = tuple(np.unique(days % 7).tolist())
    length = int(days[-1] - days[0]) + 1
    unbroken = len(days) >= length // 7 * len(seen) and (days[len(seen) :] - days[: -len(seen)] == 7).all()
    if 1 < len(seen) < 7 and length >= (14 if unbroken else 28):
        return seen
    spans_a_weekend = days[0] % 7 + length > 7
    return BUSINESS_DAYS if seen[-1] < 5 and spans_a_weekend and 1 in np.diff(days) else ()


def open_slots(wall: Ints, step: int) -> tuple[int, ...]:
    """The steps of the week that have readings, if there are others that never do."""
    steps, a_day = np.unique_counts((wall + step // 2) // step).values, DAY // step
    hours = _in_use(steps, a_day)
    # Round the clock, one empty weekend may well be an outage.
    days = np.unique(steps // a_day)
    weekdays = open_weekdays(days) if len(days) > (10 if hours.all() else 5) else ()
    in_use = np.outer(np.isin(range(7), weekdays or range(7)), hours).ravel()
    in_use &= _in_use(steps + THURSDAY * a_day, 7 * a_day)
    return () if in_use.all() else tuple(np.flatnonzero(in_use).tolist())


def days_of_month(wall: Ints, how_many: int) -> tuple[int, ...]:
    days = (wall - month_starts(months_of(wall))) // DAY + 1
    days[months_of(wall + DAY) > months_of(wall)] = MONTH_END
    return tuple(sorted((np.bincount(days, minlength=32)[1:].argsort()[-how_many:] + 1).tolist()))


def _in_use(steps: Ints, cycle: int) -> Mask:
    """The places in a cycle that have readings. All of them, if chance could explain the empty ones."""
    counts, cycles = np.bincount(steps % cycle, minlength=cycle), len(np.unique(steps // cycle))
    lately = np.bincount(steps[steps > steps[-1] - 4 * cycle] % cycle, minlength=cycle)
    # A place that has come into use lately is a change of calendar, however few its rows.
    usual: Mask = (5 * counts > counts.max()) | (lately > 2)
    if counts[~usual].sum() > most_strays(len(steps)):
        usual = counts > 0
    empty_by_chance = (1 - counts[usual].mean() / (cycles + 1)) ** cycles * usual.sum()
    return usual | (cycles < 4 or empty_by_chance > 0.1 or empty_by_chance ** (~usual).sum() > 1e-5)
