"""The linear baselines, solved in closed form. A linear map is `[inputs + 1, outputs]`, its bias last."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Scaled
from forecasting.models.linear_maps import apply_map, fading_map, repeat_map
from forecasting.settings import VARSettings
from forecasting.spec import Spec
from training.plan.split import Split
from training.windows import ScaledBatch, Windows

PENALTIES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 3e-2, 1e-1, 3e-1, 1.0)
MOST_VALUES = 20_000_000
# Rounds of imputation end when no weight moves by more than this. Choosing a penalty needs only a few.
IMPUTATION_ROUNDS, SETTLED, ROUGH_ROUNDS = 20, 1e-6, 2

Pairs = tuple[Scaled, Scaled]


class Solution(NamedTuple):
    map: Scaled
    penalty: float


def baseline_maps(spec: Spec, ridge: Scaled) -> dict[str, Scaled]:
    """What a backtest compares a model with, and what a network is blended with."""
    return {
        "naive": repeat_map(spec.window, spec.horizon, 1),
        "seasonal_naive": repeat_map(spec.window, spec.horizon, spec.season),
        "ridge": ridge,
    }


def fit_ridge(windows: Windows, split: Split, penalty: float | None = None) -> Solution:
    """From each series' own window to its next steps, with weights shared by all series.

    The penalty draws it towards a mean of the last cycles. Drawn towards 0, it would lead back to an old level.
    """
    spec = windows.spec
    usual = fading_map(spec.window, spec.horizon, spec.season)

    def pairs(batch: ScaledBatch) -> Pairs:
        window = batch.feeds["window"]
        return by_series(window), by_series(batch.truth - apply_map(usual, window))

    found = _fit(windows, split, pairs, MOST_VALUES // (spec.window + spec.horizon), penalty)
    return found._replace(map=found.map + usual)


def fit_var(windows: Windows, split: Split, penalty: float | None = None) -> Solution:
    """From the last rows of all series to the next row of all."""
    lags = windows.spec.settings_as(VARSettings).lags

    def pairs(batch: ScaledBatch) -> Pairs:
        return batch.feeds["window"][:, -lags:].reshape(len(batch.truth), -1).copy(), batch.truth[:, 0]

    return _fit(windows, split, pairs, MOST_VALUES // (lags + 1), penalty)


def by_series(values: NDArray[Any]) -> NDArray[Any]:
    return values.transpose(0, 2, 1).reshape(-1, values.shape[1])


def _fit(
    windows: Windows, split: Split, pairs: Callable[[ScaledBatch], Pairs], most_series: int, penalty: float | None
) -> Solution:
    """Without a `penalty`, the validation rows choose one."""

    def gather(rows: range, most: int) -> Pairs:
        inputs, outputs = [], []
        for origins in windows.chunks(windows.origins(rows, most)):
            x, y = pairs(windows.scaled(windows.cut(origins, rows)))
            useful = ~np.isnan(y).all(1)
            inputs.append(np.pad(x[useful], ((0, 0), (0, 1)), constant_values=1))
            outputs.append(y[useful])
        return np.concatenate(inputs), np.concatenate(outputs)

    solve = ridge_solver(*gather(split.train, most_series))
    if penalty is None:
        held_x, held_y = gather(split.validation, most_series // 4)
        penalty = min(PENALTIES, key=lambda each: np.nansum(np.square(held_x @ solve(each, ROUGH_ROUNDS) - held_y)))
    return Solution(solve(penalty), penalty)


def ridge_solver(x: Scaled, y: Scaled) -> Callable[..., Scaled]:
    """Least squares over the cells of `y` that are present, for any penalty."""
    gram, products = np.zeros((x.shape[1], x.shape[1])), np.zeros((x.shape[1], y.shape[1]))
    for start in range(0, len(x), 8192):
        block = x[start : start + 8192].astype(np.float64)
        gram += block.T @ block
        products += block.T @ np.nan_to_num(y[start : start + 8192])
    strengths, directions = np.linalg.eigh(gram)
    gapped = np.isnan(y).any(1)
    gapped_x, missing = x[gapped], np.isnan(y[gapped])

    def solve(penalty: float, rounds: int = IMPUTATION_ROUNDS) -> Scaled:
        inverse = (directions / (strengths + penalty * max(len(x), 1))) @ directions.T
        weights = inverse @ products
        # Standing the fit's own value in for a missing cell converges on leaving that cell out.
        for _ in range(rounds if len(gapped_x) else 0):
            before = weights
            weights = inverse @ (products + gapped_x.T @ (gapped_x @ weights.astype(np.float32) * missing))
            if np.abs(weights - before).max() < SETTLED:
                break
        return weights.astype(np.float32)

    return solve
