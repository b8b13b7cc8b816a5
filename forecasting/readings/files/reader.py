"""Gives each column of a table its part: the times, a series, or set aside."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.files.dates import DAY_FIRST, IN_ORDER
from forecasting.readings.files.formats import Source, open_table
from forecasting.readings.files.inputs import attribute, read_labels
from forecasting.readings.files.long import (
    alignment,
    in_order,
    long_columns,
    series_of_rows,
    steps_behind,
    telling_columns,
)
from forecasting.readings.files.numbers import Numbers, read_numbers
from forecasting.readings.files.reshaping import reshaped
from forecasting.readings.files.table import Table, Times, choose
from forecasting.readings.files.time_parts import part_of
from forecasting.readings.files.times import read_times, times_in
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Floats, Input, Readings, check_size
from forecasting.readings.rows import Records, RepeatedTimeError, fill_rows
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.time.placing import place
from forecasting.readings.time.zones import to_instants
from forecasting.readings.wording import listing, quote

_INDEX_NAME = re.compile(r"|unnamed: 0(\.\d)?|level_0", re.I)
_DAY_PART_NAME = re.compile(r"[^,]*(period|interval|slot|half.?hour)[^,]*|sp|hh", re.I)
_COUNTER_NAME = re.compile(r"index|id|idx|no\.?|nr\.?|#|row|rownames|row[ _]?(id|number)|\.\.\.1", re.I)


def read_file(source: Source, options: ReadOptions, grid: TimeGrid | None, max_cells: int) -> Readings:
    table = open_table(source, options, max_cells)
    if shape := len(table.lines) and reshaped(table, options, grid):
        table, id_columns, value_columns = shape.table, shape.id_columns, shape.value_columns
    else:
        id_columns, value_columns = long_columns(table, options)
    if not len(table.lines):
        raise InputError("The file must have rows of readings, but it has none.")
    long, known, static = bool(id_columns), [], []
    if long:
        ids, names = series_of_rows(table, id_columns, options)
        known, static = _input_columns(table, names, value_columns, options)
    elif options.insists_on("static"):
        raise InputError("`static` is for long tables, and needs `id_column` to name the series.")
    not_times = id_columns + value_columns + known + static
    times = times_in(table, [0], options) if shape else read_times(table, options, not_times, long)
    date_order = times.order or (shape.date_order if shape else None)
    if date_order and not options.insists_on("date_format"):
        table.notes.append(f"Read dates as {'day' if date_order == DAY_FIRST else 'month'} first.")
    rest = table.others(times.columns + id_columns + known + static)
    inputs: dict[int, Input] = {}
    if long:
        ids, names, times = in_order(ids, names, times, table.notes)
        inputs = {column: labels for column in known + static if (labels := read_labels(table, column, options))}
        numeric = _value_column(table, value_columns, rest, options) + [c for c in known + static if c not in inputs]
        numbers = read_numbers(table, numeric, options, all_numeric=True)
        inputs |= {column: Input(values) for column, values in zip(numeric, numbers.values.T, strict=True)}
        values = np.column_stack([inputs[column].values for column in numeric[:1] + known])
        records = Records(values, names, ids, tuple(map(table.name, known)))
    else:
        records, numbers = _wide(table, rest, options, keep_empty=options.follows_training or bool(grid))
        if options.insists_on("known"):
            choose(options.known, list(records.series), options, "known")
    attributes = {table.name(column): attribute(table, column, inputs[column], ids) for column in static}
    check_size(len(records.values), records.values.shape[1], max_cells)

    # A column that was left out of training must not turn up later as an unknown series.
    narrowed = not long and table.named and len(records.series) < len(rest)
    labelled = [table.name(column) for column, each in inputs.items() if each.categories]
    settled = {
        "date_format": options.date_format or date_order,
        "decimal": numbers.decimal or options.decimal,
        "columns": options.columns or records.series * narrowed,
        "step_size": options.step_size or (times.step_count and times.step_count.step),
        "categorical": tuple(dict.fromkeys([*options.categorical, *labelled])),
        "align": alignment(ids, times, options) if long else options.align,
    }
    if options.insists_on("align") and not (long and times.step_count):
        raise InputError("`align` is for long tables that count their steps, and have no dates.")
    options = options.model_copy(update=settled)
    if options.timezone and times.stamps and times.stamps.offsets is None:
        # Many exports keep an empty row for the hour that the clocks skip.
        before, after = to_instants(times.stamps.wall - options.hour_ending, options.timezone)
        if len(rows := np.flatnonzero((before <= after) | ~np.isnan(records.values).all(axis=1))):
            records, times = records.take(rows), times.take(rows)
    try:
        if times.stamps:
            readings = place(records, times.stamps, options.timezone, grid, options, max_cells)
        else:
            readings = _untimed(records, times, table, options, max_cells)
    except RepeatedTimeError as error:
        raise _with_advice(error, table, times) from None
    values, *by_input = map(np.ascontiguousarray, np.hsplit(readings.values, 1 + len(known)))
    return replace(
        readings,
        values=values,
        notes=(*table.notes, *readings.notes),
        named=table.named or long,
        options=options,
        inputs={table.name(c): Input(each, inputs[c].categories) for c, each in zip(known, by_input, strict=True)},
        static=attributes,
    )


def _input_columns(table: Table, series: tuple[str, ...], values: list[int], options: ReadOptions) -> list[list[int]]:
    """The known and the static columns. A later file may lack some, and `known` may also name whole series."""
    known = [name for name in options.known if name in table.names or name not in series]
    chosen = [
        [column for name in dict.fromkeys(names) for column in choose([name], table.all_names(), options, option)]
        for option, names in (("known", known), ("static", options.static))
    ]
    if twice := [table.name(column) for column, uses in Counter(values + chosen[0] + chosen[1]).items() if uses > 1]:
        raise InputError(
            f"A column is the readings, `known` or `static`, but {listing(twice)} is given as two of them."
        )
    return chosen


def _untimed(records: Records, times: Times, table: Table, options: ReadOptions, max_cells: int) -> Readings:
    for option in ("freq", "aggregate", "timezone", "hour_ending", "date_format"):
        if options.insists_on(option):
            raise InputError(f"`{option}` needs times, but no column holds dates. Name one with `time_column`.")
    if times.steps is None:
        return Readings(records.values, records.series, None)
    if times.step_count and options.step_size and abs(times.step_count.step / options.step_size - 1) > 0.1:
        found = f"it rises by {times.step_count.step:g}"
        raise InputError(f"The step count must rise by the model's `step_size`, {options.step_size:g}, but {found}.")
    notes: list[str] = []
    steps, behind = times.steps, {}
    if options.align == "ends" and times.step_count and records.ids is not None:
        shifts = steps_behind(records.ids, steps, ~np.isnan(records.values[:, 0]))
        steps, behind = steps + shifts[records.ids], dict(zip(records.series, shifts.tolist(), strict=True))
        notes.append("Lined the series up by their last readings; if they share one clock, give `align=steps`.")
    records, order, _ = records.sorted_by(steps, notes)
    steps, lines = (steps, table.lines) if order is None else (steps[order], table.lines[order])
    values, first = fill_rows(records, steps, steps, options, max_cells, lambda i: f"row {lines[i]}", notes)
    counted = times.step_count and times.step_count._replace(
        first=times.step_count.first + first * times.step_count.step
    )
    return Readings(values, records.series, None, tuple(notes), step_count=counted, steps_behind=behind)


def _with_advice(error: RepeatedTimeError, table: Table, times: Times) -> InputError:
    """Where most times repeat, the rows usually belong to different series or hours, and combining would ruin them."""
    keys = times.keys
    if keys is None or len(keys) != len(table.lines) or error.repeats < max(len(keys) // 4, 2):
        if len(times.columns) > 1 and part_of(table, times.columns[1]) == "week":
            advice = "Weeks are ISO weeks: the last days of December may be in week 1 of the next year."
            return InputError(f"{error.problem} {advice} Correct the year or remove the row. {IN_ORDER}")
        return error if times.stamps else InputError(f"{error.problem} Remove one.")
    # A column with another value in most rows holds readings or serial numbers.
    among = [each for each in table.others(times.columns) if 2 * len(table.columns[each].unique()) <= len(keys)]
    telling = ",".join(map(table.name, telling_columns(table, keys, among)))
    if times.stamps and _DAY_PART_NAME.fullmatch(telling):
        advice = f"{quote(telling)} seems to number the parts of each day. Replace it with the time of day."
        return InputError(f"{error.problem} {advice} {IN_ORDER} Then choose the series with `columns`.")
    column, option = (quote(telling), f"id_column={telling}") if telling else ("a column", "id_column")
    advice = f"If {column} names the series, give `{option}`. If a column has the hour, add it to `time_column`."
    if not times.stamps:
        advice += f" {IN_ORDER}"
    elif not telling and len(set(np.unique(keys, return_counts=True)[1][1:-1])) > 2:
        # Events, such as single sales, come in changing numbers.
        advice += " If the rows are events, `aggregate` (mean, sum or last) combines them."
    return InputError(f"{error.problem} {advice}")


def _wide(table: Table, rest: list[int], options: ReadOptions, keep_empty: bool) -> tuple[Records, Numbers]:
    not_series = set(table.others(rest))
    chosen = [column for column in table.chosen(options, "columns") if column not in not_series]
    columns = chosen or rest
    numbers = read_numbers(table, columns, options, all_numeric=bool(chosen))
    kept = list(range(len(columns))) if chosen else _series_among(table, columns, numbers, keep_empty)
    if not kept:
        raise InputError(f"The file must have a column of readings, but none of {listing(table.all_names())} is one.")
    series = tuple(table.name(columns[index]) for index in kept)
    in_file = Counter(table.names if chosen else series)
    if repeated := [name for name in dict.fromkeys(series) if in_file[name] > 1]:
        raise InputError(f"Each series needs its own name, but the header repeats {listing(repeated)}.")
    return Records(numbers.values if len(kept) == len(columns) else numbers.values.take(kept, axis=1), series), numbers


def _series_among(table: Table, columns: list[int], numbers: Numbers, keep_empty: bool) -> list[int]:
    """The places of the columns that hold readings. The others are named in the notes."""
    blank = np.asarray(np.isnan(numbers.values).all(axis=0))
    kept, text = [], set(numbers.text)
    aside: dict[str, list[str]] = {"text": [], "no readings": [], "row numbers": []}
    for index, column in enumerate(columns):
        name = table.names[column]
        if column in text:
            aside["text"].append(table.name(column))
        elif blank[index] and not (keep_empty and (name or (not table.named and column < columns[-1]))):
            aside["no readings"] += [name] if name else []
        elif table.named and _is_index(name, numbers.values[:, index]):
            aside["row numbers"].append(table.name(column))
        else:
            kept.append(index)
    table.notes += [f"Set aside columns with {why}: {listing(names)}." for why, names in aside.items() if names]
    return kept


def _is_index(name: str, values: Floats) -> bool:
    if _INDEX_NAME.fullmatch(name):
        return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)
    return bool(_COUNTER_NAME.fullmatch(name) and (np.diff(np.sort(values)) == 1).all())


def _value_column(table: Table, chosen: list[int], rest: list[int], options: ReadOptions) -> list[int]:
    if not chosen:
        any_column = options.model_copy(update={"columns": ()})
        numeric = _wide(table.without_notes(), rest, any_column, keep_empty=False)[0].series
        chosen = [column for column in rest if table.name(column) in numeric]
    if len(chosen) != 1:
        found = listing([table.name(column) for column in chosen])
        raise InputError(f"A long table needs one column of readings, but has {found}. Give `value_column`.")
    if unused := [table.name(column) for column in rest if column not in chosen]:
        table.notes.append(f"Set aside the other columns of the long table: {listing(unused)}.")
    return chosen
