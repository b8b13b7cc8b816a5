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
        batch = without_wild(batch, inputs.findings, self.spec)
        scaled_points = self.runtime.forecast(inputs.windows, known_features(self.spec, batch))
        if not np.isfinite(scaled_points).all():
            raise InputError("the readings are too far from those of training to give a finite forecast")
        points = self._bounds.apply(scaled_points * inputs.unit + inputs.centre, batch.windows)
        findings = list(inputs.findings)
        if inputs.filled is not None and inputs.estimated is not None:
            points.transpose(0, 2, 1)[inputs.filled == self.spec.window] = np.nan
            findings += _stale(inputs.estimated)
        quantiles = None
        if levels:
            offsets = intervals.offsets(self._interval_weights, inputs, inputs.scaled(points), self.spec.season, levels)
            quantiles = offsets * inputs.unit + points
            for sample, column, kind, row in inputs.findings:
                if kind in ("stuck", "leap"):
                    ends = batch.windows[sample][row, column], self.spec.scaling.mean[column]
                    _stretch(quantiles[:, sample, :, column], points[sample, :, column], ends, levels)
            self._bounds.apply(quantiles, batch.windows)
        return Prediction(points, quantiles, inputs.filled, findings)

    def relations(self, batch: Batch) -> Units:
        inputs = self.screen(batch.windows)
        batch = without_wild(batch, inputs.findings, self.spec)
        links = self.runtime.links(inputs.windows, known_features(self.spec, batch))
        if not links:
            raise InputError(f"an explanation needs a graph or attention; this {self.spec.architecture} has neither")
        return series_relations(links, self._mixes, np.asarray(~np.isnan(batch.windows[0]).all(0)))


def without_wild(batch: Batch, findings: Sequence[Finding], spec: Spec) -> Batch:
    """So that a code such as -999 neither allows negative forecasts nor stays among the known inputs."""
    if not (wild := [finding for finding in findings if finding.kind == "wild"]):
        return batch
    windows, known = np.array(batch.windows), None if batch.known is None else batch.known.copy()
    for sample, column, _, row in wild:
        windows[sample, row, column] = np.nan
    if known is not None:
        known[:, : spec.window] = windows[..., spec.columns(spec.known)]
    return batch._replace(windows=windows, known=known)


def _stretch(quantiles: Units, points: Units, ends: tuple[float, float], levels: Sequence[float]) -> None:
    """Nothing says whether a series will stay where it is or go back, so its 80% interval is made to hold both."""
    reach = (np.array(levels)[:, None] - 0.5) / 0.4
    upper = np.fmax(quantiles, points + reach * (np.nanmax(ends) - points).clip(0))
    lower = np.fmin(quantiles, points + reach * (points - np.nanmin(ends)).clip(0))
    quantiles[:] = np.where(reach > 0, upper, np.where(reach < 0, lower, quantiles))


def _stale(estimated: Mask) -> list[Finding]:
    """Series that lack their last two readings or more."""
    samples, columns = (estimated[:, -1] & estimated[:, -2]).nonzero()
    last = estimated.shape[1] - 1 - intervals.rows_late(estimated[samples, :, columns])
    found = zip(samples.tolist(), columns.tolist(), last.tolist(), strict=True)
    return [Finding(sample, column, "stale", row) for sample, column, row in found]
