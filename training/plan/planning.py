"""From readings and a user's options to the spec of the model to be trained."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forecasting.architectures import NETWORKS
from forecasting.errors import InputError
from forecasting.horizons import default_horizon
from forecasting.models.known import find_holidays
from forecasting.models.wild import LONGEST_SPIKE
from forecasting.query import first_rows, measured_rows
from forecasting.readings import Readings
from forecasting.readings.wording import count, listing
from forecasting.spec import Scaling, Spec
from training.options import Bounds, TrainOptions
from training.plan import defaults
from training.plan.columns import earlier_series, in_order_of
from training.plan.compatibility import same_calendar
from training.plan.encodings import attributes, input_encodings
from training.plan.habits import habits_of, scaling_of
from training.plan.levelling import levelled
from training.plan.split import FEW_TEST_ROWS, Split, split_rows
from training.plan.wild_cells import without_wild_cells
from training.windows import Windows, first_origin

# In rows. A last row that is misdated by fewer holds a daily job up for no more nights than this.
LONG_SILENCE = 3
UNMEASURED = Scaling(mean=(), deviation=(), never_negative=())


class Plan(NamedTuple):
    spec: Spec
    readings: Readings
    """In training order, without wild readings, and with any notes that planning added."""
    split: Split
    to_learn: Readings | None = None
    """The same with lasting shifts taken out, once they have been measured."""

    def measured(self, learned: int, checked: int, screening: bool) -> Plan:
        """With the scaling of the first `learned` rows, and the habits of the first `checked`."""
        given = self.readings.values
        values = levelled(given, checked, self.spec) if screening else given
        spec = self.spec.model_copy(update={"scaling": scaling_of(values[:learned], given[:checked], self.spec)})
        spec = spec.model_copy(update={"habits": habits_of(values[:checked], spec) if screening else None})
        return self._replace(spec=spec, to_learn=replace(self.readings, values=values))

    def windows(self) -> Windows:
        return Windows(self.spec, self.to_learn or self.readings)


def plan_new(readings: Readings, options: TrainOptions, current: Spec | None) -> Plan:
    """`current` is the name's default, whose callers should not notice the change."""
    readings = usable_readings(readings, options, current)
    rows = len(readings.values)
    grid = None if readings.timeline is None else readings.timeline.grid
    horizon = options.horizon or default_horizon(rows, grid)
    window = options.window or defaults.default_window(options.model, rows, horizon, grid)
    if current and not set(current.series).isdisjoint(readings.series) and same_calendar(grid, current.grid):
        with suppress(InputError):
            kept = options.window or current.window, options.horizon or current.horizon
            split_rows(rows, *kept, options.split)
            window, horizon = kept
    split = split_rows(rows, window, horizon, options.split)
    _check_inputs(readings, options)

    holidays = None
    if options.holidays and readings.timeline is not None:
        holidays = find_holidays(options.holidays, readings.timeline.wall_clock())
    season = defaults.find_season(readings.values[: split.train.stop], window, grid)
    settings = defaults.default_settings(options.model, len(split.train), len(readings.series), window)
    calendar_cycles: tuple[str, ...] = ()
    if readings.timeline is not None and options.model in NETWORKS and options.calendar is not False:
        calendar_cycles = defaults.calendar_cycles(readings.timeline, options.calendar is True)
    targets = set(options.targets or readings.series) - set(options.known)
    spec = Spec(
        architecture=options.model,
        window=window,
        horizon=horizon,
        series=readings.series,
        targets=tuple(name for name in readings.series if name in targets),
        any_series=options.model != "var",
        earlier_series=earlier_series(readings.series, current) if options.model != "var" else (),
        known=tuple(name for name in readings.series if name in options.known),
        inputs=input_encodings(readings),
        static=attributes(readings),
        calendar=bool(calendar_cycles),
        calendar_cycles=calendar_cycles,
        holidays=holidays,
        grid=grid,
        season=season,
        read_options=readings.options,
        scaling=UNMEASURED,
        bounds=bounds_of(readings.series, options, current),
        bounds_for_all=bounds_for_all(options, current),
        settings=defaults.overridden(settings, options.set, options.model, window),
    )
    return completed(Plan(spec, readings, split), options)


def usable_readings(readings: Readings, options: TrainOptions, current: Spec | None) -> Readings:
    readings = without_coming_rows(readings, options.known)
    if current is not None:
        readings = in_order_of(current, readings, options.model != "var")
    return without_wild_cells(_without_stragglers(readings)) if options.screens else readings


def _without_stragglers(readings: Readings) -> Readings:
    """A few last rows after a long silence are misdated. A model that claimed them would block every later one."""
    measured = np.flatnonzero(~np.isnan(readings.values).all(1))
    gaps = np.diff(measured)
    longest_before = int(gaps[:-LONGEST_SPIKE].max(initial=0))
    if not longest_before or not (late := np.flatnonzero(gaps > max(2 * longest_before, LONG_SILENCE))).size:
        return readings
    note = f"The last {count(len(gaps) - int(late[0]), 'row')} came after {gaps[late[0]] - 1:,} empty ones: left out."
    return replace(first_rows(readings, int(measured[late[0]]) + 1), notes=(*readings.notes, note))


def without_coming_rows(readings: Readings, known: tuple[str, ...]) -> Readings:
    """The file that `predict` takes ends with coming values, which have no truth to train or test on."""
    end = measured_rows(readings.values, [name in known for name in readings.series]) if known else 0
    return first_rows(readings, end) if end else readings


def _check_inputs(readings: Readings, options: TrainOptions) -> None:
    _check_names("`known`", options.known, (*readings.inputs, *readings.series))
    _check_names("`targets`", options.targets, readings.series)
    if both := [name for name in options.known if name in options.targets]:
        raise InputError(f"a series is either known in advance or a target; found {listing(both)} in both")
    if set(options.known) >= set(readings.series):
        raise InputError("`known` must leave a series to forecast; found all of them in it")
    if (options.calendar or options.holidays) and readings.timeline is None:
        raise InputError("`calendar` and `holidays` need a time column; found none")
    if (options.calendar or options.holidays or options.known or options.static) and options.model not in NETWORKS:
        raise InputError(f"`calendar`, `holidays`, `known` and `static` need cgmf or dsanet; found {options.model}")


def _check_names(option: str, names: tuple[str, ...], series: tuple[str, ...]) -> None:
    if unknown := [name for name in names if name not in series]:
        raise InputError(f"{option} must name series of the file ({listing(series)}); found {listing(unknown)}")


def bounds_of(series: tuple[str, ...], options: TrainOptions, earlier: Spec | None) -> dict[str, Bounds]:
    named = {name: bounds for name, bounds in options.bounds.items() if name is not None}
    _check_names("`bounds`", tuple(named), series)
    if None in options.bounds:
        return dict.fromkeys(series, options.bounds[None]) | named
    if earlier is None:
        return named
    kept = {name: earlier.bounds.get(name, earlier.bounds_for_all) for name in series}
    return {name: bounds for name, bounds in kept.items() if bounds} | named


def bounds_for_all(options: TrainOptions, earlier: Spec | None) -> Bounds | None:
    return options.bounds.get(None, earlier.bounds_for_all if earlier else None)


def completed(plan: Plan, options: TrainOptions) -> Plan:
    """With its series measured, its rows checked, and notes on what may surprise."""
    plan = plan.measured(plan.split.train.stop, plan.split.validation.stop, options.screens)
    spec, readings, split, _ = plan
    measured = ~np.isnan(readings.values[:, spec.columns(spec.targets)])
    for part, rows in split._asdict().items():
        first = max(rows.start, first_origin(spec.window))
        if not measured[first : rows.stop].any():
            raise InputError(
                f"the {part} rows ({first + 1} to {rows.stop}) need a reading of a series to forecast; "
                "found none. Trim the file or change `split`"
            )
    flat = [name for name, deviation in zip(spec.series, spec.scaling.deviation, strict=True) if not deviation]
    notes = []
    if flat:
        notes.append(f"Absent or all but constant in the training rows, so scaled by each window: {listing(flat)}.")
    if spec.grid and spec.grid.seasons and spec.window < (cycle := spec.grid.seasons[0]):
        notes.append(f"The window is shorter than the cycle of {cycle} rows, so no model can repeat it; see `window`.")
    if len(split.test) < FEW_TEST_ROWS:
        notes.append(f"Too few test rows ({len(split.test)}) for the backtest or the intervals to be relied on.")
    return plan._replace(readings=replace(readings, notes=(*readings.notes, *notes)))
