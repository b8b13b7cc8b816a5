import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecasting.scores import Scorer


@given(seed=st.integers(0, 1000), level=st.sampled_from([0.0, 1e9]), pieces=st.integers(1, 5))
def test_scores_equal_their_definitions_with_gaps_a_constant_series_and_a_large_level(seed, level, pieces):
    random = np.random.default_rng(seed)
    truth = random.normal(size=(40, 1, 4)) + np.arange(4) + level
    truth[..., 3] = level + 0.1
    points = truth + random.normal(size=truth.shape)
    truth[random.random(truth.shape) < 0.2] = np.nan
    scorer = Scorer(1, np.full(4, level))
    for y, p in zip(np.array_split(truth, pieces), np.array_split(points, pieces), strict=True):
        scorer.add(y, p, np.stack([p - 1, p + 1]), (0.1, 0.9))
    scores = scorer.scores()

    present = ~np.isnan(truth)
    error = (truth - points)[present]
    pairs = [(truth[..., n][present[..., n]], points[..., n][present[..., n]]) for n in range(3)]
    low, high = np.maximum(0.1 * (error + 1), -0.9 * (error + 1)), np.maximum(0.9 * (error - 1), -0.1 * (error - 1))
    assert scores.rse == pytest.approx([np.sqrt(np.mean(error**2)) / truth[present].std()])
    assert scores.mae == pytest.approx([np.abs(error).mean()])
    assert scores.corr == pytest.approx([np.mean([np.corrcoef(*pair)[0, 1] for pair in pairs])])
    assert scores.coverage == pytest.approx([(np.abs(error) <= 1).mean()])
    assert scores.pinball == pytest.approx([(low + high).mean() / 2])


def test_what_cannot_be_scored_is_null():
    scorer = Scorer(2, np.zeros(1))
    scorer.add(np.array([[[3.0], [np.nan]]] * 2), np.ones((2, 2, 1)))
    unscored = {name: [None] * 2 for name in ("rse", "corr", "mase")}
    assert scorer.scores().model_dump(exclude_none=True) == unscored | {"mae": [2.0, None], "wape": [2 / 3, None]}
