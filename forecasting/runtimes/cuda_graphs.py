"""Replay a network as a CUDA graph. Its kernels are so small that launching them one by one is most of the time."""

import threading
from typing import NamedTuple

import torch
from torch import Tensor, nn

from forecasting.arrays import Scaled

# torch records one graph at a time in a process, and a server loads versions while others answer.
_RECORDING = threading.Lock()


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    forecast: Tensor


class CudaGraphs:
    """A graph has fixed shapes, so there is one for each power of two, and a batch takes the first that holds it."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._recordings: dict[int, Recording] = {}
        # The graphs share their working memory, so only one may run at a time.
        self._memory = torch.cuda.graph_pool_handle()
        self._running = threading.Lock()

    @torch.inference_mode()
    def forecast(self, arrays: list[Scaled]) -> Scaled:
        count = len(arrays[0])
        size = 1 << (count - 1).bit_length()
        with self._running:
            if size not in self._recordings:
                self._recordings[size] = self._record(size, arrays)
            graph, inputs, forecast = self._recordings[size]
            # The rest of the batch holds earlier windows, which cannot affect these.
            for place, array in zip(inputs, arrays, strict=True):
                place[:count].copy_(torch.from_numpy(array), non_blocking=True)
            graph.replay()
            return forecast[:count].cpu().numpy()

    def _record(self, size: int, arrays: list[Scaled]) -> Recording:
        inputs = [torch.zeros(size, *array.shape[1:], device="cuda") for array in arrays]
        graph = torch.cuda.CUDAGraph()
        with _RECORDING:
            # A first run sets up the libraries, which may not be done while recording.
            self._network(*inputs)
            with torch.cuda.graph(graph, self._memory, capture_error_mode="thread_local"):
                forecast = self._network(*inputs)[0].contiguous()
        return Recording(graph, inputs, forecast)
