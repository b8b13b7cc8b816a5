"""CGMF: Wang, Zhou, Trajcevski, Zhang and Zhong, "Learning Dynamic Temporal Relations with Continuous Graph
for Multivariate Time Series Forecasting", 2023. The MLP that ends it is in `frame.py`.
"""

import torch
from torch import Tensor, nn

from forecasting.networks.graph import DynamicGraph, graph_ode
from forecasting.networks.patches import PatchConvolution
from forecasting.networks.solvers import solve_cde, spline_slopes
from forecasting.spec import Spec


class Encoder(nn.Module):
    """Embeddings `[B, N, patches, C]` at each time scale, finest first."""

    def __init__(self, window: int, scales: list[int], channels: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(PatchConvolution(window, patches, channels) for patches in scales)

    def forward(self, shapes: Tensor) -> list[Tensor]:
        return [convolution(shapes) for convolution in self.convolutions]


class CrossScaleFusion(nn.Module):
    """Equation 2: a CDE whose control path is a natural cubic spline through a backward GRU's states."""

    def __init__(self, scales: list[int], channels: int) -> None:
        super().__init__()
        self.gru = nn.GRUCell(channels, channels)
        self.slopes = nn.Buffer(spline_slopes(scales[0]), persistent=False)
        self.field = nn.Linear((1 + len(scales)) * channels, channels)

    def forward(self, embeddings: list[Tensor]) -> Tensor:
        """`[rows, patches, C]` at each scale to the evolved states, `[rows, finest patches * C]`."""
        scales = [scale.unbind(1) for scale in embeddings]
        knots = len(scales[0])
        path: list[Tensor] = []
        for patch in reversed(scales[0]):
            path.insert(0, self.gru(patch, path[0] if path else None))
        slopes = (self.slopes @ torch.stack(path).flatten(1)).view(knots, -1, self.gru.hidden_size)

        def product(knot: int, state: Tensor, slope: Tensor) -> Tensor:
            present = [scale[knot * len(scale) // knots] for scale in scales]
            # The field is diagonal: each channel of the state follows one channel of the path.
            return self.field(torch.cat([state, *present], 1)).tanh() * slope

        return torch.cat(solve_cde(product, list(slopes.unbind()), path[0]), 1)


class CGMF(nn.Module):
    def __init__(self, spec: Spec, details: int) -> None:
        super().__init__()
        settings, series = spec.settings, len(spec.series)
        scales, channels = [settings.patches // coarser for coarser in (1, 2, 4)], settings.channels
        self.encoder = Encoder(spec.window, scales, channels)
        # A lone series has one node at the coarsest scale, and so no graph there.
        self.graphs = nn.ModuleList(
            DynamicGraph(channels, patches * series, settings.neighbours)
            for patches in scales
            if settings.graph_ode and patches * series > 1
        )
        self.fusion = CrossScaleFusion(scales, channels) if settings.cde_fusion else None
        blocks = sum(scales) + sum(scales[: len(self.graphs)]) + scales[0] * settings.cde_fusion
        self.size = blocks * channels + details

    def forward(self, shapes: Tensor, details: Tensor) -> tuple[Tensor, list[Tensor]]:
        """`[B, N, W]` and `[B, N, details]` to `[B, N, size]`, with each scale's neighbours and their weights."""
        embeddings = self.encoder(shapes)
        features, links = [details, *(scale.flatten(2) for scale in embeddings)], []
        for place, build_graph in enumerate(self.graphs):
            nodes = embeddings[place].flatten(1, 2).float()
            graph = build_graph(nodes)
            embeddings[place] = graph_ode(graph, nodes).view_as(embeddings[place])
            # Both are given to the head: the series as it is, and what its neighbours changed.
            features.append(embeddings[place].flatten(2) * (1 / torch.e))
            links += graph
        if self.fusion is not None:
            evolved = self.fusion([scale.flatten(0, 1).float() for scale in embeddings])
            features.append(evolved.unflatten(0, (-1, shapes.shape[1])))
        return torch.cat([feature.to(details.dtype) for feature in features], 2), links
