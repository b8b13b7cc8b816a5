"""Puts timed readings on the rows of a grid. Files and requests both come through here."""

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Readings
from forecasting.readings.rows import Records, fill_rows
from forecasting.readings.time import matching
from forecasting.readings.time.calendars import most_strays
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.time.matching import GridMatch
from forecasting.readings.time.stamps import Stamps, StepCount, resolve
from forecasting.readings.time.timeline import Timeline
from forecasting.readings.time.zones import Ints, is_fixed
from forecasting.readings.wording import count, quote

# Daily readings also lie on an hourly grid. They are told from hourly ones with gaps by this share
# of readings that are one step apart.
_LEAST_DENSITY = 0.1


def place(records: Records, zone: str | None, grid: TimeGrid | None, options: ReadOptions, max_cells: int) -> Readings:
    """`zone` is the one the caller named, and `grid` is the model's."""
    sent = records.stamps
    # The offset that is sent is newer than a model's, but a model's named zone says more than either.
    home = grid.timezone if grid and (sent.offsets is None or not is_fixed(grid.timezone or "")) else None
    notes: list[str] = []
    records = records._replace(stamps=resolve(sent, zone or sent.zone or home, options.hour_ending)).in_order(notes)
    found = _match(stamps := records.stamps, grid, options, notes)
    positions = found.positions
    if len(found.misfits):
        rows = np.flatnonzero(~np.isin(stamps.instants, stamps.instants[found.misfits]))
        records, positions = records.take(rows), positions[rows]
    values, inputs, first = fill_rows(records, positions, options, max_cells, notes)
    if grid is None and sent.offsets is not None and is_fixed(stamps.zone or "") and np.ptp(sent.offsets):
        notes.append(f"The UTC offset varies: times are at the newest, {stamps.zone}, unless `timezone` is given.")
    timeline = Timeline(found.grid, first, len(values), stamps.zone)
    return Readings(values, records.series, timeline, tuple(notes), options=options, inputs=inputs)


def place_counted(records: Records, counted: StepCount, options: ReadOptions, max_cells: int) -> Readings:
    """For rows that have steps and no times."""
    notes: list[str] = []
    records, behind = records.in_order(notes), {}
    steps, ids = records.stamps.wall, records.stamps.ids
    if ids is not None:
        starts = np.searchsorted(ids, range(len(records.series)))
        align = options.align or _alignment(steps[starts], np.maximum.reduceat(steps, starts), options)
        options = options.model_copy(update={"align": align})
        if align == "ends":
            # A series without readings has only coming rows.
            ends = np.maximum.reduceat(np.where(np.isnan(records.values[:, 0]), steps[starts][ids] - 1, steps), starts)
            shifts = ends.max() - ends
            steps, behind = steps + shifts[ids], dict(zip(records.series, shifts.tolist(), strict=True))
            notes.append("Lined the series up by their last readings; if they share one clock, give `align=steps`.")
    values, inputs, first = fill_rows(records, steps, options, max_cells, notes)
    counted = StepCount(counted.first + first * counted.step, counted.step)
    return Readings(values, records.series, None, tuple(notes), True, options, counted, behind, inputs)


def _alignment(firsts: Ints, lasts: Ints, options: ReadOptions) -> str | None:
    """Series that start together and mostly end apart count their own steps. If they end together, nothing tells."""
    own_counts = not np.ptp(firsts) and np.mean(lasts == lasts.max()) <= 0.5 and options.absent != "zero"
    return "ends" if own_counts else "steps" if np.ptp(lasts) else None


def _match(stamps: Stamps, model: TimeGrid | None, options: ReadOptions, notes: list[str]) -> GridMatch:
    describe = stamps.describe
    if (rule := _rule(model, options)) is None:
        if not stamps.apart.any():
            raise InputError(f"Two different times are needed to tell the step; found {describe(0)}. Give `freq`.")
        found = matching.infer(stamps, options.hour_ending, may_close=options.absent != "zero")
    elif options.aggregate:
        found = _bin(rule, stamps)
    else:
        found = matching.match_spacing(rule, stamps)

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
        index = int((stamps.apart & (np.diff(found.positions) > 1)).argmax())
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


def _bin(rule: TimeGrid, stamps: Stamps) -> GridMatch:
    grid = rule if rule.timezone else matching.in_callers_zone(rule, stamps)
    found = matching.match(grid, stamps)
    # Times that are all on the grid already name their rows, as a forecast's do when they are sent back.
    positions: Ints = grid.containing(matching.clock_of(grid, stamps)) if found.moved else found.positions
    density = matching.density(np.diff(positions), stamps.apart & (np.diff(positions) != 0))
    return GridMatch(grid, positions, 0, found.misfits[:0], density)
