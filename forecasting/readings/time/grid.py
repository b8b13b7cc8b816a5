"""A calendar rule that numbers the times at which rows fall."""

import re
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from forecasting.errors import InputError
from forecasting.readings.time.zones import DAY, HOUR, MINUTE, SECOND, WEEK, Ints
from forecasting.readings.wording import quote

MONTH = 2_629_746 * SECOND
MONTH_END = 31
BUSINESS_DAYS = (0, 1, 2, 3, 4)

DAY_NAMES = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_LENGTHS = {"D": DAY, "h": HOUR, "min": MINUTE, "s": SECOND, "ms": 1000, "us": 1}
_MONTHS = {"Y": 12, "Q": 3, "M": 1}
_OLDER_ALIASES = {"d": "D", "H": "h", "T": "min", "S": "s", "w": "W", "A": "Y", "AS": "YS"}
_TWICE_A_MONTH: dict[str, tuple[int, ...]] = {"SMS": (1, 15), "SME": (15, MONTH_END)}
THURSDAY = 3  # The weekday of 1970-01-01.


def months_of(times: Ints) -> Ints:
    return times.view("M8[us]").astype("M8[M]").view(np.int64)


def month_starts(months: Ints) -> Ints:
    return months.view("M8[M]").astype("M8[us]").view(np.int64)


class TimeGrid(BaseModel):
    """Times are microseconds since 1970, on the wall clock if `local` and in UTC otherwise."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    unit: Literal["microsecond", "weekday", "opening_hours", "month"]
    every: int = Field(default=1, ge=1)
    origin: int = 0
    """Where the rows fall within a fixed step; for weekdays and months, the time of day."""
    weekdays: tuple[int, ...] = ()
    """The days that have a row, with Monday as 0."""
    month: int = 0
    """The first month of 1970 that has a row, with January as 0."""
    day: int = Field(default=1, ge=1, le=MONTH_END)
    """The day of the month; a shorter month uses its last."""
    days: tuple[int, ...] = ()
    """In place of `day`, when a month has several rows."""
    slots: tuple[int, ...] = ()
    """For opening hours: the steps of the week that have a row, counted from Monday 00:00."""
    local: bool = True
    timezone: str | None = None
    hour_ending: bool = False

    @classmethod
    def fixed(cls, step: int, origin: int = 0) -> TimeGrid:
        # Hourly and finer rows go on through a clock change; coarser ones keep their time of day.
        return cls(unit="microsecond", every=step, origin=origin, local=step > HOUR)

    @classmethod
    def from_alias(cls, alias: str) -> TimeGrid:
        """Reads a pandas alias such as 15min, B, W-MON or QE."""
        if match := re.fullmatch(r"([1-9]\d{0,3})? ?([A-Za-z]+)(?:-([A-Z]{3}))?", alias.strip()):
            every, name, anchor = int(match[1] or 1), _OLDER_ALIASES.get(match[2], match[2]), match[3]
            if name in _LENGTHS and not anchor:
                return cls.fixed(every * _LENGTHS[name])
            if name == "B" and every == 1 and not anchor:
                return cls(unit="weekday", weekdays=BUSINESS_DAYS)
            if name in _TWICE_A_MONTH and every == 1 and not anchor:
                return cls(unit="month", days=_TWICE_A_MONTH[name])
            if name == "W" and anchor in (None, *DAY_NAMES):
                return cls.fixed(every * WEEK, (DAY_NAMES.index(anchor or "SUN") - THURSDAY) % 7 * DAY)
            if re.fullmatch("[YQM][SE]?", name) and anchor in (None, *MONTH_NAMES):
                every, starts = every * _MONTHS[name[0]], name.endswith("S")
                month = MONTH_NAMES.index(anchor or ("JAN" if starts else "DEC")) % every
                return cls(unit="month", every=every, month=month, day=1 if starts else MONTH_END)
        raise InputError(f"`freq` must be a step such as 30s, 15min, h, D, B, W-MON, MS or YE, not {quote(alias)}.")

    @property
    def step(self) -> int:
        """The usual time between neighbouring rows."""
        if self.unit == "month":
            return self.every * MONTH // (len(self.days) or 1)
        return DAY if self.unit == "weekday" else self.every

    @property
    def freq(self) -> str:
        if self.unit == "weekday":
            names = " ".join(DAY_NAMES[day].title() for day in self.weekdays)
            return "B" if self.weekdays == BUSINESS_DAYS else names
        if self.unit == "month":
            return self._monthly_freq()
        weekly = {f"W-{DAY_NAMES[(self.origin // DAY + THURSDAY) % 7]}": WEEK}
        return _alias(self.every, weekly | _LENGTHS) + (" in opening hours" if self.slots else "")

    def _monthly_freq(self) -> str:
        if self.days:
            aliases = {days: alias for alias, days in _TWICE_A_MONTH.items()}
            return aliases.get(self.days, f"days {' and '.join(map(str, self.days))} of every month")
        if self.day not in (1, MONTH_END):
            return f"day {self.day} of every " + ("month" if self.every == 1 else f"{self.every} months")
        side, quarter = ("S", self.month % 3) if self.day == 1 else ("E", self.month % 3 + 9)
        year = f"Y{side}-{MONTH_NAMES[self.month % 12]}"
        return _alias(self.every, {year: 12, f"Q{side}-{MONTH_NAMES[quarter]}": 3, f"M{side}": 1})

    @property
    def seasons(self) -> tuple[int, ...]:
        """The lengths, in rows, of the calendar's cycles."""
        if slots := self.slots or self.weekdays:
            a_day = set(np.bincount(np.array(slots) * self.step // DAY).tolist()) - {0}
            return tuple(sorted(({*a_day, len(slots)} if len(a_day) == 1 else {len(slots)}) - {1}))
        if self.unit == "month":
            cycles = [len(self.days), 12 * (len(self.days) or 1)]
        elif self.every >= WEEK:
            cycles = [52 * WEEK]
        else:
            cycles = [DAY, WEEK] if self.every >= MINUTE else [MINUTE, HOUR]
        return tuple(cycle // self.every for cycle in cycles if cycle > self.every and not cycle % self.every)

    def times(self, positions: Ints) -> Ints:
        if self.unit == "microsecond":
            return positions * self.every + self.origin
        choices = self.slots or self.weekdays or self.days or (self.day,)
        cycles, chosen = positions // len(choices), np.take(choices, positions % len(choices))
        if self.unit != "month":
            return cycles * WEEK + chosen * self.step - THURSDAY * DAY + self.origin
        months = cycles * self.every + self.month
        days: Ints = np.minimum(month_starts(months) + (chosen - 1) * DAY, month_starts(months + 1) - DAY)
        return days + self.origin

    def floor(self, times: Ints) -> Ints:
        """The position of the last row at or before each time."""
        shifted = times - self.origin
        if self.unit == "microsecond":
            return shifted // self.every
        if slots := self.slots or self.weekdays:
            weeks, within = np.divmod(shifted + THURSDAY * DAY, WEEK)
            return weeks * len(slots) + np.searchsorted(slots, within // self.step, side="right") - 1
        a_month = len(self.days) or 1
        first = (months_of(shifted) - self.month) // self.every * a_month
        return first - 1 + sum(self.times(first + row) <= times for row in range(a_month))

    def containing(self, times: Ints) -> Ints:
        """The row into which each reading is aggregated. As in pandas, a week is named by its last day."""
        if self.hour_ending:
            times = times - 1
            if self.step < DAY:
                return self.floor(times) + 1
        named_by_end = self.day == MONTH_END or (self.unit == "microsecond" and self.every % WEEK == 0)
        return self.floor(times // DAY * DAY - 1) + 1 if named_by_end else self.floor(times)


def _alias(every: int, units: dict[str, int]) -> str:
    name, length = next(unit for unit in units.items() if every % unit[1] == 0)
    return name if every == length else f"{every // length}{name}"
