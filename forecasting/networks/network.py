"""What both papers' networks share: the way from a window to their layers, and from those to a forecast."""

import torch
from torch import Tensor, nn

from forecasting.models.calendar import count_calendar
from forecasting.networks.decoder import Decoder, steps_first
from forecasting.networks.head import Head
from forecasting.networks.preparation import Preparation, Prepared
from forecasting.settings import NetworkSettings
from forecasting.spec import Spec


class Network(nn.Module):
    """A subclass makes its layers and its `head`, and implements `encode`."""

    head: Head

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.window, width = spec.window, spec.settings_as(NetworkSettings).width
        self.preparation = Preparation(spec)
        self.calendar = nn.Linear(size, width, bias=False) if (size := count_calendar(spec)) else None
        self.decoder = Decoder(spec, self.preparation.outline.shape[1], self.preparation.known is not None)
        # The rest is set after fitting, by rows that the network has not seen. Whether series see each other:
        self.across = nn.Buffer(torch.ones(()))
        # The blend: the network's share of each step, and one linear map for the baselines' shares.
        self.network_share = nn.Buffer(torch.ones(spec.horizon))
        self.baselines = nn.Buffer(torch.zeros(spec.window + 1, spec.horizon))
        # How far the quantiles move with the blend.
        self.quantiles_follow = nn.Buffer(torch.zeros(()))

    def encode(self, prepared: Prepared, across: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Features `[B, N, ...]` for the head, and the weights that related the series.

        What a series takes from the others is multiplied by `across`, which is 0 or 1.
        """
        raise NotImplementedError

    def forward(self, feeds: dict[str, Tensor]) -> tuple[Tensor, ...]:
        """The forecast `[B, H, N]`, its quantiles `[B, N, steps, levels]`, and then the weights from `encode`.

        Fitting also feeds `across`, for each window, and `steps`, those to decode.
        """
        prepared = self.preparation(feeds)
        features, links = self.encode(prepared, feeds.get("across", self.across))
        hidden = self.head(features, self.calendar(feeds["calendar"][:, :1]) if self.calendar else None)
        mean, offsets = self.decoder(hidden, prepared, feeds)

        with torch.autocast(hidden.device.type, enabled=False):
            own = mean * prepared.spread + prepared.level
            forecast = centre = own
            if not self.training:
                forecast = own * self.network_share + linear_forecast(self.baselines, prepared)
                centre = own + (forecast - own) * self.quantiles_follow
            if prepared.effects is not None:
                coming = prepared.effects.sizes[..., self.window :][..., feeds.get("steps", slice(None))]
                forecast, centre = forecast + coming, centre + coming
            quantiles = steps_first(centre)[: feeds["quantile_steps"]] + offsets * prepared.spread.flatten()
        # ONNX reads a size of 0 as "unchanged", so the steps, which may be none, are put in their place first.
        quantiles = quantiles.permute(2, 0, 1)[None].reshape(*forecast.shape[:2], *quantiles.shape[:2])
        return forecast.transpose(1, 2), quantiles, *links

    def hidden_matrices(self) -> list[nn.Parameter]:
        layers = [part for part in self.children() if part not in (self.preparation, self.decoder)]
        weights = [weight for layer in (*layers, self.decoder.from_head) for weight in layer.parameters()]
        return [weight for weight in weights if weight.ndim == 2]


def linear_forecast(weights: Tensor, prepared: Prepared) -> Tensor:
    """`[B, N, H]`, without known effects, from a map with the bias as its last row."""
    return prepared.centred @ weights[:-1] + weights[-1] + prepared.level * weights[:-1].sum(0)
