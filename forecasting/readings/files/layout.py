"""Finds the header and the first row of readings among the titles and units at the top of a file."""

from enum import Enum, auto
from typing import NamedTuple

from forecasting.errors import InputError
from forecasting.readings.files.dates import DATE_LIKE
from forecasting.readings.files.numbers import NUMBER_LIKE
from forecasting.readings.files.table import TIME_NAME
from forecasting.readings.missing import MISSING_WORDS
from forecasting.readings.options import ReadOptions
from forecasting.readings.wording import count, quote
from forecasting.readings.writer import unescape

HEAD_ROWS = 100


class Kind(Enum):
    EMPTY = auto()
    MISSING = auto()
    NUMBER = auto()
    DATE = auto()
    WORD = auto()


class Layout(NamedTuple):
    names: list[str]
    start: int
    """The first row of readings."""
    named: bool
    key: int
    """The column of dates, or else the first of numbers."""
    dated: bool
    notes: list[str]


def kind_of(cell: str) -> Kind:
    if not (cell := cell.strip()):
        return Kind.EMPTY
    if DATE_LIKE.fullmatch(cell[:60]):
        return Kind.DATE
    if NUMBER_LIKE.fullmatch(cell):
        return Kind.NUMBER
    return Kind.MISSING if cell.lower() in MISSING_WORDS else Kind.WORD


def find_layout(rows: list[list[str]], options: ReadOptions) -> Layout | None:
    """None when no row holds a number or a date."""
    if _lacks_index_name(rows):
        rows = [["", *rows[0]], *rows[1:]]
    head = _Head(rows, options)
    if not (head.dated or head.numeric):
        return None
    first = head.first_readings()
    header, notes = head.header_above(first), []
    body = [rows[index] for index in head.filled if index >= first][:5]
    if header is None and not head.dated and _numbers_the_columns(body):
        header, first = first, first + 1
        notes.append(f"Took the whole numbers of row {header + 1} as the names of the columns.")

    names = [""] * max(map(len, body)) if header is None else _names(rows[header], header)
    above = [index for index in head.filled if index < first and index != header]
    start = next((index for index in above if head.is_faulty_readings(index, header)), first)
    if skipped := [index for index in above if index < start]:
        example = quote(next(filter(str.strip, rows[skipped[0]])))
        notes.append(f"Skipped {count(len(skipped), 'row')} above the readings, starting with {example}.")
    if start < first and not head.dated:
        notes.append(f"Took row {start + 1} as the first row of readings.")
    if header is not None and not head.dated:
        # Without times, a row of empty cells is all that keeps the place of missing readings.
        while start - 1 > header and rows[start - 1] and start - 1 not in head.filled:
            start -= 1
    key = min(head.judged[head.key], len(names) - 1)
    return Layout(names, start, header is not None, key, head.dated, notes)


class _Head:
    """The first rows of a file, each judged against a typical row of readings from further down."""

    def __init__(self, rows: list[list[str]], options: ReadOptions) -> None:
        self.rows, self.missing_values = rows, options.missing_values
        self.filled = [index for index, row in enumerate(rows) if any(map(str.strip, row))]
        width = max((len(rows[index]) for index in self.filled), default=0)
        # The columns at both ends are enough to judge a row by, however wide it is.
        self.judged = [column for column in range(width) if column < 16 or column >= width - 4]
        lower_half = self.filled[len(self.filled) // 2 :]
        sample = lower_half[:: -1 - len(lower_half) // 12]
        typical = max(map(self.kinds, sample), key=_richness, default=[])
        self.numeric = [place for place, kind in enumerate(typical) if kind is Kind.NUMBER]
        self.dated = Kind.DATE in typical
        self.key = typical.index(Kind.DATE) if self.dated else min(self.numeric, default=0)

    def cells(self, index: int) -> list[str]:
        row = self.rows[index]
        return [row[column].strip() if column < len(row) else "" for column in self.judged]

    def kinds(self, index: int) -> list[Kind]:
        return [Kind.MISSING if cell in self.missing_values else kind_of(cell) for cell in self.cells(index)]

    def holds_readings(self, index: int) -> bool:
        kinds = self.kinds(index)
        if self.dated:
            return kinds[self.key] is Kind.DATE
        cells, found = self.cells(index), [kinds[place] for place in self.numeric]
        # Columns may be named by whole numbers, but hardly by fractions.
        fractions = sum("." in cells[place] and kinds[place] is Kind.NUMBER for place in self.numeric)
        return Kind.NUMBER in found and fractions >= found.count(Kind.WORD)

    def first_readings(self) -> int:
        """A line of export details can look like readings too, but then names follow it."""
        first = None
        for index in self.filled:
            kinds = self.kinds(index)
            if self.holds_readings(index):
                first = index if first is None else first
                if all(kinds[place] is Kind.NUMBER for place in self.numeric) and len(self.numeric) + self.dated > 1:
                    break
            elif first is not None and self._is_all_names(index) and self.header_above(first) is None:
                first = None
        return self.filled[-1] if first is None else first

    def _is_all_names(self, index: int) -> bool:
        kinds = self.kinds(index)
        named = all(kinds[place] is Kind.WORD for place in self.numeric)
        return named and len(self.judged) > 1 and Kind.NUMBER not in kinds and index != self.filled[-1]

    def header_above(self, first: int) -> int | None:
        """Of the rows that name most of the series: one that names the time, else the wordiest."""

        def names_most(index: int) -> bool:
            cells = self.cells(index)
            # A saved index has no name.
            named = [bool(cells[place]) or (place == 0 and any(cells)) for place in self.numeric]
            # A header that is too short for its rows is a mistake to report, not a title to skip.
            too_short = index == first - 1 and len(self.rows[index]) > 1 and all(self.rows[index])
            return 2 * sum(named) > len(named) or not named or too_short

        def score(index: int) -> tuple[bool, int, int, int]:
            cells = dict(zip(self.cells(index), self.kinds(index), strict=True))
            words = sum(kind is Kind.WORD for kind in cells.values())
            # Titles come before a blank row, and units after the header.
            block = index - self.filled.index(index)
            names_time = self.dated and bool(TIME_NAME.search(self.cells(index)[self.key]))
            return names_time, words, block, -index if len(self.judged) > 2 else index

        above = (index for index in self.filled if index < first and names_most(index))
        return max((i for i in above if set(self.kinds(i)) != {Kind.MISSING}), key=score, default=None)

    def is_faulty_readings(self, index: int, header: int | None) -> bool:
        """Whether a row above the first good readings belongs with them, and so must not be skipped."""
        kinds = set(self.kinds(index))
        if header is not None and index < header:
            return False
        if kinds <= {Kind.MISSING, Kind.EMPTY}:
            return not self.dated
        return header is not None and bool(kinds & {Kind.NUMBER, Kind.DATE})


def _richness(kinds: list[Kind]) -> tuple[bool, int]:
    numbers, dates = kinds.count(Kind.NUMBER), kinds.count(Kind.DATE)
    # A row with many dates is the header of a table that lies on its side.
    return (False, numbers) if dates > 3 else (dates > 0 and numbers > 0, numbers + dates)


def _lacks_index_name(rows: list[list[str]]) -> bool:
    """R numbers the rows from 1 and gives that column no place in the header."""
    numbered = [row[:1] for row in rows[1:3]] == [["1"], ["2"]]
    return numbered and len(rows[1]) == len(rows[0]) + 1 > 2 and rows[1][-1] != ""


def _names(row: list[str], index: int) -> list[str]:
    names = [unescape(" ".join(name.strip().splitlines())) for name in row]
    if sum(kind_of(name) is Kind.DATE for name in names[:20]) > max(len(names[:20]) // 2, 1):
        raise InputError(f"Times must run down a column, but row {index + 1} has them across. Transpose it.")
    return names


def _numbers_the_columns(rows: list[list[str]]) -> bool:
    """Whether a first row of numbers is a header: 0, 1, 2 as pandas writes, or codes above fractions."""
    names = [name.strip() for name in rows[0][rows[0][0] == "" :]]
    if len(rows) < 2 or len(set(names)) < max(len(names), 2) or not all(map(str.isdecimal, names)):
        return False
    fractional = all("." in cell for row in rows[1:] for cell in row[-len(names) :] if cell)
    if names == list(map(str, range(len(names)))):
        return fractional or len(names) > 3 or not rows[0][0]
    # A first row of readings may happen to be whole, but then it is near the rows that follow it.
    return (
        fractional
        and len(names) > 2
        and min(map(len, names)) > 2 + max(len(cell.partition(".")[0]) for cell in rows[1][-len(names) :])
    )
