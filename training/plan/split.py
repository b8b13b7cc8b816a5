"""Rows for training, validation and test, in time order."""

from bisect import bisect_left
from typing import NamedTuple

from forecasting.errors import InputError
from training.options import Shares

# Holding back more than this many horizons would leave the model stale.
MOST_HORIZONS_HELD = 50
# A score on fewer rows than this is mostly luck.
FEW_TEST_ROWS = 10


class Split(NamedTuple):
    train: range
    validation: range
    test: range

    @property
    def is_whole(self) -> bool:
        """Whether every row is trained on."""
        return self.train.stop == self.test.stop


def split_rows(rows: int, window: int, horizon: int, shares: Shares | None) -> Split:
    def cut(total: int) -> Split:
        held = min(total // 10, MOST_HORIZONS_HELD * horizon)
        first, second = total - 2 * held, total - held
        if shares:
            first, second = (int(total * share + 1e-6) for share in (shares[0], shares[0] + shares[1]))
        return Split(range(first), range(first, second), range(second, total))

    def enough(total: int) -> bool:
        split = cut(total)
        return len(split.train) >= max(window, window // 2 + horizon) and bool(split.validation and split.test)

    if not enough(rows):
        needed = rows + bisect_left(range(rows, 10**12), True, key=enough)
        raise InputError(
            f"a window of {window} and a horizon of {horizon} need at least {needed} rows; found {rows}. "
            "Add rows, or lower `window` or `horizon`"
        )
    return cut(rows)
