import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import forecastd
from forecastd.cli.main import main
from forecasting.errors import InputError, TooLargeError
from forecasting.pretrained import work
from tests.models import SERIES, csv_of, forecast_of, frame_of, long_frame_of, waves
from tests.pretrained.checkpoint import LEVELS, MOST_STEPS


@pytest.fixture(scope="module")
def model(pulled_path):
    return forecastd.load("chronos-2", pulled_path)


@pytest.fixture(scope="module")
def pipeline(pulled_path):
    from training.pretrained.pulling import open_checkpoint

    return open_checkpoint(pulled_path.with_name("tiny"))


def assert_agrees(table, expected, deviations):
    """`expected` is `[series, levels, steps]`. Random weights give quantiles in any order."""
    found = table[[f"q{level}" for level in LEVELS]].to_numpy().reshape(len(expected), -1, len(LEVELS))
    gaps = np.abs(found - np.sort(expected, axis=1).transpose(0, 2, 1)).mean((1, 2))
    assert (gaps < 0.05 * deviations).all()


@settings(max_examples=15)
@given(rows=st.integers(8, 1200), horizon=st.integers(1, MOST_STEPS), known=st.booleans(), seed=st.integers(0, 99))
def test_it_agrees_with_chronos_forecasting(model, pipeline, rows, horizon, known, seed):
    values = waves(rows + horizon, seed) - 60
    values[4:rows][np.random.default_rng(seed).random((rows - 4, 3)) < 0.1] = np.nan
    past = values[:rows].T
    if known:
        values[rows:, 1:] = np.nan
        table = model.predict(frame_of(values), known=["north"], quantiles=LEVELS)
        task = {"target": past[1:], "past_covariates": {"n": past[0]}, "future_covariates": {"n": values[rows:, 0]}}
    else:
        table, task = model.predict(frame_of(values[:rows]), horizon=horizon, quantiles=LEVELS), {"target": past}
    assert list(table.unique_id.unique()) == list(SERIES[known:])
    assert_agrees(table, pipeline.predict([task], horizon)[0].numpy(), np.nanstd(task["target"], axis=1))


def test_each_series_gets_its_own_inputs(model, pipeline):
    table = long_frame_of(frame_of(waves(104) - 60))
    random = np.random.default_rng(0)
    table = table.assign(price=random.normal(size=len(table)), offer=random.choice(["a", "b", "c"], len(table)))
    table.loc[table.ds > table.ds[99], "y"] = np.nan
    tasks = [
        {
            "target": own.y.to_numpy()[:100],
            "past_covariates": {"price": own.price.to_numpy()[:100], "offer": own.offer.to_numpy(str)[:100]},
            "future_covariates": {"price": own.price.to_numpy()[100:], "offer": own.offer.to_numpy(str)[100:]},
        }
        for _, own in table.groupby("unique_id", sort=False)
    ]
    expected = np.concatenate([each.numpy() for each in pipeline.predict(tasks, 4)])
    found = model.predict(table, known=["price", "offer"], quantiles=LEVELS).set_index("unique_id").loc[list(SERIES)]
    assert_agrees(found, expected, waves(100).std(0))


@pytest.mark.parametrize(("freq", "steps"), [("h", 24), ("D", 14), ("MS", 12), ("B", 10)])
def test_the_horizon_and_times_follow_the_readings(model, freq, steps):
    times = pd.date_range("1990-01-01", periods=300 + steps, freq=freq, tz="Europe/Berlin")
    table = model.predict(pd.Series(waves(300)[:, 0], times[:300], name="sales"))
    assert list(table.ds) == list(times[300:])


def test_faulty_series_are_named_and_spoil_no_other(model):
    values = np.column_stack([waves(200), np.full(200, 0.1), np.full(200, np.nan)])
    values[-5:, 1] = values[150, 0] = np.nan
    clean = forecast_of(model.forecaster, values, series := (*SERIES, "flat", "empty"), levels=(0.1, 0.9))
    values[150, 0] = -999
    forecast = forecast_of(model.forecaster, values, series, levels=(0.1, 0.9))
    np.testing.assert_array_equal(forecast.points, clean.points)
    notes = " ".join(forecast.notes)
    assert "'north' has a reading of -999 at 2026-01-07T06:00:00" in notes
    assert "'south' has had no reading for 5 rows" in notes
    assert "'flat' has stayed at 0.1" in notes
    assert "'empty' has no reading" in notes
    assert forecast.filled == {"north": 1, "south": 5, "empty": 200}
    np.testing.assert_allclose(forecast.points[:, 3:], [[0.1, np.nan]] * len(forecast.points))


@given(rows=st.integers(2, 80), width=st.integers(1, 120), size=st.sampled_from([1e-20, 1, 1e30]))
@settings(max_examples=20)
def test_quantiles_rise_and_counts_stay_positive(model, rows, width, size):
    counts = np.random.default_rng(rows).poisson(0.3, (rows, width)) * size
    levels = (0.01, 0.25, 0.5, 0.99)
    forecast = forecast_of(model.forecaster, counts, [f"s{n}" for n in range(width)], levels=levels, horizon=3)
    quantiles = np.array([np.zeros((3, width)), *forecast.quantiles.values()])
    assert (np.diff(quantiles, axis=0) >= -1e-12 * size).all()
    np.testing.assert_allclose(forecast.points, forecast.quantiles[0.5])


@given(channels=st.integers(1, 6000), rows=st.integers(1, 8192), horizon=st.integers(1, 1024))
def test_work_is_bounded_or_refused(channels, rows, horizon):
    def patches(read):
        return channels * (math.ceil(read / 16) + 1 + math.ceil(horizon / 16))

    try:
        read = work.rows_to_read(channels, rows, horizon)
    except TooLargeError:
        assert patches(min(rows, work.FEWEST_ROWS)) > work.MOST_PATCHES
    else:
        assert min(rows, work.FEWEST_ROWS) <= read <= rows
        assert patches(read) <= work.work_of(channels, rows, horizon) <= work.MOST_PATCHES


def test_what_it_cannot_take_is_explained(model):
    values = waves(100)
    with pytest.raises(TooLargeError, match=r"takes 4,096 series .* found 5,000"):
        forecast_of(model.forecaster, np.ones((40, 5000)), [f"s{n}" for n in range(5000)])
    with pytest.raises(InputError, match=f"horizon must be from 1 to {MOST_STEPS}"):
        model.predict(frame_of(values), horizon=MOST_STEPS + 1)
    with pytest.raises(InputError, match="needs the coming values of 'north': add 4 rows"):
        model.predict(frame_of(values), known=["north"], horizon=4)
    with pytest.raises(InputError, match="missing: 'west'"):
        forecast_of(model.forecaster, values, future={"west": [1.0]})
    with pytest.raises(InputError, match="looks like a code"):
        forecast_of(model.forecaster, values, future={"north": [20.0, -999.0]})
    with pytest.raises(InputError, match="repeated: 'a'"):
        forecast_of(model.forecaster, values, ("a", "b", "a"))


def test_the_command_line_plots_any_file(pulled_path, tmp_path, capsys):
    values = waves(300)
    values[-6:, 1:] = np.nan
    (tmp_path / "data.csv").write_text(csv_of(values))
    flags = ["--known", "north", "--store", pulled_path, "--plot", tmp_path / "plot.png"]
    assert main(list(map(str, ["predict", "chronos-2", tmp_path / "data.csv", *flags]))) == 0
    header, *rows = capsys.readouterr().out.splitlines()
    assert (header, len(rows)) == ("timestamp,south,east", 6)
    assert (tmp_path / "plot.png").stat().st_size
    assert main(["models", "--store", str(pulled_path)]) == 0
    assert "chronos-2  1        default  chronos-2" in capsys.readouterr().out


def test_one_reading_is_no_constant(model):
    values = waves(50)
    values[:-1, 0] = np.nan
    table = model.predict(frame_of(values), horizon=1, quantiles=[0.1, 0.9])
    assert table["q0.1"][0] < table["forecast"][0] == values[-1, 0] < table["q0.9"][0]
    assert not any("stayed" in note for note in table.attrs["notes"])


def test_a_quantile_of_counts_is_never_just_above_zero(model):
    counts = np.random.default_rng(0).poisson([0.5, 1, 2], (200, 3)).astype(float)
    quantiles = model.predict(frame_of(counts), horizon=MOST_STEPS, quantiles=LEVELS).filter(like="q0").to_numpy()
    assert (quantiles.min(), quantiles[quantiles > 0].min() >= 0.5) == (0, True)
