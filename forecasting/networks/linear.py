"""The baselines. Their weights are solved for, and have the bias as their last row."""

import torch
from torch import Tensor, nn

from forecasting.models.linear_maps import repeat_map
from forecasting.settings import VARSettings
from forecasting.spec import Spec


class SharedLinear(nn.Module):
    """One map from a series' own window to its next steps."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.map = nn.Parameter(torch.zeros(spec.window + 1, spec.horizon))

    def forward(self, feeds: dict[str, Tensor]) -> tuple[Tensor]:
        return (self.map[:-1].T @ feeds["window"] + self.map[-1][:, None],)


class Ridge(SharedLinear):
    """The map is the least-squares one, with a penalty."""


class SeasonalNaive(SharedLinear):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.map.data = torch.from_numpy(repeat_map(spec.window, spec.horizon, spec.season))


class Naive(SharedLinear):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.map.data = torch.from_numpy(repeat_map(spec.window, spec.horizon, 1))


class VectorAutoregression(nn.Module):
    """The next row from the last rows of all series, fed back in for each further step."""

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.lags, self.horizon, series = spec.settings_as(VARSettings).lags, spec.horizon, len(spec.series)
        self.map = nn.Parameter(torch.zeros(self.lags * series + 1, series))

    def forward(self, feeds: dict[str, Tensor]) -> tuple[Tensor]:
        recent, rows = feeds["window"][:, -self.lags :].flatten(1), []
        weight, bias = self.map[:-1], self.map[-1]
        for _ in range(self.horizon):
            rows.append(recent @ weight + bias)
            recent = torch.cat([recent, rows[-1]], 1)[:, len(bias) :]
        return (torch.stack(rows, 1),)
