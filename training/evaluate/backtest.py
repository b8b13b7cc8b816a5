"""Forecast a range of rows with several models from the same origins, through the models that serve requests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Indices, Scaled, Units
from forecasting.errors import InputError
from forecasting.models.interface import Model
from forecasting.models.intervals import DECILES
from forecasting.models.point_model import PointModel
from forecasting.models.scaler import moments
from forecasting.readings import Readings
from forecasting.runtimes.linear_runtime import LinearRuntime
from forecasting.scores import Scorer, Scores
from forecasting.spec import Spec
from training.evaluate.mase import mase_scales
from training.evaluate.origins import affordable
from training.fit.linear import baseline_maps
from training.windows import Windows

# Their mean is near enough to the readings to keep sums of squares exact.
RECENT_ROWS = 1000


class Forecasts(NamedTuple):
    """From some of the origins. `truth` and `points` are `[origins, steps, targets]`; `quantiles` has levels first."""

    origins: Indices
    truth: Units
    points: Units
    quantiles: Units | None


class Backtest:
    """It covers the steps and the series that all of `specs` forecast."""

    def __init__(
        self, specs: Sequence[Spec], readings: Readings, rows: range, every: int | None = None, seconds: float = 60
    ) -> None:
        """Without `every`, it has all origins, or if any model is slow, as many as fit in `seconds`."""
        self.readings, self.rows = readings, rows
        self.horizon = min(spec.horizon for spec in specs)
        self.season = specs[0].season
        first, *others = (Windows(spec, readings) for spec in specs)
        shared = [set(each.spec.targets_among(each.series)) for each in others]
        targets = specs[0].targets_among(first.series)
        self.targets = tuple(name for name in targets if all(name in each for each in shared))
        if not self.targets:
            raise InputError("versions that are compared must forecast a series in common; found none")
        # Every row is forecast at every step, so the first origins lie before the rows.
        earliest = min(max(spec.unblended.window for spec in specs), rows.start)
        origins = np.arange(max(rows.start - self.horizon + 1, earliest), rows.stop)
        self.origins = (
            origins[(origins - rows.start) % every == 0]
            if every
            else affordable(origins, rows, specs, readings, seconds)
        )
        values = first.values if self.targets == first.series else first.values[:, self._columns(first)]
        self._centre = moments(values[-RECENT_ROWS:], 0)[0][0]
        self.scales = mase_scales(values, self.season, self.origins)

    def forecasts(self, model: Model, levels: Sequence[float] = ()) -> Iterator[Forecasts]:
        windows = Windows(model.spec, self.readings)
        columns = self._columns(windows)

        def shared(values: Units) -> Units:
            steps = values[..., : self.horizon, :]
            return steps if self.targets == windows.series else steps.take(columns, axis=-1)

        for origins in windows.chunks(self.origins):
            batch, truth = windows.cut(origins, self.rows)
            prediction = model.predict(batch._replace(horizon=self.horizon), levels)
            quantiles = None if prediction.quantiles is None else shared(prediction.quantiles)
            yield Forecasts(origins, shared(truth), shared(prediction.points), quantiles)

    def score(self, model: Model, levels: Sequence[float] = DECILES) -> Scorer:
        scorer = Scorer(self.horizon, self._centre)
        for origins, truth, points, quantiles in self.forecasts(model, levels):
            scorer.add(truth, points, quantiles, levels, self.scales[self.origins.searchsorted(origins)])
        return scorer

    def score_baselines(self, spec: Spec, ridge: Scaled) -> dict[str, Scorer]:
        maps = baseline_maps(spec, ridge)
        return {name: self.score(PointModel(spec, LinearRuntime(weights)), ()) for name, weights in maps.items()}

    def _columns(self, windows: Windows) -> list[int]:
        place = {name: column for column, name in enumerate(windows.series)}
        return [place[name] for name in self.targets]


def error_measure(*scores: Scores) -> str:
    """RSE, unless it is undefined, as it is when every scored reading is the same."""
    return "rse" if all(entry.overall("rse") is not None for entry in scores) else "mae"
