"""Backtest stored versions on rows that none of them has learned from. Needs no torch."""

from collections.abc import Sequence
from typing import NamedTuple

from forecasting.architectures import DEFAULT_ARCHITECTURE
from forecasting.arrays import Scaled
from forecasting.errors import InputError
from forecasting.readings import Readings
from forecasting.spec import Spec
from model_store.manifest import Manifest
from model_store.version import Version
from training.evaluate.backtest import Backtest
from training.fit.linear import fit_ridge
from training.options import BacktestOptions, TrainOptions
from training.plan.planning import plan_new, without_coming_rows
from training.plan.split import split_rows
from training.plan.trained_until import rows_seen
from training.plan.wild_cells import without_wild_cells
from training.pretrained.stand_in import standing_in


class Trial(NamedTuple):
    versions: list[Version]
    backtest: Backtest
    baselines: tuple[Spec, Scaled]
    """Their spec, and ridge's weights."""


def backtest_of(versions: Sequence[Version], readings: Readings, options: BacktestOptions) -> Trial:
    """The versions to run, and the rows to run them on. With a split, only those of its test part.

    If a refit has learned every row, the versions are given as they were backtested, when the test rows were new.
    """
    specs = [version.manifest.spec.unblended for version in versions if not version.manifest.spec.is_pretrained]
    if not specs:
        return _of_pretrained(versions, readings, options)
    if options.horizon:
        raise InputError("`horizon` is for a pretrained model; a trained one is scored on all of its own steps")
    # The file that `predict` takes ends with coming values, which have no truth to score.
    readings = without_coming_rows(readings, (*specs[0].known, *specs[0].inputs))
    total, window = len(readings.values), max(spec.window for spec in specs)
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
            trained = next(version for version in chosen if not version.manifest.spec.is_pretrained)
            baselines = trained.manifest.spec.unblended, trained.weights["ridge"]["map"]
            return _trial(chosen, readings, range(max(first, *seen), total), options, baselines)
    until = chosen[seen.index(max(seen))].manifest.trained_until.time or "the end of these"
    raise InputError(f"a backtest needs rows after those trained on, which reach to {until}; found none")


def _of_pretrained(versions: Sequence[Version], readings: Readings, options: BacktestOptions) -> Trial:
    """On the rows, steps and baselines that `train` would take for these readings, so that the scores compare."""
    given = {"horizon": options.horizon, "split": options.split, "known": readings.options.known, "calendar": False}
    plan = plan_new(readings, TrainOptions(model=DEFAULT_ARCHITECTURE, name="", **given), None)
    baselines = plan.spec, fit_ridge(plan.windows(), plan.split).map
    return _trial(versions, plan.readings, plan.split.test, options, baselines)


def _trial(
    versions: Sequence[Version],
    readings: Readings,
    rows: range,
    options: BacktestOptions,
    baselines: tuple[Spec, Scaled],
) -> Trial:
    versions = [standing_in(version, baselines[0], readings) for version in versions]
    specs = [version.manifest.spec for version in versions]
    return Trial(versions, Backtest(specs, readings, rows, options.every), baselines)


def rows_seen_by(manifests: Sequence[Manifest], readings: Readings) -> list[int]:
    """For each version, how many of the first rows it has learned from."""
    return [0 if manifest.spec.is_pretrained else rows_seen(manifest, readings) for manifest in manifests]
