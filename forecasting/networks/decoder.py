"""From the head to each coming step: its mean, and its quantiles.

Its layers are so narrow that a CPU would spend its time between their rows. So the long axis comes last here: that of
the series of all windows, which comments call M.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from forecasting.models.calendar import count_calendar
from forecasting.models.quantiles import NETWORK_LEVELS, NORMAL_PLACES
from forecasting.networks.known_effects import FACTORS, silent_layer
from forecasting.networks.preparation import Prepared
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
    """`[H, levels, M]`: each quantile less the mean, for as many steps as were wanted."""


class Decoder(nn.Module):
    """One small layer runs for each step. It gives weights for simple forecasts of that step, and an offset."""

    def __init__(self, spec: Spec, spans: int, has_effects: bool) -> None:
        super().__init__()
        settings, self.window = spec.settings_as(NetworkSettings), spec.window
        simple = simple_forecasts(spec.window, spec.horizon, spec.cycles)
        # One more "forecast" is a constant 1, whose weight is the offset. Many steps share theirs, such as the level.
        distinct, places = nn.functional.pad(simple, (0, 1)).flatten(1).T.unique(dim=0, return_inverse=True)
        self.simple = nn.Buffer(distinct, persistent=False)
        self.constant = nn.Buffer((distinct == 0).all(1, keepdim=True).float(), persistent=False)
        self.places = nn.Buffer(places.view(spec.horizon, -1), persistent=False)
        # The autoregressive part: linear, and shared by all series.
        self.ar = nn.Parameter(torch.zeros(spans, spec.horizon), requires_grad=settings.ar)
        self.direct = silent_layer(settings.width, spec.horizon)
        forecasts = self.places.shape[1] + has_effects

        self.from_head = nn.Linear(settings.width, WIDTH)
        self.from_forecasts = nn.Linear(forecasts, WIDTH, bias=False)
        self.distances = nn.Buffer(_distances(spec.horizon), persistent=False)
        self.from_distance = nn.Linear(self.distances.shape[1], WIDTH, bias=False)
        self.step_embedding = nn.Parameter(torch.zeros(spec.horizon, WIDTH))
        self.from_calendar = nn.Linear(size, WIDTH, bias=False) if (size := count_calendar(spec)) else None
        self.from_factors = nn.Linear(2 * FACTORS, WIDTH, bias=False) if has_effects else None
        # The part of a known input's effect that depends on the state of the series.
        self.response = silent_layer(settings.width, FACTORS) if has_effects else None

        self.weights, self.median, self.gaps = (silent_layer(WIDTH, size, bias=False) for size in (forecasts, 1, GAPS))
        self.from_median = nn.Buffer(_from_median(), persistent=False)

    def forward(self, hidden: Tensor, prepared: Prepared, feeds: dict[str, Tensor]) -> Steps:
        """`hidden` is `[B, N, width]`."""
        steps = feeds.get("steps", slice(None))
        effects, device, (batch, series, _) = prepared.effects, hidden.device.type, hidden.shape
        with torch.autocast(device, enabled=False):
            forecasts = self._simple_forecasts(prepared.normalised.flatten(0, 1).T, feeds.get("steps"))
            mean = prepared.outline @ self.ar[:, steps]
            if effects is not None:
                sizes = effects.sizes[..., self.window :][..., steps] / prepared.spread
                forecasts = torch.cat([forecasts, steps_first(sizes)], 1)

        # This is `[B, N, H, WIDTH]`, with 1 in place of an axis along which nothing varies.
        shared = (self.from_distance(self.distances[steps]) + self.step_embedding[steps])[None, None]
        if self.from_calendar is not None:
            shared = shared + self.from_calendar(feeds["calendar"][:, None, steps])
        if effects is not None and self.from_factors is not None and self.response is not None:
            coming = effects.factors[:, :, self.window :][:, :, steps]
            cycle_ago = self.simple[self.places[steps, 0]] @ effects.factors[:, :, : self.window]
            shared = shared + self.from_factors(torch.cat([coming, coming - cycle_ago], 3))
            mean = mean + (coming * self.response(hidden)[:, :, None]).sum(3)
        inner = _for_each_step(self.from_forecasts, forecasts) + self.from_head(hidden).flatten(0, 1).T.contiguous()
        inner = inner.view(-1, WIDTH, batch, series) + shared.permute(2, 3, 0, 1).to(inner.dtype)
        inner = inner.relu().reshape(-1, WIDTH, batch * series)

        weighted = (_for_each_step(self.weights, inner) * forecasts).sum(1)
        mean = mean + self.direct(hidden)[..., steps] + weighted.T.reshape(batch, series, -1)
        inner = inner[: feeds["quantile_steps"]]
        median, gaps = _for_each_step(self.median, inner).float(), _for_each_step(self.gaps, inner).float()
        with torch.autocast(device, enabled=False):
            return Steps(mean, median + self.from_median.T @ gaps.clamp(max=WIDEST_GAP).exp())

    def _simple_forecasts(self, windows: Tensor, steps: Tensor | None) -> Tensor:
        """From `[W, M]` to `[H, forecasts, M]`, for those steps or for all."""
        if steps is None:
            return torch.addmm(self.constant, self.simple, windows)[self.places]
        return self.simple[self.places[steps]] @ windows + self.constant[self.places[steps]]


def steps_first(values: Tensor) -> Tensor:
    """`[B, N, H]` to `[H, 1, M]`."""
    return values.flatten(0, 1).T.reshape(values.shape[2], 1, -1)


def _for_each_step(layer: nn.Linear, values: Tensor) -> Tensor:
    """Apply a layer without a bias to `[H, features, M]`. With a bare matrix, torch would transpose them first."""
    return layer.weight[None] @ values


def _distances(horizon: int) -> Tensor:
    """`[H, 5]`: how far ahead each step is, on several scales, so that neighbouring steps learn together."""
    step = torch.arange(1.0, horizon + 1)
    return torch.stack([step / horizon, step.log() / 3, 1 / step, (-step / 4).exp(), (-step / 24).exp()], 1)


def _from_median() -> Tensor:
    """`[gaps, levels]`: adds up the gaps between the median and each quantile. They are positive, so none cross."""
    passed = (torch.arange(GAPS)[:, None] < torch.arange(GAPS + 1)).float()
    # An untrained network gives the quantiles of a normal distribution.
    return (passed - passed[:, GAPS // 2, None]) * torch.tensor(NORMAL_PLACES).diff()[:, None] * 0.6
