"""Forecast a range of rows with several models from the same origins, through the models that serve requests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Scaled, Units
from forecasting.errors import InputError
from forecasting.matching import without_series
from forecasting.models.interface import Model
from forecasting.models.intervals import DECILES
from forecasting.models.scaled import ScaledModel
from forecasting.readings import Readings
from forecasting.runtimes.linear_runtime import LinearRuntime
from forecasting.scores import Scorer, Scores
from forecasting.spec import Spec
from training.evaluate.mase import mase_scales
from training.fit.linear import baseline_maps
from training.windows import Windows


class Forecasts(NamedTuple):
    """From some of the origins. `truth` and `points` are `[origins, steps, targets]`; `quantiles` has levels first."""

    origins: Indices
    truth: Units
    points: Units
    quantiles: Units | None


class Backtest:
    """It covers the steps and the series that all of `specs` forecast."""

    def __init__(self, specs: Sequence[Spec], readings: Readings, rows: range, every: int = 1) -> None:
        self.readings, self.rows = readings, rows
        self.horizon = min(spec.horizon for spec in specs)
        self.season = specs[0].season
        shared = set.intersection(*(set(spec.targets) for spec in specs))
        self.targets = tuple(name for name in specs[0].targets if name in shared)
        if not self.targets:
            raise InputError("versions that are compared must forecast a series in common; found none")
        # Every row is forecast at every step, so the first origins lie before the rows.
        origins = np.arange(max(rows.start - self.horizon + 1, *(spec.window for spec in specs)), rows.stop)
        self.origins = origins[(origins - rows.start) % every == 0]
        self._all_series = {name for spec in specs for name in spec.series}
        columns = specs[0].columns(self.targets)
        self._centre = np.array(specs[0].scaling.mean)[columns]
        values = self._windows(specs[0]).values
        self._scales = mase_scales(values, self.season, self.origins)[:, columns]

    def forecasts(self, model: Model, levels: Sequence[float] = ()) -> Iterator[Forecasts]:
        windows, columns = self._windows(model.spec), model.spec.columns(self.targets)

        def shared(values: Units) -> Units:
            steps = values[..., : self.horizon, :]
            return steps if self.targets == model.spec.series else steps.take(columns, axis=-1)

        for origins in windows.chunks(self.origins):
            batch, truth = windows.cut(origins, self.rows)
            prediction = model.predict(batch, levels)
            quantiles = None if prediction.quantiles is None else shared(prediction.quantiles)
            yield Forecasts(origins, shared(truth), shared(prediction.points), quantiles)

    def score(self, model: Model, levels: Sequence[float] = DECILES) -> Scorer:
        scorer = Scorer(self.horizon, self._centre)
        for origins, truth, points, quantiles in self.forecasts(model, levels):
            scorer.add(truth, points, quantiles, levels, self._scales[self.origins.searchsorted(origins)])
        return scorer

    def score_baselines(self, spec: Spec, ridge: Scaled) -> dict[str, Scorer]:
        maps = baseline_maps(spec, ridge)
        return {name: self.score(ScaledModel(spec, LinearRuntime(weights)), ()) for name, weights in maps.items()}

    def _windows(self, spec: Spec) -> Windows:
        return Windows(spec, without_series(self.readings, self._all_series - set(spec.series)))


def error_measure(*scores: Scores) -> str:
    """RSE, unless it is undefined, as it is when every scored reading is the same."""
    return "rse" if all(entry.overall("rse") is not None for entry in scores) else "mae"
