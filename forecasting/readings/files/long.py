"""Long tables, in which each row holds one reading and names its series."""

import re
from collections import Counter
from dataclasses import replace
from itertools import combinations
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.inputs import input_columns, read_attribute, read_input
from forecasting.readings.files.numbers import read_numbers
from forecasting.readings.files.table import Table, choose
from forecasting.readings.files.times import read_times
from forecasting.readings.files.wide import readings_among
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Input
from forecasting.readings.rows import Records
from forecasting.readings.time.zones import Ints
from forecasting.readings.wording import listing, quote
from forecasting.readings.writer import unescape

_USUAL_NAMES = (("unique_id", "y"), ("item_id", "target"))


def read_long(table: Table, options: ReadOptions) -> tuple[Records, dict[str, Input]] | None:
    """The rows, and the static attributes of their series. None for a wide table."""
    id_columns, value_columns = table.long_columns or _long_columns(table, options)
    if not id_columns:
        return None
    ids, names = _series_of_rows(table, id_columns, options)
    known, static = input_columns(table, names, value_columns, options)
    table.inputs = known + static
    stamps = read_times(table, options, id_columns + value_columns + table.inputs)
    if not table.time_columns:
        table.notes.append("There are no times: took each series in the file's order, and their last rows as one step.")
        from_end = np.array(pd.Series(ids).groupby(ids).cumcount(ascending=False), np.int64)
        stamps = replace(stamps, wall=from_end.max() - from_end)
    elif (pd.Series(stamps.instants).groupby(ids).diff() < 0).mean() >= 0.1:
        # Shuffled rows give the series no order of their own.
        ids, names = np.argsort(names).argsort()[ids], tuple(sorted(names))

    rest = table.others(table.time_columns + id_columns + table.inputs)
    if not value_columns:
        value_columns = rest = readings_among(table, rest, options, keep_empty=False)[0]
    if len(value_columns) > 1:
        found = listing([table.name(column) for column in value_columns])
        raise InputError(f"A long table needs one column of readings, but has {found}. Give `value_column`.")
    if unused := [table.names[column] for column in rest if column not in value_columns and table.names[column]]:
        table.notes.append(f"Set aside the other columns of the long table: {listing(unused)}.")
    values = read_numbers(table, value_columns, options)
    inputs = {table.name(column): read_input(table, column, options) for column in known}
    values = np.column_stack([values, *(each.values for each in inputs.values())])
    records = Records(values, names, replace(stamps, ids=ids), {name: each.categories for name, each in inputs.items()})
    return records, {table.name(column): read_attribute(table, column, ids, options) for column in static}


def _long_columns(table: Table, options: ReadOptions) -> tuple[list[int], list[int]]:
    """The columns that name the series and that hold the readings."""
    ids, values = table.chosen(options, "id_column"), table.chosen(options, "value_column")
    names = [name.lower().replace(" ", "_") for name in table.names]
    for id_name, value_name in _USUAL_NAMES:
        if not ids and id_name in names and (values or value_name in names):
            ids = [names.index(id_name)]
        if ids and not values and value_name in names:
            values = [names.index(value_name)]
    return ids, values


def telling_columns(table: Table, keys: Ints, among: list[int]) -> list[int]:
    """The fewest columns, text before whole numbers, that tell apart the rows with equal keys."""
    cells = {column: table.text(column).fill_null("") for column in among[:12]}
    labels = [column for column in cells if not pc.match_substring_regex(cells[column], r"^-?\d*[.,]\d+$").true_count]
    labels.sort(key=lambda column: pc.utf8_is_decimal(cells[column]).true_count > len(keys) // 2)
    codes = pd.DataFrame({-1: keys} | {column: cells[column].dictionary_encode().indices for column in labels})
    choices = (list(chosen) for size in (1, 2, 3) for chosen in combinations(labels[:6], size))
    return next((chosen for chosen in choices if codes.duplicated([-1, *chosen]).mean() <= 0.001), [])


def row_labels(table: Table, id_columns: list[int]) -> pa.Array:
    return pc.binary_join_element_wise(*map(table.text, id_columns), "/", null_handling="replace")


def _series_of_rows(table: Table, id_columns: list[int], options: ReadOptions) -> tuple[Ints, tuple[str, ...]]:
    """Keeps the rows of the series that are wanted, and says to which of them each belongs."""
    labels = row_labels(table, id_columns).dictionary_encode()
    written = [normalize("NFC", unescape(label)) for label in labels.dictionary.to_pylist()]
    if (nameless := "/" * (len(id_columns) - 1)) in written:
        row = pc.index(labels.indices, written.index(nameless)).as_py()
        raise InputError(f"Each row must name its series, but {table.where(row, id_columns[0])} is empty.")
    names = list(dict.fromkeys(written))
    names = [names[index] for index in choose(options.columns, names, options, "columns")] or names
    ids = pd.Index(names).get_indexer(pd.Index(written)).astype(np.int64)[labels.indices.to_numpy()]
    table.keep(ids >= 0)
    table.notes.append(f"Read a long table, with a series for each {quote(table.name(id_columns[0]))}.")
    loose = {name: re.sub(r"\s|\.$", "", normalize("NFKC", name).casefold()) for name in names}
    spellings = Counter(loose.values())
    if alike := [name for name in names if spellings[loose[name]] > 1]:
        table.notes.append(f"Kept apart names that look alike, or differ only in case or spaces: {listing(alike)}.")
    return ids[ids >= 0], tuple(names)
