"""The GPU runtime. Training also uses it on the CPU, to check an export against its network."""

import os
from typing import Any, Self

import torch
from numpy.typing import NDArray

from forecasting.arrays import Scaled, Tensors
from forecasting.networks import build_network
from forecasting.networks.weights import load_weights
from forecasting.runtimes.cuda_graphs import CudaGraphs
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

    def __init__(self, network: torch.nn.Module, device: str) -> None:
        self.device = device
        self._network = network.to(device).eval()
        self._graphs = CudaGraphs(self._network) if device == "cuda" else None

    @classmethod
    def from_weights(cls, spec: Spec, weights: Tensors, device: str) -> Self:
        return cls(load_weights(build_network(spec), weights), device)

    def forecast(self, windows: Scaled, known: Scaled | None) -> Scaled:
        if self._graphs is not None:
            return self._graphs.forecast([windows] if known is None else [windows, known])
        return self.outputs(windows, known)[0].cpu().numpy()

    def links(self, windows: Scaled, known: Scaled | None) -> list[NDArray[Any]]:
        return [output.cpu().numpy() for output in self.outputs(windows, known)[1:]]

    @torch.inference_mode()
    def outputs(self, windows: Scaled, known: Scaled | None) -> tuple[torch.Tensor, ...]:
        """All of the network's, without a CUDA graph."""
        inputs = (torch.from_numpy(array).to(self.device) for array in (windows, known) if array is not None)
        return self._network(*inputs)
