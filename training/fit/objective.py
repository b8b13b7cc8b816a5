"""What fitting minimises, and how a network is judged on validation rows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from forecasting.arrays import Scaled
from forecasting.models.linear_maps import apply_map
from forecasting.settings import NetworkSettings
from training.fit.ranks import Ranks
from training.windows import ScaledBatch, Windows

VALIDATION_SERIES = 80_000
# The rest of a series' weight follows its variance, as in RSE. This keeps small series from being ignored.
EQUAL_SHARE = 0.3


def on_device(batch: ScaledBatch, device: torch.device) -> tuple[list[Tensor], Tensor]:
    """The network's inputs, and the truth."""
    *inputs, truth = (torch.from_numpy(array).to(device) for array in batch if array is not None)
    return inputs, truth


class Objective:
    """Errors are measured against ridge's at the same step, so that far steps do not drown out near ones."""

    def __init__(self, windows: Windows, rows: range, ridge: Scaled, ranks: Ranks) -> None:
        spec, settings = windows.spec, windows.spec.settings_as(NetworkSettings)
        self._ranks, self._huber = ranks, settings.huber
        nearness = torch.arange(1.0, spec.horizon + 1, device=ranks.device)[:, None] ** -settings.near_weight
        self._step_weights = nearness / nearness.mean()
        variance = np.square(spec.scaling.deviation)
        typical = variance[spec.columns(spec.targets)].mean() or 1.0
        self.weights = torch.tensor(EQUAL_SHARE + (1 - EQUAL_SHARE) * variance / typical).float().to(ranks.device)
        origins = windows.origins(rows, VALIDATION_SERIES)
        share = origins[ranks.rank :: ranks.count] if len(origins) >= ranks.count else origins
        held = [windows.scaled(chunk, rows) for chunk in windows.chunks(share)]
        self.inputs = [on_device(batch, ranks.device)[0] for batch in held]
        self.truth = torch.cat([torch.from_numpy(batch.truth) for batch in held]).to(ranks.device)
        ridge_forecasts = torch.cat([torch.from_numpy(apply_map(ridge, batch.windows)) for batch in held])
        self._ridge_errors = self._errors(ridge_forecasts.to(ranks.device)).clamp(min=1e-3)

    def loss(self, forecast: Tensor, truth: Tensor) -> Tensor:
        """A mean over all cells, missing ones as zeros, so that averaging over ranks equals one larger batch."""
        errors = torch.where(truth.isnan(), 0, forecast - truth) / self._ridge_errors[:, None]
        losses = nn.functional.huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=self._huber)
        return (losses * self.weights * self._step_weights).mean()

    @torch.no_grad()
    def forecasts(self, forecast: Callable[..., Tensor]) -> Tensor:
        return torch.cat([forecast(*inputs) for inputs in self.inputs])

    def relative_error(self, network: nn.Module) -> float:
        """The mean over steps of the network's validation error as a share of ridge's."""
        return float((self._errors(self.forecasts(lambda *inputs: network(*inputs)[0])) / self._ridge_errors).mean())

    def _errors(self, forecasts: Tensor) -> Tensor:
        present = ~self.truth.isnan()
        squares = torch.where(present, forecasts - self.truth, 0).square()
        sums = self._ranks.total(torch.stack([(part * self.weights).sum((0, 2)) for part in (squares, present)]))
        return (sums[0] / sums[1].clamp(min=1e-9)).sqrt()
