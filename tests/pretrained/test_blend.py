"""A trained model blended with a tiny Chronos-2, whose random weights make it the worse of the two."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecastd
from forecastd.cli.main import main
from model_store.store import Store
from tests.models import HORIZON, WINDOW, csv_of, frame_of, tiny_settings, waves
from tests.processes import Server

NAME, READINGS, LEVELS = "chronos-2", frame_of(waves(400)), [0.1, 0.9]
OPTIONS = {"window": WINDOW, "horizon": HORIZON, "max_steps": 60, "set": tiny_settings("dsanet"), "progress": None}


@pytest.fixture(scope="module")
def blended_path(pulled_path, tmp_path_factory):
    path = shutil.copytree(pulled_path, tmp_path_factory.mktemp("blended") / "store")
    forecastd.train(READINGS, name="m", with_=NAME, store=path, **OPTIONS)
    return path


@pytest.fixture
def own_path(blended_path, store_path):
    return shutil.copytree(blended_path, store_path)


@pytest.fixture(scope="module")
def model(blended_path):
    return forecastd.load("m", blended_path)


def test_the_forecast_is_the_weighted_mean_of_both(model, blended_path):
    parts = forecastd.Model(model.stored.unblended()), forecastd.load(NAME, blended_path)
    own, other, blend = (each.predict(READINGS, horizon=HORIZON, quantiles=LEVELS) for each in (*parts, model))
    share, columns = model.spec.blended_with.share, ["forecast", "q0.1", "q0.9"]
    assert 0 < share < 0.3
    np.testing.assert_allclose(blend[columns], (1 - share) * own[columns] + share * other[columns], atol=1e-4)


def test_the_backtest_has_each_alone_and_its_cost_and_evaluate_repeats_it(model):
    stored, table = model.stored.manifest, model.evaluate(READINGS)
    assert set(stored.costs) == {"model", "trained", "pretrained"}
    assert table.loc["trained", "sql"] < table.loc["pretrained", "sql"]
    for method in stored.costs:
        assert table.loc[method, "sql"] == pytest.approx(stored.backtest[method].overall("sql"), rel=1e-4)
        assert table.loc[method, "seconds"] > 0


def test_a_server_gives_the_same_forecast(model, blended_path):
    with Server(blended_path) as server, forecastd.Client(server.url) as client:
        served = client.forecast("m", READINGS, quantiles=LEVELS)
    pd.testing.assert_frame_equal(served, model.predict(READINGS, quantiles=LEVELS))


def test_going_on_keeps_the_blend_unless_told_not_to(own_path):
    later, options = frame_of(waves(450)), {"from_": "m:1", "store": own_path, "max_steps": 4, "progress": None}
    assert forecastd.train(later, **options).spec.blended_with.name == NAME
    alone = forecastd.train(later, with_="none", **options)
    assert (alone.spec.blended_with, alone.window) == (None, WINDOW)


def test_prune_keeps_a_version_that_a_blend_needs(own_path, model):
    store = Store(str(own_path))
    other = store.open(NAME)
    for _ in range(3):
        # ONNX Runtime skips a field that it does not know, so this is the same model with another digest.
        other = replace(other, onnx=other.onnx + b"\xf8\x7f\x01")
        store.promote(NAME, store.publish(NAME, other).version)
    assert main(["prune", NAME, "--keep", "1", "--store", str(own_path)]) == 0
    assert sorted(store.catalog(NAME).versions) == [1, 3, 4]
    pd.testing.assert_frame_equal(forecastd.load("m", own_path).predict(READINGS), model.predict(READINGS))


def test_the_commands_show_each_part_and_its_cost(own_path, tmp_path, capsys):
    (file := tmp_path / "readings.csv").write_text(csv_of(waves(400)))
    where = ["--store", str(own_path)]
    assert main(["train", str(file), "--model", "ridge", "--with", NAME, "--window", "32", *where]) == 0
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("ridge alone", "chronos-2 alone", "ms a forecast", "The blend takes"))
    assert main(["evaluate", NAME, str(file), "--horizon", "4", *where]) == 0
    assert "seasonal naive" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"with_": "absent"}, "forecastd pull"), ({"with_": "m"}, "is a dsanet"), ({"horizon": 70}, "at most 64")],
)
def test_what_cannot_be_blended_is_refused_before_fitting(blended_path, changes, words):
    with pytest.raises(forecastd.ForecastdError, match=words):
        forecastd.train(READINGS, name="other", store=blended_path, **OPTIONS | {"with_": NAME} | changes)
