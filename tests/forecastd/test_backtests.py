from functools import partial

import numpy as np
import pandas as pd
import pytest
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

import forecastd
from forecasting.models.intervals import DECILES
from tests.models import HORIZON, frame_of, long_frame_of, waves
from training.evaluate import mase

WIDE = frame_of(waves(1300))


@pytest.fixture(scope="module")
def model(zoo_path):
    return forecastd.load("dsanet", zoo_path)


def test_each_forecast_is_the_one_that_predict_gave_at_its_cutoff(model):
    table = model.backtest(WIDE, every=24, quantiles=[0.9])
    assert list(table.columns) == ["unique_id", "ds", "cutoff", "y", "forecast", "q0.9"]
    cutoffs = table["cutoff"].unique()
    assert cutoffs.tolist() == WIDE.index[WIDE.index >= model.manifest["trained_until"]["time"]][:-1:24].tolist()
    at_cutoff = table[table["cutoff"] == cutoffs[2]].drop(columns=["cutoff", "y"]).reset_index(drop=True)
    pd.testing.assert_frame_equal(at_cutoff, model.predict(WIDE[: cutoffs[2]], quantiles=[0.9]), atol=1e-4)
    joined = table.merge(long_frame_of(WIDE), on=["unique_id", "ds"])
    assert joined["y_x"].tolist() == joined["y_y"].tolist() == table["y"].tolist()


def test_utilsforecast_gives_our_scores_from_the_table(model):
    table = model.backtest(WIDE, every=HORIZON, quantiles=DECILES)
    metrics = [losses.mae, partial(losses.mase, seasonality=model.season)]
    theirs = evaluate(table, metrics, models=["forecast"], train_df=long_frame_of(WIDE))
    theirs = theirs.pivot_table("forecast", "unique_id", "metric")
    deciles = {"forecast": [f"q{level}" for level in DECILES]}
    loss = losses.scaled_mqloss(table, deciles, np.array(DECILES), model.season, long_frame_of(WIDE))
    theirs["sql"] = 2 * loss.groupby("unique_id")["forecast"].mean()
    sizes = table.assign(error=table["y"] - table["forecast"]).set_index("unique_id")[["error", "y"]].abs()
    theirs["wape"] = sizes.groupby("unique_id").sum().eval("error / y")

    ours = model.evaluate(WIDE, every=HORIZON, by_series=True).loc["model"]
    np.testing.assert_allclose(ours.loc[theirs.index, theirs.columns], theirs, rtol=1e-6)
    overall = model.evaluate(WIDE, every=HORIZON)
    np.testing.assert_allclose(overall.loc["model", ["mae", "mase", "sql"]], theirs[["mae", "mase", "sql"]].mean())
    assert list(overall.index) == ["model", "naive", "seasonal_naive", "ridge"]


def test_the_scale_of_mase_uses_the_readings_before_each_origin_alone(monkeypatch):
    monkeypatch.setattr(mase, "ROWS_AT_ONCE", 7)
    values, origins = waves(60), np.arange(3, 60, 2)
    values[np.random.default_rng(0).random(values.shape) < 0.2] = np.nan
    expected = [pd.DataFrame(values[:origin]).diff(5).abs().mean() for origin in origins]
    np.testing.assert_allclose(mase.mase_scales(values, 5, origins), expected)


def test_versions_are_compared_on_the_rows_and_steps_that_they_share(store_path):
    options = {"name": "m", "store": store_path, "progress": None, "refit": False}
    old = forecastd.train(WIDE[:600][["north", "south"]], model="naive", window=48, horizon=6, **options)
    new = forecastd.train(WIDE[:1000], model="ridge", window=32, horizon=3, **options)
    table = old.backtest(WIDE, against=[new], quantiles=[0.5])
    assert list(table.columns) == ["unique_id", "ds", "cutoff", "y", "v1", "v1 q0.5", "v2", "v2 q0.5"]
    alone = new.backtest(WIDE)
    pd.testing.assert_frame_equal(table.iloc[:, :4], alone.iloc[:, :4])
    np.testing.assert_allclose(table["v2"], alone["forecast"])
    scores = old.evaluate(WIDE, against=[new])["mae"]
    assert scores[["v1", "v2"]].tolist() == pytest.approx([(table[v] - table["y"]).abs().mean() for v in ("v1", "v2")])


def test_a_table_that_would_be_too_large_is_refused(model, monkeypatch):
    monkeypatch.setattr("forecastd.evaluation.MOST_TABLE_CELLS", 1000)
    with pytest.raises(forecastd.InputError, match="`every=4`"):
        model.backtest(WIDE)
