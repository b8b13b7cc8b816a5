"""Time and memory of reading a CSV file, beside pandas.read_csv, and the cost of a request's times.

Regenerates the tables of docs/data.md: `python -m benchmarks.reading`.
"""

import resource
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.common import publish
from forecasting.readings import TimeGrid, place_readings, read_readings


def write_table(path: Path, rows: int, series: int) -> None:
    random = np.random.default_rng(0)
    columns = {f"meter_{n}": random.normal(500, 100, rows).round(4) for n in range(series)}
    times = np.datetime64("2020-01-01T00:00:00") + np.arange(rows) * np.timedelta64(60, "s")
    csv.write_csv(pa.table({"timestamp": times, **columns}), path)


def write_long_table(path: Path, rows: int, series: int) -> None:
    random, size = np.random.default_rng(0), rows * series
    columns = {
        "ds": np.tile(np.datetime64("2020-01-01") + np.arange(rows), series),
        "unique_id": np.repeat([f"item_{n}" for n in range(series)], rows),
        "y": random.poisson(5, size),
        "price": random.uniform(1, 9, size).round(2),
        "promo": random.choice(["none", "flyer", "tv"], size),
    }
    csv.write_csv(pa.table(columns), path)


def measure(reader: str, path: Path, known: tuple[str, ...]) -> tuple[float, float]:
    """CPU seconds of one read, and the peak megabytes of the whole process."""
    start = time.process_time()
    if reader == "forecastd":
        read_readings(path, known=known)
    else:
        pd.read_csv(path, index_col=0, parse_dates=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.process_time() - start, peak / 1e6


def compare_files(path: Path) -> None:
    cases, lines = [(250_000, 14, ()), (1_000_000, 14, ()), (1000, 3000, ()), (200, 20_000, ("price", "promo"))], []
    # A fresh process for each task, so that no peak is inherited from another.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for rows, series, known in cases:
            fresh.submit(write_long_table if known else write_table, path, rows, series).result()
            results = [fresh.submit(measure, reader, path, known).result() for reader in ("forecastd", "pandas")]
            shape = f"{rows:,} x {series:,}" + (", long, with two inputs" if known else "")
            costs = [f"{seconds:.2f} s, {peak:,.0f} MB" for seconds, peak in results]
            lines.append([shape, f"{path.stat().st_size / 1e6:.0f} MB", *costs])
    publish("data.md", "files", ["rows x series", "file", "forecastd", "`pandas.read_csv`"], lines)


def time_requests(path: Path) -> None:
    def cost(call: Callable[[], object], number: int = 500) -> str:
        best = min(timeit.repeat(call, timer=time.process_time, number=number, repeat=9)) / number
        return f"{best * 1e6:,.1f} µs"

    def answer(stamps: list[str], grid: TimeGrid) -> list[str] | None:
        timeline = place_readings(values, names, timestamps=stamps, grid=grid).timeline
        return timeline.span(192, 216).iso() if timeline else None

    values, names = np.zeros((192, 137)), tuple(f"meter_{n}" for n in range(137))
    lines = [["no times", cost(lambda: place_readings(values, names))]]
    for name, zone, model_zone in (("no zone", None, None), ("UTC", "UTC", None), ("Berlin", *["Europe/Berlin"] * 2)):
        stamps = [stamp.isoformat() for stamp in pd.date_range("2024-01-01", periods=192, freq="h", tz=zone)]
        timeline = place_readings(values, names, timestamps=stamps, timezone=model_zone).timeline
        assert timeline is not None
        lines.append([f"192 times in, 24 out, {name}", cost(partial(answer, stamps, timeline.grid))])
    write_table(path, 192, 137)
    lines.append(["CSV of any shape", cost(partial(read_readings, path.read_bytes()), number=10)])
    publish("data.md", "windows", ["window of 192 x 137", "CPU time"], lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        compare_files(Path(folder, "readings.csv"))
        time_requests(Path(folder, "body.csv"))
