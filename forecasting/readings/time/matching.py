"""Finds the grid that a set of times lies on, or how they lie on a given one. They are in order within each series."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from forecasting.readings.time.calendars import days_of_month, most_strays, open_slots, open_weekdays
from forecasting.readings.time.grid import MONTH, MONTH_END, TimeGrid, month_starts, months_of
from forecasting.readings.time.stamps import Stamps
from forecasting.readings.time.zones import DAY, HOUR, MINUTE, SECOND, WEEK, Ints, Mask, to_wall

_USUAL_STEPS = np.array(
    [n * 1000 for n in (1, 2, 5, 10, 20, 50, 100, 200, 250, 500)]
    + [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, WEEK, 2 * WEEK]
)
# On a fine enough grid any times fit, so an inferred one must have this share of readings a step apart.
DENSE = 0.25


class GridMatch(NamedTuple):
    grid: TimeGrid
    positions: Ints
    moved: int
    """How many times are not exactly on their row."""
    misfits: Ints
    """The times that are over a tenth of a step from any row, or share theirs with another time."""
    density: float
    """The share of neighbouring times that are on neighbouring rows."""


def clock_of(grid: TimeGrid, stamps: Stamps) -> Ints:
    own_clock = grid.local and grid.timezone == stamps.zone
    return stamps.wall if own_clock else to_wall(stamps.instants, grid.timezone if grid.local else None)


def in_callers_zone(grid: TimeGrid, stamps: Stamps) -> TimeGrid:
    """The same rule on the caller's wall clock."""
    if grid.timezone == stamps.zone or (grid.timezone and not grid.local):
        return grid
    offset = int(stamps.wall[-1] - stamps.instants[-1])
    origin = grid.origin if grid.local else (grid.origin - offset) % grid.every
    return grid.model_copy(update={"timezone": stamps.zone, "origin": origin})


def density(advances: Ints, among: Mask) -> float:
    pairs = np.count_nonzero(among)
    return float(np.count_nonzero((advances == 1) & among) / pairs) if pairs else 1.0


def match(grid: TimeGrid, stamps: Stamps) -> GridMatch:
    times = clock_of(grid, stamps)
    positions = grid.floor(times + grid.step // 2)
    errors = times - grid.times(positions)
    moved, advances = int(np.count_nonzero(errors)), positions[1:] - positions[:-1]
    misfits = errors[:0]
    if moved or np.count_nonzero(advances) < len(advances):
        off = np.abs(errors) > grid.step // 10
        misfits = np.flatnonzero(off | np.append(False, (advances == 0) & stamps.apart & ~off[:-1]))
    return GridMatch(grid, positions, moved, misfits, density(advances, stamps.apart))


def match_spacing(grid: TimeGrid, stamps: Stamps) -> GridMatch:
    """On the grid itself if the times allow it, else on one as widely spaced that starts elsewhere."""
    own = in_callers_zone(grid, stamps)
    # A month's end is within a tenth of a step of the next month's start, but names another month.
    months = _anchored(own, stamps) if grid.unit == "month" else ()
    best = _best(chain([grid if grid.timezone else own, own], (m for m in months if m.day in (1, MONTH_END))), stamps)
    return _best(chain([best.grid], _anchored(grid, stamps)), stamps) if len(best.misfits) else best


def infer(stamps: Stamps, hour_ending: bool, may_close: bool) -> GridMatch:
    """With `may_close`, days and hours that never have a reading are left out of the grid."""
    rules = (rule.model_copy(update={"hour_ending": hour_ending}) for rule in _rules(stamps, may_close))
    best = _best((grid for rule in rules for grid in _anchored(rule, stamps)), stamps, DENSE)
    step, wall = best.grid.step, stamps.wall
    has_gaps = best.density < 1 and len(best.misfits) <= most_strays(len(wall))
    if may_close and has_gaps and MINUTE <= step < DAY and not DAY % step:
        origin = _origins(wall, step)[0]
        if slots := open_slots(wall - origin, step):
            hours = {"unit": "opening_hours", "slots": slots, "origin": origin, "local": True}
            found = match(best.grid.model_copy(update=hours), stamps)
            return found if len(found.misfits) <= most_strays(len(wall)) else best
    return best


def _best(grids: Iterable[TimeGrid], stamps: Stamps, least_density: float = 0) -> GridMatch:
    """The fewest misfits, but for a calendar's few strays; then one that most times are exactly on; then the first."""

    def faults(each: GridMatch) -> tuple[bool, int, int]:
        rows, misfits = len(each.positions), len(each.misfits)
        strays = misfits if each.grid.weekdays and misfits <= most_strays(rows) else 0
        return each.density < least_density, misfits - strays, min(2 * (each.moved - strays), rows)

    fits = (match(grid, stamps) for grid in grids)
    best = next(fits)
    while any(faults(best)) and (other := next(fits, None)):
        best = min(best, other, key=faults)
    return best


def _anchored(rule: TimeGrid, stamps: Stamps) -> Iterator[TimeGrid]:
    """Grids with the rule's spacing that pass through the times."""
    fixed = rule.unit == "microsecond"
    # Steps of over an hour may follow the wall clock, or in a zone with clock changes may run on regardless.
    on_the_wall = rule.step > HOUR or not fixed
    for local in [True] * on_the_wall + [False] * (fixed and bool(stamps.zone or not on_the_wall)):
        zone = stamps.zone if local else rule.timezone or stamps.zone
        times = stamps.wall if local else stamps.instants
        for origin in _origins(times, DAY if rule.unit == "month" else rule.step):
            grid = rule.model_copy(update={"local": local, "timezone": zone, "origin": origin})
            if rule.unit != "month" or rule.days:
                yield grid
                continue
            months = months_of(times)
            for day in (MONTH_END, 1, _commonest((times - month_starts(months)) // DAY + 1)):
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


def _rules(stamps: Stamps, may_close: bool) -> Iterator[TimeGrid]:
    """Spacings worth trying, the likeliest first."""
    wall = stamps.wall
    elapsed, on_the_wall = np.diff(stamps.instants), np.diff(wall)
    # A day is a day long even when the clocks change in it.
    gaps = np.where((elapsed > 3 * HOUR) & (on_the_wall > 0), on_the_wall, elapsed)[stamps.apart]
    # Where many rows are absent, the step is among the shortest gaps and not the middle one.
    for typical in dict.fromkeys(np.quantile(gaps, [0.5, 0.15], method="lower").tolist()):
        step = int(np.quantile(gaps[np.abs(gaps - typical) <= typical // 4], 0.5, method="lower"))
        months = round(step / MONTH)
        if months and abs(step - months * MONTH) < 4 * DAY:
            yield TimeGrid(unit="month", every=months)
        daily = may_close and 0.8 * DAY <= step < 6.5 * DAY
        if daily and (weekdays := open_weekdays((wall - _origins(wall, DAY)[0] + DAY // 2) // DAY)):
            yield TimeGrid(unit="weekday", weekdays=weekdays)
        usual = int(_USUAL_STEPS[np.abs(_USUAL_STEPS - step).argmin()])
        near = [usual] if abs(usual - step) <= usual // 5 else []
        unit = next(unit for unit in (DAY, MINUTE, SECOND, 1) if unit <= step)
        yield from map(TimeGrid.fixed, dict.fromkeys([*near, round(step / unit) * unit, step]))
        if 9 * DAY < step < 18 * DAY:
            yield TimeGrid(unit="month", days=days_of_month(wall, round(MONTH / step)))


def _commonest(numbers: Ints) -> int:
    distinct, counts = np.unique(numbers, return_counts=True)
    return int(distinct[counts.argmax()])
