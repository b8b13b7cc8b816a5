"""Match what a caller sent to what a model needs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np

from forecasting.arrays import Clock, Units
from forecasting.errors import InputError
from forecasting.models.intervals import check_levels
from forecasting.models.wild import looks_like_a_code
from forecasting.readings import Readings, Timeline
from forecasting.spec import Spec

Future = Mapping[str, Sequence[float]]


@dataclass(frozen=True, slots=True)
class Query:
    """A checked question to a model."""

    window: Units
    """`[window, series]`, in training order."""
    known: Units | None
    """`[window + horizon, known series]`, for a model that has any."""
    clock: Clock | None
    """The wall-clock times of those rows, for a model that reads the calendar."""
    order: tuple[str, ...]
    """The series in the caller's order."""
    timeline: Timeline | None
    """Times of the window's rows."""
    horizon: int
    levels: tuple[float, ...]
    notes: tuple[str, ...]


def make_query(
    spec: Spec,
    readings: Readings,
    future: Future | None = None,
    horizon: int | None = None,
    levels: Sequence[float] = (),
) -> Query:
    values, order = match_series(spec, readings)
    rows = len(values)
    if rows < spec.window:
        raise InputError(f"the window must have at least {spec.window} rows; found {rows}")
    horizon = spec.horizon if horizon is None else horizon
    if horizon not in range(1, spec.horizon + 1):
        raise InputError(f"horizon must be from 1 to {spec.horizon} for this model; found {horizon!r}")
    check_levels(levels)
    window = values[-spec.window :]
    timeline = None if readings.timeline is None else readings.timeline.span(rows - spec.window, rows)
    known = clock = None
    if spec.known or spec.needs_times or future:
        _check_known_inputs(spec, timeline, future or {}, horizon)
        if spec.known and future:
            known = _known_series(spec, window, future, horizon)
        if spec.needs_times and timeline is not None:
            clock = timeline.span(0, spec.window + spec.horizon).wall_clock()
    return Query(window, known, clock, order, timeline, int(horizon), tuple(levels), readings.notes)


def split_future(spec: Spec, readings: Readings, horizon: int | None) -> tuple[Readings, Future | None]:
    """A file gives coming values as last rows in which only the known columns are filled."""
    if not spec.known:
        return readings, None
    values, _ = match_series(spec, readings)
    end = measured_rows(values, [name in spec.known for name in spec.series])
    if (lacking := min(horizon or spec.horizon, spec.horizon) - (len(values) - end)) > 0:
        raise InputError(
            f"the model needs the coming values of {listed(spec.known)}: add {lacking} rows to the end "
            "of the file, with the other series left empty"
        )
    future = dict(zip(spec.known, values[end:, spec.columns(spec.known)].T.tolist(), strict=True))
    return first_rows(readings, end), future


def measured_rows(values: Units, is_known: list[bool]) -> int:
    """How many rows there are up to the last reading of a series that is not known in advance."""
    measured = np.flatnonzero(~np.isnan(values[:, ~np.array(is_known)]).all(1))
    return int(measured[-1]) + 1 if len(measured) else 0


def first_rows(readings: Readings, end: int) -> Readings:
    timeline = None if readings.timeline is None else readings.timeline.span(0, end)
    return replace(readings, values=readings.values[:end], timeline=timeline)


def without_series(readings: Readings, unwanted: set[str]) -> Readings:
    if not unwanted or not readings.named:
        return readings
    kept = [column for column, name in enumerate(readings.series) if name not in unwanted]
    series = tuple(readings.series[column] for column in kept)
    return replace(readings, values=readings.values.take(kept, axis=1), series=series)


def match_series(spec: Spec, readings: Readings) -> tuple[Units, tuple[str, ...]]:
    """The readings in training order, and the names of their columns as they came.

    Callers of an earlier version go on working: a series that has been added since may be left out, and is all gaps.
    """
    found = readings.series if readings.named else names_by_position(spec, readings.values)
    if found == spec.series:
        return readings.values, spec.series
    wanted = set(spec.series)
    if not wanted.issuperset(found):
        # The same letters may be spelt in two ways in Unicode, as macOS does with accents.
        spellings = {normalize("NFC", name): name for name in spec.series}
        found = tuple(name if name in wanted else spellings.get(normalize("NFC", name), name) for name in found)
    place = {name: column for column, name in enumerate(found)}
    absent = wanted - place.keys()
    lacking = absent.difference(spec.added)
    if len(place) != len(found) or not place.keys() <= wanted or lacking:
        faults = {
            "missing": [name for name in spec.series if name in lacking],
            "unknown": [name for name in place if name not in wanted],
            "repeated": [name for name, count in Counter(found).items() if count > 1],
        }
        details = "; ".join(f"{fault}: {listed(names)}" for fault, names in faults.items() if names)
        raise InputError(f"the model needs each of its {len(wanted)} series once; {details}")
    values = readings.values.take([place.get(name, 0) for name in spec.series], axis=1)
    if absent:
        values[:, spec.columns(tuple(absent))] = np.nan
    return values, found


def names_by_position(spec: Spec, values: Units) -> tuple[str, ...]:
    """The series of columns that have no names. Those that were added since an earlier version come last."""
    if values.shape[1] not in (len(spec.series), *spec.earlier_widths):
        raise InputError(
            f"each row must have {len(spec.series)} values ({listed(spec.series)}); found {values.shape[1]}"
        )
    return spec.series[: values.shape[1]]


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names for a message, kept short so that it never echoes a whole request."""
    names = list(names)
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def _check_known_inputs(spec: Spec, timeline: Timeline | None, future: Future, horizon: int) -> None:
    faults = []
    if spec.needs_times and timeline is None:
        faults.append("this model reads the calendar: add `timestamps` or `end` (in a file, a time column)")
    if lacking := [name for name in spec.known if name not in future]:
        faults.append(f"add `future` with the next {horizon} values of {listed(lacking)}")
    if unknown := [name for name in future if name not in spec.known]:
        faults.append(f"`future` takes {listed(spec.known) or 'nothing for this model'}; found {listed(unknown)}")
    if faults:
        raise InputError("; ".join(faults))


def _known_series(spec: Spec, window: Units, future: Future, horizon: int) -> Units:
    columns = np.full((spec.window + spec.horizon, len(spec.known)), np.nan)
    columns[: spec.window] = window[:, spec.columns(spec.known)]
    for column, name in enumerate(spec.known):
        coming = np.array(future[name][:horizon], float)
        if (count := np.isfinite(coming).sum()) < horizon:
            raise InputError(f"`future` must have the next {horizon} values of {name!r}; found {count}")
        if spec.habits:
            [place] = spec.columns((name,))
            lowest, highest = spec.habits.lowest[place], spec.habits.highest[place]
            if len(codes := coming[looks_like_a_code(coming) & (np.abs(coming) > 2 * max(-lowest, highest))]):
                raise InputError(
                    f"the coming values of {name!r} hold {codes[0]:g}, which looks like a code for missing"
                )
        columns[spec.window : spec.window + horizon, column] = coming
    return columns
