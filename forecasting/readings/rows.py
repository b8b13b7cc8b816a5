"""From records with row numbers to a full table: order, repeats, aggregation and gaps."""

from typing import NamedTuple

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Floats, check_size
from forecasting.readings.time.grid import months_of
from forecasting.readings.time.zones import DAY, HOUR, Ints, Mask
from forecasting.readings.wording import Where, count, quote


class RepeatedTimeError(InputError):
    """The advice suits the times that repeat. A reader that sees the other columns may know better."""

    def __init__(self, problem: str, repeated: Ints) -> None:
        self.problem, self.repeats = problem, len(repeated)
        days = np.unique(repeated // DAY)
        # Clocks go back at night, once a year, in spring or in autumn.
        in_season = np.isin(months_of(repeated) % 12, (1, 2, 3, 8, 9, 10)).all() and (np.diff(days) > 300).all()
        if in_season and ((repeated + HOUR) % DAY <= 4 * HOUR).all() and (repeated % DAY).any():
            advice = "If the clocks went back, give `timezone`, and `hour_ending` if times mark the end of their hour."
        else:
            advice = "Remove one. If both are readings of one thing, `aggregate` (mean, sum or last) combines them."
        super().__init__(f"{problem} {advice}")


class Records(NamedTuple):
    """The lines of a wide table, or those of a long one: a reading of the series in `ids`, and then its `inputs`."""

    values: Floats
    series: tuple[str, ...]
    ids: Ints | None = None
    inputs: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.series if self.ids is None else ("", *self.inputs)

    def take(self, which: Ints | Mask) -> "Records":
        return self._replace(values=self.values[which], ids=None if self.ids is None else self.ids[which])

    def repeats(self, keys: Ints) -> Mask:
        """For each record but the first: whether it has the series and the key of the one before."""
        same: Mask = keys[1:] == keys[:-1]
        return same if self.ids is None else same & (self.ids[1:] == self.ids[:-1])

    def sorted_by(self, times: Ints, notes: list[str]) -> tuple["Records", Ints | None, Mask]:
        """The records by series and time; their former places, if any moved; and which follow in time."""
        later = times[1:] > times[:-1]
        if self.ids is None and later.all():
            return self, None, later
        ids = np.zeros_like(times) if self.ids is None else self.ids
        order = np.lexsort((times, ids))
        same_series = np.diff(ids[order]) == 0
        if (same_series & (np.diff(order) < 0)).any():
            notes.append("Sorted the rows by time.")
        return self.take(order), order, same_series & (np.diff(times[order]) > 0)


def fill_rows(
    records: Records, positions: Ints, times: Ints, options: ReadOptions, limit: int, describe: Where, notes: list[str]
) -> tuple[Floats, int]:
    """The table of sorted records, with NaN where there are none, and the position of its first row.

    A long table's inputs follow its readings as further columns, one for each input and series.
    """
    if records.ids is None and not np.count_nonzero(positions[1:] - positions[:-1] != 1):
        return records.values, int(positions[0])

    taken = np.unique_counts(positions).values  # Sorts, which is quicker here than the hashing of `unique`.
    first, rows = int(taken[0]), int(taken[-1] - taken[0]) + 1
    if rows > 100:
        _refuse_stray(taken, positions, describe)
    check_size(rows, len(records.series) * (1 + len(records.inputs)), limit, "with its gaps the table")
    if (kept := _without_repeats(records, times, options.aggregate, describe, notes)) is not None:
        records, positions, times = records.take(kept), positions[kept], times[kept]
    if options.aggregate and records.repeats(positions).any():
        records, positions = _aggregate(records, positions, times, options, notes)

    table = np.full((rows, len(records.columns), 1 if records.ids is None else len(records.series)), np.nan)
    cells = (positions - first, slice(None), 0 if records.ids is None else records.ids)
    table[cells] = records.values
    if options.absent == "zero":
        _fill_absent(table, cells, np.isin(records.columns, options.known), notes)
    elif records.ids is not None and not (options.absent or options.follows_training):
        _ask_about_absent(records, records.ids, positions)
    if rows > len(taken) and options.absent != "zero":
        notes.append(f"Added {count(rows - len(taken), 'row')} of missing readings where times were skipped.")
    return table.reshape(rows, -1), first


def _fill_absent(table: Floats, cells: tuple[Ints, slice, Ints | int], known: Mask, notes: list[str]) -> None:
    """From each series' first row to the last reading of any. Rows after that hold only coming inputs."""
    read = ~np.isnan(table)
    past = np.logical_or.accumulate(read[::-1, ~known].any(axis=(1, 2)))[::-1]
    absent = np.logical_or.accumulate(read) & past[:, None, None]
    absent[cells] = False
    table[absent & ~known[:, None]] = 0
    notes.append(f"Took {count(int(absent[:, ~known].sum()), 'absent reading')} as zero.")
    # Inputs that were gaps exactly where the readings are zero would give those zeros away.
    for column in np.flatnonzero(known):
        values = table[:, column]
        lowest = np.fmin.reduce(values, axis=1, keepdims=True)
        source = values if (values > lowest).any() else lowest
        newest = np.maximum.accumulate(~np.isnan(source) * np.arange(len(source))[:, None])
        np.copyto(values, np.take_along_axis(source, newest, axis=0), where=absent[:, column])


def _ask_about_absent(records: Records, ids: Ints, positions: Ints) -> None:
    """A log of sales has no row for a day without any, and read as missing those days inflate the forecast."""
    skipped = (np.diff(positions) - 1) * (np.diff(ids) == 0)
    absent, gaps = np.bincount(ids[1:], skipped), np.bincount(ids[1:], skipped > 0)
    often = (gaps >= 10) & (4 * absent >= np.bincount(ids[1:]))
    if often.any() and not (records.values[np.isin(ids, np.flatnonzero(often)), 0] <= 0).any():
        raise InputError(
            f"{quote(records.series[often.argmax()])} has no row at {absent[often.argmax()]:,.0f} steps, and is never "
            "0. Give `absent=zero` if no row means 0, as in a log of sales, or `absent=missing` if it means unknown."
        )


def _refuse_stray(taken: Ints, positions: Ints, describe: Where) -> None:
    """A gap longer than all the readings is a slip if few lie beyond it, or if it is very much longer."""
    before = int(np.diff(taken).argmax()) + 1
    gap, after = int(taken[before] - taken[before - 1]), len(taken) - before
    few = min(before, after) <= max(2, len(taken) // 100)
    if gap > (max(len(taken), 100) if few else max(20 * len(taken), 10_000)):
        ends = [describe(int((positions == position).argmax())) for position in taken[before - 1 : before + 1]]
        stray, nearest = ends if before < after else ends[::-1]
        raise InputError(f"{stray} is {gap:,} steps from the other readings, such as {nearest}. Correct or remove it.")


def _without_repeats(records: Records, times: Ints, how: str | None, describe: Where, notes: list[str]) -> Mask | None:
    """The records to keep, if some are only copies. `how` is the way in which they will be aggregated."""
    repeats = records.repeats(times)
    if not len(indices := np.flatnonzero(repeats)):
        return None
    one, other = records.values[indices], records.values[indices + 1]
    differs = (one != other) & ~(np.isnan(one) & np.isnan(other))
    if differs.any() and not how:
        pair, column = np.unravel_index(differs.argmax(), differs.shape)
        index = int(indices[pair])
        name = records.series[records.ids[index]] if records.ids is not None and not column else records.columns[column]
        found = f"{describe(index)} comes again as {describe(index + 1)} with another value of {quote(name)}"
        raise RepeatedTimeError(f"Each time must have one reading, but {found}.", times[indices])
    copies = indices[~differs.any(axis=1)] + 1
    events = not _is_steady(times, repeats)
    if not len(copies) or (events and differs.any()):
        return None
    if events and how == "sum":
        notes.append(f"Counted {count(len(copies), 'row')} that repeated another exactly, as separate events.")
        return None
    advice = " If each row is an event, give `aggregate=sum`." if events and not how and len(copies) > 3 else ""
    notes.append(f"Dropped {count(len(copies), 'row')} that repeated another exactly.{advice}")
    return ~np.isin(np.arange(len(times)), copies)


def _is_steady(times: Ints, repeats: Mask) -> bool:
    """A meter reports at even times, and seldom twice. In a log of events, times are uneven or often repeat."""
    gaps = np.diff(times)
    gaps = gaps[gaps > 0]
    return bool(len(gaps) and repeats.mean() <= 0.2 and np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.15) >= 0.75)


def _aggregate(
    records: Records, positions: Ints, times: Ints, options: ReadOptions, notes: list[str]
) -> tuple[Records, Ints]:
    """Known inputs are never summed: a step has their mean, or the last of their categories."""
    starts, known = (
        np.flatnonzero(np.append(True, ~records.repeats(positions))),
        np.isin(records.columns, options.known),
    )
    present = ~np.isnan(records.values)
    counts = np.add.reduceat(present, starts, dtype=np.int64)
    with np.errstate(over="ignore", invalid="ignore"):
        combined = np.add.reduceat(np.where(present, records.values, 0), starts)
        combined /= np.where(known | (options.aggregate == "mean"), np.maximum(counts, 1), 1)
    last = np.isin(records.columns, options.categorical) | (options.aggregate == "last")
    newest = np.maximum.reduceat(present[:, last] * np.arange(len(present))[:, None], starts)
    combined[:, last] = np.take_along_axis(records.values[:, last], newest, axis=0)
    if not np.isfinite(combined[counts > 0]).all():
        raise InputError("Readings must add up to less than 1e308 within a step, but some do not.")
    combined[counts == 0] = np.nan
    notes.append(f"Combined {count(len(positions), 'row')} into {len(starts):,} by their {options.aggregate}.")
    if options.aggregate == "sum" and (read := present[:, ~known].any(axis=1)).any():
        # Rows after the last reading hold only coming inputs, and do not finish a sum.
        sizes = np.add.reduceat(times <= times[read].max(), starts, dtype=np.int64)
        past = np.flatnonzero(sizes)
        combined[np.ix_(past[_unfinished(sizes[past], positions[starts[past]], notes)], ~known)] = np.nan
    return records.take(starts)._replace(values=combined), positions[starts]


def _unfinished(sizes: Ints, positions: Ints, notes: list[str]) -> Mask:
    """Sums in the first or last step that lack readings. Only a steady feed, such as a meter's, makes that certain."""
    usual = int(np.quantile(sizes, 0.5, method="higher"))
    ends = {"first": positions == positions.min(), "last": positions == positions.max()}
    inner = sizes[~(ends["first"] | ends["last"])]
    steady = len(inner) > 0 and np.mean(inner == usual) >= 0.9
    unfinished = np.zeros(len(sizes), bool)
    for end, there in ends.items():
        if (short := there & (sizes < (usual if steady else 0.9 * usual))).any():
            verdict = "is incomplete, and counts as missing" if steady else "may be incomplete"
            notes.append(f"The {end} sum {verdict}: it has {sizes[short].min():,} of the usual {usual:,} readings.")
            unfinished |= short & steady
    return unfinished
