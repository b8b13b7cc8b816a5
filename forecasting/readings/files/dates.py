"""Written dates and times become stamps. The order of day and month is decided for the whole column."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.files.table import Table
from forecasting.readings.options import ReadOptions
from forecasting.readings.time.stamps import MIXED_OFFSETS, Stamps, microseconds
from forecasting.readings.time.zones import HOUR, MICROSECOND, MINUTE, SECOND, Ints
from forecasting.readings.wording import Where, quote

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTH_NAME = "(?:sept|{})".format("|".join(f"{name}|{name[:3]}" for name in _MONTH_NAMES.split()))
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)"
_DATE = (
    rf"\d{{4}}[-/.年] ?\d\d?[-/.月] ?\d\d?日?|\d\d?[-/.] ?\d\d?[-/.] ?{_YEAR}"
    rf"|(?:{_DAY}[-/. ]*)?{MONTH_NAME}[-/., ]*(?:{_DAY}[-/., ]+)?{_YEAR}|\d{{4}}[-/ ]{MONTH_NAME}(?:[-/ ]\d\d?)?"
    r"|\d{4}[-/m]\d\d?|\d\d?[-/]\d{4}|\d{4}[- ]?(?:q[1-4]|[wm]\d\d?)|\d{4}-d\d{1,3}|q[1-4][-/ ]?\d{4}"
)
CLOCK = r"\d\d?(?:[:.h]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?)? ?(?:[ap]\.?m\.?)?"
_ZONE = r"(?:utc|gmt)?(?:[-+]\d\d(?::?\d\d)?)?|[a-z]{1,5}"
# The digits-only forms are dates only in a column that is already known to hold times.
_PARTS = (
    rf"^(?:{_WEEKDAY}[., ]+)?(?P<date>{_DATE}|\d{{8}}|\d{{6}}|\d{{4}})"
    rf"(?:[t_:, ]+(?P<clock>{CLOCK}|\d{{4}}|\d{{6}}))? ?(?P<zone>{_ZONE})(?: \(?[a-z]+\)?)?$"
)
_TO = " +(?:-|\N{EN DASH}|to) +"
DATE_LIKE = re.compile(rf"(?:{_WEEKDAY}[., ]+)?(?:{_DATE})(?:(?:,? +|[t_:/])\d.*|{_TO}.*\d|z)?|\d{{8}}[t ]\d.*", re.I)
_INTERVAL = rf"^(?:(.*?\d:\d\d.*?){_TO}.*\d|(.{{6,}}?){_TO}[^:]{{6}}|(\d{{4}}-\d\d-\d\d.*)/\d{{4}}-).*$"

_OTHER_DATES = ["%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d"]
_OTHER_DATES += ["%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y"]
_DIGITS = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d"}
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d"
_ORDERS = {_DAY_FIRST: ("%d %m %Y", "%d %m %y"), _MONTH_FIRST: ("%m %d %Y", "%m %d %y"), _YEAR_FIRST: ("%y %m %d",)}
IN_ORDER = "`time_column=none` takes the rows in order, which is right only if the oldest row is first."
TIME_ADVICE = f"Correct it, or give `date_format` or `time_column`. {IN_ORDER}"
_UNREAD = np.iinfo(np.int64).min


def read_dates(table: Table, columns: list[int], cells: pa.Array, options: ReadOptions) -> Stamps:
    """`cells` are trimmed text without nulls, which was put together from those columns."""
    where = partial(table.where, column=columns[0])
    if (wall := _exactly(cells, options.date_format or "")) is not None:
        return Stamps(wall, None, where)
    with suppress(pa.ArrowInvalid):
        return Stamps(cells.cast(pa.timestamp("us")).to_numpy().view(np.int64), None, where)
    if _is_split_year(cells[0].as_py()) and len(cells.unique()) > 1 and all(map(_is_split_year, cells.to_pylist())):
        table.notes.append(f"Read years such as {quote(cells[0].as_py())} as the year in which they start.")
        cells = pc.utf8_slice_codeunits(cells, 0, 4)
    parts = pc.extract_regex(_starts(pc.utf8_lower(pc.replace_substring(cells, "\u202f", " "))), _PARTS)
    days, clocks = _days(table, parts.field("date"), where, options), _each(parts.field("clock"), read_clock)
    offsets = _each(parts.field("zone"), _offset)
    if (row := min(map(_first_unread, (days, clocks, offsets)))) < len(cells):
        written = " with ".join(quote(table.columns[column][row].as_py()) for column in columns)
        expected = "be valid dates, all in one order"
        if options.insists_on("date_format"):
            expected = f"match {quote(options.date_format)}"
        raise InputError(f"Times must {expected}, but {where(row)} is {written}. {_advice(cells[row].as_py())}")
    return Stamps(days + clocks, offsets if _have_offsets(parts.field("zone"), where) else None, where)


def _advice(cell: str) -> str:
    if re.search(r"\d{4}\W?w\d+$", cell, re.I):
        return "That year has no such ISO week. If weeks are numbered another way, give each row a date."
    if cell.endswith("-m13"):
        return "Month 13 usually holds the year's average. Remove those rows."
    if re.search(rf"^\d{{4}}-\d\d?-[^\W\d]|(^|-){_WEEKDAY}$", cell, re.I):
        return f"A day must be given by its number in the month, not by a name. {TIME_ADVICE}"
    foreign = re.search(r"[^\W\d]{3}", cell) and not DATE_LIKE.fullmatch(cell)
    return f"Month names must be English. {TIME_ADVICE}" if foreign else TIME_ADVICE


def _is_split_year(cell: str) -> bool:
    """2000-01, 2001-02 and so on are financial years, and not months that lie 13 apart."""
    years = re.fullmatch(r"(\d{4})[-/](?:\d\d)?(\d\d)", cell)
    return years is not None and (int(years[1]) + 1) % 100 == int(years[2])


def _starts(cells: pa.Array) -> pa.Array:
    """Intervals are read by their start."""
    if pc.match_substring_regex(cells[:1], _INTERVAL).true_count:
        return pc.replace_substring_regex(cells, _INTERVAL, r"\1\2\3")
    # 10:00-11:00 could be a time with its offset, but an offset does not change from row to row.
    ends = set(re.findall(r":\d\d-(\d\d?:\d\d)\n", "\n".join(cells[:12].to_pylist()) + "\n"))
    return pc.replace_substring_regex(cells, r"-\d\d?:\d\d$", "") if len(ends) > 3 else cells


def _exactly(cells: pa.Array, date_format: str) -> Ints | None:
    with suppress(ValueError, re.error):
        if "%" in date_format and "%z" not in date_format.lower():
            times = pd.to_datetime(cells.to_numpy(zero_copy_only=False), format=date_format)
            return None if times.hasnans else times.to_numpy("M8[us]").view(np.int64)
    return None


def _each(cells: pa.Array, parse: Callable[[str], int]) -> Ints:
    """Parses each distinct cell once: a long file has few different dates, and few times of day."""
    encoded = cells.dictionary_encode()
    parsed = np.full(len(encoded.dictionary), _UNREAD)
    for index, text in enumerate(encoded.dictionary.to_pylist()):
        with suppress(ValueError):
            parsed[index] = parse(text)
    return parsed.take(encoded.indices.to_numpy())


def _first_unread(parsed: Ints) -> int:
    """The row, or else the number of rows."""
    return int(np.append(parsed == _UNREAD, True).argmax())


def _days(table: Table, cells: pa.Array, where: Where, options: ReadOptions) -> Ints:
    """In the order of day and month that reads furthest."""
    if not pc.match_substring_regex(cells, r"^\d\d?\D+\d\d?\D+\d+$").true_count:
        return _each(cells, partial(_day, order=_DAY_FIRST))
    fields = "".join(re.findall("%-?([dmyY])", options.date_format or "")).replace("mY", "my").replace("dY", "dy")
    stored = {"dmy": _DAY_FIRST, "mdy": _MONTH_FIRST, "ymd": _YEAR_FIRST}.get(fields)
    if stored and options.insists_on("date_format"):
        return _each(cells, partial(_day, order=stored))
    orders = dict.fromkeys([stored or _DAY_FIRST, _DAY_FIRST, _MONTH_FIRST])
    days = {order: _each(cells, partial(_day, order=order)) for order in orders}
    order = max(days, key=lambda order: _first_unread(days[order]))
    if order == stored or _UNREAD in days[_DAY_FIRST] or _UNREAD in days[_MONTH_FIRST]:
        table.notes.append(f"Read dates as {'day' if order == _DAY_FIRST else 'month'} first.")
        table.settled["date_format"] = options.date_format or order
    elif len(unclear := np.flatnonzero(days[_DAY_FIRST] != days[_MONTH_FIRST])):
        found = f"{quote(cells[unclear[0]].as_py())} ({where(int(unclear[0]))})"
        advice = f"Give `date_format={_DAY_FIRST}` or `date_format={_MONTH_FIRST}`."
        raise InputError(f"{found} can be read day first or month first. {advice}")
    return days[order]


def _day(text: str, order: str) -> int:
    if text.isdigit():
        return microseconds(datetime.strptime(text, _DIGITS[len(text)]))
    if week := re.fullmatch(r"(\d{4})\W?w(\d+)", text):
        return microseconds(datetime.fromisocalendar(int(week[1]), int(week[2]), 1))
    if re.fullmatch(r"\d{4}-d\d+", text) and (day := datetime.strptime(text, "%Y-d%j")).year == int(text[:4]):
        return microseconds(day)
    text = re.sub(r"q(\d)", lambda quarter: f" {3 * int(quarter[1]) - 2} ", text)
    words = " ".join(re.findall(r"\d+|[a-z]{3}(?<![a-z]{4})", text))
    # Python keeps only five formats ready, so those of another shape are not tried.
    for date_format in (*_ORDERS[order], *_OTHER_DATES):
        if date_format.count(" ") == words.count(" ") and ("%b" in date_format) == words.islower():
            with suppress(ValueError):
                return microseconds(datetime.strptime(words, date_format))
    raise ValueError(text)


def read_clock(text: str) -> int:
    fields = re.findall(r"\d\d" if text.isdigit() and len(text) > 2 else r"\d+", text)
    hour, minute, second = map(int, [*fields, 0, 0, 0][:3])
    if "m" in text:
        if hour > 12:
            raise ValueError(text)
        hour = hour % 12 + 12 * ("p" in text)
    if (hour, minute, second) != (24, 0, 0):
        time(hour, minute, second)
    fraction = int(fields[3].ljust(6, "0")[:6]) if len(fields) > 3 else 0
    return hour * HOUR + minute * MINUTE + second * SECOND + fraction


def _have_offsets(cells: pa.Array, where: Where) -> bool:
    """Abbreviations such as CST name several zones, so times that have them are left to `timezone`."""
    zones = set(cells.unique().to_pylist())
    known = {zone for zone in zones if zone in ("z", "utc", "gmt") or zone[-1:].isdigit()}
    if known and zones != known and (known != {"gmt"} or "" in zones):
        has_offset = pc.is_in(cells, pa.array(known))
        raise InputError(MIXED_OFFSETS.format(where(pc.index(has_offset, not has_offset[0].as_py()).as_py())))
    return zones == known


def _offset(text: str) -> int:
    offset = datetime.fromisoformat("2000-01-01T00:00" + re.sub("[a-z]", "", text)).utcoffset()
    return offset // MICROSECOND if offset else 0
