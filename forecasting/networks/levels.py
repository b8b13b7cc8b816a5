"""Follow a series to a level that training never showed."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn


class FamiliarLevels(nn.Module):
    """A model learns to lead a steady series back to its mean, and would do so after a lasting shift too."""

    def __init__(self, window: int, season: int, series: int) -> None:
        super().__init__()
        # Whole cycles, and at least an eighth of the window.
        self.rows = min(season * math.ceil(window / 8 / season), window)
        self.lowest = nn.Buffer(torch.full((series, 1), -math.inf))
        self.highest = nn.Buffer(torch.full((series, 1), math.inf))

    def learn(self, batches: Iterable[Tensor]) -> None:
        """From training windows, `[B, W, N]`."""
        levels = torch.cat([self._recent(windows.transpose(1, 2)) for windows in batches])
        self.lowest.copy_(levels.amin(0))
        self.highest.copy_(levels.amax(0))

    def forward(self, readings: Tensor) -> Tensor:
        """`[B, N, W]` to `[B, N, 1]`: how far the recent level lies outside those of training."""
        level = self._recent(readings)
        return level - level.clamp(self.lowest, self.highest)

    def _recent(self, readings: Tensor) -> Tensor:
        return readings[..., -self.rows :].mean(2, keepdim=True)
