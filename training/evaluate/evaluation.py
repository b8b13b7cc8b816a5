"""Backtest stored versions on rows that none of them has learned from. Needs no torch."""

from collections.abc import Sequence

from forecasting.errors import InputError
from forecasting.readings import Readings
from model_store.manifest import Manifest
from training.evaluate.backtest import Backtest, without_series
from training.options import BacktestOptions
from training.plan.split import split_rows
from training.plan.trained_until import rows_seen


def backtest_of(manifests: Sequence[Manifest], readings: Readings, options: BacktestOptions) -> Backtest:
    """With a split, only the rows of its test part are scored."""
    specs, total = [manifest.spec for manifest in manifests], len(readings.values)
    window = max(spec.window for spec in specs)
    if readings.timeline is None and any(spec.needs_times for spec in specs):
        raise InputError("this model reads the calendar, so the readings need a time column; found none")
    if len({spec.freq for spec in specs}) > 1:
        raise InputError(f"versions that are compared must have one frequency; found {[s.freq for s in specs]}")
    if total <= window:
        raise InputError(f"a backtest needs at least {window + 1} rows; found {total}")
    start, newest = last_rows_seen(manifests, readings)
    start = max(start, window)
    if options.split:
        start = max(start, split_rows(total, window, specs[0].horizon, options.split).test.start)
    if start >= total:
        until = newest.trained_until.time or "the end of these"
        raise InputError(f"a backtest needs rows after those trained on, which reach to {until}; found none")
    return Backtest(specs, readings, range(start, total), options.every)


def last_rows_seen(manifests: Sequence[Manifest], readings: Readings) -> tuple[int, Manifest]:
    """The first row that is new to all of the versions, and the one that has learned the furthest."""
    all_series = {name for manifest in manifests for name in manifest.spec.series}
    seen = [rows_seen(each, without_series(readings, all_series - set(each.spec.series))) for each in manifests]
    return max(seen), manifests[seen.index(max(seen))]
