"""Backtest a stored version on a file. Needs no torch."""

from typing import NamedTuple

from forecasting.errors import InputError
from forecasting.readings import Readings
from forecasting.runtimes import Device
from forecasting.scores import Scores
from model_store.version import Version
from training.evaluate.backtest import backtest
from training.options import Shares
from training.plan.split import split_rows
from training.plan.trained_until import rows_seen
from training.windows import Windows


class Evaluation(NamedTuple):
    rows: range
    scores: dict[str, Scores]


def evaluate(version: Version, readings: Readings, shares: Shares | None = None, device: Device = "cpu") -> Evaluation:
    """Scores every row that the version has not learned from; with `shares`, only those in the test part."""
    manifest = version.manifest
    total = len(readings.values)
    windows = Windows(manifest, readings)
    if manifest.needs_times and readings.timeline is None:
        raise InputError("this model reads the calendar, so the file needs a time column; found none")
    if total <= manifest.window:
        raise InputError(f"a backtest needs at least {manifest.window + 1} rows; found {total}")
    start = max(rows_seen(manifest, readings), manifest.window)
    if shares:
        start = max(start, split_rows(total, manifest.window, manifest.horizon, shares).test.start)
    if start >= total:
        until = manifest.trained_until.time or "the end of this file"
        raise InputError(f"a backtest needs rows after those trained on, which reach to {until}; found none")
    rows = range(start, total)
    return Evaluation(rows, backtest(version.forecaster(device), version.weights["ridge"]["map"], windows, rows))
