"""Long tables, in which each row holds one reading and names its series."""

from collections import Counter
from itertools import combinations
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.table import Table, Times, choose
from forecasting.readings.options import ReadOptions
from forecasting.readings.rows import Records
from forecasting.readings.time.zones import Ints
from forecasting.readings.wording import listing, quote
from forecasting.readings.writer import unescape

_USUAL_NAMES = (("unique_id", "y"), ("item_id", "target"))
_MOST_WITH_OWN_INPUTS = 8  # Every series is given all known inputs, and among more it cannot find its own.


def long_columns(table: Table, options: ReadOptions) -> tuple[list[int], list[int]]:
    """The columns that name the series and that hold the readings. None, in a wide table."""
    ids, values = table.chosen(options, "id_column"), table.chosen(options, "value_column")
    names = [name.lower().replace(" ", "_") for name in table.names]
    for id_name, value_name in _USUAL_NAMES:
        if not ids and id_name in names and (values or value_name in names):
            ids = [names.index(id_name)]
        if ids and not values and value_name in names:
            values = [names.index(value_name)]
    if not ids and options.insists_on("value_column"):
        raise InputError("`value_column` is for long tables, and needs `id_column` to name the series.")
    return ids, values if ids else []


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


def series_of_rows(table: Table, id_columns: list[int], options: ReadOptions) -> tuple[Ints, tuple[str, ...]]:
    """Keeps the rows of the series that are wanted, and says to which of them each belongs."""
    labels = row_labels(table, id_columns).dictionary_encode()
    written = [normalize("NFC", unescape(label)) for label in labels.dictionary.to_pylist()]
    if (nameless := "/" * (len(id_columns) - 1)) in written:
        row = pc.index(labels.indices, written.index(nameless)).as_py()
        raise InputError(f"Each row must name its series, but {table.where(row, id_columns[0])} is empty.")
    names = list(dict.fromkeys(written))
    wanted = [name for name in options.columns if name not in options.shared_columns.split(",")]
    names = [names[index] for index in choose(wanted, names, options, "columns")] or names
    ids = pd.Index(names).get_indexer(pd.Index(written)).astype(np.int64)[labels.indices.to_numpy()]
    table.keep(ids >= 0)
    table.notes.append(f"Read a long table, with a series for each {quote(table.name(id_columns[0]))}.")
    loose = {name: "".join(name.casefold().split()) for name in names}
    spellings = Counter(loose.values())
    if alike := [name for name in names if spellings[loose[name]] > 1]:
        table.notes.append(f"Kept apart names that differ only in case or spaces: {listing(alike)}.")
    return ids[ids >= 0], tuple(names)


def long_records(table: Table, records: Records, times: Times, shared: list[int]) -> tuple[Records, Times]:
    """`records` has the readings and then the `shared` columns, which become series: one each, or one for each id."""
    values, names, ids = records
    assert ids is not None
    if times.keys is None:
        table.notes.append("There are no times: took each series in the file's order, and their last rows as one step.")
        times = Times([], steps=np.array(-pd.Series(ids).groupby(ids).cumcount(ascending=False), np.int64))
    elif (pd.Series(times.keys).groupby(ids).diff() < 0).mean() >= 0.1:
        # Shuffled rows give the series no order of their own.
        ids, names = np.argsort(names).argsort()[ids], tuple(sorted(names))
    parts = [(np.arange(len(ids)), values[:, 0], ids)]
    series = names
    for place, name in enumerate(map(table.name, shared), 1):
        distinct = pd.DataFrame({"time": times.keys, "value": values[:, place]}).dropna().drop_duplicates()
        if (differs := distinct.duplicated("time").any()) and len(series) > _MOST_WITH_OWN_INPUTS:
            raise InputError(f"With {len(series)} series, {quote(name)} must be the same for all at each time.")
        rows = np.arange(len(ids)) if differs else distinct.index.to_numpy()
        parts.append((rows, values[rows, place], len(names) + ids[rows] * differs))
        names += tuple(f"{name}/{each}" for each in series) if differs else (name,)
    rows, readings, ids = map(np.concatenate, zip(*parts, strict=True))
    return Records(readings[:, None], names, ids), times.take(rows) if shared else times
