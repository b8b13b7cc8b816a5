"""Named columns of cells, whichever kind of file they came from."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.time.zones import Ints, Mask
from forecasting.readings.wording import listing, quote

MISSING_WORDS = frozenset(
    {"", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?", ".", "..", "...", ":", "*", "**", "***", "****", "\\n"}
    | {"na", "n/a", "n.a.", "n.a", "<na>", "#n/a", "#na", "nan", "-nan", "nat", "null", "(null)", "none", "nil"}
    | {"missing", "no data"}
)
# Such a name is for nothing but the time, whereas `response_time` may be a series and `T` a temperature.
ONLY_TIME = re.compile(
    r"t|(?i:date|time|date[ _]?time|time[ _]?(stamp|step|idx)|ds|ts|step|period|day|week|month|quarter|year|yr"
    r"|fy|(fiscal|financial|calendar|water)[ _]?year|decimal[ _]?(date|year)"
    r"|datum|zeit|tag|woche|monat|quartal|jahr|fecha|semana|mes|año|jour|semaine|mois|année|p[eé]r[ií]od[eo])"
)
TIME_NAME = re.compile(
    rf"(?<![a-z])(date|time|datetime|timestamp|epoch|unix|unixtime|datum|fecha)(?![a-z])|^(dt|{ONLY_TIME.pattern})$",
    re.I,
)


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
    settled: dict[str, Any] = field(default_factory=dict)
    """The options that the file has settled, such as its decimal mark, to be stored for later files."""
    time_columns: list[int] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    """A long table's known and static columns."""
    long_columns: tuple[list[int], list[int]] | None = None
    """If reshaping has settled them: the columns that name the series, and that of the readings."""
    locate: Callable[[int, str], str] = "row {}, column {}".format
    """Where a cell is in the file, from its entry in `lines` and the quoted name of its column."""

    def name(self, column: int) -> str:
        return self.names[column] or f"column_{column + 1}"

    def all_names(self) -> list[str]:
        return [self.name(column) for column in range(len(self.names))]

    def where(self, row: int, column: int) -> str:
        return self.locate(self.lines[row], quote(self.name(column)))

    def others(self, taken: Sequence[int]) -> list[int]:
        return sorted(set(range(len(self.names))) - set(taken))

    def mostly(self, column: int, pattern: re.Pattern[str]) -> bool:
        cells = self.columns[column]
        sample = [] if pa.types.is_timestamp(cells.type) else cells.drop_null()[:12].to_pylist()
        return 2 * sum(bool(pattern.fullmatch(str(cell).strip()[:80])) for cell in sample) >= len(sample) > 0

    def text(self, column: int) -> pa.Array:
        return pc.utf8_trim_whitespace(self.columns[column].cast(pa.string()).combine_chunks())

    def stacked(self, columns: Iterable[int]) -> pa.Array:
        """The text of the columns, one after another."""
        chunks = (chunk for column in columns for chunk in self.columns[column].chunks)
        return pa.concat_arrays([chunk if chunk.type == pa.string() else chunk.cast(pa.string()) for chunk in chunks])

    def keep(self, rows: Mask) -> None:
        if not rows.all():
            self.columns, self.lines = pa.table(self.columns, self.names).filter(rows).columns, self.lines[rows]

    def require_times(self, column: int) -> None:
        if self.columns[column].null_count:
            row = pc.index(self.columns[column].is_null(), True).as_py()
            raise InputError(f"Each row must have a time, but {self.where(row, column)} is empty.")

    def chosen(self, options: ReadOptions, option: str) -> list[int]:
        """The columns that an option names. None, if it is unset or only suited the training file."""
        wanted = getattr(options, option) or ()
        if isinstance(wanted, str):
            wanted = [wanted] if wanted in self.names else wanted.split(",")
        return choose(wanted, self.all_names(), options, option) if wanted else []


def columns_of(rows: Sequence[list[str]], width: int) -> list[pa.ChunkedArray]:
    """Rows of text, cut or filled to `width`. The columns share one array, so that thousands take little memory."""
    cells = [row[column] or None if column < len(row) else None for column in range(width) for row in rows]
    stacked = pa.chunked_array(pa.array(cells, pa.string()))
    return [stacked.slice(column * len(rows), len(rows)) for column in range(width)]


def choose(wanted: Sequence[str], names: Sequence[str], options: ReadOptions, option: str) -> list[int]:
    places = {normalize("NFC", name): place for place, name in enumerate(names)}
    wanted = [normalize("NFC", name.strip()) for name in wanted]
    absent = [name for name in wanted if name not in places]
    if absent and options.insists_on(option):
        raise InputError(f"`{option}` names {listing(absent)}, but the file has {listing(names)}.")
    return [] if absent else list(dict.fromkeys(places[name] for name in wanted))
