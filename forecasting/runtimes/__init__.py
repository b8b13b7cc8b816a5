"""Run a network on scaled windows: ONNX Runtime on a CPU, torch on a GPU."""

import ctypes
import os
import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, Protocol

from numpy.typing import NDArray

from forecasting.arrays import Tensors
from forecasting.errors import InputError

if TYPE_CHECKING:
    from forecasting.spec import Spec

# Read when torch is imported. Without it, torch compiles some GPU kernels as it runs, which needs a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")

Device = Literal["cpu", "cuda"]
Feeds = dict[str, NDArray[Any]]


class Runtime(Protocol):
    name: str
    device: str

    def run(self, feeds: Feeds, outputs: int | None = None) -> list[NDArray[Any]]:
        """The first so many outputs, or all. The very first is the forecast, `[batch, steps, series]`."""


def choose_device(wanted: str) -> Device:
    if wanted not in ("auto", "cpu", "cuda"):
        raise InputError(f"`device` must be auto, cpu or cuda; found {wanted!r}")
    if wanted == "cpu":
        return "cpu"
    if not _driver_sees_a_gpu():
        fault = "no GPU was found"
    else:
        fault = _torch_module().cuda_fault() if find_spec("torch") else "torch is not installed"
    if fault and wanted == "cuda":
        raise InputError(f"`device=cuda` needs a CUDA GPU and a CUDA build of torch, but {fault}. Use `device=cpu`")
    return "cpu" if fault else "cuda"


def open_runtime(spec: Spec, onnx: bytes, weights: Tensors, device: Device, threads: int) -> Runtime:
    if device == "cuda":
        return _torch_module().TorchRuntime.from_weights(spec, weights, device)
    from forecasting.runtimes.onnx_runtime import OnnxRuntime

    return OnnxRuntime(onnx, threads)


def _torch_module() -> Any:
    from forecasting.runtimes import torch_runtime

    return torch_runtime


def _driver_sees_a_gpu() -> bool:
    """Ask the driver, because importing torch to ask would cost a CPU server seconds and 200 MB."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0
