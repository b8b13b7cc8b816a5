"""Puts timed readings on the rows of a grid. Files and requests both come through here."""

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Readings
from forecasting.readings.rows import Records, fill_rows
from forecasting.readings.time import matching
from forecasting.readings.time.calendars import most_strays
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.time.matching import GridMatch, Sample
from forecasting.readings.time.stamps import Moments, Stamps, resolve
from forecasting.readings.time.timeline import Timeline
from forecasting.readings.time.zones import Ints, is_fixed
from forecasting.readings.wording import Where, count, quote

# Daily readings also lie on an hourly grid. They are told from hourly ones with gaps by this share
# of readings that are one step apart.
_LEAST_DENSITY = 0.1


def place(
    records: Records, stamps: Stamps, zone: str | None, grid: TimeGrid | None, options: ReadOptions, max_cells: int
) -> Readings:
    """`zone` is the one the caller named, and `grid` is the model's."""
    # The offset that is sent is newer than a model's, but a model's named zone says more than either.
    home = grid.timezone if grid and (stamps.offsets is None or not is_fixed(grid.timezone or "")) else None
    zone = zone or stamps.zone or home
    notes: list[str] = []
    moments = resolve(stamps, zone, options.hour_ending, records.ids)
    records, order, apart = records.sorted_by(moments.instants, notes)
    if order is not None:
        stamps, moments = stamps.take(order), Moments(moments.instants[order], moments.wall[order], moments.zone)
    found = _match(Sample(moments, apart), grid, options, stamps.describe, notes)
    positions, instants = found.positions, moments.instants
    if len(found.misfits):
        rows = np.flatnonzero(~np.isin(instants, instants[found.misfits]))
        records, stamps, positions, instants = records.take(rows), stamps.take(rows), positions[rows], instants[rows]
    values, first = fill_rows(records, positions, instants, options, max_cells, stamps.describe, notes)
    if grid is None and stamps.offsets is not None and is_fixed(moments.zone or "") and np.ptp(stamps.offsets):
        notes.append(f"The UTC offset varies: times are at the newest, {moments.zone}, unless `timezone` is given.")
    timeline = Timeline(found.grid, first, len(values), moments.zone)
    return Readings(values, records.series, timeline, tuple(notes), options=options)


def _match(
    sample: Sample, model: TimeGrid | None, options: ReadOptions, describe: Where, notes: list[str]
) -> GridMatch:
    if (rule := _rule(model, options)) is None:
        if not sample.apart.any():
            raise InputError(f"Two different times are needed to tell the step; found {describe(0)}. Give `freq`.")
        found = matching.infer(sample, options.hour_ending, may_close=options.absent != "zero")
    elif options.aggregate:
        found = _bin(rule, sample)
    else:
        found = matching.match_spacing(rule, sample)

    rows, misfits, grid = len(found.positions), len(found.misfits), rule or found.grid
    closes, index = found.grid.weekdays or found.grid.slots, int(found.misfits[0]) if misfits else 0
    if misfits > (0 if options.aggregate else most_strays(rows) if closes else rows // 100):
        whose = "the model's" if model else "`freq`" if rule else "the likeliest step,"
        after = f", after {describe(index - 1)}," if index else ""
        # Combining rows would hide a slip, and would add a weekend's readings to Friday's.
        combine = f", or combine finer or irregular readings with {'' if rule else '`freq` and '}`aggregate`"
        raise InputError(
            f"Readings must be evenly spaced, but {describe(index)}{after} does not fit {whose} {grid.freq!r}. "
            f"Correct the time or remove its row{combine if options.aggregate or not closes else ''}."
        )
    if rule is None and found.density < matching.DENSE:
        advice = "Give `freq`, and `aggregate` too if a step can hold several"
        raise InputError(f"Readings must be evenly spaced, but few of these are {grid.freq!r} apart. {advice}.")
    if model and found.density < (1e-9 if options.freq else _LEAST_DENSITY):
        index = int((sample.apart & (np.diff(found.positions) > 1)).argmax())
        gap = f"{describe(index)} is followed by {describe(index + 1)}"
        raise InputError(f"The model needs readings at its step, {grid.freq!r}, but these are further apart: {gap}.")
    if misfits:
        notes.append(f"Left out {count(misfits, 'stray row')} not on {grid.freq!r}, first {describe(index)}.")
    if found.moved > misfits:
        notes.append(f"Moved {count(found.moved - misfits, 'time')} by at most a tenth of a step, onto the grid.")
    if rule is None and found.grid.slots:
        notes.append("Some hours of the week never have a reading, and are not forecast; `freq` keeps them.")
    return found


def _rule(model: TimeGrid | None, options: ReadOptions) -> TimeGrid | None:
    rule = model
    if options.freq and (model is None or options.insists_on("freq")):
        asked = TimeGrid.from_alias(options.freq)
        if model and (model.step, model.weekdays) != (asked.step, asked.weekdays):
            raise InputError(f"The model's step is {quote(model.freq)}, but `freq` is {quote(options.freq)}.")
        rule = model or asked
    return rule.model_copy(update={"hour_ending": True}) if rule and options.hour_ending > rule.hour_ending else rule


def _bin(rule: TimeGrid, sample: Sample) -> GridMatch:
    grid = rule if rule.timezone else matching.in_callers_zone(rule, sample.moments)
    found = matching.match(grid, sample)
    # Times that are all on the grid already name their rows, as a forecast's do when they are sent back.
    positions: Ints = grid.containing(matching.clock_of(grid, sample.moments)) if found.moved else found.positions
    density = matching.density(np.diff(positions), sample.apart & (np.diff(positions) != 0))
    return GridMatch(grid, positions, 0, found.misfits[:0], density)
