"""From a table's cells to readings: reshape it, read it as a long or a wide one, and put its rows in their places."""

import re
from dataclasses import replace

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.files.dates import IN_ORDER
from forecasting.readings.files.formats import Source, open_table
from forecasting.readings.files.long import read_long, telling_columns
from forecasting.readings.files.reshaping import reshaped
from forecasting.readings.files.table import Table
from forecasting.readings.files.time_parts import part_of
from forecasting.readings.files.times import read_times
from forecasting.readings.files.wide import read_wide
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Readings, check_size
from forecasting.readings.rows import RepeatedTimeError
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.time.placing import place, place_counted
from forecasting.readings.time.zones import to_instants
from forecasting.readings.wording import quote

_DAY_PART_NAME = re.compile(r"[^,]*(period|interval|slot|half.?hour)[^,]*|sp|hh", re.I)


def read_file(source: Source, options: ReadOptions, grid: TimeGrid | None, max_cells: int) -> Readings:
    table = open_table(source, options, max_cells)
    if len(table.lines):
        table = reshaped(table, options, grid) or table
    if not len(table.lines):
        raise InputError("The file must have rows of readings, but it has none.")
    records, static = read_long(table, options) or (read_wide(table, options, grid), {})
    check_size(len(records.values), len(records.columns), max_cells)
    stamps, settled = records.stamps, options.model_copy(update=table.settled)
    for option in ("freq", "aggregate", "timezone", "hour_ending", "date_format"):
        if stamps.step_count and options.insists_on(option):
            raise InputError(f"`{option}` needs times, but no column holds dates. Name one with `time_column`.")
    if options.insists_on("align") and (stamps.ids is None or not stamps.step_count):
        raise InputError("`align` is for long tables that count their steps, and have no dates.")
    if options.timezone and stamps.offsets is None and not stamps.step_count:
        # Many exports keep an empty row for the hour that the clocks skip.
        before, after = to_instants(stamps.wall - options.hour_ending, options.timezone)
        if len(rows := np.flatnonzero((before <= after) | ~np.isnan(records.values).all(axis=1))):
            records = records.take(rows)
    try:
        if stamps.step_count:
            readings = place_counted(records, stamps.step_count, settled, max_cells)
        else:
            readings = place(records, options.timezone, grid, settled, max_cells)
    except RepeatedTimeError as error:
        raise _with_advice(error, table, options) from None
    notes = (*dict.fromkeys(table.notes), *readings.notes)
    return replace(readings, notes=notes, named=table.named or stamps.ids is not None, static=static)


def _with_advice(error: RepeatedTimeError, table: Table, options: ReadOptions) -> InputError:
    """Where most times repeat, the rows usually belong to different series or hours, and combining would ruin them."""
    stamps, columns = read_times(table, options), table.time_columns
    times, dated = stamps.instants, not stamps.step_count
    if error.repeats < max(len(times) // 4, 2):
        if len(columns) > 1 and part_of(table, columns[1]) == "week":
            advice = "Weeks are ISO weeks: the last days of December may be in week 1 of the next year."
            return InputError(f"{error.problem} {advice} Correct the year or remove the row. {IN_ORDER}")
        return error if dated else InputError(f"{error.problem} Remove one.")
    # A column with another value in most rows holds readings or serial numbers.
    among = [each for each in table.others(columns) if 2 * len(table.columns[each].unique()) <= len(times)]
    telling = ",".join(map(table.name, telling_columns(table, times, among)))
    if dated and _DAY_PART_NAME.fullmatch(telling):
        advice = f"{quote(telling)} seems to number the parts of each day. Replace it with the time of day."
        return InputError(f"{error.problem} {advice} {IN_ORDER} Then choose the series with `columns`.")
    column, option = (quote(telling), f"id_column={telling}") if telling else ("a column", "id_column")
    advice = f"If {column} names the series, give `{option}`. If a column has the hour, add it to `time_column`."
    if not dated:
        advice += f" {IN_ORDER}"
    elif not telling and len(set(np.unique(times, return_counts=True)[1][1:-1])) > 2:
        # Events, such as single sales, come in changing numbers.
        advice += " If the rows are events, `aggregate` (mean, sum or last) combines them."
    return InputError(f"{error.problem} {advice}")
