"""Choose the pretrained model's share of a blend, by the scaled quantile loss of forecasts that both have made."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forecasting.arrays import Units
from forecasting.models.intervals import DECILES
from forecasting.pretrained.blend import Blend
from forecasting.scores import pinball
from training.evaluate.backtest import Backtest

CANDIDATES = np.linspace(0, 1, 21)
# Equal shares are hard to beat on little evidence, so they count as much as this many forecasts.
EQUAL_WORTH = 4


class Evidence(NamedTuple):
    losses: Units
    """The sum of the losses at each of the candidates."""
    forecasts: float
    """How many forecasts they rest on, counting those that overlap as fewer."""


def evidence_from(backtest: Backtest, blend: Blend) -> Evidence:
    trained, pretrained = (
        np.concatenate([np.asarray(each.quantiles) for each in backtest.forecasts(model, DECILES)], axis=1)
        for model in (blend.trained, blend.pretrained)
    )
    truth = np.concatenate([each.truth for each in backtest.forecasts(blend.trained)])
    scales = np.where(backtest.scales > 0, backtest.scales, np.nan)[:, None]
    difference = np.nan_to_num(pretrained - trained)
    losses = [np.nansum(pinball(truth, trained + share * difference, DECILES) / scales) for share in CANDIDATES]
    return Evidence(np.array(losses), min(len(backtest.origins), len(backtest.rows) / backtest.horizon))


def share_from(evidence: Sequence[Evidence]) -> float:
    losses, forecasts = np.sum([each.losses for each in evidence], axis=0), sum(each.forecasts for each in evidence)
    best = CANDIDATES[losses.argmin()] if np.ptp(losses) else 0.5
    return round(float((forecasts * best + EQUAL_WORTH * 0.5) / (forecasts + EQUAL_WORTH)), 3)
