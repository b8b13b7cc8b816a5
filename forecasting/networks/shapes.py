"""Reshaping that an export keeps cheap."""

from torch import Tensor


def split_last(values: Tensor, *sizes: int) -> Tensor:
    """`[B, N, ...]` to `[B, N, *sizes]`. Unlike `unflatten`, this becomes a single operation in ONNX Runtime."""
    return values.reshape(values.shape[0], values.shape[1], *sizes)
