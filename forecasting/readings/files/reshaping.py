"""Gives a table with times across the top a first column of times, as the rest of the reader expects.

If each row is a series, the table is *turned*. If each row is a day or a year, it is *unrolled* into a row per cell.
"""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.long import row_labels, telling_columns
from forecasting.readings.files.numbers import NUMBER_LIKE
from forecasting.readings.files.row_parts import NO_SUCH_TIME, cell_times, may_be_parts
from forecasting.readings.files.runs import Run, find_run
from forecasting.readings.files.table import MISSING_WORDS, ONLY_TIME, Table
from forecasting.readings.files.times import dated, read_times
from forecasting.readings.options import ReadOptions
from forecasting.readings.time.grid import TimeGrid
from forecasting.readings.wording import listing


def reshaped(table: Table, options: ReadOptions, grid: TimeGrid | None) -> Table | None:
    """None for a table that needs no reshaping."""
    if options.across == "series" or options.time_column == "none":
        return None
    # A first column of words names the rows, even under a name such as V1.
    if not (run := find_run(["", *table.names[1:]] if table.mostly(0, re.compile(r"[^\W\d]+.*")) else table.names)):
        return None
    others = table.others(run.columns)
    if run.kind == "month" and others and table.mostly(others[0], re.compile(r"(1[6-9]|20)\d\d(\.0)?")):
        table = replace(table, names=[*table.names[: others[0]], "year", *table.names[others[0] + 1 :]])
    named = [column for column in others if ONLY_TIME.fullmatch(table.names[column])]
    own_times = table.chosen(options, "time_column") or dated(table, others) or named

    if run.kind == "date" and own_times and _rows_are_parts(table, own_times[0]):
        turned = _turned(table, run, own_times[:1])
        return _unrolled(turned, find_run(turned.names), options, grid) or turned
    if own_times and (unrolled := _unrolled(table, run, options, grid)):
        return unrolled
    if own_times and run.kind in ("number", "other") and not options.across:
        return None
    candidates = table.others(run.columns + own_times)
    ids = table.chosen(options, "id_column") or telling_columns(table, np.zeros_like(table.lines), candidates)
    if options.across == "times" and own_times and not ids and run.kind != "date":
        raise InputError(f"The columns {run.title} are not the parts of each row's time. Give `across=series`.")
    if options.across == "times":
        turn = True
    elif own_times:
        turn = _dated_rows_are_series(table, run, ids, own_times[0], options)
    else:
        turn = _rows_are_series(table, run, ids, options)
    return _turned(table, run, ids or own_times[:1]) if turn else None


def _rows_are_parts(table: Table, column: int) -> bool:
    """Whether the rows are a year's months or a day's hours."""
    run = find_run(table.text(column).fill_null("").to_pylist()) if len(table.lines) < 400 else None
    if not run or len(table.columns[column].unique()) < len(table.lines):
        return False
    return run.kind in ("month", "clock") or (run.kind in ("step", "number") and len(table.lines) in (4, 12, 24))


def _named(table: Table, ids: list[int], options: ReadOptions) -> bool:
    """Whether the rows have names. Whole numbers that tell them apart may be readings."""
    return bool(ids) and (options.insists_on("id_column") or not table.mostly(ids[0], NUMBER_LIKE))


def _ask(run: Run, options: ReadOptions) -> bool:
    """Refuses a training file. A model remembers `across=times`, so in a later file without it these are series."""
    if not options.follows_training:
        raise InputError(f"The columns {run.title} may be times or series. Give `across=times` or `across=series`.")
    return False


def _rows_are_series(table: Table, run: Run, ids: list[int], options: ReadOptions) -> bool:
    """For rows without times of their own."""
    named, steps = _named(table, ids, options), len(run.columns)
    numbered = ids == [0] and not named
    if run.kind == "date":
        return named or not run.prefix or (numbered and _ask(run, options))
    if 2 * steps < len(table.names):
        return False
    if run.kind == "month":
        return named or numbered or steps >= 12
    if run.kind == "step" and len(run.prefix) > 1:
        return named or numbered or (steps >= 12 and _ask(run, options))
    if named and run.kind in ("step", "number") and steps < 12 and len(table.lines) > 4 * steps:
        # Many samples from a few sensors, such as t1, t2 and t3.
        table.notes.append(run.kept_as_series())
        return False
    if run.kind == "step":
        return named or (steps >= (12 if numbered else 31) and _ask(run, options))
    return (named or run.kind == "clock") and _ask(run, options)


def _dated_rows_are_series(table: Table, run: Run, ids: list[int], dates: int, options: ReadOptions) -> bool:
    """For rows with a date, which may be their time or only a fact about an item, such as its launch."""
    items = bool(ids) and ids[0] < dates and _named(table, ids, options)
    if options.insists_on("time_column"):
        return False
    if run.kind != "date":
        weekly_rows = run.kind == "weekday" and "week" in table.names[dates].lower()
        spelt_out = run.kind == "month" or (run.kind == "step" and len(run.prefix) > 1)
        if weekly_rows and not options.follows_training:
            advice = "Date each row by its first day, or give `across=series` for a weekly series of each day."
            raise InputError(f"The columns {run.title} are the days of a week, but no dates mark the weeks. {advice}")
        return items and spelt_out and _ask(run, options)
    if items or len(table.columns[dates].unique()) <= 0.9 * len(table.lines):
        return True
    # Beside dates, 1801 and 1802 are more likely the codes of series than years.
    return not run.labels[0].isdigit() and _ask(run, options)


def _cells(table: Table, run: Run, what: str, kept: list[int]) -> pa.Array:
    """The run's cells, row after row."""
    table.notes.append(f"Read the columns {run.title} as {what}; if they are series, give `across=series`.")
    if unused := [table.names[column] for column in table.others(run.columns + kept) if table.names[column]]:
        table.notes.append(f"Set aside the other columns: {listing(unused)}.")
    cells = table.stacked(run.columns)
    order = np.arange(len(cells)).reshape(len(run.columns), -1).T.ravel()
    return pc.utf8_trim_whitespace(cells.take(order))


def _turned(table: Table, run: Run, ids: list[int]) -> Table:
    cells, steps = _cells(table, run, "times, and each row as a series", ids), len(run.columns)
    if "\\time" in table.names[0].lower():
        # Eurostat heads its tables geo\TIME_PERIOD, and writes 99.1 p for a provisional 99.1.
        cells = pc.replace_substring_regex(cells, " [a-z]+$", "")
        table.notes.append("Ignored any of Eurostat's flags after the readings.")
    names = row_labels(table, ids).to_pylist() if ids else [""] * len(table.lines)
    names = [name.strip("/") or f"row_{line}" for name, line in zip(names, table.lines, strict=True)]
    if run.kind == "date":
        heading, times = "time", pa.array(run.labels)
    else:
        places = np.arange(steps) if run.kind == "other" else run.places()
        heading, times = "step", pa.array(places // np.gcd.reduce(places) if run.kind == "clock" else places)
    columns = [pa.chunked_array([times])]
    columns += [pa.chunked_array([cells.slice(row * steps, steps)]) for row in range(len(names))]
    turned = replace(table, names=[heading, *names], columns=columns, lines=np.array(run.columns) + 1)
    return replace(turned, time_columns=[0], long_columns=([], []), locate="column {}, row {}".format)


def _unrolled(table: Table, run: Run | None, options: ReadOptions, grid: TimeGrid | None) -> Table | None:
    if run is None or not may_be_parts(run):
        return None
    ids = [] if table.long_columns else table.chosen(options, "id_column")
    # On trial, in a copy: the columns may yet turn out to be series.
    rows = read_times(trial := replace(table, notes=[]), options, run.columns + ids)
    table = replace(table, time_columns=trial.time_columns)
    if rows.step_count or (wall := cell_times(table, run, rows.wall, options, grid)) is None:
        return None
    if not ids and len(np.unique(rows.wall)) < 0.9 * len(table.lines):
        ids = telling_columns(table, rows.wall, table.others(run.columns + table.time_columns))
    cells, width = _cells(table, run, "parts of each row's time", ids + table.time_columns), len(run.columns)
    table.notes += trial.notes

    def locate(cell: int, name: str = "") -> str:
        return table.where(cell // width, run.columns[cell % width])

    # Empty cells may be times that do not exist, such as 30 February, or that are still to come.
    empty = pc.is_in(pc.utf8_lower(cells.fill_null("")), pa.array(MISSING_WORDS)).to_numpy(False)
    sentinels = pc.is_in(cells, pa.array(options.missing_values, pa.string())).to_numpy(False)
    no_such_time = (wall == NO_SUCH_TIME).ravel()
    if (wrong := no_such_time & ~empty & ~sentinels).any():
        raise InputError(
            f"{locate(int(wrong.argmax()))} has a reading, but its row has no such time. Empty the cell, give each "
            "reading a row with its time, or give `across=series`."
        )
    kept = np.flatnonzero(~empty & ~no_such_time)
    columns = [pa.chunked_array([each]) for each in (wall.ravel()[kept].view("M8[us]"), cells.take(kept))]
    columns += [table.columns[column].take(kept // width) for column in ids]
    names = [table.name(table.time_columns[0]), "value", *map(table.name, ids)]
    unrolled = replace(table, names=names, columns=columns, lines=kept, locate=locate)
    return replace(unrolled, time_columns=[0], long_columns=(list(range(2, len(names))), [1]))
