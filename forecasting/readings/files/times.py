"""Finds the columns that say when each row was read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.dates import CLOCK, DATE_LIKE, MONTH_NAME, TIME_ADVICE, read_dates
from forecasting.readings.files.numbers import NUMBER_LIKE, plain_numbers
from forecasting.readings.files.table import ONLY_TIME, TIME_NAME, Table
from forecasting.readings.files.time_parts import find_parts, joined, part_of
from forecasting.readings.options import NO_OPTIONS, ReadOptions
from forecasting.readings.readings import Floats
from forecasting.readings.time.stamps import Stamps, StepCount
from forecasting.readings.time.zones import DAY, EARLIEST, LATEST, SECOND, Ints, is_fixed, offsets_at
from forecasting.readings.wording import Where, listing, quote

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


def read_times(table: Table, options: ReadOptions, taken: Sequence[int] = ()) -> Stamps:
    """Also sets the table's `time_columns`. `taken` are a long table's columns that hold something else."""
    if table.time_columns:
        return _times_in(table, table.time_columns, options)
    free, stamps = table.others(taken), None
    # A known input, such as the month or a count of steps, may tell the time as well.
    known = [column for column in table.inputs if table.name(column) in options.known]
    parts = free + [column for column in known if part_of(table, column) or ONLY_TIME.fullmatch(table.names[column])]
    if options.time_column != "none":
        columns = table.chosen(options, "time_column") or dated(table, free) or find_parts(table, parts)
        columns = columns or [column for column in parts if taken and TIME_NAME.search(table.names[column])][:1]
        stamps = _times_in(table, columns, options) if columns else _by_name(table, free, options)
    if stamps is None:
        return Stamps(np.arange(len(table.lines)), None, partial(table.where, column=0), step_count=StepCount(0, 1))
    if not stamps.step_count and not (stamps.wall % DAY).any() and (clock := _clock_beside(table, stamps.wall, parts)):
        stamps = _times_in(table, table.time_columns + clock, options)
    if len(table.time_columns) > 1:
        table.notes.append(f"Took the times from {listing([table.name(each) for each in table.time_columns])}.")
    return stamps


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


def _by_name(table: Table, free: list[int], options: ReadOptions) -> Stamps | None:
    """No column looks like dates, but one may hold them as numbers or in an unusual spelling."""
    named = [column for column in free if TIME_NAME.search(table.names[column])]
    for column in dict.fromkeys(named + free[:1]):
        if options.insists_on("date_format"):
            return _times_in(table, [column], options)
        if options.date_format:
            with suppress(InputError):
                return _times_in(table, [column], options, as_text=True)
        if stamps := _from_numbers(table, column, options, certain=False):
            return stamps
    # In file order the rows might run backwards, so what seems to be a time is read as one, or refused by name.
    years = [column for column in free[:20] if _counts_years(table, column)]
    for column in dict.fromkeys(years + named + free[:20]):
        name, cells = table.names[column], table.columns[column]
        by_name = ONLY_TIME.fullmatch(name) and name != "t" and cells.null_count < len(cells)
        looks = re.compile(r".*\d.*") if column in named else _TIME_LIKE
        text = table.mostly(column, looks) and not table.mostly(column, NUMBER_LIKE)
        if name not in options.columns and (column in years or by_name or (text and len(cells.unique()) > 1)):
            return _times_in(table, [column], options)
    return None


def _counts_years(table: Table, column: int) -> bool:
    """Whether a column such as `harvest_year` rises or falls through the years, and so is no series."""
    if not _YEAR_NAME.search(table.names[column]) or len(table.lines) < 5 or (years := _numbers(table, column)) is None:
        return False
    return bool(1800 <= years.min() < years.max() <= 2200 and np.ptp(np.sign(np.diff(years))) == 0)


def _clock_beside(table: Table, wall: Ints, free: list[int]) -> list[int]:
    """The column with the time of day. Beside dates that never repeat, it must be named as such."""
    dates, repeats = table.time_columns, len(np.unique(wall)) < len(wall)
    for column in free:
        named = bool(_HOUR_NAME.fullmatch(table.names[column]))
        likely = named or (repeats and (abs(column - dates[-1]) == 1 or TIME_NAME.search(table.names[column])))
        if likely and column not in dates and table.mostly(column, _HOUR_LIKE if named and repeats else _CLOCK_LIKE):
            return [column]
    return []


def _times_in(table: Table, columns: list[int], options: ReadOptions, as_text: bool = False) -> Stamps:
    for column in columns:
        table.require_times(column)
    cells, where = table.columns[columns[0]], partial(table.where, column=columns[0])
    stamps, as_text = None, as_text or options.insists_on("date_format")
    if len(columns) == 1 and pa.types.is_timestamp(cells.type):
        stamps = _from_timestamps(cells, where)
    elif len(columns) == 1 and not as_text:
        stamps = _from_numbers(table, columns[0], options, certain=True)
    stamps = stamps or read_dates(table, columns, joined(table, columns), options)
    table.time_columns = columns
    return stamps


def _from_timestamps(cells: pa.ChunkedArray, where: Where) -> Stamps:
    zone = cells.type.tz
    times = cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()).to_numpy()
    if (outside := (times < EARLIEST) | (times > LATEST)).any():
        raise InputError(f"Times must be in the years 1 to 9999, but {where(int(outside.argmax()))} is not.")
    if zone is None:
        return Stamps(times, None, where)
    offsets = offsets_at(times, zone)
    return Stamps(times + offsets, offsets, where, None if is_fixed(zone) else zone)


def _numbers(table: Table, column: int) -> Floats | None:
    numbers = plain_numbers(table.text(column).drop_null())
    return numbers if numbers is not None and len(numbers) and (np.abs(numbers) < 2**62).all() else None


def _from_numbers(table: Table, column: int, options: ReadOptions, certain: bool) -> Stamps | None:
    """Numbers could be readings, so the column's name has to agree, unless it is `certain` to hold times."""
    if (numbers := _numbers(table, column)) is None:
        return None
    name, where = table.names[column], partial(table.where, column=column)
    only_time = certain or bool(ONLY_TIME.fullmatch(name))
    hinted = only_time or bool(TIME_NAME.search(name))
    unnamed_clock = not name and len(numbers) > 4 and np.ptp(np.diff(numbers)) == 0 < np.ptp(numbers)
    # A count that has reached 1900 is no year, if its name or the model says that it is a count.
    only_dates = only_time and not options.step_size and not re.search("step|idx", name, re.I)
    # The unit that puts the times between about 1980 and 2100, if there is one.
    middle, largest = np.median(numbers), np.abs(numbers).max()
    unit = next((u for u, scale in _EPOCH_UNITS.items() if 3e14 < middle * scale < 4e15 and largest * scale < 2e17), "")

    if stamps := _digits(table, column, numbers, only_dates, hinted):
        meaning = "dates"
    elif (hinted or unnamed_clock) and unit:
        instants = np.round(numbers * _EPOCH_UNITS[unit]).astype(np.int64)
        stamps, meaning = Stamps(instants, np.zeros_like(instants), where), f"{unit} since 1970, in UTC"
    elif only_dates and name.lower() not in ("t", "period") and (np.abs(numbers - 45e3) <= 25e3).all():
        wall = np.round(numbers * (DAY // SECOND)).astype(np.int64) * SECOND + _SPREADSHEET_EPOCH
        stamps, meaning = Stamps(wall, None, where), "a spreadsheet's days"
    elif only_time and (stamps := _counted(table, numbers, where, options, certain)):
        meaning = "a count of steps, so the rows have no times"
    elif certain:
        found = f"{where(0)} is {numbers[0]:g}"
        raise InputError(f"Times must be dates, seconds since 1970 or an even count, but {found}. {TIME_ADVICE}")
    else:
        return None
    table.require_times(column)
    table.notes += [] if table.time_columns else [f"Read the numbers in {quote(table.name(column))} as {meaning}."]
    table.time_columns = [column]
    return stamps


def _digits(table: Table, column: int, numbers: Floats, only_dates: bool, hinted: bool) -> Stamps | None:
    """2024, 202401, 20240131, and so on down to the second."""
    name, length = table.names[column].lower(), len(str(int(numbers.max())))
    years, least_year = numbers // 10 ** (length - 4), 1000 if name == "year" else 1800
    plausible = {4: only_dates, 6: only_dates, 8: hinted or len(numbers) > 2, 10: hinted, 12: hinted, 14: hinted}
    if plausible.get(length) and not (numbers % 1).any() and least_year <= years.min() <= years.max() <= 2200:
        text = pc.replace_substring_regex(pa.array(numbers.astype(np.int64)).cast(pa.string()), r"^(\d{8})\B", r"\1 ")
        text = pc.replace_substring_regex(text, r"^(\d{4})(\d\d)$", r"\1w\2") if "week" in name else text
        with suppress(InputError):
            return read_dates(table, [column], text, NO_OPTIONS)
    return None


def _counted(table: Table, numbers: Floats, where: Where, options: ReadOptions, certain: bool) -> Stamps | None:
    """Row numbers from an evenly spaced count, which may have gaps."""
    distinct = np.unique(numbers)
    gaps = np.diff(distinct) if len(distinct) > 1 else np.array([options.step_size or 1.0])
    step = float(np.quantile(gaps, 0.5, method="lower"))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if np.ptp(gaps) > 1e-6 * step and (distinct % 1).any():
            # A twelfth of a year, written to four places, is a little off in each gap but not over all of them.
            step = float(gaps.sum() / (gaps / step).round().sum())
        steps = (numbers - distinct[0]) / step
        even = steps.max() < 2**52 and np.abs(steps - steps.round()).max() <= 0.1
    # A count does not leap as 240131 to 240201 does, or go back over the same values as a day of the week does.
    leaps = distinct[0] >= 10_000 and (distinct % 100 < 54).all() and gaps.max() > 40 * step
    if not even or leaps or not (certain or len(distinct) > max(0.9 * len(numbers), 1)):
        return None
    if options.step_size and abs(step / options.step_size - 1) > 0.1:
        found = f"{options.step_size:g}, but it rises by {step:g}"
        raise InputError(f"The step count must rise by the model's `step_size`, {found}.")
    table.settled["step_size"] = options.step_size or step
    return Stamps(steps.round().astype(np.int64), None, where, step_count=StepCount(float(distinct[0]), step))
