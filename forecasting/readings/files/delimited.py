"""Text with separators, split into cells by Arrow."""

import codecs
import csv
import io
import re
from itertools import islice
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from forecasting.errors import InputError, TooLargeError
from forecasting.readings.files.layout import HEAD_ROWS, Kind, find_layout, kind_of
from forecasting.readings.files.table import Table
from forecasting.readings.files.tidying import tidy
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import check_size
from forecasting.readings.time.zones import Ints
from forecasting.readings.wording import count, quote

MAX_COLUMNS = 50_000
_BLOCK_BYTES = 2**22
_SEPARATORS = "\t;|,"


def read_delimited(data: bytes, options: ReadOptions, max_cells: int) -> Table:
    data, encoding = _as_utf8(data, options.encoding)
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    head = _head(data)
    separator = _separator(head)
    if separator == " ":
        data = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=\r?$)|(?<=[ \t])[ \t]+", b"", data)
        head = _head(data)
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
    lines = _filled_lines(data, starts[layout.start])
    check_size(len(lines), len(layout.names) - 1, 2 * max_cells)
    columns, short = _cells(pa.py_buffer(data)[skipped:], separator, len(layout.names), lines)
    table = tidy(layout, columns, np.resize(lines, len(columns[0])), separator)
    if len(short := short[np.isin(short, table.lines)]):
        table.notes.append(
            f"Took as missing the absent cells of {count(len(short), 'short row')}, first row {short[0]}."
        )
    if not layout.dated and len(gaps := np.flatnonzero(np.diff(lines) > 1)):
        table.notes.append(f"Skipped empty lines among the readings, starting at row {lines[gaps[0]] + 1}.")
    if encoding == "cp1252" and not options.encoding:
        table.notes.append("Read the text as Windows-1252; if names look wrong, give `encoding`.")
    return table


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    # Readings hold too few letters to tell one legacy code page from another, so only one is offered.
    offered = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", encoding or "cp1252"]
    text = charset_normalizer.from_bytes(data, cp_isolation=offered, threshold=1, preemptive_behaviour=False).best()
    if text is None:
        raise InputError(
            f"The file must be Unicode or {quote(encoding or 'Windows-1252')} text, gzip, Parquet or xlsx, "
            "but it is none of them. For other text, give `encoding`."
        )
    return text.output(), text.encoding


def _head(data: bytes) -> list[str]:
    return [line.decode(errors="replace") for line in islice(io.BytesIO(data), HEAD_ROWS)]


def _filled_lines(data: bytes, start: int) -> Ints:
    """The numbers of the lines after the first `start`, less the empty ones, which Arrow skips."""
    numbered = islice(enumerate(io.BytesIO(data), 1), start, None)
    return np.fromiter((number for number, line in numbered if line[0] not in b"\r\n"), np.int64)


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each starts: a quoted cell may hold line ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:
        raise InputError(
            f"Quotes must be closed and line ends alike, but the row that begins {quote(lines[starts[-1]])} "
            "cannot be split into cells."
        ) from None
    return rows, starts


def _separator(head: list[str]) -> str:
    """The one that leaves the most of the text in cells that look like numbers or dates."""
    filled = [line.strip("\r\n") for line in head if line.strip()]
    # One column of numbers such as 1,5 under one name is not two columns.
    if len(filled) > 1 and "," not in filled[0] and kind_of(filled[0]) is Kind.WORD:
        lone = all(re.fullmatch(r"-?\d+([. ]\d{3})*(,\d+)?", line) for line in filled[1:])
        if lone and any("," in line for line in filled):
            return ";"
    sample = [line[:300].strip(" ") for line in filled[-16:]]

    def share_of_values(separator: str) -> float:
        rows = [row for line in sample for row in _split([line], separator)[0] if len(row) > 1]
        cells = [cell for row in rows for cell in row[:8]]
        values = "".join(cell for cell in cells if kind_of(cell) in (Kind.NUMBER, Kind.DATE))
        return len(values) / len("".join(cells)) if values and 3 * len(rows) >= len(sample) else 0

    shares = {mark: share_of_values(mark) for mark in _SEPARATORS if any(mark in line for line in sample)}
    if any(shares.values()):
        return max(shares, key=shares.__getitem__)
    return " " if share_of_values(" ") else ","


def _cells(body: pa.Buffer, separator: str, width: int, lines: Ints) -> tuple[list[pa.ChunkedArray], Ints]:
    """The columns, and the lines that were too short. Arrow leaves uneven rows to us."""
    uneven: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    def parse(text: pa.Buffer) -> pa.Table:
        names = list(map(str, range(width)))
        return arrow_csv.read_csv(
            text,
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )

    table = parse(body)
    lines = np.resize(lines, table.num_rows + len(uneven))
    if not uneven:
        return table.columns, lines[:0]
    indices, short, evened = list(uneven), [], io.BytesIO()
    writer = csv.writer(codecs.getwriter("utf-8")(evened), delimiter=separator)
    for index in indices:
        text = uneven.pop(index)
        cells = _split([text], separator)[0][0] if text.strip() else [text]
        overflows = any(map(str.strip, cells[width:])) and not text.startswith("#")
        if overflows and any(kind_of(cell) is not Kind.WORD for cell in cells[:width]):
            raise InputError(
                f"Rows must have {count(width, 'cell')}, like the first, but row {lines[index]} has "
                f"{len(cells):,}: {quote(text)}. A cell that holds {separator!r} must be in quotes."
            )
        if len(cells) < width:
            short.append(index)
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
    places = np.append(np.delete(np.arange(len(lines)), indices), indices)
    table = pa.concat_tables([table, parse(pa.py_buffer(evened.getvalue()))])
    return table.take(places.argsort()).columns, lines[short]
