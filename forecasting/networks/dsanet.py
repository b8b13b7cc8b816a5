"""DSANet: Huang, Wang, Wu and Tang, "Dual Self-Attention Network for Multivariate Time Series Forecasting", 2019.

Its autoregressive part is in the decoder, which CGMF shares.
"""

import torch
from torch import Tensor, nn

from forecasting.networks.head import Head
from forecasting.networks.network import Network
from forecasting.networks.patches import PatchConvolution
from forecasting.networks.preparation import IDENTITY_SIZE, Prepared
from forecasting.networks.shapes import split_last
from forecasting.settings import DSANetSettings
from forecasting.spec import Spec

LOCAL_LENGTH, LOCAL_PATCHES, LOCAL_KERNELS = 4, 12, 8
HEAD_SIZE = 16


class DSANet(Network):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        settings = spec.settings_as(DSANetSettings)
        width, changes = settings.branch_width, self.preparation.changes.shape[1]
        self.global_convolution = self.local_convolution = self.global_attention = self.local_attention = None
        features = IDENTITY_SIZE
        if settings.global_branch:
            self.global_convolution = nn.Linear(self.preparation.outline.shape[1], 2 * width)
            features += 2 * width
            if settings.attention:
                self.global_attention = SeriesAttention(2 * width, 2 * width, heads=1)
                features += HEAD_SIZE
        if settings.local_branch:
            self.local_convolution = LocalConvolution(spec.window, changes, width)
            features += width + changes
            if settings.attention:
                self.local_attention = SeriesAttention(IDENTITY_SIZE, changes, settings.heads)
                features += settings.heads * HEAD_SIZE
        self.head = Head(features, settings)

    def encode(self, prepared: Prepared, across: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        features, attended = [], []

        # 1. The global convolution has kernels as long as the window, whose weights are shared among older rows.
        # Series attend to those of a like shape.
        if self.global_convolution is not None:
            whole = self.global_convolution(prepared.outline).relu()
            features.append(whole)
            if self.global_attention is not None:
                attended.append(self.global_attention(whole, whole))

        # 2. The local convolution has short kernels. Series attend to the newest changes of those that lead them:
        # this is how one solar plant learns that a cloud has just reached its neighbour.
        if self.local_convolution is not None:
            features += [self.local_convolution(prepared), prepared.changes]
            if self.local_attention is not None:
                attended.append(self.local_attention(prepared.identity, prepared.changes))

        # 3. The head's dense layer reads both branches.
        features += [prepared.identity, *(taken * across for taken, _ in attended)]
        return features, [attention for _, attention in attended]


class LocalConvolution(nn.Module):
    """Short kernels, max-pooled over time, joined with the series' newest changes."""

    def __init__(self, window: int, changes: int, width: int) -> None:
        super().__init__()
        length = min(LOCAL_LENGTH, window)
        self.kernels = PatchConvolution(length, min(LOCAL_PATCHES, window // length), LOCAL_KERNELS)
        self.join = nn.Linear(LOCAL_KERNELS + changes + IDENTITY_SIZE, width)

    def forward(self, prepared: Prepared) -> Tensor:
        pooled = self.kernels(prepared.normalised).max(2).values.relu()
        return self.join(torch.cat([pooled.float(), prepared.changes, prepared.identity], 2)).relu()


class SeriesAttention(nn.Module):
    """Self-attention across series. It gives how the others differ from each series, and so 0 for one alone."""

    def __init__(self, keyed_size: int, value_size: int, heads: int) -> None:
        super().__init__()
        self.query = nn.Linear(keyed_size, heads * HEAD_SIZE)
        self.key = nn.Linear(keyed_size, heads * HEAD_SIZE, bias=False)
        self.value = nn.Linear(value_size, heads * HEAD_SIZE, bias=False)

    def forward(self, keyed: Tensor, valued: Tensor) -> tuple[Tensor, Tensor]:
        """What each series takes, `[B, N, heads * HEAD_SIZE]`, and the weights, `[B, heads, N, N]`."""
        parts = self.query(keyed), self.key(keyed), self.value(valued)
        queries, keys, values = (split_last(part, -1, HEAD_SIZE).transpose(1, 2) for part in parts)
        # Scores are not divided by the root of the key size, as is usual: sharp attention is learned sooner.
        attention = (queries @ keys.transpose(2, 3)).softmax(3)
        return split_last((attention @ values - values).transpose(1, 2), -1), attention
