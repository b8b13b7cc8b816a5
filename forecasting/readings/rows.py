"""From records with row numbers to a full table: order, repeats, aggregation and gaps."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Floats, Input, check_size
from forecasting.readings.time.grid import months_of
from forecasting.readings.time.stamps import Stamps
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
    """The lines of a wide table, or those of a long one: a reading of one series, and then its `inputs`."""

    values: Floats
    series: tuple[str, ...]
    stamps: Stamps
    inputs: Mapping[str, tuple[str, ...] | None] = {}
    """The categories of each, by its name."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.series if self.stamps.ids is None else ("", *self.inputs)

    def take(self, rows: Ints) -> Records:
        return self._replace(values=self.values[rows], stamps=self.stamps.take(rows))

    def in_order(self, notes: list[str]) -> Records:
        """By series, and then by time."""
        times, ids = self.stamps.instants, self.stamps.ids
        if (self.stamps.apart if ids is None else self.stamps.apart | (ids[1:] > ids[:-1])).all():
            return self
        ordered = self.take(order := np.lexsort((times,) if ids is None else (times, ids)))
        if (ordered.stamps.same_series & (np.diff(order) < 0)).any():
            notes.append("Sorted the rows by time.")
        return ordered


def fill_rows(
    records: Records, positions: Ints, options: ReadOptions, limit: int, notes: list[str]
) -> tuple[Floats, dict[str, Input], int]:
    """The readings and inputs of sorted records, with NaN where there are none, and the position of their first row."""
    if records.stamps.ids is None and not np.count_nonzero(positions[1:] - positions[:-1] != 1):
        return records.values, {}, int(positions[0])

    taken = np.unique_counts(positions).values  # Sorts, which is quicker here than the hashing of `unique`.
    first, rows = int(taken[0]), int(taken[-1] - taken[0]) + 1
    if rows > 100:
        _refuse_stray(taken, positions, records.stamps.describe)
    check_size(rows, len(records.series) * (1 + len(records.inputs)), limit, "with its gaps the table")
    if len(copies := _copies(records, options.aggregate, notes)):
        kept = np.delete(np.arange(len(positions)), copies)
        records, positions = records.take(kept), positions[kept]
    if options.aggregate:
        records, positions = _aggregate(records, positions, options, notes)

    ids = records.stamps.ids
    table = np.full((len(records.columns), rows, 1 if ids is None else len(records.series)), np.nan)
    cells = (slice(None), positions - first, 0 if ids is None else ids)
    table[cells] = records.values.T
    if options.absent == "zero":
        _fill_absent(table, cells, np.isin(records.columns, options.known), notes)
    elif ids is not None and not (options.absent or options.follows_training):
        _ask_about_absent(records, ids, positions)
    if rows > len(taken) and options.absent != "zero":
        notes.append(f"Added {count(rows - len(taken), 'row')} of missing readings where times were skipped.")
    inputs = {
        name: Input(table[place], categories) for place, (name, categories) in enumerate(records.inputs.items(), 1)
    }
    return np.ascontiguousarray(table[..., 0].T) if ids is None else table[0], inputs, first


def _fill_absent(table: Floats, cells: tuple[slice, Ints, Ints | int], known: Mask, notes: list[str]) -> None:
    """From each series' first row to the last reading of any. Rows after that hold only coming inputs."""
    read = ~np.isnan(table)
    past = np.logical_or.accumulate(read[~known, ::-1].any(axis=(0, 2)))[::-1]
    absent = np.logical_or.accumulate(read, axis=1) & past[:, None]
    absent[cells] = False
    notes.append(f"Took {count(int(absent[~known].sum()), 'absent reading')} as zero.")
    for values, where, is_known in zip(table, absent, known, strict=True):
        # Inputs that were gaps exactly where the readings are zero would give those zeros away.
        lowest = np.fmin.reduce(values, axis=1, keepdims=True)
        np.copyto(values, _carried(values if (values > lowest).any() else lowest) if is_known else 0, where=where)


def _carried(values: Floats) -> Floats:
    """Each gap filled with the last value above it."""
    return np.take_along_axis(values, np.maximum.accumulate(~np.isnan(values) * np.arange(len(values))[:, None]), 0)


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


def _copies(records: Records, how: str | None, notes: list[str]) -> Ints:
    """The records that only repeat the one before. `how` is the way in which the rest will be aggregated."""
    stamps = records.stamps
    repeats = stamps.same_series & ~stamps.apart
    indices = np.flatnonzero(repeats)
    one, other = records.values[indices], records.values[indices + 1]
    differs = (one != other) & ~(np.isnan(one) & np.isnan(other))
    if differs.any() and not how:
        pair, column = np.argwhere(differs)[0]
        index = int(indices[pair])
        name = records.columns[column] if stamps.ids is None or column else records.series[stamps.ids[index]]
        found = f"{stamps.describe(index)} comes again as {stamps.describe(index + 1)}"
        problem = f"Each time must have one reading, but {found} with another value of {quote(name)}."
        raise RepeatedTimeError(problem, stamps.instants[indices])
    copies = indices[~differs.any(axis=1)] + 1
    if not len(copies) or ((events := not _is_steady(stamps.instants, repeats)) and differs.any()):
        return copies[:0]
    if events and how == "sum":
        notes.append(f"Counted {count(len(copies), 'row')} that repeated another exactly, as separate events.")
        return copies[:0]
    advice = " If each row is an event, give `aggregate=sum`." if events and not how and len(copies) > 3 else ""
    notes.append(f"Dropped {count(len(copies), 'row')} that repeated another exactly.{advice}")
    return copies


def _is_steady(times: Ints, repeats: Mask) -> bool:
    """A meter reports at even times, and seldom twice. In a log of events, times are uneven or often repeat."""
    gaps = np.diff(times)
    gaps = gaps[gaps > 0]
    return bool(len(gaps) and repeats.mean() <= 0.2 and np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.15) >= 0.75)


def _aggregate(records: Records, positions: Ints, options: ReadOptions, notes: list[str]) -> tuple[Records, Ints]:
    """Known inputs are never summed: a step has their mean, or the last of their categories."""
    starts = np.flatnonzero(np.append(True, ~records.stamps.same_series | (np.diff(positions) != 0)))
    if len(starts) == len(positions):
        return records, positions
    times, known = records.stamps.instants, np.isin(records.columns, options.known)
    present = ~np.isnan(records.values)
    counts = np.add.reduceat(present, starts, dtype=np.int64)
    with np.errstate(over="ignore", invalid="ignore"):
        combined = np.add.reduceat(np.where(present, records.values, 0), starts)
        combined /= np.where(known | (options.aggregate == "mean"), np.maximum(counts, 1), 1)
    last = np.isin(records.columns, options.categorical) | (options.aggregate == "last")
    combined[:, last] = _carried(records.values[:, last])[np.append(starts[1:], len(positions)) - 1]
    if not np.isfinite(combined[counts > 0]).all():
        raise InputError("Readings must add up to less than 1e308 within a step, but some do not.")
    combined[counts == 0] = np.nan
    notes.append(f"Combined {count(len(positions), 'row')} into {len(starts):,} by their {options.aggregate}.")
    if options.aggregate == "sum" and (read := present[:, ~known].any(axis=1)).any():
        # Rows after the last reading hold only coming inputs, and do not finish a sum.
        sizes = np.add.reduceat(times <= times[read].max(), starts, dtype=np.int64)
        past = np.flatnonzero(sizes)
        combined[past[_unfinished(sizes[past], positions[starts[past]], notes)][:, None], ~known] = np.nan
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
