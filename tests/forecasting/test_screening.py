"""Windows with wild readings, shifts and long gaps, for both networks and ridge."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecasting.errors import InputError
from forecasting.models.gaps import fill_gaps
from forecasting.models.interface import Batch
from model_store.store import Store
from tests.models import SERIES, forecast_of, readings_of, train_tiny, waves

WINDOW, HORIZON = 96, 6
LATER = waves(500, seed=7)
ENDS = np.arange(WINDOW, 490)[:, None]


@pytest.fixture(scope="module", params=["dsanet", "cgmf", "ridge"])
def forecaster(request, tmp_path_factory):
    store = Store(str(tmp_path_factory.mktemp("screening")))
    return train_tiny(store, request.param, readings_of(waves(3000)), window=WINDOW, horizon=HORIZON)[0].forecaster()


def examples():
    return LATER[ENDS + np.arange(-WINDOW, 0)], LATER[ENDS + np.arange(HORIZON)]


def scores(forecaster, windows, truth):
    """For each series, its MAE and the coverage of its 80% interval."""
    points, (low, high), *_ = forecaster.model.predict(Batch(windows), (0.1, 0.9))
    return np.abs(points - truth).mean((0, 1)), ((low <= truth) & (truth <= high)).mean((0, 1))


def test_clean_windows_have_no_findings(forecaster):
    assert not forecaster.model.predict(Batch(examples()[0])).findings


@pytest.mark.parametrize(
    ("rows", "reading"),
    [(-30, 9999), (-1, -999), (-90, 431.7), (slice(-20, -8), 3.4e38), ([-3, -20, -33, -41, -60], 5000)],
)
def test_a_wild_reading_is_a_gap_and_is_named(forecaster, rows, reading):
    wild, gapped = LATER[:WINDOW].copy(), LATER[:WINDOW].copy()
    wild[rows, 0], gapped[rows, 0] = reading, np.nan
    found, expected = (forecast_of(forecaster, values, levels=(0.01,)) for values in (wild, gapped))
    np.testing.assert_equal([found.points, found.quantiles], [expected.points, expected.quantiles])
    assert found.notes[0].startswith(f"'north' has a reading of {reading:g} at 2026-01-0")


def test_a_wild_reading_costs_little_accuracy(forecaster):
    windows, truth = examples()
    clean, _ = scores(forecaster, windows, truth)
    windows[:, -30, 1] = windows[:, -1, 2] = 9999
    assert (scores(forecaster, windows, truth)[0] < 1.1 * clean).all()


@pytest.mark.parametrize("since", [48, 70, WINDOW])
@pytest.mark.parametrize("change", [lambda values: values + 50, lambda values: values * 30, lambda values: values - 15])
def test_two_cycles_after_a_shift_it_is_followed_and_the_others_are_unharmed(forecaster, since, change):
    windows, truth = examples()
    clean, _ = scores(forecaster, windows, truth)
    windows[:, -since:, 2], truth[..., 2] = change(windows[:, -since:, 2]), change(truth[..., 2])
    errors, coverage = scores(forecaster, windows, truth)
    assert errors[2] < 1.2 * np.abs(windows[:, -24 : HORIZON - 24, 2] - truth[..., 2]).mean()
    assert coverage[2] > 0.65
    assert (errors[:2] < 1.1 * clean[:2]).all()


@pytest.mark.parametrize(("slumped", "lasts"), [(slice(-48, None), True), (slice(None), True), (slice(-48), False)])
def test_a_series_that_slumps_to_a_share_of_its_size_or_recovers_is_followed(store, slumped, lasts):
    """Its weekends are so low that no jump in level gives it away."""
    week = np.where(np.arange(3500) // 24 % 7 > 4, 0.6, 1)[:, None]
    values = (waves(3500) - [12, 42, -8]).clip(0) * week
    forecaster = train_tiny(store, "ridge", readings_of(values[:3000]), window=WINDOW, horizon=HORIZON)[0].forecaster()
    windows, truth = values[3000 + ENDS + np.arange(-WINDOW, 0)], values[3000 + ENDS + np.arange(HORIZON)]
    assert not forecaster.model.predict(Batch(windows)).findings
    windows[:, slumped, 2] *= 0.25
    truth[..., 2] *= 0.25 if lasts else 1
    seasonal_naive = np.abs(windows[:, -24 : HORIZON - 24] - truth)[..., 2].mean()
    assert scores(forecaster, windows, truth)[0][2] < 1.5 * seasonal_naive


@pytest.mark.parametrize(("row", "decimals", "wild"), [(-30, 0, [1]), (-1, 0, [0, 1]), (-30, 2, [0, 1])])
def test_a_code_within_the_range_of_a_series_is_wild_unless_it_may_well_be_true(store, row, decimals, wild):
    values = 9999 + 3000 * np.sin(np.arange(1300)[:, None] * np.pi / 12 + [0, np.pi / 2])
    values = (values + np.random.default_rng(0).normal(0, 50, values.shape)).round(decimals)
    readings = readings_of(values[:1200], ("near", "far"))
    model = train_tiny(store, "ridge", readings, window=WINDOW, horizon=HORIZON)[0].model()
    window = values[1200 - row - WINDOW : 1200 - row].copy()
    window[row] = 9999
    found = [finding[1:] for finding in model.predict(Batch(window[None])).findings]
    assert found == [(column, "wild", WINDOW + row) for column in wild]


def test_a_shift_is_followed_after_an_outage_too(forecaster):
    windows, truth = examples()
    windows[:, 8:36, 2] = 1
    windows[:, -48:, 2] += 50
    assert scores(forecaster, windows, truth + np.array([0, 0, 50]))[0][2] < 1.5


def test_a_negative_reading_is_wild_in_a_series_that_never_has_one(forecaster):
    values = LATER[:WINDOW].copy()
    values[-1, 0] = -5
    assert forecast_of(forecaster, values).notes[0].startswith("'north' has a reading of -5")


def test_a_shift_is_followed_in_a_new_series_too_and_growth_is_none(forecaster):
    windows, truth = examples()
    names = ("north", "south", "harbour")
    grown = windows + np.arange(WINDOW)[:, None] * [0, 0, 5]
    assert not forecaster.model.predict(Batch(grown, series=names)).findings
    windows[:, -48:, 2] += 50
    points = forecaster.model.predict(Batch(windows, series=names)).points
    assert np.abs(points - truth - 50)[..., 2].mean() < 1.5


def test_a_series_that_has_just_leapt_does_not_take_the_others_along(forecaster):
    windows, truth = examples()
    clean, _ = scores(forecaster, windows, truth)
    windows[:, -6:, 2] += 80
    assert (scores(forecaster, windows, truth)[0][:2] < 1.05 * clean[:2]).all()


def test_an_outage_is_passed_over_and_a_series_that_stays_down_is_forecast_there(forecaster):
    windows, truth = examples()
    clean, _ = scores(forecaster, windows, truth)
    windows[:, -72:-24, 0] = 0
    assert scores(forecaster, windows, truth)[0][0] < 1.15 * clean[0]
    assert "'north' was at another level until 2026-01-03T23:00" in forecast_of(forecaster, windows[0]).notes[0]
    windows[0, -48:, 0] = 0
    down = forecast_of(forecaster, windows[0], levels=(0.1, 0.9))
    assert (down.points[:, 0].tolist(), down.quantiles[0.1][0, 0]) == ([0] * HORIZON, 0)
    assert down.quantiles[0.9][0, 0] == pytest.approx(20, abs=1)
    assert "has stayed at 0 for 72 rows" in down.notes[0]


@pytest.mark.parametrize("gap", [slice(-3, None), slice(-60, None), slice(None, -30)])
def test_intervals_stay_honest_for_a_series_that_is_late_or_new(forecaster, gap):
    windows, truth = examples()
    clean, whole = scores(forecaster, windows, truth)
    windows[:, gap, 2] = np.nan
    errors, coverage = scores(forecaster, windows, truth)
    assert coverage[2] == pytest.approx(whole[2], abs=0.1)
    assert errors[2] < 1.25 * clean[2]


@pytest.mark.parametrize("name", ["east", "harbour"])
def test_one_reading_gives_a_wider_interval_than_a_whole_window(forecaster, name):
    def width(values):
        low, high = forecast_of(forecaster, values, ("north", "south", name), levels=(0.1, 0.9)).quantiles.values()
        return (high - low)[:, 2].mean()

    values = LATER[:WINDOW] + np.array([0, 0, 20 * (name == "harbour")])
    whole = width(values)
    values[:-1, 2] = np.nan
    assert width(values) > whole


def test_a_late_random_walk_gets_a_wider_interval_and_a_note(store):
    values = 100 + np.random.default_rng(0).normal(size=(5000, 3)).cumsum(0)
    forecaster = train_tiny(store, "ridge", readings_of(values[:4000]), window=WINDOW, horizon=HORIZON)[0].forecaster()
    ends = np.arange(4000, 4990)[:, None]
    windows, truth = values[ends + np.arange(-WINDOW, 0)], values[ends + np.arange(HORIZON)]
    windows[:, -12:, 1] = np.nan
    assert scores(forecaster, windows, truth)[1] == pytest.approx([0.8] * 3, abs=0.1)
    [note] = forecast_of(forecaster, windows[0]).notes
    assert "'south' has had no reading for 12 rows, since 2026-01-04T11:00" in note


def test_peaks_and_promotions_that_training_showed_are_kept(store):
    random, values = np.random.default_rng(0), waves(3000)
    values[random.choice(2900, 12), 0] += random.uniform(100, 900, 12)
    for start in range(200, 2900, 500):
        values[start : start + 48, 1] *= 4
    version, _ = train_tiny(store, "ridge", readings_of(values), window=WINDOW, promote="always")
    windows = values[np.arange(WINDOW, 3000)[:, None] + np.arange(-WINDOW, 0)]
    assert version.model().predict(Batch(windows)).findings == []
    assert [note for note in version.manifest.data.notes if "were kept" not in note] == []
    assert version.manifest.spec.habits.highest[:2] == pytest.approx(values[:2800].max(0)[:2])


@pytest.mark.parametrize("only_reading", [0, 0.01])
def test_a_dormant_series_that_wakes_gets_an_interval_and_harms_no_other(store, only_reading):
    values = waves(3000)
    values[:, 2] = 0
    values[500, 2] = only_reading
    forecaster = train_tiny(store, "dsanet", readings_of(values), window=WINDOW, horizon=HORIZON)[0].forecaster()
    windows, truth = examples()
    asleep, _ = scores(forecaster, windows * [1, 1, 0], truth)
    windows[:, :-48, 2] = 0
    windows[:, -48:, 2] += 50
    errors, coverage = scores(forecaster, windows, truth + np.array([0, 0, 50]))
    assert (errors[:2] < 1.1 * asleep[:2]).all()
    assert errors[2] < 1.5
    assert coverage == pytest.approx([0.8] * 3, abs=0.1)


def test_a_series_that_has_only_just_woken_gets_an_interval_that_holds_both_levels(store):
    values = waves()
    values[:, 2] = 0
    values[500, 2] = 0.01
    forecaster = train_tiny(store, "ridge", readings_of(values), window=WINDOW, horizon=HORIZON)[0].forecaster()
    values[-2:, 2] = 90, 100
    forecast = forecast_of(forecaster, values, levels=(0.1, 0.5, 0.9))
    low, middle, high = (quantile[0, 2] for quantile in forecast.quantiles.values())
    assert (low < 1, low <= middle <= high, high >= 100) == (True, True, True)
    assert "'east' has just leapt to 100" in forecast.notes[0]


@pytest.mark.parametrize(("end", "rows"), [(3000, 48), (3000, 1500), (400, 20)])
def test_a_shift_inside_the_training_file_is_followed_too(store, end, rows):
    values = waves(end + HORIZON)
    values[end - rows :, 2] += 60
    options = {"window": WINDOW, "horizon": HORIZON, "refit": True, "promote": "always"}
    forecaster = train_tiny(store, "ridge", readings_of(values[:end]), **options)[0].forecaster()
    assert forecaster.spec.scaling.deviation[2] == pytest.approx(waves()[:, 2].std(), rel=0.1)
    assert np.abs(forecast_of(forecaster, values[:end]).points - values[end:])[:, 2].mean() < 1.5


def test_steady_growth_beyond_the_range_of_training_is_no_shift(store):
    values = waves(500) / 10 + np.arange(500)[:, None] * [1, 2, -1]
    version, _ = train_tiny(store, "ridge", readings_of(values[:300]), window=WINDOW, promote="always")
    windows = values[np.arange(300, 500)[:, None] + np.arange(-WINDOW, 0)]
    assert version.model().predict(Batch(windows)).findings == []


def test_a_wild_reading_of_a_known_input_is_a_gap_in_the_past_and_refused_in_the_future(zoo):
    forecaster, future = zoo.open("dsanet-known").forecaster(), {"north": [20.0] * 4}
    wild, gapped = waves(50), waves(50)
    wild[-9, 0], gapped[-9, 0] = 9999, np.nan
    np.testing.assert_equal(*(forecast_of(forecaster, values, future=future).points for values in (wild, gapped)))
    with pytest.raises(InputError, match="coming values of 'north' hold -999"):
        forecast_of(forecaster, gapped, future={"north": [20, -999, 20, 20]})


def test_without_screening_every_reading_counts(store):
    values = waves()
    values[[500, -1], 0] = 9999
    version, _ = train_tiny(store, "naive", readings_of(values), screening=False)
    forecast = forecast_of(version.forecaster(), values)
    assert (forecast.points[0, 0], forecast.notes, version.manifest.data.notes) == (pytest.approx(9999), (), ())


def test_notes_are_few_however_much_is_wrong(forecaster):
    values = LATER[:WINDOW].copy()
    values[::3] = -9999
    notes = forecast_of(forecaster, values).notes
    assert (len(notes), notes[-1]) == (6, f"{32 * len(SERIES) - 5} more readings were set aside as wild.")


@given(seed=st.integers(0, 1000), share=st.floats(0, 1), cycle=st.sampled_from([1, 2, 7, 12]))
def test_filling_keeps_the_readings_stays_near_them_and_ignores_the_rest_of_the_batch(seed, share, cycle):
    random = np.random.default_rng(seed)
    whole = random.normal(size=(3, 24, 4))
    gapped = np.where(random.random(whole.shape) < share, np.nan, whole)
    together, alone = gapped.copy(), gapped[1:2].copy()
    fill_gaps(together, cycle), fill_gaps(alone, cycle)
    np.testing.assert_array_equal(together[~np.isnan(gapped)], whole[~np.isnan(gapped)])
    np.testing.assert_allclose(together[1:2], alone, atol=1e-9)
    assert np.abs(together).max() < 10
