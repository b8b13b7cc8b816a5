"""Finds the columns whose names may be times, such as 2023, Jan, 06:00 or week_1."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from forecasting.readings.files.dates import DATE_LIKE, MONTH_NAME, read_clock
from forecasting.readings.time.grid import DAY_NAMES, MONTH_NAMES
from forecasting.readings.time.zones import DAY, Ints
from forecasting.readings.wording import quote

_LABEL = re.compile(
    rf"x?(?P<date>{DATE_LIKE.pattern})"
    r"|\D*?(?P<clock>([01]?\d|2[0-3]):[0-5]\d(:00)?(?! ?[ap]m)|24:00(:00)?|(0?\d|1[0-2])(:[0-5]\d){0,2} ?[ap]m\b)"
    r"\D*(\d\d?:\d\d\D*)?"
    rf"|(?P<month>{MONTH_NAME})\.?|(?P<weekday>(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?)\.?"
    r"|(?P<prefix>\D*?)[ _.-]?(?P<number>\d{1,8})( \[yr\d+\])?|(?P<other>\d.*)"
)
# Overlapping seasons, DJF to NDJ, stand for their middle months.
_SEASONS = {"djfmamjjasondj"[month - 1 : month + 2]: str(month) for month in range(1, 13)}
# The words that count steps, and the unit of each. `t` is absent, since T1 is as often a thermometer.
_UNITS = {
    "hour": "h|hh|hr|he|hour([ _]?ending)?",
    "day": "d|day",
    "week": "w|wk|kw|week",
    "month": "m|month",
    "quarter": "q|qtr|quarter",
    "any": "step|period",
}


class Run(NamedTuple):
    kind: str
    """date, clock, month or weekday; step, as in d_1; number, as in V1 or 1; or other, as in 01-Jan."""
    columns: list[int]
    labels: list[str]
    """The part of each name that says when. A month is given by its number."""
    prefix: str
    title: str

    @property
    def unit(self) -> str | None:
        """What the prefix counts."""
        return next((unit for unit, words in _UNITS.items() if re.fullmatch(words, self.prefix)), None)

    def places(self) -> Ints:
        """Each column as a number: microseconds for a clock, and 0 for Monday.

        Names that go round their cycle count on, so Nov, Dec, Jan are 11, 12, 13 and Jan, Dec, Nov are 13, 12, 11.
        """
        if self.kind == "clock":
            numbers, cycle = np.array([read_clock(label) for label in self.labels]), DAY
        elif self.kind == "weekday":
            numbers, cycle = np.array([DAY_NAMES.index(label[:3].upper()) for label in self.labels]), 7
        else:
            numbers = np.array(self.labels, np.int64)
            cycle = 12 if self.kind == "month" else int(np.ptp(numbers)) + 1
        shortest_moves = (np.diff(numbers) + cycle // 2) % cycle - cycle // 2
        if abs(np.sign(shortest_moves).sum()) < len(shortest_moves):
            return numbers
        travelled = np.append(0, shortest_moves.cumsum())
        return np.asarray(travelled - travelled.min() + numbers[travelled.argmin()])

    def kept_as_series(self) -> str:
        return f"Read the columns {self.title} as series; if they are times, give `across=times`."


def find_run(names: list[str]) -> Run | None:
    """The largest group of names of one kind, if it makes up a fair part of the header."""
    names = [name.strip() for name in names]
    groups: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for column, name in enumerate(names):
        if match := _LABEL.fullmatch(name.lower()[:80]):
            kind = next(kind for kind in ("date", "clock", "month", "weekday", "number", "other") if match[kind])
            label = str(MONTH_NAMES.index(match[kind][:3].upper()) + 1) if kind == "month" else match[kind]
            groups[kind, match["prefix"] or ""][column] = label
    seasons = {column: _SEASONS[name.lower()] for column, name in enumerate(names) if name.lower() in _SEASONS}
    if len(seasons) > 4:
        groups["month", "season"] = seasons
    (kind, prefix), found = max(groups.items(), key=lambda group: len(group[1]), default=(("", ""), {}))
    # The months begin with the same letters in most European languages. Only English ones can be read with a year.
    initials = "".join(name.lower()[:1] or " " for name in names)
    for start in (months.start() for months in re.finditer("[jeg]fmam[jg][jl]asond", initials)):
        if kind == "date":
            found = dict(sorted(({start + month: names[start + month] for month in range(12)} | found).items()))
        elif names[start].rstrip(".").isalpha():
            english = found if kind == "month" else {}
            found = dict(sorted((english | {start + month: str(month + 1) for month in range(12)}).items()))
            kind, prefix = "month", ""
    labels = list(found.values())
    if len(set(labels)) < (2 if kind == "date" else 3) or 4 * len(labels) < sum(map(bool, names)):
        return None
    run = Run(kind, list(found), labels, prefix, f"{quote(names[min(found)])} to {quote(names[max(found)])}")
    return run._replace(kind=_kind_of_numbers(run)) if kind == "number" else run


def _kind_of_numbers(run: Run) -> str:
    numbers = np.array(run.labels, int)
    years = all(re.fullmatch(r"(1[789]|2[01])\d\d(\d\d){0,2}", label) for label in run.labels)
    if years and not run.unit and len(set(np.sign(np.diff(numbers)))) == 1:
        return "date"
    if (np.diff(np.sort(numbers)) != 1).any():
        return "other"
    return "step" if run.unit else "number"
