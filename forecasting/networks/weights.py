"""A network's weights as arrays. Their names are part of the store format, so the layers' names must stay."""

import torch
from torch import nn

from forecasting.arrays import Indices, Tensors

EMBEDDING = "preparation.embedding"


def weights_of(network: nn.Module) -> Tensors:
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Tensors) -> nn.Module:
    """Raises RuntimeError, as torch does, unless the weights are those of a network with the same parts and sizes."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network


def for_other_series(weights: Tensors, identities: Indices) -> Tensors:
    """A network's weights for series that had those columns. A new one starts as any that it has not met."""
    if (embedding := weights.get(EMBEDDING)) is None or len(embedding) == 1:
        return weights
    return weights | {EMBEDDING: embedding[[*identities, -1]]}
