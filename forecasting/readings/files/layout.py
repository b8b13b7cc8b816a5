"""Finds the header and the first row of readings among the titles and units at the top of a file."""

from typing import Literal, NamedTuple

import pandas as pd

from forecasting.readings.files.dates import DATE_LIKE
from forecasting.readings.files.numbers import NUMBER_LIKE
from forecasting.readings.files.runs import find_run
from forecasting.readings.files.table import MISSING_WORDS, TIME_NAME
from forecasting.readings.options import ReadOptions
from forecasting.readings.wording import count, quote
from forecasting.readings.writer import unescape

HEAD_ROWS = 100
Kind = Literal["empty", "missing", "number", "date", "word"]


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
        return "empty"
    if DATE_LIKE.fullmatch(cell[:60]):
        return "date"
    if NUMBER_LIKE.fullmatch(cell):
        return "number"
    return "missing" if cell.lower() in MISSING_WORDS else "word"


def find_layout(rows: list[list[str]], options: ReadOptions) -> Layout | None:
    """None when no row holds a number or a date."""
    # R numbers the rows from 1 and gives that column no place in the header.
    if [row[:1] for row in rows[1:3]] == [["1"], ["2"]] and len(rows[1]) == len(rows[0]) + 1 > 2 and rows[1][-1]:
        rows = [["", *rows[0]], *rows[1:]]
    head, notes = _Head(rows, options), []
    if (header := _times_across(rows, head.filled)) is not None:
        # The first named column tells the rows apart, as dates do in other files.
        head.dated, key = True, next(column for column, name in enumerate(rows[header]) if name.strip())
        units = rows[header + 1][key : key + 1] == [""] and "number" not in head.kinds(header + 1)
        first = header + 1 + (units and header + 2 < len(rows))
    elif head.dated or head.numeric:
        first, key = head.first_readings(), head.judged[head.key]
        header = head.header_above(first)
    else:
        return None
    body = [rows[index] for index in head.filled if index >= first][:5]
    if header is None and not head.dated and _numbers_the_columns(body):
        header, first = first, first + 1
        notes.append(f"Took the whole numbers of row {header + 1} as the names of the columns.")

    names = [""] * max(map(len, body)) if header is None else _names(rows[header])
    above = [index for index in head.filled if index < first and index != header]
    start = next((index for index in above if head.is_faulty_readings(index, header, first)), first)
    if header is not None and (stacked := _stacked_names(rows[max(header - 2, 0) : first], names)):
        names, start = stacked, first
    elif skipped := [index for index in above if index < start]:
        example = quote(next(filter(str.strip, rows[skipped[0]])))
        notes.append(f"Skipped {count(len(skipped), 'row')} above the readings, starting with {example}.")
    if start < first and not head.dated:
        notes.append(f"Took row {start + 1} as the first row of readings.")
    # Without times, a row of empty cells is all that keeps the place of missing readings.
    while header is not None and not head.dated and rows[start - 1] and start - 1 not in head.filled:
        start -= 1
    return Layout(names, start, header is not None, min(key, len(names) - 1), head.dated, notes)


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
        values = {index: [kind for kind in self.kinds(index) if kind in ("date", "number")] for index in sample}
        typical = self.kinds(max(sample, key=lambda i: (len(set(values[i])), len(values[i])))) if sample else []
        self.numeric = [place for place, kind in enumerate(typical) if kind == "number"]
        self.dated = "date" in typical
        self.key = typical.index("date") if self.dated else min(self.numeric, default=0)

    def cells(self, index: int) -> list[str]:
        row = self.rows[index]
        return [row[column].strip() if column < len(row) else "" for column in self.judged]

    def kinds(self, index: int) -> list[Kind]:
        return ["missing" if cell in self.missing_values else kind_of(cell) for cell in self.cells(index)]

    def holds_readings(self, index: int) -> bool:
        kinds = self.kinds(index)
        cells, found = self.cells(index), [kinds[place] for place in self.numeric]
        # Columns may be named by whole numbers, but hardly by fractions.
        fractions = sum("." in cells[place] and kinds[place] == "number" for place in self.numeric)
        return kinds[self.key] == "date" if self.dated else "number" in found and fractions >= found.count("word")

    def first_readings(self) -> int:
        """A line of export details can look like readings too, but then names follow it."""
        first = None
        for index in self.filled:
            kinds = self.kinds(index)
            if self.holds_readings(index):
                first = index if first is None else first
                if all(kinds[place] == "number" for place in self.numeric) and len(self.numeric) + self.dated > 1:
                    break
            elif first is not None and "number" not in kinds and len(kinds) > 1 and index != self.filled[-1]:
                all_names = all(kinds[place] == "word" for place in self.numeric)
                first = None if all_names and self.header_above(first) is None else first
        return self.filled[-1] if first is None else first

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
            words = sum(kind == "word" for kind in cells.values())
            # Titles come before a blank row, and units after the header.
            block = index - self.filled.index(index)
            names_time = self.dated and bool(TIME_NAME.search(self.cells(index)[self.key]))
            lone_series = len(self.judged) <= min(2, len(self.numeric) + self.dated)
            names_ids = bool({"unique_id", "item_id"} & cells.keys())
            return names_time or names_ids, words, block, index if lone_series else -index

        above = (index for index in self.filled if index < first and names_most(index))
        return max((i for i in above if set(self.kinds(i)) != {"missing"}), key=score, default=None)

    def is_faulty_readings(self, index: int, header: int | None, first: int) -> bool:
        """Whether a row above the first good readings belongs with them, and so must not be skipped."""
        kinds = set(self.kinds(index))
        if kinds <= {"missing", "empty"}:
            return not self.dated and index > (header or -1)
        same_series = self.key > 0 and self.cells(index)[0] == self.cells(first)[0] != ""
        return header is not None and index > header and bool(kinds & {"number", "date"} or same_series)


def _times_across(rows: list[list[str]], filled: list[int]) -> int | None:
    """A header of years or dates looks like readings. It is the first full row, and the next is not like it."""
    sizes = {index: len(rows[index]) - rows[index].count("") for index in filled}
    header = next((index for index in filled[:-1] if 2 * sizes[index] > max(sizes.values())), None)
    run = None if header is None else find_run(rows[header][:40])
    if header is None or run is None or run.kind in ("other", "weekday") or (run.prefix and run.kind == "number"):
        return None
    kinds = [kind_of(cell) for column, cell in enumerate(rows[header][:20]) if column not in run.columns]
    below = find_run(rows[filled[filled.index(header) + 1]][:40])
    like_readings = {"number", "date"} & set(kinds) or (below and below[:2] == run[:2])
    return header if ("word" in kinds or run.kind == "date") and not like_readings else None


def _names(row: list[str]) -> list[str]:
    return [unescape(" ".join(name.strip().splitlines())) for name in row]


def _stacked_names(rows: list[list[str]], header: list[str]) -> list[str] | None:
    """Names such as Close/ABC, if those of the `header` repeat and the rows beside it tell them apart."""
    repeats = len(set(header) - {""}) < len(header) - header.count("")
    levels = [_names(row) for row in rows if repeats and len(row) == len(header) and (any(row[1:]) or row is rows[-1])]
    # A merged cell is saved as its name followed by empty cells.
    levels[:1] = [pd.Series(level).replace("", None).ffill().fillna("").tolist() for level in levels[:1]]
    columns = [list(filter(None, parts)) for parts in zip(*levels, strict=True)]
    names = [next(filter(TIME_NAME.search, parts), "/".join(parts)) for parts in columns]
    return names if len(levels) > 1 and len(set(names)) == len(names) else None


def _numbers_the_columns(rows: list[list[str]]) -> bool:
    """Whether a first row of numbers is a header: 0, 1, 2 as pandas writes, or codes above fractions."""
    names = [name.strip() for name in rows[0][rows[0][0] == "" :]]
    if len(rows) < 2 or len(set(names)) < max(len(names), 2) or not all(map(str.isdecimal, names)):
        return False
    fractional = all("." in cell for row in rows[1:] for cell in row[-len(names) :] if cell)
    if names == list(map(str, range(len(names)))):
        return fractional or len(names) > 3 or not rows[0][0]
    # A first row of readings may happen to be whole, but then it is near the rows that follow it.
    digits_below = max(len(cell.partition(".")[0]) for cell in rows[1][-len(names) :])
    return fractional and len(names) > 2 and min(map(len, names)) > 2 + digits_below
