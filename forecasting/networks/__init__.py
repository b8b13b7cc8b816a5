"""The torch modules.

Each takes scaled windows `[batch, window, series]` and returns a tuple: the forecast
`[batch, horizon, series]`, then any links that say how it related the series. Shapes in comments use
B for batch, N for series, W for window, H for horizon and C for channels.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from forecasting.arrays import Tensors
from forecasting.networks.cgmf import CGMF
from forecasting.networks.dsanet import DSANet
from forecasting.networks.frame import Frame
from forecasting.networks.linear import SharedLinear, VectorAutoregression
from forecasting.spec import Spec

BUILDERS: dict[str, Callable[[Spec], nn.Module]] = {
    "cgmf": partial(Frame, CGMF),
    "dsanet": partial(Frame, DSANet),
    "ridge": SharedLinear,
    "var": VectorAutoregression,
    "seasonal-naive": SharedLinear,
    "naive": SharedLinear,
}


def build_network(spec: Spec) -> nn.Module:
    return BUILDERS[spec.architecture](spec)


def weights_of(network: nn.Module) -> Tensors:
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Tensors) -> nn.Module:
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network
