"""A table whose rows are numbered by their position on a time grid.

It is held in blocks that never change. Adding a row makes one new block, so only that has to be sent to Redis.
"""

from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Units

BLOCK_CELLS, MOST_BLOCK_ROWS = 4096, 32


class Rows(NamedTuple):
    width: int
    blocks: dict[int, Units]
    """By the position of its first row."""

    @property
    def block_rows(self) -> int:
        return min(max(BLOCK_CELLS // self.width, 1), MOST_BLOCK_ROWS)

    @property
    def size(self) -> int:
        return 8 * self.width * self.block_rows * len(self.blocks)

    def span(self, start: int, stop: int) -> Units:
        """A copy of those rows, with NaN where there is no reading."""
        length = self.block_rows
        first = start - start % length
        blocks = [self._block(position, length) for position in range(first, stop, length)]
        return np.concatenate(blocks)[start - first : stop - first]

    def written(self, start: int, values: Units) -> Rows:
        length, stop, blocks = self.block_rows, start + len(values), dict(self.blocks)
        for first in range(start - start % length, stop, length):
            low, high = max(first, start), min(first + length, stop)
            blocks[first] = self._block(first, length).copy()
            blocks[first][low - first : high - first] = values[low - start : high - start]
        return Rows(self.width, blocks)

    def within(self, start: int, stop: int) -> Rows:
        """Without the blocks that lie outside."""
        earliest = start - self.block_rows
        return Rows(self.width, {first: block for first, block in self.blocks.items() if earliest < first < stop})

    def with_columns(self, sources: Indices) -> Rows:
        rows = Rows(len(sources), {})
        for first, block in self.blocks.items():
            rows = rows.written(first, rearranged(block, sources))
        return rows

    def _block(self, first: int, length: int) -> Units:
        block = self.blocks.get(first)
        return np.full((length, self.width), np.nan) if block is None else block


def rearranged(values: Units, sources: Indices, filler: float = np.nan) -> Units:
    """Along the last axis, the columns `sources`. Where that is -1 the column is new."""
    return np.where(sources < 0, filler, values.take(sources, axis=-1)).astype(values.dtype, copy=False)


def columns_of(names: tuple[str, ...], among: tuple[str, ...]) -> Indices:
    """Where each name is, or -1."""
    place = {name: column for column, name in enumerate(among)}
    return np.array([place.get(name, -1) for name in names], np.intp)
