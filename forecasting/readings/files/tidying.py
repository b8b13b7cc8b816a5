"""Drops the rows among and below the readings that are not readings."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.readings.files.layout import Layout, kind_of
from forecasting.readings.files.table import Table
from forecasting.readings.time.zones import Ints, Mask
from forecasting.readings.wording import count

_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|mean|average|avg|min|max|gesamt)\b", re.I)
_FOOTER_ROWS = 30


def tidy(layout: Layout, columns: list[pa.ChunkedArray], lines: Ints, separator: str | None) -> Table:
    table = Table(layout.names, columns, lines, layout.named, separator, list(layout.notes))
    key, key_name = columns[layout.key], layout.names[layout.key]
    blank = np.ones(len(lines), bool)
    for column in columns:
        blank &= blank.any() and ~_where(pc.not_equal(pc.utf8_trim_whitespace(column), ""))
    remarks = _where(pc.match_substring_regex(columns[0], "^(#( |$)|```)"))
    if kind_of(key_name) == "word":
        remarks |= _where(pc.equal(key, key_name))
    end = 0
    for row in np.flatnonzero(~blank & ~remarks)[::-1][:_FOOTER_ROWS].tolist():
        if not _is_footer([column[row].as_py() or "" for column in columns], layout):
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
        rows = count(int(remarks.sum()), "row")
        table.notes.append(f"Skipped {rows} of remarks, totals or repeated names, first row {lines[remarks.argmax()]}.")
    table.keep(~(blank | remarks))
    return table


def _is_footer(cells: list[str], layout: Layout) -> bool:
    written = [cell.strip() for cell in cells if cell.strip()]
    key = kind_of(cells[layout.key])
    if not written or kind_of(written[0]) != "word" or key == "date":
        return False
    if key == "number" or _SUMMARY.match(written[0]):
        return key != "number" or written[0].lower() == "total"
    remark = len(written) == 1 < len(cells) and " " in written[0]
    return "number" not in map(kind_of, written) if layout.dated else remark


def _where(condition: pa.ChunkedArray) -> Mask:
    return np.array(condition.fill_null(False).to_numpy())
