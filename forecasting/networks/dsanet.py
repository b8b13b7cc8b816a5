"""DSANet: Huang, Wang, Wu and Tang, "Dual Self-Attention Network for Multivariate Time Series Forecasting", 2019.

The dense layer over both branches and the autoregressive part are in `frame.py`, since CGMF has them too.
"""

import math

import torch
from torch import Tensor, nn

from forecasting.networks.patches import PatchConvolution
from forecasting.spec import Spec

LOCAL_LENGTH, LOCAL_KERNELS = 4, 8
ATTENTION_SIZE = 16


class SeriesAttention(nn.Module):
    """Self-attention across series, added to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, ATTENTION_SIZE)
        self.key = nn.Linear(width, ATTENTION_SIZE, bias=False)
        self.value = nn.Linear(width, ATTENTION_SIZE, bias=False)
        self.output = nn.Linear(ATTENTION_SIZE, width)

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        scores = (self.query(vectors) * ATTENTION_SIZE**-0.5) @ self.key(vectors).transpose(1, 2)
        attention = scores.softmax(2)
        return vectors + self.output(attention @ self.value(vectors)), attention


class GlobalConvolution(nn.Module):
    """Kernels as long as the window, so each gives one number per series."""

    def __init__(self, window: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.kernels = nn.Linear(window, width)

    def forward(self, shapes: Tensor, details: Tensor) -> Tensor:
        return self.kernels(shapes)


class LocalConvolution(nn.Module):
    """Short kernels, max-pooled over time, joined with what is known of the series' last few steps."""

    def __init__(self, window: int, width: int, details: int) -> None:
        super().__init__()
        self.width = width
        self.kernels = PatchConvolution(window, math.ceil(window / LOCAL_LENGTH), LOCAL_KERNELS)
        self.join = nn.Linear(LOCAL_KERNELS + details, width)

    def forward(self, shapes: Tensor, details: Tensor) -> Tensor:
        return self.join(torch.cat([self.kernels(shapes).max(2).values, details], 2))


class Branch(nn.Module):
    def __init__(self, convolution: GlobalConvolution | LocalConvolution, layers: int) -> None:
        super().__init__()
        self.convolution = convolution
        self.stack = nn.ModuleList(SeriesAttention(convolution.width) for _ in range(layers))

    def forward(self, shapes: Tensor, details: Tensor) -> tuple[Tensor, list[Tensor]]:
        vectors, links = self.convolution(shapes, details), []
        for layer in self.stack:
            vectors, attention = layer(vectors)
            links.append(attention)
        return vectors, links


class DSANet(nn.Module):
    def __init__(self, spec: Spec, details: int) -> None:
        super().__init__()
        settings = spec.settings
        convolutions: list[GlobalConvolution | LocalConvolution] = []
        if settings.global_branch:
            convolutions.append(GlobalConvolution(spec.window, 2 * settings.branch_width))
        if settings.local_branch:
            convolutions.append(LocalConvolution(spec.window, settings.branch_width, details))
        self.branches = nn.ModuleList(Branch(convolution, settings.layers) for convolution in convolutions)
        self.passes_details = not settings.local_branch
        self.size = sum(convolution.width for convolution in convolutions) + details * self.passes_details

    def forward(self, shapes: Tensor, details: Tensor) -> tuple[Tensor, list[Tensor]]:
        """`[B, N, W]` and `[B, N, details]` to `[B, N, size]`, with each layer's attention `[B, N, N]`."""
        vectors, links = zip(*(branch(shapes, details) for branch in self.branches), strict=True)
        # Without the local branch the details go straight to the head, so that only the branch is lost.
        return torch.cat([*vectors, details] if self.passes_details else vectors, 2), [
            link for branch in links for link in branch
        ]
