"""CGMF: Wang, Zhou, Trajcevski, Zhang and Zhong, "Learning Dynamic Temporal Relations with Continuous Graph
for Multivariate Time Series Forecasting", 2023.
"""

import torch
from torch import Tensor, nn

from forecasting.networks.graph import ODE_STEPS, DynamicGraph, graph_ode
from forecasting.networks.head import Head
from forecasting.networks.network import Network
from forecasting.networks.patches import PatchConvolution
from forecasting.networks.preparation import IDENTITY_SIZE, Prepared
from forecasting.networks.shapes import split_last
from forecasting.networks.solvers import solve_cde, spline_slopes
from forecasting.settings import CGMFSettings
from forecasting.spec import Spec

FINEST_LENGTH = 12
# By this factor, the ODE grows a node that has no neighbours.
GROWTH = (1 + 1 / ODE_STEPS) ** ODE_STEPS


class CGMF(Network):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        settings = spec.settings_as(CGMFSettings)
        self.encoder = Encoder(
            spec.window, self.preparation.outline.shape[1] + self.preparation.changes.shape[1], settings
        )
        scales, channels = self.encoder.patches, settings.channels
        self.graphs = nn.ModuleList(
            DynamicGraph(channels, patches, settings.neighbours) for patches in scales if settings.graph_ode
        )
        self.fusion = CrossScaleFusion(scales, channels) if settings.cde_fusion else None
        patches_read = sum(scales) * (1 + settings.graph_ode) + settings.cde_fusion
        self.head = Head(patches_read * channels + self.preparation.changes.shape[1] + IDENTITY_SIZE, settings)

    def encode(self, prepared: Prepared, across: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        # 1. The encoder embeds each series at several time scales.
        embeddings = self.encoder(prepared)
        features, graphs = [split_last(embedding, -1) for embedding in embeddings], []

        for scale, dynamic_graph in enumerate(self.graphs):
            # 2. The dynamic temporal graph has a node for each patch of each series.
            graphs.append(dynamic_graph(embeddings[scale], prepared.identity))
            # 3. The graph ODE (equation 1). The MLP reads what the neighbours have changed.
            nodes = embeddings[scale].flatten(1, 2).float()
            taken = (graph_ode(graphs[-1], nodes) * (1 / GROWTH) - nodes) * across
            embeddings[scale] = (nodes + taken).view_as(embeddings[scale])
            features.append(taken.view_as(features[scale]))

        # 4. Cross-scale fusion (equation 2).
        if self.fusion is not None:
            features.append(self.fusion([embedding.float() for embedding in embeddings]))

        # 5. The head is the MLP over the embeddings and the evolved states.
        return [*features, prepared.changes, prepared.identity], [graph[:, None] for graph in graphs]


class Encoder(nn.Module):
    """Embeddings `[B, N, patches, C]` at three time scales. The finer two read changes, which neighbours pass on."""

    def __init__(self, window: int, summaries: int, settings: CGMFSettings) -> None:
        super().__init__()
        self.patches = [settings.patches, 1, 1] if settings.coarse_scales else [settings.patches]
        length = min(FINEST_LENGTH, max(window // (2 * settings.patches), 1))
        self.changes_read = 2 * length * settings.patches
        self.shortfall = max(self.changes_read + 1 - window, 0)
        self.finest = PatchConvolution(length, settings.patches, settings.channels)
        self.middle = PatchConvolution(self.changes_read, 1, settings.channels) if settings.coarse_scales else None
        self.coarsest = nn.Linear(summaries, settings.channels) if settings.coarse_scales else None

    def forward(self, prepared: Prepared) -> list[Tensor]:
        newest = prepared.normalised[..., -self.changes_read - 1 :]
        changes = 2 * (newest[..., 1:] - newest[..., :-1])
        if self.shortfall:
            changes = nn.functional.pad(changes, (self.shortfall, 0))
        embeddings = [self.finest(changes)]
        if self.middle is not None and self.coarsest is not None:
            whole = torch.cat([prepared.outline, prepared.changes], 2)
            embeddings += [self.middle(changes), self.coarsest(whole)[:, :, None]]
        return [embedding.tanh() for embedding in embeddings]


class CrossScaleFusion(nn.Module):
    """Equation 2: a CDE whose control path is a natural cubic spline through a backward GRU's states.

    Its knots are the patches of all scales in order of time, which is from the coarsest to the newest fine one.
    """

    def __init__(self, scales: list[int], channels: int) -> None:
        super().__init__()
        self.knots, self.scales, self.channels = sum(scales), scales, channels
        self.gru = nn.GRUCell(channels, channels)
        self.slopes = nn.Buffer(spline_slopes(self.knots), persistent=False)
        self.field = nn.Linear((1 + len(scales)) * channels, channels)

    def forward(self, embeddings: list[Tensor]) -> Tensor:
        """`[B, N, patches, C]` at each scale to the evolved state, `[B, N, C]`."""
        scales = [
            [embedding[:, :, patch].reshape(-1, self.channels) for patch in range(patches)]
            for embedding, patches in zip(embeddings, self.scales, strict=True)
        ]
        knots = [patch for scale in reversed(scales) for patch in scale]
        path: list[Tensor] = []
        for patch in reversed(knots):
            path.insert(0, self.gru(patch, path[0] if path else torch.zeros_like(patch)).float())
        slopes = (self.slopes @ torch.stack(path).flatten(1)).view(self.knots, -1, self.channels)

        def product(knot: int, state: Tensor, slope: Tensor) -> Tensor:
            # A step reads the patch that it leads to, so the last reads the newest. The field is diagonal.
            present = [knots[knot + 1], *(scale[0] for scale in scales[1:])]
            return self.field(torch.cat([state, *present], 1)).tanh().float() * slope

        evolved = solve_cde(product, [slopes[knot] for knot in range(self.knots)], path[0])[-1]
        return evolved.view(embeddings[0].shape[0], -1, self.channels)
