"""What holidays and inputs known in advance do to each series."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from forecasting.models.known import count_inputs, count_known
from forecasting.spec import Spec

FACTORS = 8
# Inputs of each series have far more rows to go through than those that all share.
SHARED_HIDDEN, OWN_HIDDEN = 64, 16
FIRST_SCALES = (0.3, 0.3, 0.15)
# In deviations. Further from zero, as for a pressure, the size of a series says nothing of its effects.
LARGEST_SIZE = 10.0


class Effects(NamedTuple):
    factors: Tensor
    """`[B, N or 1, W + H, FACTORS]`, less their mean over the window."""
    sizes: Tensor
    """`[B, N, W + H]`, on the scale of the readings."""


class KnownEffects(nn.Module):
    """Each row's inputs give a few factors, and each series responds to them in its own way."""

    def __init__(self, spec: Spec, identity_size: int) -> None:
        super().__init__()
        self.window = spec.window
        self.shared = Factors(features, SHARED_HIDDEN) if (features := count_known(spec)) else None
        self.own = Factors(features, OWN_HIDDEN) if (features := count_inputs(spec)) else None
        self.response = silent_layer(identity_size, FACTORS)
        self.scales = silent_layer(identity_size, len(FIRST_SCALES))
        self.scales.bias.data = torch.tensor(FIRST_SCALES)

    def forward(self, feeds: dict[str, Tensor], readings: Tensor, identity: Tensor, met: Tensor) -> Effects:
        """`readings` is `[B, N, W]`, and `met` says which series training met."""
        parts = [self.shared(feeds["known"])[:, None]] if self.shared else []
        parts += [self.own(feeds["inputs"])] if self.own else []
        factors = sum(parts[1:], parts[0])
        factors = factors - factors[:, :, : self.window].mean(2, keepdim=True)

        # An effect may be a fixed amount, or go with the window's spread or, as a promotion does, with its size.
        level = readings.mean(2, keepdim=True)
        spread, size = (readings - level).abs().mean(2, keepdim=True), level - feeds["zero"][..., None]
        bases = torch.cat([met * torch.ones_like(level), spread, size.clamp(0, LARGEST_SIZE)], 2)
        response = self.response(identity) * (self.scales(identity) * bases).sum(2, keepdim=True)
        if self.own is None:
            return Effects(factors, response @ factors[:, 0].transpose(1, 2))
        return Effects(factors, torch.sum(factors * response[:, :, None], 3))


class Factors(nn.Module):
    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.direct = nn.Linear(features, FACTORS, bias=False)
        self.joint = nn.Sequential(nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, FACTORS, bias=False))

    def forward(self, features: Tensor) -> Tensor:
        return self.direct(features) + self.joint(features)


def silent_layer(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    """Starts at zero, so that it does nothing until it has learned something."""
    layer = nn.Linear(inputs, outputs, bias)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
