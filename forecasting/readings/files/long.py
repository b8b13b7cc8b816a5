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
from forecasting.readings.time.zones import Ints, Mask
from forecasting.readings.wording import listing, quote
from forecasting.readings.writer import unescape

_USUAL_NAMES = (("unique_id", "y"), ("item_id", "target"))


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
    wanted = [name for name in options.columns if name not in options.known or name in names]
    names = [names[index] for index in choose(wanted, names, options, "columns")] or names
    ids = pd.Index(names).get_indexer(pd.Index(written)).astype(np.int64)[labels.indices.to_numpy()]
    table.keep(ids >= 0)
    table.notes.append(f"Read a long table, with a series for each {quote(table.name(id_columns[0]))}.")
    loose = {name: "".join(name.casefold().split()) for name in names}
    spellings = Counter(loose.values())
    if alike := [name for name in names if spellings[loose[name]] > 1]:
        table.notes.append(f"Kept apart names that differ only in case or spaces: {listing(alike)}.")
    return ids[ids >= 0], tuple(names)


def in_order(ids: Ints, names: tuple[str, ...], times: Times, notes: list[str]) -> tuple[Ints, tuple[str, ...], Times]:
    """Gives steps to rows that have no times, and an order to series whose rows are shuffled."""
    if times.keys is None:
        notes.append("There are no times: took each series in the file's order, and their last rows as one step.")
        times = Times([], steps=np.array(-pd.Series(ids).groupby(ids).cumcount(ascending=False), np.int64))
    elif (pd.Series(times.keys).groupby(ids).diff() < 0).mean() >= 0.1:
        ids, names = np.argsort(names).argsort()[ids], tuple(sorted(names))
    return ids, names, times


def alignment(ids: Ints, times: Times, options: ReadOptions) -> str | None:
    """Series that start together and mostly end apart count their own steps. Others share a clock."""
    if options.align or not times.step_count:
        return options.align
    firsts, lasts = pd.Series(times.steps).groupby(ids).agg(["min", "max"]).to_numpy().T
    if not np.ptp(lasts):
        return None
    own_counts = not np.ptp(firsts) and np.mean(lasts == lasts.max()) <= 0.5 and options.absent != "zero"
    return "ends" if own_counts else "steps"


def steps_behind(ids: Ints, steps: Ints, read: Mask) -> Ints:
    """How far each series' last reading is from the latest. One without readings has only coming rows."""
    before_first = pd.Series(steps - 1).groupby(ids).min()
    lasts = pd.Series(steps).where(read).groupby(ids).max().fillna(before_first)
    return np.array(lasts.max() - lasts, np.int64)
