"""The GPU runtime. Training also uses it, on either device, for a network that is not exported."""

import os
from typing import Any, Self

import torch
from numpy.typing import NDArray

from forecasting.arrays import Tensors
from forecasting.models.feeds import default_feeds
from forecasting.networks import build_network
from forecasting.networks.weights import load_weights
from forecasting.runtimes import Feeds
from forecasting.runtimes.tensors import on_device
from forecasting.spec import Spec


def cuda_fault() -> str | None:
    """Why torch cannot use the GPU, if it cannot. It sees a card that is too old for it, and fails only on a kernel."""
    if not torch.cuda.is_available():
        return "this torch sees no GPU"
    device = int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
    try:
        torch.ones(1, device=f"cuda:{device}").add(1).item()
    except RuntimeError as error:
        return f"the GPU cannot run torch's kernels: {str(error).splitlines()[0]}"
    return None


class TorchRuntime:
    name = "torch"

    def __init__(self, network: torch.nn.Module, spec: Spec, device: str) -> None:
        self.device = device
        self._network = network.to(device).eval()
        self._defaults = on_device(default_feeds(spec), device)

    @classmethod
    def from_weights(cls, spec: Spec, weights: Tensors, device: str) -> Self:
        return cls(load_weights(build_network(spec), weights), spec, device)

    @torch.inference_mode()
    def run(self, feeds: Feeds, outputs: int | None = None) -> list[NDArray[Any]]:
        results = self._network(self._defaults | on_device(feeds, self.device))
        return [result.cpu().numpy() for result in results[:outputs]]
