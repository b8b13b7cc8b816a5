"""Puts timed readings on the rows of a grid. Files and requests both come through here."""

from collections.abc import Callable

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Readings
from forecasting.readings.rows import Records, fill_rows
from forecasting.readings.time import matching
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.time.matching import GridMatch, Sample
from forecasting.readings.time.stamps import Moments, Stamps, resolve
from forecasting.readings.time.timeline import Timeline
from forecasting.readings.time.zones import Ints, is_fixed
from forecasting.readings.wording import count, quote

# Daily readings also lie on an hourly grid. They are told from hourly ones with gaps by this share
# of readings that are one step apart.
_LEAST_DENSITY = 0.1


def place(
    records: Records, stamps: Stamps, zone: str | None, grid: TimeGrid | None, options: ReadOptions, max_cells: int
) -> Readings:
    """`zone` is the one the caller named, and `grid` is the model's."""
    zone = _zone(stamps, zone, grid)
    moments = resolve(stamps, zone, options.hour_ending, records.ids)
    notes: list[str] = []
    records, order, apart = records.sorted_by(moments.instants, notes)
    if order is not None:
        moments = Moments(moments.instants[order], moments.wall[order], moments.zone)

    def describe(index: int) -> str:
        return stamps.describe(index if order is None else int(order[index]))

    found = _match(Sample(moments, apart), grid, options, describe, notes)
    values, first = fill_rows(records, found.positions, moments.instants, options, max_cells, describe, notes)
    if grid is None and stamps.offsets is not None and is_fixed(moments.zone or "") and np.ptp(stamps.offsets):
        notes.append(
            f"The UTC offset varies, so times are given at the newest, {moments.zone}. "
            "With `timezone`, forecasts follow the clock changes."
        )
    timeline = Timeline(found.grid, first, len(values), moments.zone)
    return Readings(values, records.series, timeline, tuple(notes), options=options)


def _zone(stamps: Stamps, named: str | None, grid: TimeGrid | None) -> str | None:
    """The zone named, else the model's, else the offset sent."""
    home = grid.timezone if grid else None
    if home and is_fixed(home) and stamps.offsets is not None:
        home = None
    return named or stamps.zone or home


def _match(
    sample: Sample, model: TimeGrid | None, options: ReadOptions, describe: Callable[[int], str], notes: list[str]
) -> GridMatch:
    rule = _rule(model, options)
    if rule is None:
        if not sample.apart.any():
            raise InputError(
                f"Two different times are needed to tell the step, but the only one is {describe(0)}. "
                "Give the step with `freq`."
            )
        found = matching.infer(sample, options.hour_ending)
    elif options.aggregate:
        found = _bin(rule, sample)
    else:
        found = matching.match_spacing(rule, sample)

    if len(found.misfits):
        index = int(found.misfits[0])
        whose = "the model's" if model else "`freq`" if rule else "the likeliest step,"
        after = f", after {describe(index - 1)}," if index else ""
        raise InputError(
            f"Readings must be evenly spaced, but {describe(index)}{after} does not fit {whose} "
            f"{quote((rule or found.grid).freq)}. Correct the time, or combine finer or irregular readings "
            f"with {'' if model else '`freq` and '}`aggregate` (mean, sum or last)."
        )
    if model and found.density < (1e-9 if options.freq else _LEAST_DENSITY):
        index = int((sample.apart & (np.diff(found.positions) > 1)).argmax())
        raise InputError(
            f"The model needs readings at its step, {quote(model.freq)}, but these are further apart: "
            f"{describe(index)} is followed by {describe(index + 1)}."
        )
    if found.moved:
        notes.append(f"Moved {count(found.moved, 'time')} by at most a tenth of a step, onto the grid.")
    return found


def _rule(model: TimeGrid | None, options: ReadOptions) -> TimeGrid | None:
    rule = model
    if options.freq and (model is None or options.insists_on("freq")):
        asked = TimeGrid.from_alias(options.freq)
        if model and not model.same_spacing(asked):
            raise InputError(f"The model's step is {quote(model.freq)}, but `freq` is {quote(options.freq)}.")
        rule = model or asked
    if rule and options.hour_ending and not rule.hour_ending:
        return rule.model_copy(update={"hour_ending": True})
    return rule


def _bin(rule: TimeGrid, sample: Sample) -> GridMatch:
    grid = rule if rule.timezone else matching.in_callers_zone(rule, sample.moments)
    found = matching.match(grid, sample)
    # Times that are all on the grid already name their rows, as a forecast's do when they are sent back.
    positions: Ints = grid.containing(matching.clock_of(grid, sample.moments)) if found.moved else found.positions
    density = matching.density(np.diff(positions), sample.apart & (np.diff(positions) != 0))
    return GridMatch(grid, positions, 0, found.misfits[:0], density)
