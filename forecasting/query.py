"""Check what a caller sent against what a model needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from forecasting.arrays import Clock, Units
from forecasting.errors import InputError
from forecasting.matching import matched, notes_on_new
from forecasting.models.intervals import check_levels
from forecasting.pretrained.adapting import adapted, with_series
from forecasting.readings import Input, Readings, Timeline
from forecasting.readings.wording import count, listing
from forecasting.series_inputs import attributes_for, inputs_for, refuse_codes
from forecasting.spec import Spec

Future = Mapping[str, Sequence[float | None]]


@dataclass(frozen=True, slots=True)
class Query:
    """A checked question to a model."""

    window: Units
    """`[rows, series]`, with no more rows than the model reads."""
    series: tuple[str, ...]
    """The names of its columns."""
    targets: tuple[str, ...]
    """The series to forecast, in the caller's order."""
    timeline: Timeline | None
    """Times of the window's rows."""
    horizon: int
    season: int
    levels: tuple[float, ...]
    notes: tuple[str, ...]
    known: Units | None = None
    """`[rows + steps, known series]`, for a model that has any."""
    clock: Clock | None = None
    """The wall-clock times of those rows, for a model that reads the calendar."""
    inputs: Mapping[str, Input] = field(default_factory=dict)
    """`[rows + steps, series]` each."""
    static: Mapping[str, Input] = field(default_factory=dict)


def make_query(
    spec: Spec,
    readings: Readings,
    future: Future | None = None,
    horizon: int | None = None,
    levels: Sequence[float] = (),
) -> Query:
    if spec.is_pretrained:
        spec, readings = adapted(spec, readings, future or {}, horizon)
    readings, order = matched(spec, readings)
    total = len(readings.values)
    if total < (fewest := 1 if spec.any_series else spec.window):
        raise InputError(f"the window must have at least {count(fewest, 'row')}; found {total}")
    horizon = spec.horizon if horizon is None else horizon
    if horizon not in range(1, spec.horizon + 1):
        raise InputError(f"horizon must be from 1 to {spec.horizon} for this model; found {horizon!r}")
    check_levels(levels)
    if not (targets := spec.targets_among(order)):
        raise InputError(f"the window must hold a series to forecast, such as {listing(spec.targets)}; found none")

    rows = min(total, spec.window)
    window = readings.values[-rows:]
    timeline = None if readings.timeline is None else readings.timeline.span(total - rows, total)
    notes = [*readings.notes, *notes_on_new(spec, readings.series)]
    if rows < (best := spec.unblended.window):
        notes.append(f"The window has {count(rows, 'row')}. The model does best with {best}.")
    known = clock = None
    if spec.known or spec.needs_times or future:
        _check_known_inputs(spec, timeline, future or {}, horizon)
        if spec.known and future:
            known = _known_series(spec, window, readings.series, future, horizon)
    if spec.reads_times and timeline is not None:
        clock = timeline.span(0, rows + spec.horizon).wall_clock()
    inputs = inputs_for(spec, readings, rows, horizon, notes)
    static = attributes_for(spec, readings, notes)
    asked = int(horizon), spec.season, tuple(levels), tuple(notes)
    return Query(window, readings.series, targets, timeline, *asked, known, clock, inputs, static)


def split_future(spec: Spec, readings: Readings, horizon: int | None) -> tuple[Readings, Future | None]:
    """A file gives coming values as last rows in which only the known columns are filled."""
    if spec.is_pretrained:
        # Its horizon is as long as the coming rows, unless it is given.
        spec, horizon = with_series(spec, readings), horizon or 1
    if not spec.known and not spec.inputs:
        return readings, None
    if lacking_inputs := [name for name in spec.inputs if name not in readings.inputs]:
        raise InputError(f"the model needs a long table with the columns {listing(lacking_inputs)}")
    ordered = matched(spec, readings)[0]
    values, is_known = ordered.values, [name in spec.known for name in ordered.series]
    end = measured_rows(values, is_known)
    if (lacking := min(horizon or spec.horizon, spec.horizon) - (len(values) - end)) > 0:
        raise InputError(
            f"the model needs the coming values of {listing([*spec.known, *spec.inputs])}: add {lacking} rows to the "
            f"end of {'each series, with the reading' if spec.inputs else 'the file, with the other series'} left empty"
        )
    future = dict(zip(spec.known, values[end:, is_known].T.tolist(), strict=True))
    return first_rows(readings, end), future


def measured_rows(values: Units, is_known: list[bool]) -> int:
    """How many rows there are up to the last reading of a series that is not known in advance."""
    measured = np.flatnonzero(~np.isnan(values[:, ~np.array(is_known)]).all(1))
    return int(measured[-1]) + 1 if len(measured) else 0


def first_rows(readings: Readings, end: int) -> Readings:
    """The inputs stay whole: their later rows are the coming ones."""
    timeline = None if readings.timeline is None else readings.timeline.span(0, end)
    return replace(readings, values=readings.values[:end], timeline=timeline)


def _check_known_inputs(spec: Spec, timeline: Timeline | None, future: Future, horizon: int) -> None:
    faults = []
    if spec.needs_times and timeline is None:
        faults.append("this model reads the calendar: add `timestamps` or `end` (in a file, a time column)")
    if lacking := [name for name in spec.known if name not in future]:
        faults.append(f"add `future` with the next {horizon} values of {listing(lacking)}")
    if unknown := [name for name in future if name not in spec.known]:
        faults.append(f"`future` takes {listing(spec.known) or 'nothing for this model'}; found {listing(unknown)}")
    if faults:
        raise InputError("; ".join(faults))


def _known_series(spec: Spec, window: Units, series: tuple[str, ...], future: Future, horizon: int) -> Units:
    rows = len(window)
    columns = np.full((rows + spec.horizon, len(spec.known)), np.nan)
    for column, name in enumerate(spec.known):
        coming = np.array(future[name][:horizon], float)
        if len(coming) < horizon:
            raise InputError(f"`future` must have the next {horizon} values of {name!r}; found {len(coming)}")
        if spec.habits:
            lowest, highest = spec.habits.lowest[spec.places[name]], spec.habits.highest[spec.places[name]]
            refuse_codes(name, coming, max(-lowest, highest))
        columns[: rows + horizon, column] = np.concatenate([window[:, series.index(name)], coming])
    return columns
