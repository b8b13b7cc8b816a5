"""Runs a linear map in numpy, so that a baseline can be scored beside a model without being exported."""

from typing import Any

from numpy.typing import NDArray

from forecasting.arrays import Scaled
from forecasting.models.linear_maps import apply_map
from forecasting.runtimes import Feeds


class LinearRuntime:
    name = "numpy"
    device = "cpu"

    def __init__(self, weights: Scaled) -> None:
        self._weights = weights

    def run(self, feeds: Feeds, outputs: int | None = None) -> list[NDArray[Any]]:
        return [apply_map(self._weights, feeds["window"])]
