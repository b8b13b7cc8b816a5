"""Long tables of forecasts as CSV and Parquet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from forecasting.errors import InputError
from forecasting.readings.writer import escape


def check_table_path(path: Path, data: Path) -> None:
    if path.exists() and data.exists() and path.samefile(data):
        raise InputError(f"--forecasts would write over the readings in {path.name!r}; name another file")
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--forecasts needs a file name ending in .csv or .parquet; found {path.name!r}")


def write_table(table: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        table.to_parquet(path, index=False)
    else:
        path.write_bytes(as_csv(table))


def as_csv(table: pd.DataFrame) -> bytes:
    # A long table repeats few names and times, so each is spelt once.
    spellings = {"unique_id": escape} | dict.fromkeys(table.select_dtypes(["datetime", "datetimetz"]), _iso)
    texts = {str(name): table[name].astype("category").map(spell) for name, spell in spellings.items()}
    buffer = pa.BufferOutputStream()
    buffer.write((",".join(table.columns) + "\n").encode())
    rows = pa.Table.from_pandas(table.assign(**texts), preserve_index=False)
    csv.write_csv(rows, buffer, csv.WriteOptions(include_header=False))
    return buffer.getvalue().to_pybytes()


def _iso(time: pd.Timestamp) -> str:
    return time.isoformat()
