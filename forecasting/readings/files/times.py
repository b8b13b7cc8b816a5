"""Finds the columns that say when each row was read."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.dates import CLOCK, DATE_LIKE, DAY_FIRST, read_dates
from forecasting.readings.files.layout import TIME_NAME
from forecasting.readings.files.table import Table
from forecasting.readings.options import NO_OPTIONS, ReadOptions
from forecasting.readings.readings import Floats
from forecasting.readings.stamps import Stamps
from forecasting.readings.wording import listing, quote
from forecasting.readings.zones import DAY, SECOND, Ints, is_fixed, offsets_at

_CLOCK_LIKE = re.compile(rf"(?=.*(:|\..*\.|m)){CLOCK}( ?[-+a-z].*)?", re.I)
_HOUR_NAME = re.compile(r"hour|hr|he|hour[ _]?(ending|beginning)|time", re.I)
_PART_NAMES = ("year", "month", "day", "hour", "minute", "second")
_SPREADSHEET_EPOCH = -25_569 * DAY


class Times(NamedTuple):
    columns: list[int]
    stamps: Stamps | None = None
    steps: Ints | None = None
    """Row numbers, when time is only counted: 1, 2, 3."""
    order: str | None = None


def read_times(table: Table, options: ReadOptions, taken: list[int]) -> Times:
    """`taken` are the columns that are known to hold something else."""
    free = sorted(set(range(len(table.names))) - set(taken))
    chosen = table.chosen(options, "time_column")
    columns = chosen or _dated(table, free) or _in_parts(table, free)
    if len(columns) == 1:
        columns += _clock_beside(table, columns[0], free)
    if columns:
        times = _read(table, columns, options, certain=True)
    else:
        named = [column for column in free if TIME_NAME.search(table.names[column])]
        tried = (_read(table, [column], options, certain=False) for column in dict.fromkeys(named + free[:1]))
        times = next((times for times in tried if times.columns), Times([]))
    if len(times.columns) > 1:
        table.notes.append(
            f"Took the times from {listing([table.name(column) for column in times.columns])}."
        )
    if times.order and not options.insists_on("date_format"):
        table.notes.append(f"Read dates as {'day' if times.order == DAY_FIRST else 'month'} first.")
    return times


def _sample(table: Table, column: int, size: int = 12) -> list[str]:
    cells = table.columns[column]
    return [
        str(cell).strip() for cell in (cells.drop_null() if cells.null_count else cells)[:size].to_pylist()
    ]


def _mostly(table: Table, column: int, pattern: re.Pattern[str]) -> bool:
    cells = table.columns[column]
    # One cell rules out a column of plain numbers, which matters when there are thousands.
    if cells.type != pa.string() or re.fullmatch(r"-?\d*\.?\d+", cells[0].as_py() or ""):
        return False
    sample = _sample(table, column)
    return 2 * sum(bool(pattern.fullmatch(cell[:60])) for cell in sample) >= len(sample) > 0


def _dated(table: Table, free: list[int]) -> list[int]:
    """Of the columns of dates, the one that tells the most rows apart."""
    found = [c for c in free if pa.types.is_timestamp(table.columns[c].type) or _mostly(table, c, DATE_LIKE)]
    if len(found) > 1:
        found.sort(key=lambda column: -round(np.log2(len(table.columns[column].unique()))))
    return found[:1]


def _in_parts(table: Table, free: list[int]) -> list[int]:
    places = {table.names[column].lower(): column for column in free}
    columns = []
    for name in _PART_NAMES:
        if name not in places:
            break
        columns.append(places[name])
    return columns if len(columns) > 1 else []


def _clock_beside(table: Table, dates: int, free: list[int]) -> list[int]:
    """A column with the time of day, if the dates have none."""
    if any(re.search(r":(?!00)|[1-9]\d?:|0?[1-9]:", cell) for cell in _sample(table, dates, 50)):
        return []
    cells = table.columns[dates]
    for column in free:
        if column != dates and (_HOUR_NAME.fullmatch(table.names[column]) or abs(column - dates) <= 2):
            counts_hours = _HOUR_NAME.fullmatch(table.names[column]) and len(cells.unique()) < len(cells)
            if _mostly(table, column, _CLOCK_LIKE) and (
                counts_hours or TIME_NAME.search(table.names[column]) or len(cells.unique()) < len(cells)
            ):
                return [column]
            if counts_hours and all(re.fullmatch(r"[01]?\d|2[0-4]", cell) for cell in _sample(table, column)):
                return [column]
    return []


def _read(table: Table, columns: list[int], options: ReadOptions, certain: bool) -> Times:
    """Unless it is `certain` to hold times, a column that does not is left to be a series."""

    def where(row: int) -> str:
        return table.where(row, columns[0])

    for column in columns:
        if table.columns[column].null_count:
            if not certain and (table.columns[column].null_count > 3 or not _EXACT(table.names[column])):
                return Times([])
            row = pc.index(table.columns[column].is_null(), True).as_py()
            raise InputError(f"Each row must have a time, but {table.where(row, column)} is empty.")
    first = table.columns[columns[0]]
    if len(columns) == 1 and pa.types.is_timestamp(first.type):
        return Times(columns, _typed(first, where))
    if len(columns) == 1 and not (certain and options.insists_on("date_format")):
        with suppress(pa.ArrowInvalid):
            numbers = table.text(columns[0]).cast(pa.float64()).to_numpy()
            return _from_numbers(table, columns[0], numbers, options, certain)
        if (
            not certain
            and not (_EXACT(table.names[columns[0]]) and re.search(r"\d{4}", _sample(table, columns[0])[0]))
            and not options.date_format
        ):
            return Times([])
    dates = read_dates(_joined(table, columns), where, options)
    return Times(columns, dates.stamps, order=dates.order)


def _EXACT(name: str) -> bool:
    return bool(
        re.fullmatch(
            r"date|time|date[ _]?time|time[ _]?stamp|ds|ts|t|step|period|day|week|month|year", name, re.I
        )
    )


def _typed(cells: pa.ChunkedArray, where: Callable[[int], str]) -> Stamps:
    zone = cells.type.tz
    times = cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).to_numpy()
    if zone is None:
        return Stamps(times, None, where)
    offsets = offsets_at(times, zone)
    return Stamps(times + offsets, offsets, where, None if is_fixed(zone) else zone)


def _joined(table: Table, columns: list[int]) -> pa.Array:
    first, *rest = map(table.text, columns)
    if not rest:
        return first
    if len(rest) == 1 and table.names[columns[0]].lower() != "year":
        day = pc.replace_substring_regex(first, r"[T ]00:00(:00(\.0+)?)?$", "")
        return pc.binary_join_element_wise(day, rest[0], " ")
    date = pc.binary_join_element_wise(first, *rest[:2], "-")
    if len(rest) <= 2:
        return date
    clock = pc.binary_join_element_wise(*(pc.utf8_lpad(part, 2, "0") for part in rest[2:]), ":")
    return pc.binary_join_element_wise(date, clock, " ")


def _from_numbers(table: Table, column: int, numbers: Floats, options: ReadOptions, certain: bool) -> Times:
    """Times written as numbers: 20240131, 2024, seconds since 1970, a spreadsheet's days, or a count."""
    name, low, high = table.names[column], float(numbers.min()), float(numbers.max())

    def where(row: int) -> str:
        return table.where(row, column)

    def found(stamps: Stamps, meaning: str) -> Times:
        table.notes.append(f"Read the numbers in {quote(table.name(column))} as {meaning}.")
        return Times([column], stamps)

    if not np.isfinite([low, high]).all():
        low = high = -1.5
    whole = high < 2**63 and low > -(2**63) and low != -1.5 and not (numbers % 1).any()
    exact, hinted = certain or _EXACT(name), certain or bool(TIME_NAME.search(name))
    digits = len(str(int(high))) if whole else 0
    if (
        digits in (8, 10, 12, 14)
        or (exact and digits == 6)
        or (digits == 4 and (name.lower() == "year" or (exact and low >= 1800)))
    ):
        if (
            low // 10 ** (digits - 4) >= 1000
            and high // 10 ** (digits - 4) <= 2200
            and (hinted or len(numbers) > 4)
        ):
            text = pa.array(numbers.astype(np.int64)).cast(pa.string())
            with suppress(InputError):
                stamps = read_dates(
                    pc.replace_substring_regex(text, r"^(\d{8})(\d+)$", r"\1 \2"), where, NO_OPTIONS
                ).stamps
                if hinted or (digits != 10 and low // 10 ** (digits - 4) >= 1900):
                    return found(stamps, "dates")
    if hinted:
        for scale, unit in (
            (1e6, "seconds"),
            (1e3, "milliseconds"),
            (1, "microseconds"),
            (1e-3, "nanoseconds"),
        ):
            if 1e14 <= np.median(numbers) * scale < 5e15 and 0 <= low <= high < 2e17 / scale:
                instants = np.round(numbers * scale).astype(np.int64)
                return found(Stamps(instants, np.zeros_like(instants), where), f"{unit} since 1970, in UTC")
    if exact and (certain or "date" in name.lower() or not whole) and 20_000 <= low <= high < 70_000:
        wall = np.round(numbers * (DAY // SECOND)).astype(np.int64) * SECOND + _SPREADSHEET_EPOCH
        return found(Stamps(wall, None, where), "a spreadsheet's days")
    gaps = np.diff(numbers)
    ordered = len(gaps) > 0 and ((gaps > 0).all() or (gaps < 0).all())
    if whole and high - low < 2**53 and (certain or name == "ds" or (exact and ordered and name != "T")):
        steps = (numbers - low).astype(np.int64)
        table.notes.append(
            f"Took {quote(table.name(column))} as a count of steps, so the rows have no times."
        )
        return Times([column], steps=steps // max(np.gcd.reduce(steps), 1))
    if exact and ordered and name != "T" and np.allclose(gaps, gaps[0], rtol=0.1):
        table.notes.append(
            f"Took {quote(table.name(column))} as a count of steps, so the rows have no times."
        )
        return Times([column], steps=np.arange(len(numbers)) * int(np.sign(gaps[0])))
    if certain:
        raise InputError(
            f"{quote(table.name(column))} must hold dates, times since 1970 or a count of steps, but it starts "
            f"with {numbers[0]:g}. Give another --time-column, or --date-format."
        )
    return Times([])
