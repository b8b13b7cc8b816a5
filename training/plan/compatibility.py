"""Whether a new version takes the requests that an old one takes."""

from forecasting.readings import TimeGrid
from forecasting.readings.time.zones import is_fixed
from forecasting.readings.wording import listing
from forecasting.spec import Spec


def same_calendar(one: TimeGrid | None, other: TimeGrid | None) -> bool:
    if one is None or other is None:
        return one is other
    # Readings with offsets and no named zone get the newest offset, which changes with the clocks.
    zones = ["offset" if grid.timezone and is_fixed(grid.timezone) else grid.timezone for grid in (one, other)]
    return _spacing(one) == _spacing(other) and one.hour_ending == other.hour_ending and zones[0] == zones[1]


def _spacing(grid: TimeGrid) -> tuple[object, ...]:
    return grid.unit, grid.every, grid.weekdays, grid.days, grid.slots


def breaking_changes(old: Spec, new: Spec) -> list[str]:
    changes = []
    if old.series not in (new.series, *new.earlier_series):
        changes.append(f"its series differ ({listing(sorted(set(old.series) ^ set(new.series))) or 'in order'})")
    elif old.targets != new.targets_among(old.series):
        changes.append("it forecasts other series")
    if old.any_series and not new.any_series:
        changes.append("it needs all of its series and a whole window")
    if new.window > old.window and not new.any_series:
        changes.append(f"its window is {new.window}, not {old.window}")
    if new.horizon < old.horizon:
        changes.append(f"its horizon is {new.horizon}, not {old.horizon}")
    if not same_calendar(old.grid, new.grid):
        changes.append("its frequency or time zone differs")
    if new.needs_times and not old.needs_times:
        changes.append("it needs timestamps")
    known = {*new.known, *new.inputs}
    if known != {*old.known, *old.inputs} or (known and new.horizon != old.horizon):
        changes.append("it needs other `future` values")
    if not new.static.keys() >= old.static.keys():
        changes.append("it takes other `static` values")
    before, now = old.read_options, new.read_options
    if forgotten := [code for code in before.missing_values if code not in now.missing_values]:
        changes.append(f"its `missing_values` lack {listing(forgotten)}")
    meanings = ("timezone", "hour_ending", "aggregate")
    return changes + [f"it differs in `{name}`" for name in meanings if getattr(before, name) != getattr(now, name)]
