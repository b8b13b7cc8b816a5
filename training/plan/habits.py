"""Measure the size of each series, and what is normal for it, on the rows that a model learns from."""

import numpy as np

from forecasting.arrays import Units
from forecasting.models.far import FEWEST_MOVING
from forecasting.models.scaler import moments
from forecasting.models.shifts import block_rows, level_rows
from forecasting.models.slumps import slump_limit
from forecasting.spec import Habits, Scaling, Spec

# A jump is a shift if it is this many times larger than all but a twentieth of those in training,
USUAL_JUMPS, USUAL_SHARE = 3, 0.95
# and than the third largest. One outage has two edges, so a third means that such things recur, as promotions do.
RECURRING_JUMPS, RECURRING_RANK = 1.5, 3
# A short file understates the usual jump. One of this many blocks has its figure doubled, a long one hardly raised.
DOUBTING_BLOCKS = 4
# In deviations of the series. Smaller shifts do little harm.
SMALLEST_JUMP = 0.3
# The range of a series' mean over two blocks is widened at each end by this share of it.
PAIR_MARGIN = 0.05
# A series is often flat if this share of its blocks is flat.
FLAT_SHARE = 0.05
# A series that leaves its one value in a smaller share of its readings has shown no scale.
DORMANT_SHARE = 0.005


def scaling_of(learned: Units, checked: Units, spec: Spec) -> Scaling:
    """`checked` holds the validation rows too."""
    mean, deviation = moments(learned, 0)
    # The rare moves of a known series are events, which the model must still see.
    dormant = [name not in spec.known and _is_dormant(each) for name, each in zip(spec.series, learned.T, strict=True)]
    deviation[0, dormant] = 0
    return Scaling(
        mean=mean[0].tolist(), deviation=deviation[0].tolist(), never_negative=(~(checked < 0).any(0)).tolist()
    )


def habits_of(values: Units, spec: Spec) -> Habits:
    columns = zip(values.T, spec.scaling.mean, spec.scaling.deviation, spec.scaling.never_negative, strict=True)
    each = [
        _of_series(column - mean, mean, deviation, spec) | {"slump": _slump(column, spec) if never_negative else 0}
        for column, mean, deviation, never_negative in columns
    ]
    return Habits.model_validate({field: [series[field] for series in each] for field in Habits.model_fields})


def _of_series(centred: Units, mean: float, deviation: float, spec: Spec) -> dict[str, float]:
    present = centred[~np.isnan(centred)]
    median = float(np.median(present)) if len(present) else 0.0
    lowest, highest = (present.min(), present.max()) if _moves(present) else (median, median)
    block = block_rows(spec)
    levels, pairs = (_extremes(_moving_means(centred, rows), median) for rows in (level_rows(spec), 2 * block))
    pairs += np.array([-1, 1]) * (PAIR_MARGIN * np.ptp(pairs) + SMALLEST_JUMP * deviation / 3)
    names = "lowest", "highest", "lowest_level", "highest_level", "lowest_pair", "highest_pair"
    ends = dict(zip(names, mean + np.array([lowest, highest, *levels, *pairs]), strict=True))
    return ends | {"largest_jump": jump_limit(centred, block, deviation), "often_flat": is_often_flat(centred, block)}


def _slump(series: Units, spec: Spec) -> float:
    """A drop in the last window of these very rows must not set the limit."""
    pairs = _moving_means(series[: -spec.window], 2 * block_rows(spec))
    pairs = pairs[np.isfinite(pairs)]
    return slump_limit(pairs) if len(pairs) >= 2 * block_rows(spec) else 0


def _extremes(values: Units, otherwise: float) -> Units:
    return np.nan_to_num(
        [np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)], nan=otherwise
    )


def _is_dormant(series: Units) -> bool:
    present = series[~np.isnan(series)]
    return len(present) > 0 and bool(np.mean(present != np.median(present)) < DORMANT_SHARE)


def _moves(present: Units) -> bool:
    return len(present) > 0 and bool(np.count_nonzero(present != np.median(present)) >= FEWEST_MOVING)


def is_often_flat(series: Units, block: int) -> bool:
    changing = _moving_means(np.abs(np.sign(np.diff(series))), block - 1)
    flat_blocks = np.count_nonzero(changing == 0)
    return not _moves(series[~np.isnan(series)]) or bool(flat_blocks > FLAT_SHARE * np.isfinite(changing).sum())


def jump_limit(series: Units, block: int, deviation: float) -> float:
    jumps = np.abs(_moving_means(series[block:] - series[:-block], block))
    # A shift in these very rows must not set the limit. But for a series that is often flat, one move is normal.
    for _ in range(0 if is_often_flat(series, block) else RECURRING_RANK - 1):
        if np.isfinite(jumps).sum() >= 3 * block:
            place = int(np.nanargmax(jumps))
            jumps[max(place - block + 1, 0) : place + block] = np.nan
    if len(jumps := jumps[np.isfinite(jumps)]) < block:
        return USUAL_JUMPS * deviation
    usual = np.quantile(jumps, USUAL_SHARE) * (1 + DOUBTING_BLOCKS * block / len(jumps))
    return float(max(USUAL_JUMPS * usual, RECURRING_JUMPS * jumps.max(), SMALLEST_JUMP * deviation))


def _moving_means(values: Units, rows: int) -> Units:
    """NaN where more than a quarter of the rows are missing."""
    sums, counts = (np.concatenate([[0], np.nancumsum(part)]) for part in (values, ~np.isnan(values)))
    counts = counts[rows:] - counts[:-rows]
    return (sums[rows:] - sums[:-rows]) / np.where(counts >= 0.75 * rows, counts, np.nan)
