"""A weighted mean of a trained model's forecast and a pretrained one's, quantile by quantile."""

from collections.abc import Sequence

import numpy as np

from forecasting.arrays import Units
from forecasting.models.interface import Batch, Model, Prediction
from forecasting.pretrained.floors import onto_floors
from forecasting.pretrained.model import PretrainedModel
from forecasting.readings import Input
from forecasting.spec import Spec


class Blend:
    """Its batches have the long history that the pretrained model wants. The trained one gets the newest rows."""

    def __init__(self, spec: Spec, trained: Model, pretrained: PretrainedModel) -> None:
        assert spec.blended_with
        self.spec, self.trained, self.pretrained = spec, trained, pretrained
        self.runtime_name, self.device = trained.runtime_name, trained.device
        self._share = spec.blended_with.share

    def predict(self, batch: Batch, levels: Sequence[float] = ()) -> Prediction:
        mixed = _mixed(*self._predict_each(batch, levels), self._share)
        if mixed.quantiles is None:
            return mixed
        return mixed._replace(quantiles=onto_floors(mixed.quantiles, np.asarray(batch.windows)))

    def _predict_each(self, batch: Batch, levels: Sequence[float]) -> tuple[Prediction, Prediction]:
        """The trained model's prediction, and the pretrained one's."""
        first = self._first_row(batch)
        own = self.trained.predict(_from_row(batch, first), levels)
        findings = [each._replace(row=each.row + first) if each.row >= 0 else each for each in own.findings]
        # Training has shown the one what is wild, so the other need not find out for itself.
        windows = np.array(batch.windows)
        for sample, column, kind, row in findings:
            if kind == "wild":
                windows[sample, row, column] = np.nan
        return own._replace(findings=findings), self.pretrained.predict(batch._replace(windows=windows), levels)

    def relations(self, batch: Batch) -> Units:
        return self.trained.relations(_from_row(batch, self._first_row(batch)))

    def _first_row(self, batch: Batch) -> int:
        return max(len(batch.windows[0]) - self.trained.spec.window, 0)


def _mixed(own: Prediction, other: Prediction, share: float) -> Prediction:
    """`share` is that of `other`. Both keep the bounds and rise with the level, and so does their mean."""
    steps = other.points.shape[1]
    weights = np.full(other.points.shape, share)
    for sample, column, kind, _ in own.findings:
        # The caller is told that such a series is forecast to stay where it is.
        if kind == "stuck":
            weights[sample, :, column] = 0

    def mean(ours: Units, theirs: Units) -> Units:
        ours = ours[..., :steps, :]
        return ours + weights * np.nan_to_num(theirs - ours)

    quantiles = None if own.quantiles is None or other.quantiles is None else mean(own.quantiles, other.quantiles)
    findings = [*own.findings, *(each for each in other.findings if each.kind == "wild")]
    return Prediction(mean(own.points, other.points), quantiles, own.filled, findings)


def _from_row(batch: Batch, first: int) -> Batch:
    return batch._replace(
        windows=[window[first:] for window in batch.windows],
        known=None if batch.known is None else batch.known[:, first:],
        clock=None if batch.clock is None else batch.clock[:, first:],
        inputs={name: Input(values[:, first:], categories) for name, (values, categories) in batch.inputs.items()},
    )
