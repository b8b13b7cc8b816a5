"""CGMF: Wang, Zhou, Trajcevski, Zhang and Zhong, "Learning Dynamic Temporal Relations with Continuous Graph
for Multivariate Time Series Forecasting", 2023.
"""

import torch
from torch import Tensor, nn

from forecasting.networks.graph import DynamicGraph, graph_ode
from forecasting.networks.head import Head
from forecasting.networks.network import Network
from forecasting.networks.output import Output
from forecasting.networks.patches import PatchConvolution
from forecasting.networks.preparation import Preparation
from forecasting.networks.solvers import solve_cde, spline_slopes
from forecasting.settings import CGMFSettings
from forecasting.spec import Spec


class CGMF(Network):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        settings, series = spec.settings_as(CGMFSettings), len(spec.series)
        scales, channels = [settings.patches // coarser for coarser in (1, 2, 4)], settings.channels
        self.preparation = Preparation(spec)
        self.encoder = Encoder(spec.window, scales, channels)
        # A lone series has one node at the coarsest scale, and so no graph there.
        self.graphs = nn.ModuleList(
            DynamicGraph(channels, patches * series, settings.neighbours)
            for patches in scales
            if settings.graph_ode and patches * series > 1
        )
        self.fusion = CrossScaleFusion(scales, channels) if settings.cde_fusion else None
        patches_read = sum(scales) + sum(scales[: len(self.graphs)]) + scales[0] * settings.cde_fusion
        self.head = Head(patches_read * channels + self.preparation.details, spec)
        self.output = Output(spec)

    def forward(self, window: Tensor, known: Tensor | None = None) -> tuple[Tensor, ...]:
        """The forecast, then each scale's neighbours and their weights."""
        inputs = self.preparation(window, known)

        # 1. The encoder embeds each series at several time scales.
        embeddings = self.encoder(inputs.normalised)
        features, links = [inputs.details, *(embedding.flatten(2) for embedding in embeddings)], []

        for scale, dynamic_graph in enumerate(self.graphs):
            # 2. The dynamic temporal graph has a node for each patch of each series.
            nodes = embeddings[scale].flatten(1, 2).float()
            graph = dynamic_graph(nodes)
            links += graph
            # 3. The graph ODE (equation 1). It grows a state by about e, which is taken off again for the MLP.
            embeddings[scale] = graph_ode(graph, nodes).view_as(embeddings[scale])
            features.append(embeddings[scale].flatten(2) * (1 / torch.e))

        # 4. Cross-scale fusion (equation 2).
        if self.fusion is not None:
            evolved = self.fusion([embedding.flatten(0, 1).float() for embedding in embeddings])
            features.append(evolved.unflatten(0, (-1, window.shape[2])))

        # 5. The MLP over the embeddings and the evolved states.
        hidden = self.head(features, inputs)
        return self.output(hidden, inputs), *links


class Encoder(nn.Module):
    """Embeddings `[B, N, patches, C]` at each time scale, finest first."""

    def __init__(self, window: int, scales: list[int], channels: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(PatchConvolution(window, patches, channels) for patches in scales)

    def forward(self, normalised: Tensor) -> list[Tensor]:
        return [convolution(normalised) for convolution in self.convolutions]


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
