"""The two ways in: a table, and the arrays of a request."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.options import NO_OPTIONS, ReadOptions
from forecasting.readings.readings import MAX_CELLS, Floats, Readings, check_size, without_sentinels
from forecasting.readings.rows import Records
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.time.placing import place
from forecasting.readings.time.stamps import parse_iso
from forecasting.readings.time.zones import find_zone

if TYPE_CHECKING:
    from pandas import DataFrame


def read_readings(
    source: Path | bytes | DataFrame,
    options: ReadOptions = NO_OPTIONS,
    grid: TimeGrid | None = None,
    max_cells: int = MAX_CELLS,
    known: Sequence[str] = (),
    static: Sequence[str] = (),
) -> Readings:
    """Reads a file, a DataFrame or a CSV body, on a model's `grid`. `known` and `static` replace those options."""
    # Arrow and pandas are slow to import, and a server that is only sent JSON never needs them.
    from forecasting.readings.files.reader import read_file

    inputs = {"known": tuple(known) or options.known, "static": tuple(static) or options.static}
    return read_file(source, options.model_copy(update=inputs), grid, max_cells)


def place_readings(
    values: Floats,
    series: Sequence[str],
    *,
    timestamps: list[str] | None = None,
    end: str | None = None,
    timezone: str | None = None,
    grid: TimeGrid | None = None,
    options: ReadOptions = NO_OPTIONS,
    max_cells: int = MAX_CELLS,
) -> Readings:
    """Gives finite or NaN `values` their times: one for each row, or that of the last row alone."""
    check_size(len(values), len(series), max_cells, "the window")
    values = without_sentinels(np.ascontiguousarray(values, dtype=np.float64), options.missing_values)
    if timezone is not None:
        find_zone(timezone)
    zone, names = timezone or options.timezone, tuple(series)
    if timestamps is not None:
        if end is not None:
            raise InputError("Give either `timestamps` or `end`, not both.")
        if len(timestamps) != len(values) or not timestamps:
            found = f"{len(timestamps):,} times and {len(values):,} rows"
            raise InputError(f"`timestamps` must have a time for each row of a window that is not empty: {found}.")
        stamps = parse_iso(timestamps, "timestamps[{}]".format)
        return place(Records(values, names, stamps), zone, grid, options, max_cells)
    if end is None:
        return Readings(values, names, None, (), True, options)
    if grid is None:
        raise InputError("`end` needs the model's step, but it is pretrained or had no times. Send `timestamps`.")
    # Only the time is placed, so the one record needs no values.
    last = place(Records(np.empty((1, 0)), (), parse_iso([end], lambda _: "end")), zone, grid, options, max_cells)
    assert last.timeline is not None
    return Readings(values, names, last.timeline.span(1 - len(values), 1), last.notes, True, options)
