"""Opens a file by what it holds, whatever it is called."""

import gzip
import io
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from forecasting.errors import InputError, TooLargeError
from forecasting.readings.files.delimited import read_delimited
from forecasting.readings.files.layout import HEAD_ROWS, find_layout
from forecasting.readings.files.table import Table, choose, columns_of
from forecasting.readings.files.tidying import tidy
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import check_size
from forecasting.readings.wording import quote

_GZIP, _PARQUET, _ARROW_FILE, _ARROW_STREAM = b"\x1f\x8b", b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BYTES_PER_CELL = 32
Source = Path | bytes | pd.DataFrame


def open_table(source: Source, options: ReadOptions, max_cells: int) -> Table:
    if isinstance(source, pd.DataFrame):
        return _read_frame(source, max_cells)
    limit = max_cells * _BYTES_PER_CELL + 2**16
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            data = _read(file, limit)
        if data.startswith(_GZIP):
            data = _read(gzip.GzipFile(fileobj=io.BytesIO(data)), limit)
        if data.startswith(_WORKBOOKS):
            return _read_workbook(data, options, max_cells)
        if data.startswith((_PARQUET, _ARROW_FILE, _ARROW_STREAM)):
            frame = _read_columnar(data, max_cells).to_pandas(date_as_object=False, split_blocks=True)
            return _read_frame(frame, max_cells)
        data, notes = _as_utf8(data, options)
        return read_delimited(data, options, max_cells, notes)
    except (OSError, EOFError, ValueError, zlib.error, pa.ArrowException, CalamineError) as error:
        name = quote(source.name) if isinstance(source, Path) else "the body"
        reason = getattr(error, "strerror", None) or quote(error)
        raise InputError(f"Cannot read {name} as CSV, gzip, Parquet, Arrow or xlsx: {reason}.") from None


def _read(file: io.BufferedIOBase, limit: int) -> bytes:
    data = b"".join(islice(iter(lambda: file.read(2**16), b""), limit // 2**16 + 1))
    if len(data) > limit:
        raise TooLargeError(f"At most {limit:,} bytes can be read, once unpacked, but there are more.")
    return data


def _as_utf8(data: bytes, options: ReadOptions) -> tuple[bytes, list[str]]:
    # Readings hold too few letters to tell one legacy code page from another, so only one is offered.
    offered = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", options.encoding or "cp1252"]
    text = charset_normalizer.from_bytes(data, cp_isolation=offered, threshold=1, preemptive_behaviour=False).best()
    if text is None:
        raise InputError(
            f"The file must be Parquet, xlsx, or text in Unicode or {quote(offered[-1])}. Give `encoding`."
        )
    guessed = text.encoding == "cp1252" and not options.encoding
    return text.output(), ["Read the text as Windows-1252; if names look wrong, give `encoding`."] if guessed else []


def _read_columnar(data: bytes, max_cells: int) -> pa.Table:
    if data.startswith(_PARQUET):
        parquet = pq.ParquetFile(pa.BufferReader(data))
        check_size(parquet.metadata.num_rows, parquet.metadata.num_columns - 1, max_cells)
        return parquet.read()
    file = pa.ipc.open_file(data) if data.startswith(_ARROW_FILE) else pa.ipc.open_stream(data)
    batches, rows = [], 0
    # Arrow says how many rows there are only batch by batch, and trusts a file's offsets unless told to check them.
    for batch in map(file.get_batch, range(file.num_record_batches)) if data.startswith(_ARROW_FILE) else file:
        check_size(rows := rows + batch.num_rows, max(batch.num_columns - 1, 1), max_cells)
        batch.validate(full=True)
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema)


def _read_frame(frame: pd.DataFrame, max_cells: int) -> Table:
    check_size(len(frame), len(frame.columns) - 1, max_cells, "the DataFrame")
    columns = [(column_name(label), values) for label, values in frame.items()]
    if not isinstance(frame.index, pd.RangeIndex):
        # An index that is also a column would be there twice.
        levels = map(frame.index.get_level_values, range(frame.index.nlevels))
        columns += [(str(level.name or ""), pd.Series(level)) for level in levels if level.name not in frame.columns]
    cells = [_cells(values) for _, values in columns]
    return Table([name.strip() for name, _ in columns], cells, np.arange(len(frame)) + 1)


def column_name(label: object) -> str:
    """The name of the series in a DataFrame's column, whose label may be anything."""
    return "/".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _cells(column: pd.Series[Any]) -> pa.ChunkedArray:
    """Numbers and timestamps stay as they are. The rest may mix words and dates, and is read as a file's text is."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    typed = column.dtype.kind in "iufM" and not str(column.dtype).startswith(("date32", "Sparse"))
    return pa.chunked_array(pa.array(column) if typed else pa.array(column.astype("str")).cast(pa.string()))


def _read_workbook(data: bytes, options: ReadOptions, max_cells: int) -> Table:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = book.sheet_names
    chosen = choose([options.sheet], names, options, "sheet") if options.sheet else []
    for index in chosen or range(len(names)):
        sheet = book.get_sheet_by_index(index, load_merged_cells=False)
        check_size(sheet.height - 1, sheet.width - 1, max_cells)
        cells = sheet.to_python(skip_empty_area=False)
        rows = [[str(cell).removesuffix(".0" * isinstance(cell, float)) for cell in row] for row in cells]
        if layout := find_layout(rows[:HEAD_ROWS], options):
            columns = columns_of(rows[layout.start :], len(rows[0]))
            table = tidy(layout, columns, np.arange(layout.start, len(rows)) + 1, None)
            if len(names) > 1 and not chosen:
                table.notes.append(f"Read the sheet {quote(names[index])}; `sheet` chooses another.")
            return table
    raise InputError("The workbook must have rows of numbers, but none were found. `sheet` chooses a sheet.")
