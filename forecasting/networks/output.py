"""From the head to the forecast: the network's steps plus the autoregressive part, blended with the baselines."""

import torch
from torch import Tensor, nn

from forecasting.models.known import count_known
from forecasting.networks.known_effects import FACTORS
from forecasting.networks.preparation import Decomposed, Prepared
from forecasting.settings import NetworkSettings
from forecasting.spec import Spec


class Output(nn.Module):
    def __init__(self, spec: Spec) -> None:
        super().__init__()
        settings, self.window = spec.settings_as(NetworkSettings), spec.window
        self.steps = _silent_layer(settings.width, spec.horizon)
        self.cycle_gate = _silent_layer(settings.width, spec.horizon) if settings.cycle else None
        # The part of a known input's effect that depends on the state of the series.
        self.context_response = nn.Parameter(torch.zeros(settings.width, FACTORS)) if count_known(spec) else None
        self.ar = nn.Parameter(torch.zeros(spec.window + 1, spec.horizon), requires_grad=settings.ar)
        # The blend, which is set after fitting: the network's share of each step, and one linear map for the rest.
        self.network_share = nn.Buffer(torch.ones(spec.horizon))
        self.baselines = nn.Buffer(torch.zeros(spec.window + 1, spec.horizon))

    def forward(self, hidden: Tensor, inputs: Prepared) -> Tensor:
        """`[B, N, width]` to `[B, H, N]`."""
        parts = inputs.parts
        change = self.steps(hidden).to(inputs.unit.dtype)
        if self.context_response is not None and parts.coming_factors is not None:
            change = change + hidden @ self.context_response @ parts.coming_factors
        gate = None if self.cycle_gate is None else self.cycle_gate(hidden)

        with torch.autocast(hidden.device.type, enabled=False):
            # Each step's weights sum to 1, so a series that moves to a new level takes its forecast along.
            ar = torch.cat([self.ar[:-1] - self.ar[:-1].mean(0) + 1 / self.window, self.ar[-1:]])
            change = change * inputs.unit
            if gate is not None and inputs.continued_cycle is not None:
                change = change + gate * (inputs.continued_cycle * inputs.unit - parts.centred @ ar[:-1] - ar[-1])
            linear = linear_forecast(ar * self.network_share + self.baselines, parts)
            return (change * self.network_share + linear).transpose(1, 2)


def linear_forecast(weights: Tensor, parts: Decomposed) -> Tensor:
    """`[B, N, H]`. The whole shift comes back, and more where weights that sum to over 1 stand for growth."""
    sums = weights[:-1].sum(0)
    forecast = parts.centred @ weights[:-1] + weights[-1] + parts.level * sums
    if parts.shift is not None:
        forecast = forecast + parts.shift * sums.clamp(min=1)
    return forecast if parts.coming_effects is None else forecast + parts.coming_effects


def _silent_layer(inputs: int, outputs: int) -> nn.Linear:
    """Starts at zero, so that an untrained network forecasts the window's mean."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
