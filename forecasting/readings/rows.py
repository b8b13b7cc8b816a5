"""From records with row numbers to a full table: order, repeats, aggregation and gaps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from forecasting.errors import InputError
from forecasting.readings.options import ReadOptions
from forecasting.readings.readings import Floats, check_size
from forecasting.readings.time.zones import Ints, Mask
from forecasting.readings.wording import count, quote


class Records(NamedTuple):
    """The lines of a wide table, or those of a long one: a single column, whose series is `ids`."""

    values: Floats
    series: tuple[str, ...]
    ids: Ints | None = None

    def take(self, which: Ints | Mask) -> "Records":
        return Records(self.values[which], self.series, None if self.ids is None else self.ids[which])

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
    records: Records,
    positions: Ints,
    times: Ints,
    options: ReadOptions,
    max_cells: int,
    describe: Callable[[int], str],
    notes: list[str],
) -> tuple[Floats, int]:
    """The table of sorted records, with NaN where there are none, and the position of its first row."""
    if records.ids is None and not np.count_nonzero(positions[1:] - positions[:-1] != 1):
        return records.values, int(positions[0])

    taken = np.sort(positions)
    taken = taken[np.append(True, taken[1:] != taken[:-1])]
    first, rows = int(taken[0]), int(taken[-1] - taken[0]) + 1
    _refuse_stray(taken, positions, describe)
    check_size(rows, len(records.series), max_cells, "with its gaps the table")
    if (kept := _without_repeats(records, times, bool(options.aggregate), describe)) is not None:
        notes.append(f"Dropped {count(len(kept) - int(kept.sum()), 'row')} that repeated another exactly.")
        records, positions = records.take(kept), positions[kept]
    if options.aggregate and records.repeats(positions).any():
        records, positions = _aggregate(records, positions, options.aggregate, notes)

    table = np.full((rows, len(records.series)), np.nan)
    if records.ids is None:
        table[positions - first] = records.values
    else:
        table[positions - first, records.ids] = records.values[:, 0]
    if rows > len(taken):
        notes.append(f"Added {count(rows - len(taken), 'row')} of missing readings where times were skipped.")
    return table, first


def _refuse_stray(taken: Ints, positions: Ints, describe: Callable[[int], str]) -> None:
    """A gap longer than all the readings is a slip if few lie beyond it, or if it is very much longer."""
    if len(taken) < 2:
        return
    before = int(np.diff(taken).argmax()) + 1
    gap, after = int(taken[before] - taken[before - 1]), len(taken) - before
    few = min(before, after) <= max(2, len(taken) // 100)
    if gap > (max(len(taken), 100) if few else max(20 * len(taken), 10_000)):
        ends = [describe(int((positions == position).argmax())) for position in taken[before - 1 : before + 1]]
        stray, nearest = ends if before < after else ends[::-1]
        raise InputError(
            f"{stray} is {gap:,} steps from the other readings, the nearest of which is {nearest}. "
            "Correct that time or remove its row."
        )


def _without_repeats(records: Records, times: Ints, aggregating: bool, describe: Callable[[int], str]) -> Mask | None:
    repeats = records.repeats(times)
    if not repeats.any():
        return None
    indices = np.flatnonzero(repeats)
    one, other = records.values[indices], records.values[indices + 1]
    differs = (one != other) & ~(np.isnan(one) & np.isnan(other))
    if not differs.any():
        return np.append(True, ~repeats)
    if aggregating:
        # This is a log of events, in which two equal ones both count.
        return None
    pair, column = np.unravel_index(differs.argmax(), differs.shape)
    index = int(indices[pair])
    name = records.series[column if records.ids is None else records.ids[index]]
    raise InputError(
        f"Each time must have one reading, but {describe(index)} comes again as {describe(index + 1)} with "
        f"another value of {quote(name)}. If the clocks went back, give `timezone`, and `hour_ending` if "
        "times mark the end of their hour. For a long table, give `id_column` and `value_column`. "
        "To combine such readings, give `aggregate` (mean, sum or last)."
    )


def _aggregate(records: Records, positions: Ints, how: str, notes: list[str]) -> tuple[Records, Ints]:
    starts = np.flatnonzero(np.append(True, ~records.repeats(positions)))
    present = ~np.isnan(records.values)
    counts = np.add.reduceat(present, starts, dtype=np.int64)
    if how == "last":
        newest = np.maximum.reduceat(present * np.arange(len(present))[:, None], starts)
        combined = np.take_along_axis(records.values, newest, axis=0)
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            combined = np.add.reduceat(np.where(present, records.values, 0), starts)
        if not np.isfinite(combined).all():
            raise InputError("Readings must add up to less than 1e308 within a step, but some do not.")
        if how == "mean":
            combined /= np.maximum(counts, 1)
    combined[counts == 0] = np.nan
    notes.append(f"Combined {count(len(positions), 'row')} into {len(starts):,} by their {how}.")
    if how == "sum":
        combined[_unfinished(np.diff(starts, append=len(positions)), positions[starts], notes)] = np.nan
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
