"""Written dates and times become stamps. The order of day and month is decided for the whole column."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.time.stamps import Stamps, microseconds, mixed_offsets
from forecasting.readings.time.zones import HOUR, MINUTE, SECOND, Ints
from forecasting.readings.wording import quote

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH = "(?:sept|{})".format("|".join(f"{name}|{name[:3]}" for name in _MONTH_NAMES.split()))
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)"
_DATE = (
    rf"\d{{4}}[-/.年] ?\d\d?[-/.月] ?\d\d?日?|\d\d?[-/.] ?\d\d?[-/.] ?{_YEAR}"
    rf"|(?:{_DAY}[-/. ]*)?{_MONTH}[-/., ]*(?:{_DAY}[-/., ]+)?{_YEAR}|\d{{4}}[-/ ]{_MONTH}(?:[-/ ]\d\d?)?"
    r"|\d{4}[-/m]\d\d?|\d\d?[-/]\d{4}|\d{4}[- ]?(?:q[1-4]|w\d\d?)|q[1-4][-/ ]?\d{4}"
)
CLOCK = r"\d\d?(?:[:.h]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?)? ?(?:[ap]\.?m\.?)?"
_ZONE = r"(?:utc|gmt)?(?:[-+]\d\d(?::?\d\d)?)?|[a-z]{1,5}"
# The digits-only forms are dates only in a column that is already known to hold times.
_PARTS = (
    rf"^(?:{_WEEKDAY}[., ]+)?(?P<date>{_DATE}|\d{{8}}|\d{{6}}|\d{{4}})"
    rf"(?:[t_:, ]+(?P<clock>{CLOCK}|\d{{4}}|\d{{6}}))? ?(?P<zone>{_ZONE})(?: \(?[a-z]+\)?)?$"
)
DATE_LIKE = re.compile(rf"(?:{_WEEKDAY}[., ]+)?(?:{_DATE})(?:(?:,? +|[t_:])\d.*|z)?|\d{{8}}[t ]\d.*", re.I)

_PLAIN = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d")
_PERIODS = ("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%G w %V %u")
_DIGITS = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d"}
DAY_FIRST, MONTH_FIRST, _YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d"
_ORDERS = {DAY_FIRST: ("%d %m %Y", "%d %m %y"), MONTH_FIRST: ("%m %d %Y", "%m %d %y"), _YEAR_FIRST: ("%y %m %d",)}


class _Unreadable(Exception):
    def __init__(self, row: int) -> None:
        self.row = row


def read_dates(cells: pa.Array, where: Callable[[int], str], options: ReadOptions) -> tuple[Stamps, str | None]:
    """The stamps of trimmed text without nulls, and the order of day and month if that arose."""
    if options.date_format and (wall := _exactly(cells, options.date_format)) is not None:
        return Stamps(wall, None, where), None
    with suppress(pa.ArrowInvalid):
        return Stamps(cells.cast(pa.timestamp("us")).to_numpy().view(np.int64), None, where), None
    try:
        parts = pc.extract_regex(pc.utf8_lower(pc.replace_substring(cells, "\u202f", " ")), _PARTS)
        if parts.null_count:
            raise _Unreadable(pc.index(parts.is_null(), True).as_py())
        days, order = _days(parts.field("date"), where, options)
        wall = days + _each(parts.field("clock"), _clock)
        return Stamps(wall, _offsets(parts.field("zone"), where), where), order
    except _Unreadable as error:
        expected = (
            f"match {quote(options.date_format)}"
            if options.insists_on("date_format")
            else "be valid dates, all in one order"
        )
        raise InputError(
            f"Times must {expected}, but {where(error.row)} is {quote(cells[error.row].as_py())}. "
            "Correct it, or give `date_format` or `time_column`."
        ) from None


def _exactly(cells: pa.Array, date_format: str) -> Ints | None:
    if "%" not in date_format or "%z" in date_format.lower():
        return None
    try:
        times = pd.to_datetime(cells.to_numpy(zero_copy_only=False), format=date_format)
    except (ValueError, re.error):
        return None
    return None if times.hasnans else times.to_numpy("M8[us]").view(np.int64)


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


def _days(cells: pa.Array, where: Callable[[int], str], options: ReadOptions) -> tuple[Ints, str | None]:
    preferred = _order_of(options.date_format or "")
    orders = [preferred] if preferred and options.insists_on("date_format") else [DAY_FIRST, MONTH_FIRST]
    if not pc.match_substring_regex(cells, r"^\d\d?\D+\d\d?\D+\d+$").true_count:
        return _each(cells, _day_parser(DAY_FIRST)), None
    readable, failures = {}, []
    for order in dict.fromkeys([preferred or DAY_FIRST, *orders]):
        try:
            readable[order] = _each(cells, _day_parser(order))
        except _Unreadable as error:
            failures.append(error)
    if not readable:
        raise max(failures, key=lambda error: error.row)
    (order, days), *others = readable.items()
    if others and order != preferred:
        differs = days != others[0][1]
        if not differs.any():
            return days, None
        row = int(differs.argmax())
        raise InputError(
            f"Dates such as {quote(cells[row].as_py())} ({where(row)}) can be read day first or month "
            f"first, and no other date settles it. Give `date_format={DAY_FIRST}` or `date_format={MONTH_FIRST}`."
        )
    return days, order


def _order_of(date_format: str) -> str | None:
    fields = "".join(re.findall("%-?([dmyY])", date_format)).lower()
    return {"dmy": DAY_FIRST, "mdy": MONTH_FIRST, "ymd": _YEAR_FIRST if "%y" in date_format else None}.get(fields)


def _day_parser(order: str) -> Callable[[str], int]:
    formats = [*_ORDERS[order], *_PLAIN, *_PERIODS]

    def parse(text: str) -> int:
        if text.isdigit():
            return microseconds(datetime.strptime(text, _DIGITS[len(text)]))
        text = re.sub(r"q(\d)", lambda quarter: f" {3 * int(quarter[1]) - 2} ", text)
        words = " ".join(re.findall(r"\d+|[a-z]{3}(?<![a-z]{4})|w", text)) + (" 1" if "w" in text else "")
        for index, date_format in enumerate(formats):
            with suppress(ValueError):
                day = datetime.strptime(words, date_format)
                formats.insert(0, formats.pop(index))
                return microseconds(day)
        raise ValueError(text)

    return parse


def _clock(text: str) -> int:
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


def _offsets(cells: pa.Array, where: Callable[[int], str]) -> Ints | None:
    """Abbreviations such as CST name several zones, so times that have them are left to `timezone`."""
    zones = set(cells.unique().to_pylist())
    known = {zone for zone in zones if zone in ("z", "utc", "gmt") or zone[-1:].isdigit()}
    if not known or (known == {"gmt"} and zones != known and "" not in zones):
        return None
    if zones != known:
        has_offset = pc.is_in(cells, pa.array(known))
        raise mixed_offsets(where(pc.index(has_offset, not has_offset[0].as_py()).as_py()))
    return _each(cells, _offset)


def _offset(text: str) -> int:
    offset = datetime.fromisoformat("2000-01-01T00:00" + (text.lstrip("zutcgm") or "Z")).utcoffset()
    return int(offset.total_seconds()) * SECOND if offset else 0
