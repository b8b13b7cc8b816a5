"""Refitting, and what a job that retrains every night meets."""

import shutil

import numpy as np
import pandas as pd
import pytest

import forecastd
from forecasting.query import make_query
from forecasting.readings import Readings
from tests.models import HORIZON, WINDOW, copy_version, frame_of, tiny_settings, waves
from tests.processes import Server

TABLE = frame_of(waves(1400))


def train(store_path, table, model="ridge", **options):
    shape = {} if "from_" in options else {"model": model, "window": WINDOW, "horizon": HORIZON}
    return forecastd.train(table, name="m", store=store_path, progress=None, **shape | options)


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    train(path := tmp_path_factory.mktemp("nightly"), TABLE[:1200])
    return path


@pytest.fixture
def nightly(first_night, store_path):
    """A store whose default has been refitted on the first 1,200 rows."""
    return shutil.copytree(first_night, store_path)


@pytest.mark.parametrize("model", ["dsanet", "ridge"])
def test_growth_in_the_newest_rows_is_learned_within_the_budget(store_path, model):
    days = np.arange(758)[:, None]
    values = 100 + 12 * np.sin(2 * np.pi * days / 7 + np.arange(6)) + (days - 600).clip(0) * np.linspace(0.6, 1.4, 6)
    table = pd.DataFrame(values + np.random.default_rng(0).normal(0, 2, values.shape))
    table.index = pd.date_range("2024-01-01", periods=758)
    refitted = train(store_path, table[:730], model, window=64, horizon=28, max_steps=800)

    def error(version):
        points = forecastd.Model(version).predict(table[:730])["forecast"]
        return np.abs(points - table[730:].to_numpy().T.ravel()).mean()

    assert error(refitted.stored) < 4 < error(refitted.stored.as_backtested())
    assert (refitted.version, refitted.manifest["fit"]["steps"] <= 800) == (1, True)
    assert refitted.manifest["trained_until"]["time"] == refitted.manifest["data"]["end"]


def test_a_refitted_version_is_evaluated_on_new_rows_or_else_as_it_was_backtested(nightly):
    model = forecastd.load("m", nightly)
    on_training_file = model.evaluate(TABLE[:1200])
    assert on_training_file.loc["model", "mae"] == pytest.approx(np.mean(model.manifest["backtest"]["model"]["mae"]))
    assert "shown as it was before" in on_training_file.attrs["notes"][-1]
    on_later_file = model.backtest(TABLE)
    assert (on_later_file["ds"].min(), on_later_file.attrs["notes"]) == (TABLE.index[1200], [])


def test_a_named_test_part_is_never_fitted_on_and_is_remembered(store_path):
    train(store_path, TABLE[:1000], split=(0.6, 0.2, 0.2))
    manifest = train(store_path, TABLE[:1100], from_="m").manifest
    assert (manifest["data"]["split"], manifest["trained_until"]["row"]) == ([660, 220, 220], 880)
    assert manifest["backtested"] is None


def test_each_night_is_promoted_and_one_wild_cell_decides_nothing(nightly):
    for end in (1201, 1225, 1250):
        assert train(nightly, TABLE[:end], from_="m").promoted
    spoilt = TABLE[:1275].copy()
    spoilt.iloc[-30, 0] = 999_999
    assert "it is worse than version 4" in train(nightly, spoilt, "naive").reason


def changed(rows, change):
    table = TABLE[:1224].copy()
    table.iloc[rows] = change(table.iloc[rows].to_numpy())
    return table


CORRUPTED = {
    "other units": (changed(slice(None), lambda values: values * 1000), "the past of 'north'"),
    "swapped columns": (changed(slice(None), lambda values: values[:, [1, 0, 2]]), "the past of 'north', 'south' is"),
    "shuffled rows": (changed(slice(None), np.random.default_rng(0).permutation), "the past of"),
    "a last day of zeros": (changed(slice(-24, None), np.zeros_like), "stood still"),
    "a last day in other units": (changed(slice(-24, None), lambda values: values * [1, 1, 1e4]), "'east' had over"),
    "cut short": (TABLE[:1150], "end before those that version 1 learned from"),
}


@pytest.mark.parametrize("case", CORRUPTED)
def test_a_corrupted_export_is_not_promoted(nightly, case):
    table, words = CORRUPTED[case]
    model = train(nightly, table)
    assert (model.promoted, words in model.reason) == (False, True), model.reason


def test_an_outage_is_never_confirmed(nightly):
    table = TABLE.copy()
    table.iloc[1200:] = 0
    assert not any(train(nightly, table[: 1200 + 24 * night], from_="m").promoted for night in (1, 2, 3))


def test_an_export_that_is_repaired_after_its_fault_was_confirmed_is_promoted(nightly):
    table = TABLE.copy()
    table.iloc[1200:] += 100
    confirmed = [train(nightly, table[: 1200 + 24 * night], from_="m").promoted for night in (1, 2, 3, 4)]
    assert (confirmed[0], confirmed[-1]) == (False, True)
    assert "it is worse than version 5" in train(nightly, TABLE[:1320], "naive").reason
    assert all(train(nightly, TABLE[: 1200 + 24 * night], from_="m").promoted for night in (5, 6))


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_other_units_in_most_series_are_never_confirmed_even_a_row_at_a_time(nightly, factor):
    table = TABLE.copy()
    table.iloc[1200:] *= factor
    assert not any(train(nightly, table[:end], from_="m").promoted for end in (1201, 1204, 1205, 1230, 1260))
    assert train(nightly, TABLE[:1261], from_="m").promoted


def test_a_repair_is_promoted_even_if_no_run_was_refused_and_a_real_event_came_meanwhile(nightly):
    real = TABLE.copy()
    real.iloc[1230:1254, 1] = 0
    faulty = real.copy()
    faulty.iloc[1200:] += 30
    train(nightly, faulty[:1300], promote="always")
    assert train(nightly, real[:1324]).promoted


def test_new_surprises_hold_the_default_back_for_two_nights_at_most(nightly):
    table = TABLE.copy()
    for night in range(3):
        table.iloc[1200 + 24 * night :, night] += 12
    assert [train(nightly, table[: 1200 + 24 * night]).promoted for night in (1, 2, 3)] == [False, False, True]


@pytest.mark.parametrize("rows", [slice(None), slice(400)])
def test_a_new_missing_value_does_not_excuse_a_past_in_other_units(nightly, rows):
    assert "the past of" in train(nightly, changed(rows, lambda values: values * 3), missing_values=[-999]).reason


@pytest.mark.parametrize("change", [np.zeros_like, lambda values: values * 1000])
def test_a_rewritten_week_is_no_repair(nightly, change):
    assert train(nightly, TABLE[:1350]).promoted
    table = TABLE[:1374].copy()
    table.iloc[1210:] = change(table.iloc[1210:].to_numpy())
    assert "the past of" in train(nightly, table).reason


def test_a_corrupted_export_stays_refused_when_it_is_run_again_or_is_in_one_series_of_many(nightly, tmp_path):
    table, _ = CORRUPTED["a last day of zeros"]
    assert [train(nightly, table, from_="m").promoted for _ in range(2)] == [False, False]
    many = pd.concat([frame_of(waves(700, seed)).add_suffix(str(seed)) for seed in range(5)], axis=1)
    train(tmp_path / "many", many[:676], refit=False)
    many["east3"] *= 1000
    assert "the past of 'east3' is not" in train(tmp_path / "many", many, refit=False).reason


@pytest.mark.parametrize("hours", [9, 720])
def test_a_misdated_last_row_is_left_out_and_blocks_no_later_night(nightly, hours):
    misdated = TABLE[:1224].rename(index={TABLE.index[1223]: TABLE.index[1223] + pd.Timedelta(hours=hours)})
    assert (
        f"The last 1 row came after {hours} empty ones"
        in train(nightly, misdated, from_="m").manifest["data"]["notes"][-1]
    )
    assert train(nightly, TABLE[:1226], from_="m").promoted


def test_a_real_shift_is_held_back_for_one_night_only(nightly):
    table = TABLE.copy()
    table.iloc[1200:, 0] += 60
    assert [train(nightly, table[:end], from_="m").promoted for end in (1224, 1248)] == [False, True]


def test_a_clock_change_and_a_new_code_for_missing_do_not_block_promotion(store_path):
    table = TABLE.set_axis(pd.date_range("2027-02-05", periods=1400, freq="h", tz="Europe/Berlin").astype(str))
    table.iloc[::50, 0] = 0
    assert train(store_path, table[:1200]).spec.grid.timezone == "+01:00"
    later = train(store_path, table[:1300], missing_values=[0])
    assert (later.spec.grid.timezone, later.promoted) == ("+02:00", True)


@pytest.mark.parametrize("options", [{}, {"from_": "m"}])
def test_a_new_series_is_promoted_and_earlier_callers_notice_nothing(nightly, options):
    wider = TABLE[:1224].copy()
    wider.insert(0, "west", wider["north"] * 2)
    model = train(nightly, wider, **options)
    assert (model.promoted, model.series) == (True, ("north", "south", "east", "west"))
    assert model.predict(wider)["unique_id"].nunique() == 4
    with Server(nightly) as server:
        rows = TABLE[1224 - WINDOW : 1224].to_numpy().tolist()
        answer = server.forecast("m", {"window": rows, "end": "2026-02-20T23:00Z", "stream": "a"}).json()
        assert (answer["version"], answer["series"]) == (2, ["north", "south", "east"])
        assert answer.keys().isdisjoint({"notes", "filled"})
        server.get("/models/m/accuracy").raise_for_status()
        assert server.metric("forecastd_live_dropped_total") == 0


def test_going_on_from_a_version_that_a_wild_cell_damaged_mends_it(store_path):
    spoilt = TABLE[:1200].copy()
    spoilt.iloc[300, 0] = 4294967295
    train(store_path, spoilt, screening=False, promote="always", refit=False)
    mended = train(store_path, TABLE[:1224], from_="m", screening=True)
    assert (mended.promoted, mended.spec.scaling.deviation[0]) == (True, pytest.approx(4, abs=0.2))


def test_a_first_version_that_loses_clearly_gives_way_to_the_baseline_that_won(store_path):
    untrained = {"max_steps": 1, "set": tiny_settings("dsanet") | {"blend": False}, "known": "north", "refit": False}
    model = train(store_path, TABLE, "dsanet", **untrained)
    assert (model.version, model.spec.architecture, model.promoted) == (2, "ridge", True)
    assert "version 1, a dsanet, lost clearly to ridge" in model.reason
    coming = TABLE.copy()
    coming.iloc[-HORIZON:, 1:] = np.nan
    assert model.predict(coming)["forecast"].notna().sum() == 2 * HORIZON


def test_going_on_takes_new_series_drops_closed_ones_and_keeps_the_skill(zoo, store, store_path):
    copy_version(zoo, "dsanet", store)
    store.promote("m", 1)
    table = TABLE[:1300].drop(columns="east").assign(west=TABLE["east"] + 9, up=TABLE["east"] * 2)
    model = train(store_path, table, from_="m", max_steps=20, refit=False)
    assert (model.series, model.promoted) == (("north", "south", "west", "up"), True)
    scores = model.evaluate(table, by_series=True)["mae"]
    assert scores["model", "south"] < 0.9 * scores["ridge", "south"]
    earlier_caller = Readings(TABLE[-WINDOW:].to_numpy(), ("1", "2", "3"), None, named=False)
    assert make_query(model.spec, earlier_caller).targets == ("north", "south", "east")


def test_a_closed_series_stays_if_a_new_one_would_take_its_column(nightly):
    model = train(nightly, TABLE[:1224].rename(columns={"south": "west"}), from_="m")
    assert (model.series, model.promoted) == (("north", "south", "east", "west"), True)
    assert "lack 'south'. The model keeps a place" in " ".join(model.manifest["data"]["notes"])
