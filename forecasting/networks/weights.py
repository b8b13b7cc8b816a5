"""A network's weights under the names that the store gives them, which stay when the code's own names change."""

import torch
from torch import nn

from forecasting.arrays import Tensors

# How a name starts in the code, and in the store.
STORED_AS = {
    "preparation.embedding": "embedding",
    "preparation.levels.": "levels.",
    "preparation.recent.": "recent.",
    "preparation.known.": "known.",
    "global_branch.": "core.branches.0.",
    "local_branch.": "core.branches.1.",
    "encoder.": "core.encoder.",
    "graphs.": "core.graphs.",
    "fusion.": "core.fusion.",
    "head.": "head.",
    "output.steps.": "output.",
    "output.cycle_gate.": "output_gate.",
    "output.context_response": "known.output_response",
    "output.ar": "ar",
    "output.network_share": "trust",
    "output.baselines": "fallback",
    "map": "map",
}


def weights_of(network: nn.Module) -> Tensors:
    state = network.state_dict()
    return {stored: state[name].cpu().numpy() for name, stored in _stored_names(network).items()}


def load_weights(network: nn.Module, weights: Tensors) -> nn.Module:
    """Raises RuntimeError, as torch does, unless the weights are those of a network with the same parts and sizes."""
    names = {stored: name for name, stored in _stored_names(network).items()}
    network.load_state_dict({names.get(stored, stored): torch.tensor(array) for stored, array in weights.items()})
    return network


def _stored_names(network: nn.Module) -> dict[str, str]:
    # The store numbers DSANet's branches, so a lone local branch is the first.
    table = STORED_AS if getattr(network, "global_branch", None) else STORED_AS | {"local_branch.": "core.branches.0."}
    return {
        name: next(stored + name.removeprefix(start) for start, stored in table.items() if name.startswith(start))
        for name in network.state_dict()
    }
