"""A stream's inputs and attributes for each series, which an append need not repeat."""

from typing import NamedTuple

import numpy as np

from app.streams.rows import Rows
from forecasting.arrays import Units
from forecasting.errors import TooLargeError
from forecasting.readings.readings import Input

MOST_CATEGORIES = 20_000


class HeldInput(NamedTuple):
    """An attribute is an input with one row, at position 0."""

    rows: Rows
    categories: tuple[str, ...] | None
    stop: int
    """The position after its last row."""

    def span(self, start: int, stop: int) -> Input:
        return Input(self.rows.span(start, stop), self.categories)


def updated(held: HeldInput | None, start: int, sent: Input, erases: bool) -> HeldInput:
    """`sent` has the stream's columns, and a row for each position from `start`."""
    values, stop = sent.values, start + len(sent.values)
    if held is None or ((held.categories is None) != (sent.categories is None) and not np.isnan(values).all()):
        held = HeldInput(Rows(values.shape[1], {}), None if sent.categories is None else (), stop)
    categories = held.categories
    if categories is not None and sent.categories:
        categories, values = _recoded(categories, sent)
    if not erases:
        values = np.where(np.isnan(values), held.rows.span(start, stop), values)
    return HeldInput(held.rows.written(start, values), categories, max(stop, held.stop))


def _recoded(known: tuple[str, ...], sent: Input) -> tuple[tuple[str, ...], Units]:
    """Each request numbers the categories in its own way."""
    assert sent.categories is not None
    codes = {category: code for code, category in enumerate(dict.fromkeys((*known, *sent.categories)))}
    if len(codes) > MOST_CATEGORIES:
        raise TooLargeError(f"a stream's input may have {MOST_CATEGORIES:,} categories; found {len(codes):,}")
    table = np.array([*(codes[category] for category in sent.categories), np.nan])
    return tuple(codes), table[np.nan_to_num(sent.values, nan=-1).astype(int)]
