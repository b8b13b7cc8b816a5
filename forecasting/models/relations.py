"""One weight for each pair of series, from a network's attention or graphs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Tensors, Units


def mean_weights(links: list[NDArray[Any]], series: int) -> Units:
    """The mean over all heads and nodes of a series. A link is `[1, heads, nodes, nodes]`, with series in blocks."""
    total, rows = np.zeros((series, series)), 0
    for link in links:
        heads, patches = link.shape[1], link.shape[2] // series
        total += link.reshape(heads, series, patches, series, patches).sum((0, 2, 4))
        rows += heads * patches
    return total / max(rows, 1)


def format_1_weights(links: list[NDArray[Any]], weights: Tensors, series: int) -> Units:
    """Such a network saw other series in two ways, which count equally: attention or a graph, and fixed mixes."""
    total = _shares(_format_1_attention(links, series))
    if "recent.mixes" in weights:
        mixes = np.split(weights["recent.mixes"].T, weights["recent.mixes"].shape[1] // series)
        gather = weights.get("recent.gather.weight")
        total += _shares(sum(np.square(mix if gather is None else mix @ gather, dtype=float) for mix in mixes))
    return _shares(total) * weights["trust"].mean()


def _format_1_attention(links: list[NDArray[Any]], series: int) -> Units:
    """A link is `[1, series, series]` attention, or `[1, nodes, k]` neighbours followed by their weights."""
    total = np.zeros((series, series))
    outputs = iter(links)
    for link in outputs:
        if link.dtype.kind == "i":
            nodes, patches = np.arange(link.shape[1])[:, None], link.shape[1] // series
            np.add.at(total, (nodes // patches, link[0] // patches), next(outputs)[0] / patches)
        else:
            total += link[0]
    return total


def _shares(weights: Any) -> Units:
    np.fill_diagonal(weights, 0)
    return weights / weights.sum(1, keepdims=True).clip(1e-30)
