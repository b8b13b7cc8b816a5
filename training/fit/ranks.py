"""One process, or several started by torchrun, behind the same few calls."""

import gc
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

import torch
from torch import distributed, nn

from forecasting.errors import InputError, TrainingError


@dataclass(frozen=True)
class Ranks:
    rank: int
    count: int
    device: torch.device

    def shared(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the ranks."""
        if self.count == 1:
            return network
        # The newer name for `broadcast_buffers` is not in every supported torch.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return nn.parallel.DistributedDataParallel(network, broadcast_buffers=False, gradient_as_bucket_view=True)

    def total(self, values: torch.Tensor) -> torch.Tensor:
        if self.count > 1:
            distributed.all_reduce(values := values.to(self.device))
        return values

    def mean(self, *numbers: float) -> list[float]:
        """The same for every rank. A rank that acted on its own clock would fall out of step with the others."""
        return (self.total(torch.tensor(numbers)) / self.count).tolist()

    def from_first(self, *numbers: int) -> list[int]:
        """The first rank's numbers, on every rank."""
        return self.total(torch.tensor(numbers) * (self.rank == 0)).tolist()

    def meet(self) -> None:
        """Wait for every rank; fails if one has died."""
        if self.count > 1:
            distributed.barrier()


@contextmanager
def joined(device: str) -> Iterator[Ranks]:
    count = int(os.environ.get("WORLD_SIZE", 1))
    if device == "cuda":
        _take_own_gpu()
    if count == 1:
        yield Ranks(0, 1, torch.device(device))
        return
    # Imported any later, as torch would, its default arguments would hold the group for good.
    import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        yield Ranks(distributed.get_rank(), count, torch.device(device))
    except RuntimeError as error:
        raise TrainingError(f"the ranks could not go on together: {error}") from error
    finally:
        # A leftover network would keep the group's threads alive, and one that runs during exit aborts the process.
        gc.collect()
        distributed.destroy_process_group()


def _take_own_gpu() -> None:
    rank, ranks = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if ranks > (gpus := torch.cuda.device_count()):
        if rank > 0:
            # The first rank says why and fails the run. If another failed first, torchrun would end it unheard.
            raise SystemExit(0)
        raise InputError(
            f"each rank needs a GPU of its own, but this machine has {gpus} for {ranks} ranks. "
            "Start fewer, or use `device=cpu`"
        )
    torch.cuda.set_device(rank)
