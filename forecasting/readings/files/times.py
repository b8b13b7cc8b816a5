"""Finds the columns that say when each row was read."""

import re
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.dates import CLOCK, DATE_LIKE, DAY_FIRST, read_dates
from forecasting.readings.files.numeric_times import read_numeric_times
from forecasting.readings.files.table import TIME_NAME, Table, Times
from forecasting.readings.options import ReadOptions
from forecasting.readings.time.stamps import Stamps
from forecasting.readings.time.zones import DAY, EARLIEST, LATEST, is_fixed, offsets_at
from forecasting.readings.wording import listing

_CLOCK_LIKE = re.compile(rf"(?=.*(:|\..*\.|[ap]\.?m)){CLOCK}( ?[-+a-z].*)?", re.I)
_HOUR_LIKE = re.compile(rf"{_CLOCK_LIKE.pattern}|([01]?\d|2[0-4])([.h]?[0-5][05])?", re.I)
_HOUR_NAME = re.compile(r"hour|hr|he|hour[ _]?(ending|beginning)|time", re.I)
_PART_NAMES = ("year", "month", "day", "hour", "minute", "second")
_NUMBER = re.compile(r"-?\d*\.?\d+")


def read_times(table: Table, options: ReadOptions, taken: list[int], long: bool) -> Times:
    """`taken` are the columns that are known to hold something else."""
    free = sorted(set(range(len(table.names))) - set(taken))
    if columns := table.chosen(options, "time_column") or _dated(table, free) or _in_parts(table, free):
        times = _read(table, columns, options)
    elif long and (named := [column for column in free if TIME_NAME.search(table.names[column])]):
        times = _read(table, named[:1], options)
    else:
        times = _by_name(table, free, options)
    whole_days = times.stamps and len(times.columns) == 1 and not (times.stamps.wall % DAY).any()
    if whole_days and (clock := _clock_beside(table, times.columns[0], free)):
        times = _read(table, times.columns + clock, options)
    if len(times.columns) > 1:
        table.notes.append(f"Took the times from {listing([table.name(each) for each in times.columns])}.")
    if times.order and not options.insists_on("date_format"):
        table.notes.append(f"Read dates as {'day' if times.order == DAY_FIRST else 'month'} first.")
    return times


def _mostly(table: Table, column: int, pattern: re.Pattern[str]) -> bool:
    cells = table.columns[column]
    if pa.types.is_timestamp(cells.type):
        return False
    sample = (cells.drop_null() if cells.null_count else cells)[:12].to_pylist()
    return 2 * sum(bool(pattern.fullmatch(str(cell).strip()[:60])) for cell in sample) >= len(sample) > 0


def _dated(table: Table, free: list[int]) -> list[int]:
    """Of the columns of dates, the one that tells the most rows apart."""

    def holds_dates(column: int) -> bool:
        cells = table.columns[column]
        if cells.type != pa.string():
            return bool(pa.types.is_timestamp(cells.type))
        # One cell rules out a column of numbers, which matters when there are thousands of them.
        return not _NUMBER.fullmatch(cells[0].as_py() or "") and _mostly(table, column, DATE_LIKE)

    def rank(column: int) -> tuple[bool, int]:
        # 18.10.00 looks like a date, but is more likely the time of day.
        return _mostly(table, column, _CLOCK_LIKE), -len(table.columns[column].unique()).bit_length()

    found = list(filter(holds_dates, free))
    return [min(found, key=rank)] if len(found) > 1 else found


def _in_parts(table: Table, free: list[int]) -> list[int]:
    places = {table.names[column].lower(): column for column in free}
    columns = []
    for name in _PART_NAMES:
        if name not in places:
            break
        columns.append(places[name])
    return columns if len(columns) > 1 else []


def _by_name(table: Table, free: list[int], options: ReadOptions) -> Times:
    """No column looks like dates, but one may hold them as numbers or in an unusual spelling."""
    named = [column for column in free if TIME_NAME.search(table.names[column])]
    for column in dict.fromkeys(named + free[:1]):
        if options.insists_on("date_format"):
            return _read(table, [column], options)
        if options.date_format:
            with suppress(InputError):
                return _read(table, [column], options, as_text=True)
        if times := read_numeric_times(table, column, certain=False):
            return times
        if column in named and _mostly(table, column, re.compile(r".*\d\D*[-/a-z].*\d{4}.*", re.I)):
            return _read(table, [column], options)
    return Times([])


def _clock_beside(table: Table, dates: int, free: list[int]) -> list[int]:
    """The column with the time of day. Beside dates that never repeat, it must be named as such."""
    repeats = len(table.columns[dates].unique()) < len(table.lines)
    for column in free:
        named = bool(_HOUR_NAME.fullmatch(table.names[column]))
        likely = named or (repeats and (abs(column - dates) == 1 or TIME_NAME.search(table.names[column])))
        if likely and column != dates and _mostly(table, column, _HOUR_LIKE if named and repeats else _CLOCK_LIKE):
            return [column]
    return []


def _read(table: Table, columns: list[int], options: ReadOptions, as_text: bool = False) -> Times:
    for column in columns:
        table.require_times(column)
    where = partial(table.where, column=columns[0])
    if len(columns) == 1:
        cells = table.columns[columns[0]]
        if pa.types.is_timestamp(cells.type):
            zone = cells.type.tz
            times = cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).to_numpy()
            if (outside := (times < EARLIEST) | (times > LATEST)).any():
                raise InputError(f"Times must be in the years 1 to 9999, but {where(int(outside.argmax()))} is not.")
            if zone is None:
                return Times(columns, Stamps(times, None, where))
            offsets = offsets_at(times, zone)
            return Times(columns, Stamps(times + offsets, offsets, where, None if is_fixed(zone) else zone))
        as_text = as_text or options.insists_on("date_format")
        if not as_text and (numeric := read_numeric_times(table, columns[0], certain=True)):
            return numeric
    stamps, order = read_dates(_joined(table, columns), where, options)
    return Times(columns, stamps, order=order)


def _joined(table: Table, columns: list[int]) -> pa.Array:
    """One text from a date, a date and a time, or a year, a month and so on."""
    first, *rest = map(table.text, columns)
    if not rest:
        return first
    if len(rest) == 1 and table.names[columns[0]].lower() != "year":
        day = pc.replace_substring_regex(first, r"[T ]00:00(:00(\.0+)?)?$", "")
        # A spreadsheet puts a time of day on one of its own first days.
        clock = pc.replace_substring_regex(rest[0], r"^(1899-12-3\d|1900-01-01) ", "")
        return pc.binary_join_element_wise(day, clock, " ")
    day = pc.binary_join_element_wise(first, *rest[:2], "-")
    if len(rest) <= 2:
        return day
    clock = pc.binary_join_element_wise(*(pc.utf8_lpad(part, 2, "0") for part in rest[2:]), ":")
    return pc.binary_join_element_wise(day, clock, " ")
