"""From readings and a user's options to the spec of the model to be trained."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forecasting.architectures import NETWORKS
from forecasting.arrays import Units
from forecasting.errors import InputError
from forecasting.models.known import find_holidays
from forecasting.models.scaler import moments
from forecasting.query import first_rows, listed, match_series, measured_rows
from forecasting.readings import Readings
from forecasting.spec import Scaling, Spec
from model_store.manifest import Manifest
from training.options import Bounds, TrainOptions
from training.plan import defaults
from training.plan.outliers import outlier_notes
from training.plan.split import Split, split_rows
from training.plan.trained_until import rows_seen

FEW_TEST_ROWS = 10


class Plan(NamedTuple):
    spec: Spec
    readings: Readings
    """In training order, with any notes that planning added."""
    split: Split


def plan_new(readings: Readings, options: TrainOptions, current: Spec | None) -> Plan:
    """`current` is the name's default, whose callers should not notice the change."""
    readings = _without_coming_rows(readings, options.known)
    rows = len(readings.values)
    grid = None if readings.timeline is None else readings.timeline.grid
    horizon = options.horizon or defaults.default_horizon(rows, grid)
    window = options.window or defaults.default_window(rows, horizon, grid)
    if current is not None:
        readings = _in_order_of(current, readings)
        if (readings.series, grid) == (current.series, current.grid):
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
    settings = defaults.default_settings(options.model, len(split.train), len(readings.series), window, season)
    settings = defaults.overridden(settings, options.set, options.model, window)
    targets = set(options.targets or readings.series) - set(options.known)
    spec = Spec(
        architecture=options.model,
        window=window,
        horizon=horizon,
        series=readings.series,
        targets=tuple(name for name in readings.series if name in targets),
        known=tuple(name for name in readings.series if name in options.known),
        calendar=options.calendar,
        holidays=holidays,
        grid=grid,
        season=season,
        read_options=readings.options,
        scaling=_scaling(readings.values, split),
        bounds=_bounds(readings.series, options, current),
        settings=settings,
    )
    return _checked(Plan(spec, readings, split))


def plan_from(readings: Readings, options: TrainOptions, stored: Manifest, current: Spec | None) -> Plan:
    """Go on from a stored version. Its weights were learned on its scaling, so that is kept too."""
    parent = stored.spec
    fixed = {
        "`model`": (options.model, parent.architecture),
        "`window`": (options.window, parent.window),
        "`horizon`": (options.horizon, parent.horizon),
        "`calendar`": (options.calendar, parent.calendar),
        "`holidays`": (options.holidays, parent.holidays and parent.holidays.region),
        "`known`": (set(options.known), set(parent.known)),
        "`targets`": (set(options.targets), set(parent.targets)),
    }
    for option, (asked, kept) in fixed.items():
        if asked and asked != kept:
            raise InputError(f"`from_` keeps the stored {option}, which is {kept or 'off'}; found {asked}")
    if current is not None and current.series != parent.series and set(current.series) == set(parent.series):
        raise InputError(
            f"`from_` {stored.name} has its series in another order than {options.name}; use another `name`"
        )
    if (parent.grid is None) != (readings.timeline is None):
        raise InputError(f"`from_` needs a file {'with' if parent.grid else 'without'} times, as {stored.name} had")
    readings = replace(readings, values=match_series(parent, readings)[0], series=parent.series)
    readings = _without_coming_rows(readings, parent.known)
    rows = len(readings.values)
    split = split_rows(rows, parent.window, parent.horizon, options.split)
    split = split._replace(test=range(max(split.test.start, rows_seen(stored, readings)), rows))
    if not split.test:
        until = stored.trained_until.time or "the end of this file"
        raise InputError(f"`from_` needs rows after those that {stored.name} was trained on, up to {until}; found none")

    old, new = parent.scaling, _scaling(readings.values, split)
    learned = np.array(old.deviation) > 0
    scaling = Scaling(
        mean=np.where(learned, old.mean, new.mean).tolist(),
        deviation=np.where(learned, old.deviation, new.deviation).tolist(),
        never_negative=np.logical_and(old.never_negative, new.never_negative).tolist(),
    )
    changes = {
        "scaling": scaling,
        "read_options": readings.options,
        "bounds": _bounds(parent.series, options, parent),
        "settings": defaults.overridden(parent.settings, options.set, parent.architecture, parent.window),
    }
    spec = parent.model_copy(update=changes)
    return _checked(Plan(spec, readings, split))


def _without_coming_rows(readings: Readings, known: tuple[str, ...]) -> Readings:
    """The file that `predict` takes ends with coming values, which have no truth to train or test on."""
    end = measured_rows(readings.values, [name in known for name in readings.series]) if known else 0
    return first_rows(readings, end) if end else readings


def _in_order_of(current: Spec, readings: Readings) -> Readings:
    if not readings.named and len(readings.series) == len(current.series):
        return replace(readings, series=current.series)
    rank = {name: place for place, name in enumerate(current.series)}
    order = np.argsort([rank.get(name, len(rank)) for name in readings.series], kind="stable")
    series = tuple(readings.series[column] for column in order)
    if series == readings.series:
        return readings
    notes = (*readings.notes, "The series were put in the order of the current default.")
    return replace(readings, values=readings.values.take(order, axis=1), series=series, notes=notes)


def _check_inputs(readings: Readings, options: TrainOptions) -> None:
    for option, names in (("`known`", options.known), ("`targets`", options.targets)):
        _check_names(option, names, readings.series)
    if both := [name for name in options.known if name in options.targets]:
        raise InputError(f"a series is either known in advance or a target; found {listed(both)} in both")
    if set(options.known) == set(readings.series):
        raise InputError("`known` must leave a series to forecast; found all of them in it")
    if (options.calendar or options.holidays) and readings.timeline is None:
        raise InputError("`calendar` and `holidays` need a time column; found none")
    if (options.calendar or options.holidays or options.known) and options.model not in NETWORKS:
        raise InputError(f"`calendar`, `holidays` and `known` need cgmf or dsanet; found {options.model}")


def _check_names(option: str, names: tuple[str, ...], series: tuple[str, ...]) -> None:
    if unknown := [name for name in names if name not in series]:
        raise InputError(f"{option} must name series of the file ({listed(series)}); found {listed(unknown)}")


def _bounds(series: tuple[str, ...], options: TrainOptions, earlier: Spec | None) -> dict[str, Bounds]:
    named = {name: bounds for name, bounds in options.bounds.items() if name is not None}
    _check_names("`bounds`", tuple(named), series)
    if None in options.bounds:
        return dict.fromkeys(series, options.bounds[None]) | named
    return {name: earlier.bounds[name] for name in series if earlier and name in earlier.bounds} | named


def _scaling(values: Units, split: Split) -> Scaling:
    mean, deviation = moments(values[: split.train.stop], 0)
    return Scaling(
        mean=mean[0].tolist(),
        deviation=deviation[0].tolist(),
        never_negative=(~(values[: split.validation.stop] < 0).any(0)).tolist(),
    )


def _checked(plan: Plan) -> Plan:
    spec, readings, split = plan
    measured = ~np.isnan(readings.values[:, spec.columns(spec.targets)])
    for part, rows in split._asdict().items():
        first = max(rows.start, spec.window)
        if not measured[first : rows.stop].any():
            raise InputError(
                f"the {part} rows ({first + 1} to {rows.stop}) need a reading of a series to forecast; "
                "found none. Trim the file or change `split`"
            )
    flat = [name for name, deviation in zip(spec.series, spec.scaling.deviation, strict=True) if not deviation]
    notes = outlier_notes(readings)
    if flat:
        notes.append(f"Constant or absent in the training rows, so scaled by each window instead: {listed(flat)}.")
    if spec.grid and spec.grid.seasons and spec.window < (cycle := spec.grid.seasons[0]):
        notes.append(f"The window is shorter than the cycle of {cycle} rows, so no model can repeat it; see `window`.")
    if len(split.test) < FEW_TEST_ROWS:
        notes.append(f"Too few test rows ({len(split.test)}) for the backtest or the intervals to be relied on.")
    return plan._replace(readings=replace(readings, notes=(*readings.notes, *notes)))
