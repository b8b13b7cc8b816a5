"""Gives each column of a table its part: the times, a series, or set aside."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.formats import open_table
from forecasting.readings.files.numbers import Numbers, read_numbers
from forecasting.readings.files.table import Table, Times, choose
from forecasting.readings.files.times import read_times
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Floats, Readings, check_size
from forecasting.readings.rows import Records, fill_rows
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.time.placing import place
from forecasting.readings.time.zones import Ints
from forecasting.readings.wording import listing, quote
from forecasting.readings.writer import unescape

_LONG_TABLES = (("unique_id", "y"), ("item_id", "target"))
_INDEX_NAME = re.compile(r"|unnamed: 0(\.\d)?|index|level_0", re.I)
_COUNTER_NAME = re.compile(r"id|idx|no\.?|nr\.?|#|row|rownames|row[ _]?(id|number)|\.\.\.1", re.I)


def read_file(
    source: Path | bytes | pd.DataFrame, options: ReadOptions, grid: TimeGrid | None, max_cells: int
) -> Readings:
    table = open_table(source, options, max_cells)
    if not len(table.lines):
        raise InputError("The file must have rows of readings, but it has none.")
    id_columns, value_columns = _long_columns(table, options)
    if id_columns:
        ids, names = _series_of_rows(table, id_columns, options)
    times = read_times(table, options, id_columns + value_columns, long=bool(id_columns))
    rest = sorted(set(range(len(table.names))) - {*times.columns, *id_columns})
    if id_columns:
        values, numbers = _long_values(table, value_columns, rest, options)
        records = _long_records(Records(values, names, ids), times)
    else:
        records, numbers = _wide(table, rest, options, keep_empty=options.follows_training or bool(grid))
    check_size(len(records.values), records.values.shape[1], max_cells)

    settled = {"date_format": options.date_format or times.order, "decimal": numbers.decimal or options.decimal}
    # A column that was left out of training must not turn up later as an unknown series.
    narrowed = not id_columns and table.named and len(records.series) < len(rest)
    options = options.model_copy(update=settled | {"columns": options.columns or records.series * narrowed})
    table.columns.clear()
    if times.stamps:
        readings = place(records, times.stamps, options.timezone, grid, options, max_cells)
    else:
        readings = _untimed(records, times, table, options, max_cells)
    named = table.named or bool(id_columns)
    return replace(readings, notes=(*table.notes, *readings.notes), named=named, options=options)


def _untimed(records: Records, times: Times, table: Table, options: ReadOptions, max_cells: int) -> Readings:
    for option in ("freq", "aggregate", "timezone", "hour_ending", "date_format"):
        if options.insists_on(option):
            raise InputError(f"`{option}` needs times, but no column holds dates. Name one with `time_column`.")
    if times.steps is None:
        return Readings(records.values, records.series, None)
    notes: list[str] = []
    records, order, _ = records.sorted_by(times.steps, notes)
    steps, lines = (times.steps, table.lines) if order is None else (times.steps[order], table.lines[order])
    values, _ = fill_rows(records, steps, steps, options, max_cells, lambda i: f"row {lines[i]}", notes)
    return Readings(values, records.series, None, tuple(notes), step_count=times.step_count)


def _long_columns(table: Table, options: ReadOptions) -> tuple[list[int], list[int]]:
    ids, values = table.chosen(options, "id_column"), table.chosen(options, "value_column")
    names = [name.lower().replace(" ", "_") for name in table.names]
    for id_name, value_name in _LONG_TABLES:
        if not ids and id_name in names and (values or value_name in names):
            ids = [names.index(id_name)]
        if ids and not values and value_name in names:
            values = [names.index(value_name)]
    if not ids and options.insists_on("value_column"):
        raise InputError("`value_column` is for long tables, and needs `id_column` to name the series.")
    return ids, values if ids else []


def _wide(table: Table, rest: list[int], options: ReadOptions, keep_empty: bool) -> tuple[Records, Numbers]:
    chosen = table.chosen(options, "columns")
    others = set(chosen) - set(rest)
    chosen = [column for column in chosen if column not in others]
    columns = chosen or rest
    numbers = read_numbers(table, columns, options, all_numeric=bool(chosen))
    kept = list(range(len(columns))) if chosen else _series_among(table, columns, numbers, keep_empty)
    if not kept:
        raise InputError(
            f"The file must have a column of numbers besides the times, but none of "
            f"{listing(table.all_names())} is one."
        )
    series = tuple(table.name(columns[index]) for index in kept)
    in_file = Counter(table.names if chosen else series)
    if repeated := [name for name in dict.fromkeys(series) if in_file[name] > 1]:
        raise InputError(f"Each series needs its own name, but the header repeats {listing(repeated)}.")
    values = numbers.values if len(kept) == len(columns) else numbers.values.take(kept, axis=1)
    return Records(values, series), numbers


def _series_among(table: Table, columns: list[int], numbers: Numbers, keep_empty: bool) -> list[int]:
    """The places of the columns that hold readings. The others are named in the notes."""
    blank = np.asarray(np.isnan(numbers.values).all(axis=0))
    kept, text = [], set(numbers.text)
    aside: dict[str, list[str]] = {"text": [], "no readings": [], "row numbers": []}
    for index, column in enumerate(columns):
        name = table.names[column]
        if column in text:
            aside["text"].append(table.name(column))
        elif blank[index] and not (keep_empty and (name or (not table.named and column < columns[-1]))):
            aside["no readings"] += [name] if name else []
        elif table.named and _is_index(name, numbers.values[:, index]):
            aside["row numbers"].append(table.name(column))
        else:
            kept.append(index)
    table.notes += [f"Set aside columns with {why}: {listing(names)}." for why, names in aside.items() if names]
    return kept


def _is_index(name: str, values: Floats) -> bool:
    if _INDEX_NAME.fullmatch(name):
        whole = bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)
        if name.lower() != "index":
            return whole
    elif not _COUNTER_NAME.fullmatch(name):
        return False
    return bool((np.diff(np.sort(values)) == 1).all())


def _series_of_rows(table: Table, id_columns: list[int], options: ReadOptions) -> tuple[Ints, tuple[str, ...]]:
    """Keeps the rows of the series that are wanted, and says to which of them each belongs."""
    labels = pc.binary_join_element_wise(*map(table.text, id_columns), "/").fill_null("")
    if (row := pc.index(labels, "").as_py()) >= 0:
        raise InputError(f"Each row must name its series, but {table.where(row, id_columns[0])} is empty.")
    written = labels.unique()
    if chosen := choose(options.columns, list(map(unescape, written.to_pylist())), options, "columns"):
        written = written.take(chosen)
    ids = pc.index_in(labels, written).fill_null(-1).to_numpy().astype(np.int64)
    table.keep(ids >= 0)
    table.notes.append(f"Read a long table, with a series for each {quote(table.name(id_columns[0]))}.")
    return ids[ids >= 0], tuple(map(unescape, written.to_pylist()))


def _long_values(table: Table, chosen: list[int], rest: list[int], options: ReadOptions) -> tuple[Floats, Numbers]:
    columns = chosen or rest
    numbers = read_numbers(table, columns, options, all_numeric=bool(chosen))
    kept = list(range(len(chosen))) or _series_among(table, columns, numbers, keep_empty=False)
    if len(kept) != 1:
        found = listing([table.name(columns[index]) for index in kept]) or "none"
        raise InputError(f"A long table needs one column of readings, but has {found}. Give `value_column`.")
    if unused := [table.name(column) for column in rest if column not in columns]:
        table.notes.append(f"Set aside the other columns of the long table: {listing(unused)}.")
    return numbers.values[:, kept], numbers


def _long_records(records: Records, times: Times) -> Records:
    """Series keep the order of the file, unless its rows are shuffled: then they are sorted by name."""
    keys = times.stamps.wall if times.stamps else times.steps
    if keys is None or records.ids is None:
        raise InputError("A long table needs a column of times, but none was found. Give `time_column`.")
    by_series = records.ids.argsort(kind="stable")
    goes_back = (np.diff(keys[by_series]) < 0) & (np.diff(records.ids[by_series]) == 0)
    if goes_back.sum() < 0.1 * len(keys):
        return records
    ranks = np.argsort(records.series).argsort()
    return Records(records.values, tuple(sorted(records.series)), ranks[records.ids])
