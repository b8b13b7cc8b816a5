"""DSANet: Huang, Wang, Wu and Tang, "Dual Self-Attention Network for Multivariate Time Series Forecasting", 2019."""

import math

import torch
from torch import Tensor, nn

from forecasting.networks.head import Head
from forecasting.networks.network import Network
from forecasting.networks.output import Output
from forecasting.networks.patches import PatchConvolution
from forecasting.networks.preparation import Preparation
from forecasting.settings import DSANetSettings
from forecasting.spec import Spec

LOCAL_LENGTH, LOCAL_KERNELS = 4, 8
ATTENTION_SIZE = 16


class DSANet(Network):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        settings = spec.settings_as(DSANetSettings)
        self.preparation = Preparation(spec)
        width, details = settings.branch_width, self.preparation.details
        whole = GlobalConvolution(spec.window, 2 * width) if settings.global_branch else None
        local = LocalConvolution(spec.window, width, details) if settings.local_branch else None
        self.global_branch = Branch(whole, 2 * width, settings.layers) if whole else None
        self.local_branch = Branch(local, width, settings.layers) if local else None
        self.head = Head((2 * width if whole else 0) + (width if local else details), spec)
        self.output = Output(spec)

    def forward(self, window: Tensor, known: Tensor | None = None) -> tuple[Tensor, ...]:
        """The forecast, then each layer's attention `[B, N, N]`."""
        inputs = self.preparation(window, known)
        features, attentions = [], []

        # 1. The global temporal convolution, then self-attention across series.
        if self.global_branch is not None:
            vectors, attention = self.global_branch(inputs.normalised)
            features.append(vectors)
            attentions += attention

        # 2. The local temporal convolution, then self-attention across series.
        if self.local_branch is not None:
            vectors, attention = self.local_branch(inputs.normalised, inputs.details)
            features.append(vectors)
            attentions += attention
        else:
            # The details go straight to the head, so that switching the branch off loses nothing else.
            features.append(inputs.details)

        # 3. A dense layer over both branches.
        hidden = self.head(features, inputs)

        # 4. Its forecast plus that of the linear autoregressive part.
        return self.output(hidden, inputs), *attentions


class Branch(nn.Module):
    """A convolution that gives one vector for each series, and a stack of self-attention over those."""

    def __init__(self, convolution: nn.Module, width: int, layers: int) -> None:
        super().__init__()
        self.convolution = convolution
        self.stack = nn.ModuleList(SeriesAttention(width) for _ in range(layers))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        vectors, attentions = self.convolution(*inputs), []
        for layer in self.stack:
            vectors, attention = layer(vectors)
            attentions.append(attention)
        return vectors, attentions


class GlobalConvolution(nn.Module):
    """Kernels as long as the window, so each gives one number per series."""

    def __init__(self, window: int, width: int) -> None:
        super().__init__()
        self.kernels = nn.Linear(window, width)

    def forward(self, normalised: Tensor) -> Tensor:
        return self.kernels(normalised)


class LocalConvolution(nn.Module):
    """Short kernels, max-pooled over time, joined with what is known of the series' last few steps."""

    def __init__(self, window: int, width: int, details: int) -> None:
        super().__init__()
        self.kernels = PatchConvolution(window, math.ceil(window / LOCAL_LENGTH), LOCAL_KERNELS)
        self.join = nn.Linear(LOCAL_KERNELS + details, width)

    def forward(self, normalised: Tensor, details: Tensor) -> Tensor:
        return self.join(torch.cat([self.kernels(normalised).max(2).values, details], 2))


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
