"""Named columns of cells, whichever kind of file they came from."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.wording import listing, quote
from forecasting.readings.zones import Ints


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

    def where(self, row: int, column: int) -> str:
        return f"row {self.lines[row]}, column {quote(self.name(column))}"

    def text(self, column: int) -> pa.Array:
        return pc.utf8_trim_whitespace(self.columns[column].cast(pa.string()).combine_chunks())

    def chosen(self, options: ReadOptions, option: str) -> list[int]:
        """The columns that an option names. None, if it is unset or only suited the training file."""
        wanted = getattr(options, option)
        if not wanted:
            return []
        names = [self.name(column) for column in range(len(self.names))]
        if isinstance(wanted, str):
            wanted = [wanted] if wanted in names else wanted.split(",")
        return choose(wanted, names, options, option)


def choose(wanted: list[str], names: list[str], options: ReadOptions, option: str) -> list[int]:
    places = {name: place for place, name in enumerate(names)}
    absent = [name for name in wanted if name.strip() not in places]
    if absent and options.insists_on(option):
        flag = option.replace("_", "-")
        raise InputError(f"--{flag} names {listing(absent)}, but the file has {listing(names)}.")
    return [] if absent else list(dict.fromkeys(places[name.strip()] for name in wanted))
