"""Measure how much wider an interval must be for a series that is late, or that has few readings.

Validation windows are forecast whole, and again with such gaps cut into some of their series.
"""

import numpy as np

from forecasting.arrays import Indices, Scaled, Tensors, Units
from forecasting.models import intervals
from forecasting.models.interface import Batch
from forecasting.models.scaled import ScaledModel
from training.windows import Windows

MOST_SERIES = 40_000
MOST_REPEATS = 16
# The share of a window's series that get a gap. The rest stay whole, as they do when one feed is late.
GAPPED_SHARE = 0.25
COVERAGE = 0.8
WIDEST = 50
FEWEST_CELLS = 20


def widening_tables(model: ScaledModel, weights: Tensors, windows: Windows, rows: range, seed: int) -> Tensors:
    """`late` and `thin`, each `[ladder, steps]`: by rows since the last reading, and by readings in the window."""
    spec, random = windows.spec, np.random.default_rng(seed)
    rungs, places = intervals.ladder(spec.window), np.arange(spec.window)
    cuts = np.concatenate([places >= spec.window - rungs[:, None], places < spec.window - rungs[:, None]])
    # With tables of ones, widths are read off real changes, as they will be in service, and are not yet widened.
    weights = weights | {"late": np.ones(1, np.float32)}
    origins = windows.origins(rows, MOST_SERIES)
    repeats = np.clip(MOST_SERIES // (len(origins) * len(spec.series)), 1, MOST_REPEATS)
    kinds, whole, gapped = [], [], []
    for chunk in windows.chunks(origins.repeat(repeats)):
        batch, truth = windows.cut(chunk, rows)
        samples, columns = (random.random((len(chunk), len(spec.series))) < GAPPED_SHARE).nonzero()
        kinds.append(random.integers(len(cuts), size=len(samples)))
        values = np.array(batch.windows)
        values[samples, :, columns] = np.where(cuts[kinds[-1]], np.nan, values[samples, :, columns])
        whole.append(_errors_in_widths(model, weights, batch, truth)[samples, :, columns])
        gapped.append(_errors_in_widths(model, weights, batch._replace(windows=values), truth)[samples, :, columns])
    kind, before, after = np.concatenate(kinds), np.concatenate(whole), np.concatenate(gapped)
    late, thin = np.split(np.array([_factors(before[kind == k], after[kind == k]) for k in range(len(cuts))]), 2)
    # Less to go on never makes a forecast surer.
    return {"late": np.maximum.accumulate(late), "thin": np.maximum.accumulate(thin[::-1])[::-1]}


def _errors_in_widths(model: ScaledModel, weights: Tensors, batch: Batch, truth: Units) -> Scaled:
    inputs = model.screen(batch.windows)
    points = inputs.scaled(model.predict(batch).points)
    errors = np.where(inputs.unit > 0, inputs.scaled(truth) - points, np.nan)
    below, above = intervals.widths(weights, inputs, points, model.spec.season)
    return (np.abs(errors) / np.where(errors < 0, below, above)).astype(np.float32)


def _factors(whole: Scaled, gapped: Scaled) -> Scaled:
    """For each step, what brings the errors with a gap back to those without. Steps 2-3, 4-7 and so on are pooled."""
    steps: Indices = np.arange(1, whole.shape[1] + 1)
    groups = np.log2(steps).astype(int)
    centres, factors = [], []
    for group in np.unique(groups):
        both = ~np.isnan(whole + gapped) & (groups == group)
        enough = both.sum() >= FEWEST_CELLS
        centres.append(steps[groups == group].mean())
        factors.append(
            np.quantile(gapped[both], COVERAGE) / (np.quantile(whole[both], COVERAGE) + 1e-6) if enough else 1
        )
    return np.interp(steps, centres, factors).clip(1, WIDEST).astype(np.float32)
