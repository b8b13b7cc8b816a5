"""A convolution whose stride is its length, which both networks use."""

from torch import Tensor, nn


class PatchConvolution(nn.Module):
    """Written as one matrix product, which a CPU runs far faster than a one-channel `Conv1d`."""

    def __init__(self, window: int, patches: int, channels: int) -> None:
        super().__init__()
        self.patches, self.padding = patches, -window % patches
        # The layers that follow have biases, and one here would cost a fifth of a DSANet forecast.
        self.kernels = nn.Linear((window + self.padding) // patches, channels, bias=False)

    def forward(self, normalised: Tensor) -> Tensor:
        """`[B, N, W]` to `[B, N, patches, C]`. Padding goes before the oldest row."""
        if self.padding:
            normalised = nn.functional.pad(normalised, (self.padding, 0))
        return self.kernels(normalised.unflatten(2, (self.patches, -1)))
