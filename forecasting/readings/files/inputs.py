"""The further columns of a long table: inputs known in advance, and attributes of each series."""

import re
from collections import Counter
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from forecasting.errors import InputError
from forecasting.readings.files.numbers import NUMBER_LIKE, plain_numbers, read_numbers
from forecasting.readings.files.table import MISSING_WORDS, Table, choose
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Input
from forecasting.readings.time.zones import Ints
from forecasting.readings.wording import listing, quote

_TRUTHS = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0, "none": np.nan}
# 2.49 EUR is a price with its unit, and not one of many categories.
_NO_WORD = re.compile(rf"{NUMBER_LIKE.pattern}|\D*\d+[.,]\d+\D*")
_IDLE_ZEROS = re.compile(r"( 00:00:00)?\.0+$")
# Among labels, such as the kinds of a promotion, "none" is one of them.
_GAPS = MISSING_WORDS - {"none", "nil"}


def input_columns(table: Table, series: tuple[str, ...], values: list[int], options: ReadOptions) -> list[list[int]]:
    """The known and the static columns. A later file may lack some, and `known` may also name whole series."""
    known = [name for name in options.known if name in table.names or name not in series]
    chosen = [
        [column for name in dict.fromkeys(names) for column in choose([name], table.all_names(), options, option)]
        for option, names in (("known", known), ("static", options.static))
    ]
    if twice := [table.name(column) for column, uses in Counter(values + chosen[0] + chosen[1]).items() if uses > 1]:
        raise InputError(f"A column holds readings, or is `known` or `static`, but {listing(twice)} is given as two.")
    if options.insists_on("categorical") and (idle := {*options.categorical} - {*options.known, *options.static}):
        raise InputError(f"`categorical` names {listing(sorted(idle))}, which is not in `known` or `static`.")
    return chosen


def read_input(table: Table, column: int, options: ReadOptions) -> Input:
    """A value for each row: a number, 1 or 0 for yes or no, or the index of a category."""
    cells, name = table.columns[column], table.name(column)
    categorical = name in options.categorical
    if categorical or pa.types.is_timestamp(cells.type) or (cells.type == pa.string() and plain_numbers(cells) is None):
        encoded = table.text(column).fill_null("").dictionary_encode()
        gaps = _GAPS.union(map(str.lower, options.missing_values))
        written = [_IDLE_ZEROS.sub("", normalize("NFC", cell)) for cell in encoded.dictionary.to_pylist()]
        labels = sorted({label for label in written if label.lower() not in gaps})
        words = [label for label in labels if not _NO_WORD.fullmatch(label) and label.lower() not in MISSING_WORDS]
        if words and not categorical and all(label.lower() in _TRUTHS for label in labels):
            return Input(np.take([_TRUTHS.get(label.lower(), np.nan) for label in written], encoded.indices))
        # A word among many different numbers is a slip, and is refused by its row when the numbers are read.
        if categorical or 3 * len(words) > len(labels):
            table.notes += [] if categorical else [f"Read {quote(name)} as categories: {listing(labels)}."]
            table.settled["categorical"] = tuple(sorted({*table.settled.get("categorical", options.categorical), name}))
            codes = pd.Index(labels).get_indexer(pd.Index(written))
            return Input(np.where(codes < 0, np.nan, codes).take(encoded.indices), tuple(labels))
    return Input(read_numbers(table, [column], options)[:, 0])


def read_attribute(table: Table, column: int, ids: Ints, options: ReadOptions) -> Input:
    """The one value that each series has. Some of its rows may leave it empty."""
    by_row, categories = read_input(table, column, options)
    values = np.array(pd.Series(by_row).groupby(ids).first(), np.float64)
    if (changed := np.abs(by_row - values[ids]) > 0).any():
        row = int(changed.argmax())
        first = int(((ids == ids[row]) & ~np.isnan(by_row)).argmax())
        was, now = (quote(table.columns[column][each].as_py()) for each in (first, row))
        raise InputError(
            f"A `static` column must not change within a series, but {table.where(row, column)} is {now}, and "
            f"row {table.lines[first]} has {was}. Correct it, or give the column as `known`."
        )
    return Input(values, categories)
