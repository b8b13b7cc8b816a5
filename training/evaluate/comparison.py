"""Compare two models by a score in which every series counts, whatever its size."""

from typing import NamedTuple

import numpy as np

from forecasting.arrays import Units
from forecasting.scores import Scorer
from forecasting.spec import Spec
from training.plan.split import FEW_TEST_ROWS

# The most that one series can add to the score, so that none decides alone.
LARGEST_SCALED_ERROR = 10
# A series is named as worse when its error has grown by this factor.
WORSE = 1.1
# A model has lost clearly when its score is this many times a baseline's. On few rows, that is easily luck.
CLEAR_LOSS, CLEAR_LOSS_ON_FEW_ROWS = 1.25, 2


class Comparison(NamedTuple):
    """Each score is the mean over series of MASE, with that limit."""

    old: float
    new: float
    worse: list[str]
    """The series whose error grew, the most first."""


def compare(old: Scorer, new: Scorer, series: tuple[str, ...]) -> Comparison | None:
    """None if no series has a reading that both forecast."""
    errors, scaled = (np.array([_series_scores(old, name), _series_scores(new, name)]) for name in ("mae", "mase"))
    if not (scored := np.isfinite(errors).all(0)).any():
        return None
    # The better of the two stands in as the scale of a series that has none, or has left its own far behind.
    by_the_better = (errors + 1e-300) / (errors.min(0) + 1e-300) * errors.any(0)
    before, after = np.fmin(scaled, by_the_better).clip(max=LARGEST_SCALED_ERROR)
    # An error that is small beside the series' usual changes does not matter, however much it has grown.
    grown = scored & (after > WORSE * before) & (after > before + WORSE - 1)
    worse = [series[column] for column in np.argsort(before - after) if grown[column]]
    return Comparison(float(before[scored].mean()), float(after[scored].mean()), worse)


def clear_winner(scorers: dict[str, Scorer], spec: Spec, rows: int) -> tuple[str, Comparison] | None:
    """The architecture of the best baseline among `scorers`, if the one named `model` lost to it clearly."""
    few = rows < max(FEW_TEST_ROWS, 2 * spec.horizon)
    model, limit = scorers["model"], CLEAR_LOSS_ON_FEW_ROWS if few else CLEAR_LOSS
    winners = []
    for name, baseline in scorers.items():
        scores = compare(baseline, model, spec.targets)
        # Absolute errors alone would favour a forecast of zero for rare sales.
        theirs, ours = (scorer.scores().overall("rse") or 0 for scorer in (baseline, model))
        if scores and scores.new > limit * scores.old and ours >= theirs:
            winners.append((name.replace("_", "-"), scores))
    return min(winners, key=lambda winner: winner[1].old, default=None)


def _series_scores(scorer: Scorer, name: str) -> Units:
    return np.array([scores[name] for scores in scorer.by_series()], float)
