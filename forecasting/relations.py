"""Turn a network's graphs or attention into one weight for each pair of series."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from forecasting.arrays import Units


def series_relations(links: list[NDArray[Any]], series: int) -> Units:
    """Each row sums to 1 over the other series, or to 0 if it used none. `links` is a batch of one.

    A link is `[batch, series, series]` attention, or a sparse graph: `[batch, nodes, k]` integers that
    name each node's neighbours, then their weights. Each series' nodes are consecutive.
    """
    total = np.zeros((series, series))
    outputs = iter(links)
    for link in outputs:
        if link.dtype.kind == "i":
            nodes, patches = np.arange(link.shape[1])[:, None], link.shape[1] // series
            np.add.at(total, (nodes // patches, link[0] // patches), next(outputs)[0] / patches)
        else:
            total += link[0]
    np.fill_diagonal(total, 0)
    total /= total.sum(1, keepdims=True).clip(1e-30)
    return total
