"""Follow a series to a level that training never showed."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn


class FamiliarLevels(nn.Module):
    """A model learns to lead a steady series back to its mean, and would do so after a lasting shift too."""

    def __init__(self, window: int, season: int, series: int) -> None:
        super().__init__()
        # Whole cycles, and half of the window, so that one odd day is no shift.
        self.rows = min(season * math.ceil(window / 2 / season), window)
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
