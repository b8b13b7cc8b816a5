"""Finds the grid that a set of times lies on, or how they lie on a given one."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from forecasting.readings.time.grid import (
    BUSINESS_DAYS,
    MONTH,
    MONTH_END,
    TimeGrid,
    month_starts,
    months_of,
    weekdays_of,
)
from forecasting.readings.time.stamps import Moments
from forecasting.readings.time.zones import DAY, HOUR, MINUTE, SECOND, WEEK, Ints, Mask, to_wall

_USUAL_STEPS = np.array(
    [n * 1000 for n in (1, 2, 5, 10, 20, 50, 100, 200, 250, 500)]
    + [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, WEEK, 2 * WEEK]
)
# On a fine enough grid any times fit, so an inferred one must have this share of readings a step apart.
_DENSE = 0.25


class Sample(NamedTuple):
    """Times in order within each series."""

    moments: Moments
    apart: Mask
    """For each time but the first: whether it is a later time of the same series as the one before."""


class GridMatch(NamedTuple):
    grid: TimeGrid
    positions: Ints
    moved: int
    """How many times are not exactly on their row."""
    misfits: Ints
    """The times that are over a tenth of a step from any row, or share theirs with another time."""
    density: float
    """The share of neighbouring times that are on neighbouring rows."""


def clock_of(grid: TimeGrid, moments: Moments) -> Ints:
    if not grid.local:
        return moments.instants
    return moments.wall if grid.timezone == moments.zone else to_wall(moments.instants, grid.timezone)


def in_callers_zone(grid: TimeGrid, moments: Moments) -> TimeGrid:
    """The same rule on the caller's wall clock."""
    if grid.timezone == moments.zone or (grid.timezone and not grid.local):
        return grid
    offset = int(moments.wall[-1] - moments.instants[-1])
    origin = grid.origin if grid.local else (grid.origin - offset) % grid.every
    return grid.model_copy(update={"timezone": moments.zone, "origin": origin})


def density(advances: Ints, among: Mask) -> float:
    pairs = np.count_nonzero(among)
    return float(np.count_nonzero((advances == 1) & among) / pairs) if pairs else 1.0


def match(grid: TimeGrid, sample: Sample) -> GridMatch:
    times = clock_of(grid, sample.moments)
    positions = grid.nearest(times)
    errors = times - grid.times(positions)
    moved, advances = int(np.count_nonzero(errors)), positions[1:] - positions[:-1]
    misfits = errors[:0]
    if moved or np.count_nonzero(advances) < len(advances):
        off = np.abs(errors) > grid.step // 10
        misfits = np.flatnonzero(off | np.append(False, (advances == 0) & sample.apart & ~off[:-1]))
    return GridMatch(grid, positions, moved, misfits, density(advances, sample.apart))


def match_spacing(grid: TimeGrid, sample: Sample) -> GridMatch:
    """On the grid itself if the times allow it, else on one as widely spaced that starts elsewhere."""
    best = _best(_as_given(grid, sample.moments), sample)
    return _best(chain([best.grid], _anchored(grid, sample.moments)), sample) if len(best.misfits) else best


def infer(sample: Sample, hour_ending: bool) -> GridMatch:
    rules = (rule.model_copy(update={"hour_ending": hour_ending}) for rule in _rules(sample))
    best = _best((grid for rule in rules for grid in _anchored(rule, sample.moments)), sample, _DENSE)
    if best.density < _DENSE and not len(best.misfits):
        return best._replace(misfits=np.flatnonzero(np.diff(best.positions) > 1) + 1)
    return best


def _best(grids: Iterable[TimeGrid], sample: Sample, least_density: float = 0) -> GridMatch:
    """The fewest misfits; then one that most times are exactly on; then the first."""

    def faults(each: GridMatch) -> tuple[bool, int, int]:
        return each.density < least_density, len(each.misfits), min(2 * each.moved, len(each.positions))

    fits = (match(grid, sample) for grid in grids)
    best = next(fits)
    while any(faults(best)) and (other := next(fits, None)):
        best = min(best, other, key=faults)
    return best


def _as_given(grid: TimeGrid, moments: Moments) -> Iterator[TimeGrid]:
    if grid.timezone:
        yield grid
    yield (grid := in_callers_zone(grid, moments))
    if grid.unit == "month":
        # A month's end is within a tenth of a step of the next month's start, but names another month.
        yield from (other for other in _anchored(grid, moments) if other.day in (1, MONTH_END))


def _anchored(rule: TimeGrid, moments: Moments) -> Iterator[TimeGrid]:
    """Grids with the rule's spacing that pass through the times."""
    fixed = rule.unit == "microsecond"
    clocks = [True] if rule.step > HOUR else []
    if fixed and (moments.zone or not clocks):
        clocks.append(False)
    for local in clocks:
        zone = moments.zone if local else rule.timezone or moments.zone
        times = moments.wall if local else moments.instants
        for origin in _origins(times, rule.every if fixed else DAY):
            grid = rule.model_copy(update={"local": local, "timezone": zone, "origin": origin})
            if rule.unit != "month":
                yield grid
                continue
            months = months_of(times)
            days = (times - month_starts(months)) // DAY + 1
            for day in (MONTH_END, 1, _commonest(days)):
                yield grid.model_copy(update={"day": day, "month": _commonest(months % rule.every)})


def _origins(times: Ints, period: int) -> list[int]:
    """Where in the period the times fall: exactly if most agree, else round guesses, roundest first."""
    phases = times % period
    usual = _commonest(phases)
    if 2 * np.count_nonzero(phases == usual) > len(phases):
        return [usual]
    centre = usual + int(np.median((phases - usual + period // 2) % period)) - period // 2
    units = [unit for unit in (period, HOUR, 15 * MINUTE, MINUTE, SECOND, 1) if unit <= period and unit < DAY]
    return list(dict.fromkeys(round(centre / unit) * unit % period for unit in units))


def _rules(sample: Sample) -> Iterator[TimeGrid]:
    """Spacings worth trying, the likeliest first."""
    elapsed, on_the_wall = np.diff(sample.moments.instants), np.diff(sample.moments.wall)
    # A day is a day long even when the clocks change in it.
    gaps = np.where((elapsed > 3 * HOUR) & (on_the_wall > 0), on_the_wall, elapsed)[sample.apart]
    # Where many rows are absent, the step is among the shortest gaps and not the middle one.
    for typical in dict.fromkeys(np.quantile(gaps, [0.5, 0.15], method="lower").tolist()):
        step = int(np.quantile(gaps[np.abs(gaps - typical) <= typical // 4], 0.5, method="lower"))
        months = round(step / MONTH)
        if months and abs(step - months * MONTH) < 4 * DAY:
            yield TimeGrid(unit="month", every=months)
        if 0.8 * DAY <= step < 6.5 * DAY and (weekdays := _week_mask(sample.moments.wall)):
            yield TimeGrid(unit="weekday", weekdays=weekdays)
        usual = int(_USUAL_STEPS[np.abs(_USUAL_STEPS - step).argmin()])
        near = [usual] if abs(usual - step) <= usual // 5 else []
        unit = next(unit for unit in (DAY, MINUTE, SECOND, 1) if unit <= step)
        yield from map(TimeGrid.fixed, dict.fromkeys([*near, round(step / unit) * unit, step]))


def _week_mask(wall: Ints) -> tuple[int, ...]:
    """The days of the week that have readings, if the others are absent too often for chance."""
    days = np.unique((wall - _origins(wall, DAY)[0] + DAY // 2) // DAY)
    seen = tuple(np.unique(weekdays_of(days * DAY)).tolist())
    length = int(days[-1] - days[0]) + 1
    unbroken = len(days) >= length // 7 * len(seen) and (days[len(seen) :] - days[: -len(seen)] == 7).all()
    if 1 < len(seen) < 7 and length >= (14 if unbroken else 28):
        return seen
    spans_a_weekend = weekdays_of(days[:1] * DAY)[0] + length > 7
    return BUSINESS_DAYS if seen[-1] < 5 and spans_a_weekend and 1 in np.diff(days) else ()


def _commonest(numbers: Ints) -> int:
    distinct, counts = np.unique(numbers, return_counts=True)
    return int(distinct[counts.argmax()])
