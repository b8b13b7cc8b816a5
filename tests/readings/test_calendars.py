"""Calendars that skip days or hours, and the stray rows that must not change them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from forecasting.errors import InputError
from forecasting.readings import ReadOptions, TimeGrid, place_readings


def placed(times, grid=None, timezone=None, **options):
    stamps, values = [time.isoformat() for time in times], np.arange(len(times), dtype=float)[:, None]
    return place_readings(
        values, ["a"], timestamps=stamps, timezone=timezone, grid=grid, options=ReadOptions(**options)
    )


def assert_continues(times, rows, freq, timezone=None):
    """The first `rows` give a grid that leads on to the other times, and that places a later window."""
    timeline, everything = placed(times[:rows], timezone=timezone).timeline, [time.isoformat() for time in times]
    assert (timeline.grid.freq, timeline.span(0, len(times)).iso()) == (freq, everything)
    stored = TimeGrid.model_validate_json(timeline.grid.model_dump_json())
    assert placed(times[-9:], stored).timeline.iso() == everything[-9:]
    assert place_readings(np.zeros((9, 1)), ["a"], end=everything[-1], grid=stored).timeline.iso() == everything[-9:]
    return stored


def opening_hours(weeks, is_open, freq="h", zone=None):
    times = pd.date_range("2024-02-05", pd.Timestamp("2024-02-05") + pd.Timedelta(weeks=weeks), freq=freq, tz=zone)
    return times[is_open(times.day_of_week, times.hour)]


def office(day, hour):
    return (day < 5) & (hour >= 10) & (hour <= 16)


def test_a_stray_saturday_is_named_and_left_out():
    days = pd.bdate_range("2023-01-02", periods=400).append(pd.DatetimeIndex(["2023-02-11"]))
    readings = placed(days)
    assert readings.timeline.grid.freq == "B"
    assert_array_equal(readings.values[:, 0], range(400))
    assert "1 stray row not on 'B', first 2023-02-11" in readings.notes[-1]
    assert_array_equal(placed(days, readings.timeline.grid).values, readings.values)
    assert placed(days, freq="D").timeline.grid.freq == "D"


def test_weekends_that_have_lately_begun_are_not_strays():
    days = pd.bdate_range("2015-01-01", "2023-12-01").append(pd.date_range("2023-12-02", periods=28))
    assert placed(days).timeline.grid.freq == "D"


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    ("is_open", "freq", "seasons"),
    [
        (office, "h", (7, 35)),
        (office, "15min", (28, 140)),
        (lambda day, hour: (hour >= 6) & (hour != 12), "h", (17, 119)),
        (lambda day, hour: office(day, hour) | ((day == 5) & (hour >= 10) & (hour < 13)), "h", (38,)),
        (lambda day, hour: day < 5, "h", (24, 120)),
    ],
)
def test_hours_that_never_occur_are_not_forecast(is_open, freq, seasons, zone):
    times = opening_hours(12, is_open, freq, zone)
    assert assert_continues(times, len(times) * 5 // 6, f"{freq} in opening hours", zone).seasons == seasons


def test_opening_hours_survive_a_holiday_and_a_stray_night():
    times = opening_hours(10, office)
    readings = placed(times.delete(range(7, 14)).append(pd.DatetimeIndex(["2024-02-14 03:00"])))
    assert (len(readings.values), np.isnan(readings.values).sum()) == (350, 7)
    assert readings.timeline.span(349, 351).iso() == ["2024-04-12T16:00:00", "2024-04-15T10:00:00"]
    assert placed(times, freq="h").timeline.grid.freq == "h"


@pytest.mark.parametrize("share", [0.5, 0.7, 0.9])
@pytest.mark.parametrize("days", [4, 10, 40])
def test_hours_absent_by_chance_stay_on_the_grid(share, days):
    times = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    for seed in range(10):
        assert placed(times[np.random.default_rng(seed).random(len(times)) < share]).timeline.grid.freq == "h"


def test_round_the_clock_readings_do_not_fit_a_model_of_opening_hours():
    with pytest.raises(InputError, match="model's 'h in opening hours'"):
        placed(pd.date_range("2024-06-03", periods=72, freq="h"), placed(opening_hours(8, office)).timeline.grid)


@pytest.mark.parametrize("freq", ["SMS", "SME"])
def test_twice_a_month(freq):
    times = pd.date_range("2018-01-01", periods=150, freq=freq)
    assert assert_continues(times, 120, freq).seasons == (2, 24)
    assert len(placed(times.delete([5, 40]), freq=freq).values) == 150


def test_three_times_a_month():
    days = pd.date_range("2020-01-01", "2022-12-31")
    assert_continues(days[days.day.isin([1, 11, 21])], 80, "days 1 and 11 and 21 of every month")
