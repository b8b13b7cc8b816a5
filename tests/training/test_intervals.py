import numpy as np
import pytest

from forecasting.models.interface import Batch
from forecasting.models.intervals import widths
from forecasting.models.scaler import Inputs
from forecasting.scores import pinball
from tests.models import WINDOW, readings_of, train_tiny, waves
from training.windows import Windows


def test_widths_follow_the_sun_and_beat_constant_ones(store):
    rows = 6000
    sun = np.sin(2 * np.pi * np.arange(rows) / 24).clip(0).round(6)[:, None]
    readings = readings_of(sun * np.random.default_rng(0).uniform(0.4, 1, (rows, 3)) * [1, 10, 100])
    train_tiny(store, "ridge", readings, split=(0.6, 0.2, 0.2))
    model, test = store.open("ridge").model(), range(4800, rows)
    windows = Windows(model.spec, readings)
    batch, truth = windows.cut(np.arange(4800, rows - 4), test)
    points, quantiles, *_ = model.predict(batch, (0.1, 0.9))

    day, spans = truth > 0, (quantiles[1] - quantiles[0]) / [1, 10, 100]
    assert 0.75 < ((quantiles[0] <= truth) & (truth <= quantiles[1]))[day].mean() < 0.85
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


def test_an_unfamiliar_window_gets_no_absurd_interval():
    random = np.random.default_rng(0)
    windows, points = random.normal(size=(50, 32, 3)).astype(np.float32), np.zeros((50, 4, 3), np.float32)
    shapes = {"input": (16, 8), "series": (3, 8), "below": (8, 4), "above": (8, 4)}
    shapes |= {f"{side}_{part}": 1 for side in ("below", "above") for part in ("headroom", "bias")}
    wild = {name: random.normal(size=shape) for name, shape in shapes.items()}
    shares = np.array(widths(wild, Inputs(windows, None, 0, 1), points, 1)) / np.ptp(windows, 1, keepdims=True)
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
