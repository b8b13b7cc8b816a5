"""The further columns of a long table: inputs known in advance, and attributes of each series."""

from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from forecasting.errors import InputError
from forecasting.readings.files.numbers import NUMBER_LIKE, plain_numbers
from forecasting.readings.files.table import MISSING_WORDS, Table
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Input
from forecasting.readings.time.zones import Ints
from forecasting.readings.wording import quote

_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# Among labels, such as the kinds of a promotion, "none" is one of them.
_GAPS = MISSING_WORDS - {"none", "nil"}


def read_labels(table: Table, column: int, options: ReadOptions) -> Input | None:
    """A column of categories, or of yes and no. None, if it holds numbers."""
    cells, categorical = table.columns[column], table.names[column] in options.categorical
    if not categorical and (cells.type != pa.string() or plain_numbers(cells) is not None):
        return None
    encoded = table.text(column).fill_null("").dictionary_encode()
    gaps = _GAPS.union(map(str.lower, options.missing_values))
    written = [normalize("NFC", cell).removesuffix(".0") for cell in encoded.dictionary.to_pylist()]
    labels = sorted({label for label in written if label.lower() not in gaps})
    words = [label for label in labels if not NUMBER_LIKE.fullmatch(label)]
    if not categorical and words and all(label.lower() in _TRUTHS for label in labels):
        return Input(np.take([_TRUTHS.get(label.lower(), np.nan) for label in written], encoded.indices))
    # A word among many different numbers is a slip, and is refused by its row when the numbers are read.
    if not categorical and (3 * len(words) <= len(labels) or MISSING_WORDS.issuperset(map(str.lower, words))):
        return None
    codes = pd.Index(labels).get_indexer(pd.Index(written))
    return Input(np.where(codes < 0, np.nan, codes).take(encoded.indices), tuple(labels))


def attribute(table: Table, column: int, by_row: Input, ids: Ints) -> Input:
    """The one value that each series has. Some of its rows may leave it empty."""
    values = np.array(pd.Series(by_row.values).groupby(ids).first(), np.float64)
    if (changed := np.abs(by_row.values - values[ids]) > 0).any():
        row = int(changed.argmax())
        first = int(((ids == ids[row]) & ~np.isnan(by_row.values)).argmax())
        was, now = (quote(table.columns[column][each].as_py()) for each in (first, row))
        raise InputError(
            f"A `static` column must not change within a series, but {table.where(row, column)} is {now}, and "
            f"row {table.lines[first]} has {was}. Correct it, or give the column as `known`."
        )
    return Input(values, by_row.categories)
