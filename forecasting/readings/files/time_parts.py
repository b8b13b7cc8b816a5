"""Times that are spread over several columns: a date and a clock, or a year and its parts."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from forecasting.readings.files.table import Table

_PART = re.compile(
    "(?P<year>(iso|epi|mmwr)?year|yr|yyyy|jahr|a[ñn]o|année)|(?P<quarter>quarter|qtr|quartal|trimestre)"
    "|(?P<month>month|mon?|monat|mes|mois)|(?P<week>(iso|epi|mmwr)?week(ofyear|no|num|number)?|wk|kw|woche|semana)"
    "|(?P<doy>doy|dayofyear|[jy]day|julianday)|(?P<day>day(ofmonth)?|d[ady]|tag|d[ií]a|jour)|(?P<period>period)"
    "|(?P<hour>hour|hr|hh|stunde|hora|heure)|(?P<minute>minute)|(?P<second>second)"
)
_WITH_YEAR = (["month", "day"], ["doy"], ["week"], ["month"], ["quarter"], ["day"], ["period"])
# The parts of a year, by how many of them it has.
YEAR_PARTS = {4: "quarter", 12: "month", 52: "week", 53: "week", 365: "day", 366: "day"}


def part_of(table: Table, column: int) -> str | None:
    name = re.sub(r"[ _.-]", "", table.names[column].lower())
    # Except beside yyyy, mm is more likely rain than a month.
    match = _PART.fullmatch("month" if name == "mm" and table.names[column - 1].lower() == "yyyy" else name)
    return match.lastgroup if match else None


def find_parts(table: Table, free: list[int]) -> list[int]:
    """The columns that give the finest time together with a year."""
    places = {part_of(table, column): column for column in reversed(free)}
    for parts in _WITH_YEAR:
        if places.keys() >= {"year", *parts}:
            clock = ["hour", "minute", "second"] if parts[-1] in ("day", "doy") and "hour" in places else []
            return [places[part] for part in ("year", *parts, *clock) if part in places]
    return []


def joined(table: Table, columns: list[int]) -> pa.Array:
    """One text for each row, in a spelling that `read_dates` knows."""
    if len(columns) == 1:
        return table.text(columns[0])
    day, *clock = (pc.replace_substring_regex(table.text(column), r"^(\d+)\.0$", r"\1") for column in columns)
    if re.fullmatch(r"\d{4}", day[0].as_py()):
        if (part := part_of(table, columns[1])) in ("month", None) and len(clock) > 1:
            day = pc.binary_join_element_wise(day, clock.pop(0), clock.pop(0), "-")
        else:
            day = pc.binary_join_element_wise(day, _marked(clock.pop(0), part), "-")
    if not clock:
        return day
    day = pc.replace_substring_regex(day, r"[T ]00:00(:00(\.0+)?)?$", "")
    time = pc.binary_join_element_wise(*(pc.utf8_lpad(part, 2, "0") for part in clock), ":")
    # A spreadsheet puts a time of day on one of its own first days.
    return pc.binary_join_element_wise(day, pc.replace_substring_regex(time, r"^(1899-12-3\d|1900-01-01) ", ""), " ")


def _marked(cells: pa.Array, part: str | None) -> pa.Array:
    """Quarter 1, Q01 and a bare 1 all become q1. Under a name that does not tell the part, the largest number does."""
    largest = max((int(cell) for cell in cells.unique().to_pylist() if re.fullmatch(r"\d{1,3}", cell)), default=0)
    part = part if part and part != "period" else YEAR_PARTS.get(largest)
    mark = part[0] if part else "period "
    cells = pc.replace_substring_regex(pc.utf8_lower(cells), r"^([qwm])[a-z]*\W*0*(\d+)$", r"\1\2")
    return pc.replace_substring_regex(cells, r"^0*(\d+)$", mark + r"\1")
