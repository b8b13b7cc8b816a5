"""Drops the rows among and below the readings that are not readings."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.readings.files.layout import Kind, Layout, kind_of
from forecasting.readings.files.table import Table
from forecasting.readings.time.zones import Ints, Mask
from forecasting.readings.wording import count

_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|mean|average|avg|min|max|gesamt)\b", re.I)
_FOOTER_ROWS = 30


def tidy(layout: Layout, columns: list[pa.ChunkedArray], lines: Ints, separator: str | None) -> Table:
    table = Table(layout.names, columns, lines, layout.named, separator, list(layout.notes))
    key, key_name = columns[layout.key], layout.names[layout.key]
    blank = _blank_rows(columns)
    remarks = _where(pc.match_substring_regex(columns[0], "^#( |$)"))
    if kind_of(key_name) is Kind.WORD:
        remarks |= _where(pc.equal(key, key_name))
    end = 0
    for row in np.flatnonzero(~blank & ~remarks)[::-1][:_FOOTER_ROWS].tolist():
        if not _is_footer([column[row].as_py() or "" for column in columns[:20]], layout):
            end = row + 1
            break
        remarks[row] = True
    if not layout.dated:
        # Without times, a row of empty cells is all that keeps the place of missing readings.
        # A line of nothing but spaces is not such a row.
        places = blank & ~_where(pc.and_(columns[0].is_valid(), columns[-1].is_null()))
        places[end:] = False
        blank &= ~places
        if places.any():
            table.notes.append(f"Took {count(int(places.sum()), 'row')} of empty cells as missing readings.")
    if blank.any():
        table.notes.append(f"Skipped {count(int(blank.sum()), 'blank row')}.")
    if remarks.any():
        table.notes.append(
            f"Skipped {count(int(remarks.sum()), 'row')} of remarks, totals or repeated names, "
            f"starting at row {lines[remarks.argmax()]}."
        )
    table.keep(~(blank | remarks))
    return table


def _blank_rows(columns: list[pa.ChunkedArray]) -> Mask:
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        blank &= ~_where(pc.not_equal(pc.utf8_trim_whitespace(column), ""))
        if not blank.any():
            break
    return blank


def _is_footer(cells: list[str], layout: Layout) -> bool:
    written = [cell.strip() for cell in cells if cell.strip()]
    if not written or kind_of(written[0]) is not Kind.WORD:
        return False
    key = kind_of(cells[layout.key]) if layout.key < len(cells) else Kind.DATE
    if key in (Kind.DATE, Kind.NUMBER):
        return False
    if _SUMMARY.match(written[0]):
        return True
    if layout.dated:
        return all(kind_of(cell) is not Kind.NUMBER for cell in written)
    return len(written) == 1 < len(cells) and " " in written[0]


def _where(condition: pa.ChunkedArray) -> Mask:
    return np.array(condition.fill_null(False).to_numpy())
