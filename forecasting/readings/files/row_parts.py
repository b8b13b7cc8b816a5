"""The time of each cell, where a row is a day, a week, a month or a year and the columns are its parts."""

import re

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.files.numbers import read_numbers
from forecasting.readings.files.runs import Run
from forecasting.readings.files.table import Table
from forecasting.readings.files.time_parts import YEAR_PARTS
from forecasting.readings.options import ReadOptions
from forecasting.readings.time.grid import MONTH, THURSDAY, TimeGrid, month_starts, months_of
from forecasting.readings.time.zones import DAY, HOUR, MINUTE, WEEK, Ints

NO_SUCH_TIME = np.iinfo(np.int64).min
"""For 30 February, or hour 25."""
_YEAR = 12 * MONTH
# The minutes that each column lasts, by the number of columns in a day. The day of a clock change may have more.
_DAY_PARTS = {24: 60, 25: 60, 48: 30, 50: 30, 96: 15, 100: 15, 144: 10, 288: 5}


def may_be_parts(run: Run) -> bool:
    """Judged by the names alone, which is quick."""
    if run.kind in ("step", "number"):
        return len(run.columns) in {*_DAY_PARTS, *YEAR_PARTS, 31} and min(map(int, run.labels)) <= 1
    return run.kind == "clock" or (run.kind in ("month", "weekday") and len(set(run.labels)) == len(run.labels))


def cell_times(table: Table, run: Run, starts: Ints, options: ReadOptions, grid: TimeGrid | None) -> Ints | None:
    """[rows, columns of the run], or None if the columns are series. `starts` are the rows' own dates."""
    span = _row_span(table, run, starts)
    if span is None or (grid and grid.step >= span and not options.aggregate):
        return None
    if options.across != "times" and not _are_parts(table, run, span, starts, options, grid):
        return None
    starts = starts[:, None]
    if span == _YEAR:
        return _in_years(run, starts, options)
    if span == MONTH:
        days = starts + (run.places() - 1) * DAY
        return np.where(months_of(days) == months_of(starts), days, NO_SUCH_TIME)
    if span == WEEK:
        return _in_weeks(run, starts)
    clock = run.places() * (1 if run.kind == "clock" else _DAY_PARTS[len(run.columns)] * MINUTE)
    exists = (clock - clock.min() < DAY) | (run.kind == "clock")
    if (clock[exists] > DAY).any():
        table.notes.append("Took the columns after midnight as the day after each row's date.")
    return np.where(exists, starts + clock, NO_SUCH_TIME)


def _row_span(table: Table, run: Run, starts: Ints) -> int | None:
    """How long a row lasts, if the rows' dates and the columns' names agree on that."""
    if (starts % DAY).any():
        return None
    if run.kind == "clock":
        return DAY
    gaps, parts, time_columns = np.diff(np.unique(starts)), len(run.columns), table.time_columns
    if run.kind == "weekday":
        return None if np.any(gaps.astype(np.int64) % WEEK) else WEEK
    written_as_years = len(time_columns) == 1 and table.mostly(time_columns[0], re.compile(r"\d{4}([-/]\d+|\.0)?"))
    if written_as_years and not (months_of(starts) % 12).any():
        span, unit = _YEAR, "month" if run.kind == "month" else YEAR_PARTS.get(parts)
    elif run.kind == "month":
        return None
    elif parts == 31 and len(time_columns) == 2 and (month_starts(months_of(starts)) == starts).all():
        span, unit = MONTH, "day"
    else:
        span, unit = DAY, "hour" if parts in _DAY_PARTS and (not len(gaps) or DAY in gaps) else None
    return span if unit and run.unit in (unit, "any", None) else None


def _are_parts(table: Table, run: Run, span: int, starts: Ints, options: ReadOptions, grid: TimeGrid | None) -> bool:
    """Whether names that could be the parts of a row are so, when the caller has not said."""
    if run.kind == "clock":
        # Three readings a day, at 07:00, 14:00 and 21:00, lie on no grid. Nor does 1:00 after 12:00.
        places = run.places()
        gaps = np.diff(np.unique(places))
        even, in_order = np.ptp(gaps) == 0, len(set(np.sign(np.diff(places)))) == 1
        return bool((even and gaps[0] * len(places) >= DAY) or (gaps.min() <= HOUR and (even or in_order)))
    if run.kind != "number":
        return True
    # Bare numbers may be those of shops or meters, and T1 to T24 more likely are.
    if not run.prefix:
        several_series = len(np.unique(starts)) < 0.9 * len(starts)
        calendar = span > DAY and len(run.columns) > 4 and "0" not in run.labels
        if grid or several_series or calendar or _run_on(table, run, options):
            return True
    if not options.follows_training:
        table.notes.append(run.kept_as_series())
    return False


def _run_on(table: Table, run: Run, options: ReadOptions) -> bool:
    """Whether the readings flow from column to column and on into the next row, as only those of one series do."""
    values = np.ma.masked_invalid(read_numbers(table, run.columns, options, text=set()))
    values = values[:, 2 * values.count(axis=0) > len(values)]
    if min(values.shape) < 2:
        return False
    to_neighbour = np.abs(np.diff(values)).mean()
    to_next_row = np.abs(values[1:, 0] - values[:-1, -1]).mean()
    to_far_column = np.abs(values - np.roll(values, values.shape[1] // 2, axis=1)).mean()
    return bool(1.5 * to_neighbour < to_far_column and 1.5 * to_next_row < to_far_column)


def _in_weeks(run: Run, starts: Ints) -> Ints:
    places, weekday = run.places(), (starts[0, 0] // DAY + THURSDAY) % 7
    for place in (places.min(), places.max()):
        if place % 7 == weekday:
            return np.asarray(starts + (places - place) * DAY)
    raise InputError(
        f"The columns {run.title} are the days of a week, but each row's date is neither the first nor the last of "
        "them. Date each row by its first day, or give `across=series` for a weekly series of each day."
    )


def _in_years(run: Run, starts: Ints, options: ReadOptions) -> Ints:
    parts = 12 if run.kind == "month" else len(run.columns)
    places = run.places() - (0 if 0 in map(int, run.labels) else 1)
    later_year, part = np.divmod(places, parts)
    if later_year.any() and not options.row_year:
        raise InputError(
            f"The columns {run.title} run over New Year, so a row's year may be the one in which it starts or ends. "
            "Give `row_year=start` or `row_year=end`."
        )
    januaries = months_of(starts) + 12 * (later_year - later_year.max() * (options.row_year == "end"))
    if parts <= 12:
        return month_starts(januaries + part * (12 // parts))
    first, following = month_starts(januaries), month_starts(januaries + 12)
    if parts <= 53:
        # An ISO year begins on the Monday of the week that holds 4 January.
        first, following = (day + 3 * DAY - (day + (3 + THURSDAY) * DAY) % WEEK for day in (first, following))
    times = first + part * (WEEK if parts <= 53 else DAY)
    return np.where(times < following, times, NO_SUCH_TIME)
