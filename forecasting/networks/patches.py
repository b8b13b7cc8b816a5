"""A convolution whose stride is its length, which both networks use."""

from torch import Tensor, nn

from forecasting.networks.shapes import split_last


class PatchConvolution(nn.Module):
    """Written as one matrix product, which a CPU runs far faster than a one-channel `Conv1d`."""

    def __init__(self, length: int, patches: int, channels: int) -> None:
        super().__init__()
        self.length, self.patches = length, patches
        self.kernels = nn.Linear(length, channels, bias=False)

    def forward(self, rows: Tensor) -> Tensor:
        """`[B, N, W]` to `[B, N, patches, C]`, for the newest patches."""
        return self.kernels(split_last(rows[..., -self.length * self.patches :], self.patches, self.length))
