"""What fitting minimises, and how a network is judged on rows that it has not seen."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from forecasting.arrays import Indices, Scaled
from forecasting.models.feeds import default_feeds, of_columns, with_quantiles
from forecasting.models.linear_maps import apply_map
from forecasting.models.network_model import groups_of
from forecasting.models.quantiles import NETWORK_LEVELS
from forecasting.models.scaler import inverse
from forecasting.runtimes.tensors import on_device
from forecasting.settings import NetworkSettings
from training.evaluate.mase import mase_scales
from training.fit.blending import STRETCHES
from training.fit.ranks import Ranks
from training.fit.sampling import Drawn
from training.plan.split import Split
from training.windows import Windows

# The steps of all series that are judged. A check during fitting takes only so many of them.
HELD_CELLS, CHECKED_CELLS = 1_200_000, 400_000
# For the mean, the rest of a series' weight follows its deviation, since large series count most in RSE.
EQUAL_SHARE = 0.3
# For quantiles, a series weighs the inverse of its usual change, which is taken to be at least this many deviations.
SMALLEST_CHANGE = 0.1
# The weight of the mean's loss beside that of the quantiles.
MEAN_WEIGHT = 0.5

Forward = Callable[[dict[str, Tensor]], tuple[Tensor, ...]]


class Objective:
    """Errors are measured against ridge's at the same step, so that far steps do not drown out near ones."""

    def __init__(self, windows: Windows, split: Split, ridge: Scaled, ranks: Ranks) -> None:
        spec, settings = windows.spec, windows.spec.settings_as(NetworkSettings)
        self._ranks, self._huber = ranks, settings.huber
        self._levels = torch.tensor(NETWORK_LEVELS, device=ranks.device)
        nearness = torch.arange(1.0, spec.horizon + 1, device=ranks.device)[:, None] ** -settings.near_weight
        self._step_weights = nearness / nearness.mean()
        self.mean_weights, self._quantile_weights = torch.tensor(_series_weights(windows, split.train)).to(ranks.device)

        self.held = list(_held(windows, split.validation, ranks))
        stride = max(round(sum(batch.truth.numel() for batch in self.held) / CHECKED_CELLS), 1)
        self._checked = self.held[::stride]
        weights = torch.from_numpy(ridge).to(ranks.device)

        def by_ridge(feeds: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
            points: Tensor = apply_map(weights, feeds["window"])  # type: ignore[arg-type, assignment]
            return points, points.transpose(1, 2)[..., None]

        self._ridge_errors = self._errors(by_ridge, self.held).clamp(min=1e-3)[..., None]

    def loss(self, outputs: tuple[Tensor, ...], drawn: Drawn) -> Tensor:
        """A mean over all cells, missing ones as zeros, so that averaging over ranks equals one larger batch."""
        steps, (root_mean_square, absolute) = drawn.feeds.get("steps", slice(None)), self._ridge_errors
        errors = torch.where(drawn.truth.isnan(), 0, outputs[0] - drawn.truth) / root_mean_square[steps]
        of_mean = nn.functional.huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=self._huber)
        of_quantiles = self._pinball(outputs[1], drawn) / absolute[steps]
        losses = MEAN_WEIGHT * of_mean * self.mean_weights[drawn.columns] + of_quantiles
        return (losses * self._step_weights[steps]).mean()

    def relative_errors(self, forward: Forward, quick: bool = False) -> Tensor:
        """The error of the mean and that of the quantiles, each as a share of ridge's."""
        errors = self._errors(forward, self._checked if quick else self.held)
        return (errors / self._ridge_errors[..., 0]).mean(1)

    def _pinball(self, quantiles: Tensor, drawn: Drawn) -> Tensor:
        """`[batch, steps, series]`, weighted by series. For quantiles that all agree, it is the absolute error."""
        errors = drawn.truth.nan_to_num().transpose(1, 2)[..., None] - quantiles
        losses = 2 * (errors * (self._levels - (errors < 0).float())).mean(3).transpose(1, 2)
        return losses * (~drawn.truth.isnan() * self._quantile_weights[drawn.columns])

    @torch.no_grad()
    def _errors(self, forward: Forward, batches: list[Drawn]) -> Tensor:
        """`[2, steps]`: the root mean square error of the mean, and the mean pinball loss."""
        sums = torch.zeros(4, len(self._step_weights), device=self._ranks.device)
        for drawn in batches:
            points, quantiles, *_ = forward(drawn.feeds)
            present = ~drawn.truth.isnan()
            squares = torch.where(present, points - drawn.truth, 0).square()
            weights = present * self.mean_weights[drawn.columns]
            cells = squares * weights, self._pinball(quantiles, drawn), weights, present.float()
            sums += torch.stack([part.sum((0, 2)) for part in cells])
        sums = self._ranks.total(sums)
        squared, pinball = sums[:2] / sums[2:].clamp(min=1e-9)
        return torch.stack([squared.sqrt(), pinball])


def _series_weights(windows: Windows, rows: range) -> Scaled:
    """For the mean and for the quantiles, each 1 on average over the targets."""
    deviation = np.array(windows.spec.scaling.deviation)
    typical = deviation[windows.is_target].mean() or 1.0
    change = mase_scales(windows.values, windows.spec.season, np.array([rows.stop]))[0] * inverse(deviation)
    by_change = 1 / np.where(change > 0, change, 1).clip(SMALLEST_CHANGE)
    by_size = EQUAL_SHARE + (1 - EQUAL_SHARE) * deviation / typical
    return np.array([by_size, by_change / by_change[windows.is_target].mean()], np.float32)


def _held(windows: Windows, rows: range, ranks: Ranks) -> Iterator[Drawn]:
    """This rank's share of the windows, in time order, with their series grouped as they are in service."""
    spec = windows.spec
    origins = windows.origins(rows, HELD_CELLS // max(spec.horizon, 24))
    share = origins[ranks.rank :: ranks.count] if len(origins) >= ranks.count else origins
    columns: Indices = np.arange(len(windows.series))
    for chunk in windows.chunks(share, STRETCHES):
        feeds, truth = windows.scaled(windows.cut(chunk, rows))
        for group in groups_of(len(columns)):
            of_group = default_feeds(spec) | of_columns(with_quantiles(spec, feeds) | {"series": columns}, group)
            held = torch.from_numpy(truth[..., group]).to(ranks.device)
            yield Drawn(on_device(of_group, ranks.device), held, columns[group])
