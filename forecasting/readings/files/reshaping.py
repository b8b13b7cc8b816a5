"""Turns a table with times across the top into one with times down a column."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.dates import DATE_LIKE, MONTH_NAME
from forecasting.readings.files.long import row_labels, telling_columns
from forecasting.readings.files.numbers import NUMBER_LIKE
from forecasting.readings.files.table import MISSING_WORDS, ONLY_TIME, Table
from forecasting.readings.files.time_parts import YEAR_PARTS
from forecasting.readings.files.times import dated, read_times
from forecasting.readings.options import ReadOptions
from forecasting.readings.time.grid import MONTH, TimeGrid
from forecasting.readings.time.zones import DAY
from forecasting.readings.wording import listing, quote

_LABEL = re.compile(
    rf"x?(?P<date>{DATE_LIKE.pattern})|\D*?(?P<clock>\d\d?:\d\d(:00)?( ?[ap]m)?)\D*(\d\d?:\d\d\D*)?"
    rf"|(?P<month>{MONTH_NAME})\.?|(?P<prefix>\D*?)[ _.-]?(?P<number>\d{{1,8}})( \[yr\d+\])?|(?P<other>\d.*)"
)
_STEP_PREFIX = re.compile(r"[dtwmqh]|day|week|wk|kw|month|quarter|qtr|hour|hr|he|hh|hour[ _]?ending|step|period")
# The minutes that each column lasts, by the number of columns in a day. The day of a clock change may have more.
_DAY_PARTS = {24: 60, 25: 60, 48: 30, 50: 30, 96: 15, 100: 15, 144: 10, 288: 5}
_UNCLEAR = "The columns {} may be times or series. Give `across=times` or `across=series`."


class Run(NamedTuple):
    """Columns whose names may be times."""

    kind: str
    """date, clock or month; step, as in d_1; number, as in V1, which may number series; or other, as in 01-Jan."""
    columns: list[int]
    labels: list[str]
    prefix: str
    title: str


def find_run(names: list[str]) -> Run | None:
    names = [name.strip() for name in names]
    groups: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for column, name in enumerate(names):
        if match := _LABEL.fullmatch(name.lower()[:80]):
            kind = next(kind for kind in ("date", "clock", "month", "number", "other") if match[kind])
            groups[kind, match["prefix"] or ""][column] = match[kind]
    (kind, prefix), found = max(groups.items(), key=lambda group: len(group[1]), default=(("", ""), {}))
    # The months begin with the same letters in most European languages. Only English ones can be read with a year.
    initials = "".join(name.lower()[:1] or " " for name in names)
    for start in (months.start() for months in re.finditer("[jeg]fmam[jg][jl]asond", initials)):
        if kind == "date":
            found = dict(sorted(({start + month: names[start + month] for month in range(12)} | found).items()))
        elif names[start].rstrip(".").isalpha():
            kind, prefix, found = "month", "", {start + month: str(month + 1) for month in range(12)}
    labels = list(found.values())
    if len(set(labels)) < (2 if kind == "date" else 3) or 4 * len(labels) < sum(map(bool, names)):
        return None
    if kind == "number":
        numbers, counts = np.array(labels, int), _STEP_PREFIX.fullmatch(prefix)
        years = all(re.fullmatch(r"(1[789]|2[01])\d\d(\d\d){0,2}", label) for label in labels)
        if years and not counts and len(set(np.sign(np.diff(numbers)))) == 1:
            kind = "date"
        else:
            kind = "other" if (np.diff(np.sort(numbers)) != 1).any() else "step" if counts else kind
    return Run(kind, list(found), labels, prefix, f"{quote(names[min(found)])} to {quote(names[max(found)])}")


def reshaped(table: Table, options: ReadOptions, grid: TimeGrid | None) -> Table:
    if not len(table.lines) or options.across == "series" or options.time_column == "none":
        return table
    # A first column of words names the rows, even under a name such as V1.
    if not (run := find_run(["", *table.names[1:]] if table.mostly(0, re.compile(r"[^\W\d]+.*")) else table.names)):
        return table
    others = table.others(run.columns)
    if run.kind == "month" and others and table.mostly(others[0], re.compile(r"(1[6-9]|20)\d\d")):
        table.names[others[0]] = "year"
    named = [column for column in others if ONLY_TIME.fullmatch(table.names[column])]
    own_times = table.chosen(options, "time_column") or dated(table, others) or named
    if own_times and run.kind != "date":
        series = run.kind == "other" or (run.kind == "number" and run.prefix and options.across != "times")
        return table if series else _unrolled(table, run, options, grid)
    if own_times:
        # Rows that are a year's months or a day's hours are unrolled once the table is turned.
        rows = table.text(own_times[0]).fill_null("")
        inner = find_run(rows.to_pylist()) if len(rows) < 400 else None
        within = inner and (
            inner.kind in ("month", "clock") or (inner.kind in ("step", "number") and len(rows) in (4, 12, 24))
        )
        if not within and len(rows.unique()) > 0.9 * len(rows) > 1 and options.across != "times":
            return table
    ids = table.chosen(options, "id_column") or telling_columns(table, np.zeros_like(table.lines), others)
    labelled = bool(ids) and (options.insists_on("id_column") or not table.mostly(ids[0], NUMBER_LIKE))
    if options.across != "times" and (run.kind not in ("date", "month") or run.prefix):
        # t1, t2 and t3 are more likely thermometers, unless a column names each row.
        doubtful = run.kind not in ("date", "step") or not labelled
        hinted = labelled or run.kind == "clock" or (run.kind == "step" and len(run.columns) > 30)
        few = 2 * len(run.columns) < len(table.names) and run.kind != "date"
        if not hinted or few or (doubtful and options.follows_training):
            return table
        if doubtful:
            raise InputError(_UNCLEAR.format(run.title))
    turned = _turned(table, run, ids)
    return reshaped(turned, options, grid) if own_times and run.kind == "date" else turned


def _cells(table: Table, run: Run, what: str, kept: list[int]) -> pa.Array:
    """The run's cells, row after row."""
    table.notes.append(f"Read the columns {run.title} as {what}; if they are series, give `across=series`.")
    if unused := [table.names[column] for column in table.others(run.columns + kept) if table.names[column]]:
        table.notes.append(f"Set aside the other columns: {listing(unused)}.")
    order = np.arange(len(run.columns) * len(table.lines)).reshape(len(run.columns), -1).T.ravel()
    return pa.concat_arrays([table.text(column) for column in run.columns]).take(order)


def _turned(table: Table, run: Run, ids: list[int]) -> Table:
    """Each row is a series."""
    cells, steps = _cells(table, run, "times, and each row as a series", ids), len(run.columns)
    names = row_labels(table, ids).to_pylist() if ids else [""] * len(table.lines)
    names = [name.strip("/") or f"row_{line}" for name, line in zip(names, table.lines, strict=True)]
    labels = list(map(str, range(steps))) if run.kind in ("month", "clock", "other") else run.labels
    columns = [pa.array(labels), *(cells.slice(row * steps, steps) for row in range(len(names)))]
    names.insert(0, "time" if run.kind == "date" else "step")
    lines, roles = np.array(run.columns) + 1, {"time_column": [0], "id_column": [], "value_column": []}
    return replace(table, names=names, columns=[*map(pa.chunked_array, columns)], lines=lines, roles=roles, turned=True)


def _unrolled(table: Table, run: Run, options: ReadOptions, grid: TimeGrid | None) -> Table:
    """Each row is a day, a month or a year, and the columns are its parts."""
    parts, labels = len(run.columns), run.labels
    ids = table.chosen(options, "id_column")
    times = read_times(replace(table, notes=[]), options, run.columns + ids, long=bool(ids))
    if not times.stamps or (times.stamps.wall % DAY).any():
        return table
    days = np.unique(times.stamps.wall)
    yearly = len(times.columns) == 1 and table.mostly(times.columns[0], re.compile(r"\d{4}"))
    if yearly and (run.kind == "month" or parts in YEAR_PARTS):
        part, period = "month" if run.kind == "month" else "period", 12 * MONTH
    elif parts == 31 and len(times.columns) == 2 and run.kind != "clock":
        part, period = "day", MONTH
    elif run.kind == "clock":
        # After 23:30, 0:00 is the end of the day.
        ends_at_midnight = re.match("(23|11):.* (0?0:00|12:00 ?am)", " ".join(labels[-2:]))
        part, period, labels = "hour", DAY, [*labels[:-1], "24:00"] if ends_at_midnight else labels
    elif parts in _DAY_PARTS and (len(days) == 1 or DAY in np.diff(days)):
        part, period = "hour", DAY
        labels = ["{}:{:02}".format(*divmod(int(label) * _DAY_PARTS[parts], 60)) for label in labels]
    else:
        return table
    if grid and grid.step >= period and not options.aggregate:
        return table
    if run.kind == "number" and (run.labels[0] == "0" or parts == 4) and not (options.across or grid):
        raise InputError(_UNCLEAR.format(run.title))

    if not ids and len(days) < 0.9 * len(table.lines):
        ids = telling_columns(table, times.stamps.wall, table.others(run.columns + times.columns))
    kept = ids + times.columns
    cells = _cells(table, run, "parts of each row's time", kept)
    # Empty cells may be times that do not exist, such as 30 February, or that are still to come.
    filled = np.flatnonzero(pc.is_in(pc.utf8_lower(cells.fill_null("")), pa.array(MISSING_WORDS)).to_numpy(False) == 0)
    rows, places = np.divmod(filled, parts)
    columns = [table.columns[column].take(rows) for column in kept]
    columns += [pa.chunked_array([pa.array(labels).take(places)]), pa.chunked_array([cells.take(filled)])]
    roles = {"id_column": list(range(len(ids))), "time_column": list(range(len(ids), len(kept) + 1))}
    lines, roles["value_column"] = table.lines[rows], [len(kept) + 1]
    return replace(table, names=[*map(table.name, kept), part, "value"], columns=columns, lines=lines, roles=roles)
