"""Fixed weighted sums of a window, as matrices: its outline, its newest changes, and simple forecasts."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from forecasting.models.linear_maps import fading_map

SINGLE_CHANGES = 12
CHANGE_SPANS = (3, 6, 12)
# From this many cycles in the window, there is also a mean in which newer ones count more.
MANY_CYCLES = 6


def outline(window: int, spans: int) -> Tensor:
    """`[W, spans]`: means over spans that grow with their age. From every old row, a network would learn the date."""
    edges = np.unique(np.geomspace(1, window + 1, spans).round().astype(int) - 1).tolist()
    edges = list(range(window + 1)) if spans >= window else edges
    return torch.stack([_mean(window, stop - start, start) for start, stop in pairwise(edges)], 1)


def recent_changes(window: int) -> Tensor:
    """`[W, changes]`: the last few from row to row, those between longer spans, and the last row less the mean."""
    changes = [_mean(window, 1, back) - _mean(window, 1, back + 1) for back in range(min(SINGLE_CHANGES, window - 1))]
    changes += [_mean(window, span) - _mean(window, span, span) for span in CHANGE_SPANS if 2 * span <= window]
    return 2 * torch.stack([*changes, _mean(window, 1) - _mean(window, window)], 1)


def simple_forecasts(window: int, horizon: int, cycles: tuple[int, ...]) -> Tensor:
    """`[W, H, forecasts]`. For each cycle, the same step one cycle ago and its means; then the level and last row."""
    rows, coming = torch.arange(window)[:, None], window + torch.arange(horizon)
    forecasts = []
    for cycle in cycles or (1,):
        same_phase, age = (coming - rows) % cycle == 0, (window - 1 - rows) // cycle
        forecasts.append(same_phase * (age == 0))
        if window >= 2 * cycle > 2:
            forecasts.append(same_phase)
        if window >= MANY_CYCLES * cycle:
            forecasts.append(torch.from_numpy(fading_map(window, horizon, cycle)[:-1]))
    level_rows = cycles[0] if cycles else max(window // 8, 2)
    forecasts += [_mean(window, span)[:, None].expand(window, horizon) for span in (level_rows, 1)]
    weights = torch.stack([forecast.float() for forecast in forecasts], 2)
    return weights / weights.sum(0)


def _mean(window: int, span: int, back: int = 0) -> Tensor:
    """Weights that average `span` rows, ending `back` rows before the window does."""
    weights = torch.zeros(window)
    weights[window - back - span : window - back] = 1 / span
    return weights
