"""Finds the columns that say when each row was read."""

import re
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.dates import CLOCK, DATE_LIKE, MONTH_NAME, TIME_ADVICE, read_dates
from forecasting.readings.files.numbers import NUMBER_LIKE, plain_numbers
from forecasting.readings.files.table import ONLY_TIME, TIME_NAME, Table, Times
from forecasting.readings.files.time_parts import find_parts, joined
from forecasting.readings.options import NO_OPTIONS, ReadOptions
from forecasting.readings.readings import Floats, StepCount
from forecasting.readings.time.stamps import Stamps
from forecasting.readings.time.zones import DAY, EARLIEST, LATEST, SECOND, Ints, is_fixed, offsets_at
from forecasting.readings.wording import listing, quote

_CLOCK_LIKE = re.compile(rf"(?=.*(:|\..*\.|[ap]\.?m)){CLOCK}( ?[-+a-z].*)?", re.I)
_HOUR_LIKE = re.compile(rf"{_CLOCK_LIKE.pattern}|([01]?\d|2[0-4])([.h]?[0-5][05])?", re.I)
_HOUR_NAME = re.compile(r"hour|hr|he|hour[ _]?(ending|beginning)|time", re.I)
_NUMBER = re.compile(r"-?\d*\.?\d+")
# Text that holds a year, a clock, a date in digits, a month's name in any language with a number, or a week's number.
_TIME_LIKE = re.compile(
    r"(.*\D)?((19|20)\d\d|\d\d?:\d\d)(\D.*)?|(.*[^\w.])?(\d\d?[-/.]\d\d?[-/.]\d\d|\d\d[-/.]\d\d?[-/.]\d)([^\d.].*)?"
    r"|[^\W\d]{3,}\.?[-']\d\d|\d\d?\W{1,2}[^\W\d]{3,}\W*\d*"
    rf"|{MONTH_NAME}\W*\d*|(day|week|wk|kw|w|month|q|fy)\W?\d.*",
    re.I,
)
_YEAR_NAME = re.compile(r"year|jahr|(?<![a-z])(yr|fy|date)(?![a-z])", re.I)
_SPREADSHEET_EPOCH = -25_569 * DAY
_EPOCH_UNITS = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}


def read_times(table: Table, options: ReadOptions, taken: list[int], long: bool) -> Times:
    """`taken` are the columns that are known to hold something else."""
    free = table.others(taken)
    if options.time_column == "none":
        return Times([])
    if columns := table.chosen(options, "time_column") or dated(table, free) or find_parts(table, free):
        times = times_in(table, columns, options)
    elif long and (named := [column for column in free if TIME_NAME.search(table.names[column])]):
        times = times_in(table, named[:1], options)
    else:
        times = _by_name(table, free, options)
    days = times.stamps and not (times.stamps.wall % DAY).any() and times.stamps
    if days and (clock := _clock_beside(table, times.columns, days.wall, free)):
        times = times_in(table, times.columns + clock, options)
    if len(times.columns) > 1:
        table.notes.append(f"Took the times from {listing([table.name(each) for each in times.columns])}.")
    return times


def dated(table: Table, free: list[int]) -> list[int]:
    """Of the columns of dates, the one that tells the most rows apart."""

    def holds_dates(column: int) -> bool:
        cells = table.columns[column]
        # One cell rules out a column of numbers, which matters when there are thousands of them.
        written = cells.type == pa.string() and not _NUMBER.fullmatch(cells[0].as_py() or "")
        return pa.types.is_timestamp(cells.type) or (written and table.mostly(column, DATE_LIKE))

    def rank(column: int) -> tuple[bool, int]:
        # 18.10.00 looks like a date, but is more likely the time of day.
        return table.mostly(column, _CLOCK_LIKE), -len(table.columns[column].unique()).bit_length()

    found = list(filter(holds_dates, free))
    return [min(found, key=rank)] if len(found) > 1 else found


def _by_name(table: Table, free: list[int], options: ReadOptions) -> Times:
    """No column looks like dates, but one may hold them as numbers or in an unusual spelling."""
    named = [column for column in free if TIME_NAME.search(table.names[column])]
    years = [
        column for column in free[:20] if _counts_years(table, column) and table.names[column] not in options.columns
    ]
    for column in dict.fromkeys(named + free[:1]):
        if options.insists_on("date_format"):
            return times_in(table, [column], options)
        if options.date_format:
            with suppress(InputError):
                return times_in(table, [column], options, as_text=True)
        if times := _from_numbers(table, column, certain=False):
            return times
    if years:
        return times_in(table, years[:1], options)
    # In file order the rows might run backwards, so what seems to be a time is read as one, or refused by name.
    for column in dict.fromkeys(named + free[:20]):
        name, cells = table.names[column], table.columns[column]
        by_name = ONLY_TIME.fullmatch(name) and name != "t" and cells.null_count < len(cells)
        looks = re.compile(r".*\d.*") if column in named else _TIME_LIKE
        text = table.mostly(column, looks) and not table.mostly(column, NUMBER_LIKE)
        if name not in options.columns and (by_name or (text and len(cells.unique()) > 1)):
            return times_in(table, [column], options)
    return Times([])


def _counts_years(table: Table, column: int) -> bool:
    """Whether a column such as `harvest_year` rises or falls through the years, and so is no series."""
    if not _YEAR_NAME.search(table.names[column]) or len(table.lines) < 5 or (years := _numbers(table, column)) is None:
        return False
    return bool(1800 <= years.min() < years.max() <= 2200 and np.ptp(np.sign(np.diff(years))) == 0)


def _clock_beside(table: Table, dates: list[int], wall: Ints, free: list[int]) -> list[int]:
    """The column with the time of day. Beside dates that never repeat, it must be named as such."""
    repeats = len(np.unique(wall)) < len(wall)
    for column in free:
        named = bool(_HOUR_NAME.fullmatch(table.names[column]))
        likely = named or (repeats and (abs(column - dates[-1]) == 1 or TIME_NAME.search(table.names[column])))
        if likely and column not in dates and table.mostly(column, _HOUR_LIKE if named and repeats else _CLOCK_LIKE):
            return [column]
    return []


def times_in(table: Table, columns: list[int], options: ReadOptions, as_text: bool = False) -> Times:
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
        if not as_text and (numeric := _from_numbers(table, columns[0], certain=True)):
            return numeric
    text = joined(table, columns) if columns[1:] else table.text(columns[0])
    if _are_split_years(text) and not options.insists_on("date_format"):
        table.notes.append(f"Read years such as {quote(text[0].as_py())} as the year in which they start.")
        text = pc.utf8_slice_codeunits(text, 0, 4)
    stamps, order = read_dates(text, where, options, [table.columns[column] for column in columns])
    return Times(columns, stamps, order=order)


def _are_split_years(text: pa.Array) -> bool:
    """2000-01, 2001-02 and so on are financial years, and not months that lie 13 apart."""

    def is_split(cell: str) -> bool:
        years = re.fullmatch(r"(\d{4})[-/](?:\d\d)?(\d\d)", cell)
        return years is not None and (int(years[1]) + 1) % 100 == int(years[2])

    return is_split(text[0].as_py()) and len(text.unique()) > 1 and all(map(is_split, text.unique().to_pylist()))


def _numbers(table: Table, column: int) -> Floats | None:
    numbers = plain_numbers(table.text(column).drop_null())
    return numbers if numbers is not None and len(numbers) and (np.abs(numbers) < 2**62).all() else None


def _from_numbers(table: Table, column: int, certain: bool) -> Times | None:
    """Numbers could be readings, so the column's name has to agree, unless it is `certain` to hold times."""
    if (numbers := _numbers(table, column)) is None:
        return None
    name, where = table.names[column], partial(table.where, column=column)
    only_time = certain or bool(ONLY_TIME.fullmatch(name))
    hinted = only_time or bool(TIME_NAME.search(name))
    unnamed_clock = not name and len(numbers) > 4 and np.ptp(np.diff(numbers)) == 0 < np.ptp(numbers)
    counts = "step" in name.lower() or "idx" in name.lower()
    # The unit that puts the times between about 1980 and 2100, if there is one.
    middle, largest = np.median(numbers), np.abs(numbers).max()
    unit = next((u for u, scale in _EPOCH_UNITS.items() if 3e14 < middle * scale < 4e15 and largest * scale < 2e17), "")

    if (wall := _digits(numbers, name, only_time and not counts, hinted)) is not None:
        times, meaning = Times([column], Stamps(wall, None, where)), "dates"
    elif (hinted or unnamed_clock) and unit:
        instants = np.round(numbers * _EPOCH_UNITS[unit]).astype(np.int64)
        times = Times([column], Stamps(instants, np.zeros_like(instants), where))
        meaning = f"{unit} since 1970, in UTC"
    elif only_time and not counts and name.lower() not in ("t", "period") and (np.abs(numbers - 45e3) <= 25e3).all():
        wall = np.round(numbers * (DAY // SECOND)).astype(np.int64) * SECOND + _SPREADSHEET_EPOCH
        times, meaning = Times([column], Stamps(wall, None, where)), "a spreadsheet's days"
    elif only_time and (counted := _counted(column, numbers, certain)):
        times, meaning = counted, "a count of steps, so the rows have no times"
    elif certain:
        found = f"{where(0)} is {numbers[0]:g}"
        raise InputError(f"Times must be dates, seconds since 1970 or an even count, but {found}. {TIME_ADVICE}")
    else:
        return None
    table.require_times(column)
    table.notes += [] if table.turned else [f"Read the numbers in {quote(table.name(column))} as {meaning}."]
    return times


def _digits(numbers: Floats, name: str, only_time: bool, hinted: bool) -> Ints | None:
    """2024, 202401, 20240131, and so on down to the second."""
    length = len(str(int(numbers.max())))
    years = numbers // 10 ** (length - 4)
    least_year = 1000 if name.lower() == "year" else 1800
    plausible = {4: only_time, 6: only_time, 8: hinted or len(numbers) > 2, 10: hinted, 12: hinted, 14: hinted}
    if not plausible.get(length) or (numbers % 1).any() or years.min() < least_year or years.max() > 2200:
        return None
    text = pa.array(numbers.astype(np.int64)).cast(pa.string())
    if "week" in name.lower():
        text = pc.replace_substring_regex(text, r"^(\d{4})(\d\d)$", r"\1w\2")
    try:
        return read_dates(pc.replace_substring_regex(text, r"^(\d{8})(\d+)$", r"\1 \2"), str, NO_OPTIONS)[0].wall
    except InputError:
        return None


def _counted(column: int, numbers: Floats, certain: bool) -> Times | None:
    """Row numbers from an evenly spaced count, which may have gaps."""
    distinct = np.unique(numbers)
    gaps = np.diff(distinct)
    if not len(gaps):
        return Times([column], steps=np.zeros(len(numbers), np.int64)) if certain else None
    step = float(np.quantile(gaps, 0.5, method="lower"))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if np.ptp(gaps) > 1e-6 * step and (distinct % 1).any():
            # A twelfth of a year, written to four places, is a little off in each gap but not over all of them.
            step = float(gaps.sum() / (gaps / step).round().sum())
        steps = (numbers - distinct[0]) / step
        even = steps.max() < 2**52 and np.abs(steps - steps.round()).max() <= 0.1
    # A count does not leap as 240131 to 240201 does, or go back over the same values as a day of the week does.
    leaps = distinct[0] >= 10_000 and (distinct % 100 < 54).all() and gaps.max() > 40 * step
    if even and not leaps and (certain or len(distinct) > 0.9 * len(numbers)):
        return Times([column], steps=steps.round().astype(np.int64), step_count=StepCount(float(distinct[0]), step))
    return None
