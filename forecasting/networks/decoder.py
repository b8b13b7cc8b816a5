"""From the head to each coming step: its mean, and its quantiles."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from forecasting.models.calendar import count_calendar
from forecasting.models.quantiles import NETWORK_LEVELS, NORMAL_PLACES
from forecasting.networks.known_effects import FACTORS, silent_layer
from forecasting.networks.preparation import Prepared
from forecasting.networks.shapes import split_last
from forecasting.networks.summaries import simple_forecasts
from forecasting.settings import NetworkSettings
from forecasting.spec import Spec

WIDTH = 16
GAPS = len(NETWORK_LEVELS) - 1
# The logarithm of the widest gap between two quantiles, in spreads.
WIDEST_GAP = 4.0
# In a longer horizon, each step of fitting decodes only this many of the coming steps.
STEPS_FITTED = 12


class Steps(NamedTuple):
    """On the scale of the normalised window."""

    mean: Tensor
    """`[B, N, H]`."""
    offsets: Tensor
    """`[B, N, H, levels]`: each quantile less the mean, for as many steps as were wanted."""


class Decoder(nn.Module):
    """One small layer runs for each step. It gives weights for simple forecasts of that step, and an offset."""

    def __init__(self, spec: Spec, spans: int, has_effects: bool) -> None:
        super().__init__()
        settings, self.window = spec.settings_as(NetworkSettings), spec.window
        simple = simple_forecasts(spec.window, spec.horizon, spec.cycles)
        self.simple, self.count = nn.Buffer(nn.functional.pad(simple, (0, 1)), persistent=False), simple.shape[2] + 1
        # The autoregressive part: linear, and shared by all series.
        self.ar = nn.Parameter(torch.zeros(spans, spec.horizon), requires_grad=settings.ar)
        self.direct = silent_layer(settings.width, spec.horizon)
        # One more "forecast" is a constant 1, whose weight is the offset.
        self.constant = nn.Buffer(torch.eye(self.simple.shape[2])[-1].repeat(spec.horizon, 1), persistent=False)
        forecasts = self.simple.shape[2] + has_effects

        self.from_head = nn.Linear(settings.width, WIDTH)
        self.from_forecasts = nn.Linear(forecasts, WIDTH, bias=False)
        self.distances = nn.Buffer(_distances(spec.horizon), persistent=False)
        self.from_distance = nn.Linear(self.distances.shape[1], WIDTH, bias=False)
        self.step_embedding = nn.Parameter(torch.zeros(spec.horizon, WIDTH))
        self.from_calendar = nn.Linear(size, WIDTH, bias=False) if (size := count_calendar(spec)) else None
        self.from_factors = nn.Linear(2 * FACTORS, WIDTH, bias=False) if has_effects else None
        # The part of a known input's effect that depends on the state of the series.
        self.response = silent_layer(settings.width, FACTORS) if has_effects else None

        # These have no biases, which are slow to add to such short rows.
        self.weights, self.median, self.gaps = (silent_layer(WIDTH, size, bias=False) for size in (forecasts, 1, GAPS))
        self.from_median = nn.Buffer(_from_median(), persistent=False)

    def forward(self, hidden: Tensor, prepared: Prepared, feeds: dict[str, Tensor]) -> Steps:
        """`hidden` is `[B, N, width]`."""
        steps = feeds.get("steps", slice(None))
        effects, device = prepared.effects, hidden.device.type
        with torch.autocast(device, enabled=False):
            maps = self.simple[:, steps]
            forecasts = split_last(
                prepared.normalised @ maps.flatten(1) + self.constant[steps].flatten(), -1, self.count
            )
            mean = prepared.outline @ self.ar[:, steps]
            if effects is not None:
                sizes = effects.sizes[..., self.window :][..., steps] / prepared.spread
                forecasts = torch.cat([forecasts, sizes[..., None]], 3)

        shared = self.from_distance(self.distances[steps]) + self.step_embedding[steps]
        if self.from_calendar is not None:
            shared = shared + self.from_calendar(feeds["calendar"][:, None, steps])
        inner = self.from_forecasts(forecasts) + self.from_head(hidden)[:, :, None]
        if effects is not None and self.from_factors is not None and self.response is not None:
            coming = effects.factors[:, :, self.window :][:, :, steps]
            cycle_ago = maps[..., 0].T @ effects.factors[:, :, : self.window]
            shared = shared + self.from_factors(torch.cat([coming, coming - cycle_ago], 3))
            mean = mean + (coming * self.response(hidden)[:, :, None]).sum(3)
        inner = (inner + shared.to(inner.dtype)).relu()

        mean = mean + self.direct(hidden)[..., steps] + (self.weights(inner) * forecasts).sum(3)
        inner = inner[:, :, : feeds["quantile_steps"]]
        median, gaps = self.median(inner).float(), self.gaps(inner).float()
        with torch.autocast(device, enabled=False):
            return Steps(mean, median + gaps.clamp(max=WIDEST_GAP).exp() @ self.from_median)


def _distances(horizon: int) -> Tensor:
    """`[H, 5]`: how far ahead each step is, on several scales, so that neighbouring steps learn together."""
    step = torch.arange(1.0, horizon + 1)
    return torch.stack([step / horizon, step.log() / 3, 1 / step, (-step / 4).exp(), (-step / 24).exp()], 1)


def _from_median() -> Tensor:
    """`[gaps, levels]`: adds up the gaps between the median and each quantile. They are positive, so none cross."""
    passed = (torch.arange(GAPS)[:, None] < torch.arange(GAPS + 1)).float()
    # An untrained network gives the quantiles of a normal distribution.
    return (passed - passed[:, GAPS // 2, None]) * torch.tensor(NORMAL_PLACES).diff()[:, None] * 0.6
