"""A model whose runtime takes windows that are scaled and have no gaps: either network, or a baseline."""

from collections.abc import Sequence

import numpy as np

from forecasting.arrays import Tensors, Units
from forecasting.errors import InputError
from forecasting.models import intervals
from forecasting.models.bounds import Bounds
from forecasting.models.interface import Batch, Prediction
from forecasting.models.known import known_features
from forecasting.models.relations import Mixes, series_relations
from forecasting.models.scaler import Scaler
from forecasting.runtimes import Runtime
from forecasting.spec import Spec


class ScaledModel:
    def __init__(
        self, spec: Spec, runtime: Runtime, interval_weights: Tensors | None = None, mixes: Mixes | None = None
    ) -> None:
        """Quantiles need `interval_weights`. Explanations count `mixes` in, if the network has any."""
        self.spec = spec
        self.runtime, self.runtime_name, self.device = runtime, runtime.name, runtime.device
        self.scale = Scaler(spec)
        self._bounds = Bounds(spec)
        self._interval_weights = interval_weights or {}
        self._mixes = mixes

    def predict(self, batch: Batch, levels: Sequence[float] = ()) -> Prediction:
        inputs = self.scale(batch.windows)
        scaled_points = self.runtime.forecast(inputs.windows, known_features(self.spec, batch))
        if not np.isfinite(scaled_points).all():
            raise InputError("the readings are too far from those of training to give a finite forecast")
        points = self._bounds.apply(scaled_points * inputs.unit + inputs.centre, batch.windows)
        filled = None if inputs.missing is None else inputs.missing.sum(1, np.int32)
        if filled is not None:
            points.transpose(0, 2, 1)[filled == self.spec.window] = np.nan
        quantiles = None
        if levels:
            situation = inputs.windows, inputs.scaled(points), self.spec.season
            offsets = intervals.offsets(self._interval_weights, *situation, levels)
            quantiles = self._bounds.apply(offsets * inputs.unit + points, batch.windows)
        return Prediction(points, quantiles, filled)

    def relations(self, batch: Batch) -> Units:
        links = self.runtime.links(self.scale(batch.windows).windows, known_features(self.spec, batch))
        if not links:
            raise InputError(f"an explanation needs a graph or attention; this {self.spec.architecture} has neither")
        return series_relations(links, self._mixes, np.asarray(~np.isnan(batch.windows[0]).all(0)))
