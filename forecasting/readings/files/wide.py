"""Wide tables, which have a column for each series."""

import re
from collections import Counter

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.files.numbers import read_numbers
from forecasting.readings.files.table import Table
from forecasting.readings.files.times import read_times
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Floats
from forecasting.readings.rows import Records
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.wording import listing

_INDEX_NAME = re.compile(r"|unnamed: 0(\.\d)?|level_0", re.I)
_COUNTER_NAME = re.compile(r"index|id|idx|no\.?|nr\.?|#|row|rownames|row[ _]?(id|number)|\.\.\.1", re.I)


def read_wide(table: Table, options: ReadOptions, grid: TimeGrid | None) -> Records:
    for option in filter(options.insists_on, ("static",) if table.long_columns else ("static", "value_column")):
        raise InputError(f"`{option}` is for long tables, which have a row for each reading and an `id_column`.")
    stamps, rest = read_times(table, options), table.others(table.time_columns)
    if columns := [column for column in table.chosen(options, "columns") if column not in table.time_columns]:
        values, in_file = read_numbers(table, columns, options), Counter(table.names)
    else:
        columns, values = readings_among(table, rest, options, keep_empty=options.follows_training or bool(grid))
        in_file = Counter(map(table.name, columns))
    series = tuple(map(table.name, columns))
    if repeated := [name for name in dict.fromkeys(series) if in_file[name] > 1]:
        raise InputError(f"Each series needs its own name, but the header repeats {listing(repeated)}.")
    if options.insists_on("known") and (absent := [name for name in options.known if name not in series]):
        raise InputError(f"`known` names {listing(absent)}, but the series that were read are {listing(series)}.")
    # A column that was left out of training must not turn up later as an unknown series.
    if table.named and len(columns) < len(rest):
        table.settled["columns"] = options.columns or series
    return Records(values, series, stamps)


def readings_among(table: Table, among: list[int], options: ReadOptions, keep_empty: bool) -> tuple[list[int], Floats]:
    """The columns that hold readings, and those readings. The other columns are named in the notes."""
    aside: dict[str, list[str]] = {"text": [], "no readings": [], "row numbers": []}
    text: set[int] = set()
    values = read_numbers(table, among, options, text)
    blank, kept = np.asarray(np.isnan(values).all(axis=0)), []
    for index, column in enumerate(among):
        name = table.names[column]
        if column in text:
            aside["text"].append(table.name(column))
        elif blank[index] and not (keep_empty and (name or (not table.named and column < among[-1]))):
            aside["no readings"] += [name] if name else []
        elif table.named and _is_index(name, values[:, index]):
            aside["row numbers"].append(table.name(column))
        else:
            kept.append(index)
    if not kept:
        raise InputError(f"The file must have a column of readings, but none of {listing(table.all_names())} is one.")
    table.notes += [f"Set aside columns with {why}: {listing(names)}." for why, names in aside.items() if names]
    return [among[index] for index in kept], values if len(kept) == len(among) else values.take(kept, axis=1)


def _is_index(name: str, values: Floats) -> bool:
    if _INDEX_NAME.fullmatch(name):
        return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)
    return bool(_COUNTER_NAME.fullmatch(name) and (np.diff(np.sort(values)) == 1).all())
