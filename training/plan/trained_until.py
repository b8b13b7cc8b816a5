"""Which rows of a file a version has already learned from, so that they are never scored."""

import hashlib
from datetime import datetime

import numpy as np

from forecasting.arrays import Units
from forecasting.matching import as_trained
from forecasting.readings import Readings
from model_store.manifest import Manifest, TrainedUntil

FINGERPRINT_ROWS = 128


def time_span(readings: Readings) -> tuple[str | None, str | None]:
    if (timeline := readings.timeline) is None:
        return None, None
    return timeline.iso_at(0), timeline.iso_at(len(timeline) - 1)


def seen_until(readings: Readings, row: int) -> TrainedUntil:
    """`readings` are in training order, and those before `row` were used."""
    time = None if readings.timeline is None else readings.timeline.iso_at(row - 1)
    last_rows = readings.values[max(row - FINGERPRINT_ROWS, 0) : row]
    return TrainedUntil(time=time, row=row, fingerprint=_fingerprint(_row_sums(last_rows)))


def rows_seen(manifest: Manifest, readings: Readings) -> int:
    """How many of the first rows of `readings` are at or before the version's last training row."""
    seen = manifest.trained_until
    if seen.time is not None and readings.timeline is not None:
        return readings.timeline.rows_until(seen.time)
    # Without times, look for the last rows themselves: where they were, then wherever they have moved.
    sums = _row_sums(as_trained(manifest.spec, readings).values)
    length = min(seen.row, FINGERPRINT_ROWS)
    ends = [min(seen.row, len(sums)), *range(len(sums), length - 1, -1)]
    return next((end for end in ends if _fingerprint(sums[max(end - length, 0) : end]) == seen.fingerprint), 0)


def ends_earlier(new: Manifest, old: Manifest) -> bool:
    """Whether the new version's file stops short of the rows that the old one learned from. Both have one calendar."""
    end, learned = new.data.end, old.trained_until.time
    return bool(end and learned and datetime.fromisoformat(end) < datetime.fromisoformat(learned))


def _row_sums(values: Units) -> Units:
    return np.asarray(np.nansum(np.ascontiguousarray(values), axis=1), np.float64)


def _fingerprint(sums: Units) -> str:
    return hashlib.sha256(sums.astype("<f4").tobytes()).hexdigest()[:32]
