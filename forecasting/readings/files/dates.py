"""Written dates and times become stamps. The order of day and month is decided for the whole column."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, time
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.time.stamps import MIXED_OFFSETS, Stamps, microseconds
from forecasting.readings.time.zones import HOUR, MINUTE, SECOND, Ints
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
DAY_FIRST, MONTH_FIRST, _YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d"
_ORDERS = {DAY_FIRST: ("%d %m %Y", "%d %m %y"), MONTH_FIRST: ("%m %d %Y", "%m %d %y"), _YEAR_FIRST: ("%y %m %d",)}
IN_ORDER = "`time_column=none` takes the rows in order, which is right only if the oldest row is first."
TIME_ADVICE = f"Correct it, or give `date_format` or `time_column`. {IN_ORDER}"


class _Unreadable(Exception):
    """Its argument is the row."""


def read_dates(
    cells: pa.Array, where: Where, options: ReadOptions, sources: Sequence[pa.ChunkedArray] = ()
) -> tuple[Stamps, str | None]:
    """The stamps of trimmed text without nulls, and the order of day and month if that arose.

    If the text was put together from several columns, a refusal quotes those `sources`.
    """
    if options.date_format and (wall := _exactly(cells, options.date_format)) is not None:
        return Stamps(wall, None, where), None
    with suppress(pa.ArrowInvalid):
        return Stamps(cells.cast(pa.timestamp("us")).to_numpy().view(np.int64), None, where), None
    try:
        parts = pc.extract_regex(_starts(pc.utf8_lower(pc.replace_substring(cells, "\u202f", " "))), _PARTS)
        if parts.null_count:
            raise _Unreadable(pc.index(parts.is_null(), True).as_py())
        days, order = _days(parts.field("date"), where, options)
        wall = days + _each(parts.field("clock"), read_clock)
        return Stamps(wall, _offsets(parts.field("zone"), where), where), order
    except _Unreadable as error:
        cell, expected, advice = cells[row := error.args[0]].as_py(), "be valid dates, all in one order", TIME_ADVICE
        if options.insists_on("date_format"):
            expected = f"match {quote(options.date_format)}"
        elif re.search(r"\d{4}\W?w\d+$", cell, re.I):
            advice = "That year has no such ISO week. If weeks are numbered another way, give each row a date."
        elif cell.endswith("-m13"):
            advice = "Month 13 usually holds the year's average. Remove those rows."
        elif re.search(rf"^\d{{4}}-\d\d?-[^\W\d]|(^|-){_WEEKDAY}$", cell, re.I):
            advice = "A day must be given by its number in the month, not by a name. " + advice
        elif re.search(r"[^\W\d]{3}", cell) and not DATE_LIKE.fullmatch(cell):
            advice = "Month names must be English. " + advice
        written = " with ".join(quote(source[row].as_py()) for source in sources or [cells])
        raise InputError(f"Times must {expected}, but {where(row)} is {written}. {advice}") from None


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
    parsed = []
    for text in encoded.dictionary.to_pylist():
        try:
            parsed.append(parse(text))
        except ValueError:
            raise _Unreadable(pc.index(cells, text).as_py()) from None
    return np.array(parsed, np.int64).take(encoded.indices.to_numpy())


def _days(cells: pa.Array, where: Where, options: ReadOptions) -> tuple[Ints, str | None]:
    fields = "".join(re.findall("%-?([dmyY])", options.date_format or "")).replace("mY", "my").replace("dY", "dy")
    preferred = {"dmy": DAY_FIRST, "mdy": MONTH_FIRST, "ymd": _YEAR_FIRST}.get(fields)
    orders = [preferred] if preferred and options.insists_on("date_format") else [DAY_FIRST, MONTH_FIRST]
    if not pc.match_substring_regex(cells, r"^\d\d?\D+\d\d?\D+\d+$").true_count:
        return _each(cells, partial(_day, order=DAY_FIRST)), None
    readable, failures = {}, []
    for order in dict.fromkeys([preferred or DAY_FIRST, *orders]):
        try:
            readable[order] = _each(cells, partial(_day, order=order))
        except _Unreadable as error:
            failures.append(error)
    if not readable:
        raise max(failures, key=lambda error: error.args[0])
    (order, days), *others = readable.items()
    if others and order != preferred:
        if (days == others[0][1]).all():
            return days, None
        row = int((days != others[0][1]).argmax())
        advice = f"Give `date_format={DAY_FIRST}` or `date_format={MONTH_FIRST}`."
        raise InputError(f"{quote(cells[row].as_py())} ({where(row)}) can be read day first or month first. {advice}")
    return days, order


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


def _offsets(cells: pa.Array, where: Where) -> Ints | None:
    """Abbreviations such as CST name several zones, so times that have them are left to `timezone`."""
    zones = set(cells.unique().to_pylist())
    known = {zone for zone in zones if zone in ("z", "utc", "gmt") or zone[-1:].isdigit()}
    if not known or (known == {"gmt"} and zones != known and "" not in zones):
        return None
    if zones != known:
        has_offset = pc.is_in(cells, pa.array(known))
        raise InputError(MIXED_OFFSETS.format(where(pc.index(has_offset, not has_offset[0].as_py()).as_py())))
    return _each(cells, _offset)


def _offset(text: str) -> int:
    offset = datetime.fromisoformat("2000-01-01T00:00" + (text.lstrip("zutcgm") or "Z")).utcoffset()
    return int(offset.total_seconds()) * SECOND if offset else 0
