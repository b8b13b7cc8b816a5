"""A baseline, or any version of store format 1. Its runtime gives points, and intervals.py the quantiles."""

from collections.abc import Sequence

from forecasting.architectures import NETWORKS
from forecasting.arrays import Tensors, Units
from forecasting.errors import InputError
from forecasting.models import intervals as widths
from forecasting.models.known import known_features
from forecasting.models.relations import format_1_weights
from forecasting.models.scaled import Raw, ScaledModel, Screened
from forecasting.runtimes import Feeds, Runtime
from forecasting.spec import Spec


class PointModel(ScaledModel):
    def __init__(
        self, spec: Spec, runtime: Runtime, weights: Tensors | None = None, intervals: Tensors | None = None
    ) -> None:
        """Only the explanations of a format-1 network need its `weights`."""
        super().__init__(spec, runtime, intervals)
        self._weights = weights or {}

    def run(self, screened: Screened, levels: Sequence[float]) -> Raw:
        batch, series, inputs = screened
        [points] = self.runtime.run(self._feeds(screened), 1)
        if not levels:
            return Raw(points)
        bounded = inputs.scaled(series.bounds.apply(points * inputs.unit + inputs.centre, batch.windows))
        return Raw(points, widths.offsets(self.intervals, self.spec, series.identities, inputs, bounded, levels))

    def leanings(self, screened: Screened) -> Units:
        if not (links := self.runtime.run(self._feeds(screened))[1:]):
            raise InputError(f"an explanation needs a graph or attention; this {self.spec.architecture} has neither")
        return format_1_weights(links, self._weights, len(self.spec.series))

    def _feeds(self, screened: Screened) -> Feeds:
        # A baseline ignores known inputs, which it is given when it stands in for a network.
        is_format_1_network = self.spec.architecture in NETWORKS and not self.spec.any_series
        known = known_features(self.spec, screened.batch) if is_format_1_network else None
        return {"window": screened.inputs.windows} | ({} if known is None else {"known": known})
