"""One version forecasts some of its series, new ones, and short windows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecasting.architectures import NETWORKS
from forecasting.errors import InputError
from forecasting.models import network_model
from forecasting.models.gaps import repeat_history
from forecasting.models.interface import Batch
from forecasting.query import make_query
from tests.models import HORIZON, SERIES, WINDOW, forecast_of, readings_of, train_tiny, waves

LATER = waves(500, seed=7)
ENDS = np.arange(WINDOW, 490)[:, None]
WINDOWS, TRUTH = LATER[ENDS + np.arange(-WINDOW, 0)], LATER[ENDS + np.arange(HORIZON)]
every_model = pytest.mark.parametrize("name", [*NETWORKS, "ridge"])


def error_and_coverage(model, windows, series, truth):
    points, (low, high), *_ = model.predict(Batch(windows, series=series), (0.1, 0.9))
    return np.abs(points - truth)[..., -1].mean(), ((low <= truth) & (truth <= high))[..., -1].mean()


@every_model
def test_a_series_is_forecast_nearly_as_well_alone_and_under_a_new_name_in_other_units(zoo, name):
    model = zoo.open(name).model()
    whole, _ = error_and_coverage(model, WINDOWS, SERIES, TRUTH)
    alone, _ = error_and_coverage(model, WINDOWS[..., 2:], ("east",), TRUTH[..., 2:])
    new, coverage = error_and_coverage(model, 1e6 + 500 * WINDOWS[..., 2:], ("west",), 1e6 + 500 * TRUTH[..., 2:])
    assert max(alone, new / 500) < 1.15 * whole
    assert 0.65 < coverage < 0.95


@every_model
@given(rows=st.integers(1, WINDOW), columns=st.lists(st.integers(0, 4), min_size=1, unique=True))
def test_any_series_and_rows_give_ordered_quantiles_whatever_shares_their_batch(zoo, name, rows, columns):
    forecaster = zoo.open(name).forecaster()
    series = [(*SERIES, "west", "up")[column] for column in columns]
    values = LATER[:rows, [column % 3 for column in columns]]
    query, other = (
        make_query(forecaster.spec, readings, levels=(0.01, 0.5, 0.99))
        for readings in (readings_of(values, series, timed=False), readings_of(LATER))
    )
    [alone], (_, together) = forecaster.forecast([query]), forecaster.forecast([other, query])
    assert (alone.series, alone.filled, alone.points.shape) == (tuple(series), {}, (HORIZON, len(series)))
    assert (np.diff(list(alone.quantiles.values()), axis=0) >= 0).all()
    np.testing.assert_allclose(together.points, alone.points, atol=1e-4)


def test_new_names_slips_and_short_windows_are_noted(zoo):
    forecast = forecast_of(zoo.open("dsanet").forecaster(), LATER[:20], ("North", "harbour", "east"))
    assert forecast.notes == (
        "Not met in training, and so forecast from the window alone: 'North', 'harbour'.",
        "'North' may be a slip for 'north'.",
        "The window has 20 rows. The model does best with 32.",
    )
    assert forecast.timeline.iso()[0] == "2026-01-01T20:00:00+00:00"


def test_a_wild_reading_in_a_short_window_or_a_new_series_is_found_in_its_row(zoo):
    forecaster = zoo.open("dsanet").forecaster()
    for name, reading in (("north", 5000), ("west", -999), ("west", 5000)):
        values = LATER[:28, :1].copy()
        values[5] = reading
        forecast = forecast_of(forecaster, values, (name,))
        assert f"{reading} at 2026-01-01T05:00" in forecast.notes[-1]
        assert np.abs(forecast.points - LATER[28:32, :1]).max() < 12


def test_a_request_needs_its_known_series_and_something_to_forecast(zoo):
    forecaster, future = zoo.open("dsanet-known").forecaster(), {"north": [20.0, None, None, 21.0]}
    assert np.isfinite(forecast_of(forecaster, LATER[:, :2], SERIES[:2], future=future).points).all()
    with pytest.raises(InputError, match="missing: 'north'"):
        forecast_of(forecaster, LATER[:, 1:], SERIES[1:], future=future)
    with pytest.raises(InputError, match="must hold a series to forecast, such as 'south'"):
        forecast_of(forecaster, LATER[:, ::2], SERIES[::2], future=future)


def test_bounds_for_all_series_hold_for_a_new_one(store):
    forecaster = train_tiny(store, "ridge", bounds={None: (None, 18.0)}).version.forecaster()
    assert forecast_of(forecaster, LATER[:, 1:2], ("west",)).points.max() == 18


def test_many_series_are_forecast_and_explained_in_groups(zoo, monkeypatch):
    model, names = zoo.open("dsanet").model(), (*SERIES, "a", "b", "c")
    apart = [model.predict(Batch(WINDOWS[:5], series=part), (0.9,)) for part in (names[:3], names[3:])]
    monkeypatch.setattr(network_model, "LARGEST_GROUP", 4)
    batch = Batch(np.tile(WINDOWS[:5], 2), series=names)
    for place, found in enumerate(model.predict(batch, (0.9,))[:2]):
        np.testing.assert_allclose(found, np.concatenate([each[place] for each in apart], -1), atol=1e-4)
    assert not model.relations(batch._replace(windows=batch.windows[:1]))[:3, 3:].any()


@pytest.mark.parametrize("name", NETWORKS)
def test_an_explanation_is_scaled_by_the_networks_share_of_the_forecast(zoo, name):
    version, batch = zoo.open(name), Batch(WINDOWS[:1])
    weights = version.model().relations(batch)
    assert weights[1].argmax() == 0
    assert 0 < weights.sum(1).max() <= np.mean(version.manifest.blend["network"]) + 1e-6
    version.weights["network"]["network_share"] = np.zeros(HORIZON, np.float32)
    assert not version.model().relations(batch).any()


@given(first=st.integers(0, 27))
def test_a_short_history_is_repeated_backwards_in_whole_cycles(first):
    whole = np.tile(np.arange(7, dtype=np.float32), 5)[None, :, None]
    windows = whole.copy()
    windows[:, :first] = np.nan
    repeat_history(windows, np.isnan(windows), (7,), 1)
    np.testing.assert_array_equal(windows, whole)
