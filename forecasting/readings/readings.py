"""The result of reading, and the checks that files and requests share."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecasting.errors import TooLargeError
from forecasting.readings.options import NO_OPTIONS, ReadOptions
from forecasting.readings.time.stamps import StepCount
from forecasting.readings.time.timeline import Timeline

Floats = NDArray[np.float64]

MAX_CELLS = 100_000_000


class Input(NamedTuple):
    """A further column of a long table. NaN is a gap."""

    values: Floats
    categories: tuple[str, ...] | None = None
    """For text, the names that `values` are indices of."""


@dataclass(frozen=True)
class Readings:
    values: Floats
    """[rows, series] in C order, oldest row first. NaN is a missing reading."""
    series: tuple[str, ...]
    timeline: Timeline | None
    notes: tuple[str, ...] = ()
    """Every repair that was made, in words for the user."""
    named: bool = True
    """False when the file had no header, so that the names of the series are made up."""
    options: ReadOptions = NO_OPTIONS
    """The options given, and what the file itself settled, to be stored for later files."""
    step_count: StepCount | None = None
    steps_behind: Mapping[str, int] = field(default_factory=dict)
    """Where each series counts its own steps: by name, how many rows its count lags behind `step_count`."""
    inputs: Mapping[str, Input] = field(default_factory=dict)
    """Known in advance: [rows, series]. Any rows beyond those of `values` are the coming ones."""
    static: Mapping[str, Input] = field(default_factory=dict)
    """Attributes of the series: [series]."""

    def fills(self, window: int) -> bool:
        """Whether these span a window, and are more than a few rows that lie far apart."""
        return len(self.values) >= window and bool(np.isnan(self.values[-window:]).all(1).mean() <= 0.5)


def check_size(rows: int, columns: int, max_cells: int, what: str = "the table") -> None:
    if rows * columns > max_cells:
        raise TooLargeError(f"At most {max_cells:,} cells can be read, but {what} has {rows:,} rows of {columns:,}.")


def without_sentinels(values: Floats, missing_values: tuple[str, ...]) -> Floats:
    """Turns the numbers among `missing_values` into NaN, in a copy."""
    for text in missing_values:
        with suppress(ValueError):
            number = float(text.replace(",", "."))
            # A sentinel such as -999.9 is not quite itself once it has been stored as float32.
            rounded = float(np.float32(number)) if abs(number) < 1e38 and number % 1 else number
            values = np.where((values == number) | (values == rounded), np.nan, values)
    return values
