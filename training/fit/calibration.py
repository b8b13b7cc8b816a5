"""Make a model's intervals hold what they say, by rows that it has not seen."""

from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Scaled, Tensors
from forecasting.models.intervals import CENTRAL_80
from forecasting.models.scaled import ScaledModel
from forecasting.models.widening import ladder
from training.fit.widths import fit_widths
from training.plan.split import Split
from training.windows import Examples, Windows, scaled_truth

COVERAGE = CENTRAL_80[1] - CENTRAL_80[0]
MOST_CELLS = 1_000_000
FEWEST_CELLS, FEW_ROWS_HELD = 20, 20
# A network's intervals are expected to need this factor. That guess counts as much as so many horizons of one series.
USUAL_SCALE, GUESS_HORIZONS = 1.1, 4
SCALES = (0.5, 4)
# Rows that closely follow those that were learned are easier than later ones. For one horizon of them, by this much.
MARGIN = 0.25
# The share of a window's series that get a gap. The rest stay whole, as they do when one feed is late.
GAPPED_SHARE = 0.25
MOST_REPEATS = 16
WIDEST = 50


class Misses(NamedTuple):
    """`[batch, steps, series]`."""

    multiples: Scaled
    """How far each reading was from the median, as a multiple of the 80% interval's side there."""
    widths: Scaled


def calibrate(model: ScaledModel, windows: Windows, split: Split, seed: int, earlier: Tensors | None = None) -> Tensors:
    """Leaves the result in the model too. What `earlier` rows found for a network counts as much as these do."""
    model.intervals = {}
    if model.spec.gives_quantiles:
        scale = _scale(model, windows, split.validation)
        model.intervals = {"scale": np.sqrt(scale * earlier["scale"]) if earlier else scale}
    else:
        model.intervals = fit_widths(model, windows, split, seed)
    model.intervals |= _widening_tables(model, windows, split.validation, seed)
    return model.intervals


def _scale(model: ScaledModel, windows: Windows, rows: range) -> Scaled:
    """For each step, the factor on the distance of a network's quantiles from its median."""
    chunks = windows.chunks(windows.origins(rows, MOST_CELLS // windows.spec.horizon))
    multiples, widths = map(
        np.concatenate, zip(*(_misses(model, windows.cut(each, rows)) for each in chunks), strict=True)
    )
    # A cell that is all but certain, as solar is at night, would hide how the others are covered.
    weights = (widths / widths.mean((0, 1)).clip(1e-9)).clip(max=1)
    measured = _by_step(*(part.transpose(0, 2, 1).reshape(-1, part.shape[1]) for part in (multiples, weights)))
    # Series move together, so they are worth far less than as many more rows.
    horizons = len(rows) / windows.spec.horizon * np.sqrt(windows.is_target.sum())
    trust = horizons / (horizons + GUESS_HORIZONS)
    margin = 1 + MARGIN / max(len(rows) / windows.spec.horizon, 1)
    return np.asarray(margin * measured.clip(*SCALES) ** trust * USUAL_SCALE ** (1 - trust), np.float32)


def _widening_tables(model: ScaledModel, windows: Windows, rows: range, seed: int) -> Tensors:
    """`late` and `thin`, each `[ladder, steps]`: by rows since the last reading, and by readings in the window.

    Windows are forecast whole, and again with such gaps cut into some of their series.
    """
    spec, random = windows.spec, np.random.default_rng(seed)
    rungs, places = ladder(spec.window), np.arange(spec.window)
    cuts = np.concatenate([places >= spec.window - rungs[:, None], places < spec.window - rungs[:, None]])
    most_series = MOST_CELLS // max(spec.horizon, spec.window // 8, 24) // 2
    origins = windows.origins(rows, most_series)
    repeats = np.clip(most_series // (len(origins) * len(spec.series)), 1, MOST_REPEATS)
    kinds, whole, gapped = [], [], []
    for chunk in windows.chunks(origins.repeat(repeats)):
        batch, truth = examples = windows.cut(chunk, rows)
        samples, columns = (random.random((len(chunk), len(spec.series))) < GAPPED_SHARE).nonzero()
        kinds.append(random.integers(len(cuts), size=len(samples)))
        values = np.array(batch.windows)
        values[samples, :, columns] = np.where(cuts[kinds[-1]], np.nan, values[samples, :, columns])
        whole.append(_misses(model, examples).multiples[samples, :, columns])
        gapped.append(_misses(model, Examples(batch._replace(windows=values), truth)).multiples[samples, :, columns])
    kind, before, after = np.concatenate(kinds), np.concatenate(whole), np.concatenate(gapped)
    both = ~np.isnan(before + after)
    factors = [
        _by_step(after[kind == k], both[kind == k]) / (_by_step(before[kind == k], both[kind == k]) + 1e-6)
        for k in range(len(cuts))
    ]
    late, thin = np.split(np.array(factors, np.float32).clip(1, WIDEST), 2)
    # Where the rows held out are too few to measure it, lateness is taken to cost what it does in a random walk.
    if len(rows) < FEW_ROWS_HELD:
        late = np.maximum(late, np.sqrt(1 + rungs[:, None] / np.arange(1, spec.horizon + 1), dtype=np.float32))
    # Less to go on never makes a forecast surer.
    return {"late": np.maximum.accumulate(late), "thin": np.maximum.accumulate(thin[::-1])[::-1]}


def _misses(model: ScaledModel, examples: Examples) -> Misses:
    ready = model.screened(examples.batch)
    raw = model.run(ready, (CENTRAL_80[0], 0.5, CENTRAL_80[1]))
    assert raw.offsets is not None
    low, median, high = raw.offsets
    errors = scaled_truth(ready, examples.truth) - (raw.points if raw.centre is None else raw.centre) - median
    # A series that stands still is always covered, and would narrow the intervals of all the others.
    moves = np.ptp(ready.inputs.windows, axis=1, keepdims=True) > 0
    errors = np.where(moves | np.isnan(np.asarray(examples.batch.windows)).any(1, keepdims=True), errors, np.nan)
    return Misses(np.abs(errors) / np.where(errors < 0, median - low, high - median).clip(1e-6), high - low)


def _by_step(multiples: Scaled, weights: np.ndarray) -> Scaled:
    """From `[cells, steps]`, the multiple that would cover 80% at each step. Steps 2-3, 4-7 and so on are pooled."""
    steps: Indices = np.arange(1, multiples.shape[1] + 1)
    groups = np.log2(steps).astype(int)
    centres, found = [], []
    for group in np.unique(groups):
        counted = ~np.isnan(multiples) & (weights > 0) & (groups == group)
        if counted.sum() >= FEWEST_CELLS:
            centres.append(steps[groups == group].mean())
            found.append(
                np.quantile(multiples[counted], COVERAGE, weights=weights[counted] * 1.0, method="inverted_cdf")
            )
    return np.interp(steps, centres or [1], found or [1]).astype(np.float32)
