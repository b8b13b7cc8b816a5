"""What comes before either paper's layers: known effects are taken out, and each window gets its own scale."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from forecasting.models.known import count_attributes, count_known
from forecasting.networks.known_effects import Effects, KnownEffects
from forecasting.networks.summaries import outline, recent_changes
from forecasting.settings import NetworkSettings
from forecasting.spec import Spec

IDENTITY_SIZE = 32
# Added to a window's spread, in deviations of the series, so that a flat window has one.
LEAST_SPREAD = 0.1
# In spreads. The layers would magnify a wilder spike, and pass it on to other series.
FARTHEST_INPUT = 8.0
FARTHEST_LEVEL = 3.0


class Prepared(NamedTuple):
    """A window less its known effects is `centred + level`."""

    centred: Tensor
    """`[B, N, W]`."""
    level: Tensor
    """`[B, N, 1]`, as is `spread`."""
    spread: Tensor
    normalised: Tensor
    """`centred / spread`, clamped."""
    outline: Tensor
    """`[B, N, spans]`: all of it, with older rows averaged."""
    changes: Tensor
    """`[B, N, changes]`: its newest changes, which pooling would blur."""
    identity: Tensor
    """`[B, N, IDENTITY_SIZE]`: which series it is, its attributes, its history, floor and level."""
    effects: Effects | None


class Preparation(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        settings, self.window = spec.settings_as(NetworkSettings), spec.window
        # The last row stands for any series that training did not meet.
        rows = len(spec.series) + 1 if settings.series_embedding else 1
        self.embedding = nn.Parameter(0.3 * torch.randn(rows, IDENTITY_SIZE))
        # A series that never moved in training has taught nothing of how it will once it wakes.
        met = torch.tensor([*spec.scaling.deviation, 0]) > 0
        self.met = nn.Buffer(met[:, None], persistent=False)
        self.rows = nn.Buffer(torch.where(met, torch.arange(len(met)), len(met)).clamp(max=rows - 1), persistent=False)
        self.attributes = nn.Linear(count_attributes(spec), IDENTITY_SIZE, bias=False) if spec.static else None
        self.history = nn.Parameter(0.3 * torch.randn(IDENTITY_SIZE))
        self.floor = nn.Parameter(0.1 * torch.randn(IDENTITY_SIZE))
        self.from_level = nn.Linear(2, IDENTITY_SIZE, bias=False) if settings.level else None
        # Newer rows count more in the spread, so that it follows a series that has grown rougher.
        ramp = torch.arange(1.0, spec.window + 1)[:, None]
        self.recency = nn.Buffer(ramp / ramp.sum(), persistent=False)
        self.outline = nn.Buffer(outline(spec.window, settings.spans), persistent=False)
        self.changes = nn.Buffer(recent_changes(spec.window), persistent=False)
        self.known = KnownEffects(spec, IDENTITY_SIZE) if count_known(spec) or spec.inputs else None

    def forward(self, feeds: dict[str, Tensor]) -> Prepared:
        window = feeds["window"]
        # Fitting may run the layers in bfloat16, which is too coarse for the readings themselves.
        with torch.autocast(window.device.type, enabled=False):
            identity = self.embedding[self.rows[feeds["series"]]]
            if self.attributes is not None:
                identity = identity + self.attributes(feeds["static"])
            # Reshaping keeps ONNX Runtime from moving the transposition past the means, which it would do slowly.
            readings = window.transpose(1, 2).reshape(-1, self.window).view(-1, window.shape[2], self.window)
            met, effects = self.met[feeds["series"]], None
            if self.known is not None:
                effects = self.known(feeds, readings, identity, met)
                readings = readings - effects.sizes[..., : self.window]
            level = readings.mean(2, keepdim=True)
            centred = readings - level
            spread = centred.abs() @ self.recency + LEAST_SPREAD
            normalised = (centred * (1 / spread)).clamp(-FARTHEST_INPUT, FARTHEST_INPUT)
            floor = normalised.detach().amin(2, keepdim=True)
            identity = identity + feeds["history"][..., None] * self.history + floor * self.floor
            if self.from_level is not None:
                # A new series has no usual level or spread to compare with.
                level_and_spread = torch.cat([level, spread.log()], 2).clamp(-FARTHEST_LEVEL, FARTHEST_LEVEL)
                identity = identity + self.from_level(level_and_spread * met)
            summaries = normalised @ self.outline, normalised @ self.changes
            return Prepared(centred, level, spread, normalised, *summaries, identity, effects)
