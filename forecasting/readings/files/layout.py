"""Tells the header and the rows of readings from the titles, units and footers around them."""

import re
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.dates import DATE_LIKE
from forecasting.readings.files.numbers import NUMBER_LIKE
from forecasting.readings.files.table import Table
from forecasting.readings.missing import MISSING_WORDS
from forecasting.readings.options import ReadOptions
from forecasting.readings.wording import count, quote
from forecasting.readings.writer import unescape
from forecasting.readings.zones import Ints

HEAD_ROWS = 100
TIME_NAME = re.compile(
    r"date|time|^(ds|ts|t|dt|day|week|month|year|period|epoch|unix|step|datum|fecha)$", re.I
)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|mean|average|avg|min|max|gesamt)\b", re.I)
_FOOTER_ROWS = 30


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
    """Compares the first rows with a typical row of readings. None when there is no such row."""
    filled = [index for index, row in enumerate(rows) if any(map(str.strip, row))]
    width = max((len(rows[index]) for index in filled), default=0)
    # The columns at both ends are enough to judge a row by, however wide it is.
    judged = [column for column in range(width) if column < 16 or column >= width - 4]

    def cells(index: int) -> list[str]:
        return [rows[index][column].strip() if column < len(rows[index]) else "" for column in judged]

    def kinds(index: int) -> list[Kind]:
        return [Kind.MISSING if cell in options.missing_values else kind_of(cell) for cell in cells(index)]

    def richness(row: list[Kind]) -> tuple[bool, int]:
        values = row.count(Kind.NUMBER) + row.count(Kind.DATE)
        return 0 < row.count(Kind.DATE) <= 3, values + row.count(Kind.MISSING) if values else 0

    typical = max(map(kinds, filled[::-1][:_FOOTER_ROWS][:: 1 + len(filled) // 40]), key=richness, default=[])
    numeric = [place for place, kind in enumerate(typical) if kind is Kind.NUMBER]
    dated = Kind.DATE in typical
    if not (dated or numeric):
        return None
    key = typical.index(Kind.DATE) if dated else numeric[0]

    def holds_readings(index: int) -> bool:
        row = kinds(index)
        if dated:
            return row[key] is Kind.DATE and (
                Kind.NUMBER in row or Kind.WORD not in row or index == filled[-1]
            )
        found = [row[place] for place in numeric]
        fractions = sum(
            "." in cell for cell, kind in zip(cells(index), row, strict=True) if kind is Kind.NUMBER
        )
        return Kind.NUMBER in found and (Kind.WORD not in found or fractions > found.count(Kind.WORD))

    first = next((index for index in filled if holds_readings(index)), filled[-1])
    if dated and first != filled[-1] and kinds(first).count(Kind.EMPTY) == len(judged) - 1:
        # A date alone, with a header after it, is a title.
        following = next((index for index in filled if index > first and holds_readings(index)), first)
        if any(kinds(index)[key] is Kind.WORD for index in filled if first < index < following):
            first = following

    def header_score(index: int) -> tuple[bool, int, bool, int]:
        names, row = cells(index), kinds(index)
        words = {name for name, kind in zip(names, row, strict=True) if kind is not Kind.NUMBER and name}
        full = 2 * sum(bool(names[place]) for place in numeric) > len(numeric) or not numeric
        if TIME_NAME.search(names[key]) and full:
            return full, len(judged), True, -index if len(judged) > 2 else index
        return full, len(words), False, -index if len(judged) > 2 else index

    header = max((index for index in filled if index < first), key=header_score, default=None)
    notes = []
    if header is not None and not header_score(header)[0]:
        header = None
    if (
        header is None
        and not dated
        and _numbers_the_columns([rows[index] for index in filled if index >= first])
    ):
        header, first = first, first + 1
        notes.append(f"Took the whole numbers of row {header + 1} as the names of the columns.")

    start = first
    if header is None:
        names = [""] * max(len(rows[index]) for index in filled[filled.index(first) :][:5])
        # Rows of nothing but missing readings still count.
        while start and set(kinds(start - 1)) - {Kind.EMPTY} == {Kind.MISSING}:
            start -= 1
    else:
        names = [unescape(" ".join(name.strip().splitlines())) for name in rows[header]]
        if sum(kind_of(name) is Kind.DATE for name in names[:20]) > max(len(names[:20]) // 2, 1):
            raise InputError(
                f"Times must run down a column, but row {header + 1} has them across. Transpose the table."
            )
        # Rows of units may come between the header and the readings.
        between = range(header + 1, first)
        start = next(
            (
                i
                for i in between
                if {*kinds(i)} & {Kind.NUMBER, Kind.DATE}
                or (not dated and rows[i] and Kind.WORD not in kinds(i))
            ),
            first,
        )
    if skipped := [index for index in filled if index < start and index != header]:
        example = quote(next(filter(str.strip, rows[skipped[0]])))
        notes.append(f"Skipped {count(len(skipped), 'row')} above the readings, starting with {example}.")
    return Layout(names, start, header is not None, min(judged[key], len(names) - 1), dated, notes)


def _numbers_the_columns(rows: list[list[str]]) -> bool:
    """Whether a first row of numbers is a header: 0, 1, 2 as pandas writes, or codes above fractions."""
    names = [name.strip() for name in rows[0][rows[0][0] == "" :]]
    if len(rows) < 2 or len(set(names)) < max(len(names), 2) or not all(map(str.isdecimal, names)):
        return False
    fractional = all("." in cell for row in rows[1:4] for cell in row[-len(names) :] if cell)
    counting = names == list(map(str, range(len(names))))
    return (fractional and (counting or len(names) > 2)) or (counting and (len(names) > 3 or not rows[0][0]))


def tidy(layout: Layout, columns: list[pa.ChunkedArray], lines: Ints, separator: str | None) -> Table:
    """Drops blank rows, comments, repeats of the header and the footer."""
    notes, key = list(layout.notes), columns[layout.key]
    blank = np.zeros(len(lines), bool)
    if all(column.null_count for column in columns[1:]):
        blank[:] = True
        for column in columns:
            blank &= _holds(pc.equal(pc.utf8_trim_whitespace(column), ""), if_null=True)
            if not blank.any():
                break
    remarks = _holds(pc.match_substring_regex(columns[0], "^#( |$)"))
    remarks |= _holds(pc.equal(key, layout.names[layout.key])) & (
        kind_of(layout.names[layout.key]) is Kind.WORD
    )
    end = len(lines)
    for row in np.flatnonzero(~blank)[::-1][:_FOOTER_ROWS].tolist():
        if kind_of(key[row].as_py() or "") in (Kind.DATE, Kind.NUMBER):
            end = row + 1
            break
        if not _is_footer([column[row].as_py() or "" for column in columns[:20]], layout.dated):
            end = row + 1
            break
        remarks[row] = True
    if not layout.dated:
        # Without times, a row of empty cells is all that keeps the place of missing readings.
        blank[:end] = False
    if blank.any():
        notes.append(f"Skipped {count(int(blank.sum()), 'blank row')}.")
    if remarks.any():
        notes.append(
            f"Skipped {count(int(remarks.sum()), 'row')} of remarks, totals or repeated names, "
            f"first row {lines[remarks.argmax()]}."
        )
    if (dropped := blank | remarks).any():
        columns, lines = pa.table(columns, layout.names).filter(~dropped).columns, lines[~dropped]
    return Table(layout.names, columns, lines, layout.named, separator, notes)


def _is_footer(cells: list[str], dated: bool) -> bool:
    written = [cell.strip() for cell in cells if cell.strip()]
    if not written or kind_of(written[0]) is not Kind.WORD:
        return False
    if _SUMMARY.match(written[0]):
        return True
    if dated:
        return all(kind_of(cell) is not Kind.NUMBER for cell in written)
    return len(written) == 1 < len(cells) and " " in written[0]


def _holds(condition: pa.ChunkedArray, if_null: bool = False) -> np.ndarray:
    return np.array(condition.fill_null(if_null).to_numpy())
