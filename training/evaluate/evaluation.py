"""Backtest stored versions on rows that none of them has learned from. Needs no torch."""

from collections.abc import Sequence

from forecasting.errors import InputError
from forecasting.readings import Readings
from model_store.manifest import Manifest
from model_store.version import Version
from training.evaluate.backtest import Backtest
from training.options import BacktestOptions
from training.plan.split import split_rows
from training.plan.trained_until import rows_seen
from training.plan.wild_cells import without_wild_cells


def backtest_of(
    versions: Sequence[Version], readings: Readings, options: BacktestOptions
) -> tuple[list[Version], Backtest]:
    """The versions to run, and the rows to run them on. With a split, only those of its test part.

    If a refit has learned every row, the versions are given as they were backtested, when the test rows were new.
    """
    specs, total = [version.manifest.spec for version in versions], len(readings.values)
    window = max(spec.window for spec in specs)
    if readings.timeline is None and any(spec.needs_times for spec in specs):
        raise InputError("this model reads the calendar, so the readings need a time column; found none")
    if len({spec.freq for spec in specs}) > 1:
        raise InputError(f"versions that are compared must have one frequency; found {[s.freq for s in specs]}")
    if total <= window:
        raise InputError(f"a backtest needs at least {window + 1} rows; found {total}")
    if any(spec.habits for spec in specs):
        readings = without_wild_cells(readings)
    first = split_rows(total, window, specs[0].horizon, options.split).test.start if options.split else window
    for chosen in (list(versions), [version.as_backtested() for version in versions]):
        seen = rows_seen_by([version.manifest for version in chosen], readings)
        if max(seen) < total:
            rows = range(max(first, *seen), total)
            return chosen, Backtest([version.manifest.spec for version in chosen], readings, rows, options.every)
    until = chosen[seen.index(max(seen))].manifest.trained_until.time or "the end of these"
    raise InputError(f"a backtest needs rows after those trained on, which reach to {until}; found none")


def rows_seen_by(manifests: Sequence[Manifest], readings: Readings) -> list[int]:
    """For each version, how many of the first rows it has learned from."""
    return [rows_seen(manifest, readings) for manifest in manifests]
