"""Replay a network as a CUDA graph. Its kernels are so small that launching them one by one is most of the time."""

import threading
import weakref
from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from forecasting.runtimes import Feeds
from forecasting.runtimes.tensors import on_device

# A server loads and drops versions while others answer, but torch's graphs share state that it does not guard.
GPU_TURN = threading.Lock()
# These feeds are the same for all the windows of a batch.
UNBATCHED = ("series", "quantile_steps")


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: dict[str, Tensor]
    outputs: list[Tensor]


# A model can be dropped by any thread at any moment, even within a recording. Its graphs wait here for a turn.
_dropped: list[dict[Hashable, Recording]] = []


class CudaGraphs:
    """For one number of series. A graph has fixed shapes, so a batch is made up to the next power of two."""

    def __init__(self, network: nn.Module, defaults: dict[str, Tensor]) -> None:
        self._network, self._defaults = network, defaults
        self._recordings: dict[Hashable, Recording] = {}
        self._memory = torch.cuda.graph_pool_handle()
        weakref.finalize(self, _dropped.append, self._recordings)

    def run(self, feeds: Feeds, outputs: int) -> list[NDArray[Any]]:
        count = len(feeds["window"])
        size = 1 << (count - 1).bit_length()
        key = size, outputs, frozenset(feeds)
        with GPU_TURN:
            while _dropped:
                _dropped.pop().clear()
            if key not in self._recordings:
                self._recordings[key] = self._record(feeds, size, outputs)
            graph, inputs, results = self._recordings[key]
            # The rest of the batch holds earlier windows, which cannot affect these.
            for name, values in feeds.items():
                place = inputs[name] if name in UNBATCHED else inputs[name][:count]
                place.copy_(torch.from_numpy(values), non_blocking=True)
            graph.replay()
            return [result[:count].cpu().numpy() for result in results]

    def _record(self, feeds: Feeds, size: int, outputs: int) -> Recording:
        inputs = self._defaults | {
            name: values.clone() if name in UNBATCHED else values.new_zeros(size, *values.shape[1:])
            for name, values in on_device(feeds, "cuda").items()
        }
        graph = torch.cuda.CUDAGraph()
        # A first run sets up the libraries, which may not be done while recording.
        self._network(inputs)
        try:
            with torch.cuda.graph(graph, self._memory, capture_error_mode="thread_local"):
                results = [result.contiguous() for result in self._network(inputs)[:outputs]]
        finally:
            # cuBLAS would lend this model's scratch memory to the next model's graphs, which may outlive it.
            torch._C._cuda_clearCublasWorkspaces()
        return Recording(graph, inputs, results)
