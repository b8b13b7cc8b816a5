"""What surrounds either paper's network: centring before it, and the head and linear part after it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from forecasting.known import count_known
from forecasting.networks.cycles import TypicalCycle
from forecasting.networks.known_effects import KnownEffects
from forecasting.networks.levels import FamiliarLevels
from forecasting.networks.recent import RecentChanges
from forecasting.spec import Spec

EMBEDDING_SIZE = 16
# Added to a window's spread, in deviations of the series, so that a flat window's has a logarithm.
LEAST_SPREAD = 0.1
# A window that swings more than this is scaled down to it, and its forecast up again.
WIDEST_SPREAD = 1.5
# The layers would magnify a wilder spike, level or spread, and pass it on to other series.
FARTHEST_INPUT = 6.0


class Adjusted(NamedTuple):
    """The readings less known effects, as the sum of `centred` `[B, N, W]`, `level` and `shift` `[B, N, 1]`."""

    centred: Tensor
    level: Tensor
    shift: Tensor
    factors: Tensor | None
    """The known inputs of the coming steps."""
    coming: Tensor | None
    """Their effects."""


class Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.inner, self.outer, self.dropout = nn.Linear(width, width), nn.Linear(width, width), dropout

    def forward(self, rows: Tensor, series: int) -> Tensor:
        inner = self.inner(rows.relu()).relu()
        if self.training:
            # One mask for all series of a window: drawing one for each costs a tenth of a step.
            inner = inner.unflatten(0, (-1, series))
            inner = (inner * nn.functional.dropout(torch.ones_like(inner[:, :1]), self.dropout)).flatten(0, 1)
        return self.outer(inner)


class Head(nn.Module):
    """A dense layer over the network's features, then residual blocks."""

    def __init__(self, features: int, spec: Spec) -> None:
        super().__init__()
        width, dropout = spec.settings.width, spec.settings.dropout
        self.dense = nn.Linear(features, width)
        self.common = nn.Linear(spec.window, width, bias=False) if spec.settings.common_pattern else None
        self.blocks = nn.ModuleList(Block(width, dropout) for _ in range(spec.settings.depth))

    def forward(self, features: Tensor, shapes: Tensor) -> Tensor:
        hidden = self.dense(features)
        if self.common is not None:
            # A mean over the series, as a product, which ONNX Runtime runs several times faster.
            series = shapes.shape[1]
            hidden = hidden + self.common(shapes.new_full((1, series), 1 / series) @ shapes)
        # As one tall matrix, ONNX Runtime fuses each product with its bias and activation.
        rows = hidden.flatten(0, 1)
        for block in self.blocks:
            rows = rows + block(rows, hidden.shape[1])
        return rows.view_as(hidden)


class Frame(nn.Module):
    def __init__(self, core: Callable[[Spec, int], Any], spec: Spec) -> None:
        super().__init__()
        settings, window, horizon, series = spec.settings, spec.window, spec.horizon, len(spec.series)
        self.window = window
        self.low_precision = False
        self.embedding = nn.Parameter(0.1 * torch.randn(series, EMBEDDING_SIZE)) if settings.series_embedding else None
        self.levels = FamiliarLevels(window, spec.season, series)
        self.recent = RecentChanges(window, series) if settings.recent_changes else None
        self.cycle = TypicalCycle(window, horizon, settings.cycle) if settings.cycle else None
        self.known = KnownEffects(features, series, settings.width) if (features := count_known(spec)) else None
        details = 2 + EMBEDDING_SIZE * settings.series_embedding + (self.recent.size if self.recent else 0)
        self.core = core(spec, details)
        self.head = Head(self.core.size + settings.cycle, spec)
        self.output = _silent_layer(settings.width, horizon)
        self.output_gate = _silent_layer(settings.width, horizon) if self.cycle else None
        self.ar = nn.Parameter(torch.zeros(window + 1, horizon), requires_grad=settings.ar)
        # The forecast is `trust` times the network's plus the linear `fallback`; both are set after fitting.
        self.trust = nn.Buffer(torch.ones(horizon))
        self.fallback = nn.Buffer(torch.zeros(window + 1, horizon))

    def forward(self, window: Tensor, known: Tensor | None = None) -> tuple[Tensor, ...]:
        centred, level, shift, factors, coming = self._adjusted(window, known)
        spread = centred.abs().mean(2, keepdim=True) + LEAST_SPREAD
        unit = (spread * (1 / WIDEST_SPREAD)).clamp(min=1)
        shapes = (centred * (1 / unit)).clamp(-FARTHEST_INPUT, FARTHEST_INPUT)
        traits = torch.cat([level, spread.log()], 2).clamp(-FARTHEST_INPUT, FARTHEST_INPUT)
        typical, continued = self.cycle(shapes) if self.cycle else (None, None)

        with torch.autocast(window.device.type, torch.bfloat16, enabled=self.low_precision):
            hidden, links = self._hidden(shapes.bfloat16() if self.low_precision else shapes, traits, typical)
            change = self.output(hidden).to(shapes.dtype)
            if self.known is not None and factors is not None:
                change = change + self.known.in_context(hidden, factors)
            gate = None if self.output_gate is None else self.output_gate(hidden)

        # Each step's weights sum to 1, so a series that moves to a new level takes its forecast along.
        ar = torch.cat([self.ar[:-1] - self.ar[:-1].mean(0) + 1 / self.window, self.ar[-1:]])
        change = change * unit
        if gate is not None and continued is not None:
            change = change + gate * (continued * unit - centred @ ar[:-1] - ar[-1])
        forecast = change * self.trust + _linear(ar * self.trust + self.fallback, centred, level, shift)
        return (forecast if coming is None else forecast + coming).transpose(1, 2), *links

    def linear_forecast(self, weights: Tensor, window: Tensor, known: Tensor | None = None) -> Tensor:
        """What `forward` would give with no trust in the network and `weights` as its fallback."""
        centred, level, shift, _, coming = self._adjusted(window, known)
        return (_linear(weights, centred, level, shift) + (0 if coming is None else coming)).transpose(1, 2)

    def _adjusted(self, window: Tensor, known: Tensor | None) -> Adjusted:
        # Flattening keeps ONNX Runtime from moving the transposition past the means, which it would then do slowly.
        readings = window.transpose(1, 2).flatten(0, 1).unflatten(0, (-1, window.shape[2]))
        shift = self.levels(readings)
        factors = coming = None
        if self.known is not None:
            factors, effects = self.known(known)
            readings = readings - effects[..., : self.window]
            factors, coming = factors[..., self.window :], effects[..., self.window :]
        mean = readings.mean(2, keepdim=True)
        return Adjusted(readings - mean, mean - shift, shift, factors, coming)

    def _hidden(self, shapes: Tensor, traits: Tensor, typical: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        details = [traits]
        if self.embedding is not None:
            details.append(self.embedding.expand(shapes.shape[0], -1, -1))
        if self.recent is not None:
            details.append(self.recent(shapes))
        features, links = self.core(shapes, torch.cat([part.to(shapes.dtype) for part in details], 2))
        if typical is not None:
            features = torch.cat([features, typical.to(features.dtype)], 2)
        return self.head(features, shapes), links


def _linear(weights: Tensor, centred: Tensor, level: Tensor, shift: Tensor) -> Tensor:
    """The whole shift comes back, and more where weights that sum to over 1 stand for growth."""
    sums = weights[:-1].sum(0)
    return centred @ weights[:-1] + weights[-1] + torch.cat([level, shift], 2) @ torch.stack([sums, sums.clamp(min=1)])


def _silent_layer(inputs: int, outputs: int) -> nn.Linear:
    """Starts at zero, so that an untrained network forecasts the window's mean."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
