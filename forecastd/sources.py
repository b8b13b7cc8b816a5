"""Read a DataFrame or a file that a caller gave."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

import pandas as pd

from forecasting.errors import InputError
from forecasting.query import Query, make_query, split_future
from forecasting.readings import LIST_OPTIONS, Readings, ReadOptions, read_readings
from forecasting.spec import Spec
from forecasting.validation import validated

Source = pd.DataFrame | pd.Series | str | os.PathLike[str]


class TableKeywords(TypedDict, total=False):
    """What readings cannot say about themselves. docs/data.md explains each."""

    time_column: str | None
    columns: Sequence[str]
    missing_values: Sequence[str | float]
    timezone: str | None
    hour_ending: bool
    freq: str | None
    aggregate: Literal["mean", "sum", "last"] | None
    date_format: str | None
    id_column: str | None
    value_column: str | None
    decimal: Literal["point", "comma"] | None
    sheet: str | None
    encoding: str | None
    absent: Literal["zero", "missing"] | None
    across: Literal["times", "series"] | None
    row_year: Literal["start", "end"] | None
    categorical: Sequence[str]
    align: Literal["ends", "steps"] | None
    step_size: float | None


class ReadKeywords(TableKeywords, total=False):
    """With those that `train` has as parameters of its own."""

    known: Sequence[str]
    static: Sequence[str]


def read(
    source: Source,
    keywords: Mapping[str, Any],
    spec: Spec | None = None,
    known: Sequence[str] = (),
    static: Sequence[str] = (),
) -> Readings:
    """With `spec`, the source is read as that model's training data was."""
    keywords = {"known": known, "static": static, **keywords}
    lists = {name: as_names(keywords[name]) for name in LIST_OPTIONS if name in keywords}
    options = validated(ReadOptions, {**keywords, **lists})
    if isinstance(source, pd.Series):
        source = source.to_frame("y" if source.name is None else source.name)
    elif not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise InputError(f"readings must be a pandas DataFrame or the path of a file; found {type(source).__name__}")
    table = source if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    if spec is None:
        return read_readings(table, options)
    return read_readings(table, spec.reading_options(options), spec.grid)


def as_names(items: Any) -> tuple[str, ...]:
    """A list of names or numbers as text. One alone is a list of one."""
    if items is None:
        return ()
    return tuple(map(str, items if pd.api.types.is_list_like(items) else [items]))


def as_levels(quantiles: Any) -> list[float]:
    try:
        return list(dict.fromkeys(map(float, as_names(quantiles))))
    except ValueError:
        raise InputError(f"`quantiles` must be numbers, such as [0.1, 0.9]; found {quantiles!r:.60}") from None


def query_of(
    spec: Spec, source: Source, horizon: int | None, quantiles: Sequence[float], keywords: Mapping[str, Any]
) -> tuple[Readings, Query]:
    """The readings without any coming rows, and what to ask the model about them."""
    past, future = split_future(spec, read(source, keywords, spec), horizon)
    return past, make_query(spec, past, future, horizon, as_levels(quantiles))
