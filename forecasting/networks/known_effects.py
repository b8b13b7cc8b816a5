"""What the calendar, holidays and known columns do to each series."""

import torch
from torch import Tensor, nn

HIDDEN, FACTORS = 64, 16


class KnownEffects(nn.Module):
    """Each row's known inputs give a few factors, and each series responds to them in its own way."""

    def __init__(self, features: int, series: int) -> None:
        super().__init__()
        self.direct = nn.Linear(features, FACTORS, bias=False)
        self.joint = nn.Sequential(nn.Linear(features, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, FACTORS))
        self.shared_response = nn.Parameter(torch.zeros(FACTORS))
        self.own_response = nn.Parameter(torch.zeros(series, FACTORS))

    def forward(self, known: Tensor) -> tuple[Tensor, Tensor]:
        """`[B, W + H, features]` to the factors `[B, FACTORS, W + H]` and their effects `[B, N, W + H]`."""
        factors = (self.direct(known) + self.joint(known)).transpose(1, 2)
        return factors, (self.shared_response + self.own_response) @ factors
