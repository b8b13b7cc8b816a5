"""Score forecasters on every row of a range, through the path that serves them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Scaled
from forecasting.forecaster import Forecaster
from forecasting.intervals import CENTRAL_80
from forecasting.scores import Scorer, Scores
from training.fit.linear import apply_map, repeat_map
from training.windows import Windows


@dataclass
class _LinearRuntime:
    """Runs a baseline beside a model without exporting it."""

    weights: Scaled
    name: str = "numpy"
    device: str = "cpu"

    def forecast(self, windows: Scaled, known: Scaled | None) -> Scaled:
        return apply_map(self.weights, windows)

    def links(self, windows: Scaled, known: Scaled | None) -> list[NDArray[Any]]:
        return []


def baseline_maps(windows: Windows, ridge: Scaled) -> dict[str, Scaled]:
    spec = windows.spec
    return {
        "naive": repeat_map(spec.window, spec.horizon, 1),
        "seasonal_naive": repeat_map(spec.window, spec.horizon, spec.season),
        "ridge": ridge,
    }


def backtest(forecaster: Forecaster, ridge: Scaled, windows: Windows, rows: range) -> dict[str, Scores]:
    scores = {"model": score(forecaster, windows, rows, CENTRAL_80)}
    for name, weights in baseline_maps(windows, ridge).items():
        scores[name] = score(Forecaster(windows.spec, _LinearRuntime(weights), {}), windows, rows)
    return scores


def score(forecaster: Forecaster, windows: Windows, rows: range, levels: tuple[float, ...] = ()) -> Scores:
    scorer = Scorer(windows.spec.horizon, np.array(windows.spec.scaling.mean))
    for origins in windows.chunks(windows.origins(rows)):
        batch = windows.cut(origins, rows)
        prediction = forecaster.predict(batch.windows, batch.known, levels)
        scorer.add(batch.truth, prediction.points, prediction.quantiles, levels)
    return scorer.scores()


def error_measure(*scores: Scores) -> str:
    """RSE, unless it is undefined, as it is when every scored reading is the same."""
    return "rse" if all(entry.overall("rse") is not None for entry in scores) else "mae"
