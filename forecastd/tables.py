"""Forecasts as long DataFrames, with the column names that Nixtla's libraries use."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from forecastd.sources import Source
from forecasting.arrays import Indices, Units
from forecasting.readings import Readings
from forecasting.readings.files.formats import column_name
from forecasting.readings.time.zones import find_zone

log = logging.getLogger("forecastd")


def forecast_table(
    source: Source,
    readings: Readings,
    series: Sequence[str],
    points: Units,
    quantiles: Mapping[float, Units],
    notes: Sequence[str],
) -> pd.DataFrame:
    """The steps that follow `readings`, from arrays that are `[steps, series]`."""
    columns = {name: values[None] for name, values in value_columns(points, quantiles).items()}
    table = long_table(source, readings, series, np.array([len(readings.values)]), columns).drop(columns="cutoff")
    table.attrs["notes"] = list(notes)
    for note in notes:
        # How a table was read is the same at every call. A note on the readings themselves needs a look.
        log.log(logging.INFO if note in readings.notes else logging.WARNING, note)
    return table


def value_columns(points: Units, quantiles: Mapping[float, Units], label: str | None = None) -> dict[str, Units]:
    """With a `label`, the names tell one model's columns from another's."""
    prefix = f"{label} " if label else ""
    return {label or "forecast": points} | {f"{prefix}q{level}": values for level, values in quantiles.items()}


def long_table(
    source: Source, readings: Readings, series: Sequence[str], origins: Indices, columns: Mapping[str, Units]
) -> pd.DataFrame:
    """A row for each series, origin and step, in that order. The columns are `[origins, steps, series]`."""
    steps = next(iter(columns.values())).shape[1]
    first = int(origins[0]) - 1
    times = _times(source, readings, first, int(origins[-1]) + steps)
    cutoffs = np.tile(origins.repeat(steps) - 1 - first, len(series))
    ahead = np.tile(np.arange(1, steps + 1), len(origins) * len(series))
    labels = {
        "unique_id": _labels(source, readings, series).repeat(len(origins) * steps),
        "ds": times.take(cutoffs + ahead),
        "cutoff": times.take(cutoffs),
    }
    if readings.steps_behind and readings.step_count:
        lags = readings.step_count.step * np.array([readings.steps_behind.get(name, 0) for name in series])
        labels |= {name: labels[name] - _whole(lags).repeat(len(origins) * steps) for name in ("ds", "cutoff")}
    return pd.DataFrame(labels | {name: values.transpose(2, 0, 1).ravel() for name, values in columns.items()})


def _times(source: Source, readings: Readings, start: int, stop: int) -> pd.Index:
    """Of those rows, in the source's own zone. Without times: its count of steps, or else the row numbers."""
    if readings.timeline is None:
        first, step = readings.step_count or (0, 1)
        return _whole(first + step * np.arange(start, stop))
    timeline = readings.timeline.span(start, stop)
    times = pd.DatetimeIndex(timeline.instants().view("M8[us]"))
    if timeline.zone is None:
        return times
    return times.tz_localize("UTC").tz_convert(_own_zone(source) or find_zone(timeline.zone))


def _whole(numbers: np.ndarray) -> pd.Index:
    return pd.Index(numbers if (numbers % 1).any() else numbers.astype(np.int64))


def _own_zone(source: Source) -> Any:
    if not isinstance(source, pd.DataFrame | pd.Series):
        return None
    levels = source.index.levels if isinstance(source.index, pd.MultiIndex) else [source.index]
    kinds = [*(level.dtype for level in levels), *(source.dtypes if isinstance(source, pd.DataFrame) else ())]
    return next((kind.tz for kind in kinds if isinstance(kind, pd.DatetimeTZDtype)), None)


def _labels(source: Source, readings: Readings, series: Sequence[str]) -> pd.Index:
    """The series as a DataFrame labelled them, so that shop 7 comes back as 7 and the tables can be joined."""
    labels: list[Any] = []
    if isinstance(source, pd.DataFrame):
        flat = source.index.to_frame(index=False) if "unique_id" in source.index.names else source
        ids = next((name for name in (readings.options.id_column, "unique_id", "item_id") if name in flat), None)
        labels = list(source.columns if ids is None else flat[ids].unique())
    by_name = {column_name(label).strip(): label for label in labels}
    return pd.Index([by_name.get(name, name) for name in series], tupleize_cols=False)
