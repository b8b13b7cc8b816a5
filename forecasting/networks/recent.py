"""The last few changes of every series, which patches and pooling would blur."""

import torch
from torch import Tensor, nn

OWN_CHANGES = 12
SHARED_CHANGES = 6
SHARED_SPANS = (3, 6, 12)
MIXES = 4
FULL_RANK_UP_TO, RANK = 256, 64


class RecentChanges(nn.Module):
    """Each series gets its own last changes, and learned mixes of everyone's.

    The mixes are how one solar plant learns that a cloud has just reached its neighbour.
    """

    def __init__(self, window: int, series: int) -> None:
        super().__init__()
        own = [_change(window, 1, back) for back in range(min(OWN_CHANGES, window - 1))]
        shared = own[:SHARED_CHANGES] + [_change(window, span) for span in SHARED_SPANS if 2 * span <= window]
        shared.append(_mean(window, 1) - _mean(window, window))
        self.own = nn.Buffer(2 * torch.stack(own, 1), persistent=False)
        self.shared = nn.Buffer(2 * torch.stack(shared, 1), persistent=False)
        narrow = series <= FULL_RANK_UP_TO
        self.gather = nn.Identity() if narrow else nn.Linear(series, RANK, bias=False)
        self.mixes = nn.Parameter(0.01 * torch.randn(series if narrow else RANK, MIXES * series))
        self.size = len(own) + MIXES * len(shared)

    def forward(self, normalised: Tensor) -> Tensor:
        """`[B, N, W]` to `[B, N, size]`."""
        shared = (normalised @ self.shared).transpose(1, 2).flatten(0, 1)
        mixed = (self.gather(shared) @ self.mixes).view(normalised.shape[0], -1, normalised.shape[1])
        return torch.cat([normalised @ self.own, mixed.transpose(1, 2)], 2)


def _change(window: int, span: int, back: int = 0) -> Tensor:
    return _mean(window, span, back) - _mean(window, span, back + span)


def _mean(window: int, span: int, back: int = 0) -> Tensor:
    """Weights that average `span` rows, ending `back` rows before the window does."""
    weights = torch.zeros(window)
    weights[window - back - span : window - back] = 1 / span
    return weights
