"""Follow a series to a level that training never showed."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from forecasting.models.shifts import level_rows
from forecasting.spec import Spec


class FamiliarLevels(nn.Module):
    """A model learns to lead a steady series back to its mean, and would do so after a lasting shift too.

    This is for a model without screening, which otherwise sees to that.
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.rows, series = level_rows(spec), len(spec.series)
        self.lowest = nn.Buffer(torch.full((series, 1), -math.inf))
        self.highest = nn.Buffer(torch.full((series, 1), math.inf))

    def learn(self, batches: Iterable[Tensor]) -> None:
        """From training windows, `[B, W, N]`."""
        levels = torch.cat([self._recent(windows.transpose(1, 2)) for windows in batches])
        self.lowest.copy_(levels.amin(0))
        self.highest.copy_(levels.amax(0))

    def forward(self, readings: Tensor) -> Tensor:
        """`[B, N, W]` to `[B, N, 1]`: the shift of the recent level beyond those of training."""
        level = self._recent(readings)
        excess = level - level.clamp(self.lowest, self.highest)
        # Small excesses mostly pass. Nothing counts up to one deviation of the series, and all of it from two.
        return excess * (excess.abs() - 1).clamp(0, 1)

    def _recent(self, readings: Tensor) -> Tensor:
        return readings[..., -self.rows :].mean(2, keepdim=True)
