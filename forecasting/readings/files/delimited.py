"""Text with separators, split into cells by Arrow."""

import csv
import io
import re
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from forecasting.errors import InputError, TooLargeError
from forecasting.readings.files.layout import HEAD_ROWS, find_layout, kind_of
from forecasting.readings.files.table import Table, columns_of
from forecasting.readings.files.tidying import tidy
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import check_size
from forecasting.readings.time.zones import Ints
from forecasting.readings.wording import count, quote

MAX_COLUMNS = 50_000
_SEPARATORS = "\t;|,"
_ONE_KIND = "Keep one kind of row, under a header such as date,00:00,00:30 for a day in each row."


def read_delimited(data: bytes, options: ReadOptions, max_cells: int, notes: list[str]) -> Table:
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    head = [line.decode() for line in islice(io.BytesIO(data), HEAD_ROWS)]
    if re.search(r"(?m)^200,.*\n300,\d{8},", "".join(head[:4])):
        raise InputError(f"The file must be one table, but it is a NEM12 meter file. {_ONE_KIND}")
    separator = _separator(head)
    if separator == " ":
        data = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=\r?$)|(?<=[ \t])[ \t]+", b"", data)
        head = [line.decode() for line in islice(io.BytesIO(data), HEAD_ROWS)]
    widest = max((line.count(separator) + 1 for line in head), default=0)
    if widest > MAX_COLUMNS:
        raise TooLargeError(f"At most {MAX_COLUMNS:,} columns can be read, but there are {widest:,}.")
    # A first, generous check: the header and the column of times are not readings.
    check_size(data.count(b"\n") - HEAD_ROWS, max(widest - 1, 1), 2 * max_cells)

    rows, starts = _split(head, separator)
    layout = find_layout(rows, options)
    if layout is None:
        found = f"it begins {quote(head[0].strip())} and has none" if head else "it is empty"
        raise InputError(f"The file must have rows of numbers, but {found}.")
    skipped = sum(map(len, islice(io.BytesIO(data), starts[layout.start])))
    # Arrow skips empty lines, so the others are numbered here.
    numbered = islice(enumerate(io.BytesIO(data), 1), starts[layout.start], None)
    lines = np.fromiter((number for number, line in numbered if line[0] not in b"\r\n"), np.int64)
    check_size(len(lines), len(layout.names) - 1, 2 * max_cells)
    columns, short = _cells(pa.py_buffer(data)[skipped:], separator, len(layout.names), lines)
    table = tidy(layout._replace(notes=notes + layout.notes), columns, np.resize(lines, len(columns[0])), separator)
    if len(short := short[np.isin(short, table.lines)]):
        table.notes.append(f"Filled {count(len(short), 'short row')} with missing readings, first row {short[0]}.")
    if not layout.dated and len(gaps := np.flatnonzero(np.diff(lines) > 1)):
        table.notes.append(f"Skipped empty lines among the readings, starting at row {lines[gaps[0]] + 1}.")
    return table


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each starts: a quoted cell may hold line ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:
        begins = quote(lines[starts[-1]])
        raise InputError(f"Quotes must be closed and line ends alike, but are not in the row {begins}.") from None
    return rows, starts


def _separator(head: list[str]) -> str:
    """The one that leaves the most of the text in cells that look like numbers or dates."""
    filled = [line.strip("\r\n") for line in head if line.strip()]
    # One column of numbers such as 1,5 under one name is not two columns.
    if len(filled) > 1 and "," not in filled[0] and kind_of(filled[0]) == "word":
        lone = all(re.fullmatch(r"-?\d+([. ]\d{3})*(,\d+)?", line) for line in filled[1:])
        if lone and any("," in line for line in filled):
            return ";"
    sample = [line[:300].strip(" ") for line in filled[-16:]]

    def share_of_values(separator: str) -> float:
        rows = [row for line in sample for row in _split([line], separator)[0] if len(row) > 1]
        cells = [cell for row in rows for cell in row[:8]]
        values = "".join(cell for cell in cells if kind_of(cell) in ("number", "date"))
        return len(values) / len("".join(cells)) if values and 3 * len(rows) >= len(sample) else 0

    shares = {mark: share_of_values(mark) for mark in _SEPARATORS if any(mark in line for line in sample)}
    return max(shares, key=shares.__getitem__) if any(shares.values()) else " " if share_of_values(" ") else ","


def _cells(body: pa.Buffer, separator: str, width: int, lines: Ints) -> tuple[list[pa.ChunkedArray], Ints]:
    """The columns, and the lines that were too short. Arrow leaves uneven rows to us."""
    if width > 1000 and len(lines) <= HEAD_ROWS:
        # Arrow would take some kilobytes for each column, however short it is.
        few = [row for row in _split(list(io.StringIO(body.to_pybytes().decode())), separator)[0] if row]
        if {len(row) for row in few} == {width}:
            return columns_of(few, width), lines[:0]
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    as_text = {str(column): pa.string() for column in range(width)}
    table = arrow_csv.read_csv(
        body,
        arrow_csv.ReadOptions(column_names=list(as_text), use_threads=False, block_size=2**22),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside),
        arrow_csv.ConvertOptions(column_types=as_text, null_values=[""], strings_can_be_null=True),
    )
    if not uneven:
        return table.columns, lines[:0]
    lines = np.resize(lines, table.num_rows + len(uneven))
    rows = {index: _split([text], separator)[0][0] if text.strip() else [text] for index, text in uneven.items()}
    for index, cells in rows.items():
        overflows = any(map(str.strip, cells[width:])) and not cells[0].startswith("#")
        if overflows and any(kind_of(cell) != "word" for cell in cells[:width]):
            advice = _ONE_KIND if len(cells) > 2 * width else f"A cell that holds {separator!r} must be in quotes."
            found = f"row {lines[index]} has {len(cells):,}: {quote(uneven[index])}"
            raise InputError(f"Rows must have {count(width, 'cell')}, like the first, but {found}. {advice}")
    evened = pa.table(columns_of(list(rows.values()), width), schema=table.schema)
    places = np.append(np.delete(np.arange(len(lines)), list(rows)), list(rows))
    table = pa.concat_tables([table, evened]).take(places.argsort())
    return table.columns, lines[[index for index, cells in rows.items() if len(cells) < width]]
