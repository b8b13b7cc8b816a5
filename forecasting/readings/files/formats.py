"""Opens a file by what it holds, whatever it is called."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from forecasting.errors import InputError, TooLargeError
from forecasting.readings.files.delimited import read_delimited
from forecasting.readings.files.layout import HEAD_ROWS, find_layout
from forecasting.readings.files.table import Table, choose
from forecasting.readings.files.tidying import tidy
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import check_size
from forecasting.readings.wording import listing, quote

_GZIP, _PARQUET, _ZIP, _XLS = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BYTES_PER_CELL = 32


def open_table(source: Path | bytes | pd.DataFrame, options: ReadOptions, max_cells: int) -> Table:
    if isinstance(source, pd.DataFrame):
        return _read_frame(source, max_cells)
    limit = max_cells * _BYTES_PER_CELL + 2**16
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            data = _read(file, limit)
        if data.startswith(_GZIP):
            data = _read(gzip.GzipFile(fileobj=io.BytesIO(data)), limit)
        if not data.startswith((_PARQUET, _ZIP, _XLS)):
            return read_delimited(data, options, max_cells)
        if not isinstance(source, Path):
            raise InputError("The body must be CSV text, but it is a Parquet file, a workbook or an archive.")
        if data.startswith(_PARQUET):
            return _read_parquet(data, max_cells)
        return _read_workbook(data, options, max_cells)
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, pa.ArrowException, CalamineError) as error:
        name = quote(source.name) if isinstance(source, Path) else "the body"
        reason = getattr(error, "strerror", None) or quote(error)
        raise InputError(f"Cannot read {name} as CSV, gzip, Parquet or xlsx: {reason}.") from None


def _read(file: io.BufferedIOBase, limit: int) -> bytes:
    data = io.BytesIO()
    while piece := file.read(2**20):
        data.write(piece)
        if data.tell() > limit:
            raise TooLargeError(f"At most {limit:,} bytes can be read, once unpacked, but there are more.")
    return data.getvalue()


def _read_parquet(data: bytes, max_cells: int) -> Table:
    file = pq.ParquetFile(pa.BufferReader(data))
    check_size(file.metadata.num_rows, file.metadata.num_columns - 1, max_cells)
    table = file.read()
    table.validate(full=True)
    return _from_arrow(table)


def _read_frame(frame: pd.DataFrame, max_cells: int) -> Table:
    check_size(len(frame), len(frame.columns) - 1, max_cells, "the DataFrame")
    frame = frame.set_axis(list(map(column_name, frame.columns)), axis=1)
    if repeated := frame.columns[frame.columns.duplicated()].unique().tolist():
        raise InputError(f"Each series needs its own name, but the DataFrame repeats {listing(repeated)}.")
    # A column of objects may mix numbers, words and dates. As text, it is read as a file's column is.
    frame = frame.astype({name: "str" for name, kind in frame.dtypes.items() if kind == np.dtype(object)})
    # An index that is also a column would be there twice.
    repeats_a_column = any(name in frame.columns for name in frame.index.names)
    try:
        return _from_arrow(pa.Table.from_pandas(frame, preserve_index=False if repeats_a_column else None, nthreads=1))
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"The DataFrame must hold numbers, times and text, but {quote(error.args[-1])}.") from None


def column_name(label: object) -> str:
    """The name of the series in a DataFrame's column, whose label may be anything."""
    return "/".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _from_arrow(table: pa.Table) -> Table:
    saved = (table.schema.pandas_metadata or {}).get("columns", [])
    dtypes = {column.get("field_name"): column.get("numpy_type") or "" for column in saved}
    names = ["" if name.startswith("__index_level_") else name.strip() for name in table.column_names]
    columns = [_plain(table[index], dtypes.get(name, "")) for index, name in enumerate(table.column_names)]
    return Table(names, columns, np.arange(table.num_rows) + 1)


def _plain(column: pa.ChunkedArray, pandas_dtype: str) -> pa.ChunkedArray:
    """Leaves numbers and timestamps as they are, and makes text of the rest."""
    kind = column.type
    if pandas_dtype.startswith("period["):
        periods = pd.PeriodIndex.from_ordinals(column.cast(pa.int64()).to_numpy(), freq=pandas_dtype[7:-1])
        return pa.chunked_array([periods.to_timestamp()])
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind):
        return column
    if pa.types.is_nested(kind):
        return pa.chunked_array([pa.repeat(str(kind), len(column))])
    return column.cast(pa.string())


def _read_workbook(data: bytes, options: ReadOptions, max_cells: int) -> Table:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = book.sheet_names
    chosen = choose([options.sheet], names, options, "sheet") if options.sheet else []
    for index in chosen or range(len(names)):
        sheet = book.get_sheet_by_index(index, load_merged_cells=False)
        check_size(sheet.height - 1, sheet.width - 1, max_cells)
        rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
        if layout := find_layout(rows[:HEAD_ROWS], options):
            body = zip(*rows[layout.start :], strict=True)
            columns = [pa.chunked_array([[cell or None for cell in cells]], pa.string()) for cells in body]
            table = tidy(layout, columns, np.arange(layout.start, len(rows)) + 1, None)
            if len(names) > 1 and not chosen:
                table.notes.append(f"Read the sheet {quote(names[index])}; `sheet` chooses another.")
            return table
    raise InputError("The workbook must have rows of numbers, but none were found. `sheet` chooses a sheet.")


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
