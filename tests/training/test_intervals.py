import numpy as np
import pytest

from forecasting.models.interface import Batch
from forecasting.models.intervals import describe, log_widths
from forecasting.models.scaler import Inputs
from forecasting.scores import pinball
from tests.models import WINDOW, readings_of, train_tiny, waves
from training.windows import Windows


@pytest.mark.parametrize("architecture", ["ridge", "dsanet"])
def test_widths_follow_the_sun_and_beat_constant_ones(store, architecture):
    rows = 6000
    sun = np.sin(2 * np.pi * np.arange(rows) / 24).clip(0).round(6)[:, None]
    readings = readings_of(sun * np.random.default_rng(0).uniform(0.4, 1, (rows, 3)) * [1, 10, 100])
    train_tiny(store, architecture, readings, split=(0.6, 0.2, 0.2), max_steps=400)
    model, test = store.open(architecture).model(), range(4800, rows)
    windows = Windows(model.spec, readings)
    batch, truth = windows.cut(np.arange(4800, rows - 4), test)
    points, quantiles, *_ = model.predict(batch, (0.1, 0.9))

    day, spans = truth > 0, (quantiles[1] - quantiles[0]) / [1, 10, 100]
    assert 0.74 < ((quantiles[0] <= truth) & (truth <= quantiles[1]))[day].mean() < 0.86
    assert np.median(spans[~day]) < 0.1 * np.median(spans[day])
    constant = (points + np.quantile(truth - points, (0.1, 0.9), axis=0)[:, None]).clip(0)
    assert pinball(truth, quantiles, (0.1, 0.9)).mean() < 0.9 * pinball(truth, constant, (0.1, 0.9)).mean()


@pytest.mark.parametrize("roughness", [0.5, 2])
def test_widths_follow_later_readings_that_are_calmer_or_rougher(store, roughness):
    noise = np.random.default_rng(0).normal(size=(5000, 3))
    noise[4000:] *= roughness
    values = 100 + noise.cumsum(0)
    train_tiny(store, "naive", readings_of(values[:4000]))
    model = store.open("naive").model()
    batch, truth = Windows(model.spec, readings_of(values)).cut(np.arange(4000 + WINDOW, 4990), range(4000, 5000))
    low, high = model.predict(batch, (0.1, 0.9)).quantiles
    assert 0.7 < ((low <= truth) & (truth <= high)).mean() < 0.9


def test_an_unfamiliar_window_gets_no_absurd_interval(zoo):
    random = np.random.default_rng(0)
    windows, points = random.normal(size=(50, 32, 3)).astype(np.float32), np.zeros((50, 4, 3), np.float32)
    shapes = {"input": (16, 8), "series": (3, 8), "below": (8, 4), "above": (8, 4)}
    shapes |= {f"{side}_{part}": 1 for side in ("below", "above") for part in ("headroom", "bias")}
    wild = {name: random.normal(size=shape) for name, shape in shapes.items()}
    features = describe(zoo.open("ridge").manifest.spec, Inputs(windows, None, 0, 1), points)
    shares = np.exp(log_widths(wild, *features, slice(None))).swapaxes(2, 3) / np.ptp(windows, 1, keepdims=True)
    assert shares.max() == pytest.approx(1, abs=0.01)


def quantiles_after(store, values, levels):
    train_tiny(store, "ridge", readings_of(values))
    return store.open("ridge").model().predict(Batch(values[None, -WINDOW:]), levels).quantiles


def test_a_shift_in_the_validation_rows_does_not_wreck_later_intervals(store):
    values = waves()
    values[1000:] += 80
    assert np.abs(quantiles_after(store, values, (0.01, 0.99)) - values[-1]).max() < 400


def test_rare_sales_beside_a_smooth_series_leave_each_its_own_quantiles(store):
    random = np.random.default_rng(0)
    values = random.normal(100, 10, (3000, 3))
    values[:, 0] = (random.random(3000) < 0.05) * random.integers(10, 30, 3000)
    middle, highest = np.median(quantiles_after(store, values, (0.5, 0.99)), axis=(1, 2))
    assert 15 < highest[0] < 40
    assert middle[1:] == pytest.approx(100, abs=2)
    assert highest[1:] == pytest.approx(123, abs=6)


def test_one_validation_row_still_gives_an_interval_around_the_forecast(store):
    values = np.random.default_rng(0).normal(10, 1, (12, 1))
    train_tiny(store, "ridge", readings_of(values, "a"), window=4, horizon=1)
    points, (low, high), *_ = store.open("ridge").model().predict(Batch(values[None, -4:]), (0.1, 0.9))
    assert low + 0.3 < points < high - 0.3


def test_rare_sales_show_in_the_highest_quantile(store):
    random = np.random.default_rng(0)
    sales = (random.random((3000, 3)) < 0.05) * random.integers(10, 30, (3000, 3)).astype(float)
    usual, highest = quantiles_after(store, sales, (0.8, 0.99))
    assert usual.max() < 3
    assert 15 < np.median(highest) < 40


def test_for_rare_sales_a_network_gives_the_mean_as_its_forecast_and_a_median_of_none(store):
    random = np.random.default_rng(0)
    sales = (random.random((3000, 3)) < 0.2) * random.integers(1, 4, (3000, 3)) * np.array([1, 10, 1000.0])
    model = train_tiny(store, "dsanet", readings_of(sales), max_steps=300).version.model()
    batch, _ = Windows(model.spec, readings_of(sales)).cut(np.arange(2700, 2990), range(3000))
    points, (median, high), *_ = model.predict(batch, (0.5, 0.95))
    assert points.mean((0, 1)) == pytest.approx(sales.mean(0), rel=0.2)
    assert (median.mean((0, 1)) < 0.1 * sales.mean(0)).all()
    assert (high.mean((0, 1)) > 3 * sales.mean(0)).all()
