"""A series' typical cycle, for short cycles such as a week of days."""

import torch
from torch import Tensor, nn

REWEIGHTINGS = 2


class TypicalCycle(nn.Module):
    """Close to the median of the window's cycles, so that one holiday does not echo through the forecast."""

    def __init__(self, window: int, horizon: int, cycle: int) -> None:
        super().__init__()
        self.cycle, self.rows = cycle, window // cycle * cycle
        self.repeat = nn.Buffer(torch.eye(cycle)[:, torch.arange(horizon) % cycle], persistent=False)

    def forward(self, normalised: Tensor) -> tuple[Tensor, Tensor]:
        """`[B, N, W]` to the cycle `[B, N, cycle]` and its continuation `[B, N, H]`."""
        cycles = normalised[..., -self.rows :].unflatten(2, (-1, self.cycle))
        typical = cycles.mean(2, keepdim=True)
        for _ in range(REWEIGHTINGS):
            weights = 1 / ((cycles - typical).abs() + 0.1)
            typical = (weights * cycles).sum(2, keepdim=True) / weights.sum(2, keepdim=True)
        return typical[:, :, 0], typical[:, :, 0] @ self.repeat
