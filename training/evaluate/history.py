"""Tell whether a file still holds the readings that a version learned from, as a corrupted export does not."""

import warnings

import numpy as np

from forecasting.arrays import Indices, Mask, Scaled, Tensors, Units
from forecasting.matching import as_trained
from forecasting.models.scaler import inverse
from forecasting.readings import Readings
from model_store.version import Version
from training.plan.trained_until import rows_seen

# A version keeps each series' median in blocks of rows: some at the end of its history, and more all over it.
NEWEST_BLOCKS, OTHER_BLOCKS, BLOCK_ROWS = 8, 48, 16
# A series' past has moved as far as the medians of this many blocks have, so that a few corrections do not count.
CHANGED_BLOCKS = 3
# One block is enough if most series have moved by this many deviations in it.
GROSS_MOVE = 1
# Changes are a repair if they leave this share of the distance from the level of so many blocks before them.
REPAIRED, BLOCKS_BEFORE = 0.7, 8
# A series' past has moved if it has by this many deviations.
MOVED = 0.2


def sample_history(values: Units, mean: tuple[float, ...]) -> Tensors:
    """`values` are all the rows that the version has learned from."""
    newest = np.arange(1, NEWEST_BLOCKS + 1) * BLOCK_ROWS
    others = np.clip((len(values) - newest[-1]) // BLOCK_ROWS, 0, OTHER_BLOCKS)
    back = np.unique([*newest, *np.linspace(newest[-1], len(values), others + 1).astype(int)])
    back = back[(back >= BLOCK_ROWS) & (back <= len(values))]
    return {"rows_back": back.astype(np.float32), "medians": _medians(_blocks(values, len(values) - back), mean)}


def past_moved(version: Version, readings: Readings) -> Units:
    """For each series, in multiples of `MOVED` deviations: how far its past is from what the version learned."""
    spec, history = version.manifest.spec, version.weights.get("history")
    end = rows_seen(version.manifest, readings)
    if not end and readings.timeline is None:
        # Its last rows are nowhere in the file. If the file is long enough, they were rewritten where they lay.
        end = version.manifest.trained_until.row * (version.manifest.trained_until.row <= len(readings.values))
    if not history or not end:
        return np.zeros(len(spec.series))
    starts = end - history["rows_back"].astype(int)
    before = history["medians"][starts >= 0]
    blocks = _blocks(as_trained(spec, readings).values, starts[starts >= 0])
    now = _medians(blocks, spec.scaling.mean)
    # A gap may have been filled since. Readings that have vanished count as a move of one deviation.
    moved = np.where(
        np.isnan(before), 0, np.nan_to_num(np.abs(now - before) * inverse(np.array(spec.scaling.deviation)), nan=1)
    )
    # A series that is not in the file at all has closed.
    moved *= np.isin(spec.series, readings.series) if readings.named else 1
    # Readings that have been declared missing since are meant to differ.
    if set(readings.options.missing_values) != set(spec.read_options.missing_values):
        moved *= ~np.isnan(blocks).any(1)
    moved[:, _is_repaired(before, now, moved > MOVED)] = 0
    if len(gross := moved[np.median(moved, axis=1) > GROSS_MOVE]):
        return gross.max(0) / MOVED
    if len(moved) < CHANGED_BLOCKS:
        return np.zeros(len(spec.series))
    return np.sort(moved, axis=0)[-CHANGED_BLOCKS] / MOVED


def _is_repaired(before: Scaled, now: Scaled, changed: Mask) -> Mask:
    """By series. A fault that lasts passes for a real change, and mending it moves the past back to where it was.

    The arrays are `[blocks, series]`, with the newest block first.
    """
    repaired = np.zeros(changed.shape[1], bool)
    for column in np.flatnonzero(changed.any(0)):
        blocks = np.flatnonzero(changed[:, column])
        earlier = now[blocks[-1] + 1 :, column]
        if len(earlier := earlier[~np.isnan(earlier)][:BLOCKS_BEFORE]) >= CHANGED_BLOCKS:
            was, has_become = (np.abs(each[blocks, column] - np.median(earlier)).mean() for each in (before, now))
            repaired[column] = has_become < REPAIRED * was
    return repaired


def _blocks(values: Units, starts: Indices) -> Units:
    """`[blocks, rows, series]`."""
    return values[starts[:, None] + np.arange(BLOCK_ROWS)]


def _medians(blocks: Units, mean: tuple[float, ...]) -> Scaled:
    """Less the mean, so that single precision holds them. NaN for a block without readings."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanmedian(blocks - mean, axis=1).astype(np.float32)
