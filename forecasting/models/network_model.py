"""CGMF or DSANet, which give their own quantiles."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from forecasting.arrays import Scaled, Tensors, Units
from forecasting.models.feeds import feeds_of, of_columns, with_quantiles
from forecasting.models.quantiles import median_and_offsets
from forecasting.models.relations import mean_weights
from forecasting.models.scaled import Raw, ScaledModel, Screened
from forecasting.runtimes import Feeds, Runtime
from forecasting.spec import Spec

# More series than this are forecast in groups, so that time and memory grow in proportion.
LARGEST_GROUP = 1024


class NetworkModel(ScaledModel):
    def __init__(self, spec: Spec, runtime: Runtime, weights: Tensors, intervals: Tensors | None = None) -> None:
        """Of the network's `weights`, it reads how far the forecast uses the weights across series."""
        super().__init__(spec, runtime, intervals)
        self._use_of_others = float(weights["across"] * weights["network_share"].mean())

    def run(self, screened: Screened, levels: Sequence[float]) -> Raw:
        outputs = [self._outputs(feeds, levels, _leapt(screened, columns)) for columns, feeds in self._groups(screened)]
        points = outputs[0][0] if len(outputs) == 1 else np.concatenate([each[0] for each in outputs], 2)
        if not levels:
            return Raw(points)
        quantiles = outputs[0][1] if len(outputs) == 1 else np.concatenate([each[1] for each in outputs], 1)
        median, offsets = median_and_offsets(quantiles, levels)
        if "scale" in self.intervals:
            offsets *= self.intervals["scale"][:, None]
        return Raw(points, offsets, median)

    def _outputs(self, feeds: Feeds, levels: Sequence[float], leapt: dict[int, list[int]]) -> list[Scaled]:
        """The others would follow a series that has leapt, so they are forecast again with that series at rest."""
        feeds, wanted = (with_quantiles(self.spec, feeds), 2) if levels else (feeds, 1)
        outputs = self.runtime.run(feeds, wanted)
        if not leapt or not self._use_of_others:
            return outputs
        window = feeds["window"].copy()
        for sample, columns in leapt.items():
            window[sample, :, columns] = 0
        calm = self.runtime.run(feeds | {"window": window}, wanted)
        for sample, columns in leapt.items():
            calm[0][sample, :, columns] = outputs[0][sample, :, columns]
            if levels:
                calm[1][sample, columns] = outputs[1][sample, columns]
        return calm

    def leanings(self, screened: Screened) -> Units:
        weights = np.zeros((len(screened.series.identities),) * 2)
        for columns, feeds in self._groups(screened):
            weights[columns, columns] = mean_weights(self.runtime.run(feeds)[2:], feeds["window"].shape[2])
        return weights * self._use_of_others

    def _groups(self, screened: Screened) -> Iterator[tuple[slice, Feeds]]:
        feeds, identities = feeds_of(self.spec, screened), screened.series.identities
        if len(identities) <= LARGEST_GROUP:
            yield slice(None), feeds
            return
        for columns in groups_of(len(identities)):
            yield columns, of_columns(feeds | {"series": identities}, columns)


def _leapt(screened: Screened, group: slice) -> dict[int, list[int]]:
    """By sample, the places in that group of the series that have just leapt."""
    columns, leapt = range(len(screened.series.identities))[group], defaultdict(list)
    for sample, column, kind, _ in screened.inputs.findings:
        if kind == "leap" and column in columns:
            leapt[sample].append(column - columns.start)
    return leapt


def groups_of(series: int) -> list[slice]:
    edges = np.linspace(0, series, math.ceil(series / LARGEST_GROUP) + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]
