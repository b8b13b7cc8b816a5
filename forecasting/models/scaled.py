"""A model whose runtime takes windows that are scaled and have no gaps: either network, or a baseline."""

from collections.abc import Sequence

import numpy as np

from forecasting.arrays import Mask, Tensors, Units
from forecasting.errors import InputError
from forecasting.models import intervals
from forecasting.models.bounds import Bounds
from forecasting.models.interface import Batch, Finding, Prediction
from forecasting.models.known import known_features
from forecasting.models.relations import Mixes, series_relations
from forecasting.models.screening import Screening
from forecasting.runtimes import Runtime
from forecasting.spec import Spec


class ScaledModel:
    def __init__(
        self, spec: Spec, runtime: Runtime, interval_weights: Tensors | None = None, mixes: Mixes | None = None
    ) -> None:
        """Quantiles need `interval_weights`. Explanations count `mixes` in, if the network has any."""
        self.spec = spec
        self.runtime, self.runtime_name, self.device = runtime, runtime.name, runtime.device
        self.screen = Screening(spec)
        self._bounds = Bounds(spec)
        self._interval_weights = interval_weights or {}
        self._mixes = mixes

    def predict(self, batch: Batch, levels: Sequence[float] = ()) -> Prediction:
        inputs = self.screen(batch.windows)
        scaled_points = self.runtime.forecast(inputs.windows, known_features(self.spec, batch))
        if not np.isfinite(scaled_points).all():
            raise InputError("the readings are too far from those of training to give a finite forecast")
        readings = _without_wild(batch.windows, inputs.findings)
        points = self._bounds.apply(scaled_points * inputs.unit + inputs.centre, readings)
        findings = list(inputs.findings)
        if inputs.filled is not None and inputs.estimated is not None:
            points.transpose(0, 2, 1)[inputs.filled == self.spec.window] = np.nan
            findings += _stale(inputs.estimated)
        quantiles = None
        if levels:
            offsets = intervals.offsets(self._interval_weights, inputs, inputs.scaled(points), self.spec.season, levels)
            quantiles = offsets * inputs.unit + points
            for sample, column, kind, _ in inputs.findings:
                if kind == "stuck":
                    way_back = self.spec.scaling.mean[column] - points[sample, 0, column]
                    quantiles[:, sample, :, column] += _reaching(way_back, levels)[:, None]
            self._bounds.apply(quantiles, readings)
        return Prediction(points, quantiles, inputs.filled, findings)

    def relations(self, batch: Batch) -> Units:
        links = self.runtime.links(self.screen(batch.windows).windows, known_features(self.spec, batch))
        if not links:
            raise InputError(f"an explanation needs a graph or attention; this {self.spec.architecture} has neither")
        return series_relations(links, self._mixes, np.asarray(~np.isnan(batch.windows[0]).all(0)))


def _without_wild(windows: Units | Sequence[Units], findings: Sequence[Finding]) -> Units | Sequence[Units]:
    """So that a code such as -999 does not allow negative forecasts."""
    if not findings:
        return windows
    readings = np.array(windows)
    for sample, column, kind, row in findings:
        if kind == "wild":
            readings[sample, row, column] = np.nan
    return readings


def _reaching(way_back: float, levels: Sequence[float]) -> Units:
    """Nothing says when a stuck series will move again, so one end of its 80% interval is put at its usual level."""
    return way_back * (np.sign(way_back) * (np.array(levels) - 0.5) / 0.4).clip(0)


def _stale(estimated: Mask) -> list[Finding]:
    """Series that lack their last two readings or more."""
    samples, columns = (estimated[:, -1] & estimated[:, -2]).nonzero()
    last = estimated.shape[1] - 1 - intervals.rows_late(estimated[samples, :, columns])
    found = zip(samples.tolist(), columns.tolist(), last.tolist(), strict=True)
    return [Finding(sample, column, "stale", row) for sample, column, row in found]
