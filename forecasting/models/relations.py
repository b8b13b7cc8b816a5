"""One weight for each pair of series, from the two ways in which a network lets one series see another."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Mask, Scaled, Units


class Mixes(NamedTuple):
    """How a network mixes the recent changes of all series into inputs for each."""

    weights: Scaled
    """`[sources, mixes * series]`."""
    gather: Scaled | None
    """`[sources, series]`. Without it, the sources are the series themselves."""


def series_relations(links: list[NDArray[Any]], mixes: Mixes | None, present: Mask) -> Units:
    """Each row sums to 1 over the other series that are `present`, or to 0. The two ways count equally."""
    total = _shares(_attention(links, len(present)))
    if mixes is not None:
        total += _shares(_mix_strengths(mixes, len(present)))
    total[~present] = total[:, ~present] = 0
    return _shares(total)


def _attention(links: list[NDArray[Any]], series: int) -> Units:
    """This window's. A link is `[1, series, series]` attention, or a sparse graph in two arrays.

    Those are `[1, nodes, k]` neighbours and then their weights; each series' nodes are consecutive.
    """
    total = np.zeros((series, series))
    outputs = iter(links)
    for link in outputs:
        if link.dtype.kind == "i":
            nodes, patches = np.arange(link.shape[1])[:, None], link.shape[1] // series
            np.add.at(total, (nodes // patches, link[0] // patches), next(outputs)[0] / patches)
        else:
            total += link[0]
    return total


def _mix_strengths(mixes: Mixes, series: int) -> Units:
    """The same for every window: the variance that each series' recent changes bring to another's mixes."""
    total = np.zeros((series, series))
    for mix in np.split(mixes.weights.T, mixes.weights.shape[1] // series):
        total += np.square(mix if mixes.gather is None else mix @ mixes.gather)
    return total


def _shares(weights: Units) -> Units:
    np.fill_diagonal(weights, 0)
    weights /= weights.sum(1, keepdims=True).clip(1e-30)
    return weights
