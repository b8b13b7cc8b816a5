"""CGMF's dynamic temporal graph, and the ODE on it (equation 1 of the paper)."""

import numpy as np
import torch
from torch import Tensor, nn

from forecasting.networks.preparation import IDENTITY_SIZE
from forecasting.networks.shapes import split_last
from forecasting.networks.solvers import solve_ode

KEY_SIZE = 16
ODE_STEPS = 2
# Keeps a node whose scores are all alike from following whichever happen to be on top.
OWN_WEIGHT = 0.02


class DynamicGraph(nn.Module):
    """Self-attention scores every pair of (patch, series) nodes for this window, and each node keeps its top k."""

    def __init__(self, channels: int, patches: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.from_embedding = nn.Linear(channels, 2 * KEY_SIZE, bias=False)
        self.from_identity = nn.Linear(IDENTITY_SIZE, patches * 2 * KEY_SIZE)

    def forward(self, embeddings: Tensor, identity: Tensor) -> Tensor:
        """`[B, nodes, nodes]`, where each series' nodes are consecutive. What a row lacks to 1 is the node's own."""
        keyed = self.from_embedding(embeddings) + split_last(self.from_identity(identity), -1, 2 * KEY_SIZE)
        queries, keys = keyed.flatten(1, 2).split([KEY_SIZE, KEY_SIZE], 2)
        attention = (queries @ keys.transpose(1, 2)).softmax(2)
        in_numpy = attention.is_cpu and not torch.onnx.is_in_onnx_export()
        choose = first_left_out_on_cpu if in_numpy else first_left_out
        # A neighbour weighs only its lead over the first one left out, so a tie can break either way.
        # Those left out come to 0 but keep their gradient, or a good neighbour could never be discovered.
        leads = attention - attention.detach().minimum(choose(attention.detach(), self.neighbours))
        return leads * (1 / (leads.sum(2, keepdim=True) + OWN_WEIGHT))


def first_left_out(attention: Tensor, kept: int) -> Tensor:
    """The weight after the top `kept` of each row, or 0 if there are no more."""
    return nn.functional.pad(attention, (0, kept + 1)).topk(kept + 1, sorted=False).values.amin(2, keepdim=True)


def first_left_out_on_cpu(attention: Tensor, kept: int) -> Tensor:
    """The same, from numpy, whose selection uses vector instructions where torch's does not."""
    if (place := attention.shape[2] - kept - 1) < 0:
        return torch.zeros_like(attention[..., :1])
    return torch.from_numpy(np.partition(attention.float().numpy(), place)[..., place, None]).to(attention.dtype)


def graph_ode(graph: Tensor, nodes: Tensor, steps: int = ODE_STEPS) -> Tensor:
    """Solve dh/dl = Āh from 0 to 1, where Ā is the graph with each row made up to 1 on the diagonal."""
    own = 1 - graph.sum(2, keepdim=True)
    return solve_ode(lambda state: own * state + (graph @ state).to(state.dtype), nodes, steps)
