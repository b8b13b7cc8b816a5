import numpy as np
import pytest

from forecasting.architectures import NETWORKS
from forecasting.cores import usable_cores
from forecasting.errors import InputError
from forecasting.models.known import find_holidays, time_features
from forecasting.query import make_query
from model_store.store import Store
from tests.models import HORIZON, WINDOW, forecast_of, readings_of, train_tiny, waves

AWKWARD = ("zero", "constant", "billion", "late", "early", "absent", "sales", "capped", "signed")


def awkward_values(rows=1200):
    base = waves(rows)
    late, early, absent = (base[:, 0].copy() for _ in range(3))
    late[:600], early[700:], absent[:1100] = np.nan, np.nan, np.nan
    sales = base[:, 2].clip(0)
    columns = [
        np.zeros(rows),
        np.full(rows, 0.1),
        1e9 + base[:, 2] / 100,
        late,
        early,
        absent,
        sales,
        sales,
        base[:, 2],
    ]
    return np.column_stack(columns)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    store = Store(str(tmp_path_factory.mktemp("awkward")))
    train_tiny(store, "dsanet", readings_of(awkward_values(), AWKWARD), bounds={"capped": (1.0, 2.0)}, max_steps=60)
    assert all(np.isfinite(s.rse + s.corr).all() for s in store.open("dsanet").manifest.backtest.values())
    return store.open("dsanet").forecaster()


def by_name(forecaster, values):
    """`[point and three quantiles, steps]` for each series."""
    forecast = forecast_of(forecaster, values, AWKWARD, levels=(0.01, 0.5, 0.99))
    return dict(zip(AWKWARD, np.array([forecast.points, *forecast.quantiles.values()]).transpose(2, 0, 1), strict=True))


def test_awkward_series_all_work(awkward):
    values = awkward_values()
    found = by_name(awkward, values[:-HORIZON])
    assert (found["zero"] == 0).all()
    assert (found["constant"] == 0.1).all()
    assert np.isnan(found["early"]).all()
    for name, tolerance in (("billion", 0.04), ("late", 7), ("absent", 8)):
        np.testing.assert_allclose(found[name][0], values[-HORIZON:, AWKWARD.index(name)], atol=tolerance, rtol=0)


def test_bounds_hold_for_points_and_quantiles_and_leave_other_series_alone(awkward):
    day = [by_name(awkward, awkward_values()[:end]) for end in range(1100, 1124)]
    sales, capped, signed = (np.array([found[name] for found in day]) for name in ("sales", "capped", "signed"))
    assert sales.min() == 0
    assert (capped.min(), capped.max()) == (1, 2)
    assert signed[:, 0].min() < -1


def test_a_negative_reading_in_the_window_lifts_the_bound(awkward):
    values = awkward_values()
    values[:, AWKWARD.index("sales")] -= 10
    assert by_name(awkward, values)["sales"][0].min() < 0


def test_a_series_that_was_constant_may_wake_without_upsetting_the_others(awkward):
    values = awkward_values()
    before = by_name(awkward, values)["signed"][0]
    values[:, 0] = 1e6 * values[:, AWKWARD.index("late")]
    after = by_name(awkward, values)
    assert ((after["zero"][0] > 1e7) & (after["zero"][0] < 3e7)).all()
    np.testing.assert_allclose(after["signed"][0], before, atol=0.5)


def test_baselines_follow_their_rules(zoo):
    values = waves(100)
    naive, seasonal = (forecast_of(zoo.open(name).forecaster(), values).points for name in ("naive", "seasonal-naive"))
    np.testing.assert_allclose(naive, values[[-1] * HORIZON], atol=1e-5)
    np.testing.assert_allclose(seasonal, values[-24 : -24 + HORIZON], atol=1e-5)


@pytest.mark.parametrize("name", [*NETWORKS, "var"])
def test_models_that_see_other_series_learn_the_lead_that_ridge_cannot(zoo, name):
    backtest = zoo.open(name).manifest.backtest
    assert backtest["model"].mae[0] < 0.85 * backtest["ridge"].mae[0]


def test_columns_are_matched_by_name(zoo):
    forecaster, values = zoo.open("dsanet").forecaster(), waves(WINDOW)
    swapped = forecast_of(forecaster, values[:, ::-1], ("east", "south", "north"))
    assert swapped.series == ("east", "south", "north")
    np.testing.assert_array_equal(swapped.points[:, ::-1], forecast_of(forecaster, values).points)
    with pytest.raises(InputError, match="missing: 'south'; unknown: 'soth'"):
        forecast_of(zoo.open("var").forecaster(), values, ("north", "soth", "east"))


def test_filling_uses_nothing_from_before_the_window_and_is_counted(zoo):
    forecaster, values = zoo.open("ridge").forecaster(), waves(100)
    values[-WINDOW : -WINDOW + 3, 1] = np.nan
    long, short = forecast_of(forecaster, values), forecast_of(forecaster, values[-WINDOW:])
    assert long.filled == {"south": 3}
    np.testing.assert_array_equal(long.points, short.points)


@pytest.mark.parametrize("name", NETWORKS)
def test_known_values_and_the_calendar_move_the_forecast_of_the_targets(zoo, name):
    forecaster = zoo.open(f"{name}-known").forecaster()

    def south(first, north):
        query = make_query(forecaster.spec, readings_of(waves(WINDOW), first=first), {"north": [north] * HORIZON})
        [forecast] = forecaster.forecast([query])
        assert forecast.series == ("south",)
        return forecast.points

    assert not np.allclose(south(0, 15.0), south(0, 25.0))
    assert not np.allclose(south(0, 15.0), south(7, 15.0))


def test_holidays_mark_their_day_and_the_days_around_it(zoo):
    days = np.arange("2031-06-28", "2031-07-10", dtype="datetime64[D]").astype("datetime64[us]")
    holidays = find_holidays("US", days)
    spec = zoo.open("ridge").manifest.spec.model_copy(update={"holidays": holidays})
    today, coming, been = np.split(time_features(spec, days)[:, -3 * (1 + len(holidays.names)) :], 3, axis=1)
    column = 1 + holidays.names.index("Independence Day")
    assert today[:, column].nonzero()[0].tolist() == [6]
    assert coming[3:7, column].tolist() == [0.25, 0.5, 1, 0]
    assert been[6:10, 0].tolist() == [0, 1, 0.5, 0.25]
    with pytest.raises(InputError, match="US or DE-BY"):
        find_holidays("Atlantis", days)


@pytest.mark.parametrize(
    "files", [{"cpu.max": "100000 100000"}, {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}]
)
def test_threads_are_sized_to_a_containers_quota(tmp_path, monkeypatch, files):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert usable_cores(tmp_path) == 64
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == 1


@pytest.mark.parametrize("region", ["US", "DE", "FR", "JP", "GB-ENG"])
def test_a_country_is_enough_for_holidays_unless_it_lacks_one_that_most_of_it_keeps(region):
    days = np.array(["2024-01-01", "2026-06-01"], "datetime64[us]")
    assert "New Year's Day" in find_holidays(region, days).names
    with pytest.raises(InputError, match=r"lacks Easter Monday.*GB-ENG"):
        find_holidays("GB", days)
