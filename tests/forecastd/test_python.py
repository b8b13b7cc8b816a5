import inspect
import json
import subprocess
import sys
from argparse import ArgumentParser

import numpy as np
import pandas as pd
import pytest

import forecastd
from forecastd.cli.commands import train as train_command
from forecastd.sources import ReadKeywords
from forecasting.readings import ReadOptions
from tests.models import HORIZON, SERIES, WINDOW, forecast_of, frame_of, long_frame_of, waves


@pytest.fixture(scope="module")
def model(zoo_path):
    return forecastd.load("dsanet", zoo_path)


def test_a_forecast_is_a_long_table_of_what_the_forecaster_gives(model):
    table = model.predict(frame_of(waves()), quantiles=[0.1, 0.9])
    expected = forecast_of(model.forecaster, waves(), levels=(0.1, 0.9))
    assert list(table.columns) == ["unique_id", "ds", "forecast", "q0.1", "q0.9"]
    assert table["unique_id"].tolist() == np.repeat(SERIES, HORIZON).tolist()
    assert table["ds"].tolist() == pd.date_range("2026-02-20", periods=HORIZON, freq="h", tz="UTC").tolist() * 3
    np.testing.assert_array_equal(table["forecast"], expected.points.T.ravel())
    np.testing.assert_array_equal(table["q0.9"], expected.quantiles[0.9].T.ravel())


SHAPES = {
    "times in a column": lambda wide: wide.reset_index(),
    "times as text": lambda wide: wide.reset_index().astype({"time": str}),
    "times in both": lambda wide: wide.assign(time=wide.index),
    "long": long_frame_of,
    "long with categories": lambda wide: long_frame_of(wide).astype({"unique_id": "category"}),
    "long with an index": lambda wide: long_frame_of(wide).set_index(["unique_id", "ds"]),
    "long and filtered": lambda wide: long_frame_of(wide).query("ds.dt.day > 1"),
    "nullable numbers": lambda wide: wide.astype("Float64"),
    "objects": lambda wide: wide.astype(object),
    "newest first": lambda wide: wide[::-1],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_frame_gives_the_same_table_and_is_left_as_it_was(model, shape):
    wide = frame_of(waves(100))
    wide.iloc[-5, 1] = np.nan
    given = SHAPES[shape](wide)
    before = given.copy()
    pd.testing.assert_frame_equal(model.predict(given), model.predict(wide))
    pd.testing.assert_frame_equal(given, before)


def test_times_keep_their_zone_across_a_clock_change(store_path):
    wide = frame_of(waves(400))
    wide.index = pd.date_range(end="2027-03-28T00:00", periods=400, freq="h", tz="Europe/Berlin")
    model = forecastd.train(wide, model="naive", horizon=3, store=store_path, progress=None)
    assert model.predict(wide)["ds"].dt.hour.tolist()[:3] == [1, 3, 4]
    for zone in ("Europe/Berlin", "UTC", "Asia/Tokyo"):
        times = model.predict(wide.tz_convert(zone))["ds"]
        assert (str(times.dt.tz), times[0]) == (zone, wide.index[-1] + pd.Timedelta(hours=1))


def test_numbers_as_names_and_times_come_back_as_numbers(store_path):
    long = pd.DataFrame({"unique_id": np.repeat([7, 12], 100), "ds": np.tile(np.arange(1, 101) * 5, 2)})
    long["y"] = waves(200)[:, 0]
    model = forecastd.train(long, model="naive", horizon=2, store=store_path, progress=None)
    assert model.predict(long)[["unique_id", "ds"]].to_numpy().tolist() == [[7, 505], [7, 510], [12, 505], [12, 510]]


def test_training_takes_keywords_reports_and_publishes(store_path):
    lines, wide = [], frame_of(waves())
    options = {"name": "m", "window": WINDOW, "horizon": 2, "store": store_path, "progress": lines.append}
    first = forecastd.train(wide, model="ridge", targets="north", bounds=(None, 19), missing_values=[-200], **options)
    assert (first.version, first.promoted, first.series) == (1, True, ("north",))
    assert first.predict(wide)["forecast"].max() <= 19
    assert first.manifest["read_options"]["missing_values"] == ["-200"]
    assert "Training ridge on 3 series" in "".join(lines)
    second = forecastd.train(wide, from_="m", promote="never", **options)
    assert (second.manifest["fit"]["parent"], forecastd.load("m", store_path).version) == ("m:1", 1)


def test_every_flag_of_train_is_a_keyword():
    train_command.configure(parser := ArgumentParser())
    flags = set(vars(parser.parse_args(["data.csv"]))) - {"data", "json"}
    assert flags <= inspect.signature(forecastd.train).parameters.keys()
    assert ReadKeywords.__annotations__.keys() == ReadOptions.model_fields.keys()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"horizen": 2}, "`horizen` is not an option"),
        ({"horizon": 0}, "`horizon`: .*greater than 0; found 0"),
        ({"model": "lstm"}, "`model`: the choices are cgmf, dsanet"),
        ({"split": (0.5, 0.5)}, "`split`: three shares"),
        ({"window": 5000}, "lower `window` or `horizon`"),
        ({"time_column": "when"}, "`time_column` names 'when'"),
        ({"device": "gpu"}, "`device` must be auto, cpu or cuda"),
        ({"readings": waves()}, "a pandas DataFrame or the path of a file; found ndarray"),
    ],
)
def test_a_mistake_names_the_keyword_and_no_flag(store_path, keywords, message):
    with pytest.raises(forecastd.InputError, match=message) as refusal:
        forecastd.train(**{"readings": frame_of(waves()), "store": store_path} | keywords)
    assert "--" not in str(refusal.value)


def run_in(folder, script):
    return subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)


def test_it_works_beside_a_package_named_app_and_needs_no_torch(tmp_path, zoo_path, server, model):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("MINE = True")
    frame_of(waves()).to_csv(tmp_path / "data.csv")
    script = f"""
import sys, app, forecastd
model = forecastd.load("dsanet", {str(zoo_path)!r})
assert len(model.backtest("data.csv")) and len(forecastd.Client({server.url!r}).forecast("dsanet", "data.csv"))
assert app.MINE and "torch" not in sys.modules
print(model.predict("data.csv")["forecast"].tolist())
"""
    result = run_in(tmp_path, script)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == model.predict(frame_of(waves()))["forecast"].tolist()


@pytest.mark.parametrize(
    ("hidden", "use"),
    [
        ("forecasting", "forecastd.Client"),
        ("model_store", "forecastd.load"),
        ("training", "forecastd.train('data.csv')"),
        ("app", "from forecastd.cli.main import main; exit(main(['serve']))"),
    ],
)
def test_a_module_that_hides_one_of_ours_is_named(tmp_path, hidden, use):
    (tmp_path / f"{hidden}.py").write_text("raise SystemExit('it was imported')")
    result = run_in(tmp_path, f"import forecastd; {use}")
    assert f"{tmp_path / hidden}.py hides forecastd's own package" in result.stderr
