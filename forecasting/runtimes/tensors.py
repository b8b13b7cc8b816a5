"""Feeds as torch takes them."""

import torch
from torch import Tensor

from forecasting.runtimes import Feeds


def on_device(feeds: Feeds, device: torch.device | str) -> dict[str, Tensor]:
    """A single number stays behind, since it sets a shape, and reading it back would wait for the GPU."""
    return {name: torch.from_numpy(values).to(device if values.ndim else "cpu") for name, values in feeds.items()}
