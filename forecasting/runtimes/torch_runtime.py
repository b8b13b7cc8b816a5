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
from forecasting.runtimes.cuda_graphs import GPU_TURN, CudaGraphs
from forecasting.runtimes.tensors import on_device
from forecasting.spec import Spec

# Windows times series. A larger batch gains little from a CUDA graph, which would hold its memory for good.
LARGEST_RECORDED = 16_384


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
        self._series = len(spec.series)
        self._graphs = CudaGraphs(self._network, self._defaults) if device == "cuda" else None

    @classmethod
    def from_weights(cls, spec: Spec, weights: Tensors, device: str) -> Self:
        return cls(load_weights(build_network(spec), weights), spec, device)

    @torch.inference_mode()
    def run(self, feeds: Feeds, outputs: int | None = None) -> list[NDArray[Any]]:
        windows, _, series = feeds["window"].shape
        # Subsets come in too many sizes to record each.
        if self._graphs and outputs and series == self._series and windows * series <= LARGEST_RECORDED:
            return self._graphs.run(feeds, outputs)
        return self.run_plainly(feeds, outputs)

    @torch.inference_mode()
    def run_plainly(self, feeds: Feeds, outputs: int | None = None) -> list[NDArray[Any]]:
        with GPU_TURN:
            results = self._network(self._defaults | on_device(feeds, self.device))
            return [result.cpu().numpy() for result in results[:outputs]]
