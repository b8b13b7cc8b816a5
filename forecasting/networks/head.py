"""The dense layers that end both papers' networks."""

import torch
from torch import Tensor, nn

from forecasting.settings import NetworkSettings

# Drawing a mask for every row would cost a tenth of a step, so the rows share this many.
DROPOUT_MASKS = 64


class Head(nn.Module):
    """A dense layer over the network's features, then residual blocks."""

    def __init__(self, features: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.dense = nn.Linear(features, settings.width)
        self.blocks = nn.ModuleList(Block(settings.width, settings.dropout) for _ in range(settings.depth))

    def forward(self, features: list[Tensor], shared: Tensor | None) -> Tensor:
        """Features `[B, N, ...]` to `[B, N, width]`. `shared` is `[B, 1, width]`, and is added for every series."""
        hidden = self.dense(torch.cat([feature.to(features[0].dtype) for feature in features], 2))
        if shared is not None:
            hidden = hidden + shared
        # As one tall matrix, ONNX Runtime fuses each product with its bias and activation.
        rows = hidden.flatten(0, 1)
        for block in self.blocks:
            rows = rows + block(rows)
        return rows.view_as(hidden)


class Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.inner, self.outer, self.dropout = nn.Linear(width, width), nn.Linear(width, width), dropout

    def forward(self, rows: Tensor) -> Tensor:
        inner = self.inner(rows.relu()).relu()
        if self.training:
            masks = nn.functional.dropout(inner.new_ones(DROPOUT_MASKS, inner.shape[1]), self.dropout)
            inner = inner * masks[torch.randint(DROPOUT_MASKS, inner.shape[:1], device=inner.device)]
        return self.outer(inner)
