"""What comes before either paper's layers: each window is centred and normalised, and its details are gathered."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from forecasting.models.known import count_known
from forecasting.networks.cycles import TypicalCycle
from forecasting.networks.known_effects import KnownEffects
from forecasting.networks.levels import FamiliarLevels
from forecasting.networks.recent import RecentChanges
from forecasting.settings import NetworkSettings
from forecasting.spec import Spec

EMBEDDING_SIZE = 16
# Added to a window's spread, in deviations of the series, so that a flat window's has a logarithm.
LEAST_SPREAD = 0.1
# A window that swings more than this is scaled down to it, and its forecast up again.
WIDEST_SPREAD = 1.5
# The layers would magnify a wilder spike, level or spread, and pass it on to other series.
FARTHEST_INPUT = 6.0


class Decomposed(NamedTuple):
    """The readings less known effects, as the sum of `centred` `[B, N, W]`, `level` and `shift` `[B, N, 1]`."""

    centred: Tensor
    level: Tensor
    shift: Tensor | None
    coming_factors: Tensor | None
    """The known inputs of the coming steps."""
    coming_effects: Tensor | None


class Prepared(NamedTuple):
    normalised: Tensor
    """`[B, N, W]`: the centred window, divided by `unit` and clamped."""
    details: Tensor
    """`[B, N, details]`: each series' level and spread, its embedding, and recent changes."""
    typical_cycle: Tensor | None
    continued_cycle: Tensor | None
    unit: Tensor
    parts: Decomposed


class Preparation(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        settings, series = spec.settings_as(NetworkSettings), len(spec.series)
        self.window = spec.window
        self.embedding = nn.Parameter(0.1 * torch.randn(series, EMBEDDING_SIZE)) if settings.series_embedding else None
        self.levels, self.screened = FamiliarLevels(spec), spec.habits is not None
        self.recent = RecentChanges(spec.window, series) if settings.recent_changes else None
        self.cycle = TypicalCycle(spec.window, spec.horizon, settings.cycle) if settings.cycle else None
        self.known = KnownEffects(features, series) if (features := count_known(spec)) else None
        self.details = 2 + EMBEDDING_SIZE * settings.series_embedding + (self.recent.size if self.recent else 0)

    def forward(self, window: Tensor, known: Tensor | None) -> Prepared:
        # Fitting may run the layers in bfloat16, which is too coarse for the readings themselves.
        with torch.autocast(window.device.type, enabled=False):
            parts = self.decompose(window, known)
            spread = parts.centred.abs().mean(2, keepdim=True) + LEAST_SPREAD
            unit = (spread * (1 / WIDEST_SPREAD)).clamp(min=1)
            normalised = (parts.centred * (1 / unit)).clamp(-FARTHEST_INPUT, FARTHEST_INPUT)
            level_and_spread = torch.cat([parts.level, spread.log()], 2).clamp(-FARTHEST_INPUT, FARTHEST_INPUT)
            typical, continued = self.cycle(normalised) if self.cycle else (None, None)
        if torch.is_autocast_enabled(window.device.type):
            normalised = normalised.bfloat16()

        details = [level_and_spread]
        if self.embedding is not None:
            details.append(self.embedding.expand(window.shape[0], -1, -1))
        if self.recent is not None:
            details.append(self.recent(normalised))
        joined = torch.cat([detail.to(normalised.dtype) for detail in details], 2)
        return Prepared(normalised, joined, typical, continued, unit, parts)

    def decompose(self, window: Tensor, known: Tensor | None = None) -> Decomposed:
        # Flattening keeps ONNX Runtime from moving the transposition past the means, which it would then do slowly.
        readings = window.transpose(1, 2).flatten(0, 1).unflatten(0, (-1, window.shape[2]))
        shift = None if self.screened else self.levels(readings)
        coming_factors = coming_effects = None
        if self.known is not None:
            factors, effects = self.known(known)
            readings = readings - effects[..., : self.window]
            coming_factors, coming_effects = factors[..., self.window :], effects[..., self.window :]
        mean = readings.mean(2, keepdim=True)
        return Decomposed(
            readings - mean, mean if shift is None else mean - shift, shift, coming_factors, coming_effects
        )
