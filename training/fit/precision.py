"""The arithmetic of fitting: bfloat16 where it is faster, and kernels that repeat exactly."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from forecasting.settings import NetworkSettings


def fitting_precision(settings: NetworkSettings, device: torch.device) -> torch.dtype:
    """On a CPU without the instructions it is emulated, slowly; on a GPU these networks are too small to gain."""
    faster = device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
    return torch.bfloat16 if settings.bfloat16 and faster else torch.float32


def running_in(precision: torch.dtype) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16)


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch and, on a GPU, avoid kernels that add in whatever order their threads finish. Both are then undone."""
    on_gpu = device.type == "cuda"
    enabled, warn_only = (
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
    )
    with torch.random.fork_rng([torch.cuda.current_device()] if on_gpu else []):
        torch.manual_seed(seed)
        if on_gpu:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            yield
        finally:
            if on_gpu:
                torch.use_deterministic_algorithms(enabled, warn_only=warn_only)
