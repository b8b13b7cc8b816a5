"""The GPU runtime. Training also uses it, on either device, for a network that is not exported."""

import os
from typing import Any, Self

import torch
from numpy.typing import NDArray

from forecasting.arrays import Scaled, Tensors
from forecasting.networks import build_network
from forecasting.networks.weights import load_weights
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
        # cuDNN's default of 10-bit products would put a GPU's answers 1e-3 away from a CPU's.
        torch.backends.cudnn.allow_tf32 = False

    @classmethod
    def from_weights(cls, spec: Spec, weights: Tensors, device: str) -> Self:
        return cls(load_weights(build_network(spec), weights), device)

    def forecast(self, windows: Scaled, known: Scaled | None) -> Scaled:
        return self._run(windows, known)[0].cpu().numpy()

    def links(self, windows: Scaled, known: Scaled | None) -> list[NDArray[Any]]:
        return [output.cpu().numpy() for output in self._run(windows, known)[1:]]

    @torch.inference_mode()
    def _run(self, windows: Scaled, known: Scaled | None) -> tuple[torch.Tensor, ...]:
        inputs = (torch.from_numpy(array).to(self.device) for array in (windows, known) if array is not None)
        return self._network(*inputs)
