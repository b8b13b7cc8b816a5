"""Runs a linear map in numpy, so that a baseline can be scored beside a model without being exported."""

from typing import Any

from numpy.typing import NDArray

from forecasting.arrays import Scaled
from forecasting.models.linear_maps import apply_map


class LinearRuntime:
    name = "numpy"
    device = "cpu"

    def __init__(self, weights: Scaled) -> None:
        self._weights = weights

    def forecast(self, windows: Scaled, known: Scaled | None) -> Scaled:
        return apply_map(self._weights, windows)

    def links(self, windows: Scaled, known: Scaled | None) -> list[NDArray[Any]]:
        return []
