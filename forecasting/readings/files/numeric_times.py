"""Times written as numbers. They could be readings, so the column's name has to agree."""

import re
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.dates import read_dates
from forecasting.readings.files.table import TIME_NAME, Table, Times
from forecasting.readings.options import NO_OPTIONS
from forecasting.readings.readings import Floats, StepCount
from forecasting.readings.time.stamps import Stamps
from forecasting.readings.time.zones import DAY, SECOND, Ints
from forecasting.readings.wording import quote

# Such a name is for nothing but the time, whereas `response_time` may be a series and `T` a temperature.
_ONLY_TIME = re.compile(
    r"t|(?i:date|time|date[ _]?time|time[ _]?(stamp|step|idx)|ds|ts|step|period|day|week|month|year)"
)
_SPREADSHEET_EPOCH = -25_569 * DAY
_EPOCH_UNITS = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}


def read_numeric_times(table: Table, column: int, certain: bool) -> Times | None:
    """None if the column is text or, unless it is `certain` to hold times, a series."""
    try:
        numbers = table.text(column).drop_null().cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if not len(numbers) or not (np.abs(numbers) < 2**62).all():
        return None
    name, where = table.names[column], partial(table.where, column=column)
    only_time = certain or bool(_ONLY_TIME.fullmatch(name))
    hinted = only_time or bool(TIME_NAME.search(name))
    unnamed_clock = not name and len(numbers) > 4 and np.ptp(np.diff(numbers)) == 0 < np.ptp(numbers)

    if (wall := _digits(numbers, name, only_time, hinted)) is not None:
        times, meaning = Times([column], Stamps(wall, None, where)), "dates"
    elif (hinted or unnamed_clock) and (unit := _epoch_unit(numbers)):
        instants = np.round(numbers * _EPOCH_UNITS[unit]).astype(np.int64)
        times = Times([column], Stamps(instants, np.zeros_like(instants), where))
        meaning = f"{unit} since 1970, in UTC"
    elif only_time and _are_serials(numbers, name):
        wall = np.round(numbers * (DAY // SECOND)).astype(np.int64) * SECOND + _SPREADSHEET_EPOCH
        times, meaning = Times([column], Stamps(wall, None, where)), "a spreadsheet's days"
    elif only_time and (counted := _counted(column, numbers, certain)):
        times, meaning = counted, "a count of steps, so the rows have no times"
    elif certain:
        raise InputError(
            f"Times must be dates, seconds since 1970 or an even count, but {where(0)} is {numbers[0]:g}. "
            "Give another `time_column`, or `date_format`."
        )
    else:
        return None
    table.require_times(column)
    table.notes.append(f"Read the numbers in {quote(table.name(column))} as {meaning}.")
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
    try:
        return read_dates(pc.replace_substring_regex(text, r"^(\d{8})(\d+)$", r"\1 \2"), str, NO_OPTIONS)[0].wall
    except InputError:
        return None


def _epoch_unit(numbers: Floats) -> str | None:
    """The unit that puts the times between about 1980 and 2100."""
    middle, largest = np.median(numbers), np.abs(numbers).max()
    fits = (u for u, scale in _EPOCH_UNITS.items() if 3e14 < middle * scale < 4e15 and largest * scale < 2e17)
    return next(fits, None)


def _are_serials(numbers: Floats, name: str) -> bool:
    counts = name.lower() in ("t", "step", "period") or "idx" in name.lower() or "step" in name.lower()
    return not counts and 20_000 <= numbers.min() <= numbers.max() < 70_000


def _counted(column: int, numbers: Floats, certain: bool) -> Times | None:
    """Row numbers from an evenly spaced count, which may have gaps."""
    distinct = np.unique(numbers)
    gaps = np.diff(distinct)
    if not len(gaps):
        return Times([column], steps=np.zeros(len(numbers), np.int64)) if certain else None
    step = np.quantile(gaps, 0.5, method="lower")
    with np.errstate(over="ignore", invalid="ignore"):
        steps = (numbers - distinct[0]) / step
        even = steps.max() < 2**52 and np.abs(steps - steps.round()).max() <= 0.1
    # A count never goes back and forth over the same values, as a day of the week does.
    if even and (certain or len(distinct) > 0.9 * len(numbers)):
        return Times(
            [column], steps=steps.round().astype(np.int64), step_count=StepCount(float(distinct[0]), float(step))
        )
    return None
