"""Inputs and attributes of each series in a long table, and the calendar."""

import numpy as np
import pandas as pd
import pytest

import forecastd
from forecasting.errors import InputError
from tests.models import tiny_settings

SHOPS, DAYS, HORIZON = 30, 400, 7


def shops():
    """A promotion adds 60%, and a display in the window takes a series 30% up. Sizes differ a hundredfold."""
    random = np.random.default_rng(0)
    table = pd.MultiIndex.from_product(
        [[f"shop {shop}" for shop in range(SHOPS)], pd.date_range("2025-01-01", periods=DAYS)],
        names=["unique_id", "ds"],
    ).to_frame(index=False)
    table["promo"] = (random.random(len(table)) < 0.1) * 1.0
    table["display"] = random.choice(["none", "shelf", "window"], len(table), p=[0.8, 0.1, 0.1])
    table["region"] = np.repeat(["coast", "hills", "town"], len(table) // 3)
    usual = np.repeat(np.geomspace(10, 1000, SHOPS), DAYS) * (1 + 0.2 * (table["ds"].dt.day_of_week > 4))
    lift = (1 + 0.6 * table["promo"]) * (1 + 0.3 * (table["display"] == "window"))
    return table.assign(y=usual * lift * random.normal(1, 0.08, len(table)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    options = {"known": ["promo", "display"], "static": ["region"], "window": 28, "horizon": HORIZON, "refit": False}
    settings = tiny_settings("dsanet") | {"batch": 8}
    return forecastd.train(
        shops(), store=tmp_path_factory.mktemp("shops"), max_steps=300, set=settings, progress=None, **options
    )


def coming(**planned):
    table = shops()
    last = table["ds"] > table["ds"].max() - pd.Timedelta(days=HORIZON)
    for name, value in ({"y": np.nan, "promo": 0.0, "display": "none"} | planned).items():
        table.loc[last, name] = value
    return table


def lift(model, change=lambda table: table, **planned):
    with_it, without = (model.predict(change(coming(**each)))["forecast"] for each in (planned, {}))
    return (with_it / without).mean() - 1


def test_a_planted_promotion_and_a_text_category_are_recovered(model):
    assert lift(model, promo=1.0) == pytest.approx(0.6, abs=0.1)
    assert lift(model, display="window") == pytest.approx(0.3, abs=0.07)
    assert lift(model, display="shelf") == pytest.approx(0, abs=0.05)


def test_a_new_shop_alone_responds_as_the_others_do(model):
    def as_new(table):
        return table[table["unique_id"] == "shop 3"].assign(unique_id="harbour", region="island")

    assert lift(model, as_new, promo=1.0) == pytest.approx(0.6, abs=0.2)
    assert (
        "'region' has categories that the model does not know: 'island'."
        in model.predict(as_new(coming())).attrs["notes"]
    )


def test_a_promotion_does_not_run_on_where_coming_values_are_lacking(model):
    table = coming()
    table.loc[table["ds"] == table["ds"].max() - pd.Timedelta(days=HORIZON), "promo"] = 1.0
    told, untold = model.predict(table), model.predict(table[table["y"].notna() | (table["unique_id"] != "shop 3")])
    assert (untold["forecast"] / told["forecast"])[told["unique_id"] == "shop 3"].mean() == pytest.approx(1, abs=0.15)
    assert any("'promo' lacks coming values for 'shop 3'" in note for note in untold.attrs["notes"])
    with pytest.raises(InputError, match="'promo' hold -999"):
        model.predict(coming(promo=-999.0))


def test_a_file_with_coming_rows_can_be_evaluated(model):
    assert model.evaluate(coming()).loc["model", "wape"] < 0.15


def test_gaps_in_inputs_and_a_left_out_attribute_are_taken(model):
    table = coming()
    whole = model.predict(table)["forecast"]
    np.testing.assert_allclose(model.predict(table.drop(columns="region"))["forecast"], whole)
    table.loc[(table["promo"] == 0) & (table.index % 9 == 0), ["promo", "display"]] = np.nan
    assert (model.predict(table)["forecast"] / whole).sub(1).abs().mean() < 0.05


def test_what_is_lacking_is_named(model):
    with pytest.raises(InputError, match="coming values of 'promo', 'display': add 7 rows to the end of each series"):
        model.predict(shops())
    with pytest.raises(InputError, match="long table with the columns 'display'"):
        model.predict(coming().drop(columns="display"))
    with pytest.raises(InputError, match="promo"):
        model.predict(coming().assign(promo="soon"))


def test_a_backtest_takes_the_inputs_and_any_of_the_series(model):
    table = shops().query("region == 'coast'")
    scores = model.evaluate(table)["mase"]
    assert scores["model"] < 0.7 * scores["ridge"]
    assert model.backtest(table, every=7)["unique_id"].nunique() == 10


@pytest.mark.parametrize("helps", [True, False])
def test_the_calendar_is_kept_if_it_helps_and_is_never_needed(store_path, helps):
    times = pd.date_range("2026-01-01", periods=1500, freq="h")
    noise = np.random.default_rng(0).normal(size=(1500, 2))
    table = pd.DataFrame(noise + helps * 6 * (times.hour >= 12)[:, None], times, ["a", "b"])
    options = {"window": 6, "horizon": 3, "max_steps": 250, "refit": False, "set": tiny_settings("dsanet")}
    model = forecastd.train(table, store=store_path, progress=None, calendar=None if helps else False, **options)
    timed, untimed = (model.predict(each)["forecast"][0] for each in (table[:1500], table.reset_index(drop=True)))
    assert (model.spec.calendar, timed > 3, untimed > 3) == (helps, helps, False)
