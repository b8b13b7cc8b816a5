"""Named columns of cells, whichever kind of file they came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import StepCount
from forecasting.readings.time.stamps import Stamps
from forecasting.readings.time.zones import Ints, Mask
from forecasting.readings.wording import listing, quote

TIME_NAME = re.compile(
    r"(?<![a-z])(date|time|datetime|timestamp|epoch|unix|unixtime|datum|fecha)(?![a-z])"
    r"|^(ds|ts|t|dt|day|week|month|year|period|step|timestep)$",
    re.I,
)


class Times(NamedTuple):
    """What a table says of time: stamps, a bare count of steps, or nothing."""

    columns: list[int]
    stamps: Stamps | None = None
    steps: Ints | None = None
    order: str | None = None
    """The format that says whether the day or the month came first, if that arose."""
    step_count: StepCount | None = None
    """The numbers that `steps` 0, 1, 2 and so on stand for."""


@dataclass
class Table:
    names: list[str]
    """Empty where the header has no name."""
    columns: list[pa.ChunkedArray]
    """Text, unless the file itself has types. Empty cells are null."""
    lines: Ints
    """The number of each row in the file."""
    named: bool = True
    separator: str | None = None
    notes: list[str] = field(default_factory=list)

    def name(self, column: int) -> str:
        return self.names[column] or f"column_{column + 1}"

    def all_names(self) -> list[str]:
        return [self.name(column) for column in range(len(self.names))]

    def where(self, row: int, column: int) -> str:
        return f"row {self.lines[row]}, column {quote(self.name(column))}"

    def text(self, column: int) -> pa.Array:
        return pc.utf8_trim_whitespace(self.columns[column].cast(pa.string()).combine_chunks())

    def keep(self, rows: Mask) -> None:
        if not rows.all():
            self.columns, self.lines = (pa.table(self.columns, self.names).filter(rows).columns, self.lines[rows])

    def require_times(self, column: int) -> None:
        if self.columns[column].null_count:
            row = pc.index(self.columns[column].is_null(), True).as_py()
            raise InputError(f"Each row must have a time, but {self.where(row, column)} is empty.")

    def chosen(self, options: ReadOptions, option: str) -> list[int]:
        """The columns that an option names. None, if it is unset or only suited the training file."""
        wanted = getattr(options, option)
        if not wanted:
            return []
        if isinstance(wanted, str):
            wanted = [wanted] if wanted in self.names else wanted.split(",")
        return choose(wanted, self.all_names(), options, option)


def choose(wanted: Sequence[str], names: list[str], options: ReadOptions, option: str) -> list[int]:
    places = {name: place for place, name in enumerate(names)}
    absent = [name for name in wanted if name.strip() not in places]
    if absent and options.insists_on(option):
        raise InputError(f"`{option}` names {listing(absent)}, but the file has {listing(names)}.")
    return [] if absent else list(dict.fromkeys(places[name.strip()] for name in wanted))
