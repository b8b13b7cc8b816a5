"""The dense layers that end both papers' networks."""

import torch
from torch import Tensor, nn

from forecasting.networks.preparation import Prepared
from forecasting.settings import NetworkSettings
from forecasting.spec import Spec


class Head(nn.Module):
    """A dense layer over the network's features, then residual blocks."""

    def __init__(self, features: int, spec: Spec) -> None:
        super().__init__()
        settings = spec.settings_as(NetworkSettings)
        self.dense = nn.Linear(features + settings.cycle, settings.width)
        self.common = nn.Linear(spec.window, settings.width, bias=False) if settings.common_pattern else None
        self.blocks = nn.ModuleList(Block(settings.width, settings.dropout) for _ in range(settings.depth))

    def forward(self, features: list[Tensor], inputs: Prepared) -> Tensor:
        """Features `[B, N, ...]` to `[B, N, width]`."""
        normalised, series = inputs.normalised, inputs.normalised.shape[1]
        if inputs.typical_cycle is not None:
            features = [*features, inputs.typical_cycle]
        hidden = self.dense(torch.cat([feature.to(normalised.dtype) for feature in features], 2))
        if self.common is not None:
            # A mean over the series, as a product, which ONNX Runtime runs several times faster.
            hidden = hidden + self.common(normalised.new_full((1, series), 1 / series) @ normalised)
        # As one tall matrix, ONNX Runtime fuses each product with its bias and activation.
        rows = hidden.flatten(0, 1)
        for block in self.blocks:
            rows = rows + block(rows, series)
        return rows.view_as(hidden)


class Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.inner, self.outer, self.dropout = nn.Linear(width, width), nn.Linear(width, width), dropout

    def forward(self, rows: Tensor, series: int) -> Tensor:
        inner = self.inner(rows.relu()).relu()
        if self.training:
            # One mask for all series of a window: drawing one for each costs a tenth of a step.
            inner = inner.unflatten(0, (-1, series))
            inner = (inner * nn.functional.dropout(torch.ones_like(inner[:, :1]), self.dropout)).flatten(0, 1)
        return self.outer(inner)
