"""CGMF's dynamic temporal graph, and the ODE on it (equation 1 of the paper)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from forecasting.networks.solvers import solve_ode

KEY_SIZE = 8
ROWS_PER_BLOCK = 288
ODE_STEPS = 2


class Graph(NamedTuple):
    """The sparse rows of A + I, each summing to 1. The weight that is left over is the node's own."""

    neighbours: Tensor
    """`[B, nodes, k]`."""
    weights: Tensor


class DynamicGraph(nn.Module):
    """Self-attention scores every pair of nodes for this window, and each node keeps its top k."""

    def __init__(self, channels: int, nodes: int, neighbours: int) -> None:
        super().__init__()
        self.kept = min(neighbours, nodes - 1)
        self.project = nn.Linear(channels, 2 * KEY_SIZE)
        self.identity = nn.Parameter(0.3 * torch.randn(nodes, 2 * KEY_SIZE))

    def forward(self, nodes: Tensor) -> Graph:
        queries, keys = (self.project(nodes) + self.identity).chunk(2, 2)
        with torch.no_grad(), torch.autocast(nodes.device.type, enabled=False):
            columns = keys.transpose(1, 2)
            choose = rough_top if self.training and nodes.is_cpu else exact_top
            best = torch.cat([choose(rows @ columns, self.kept + 1) for rows in queries.split(ROWS_PER_BLOCK, 1)], 1)
        # Scored again, so that gradients pass through k + 1 pairs for each node and not through all.
        scores = (queries[:, :, None] * rows_of(keys, best)).sum(3)
        # A neighbour weighs only its lead over the first one left out, so a tie can break either way.
        leads = (scores[..., :-1] - scores[..., -1:]).relu()
        return Graph(best[..., :-1], leads / (1 + leads.sum(2, keepdim=True)))


def exact_top(scores: Tensor, count: int) -> Tensor:
    return scores.topk(count).indices


def rough_top(scores: Tensor, count: int) -> Tensor:
    """Takes about a quarter off a step on a CPU, and is wrong only between near-ties, which training can bear.

    Each score carries its column in its last bits, so that a plain maximum also says where it was.
    """
    mask = 2 ** scores.shape[2].bit_length() - 1
    scores.view(torch.int32).bitwise_and_(~mask).bitwise_or_(torch.arange(scores.shape[2], dtype=torch.int32))
    found = []
    for _ in range(count):
        found.append((scores.amax(2, keepdim=True).view(torch.int32) & mask).long().clamp_(max=scores.shape[2] - 1))
        scores.scatter_(2, found[-1], -torch.inf)
    return torch.cat(found, 2)


def graph_ode(graph: Graph, nodes: Tensor, steps: int = ODE_STEPS) -> Tensor:
    """Solve dh/dl = Āh from 0 to 1."""
    weights = graph.weights[..., None]
    own = 1 - weights.sum(2)
    return solve_ode(lambda state: own * state + (weights * rows_of(state, graph.neighbours)).sum(2), nodes, steps)


def rows_of(table: Tensor, rows: Tensor) -> Tensor:
    """`[B, nodes, C]` and `[B, nodes, k]` to `[B, nodes, k, C]`."""
    starts = torch.arange(table.shape[0], device=table.device)[:, None, None] * table.shape[1]
    picked = table.flatten(0, 1).index_select(0, (rows + starts).flatten())
    return picked.view(-1, *rows.shape[1:], table.shape[2])
