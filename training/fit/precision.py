"""Whether a network's layers are fitted in bfloat16."""

import torch

from forecasting.settings import NetworkSettings


def fitting_precision(settings: NetworkSettings, device: torch.device) -> torch.dtype:
    """On a CPU without the instructions it is emulated, slowly; on a GPU these networks are too small to gain."""
    faster = device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
    return torch.bfloat16 if settings.bfloat16 and faster else torch.float32


def running_in(precision: torch.dtype) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16)
