"""The time grid, with pandas as an independent calendar."""

from datetime import datetime, timedelta
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from forecasting.errors import InputError, TooLargeError
from forecasting.readings import ReadOptions, TimeGrid, place_readings
from forecasting.readings.time.stamps import parse_iso

NAN = np.nan
SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)
FREQS = ["s", "30s", "7min", "15min", "h", "6h", "D", "2D", "B", "W-WED", "2W-SUN", "4W-MON", "MS", "ME", "2MS"]
FREQS += ["QS-FEB", "QE-DEC", "YS-JAN", "YE-JUN"]
ZONES = [None, "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"]


def placed(stamps, values=None, grid=None, timezone=None, **options):
    values = np.arange(len(stamps)) if values is None else values
    return place_readings(
        np.array(values, float).reshape(-1, 1),
        ["a"],
        timestamps=[stamp if isinstance(stamp, str) else stamp.isoformat() for stamp in stamps],
        timezone=timezone,
        grid=grid,
        options=ReadOptions(**options),
    )


def following(readings, steps):
    return readings.timeline.span(len(readings.timeline), len(readings.timeline) + steps).iso()


def times(start, rows, freq, zone=None):
    return [stamp.isoformat() for stamp in pd.date_range(start, periods=rows, freq=freq, tz=zone)]


def grid_of(*args, zone=None):
    return placed(times(*args, zone), timezone=zone).timeline.grid


@pytest.mark.parametrize("row", [0, 1])
def test_a_mistyped_year_is_read_as_written_although_its_step_would_leave_the_calendar(row):
    """orjson before 3.11.9 may end the process on such a time."""
    stamps = times("2025-01-01", 400, "h")
    stamps[row] = stamps[row].replace("2025", "2052")
    assert_array_equal(parse_iso(stamps, str).wall.view("M8[us]"), np.array(stamps, "M8[us]"))


@SEEDED
@given(
    st.sampled_from(FREQS),
    st.sampled_from(ZONES),
    st.sampled_from(["2021-03-13", "2021-03-27", "2021-04-03", "2021-10-30", "2021-11-06", "1969-12-30", "2024-02-27"]),
    st.sets(st.integers(1, 58), max_size=15),
    st.randoms(use_true_random=False),
)
def test_a_grid_is_found_despite_gaps_and_disorder_and_continues(freq, zone, start, absent, random):
    everything = times(start, 70, freq, zone)
    rows = [row for row in range(60) if row not in absent]
    random.shuffle(rows)
    readings = placed([everything[row] for row in rows], rows, timezone=zone)
    timeline = readings.timeline
    assert timeline.grid.freq == freq
    assert_array_equal(readings.values[:, 0], [NAN if row in absent else row for row in range(60)])
    assert timeline.span(0, 70).iso() == everything
    assert timeline.span(60, 70).span(-5, 0).iso() == everything[55:60]
    assert timeline.rows_until(everything[20]) == 21
    assert timeline.instants().tolist() == [pd.Timestamp(time).value // 1000 for time in everything[:60]]

    stored = TimeGrid.model_validate_json(timeline.grid.model_dump_json())
    window = place_readings(np.zeros((5, 1)), ["a"], end=everything[40], grid=stored)
    assert window.timeline.span(0, 15).iso() == everything[36:51]
    assert placed(everything[30:40], grid=stored).timeline.iso() == everything[30:40]


@SEEDED
@given(st.sampled_from(["min", "10min", "h", "D", "B", "W-MON"]), st.integers(0, 2**32))
def test_jitter_snaps(freq, seed):
    exact = pd.date_range("2024-01-01", periods=50, freq=freq)
    step = min(exact[1] - exact[0], pd.Timedelta(hours=3)).total_seconds()
    jitter = pd.to_timedelta(np.random.default_rng(seed).uniform(-0.08, 0.08, 50) * step, "s").round("ms")
    readings = placed(exact + jitter)
    assert readings.timeline.iso() == [time.isoformat() for time in exact]
    assert "tenth of a step" in readings.notes[0]


@SEEDED
@given(
    st.sampled_from(["h", "D", "B", "W", "MS", "ME", "QE"]),
    st.sampled_from(["mean", "sum", "last"]),
    st.integers(0, 99),
)
def test_aggregation_agrees_with_pandas(freq, how, seed):
    random = np.random.default_rng(seed)
    minutes = np.unique(random.integers(0, 3000 if freq == "h" else 200_000, 80))
    series = pd.Series(random.normal(size=len(minutes)), pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "m"))
    series.iloc[3::7] = NAN
    expected = series.resample(freq).agg(how).where(series.resample(freq).count() > 0)
    readings = placed(series.index, series, freq=freq, aggregate=how)
    assert readings.timeline.iso() == [time.isoformat() for time in expected.index]
    np.testing.assert_allclose(readings.values[:, 0], expected)


@SEEDED
@given(st.sampled_from(["15min", "h"]), st.integers(0, 20), st.integers(13, 40), st.booleans())
def test_local_times_through_the_repeated_hour(freq, skip, rows, newest_first):
    exact = times("2022-10-29 23:00", 60, freq, "Europe/Berlin")[skip : skip + rows]
    order = slice(None, None, -1 if newest_first else 1)
    readings = placed([time[:19] for time in exact][order], np.arange(rows)[order], timezone="Europe/Berlin")
    assert readings.timeline.iso() == exact
    assert_array_equal(readings.values[:, 0], np.arange(rows))


def test_offsets_across_the_autumn_change():
    readings = placed(["2022-10-30T02:00+02:00", "2022-10-30T02:00+01:00"])
    assert (len(readings.values), readings.timeline.grid.freq) == (2, "h")
    assert following(readings, 1) == ["2022-10-30T03:00:00+01:00"]


def test_local_midnights_with_changing_offsets_are_daily():
    readings = placed(times("2022-10-28", 5, "D", "Europe/Berlin"))
    assert following(readings, 1) == ["2022-11-02T00:00:00+01:00"]
    assert "`timezone`" in readings.notes[0]


def test_a_forecast_skips_the_hour_that_the_clocks_do():
    window = place_readings(
        np.zeros((4, 1)), ["a"], end="2025-10-05T01:45", timezone="Australia/Sydney", grid=grid_of("2025", 9, "15min")
    )
    assert following(window, 2) == ["2025-10-05T03:00:00+11:00", "2025-10-05T03:15:00+11:00"]


def test_rows_that_keep_their_time_of_day_through_a_change():
    readings = placed(times("2024-03-30", 8, "6h"), timezone="Europe/Berlin")
    assert readings.timeline.iso()[4:6] == ["2024-03-31T00:00:00+01:00", "2024-03-31T06:00:00+02:00"]
    assert placed(times("2018-11-03", 3, "D"), timezone="America/Sao_Paulo").notes == ()


@pytest.mark.parametrize(
    ("stamps", "freq", "after"),
    [
        (["2023-11-01", "2023-12-01", "2024-01-01"], "MS", ["2024-02-01", "2024-03-01"]),
        (["2023-11-30", "2023-12-31", "2024-01-31"], "ME", ["2024-02-29", "2024-03-31"]),
        (["2023-11-30", "2023-12-30", "2024-01-30"], "day 30 of every month", ["2024-02-29", "2024-03-30"]),
        (times("2023-01", 12, "BME"), "ME", ["2024-01-31", "2024-02-29"]),
        (
            ["2024-03-27", "2024-03-28", "2024-04-02", "2024-04-03", "2024-04-04", "2024-04-05"],
            "B",
            ["2024-04-08", "2024-04-09"],
        ),
        (times("2024-01-01", 9, pd.offsets.CDay(weekmask="Mon Wed Fri")), "Mon Wed Fri", ["2024-01-22", "2024-01-24"]),
        (
            times("2023-12-31", 15, pd.offsets.CDay(weekmask="1111001")),
            "Mon Tue Wed Thu Sun",
            ["2024-01-21", "2024-01-22"],
        ),
    ],
)
def test_calendars(stamps, freq, after):
    readings = placed(stamps)
    assert readings.timeline.grid.freq == freq
    assert following(readings, 2) == [day + "T00:00:00" for day in after]


def test_bank_holidays_are_missing_readings():
    days = pd.bdate_range("2024-03-25", "2024-04-05").drop(pd.to_datetime(["2024-03-29", "2024-04-01"]))
    assert_array_equal(placed(days).values[:, 0], [0, 1, 2, 3, NAN, NAN, 4, 5, 6, 7])


@pytest.mark.parametrize(
    ("freq", "seasons"),
    [
        ("h", (24, 168)),
        ("10min", (144, 1008)),
        ("D", (7,)),
        ("B", (5,)),
        ("W", (52,)),
        ("ME", (12,)),
        ("QS", (4,)),
        ("YS", ()),
    ],
)
def test_seasons(freq, seasons):
    assert TimeGrid.from_alias(freq).seasons == seasons


def test_repeats():
    stamps = ["2024-01-01T00:00", "2024-01-01T01:00", "2024-01-01T01:00", "2024-01-01T03:00"]
    assert_array_equal(placed(stamps, [1, 2, 2, 4]).values[:, 0], [1, 2, NAN, 4])
    assert_array_equal(placed(stamps, [1, 2, 3, 4], aggregate="sum").values[:, 0], [1, 5, NAN, 4])
    with pytest.raises(InputError, match=r"2024-01-01 01:00:00 \(timestamps\[1\]\)"):
        placed(stamps, [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("h", "15min"),
        ("h", "2h"),
        ("h", "D"),
        ("D", "h"),
        ("D", "MS"),
        ("B", "D"),
        ("MS", "W"),
        ("D", "min"),
        ("W", "D"),
    ],
)
def test_spacing_that_contradicts_the_model_is_refused(model, sent):
    with pytest.raises(InputError, match="model"):
        placed(times("2024-01-01", 10, sent), np.zeros(10), grid_of("2023", 30, model))


@pytest.mark.parametrize(("model", "sent"), [("h", "h"), ("W-SUN", "W-TUE"), ("MS", "ME"), ("QS", "QS-FEB")])
def test_the_same_spacing_may_start_elsewhere(model, sent):
    stamps = times("2024-01-01 00:30", 8, sent)
    readings = placed(stamps[:6], grid=grid_of("2023", 30, model))
    assert [time[:10] for time in following(readings, 2)] == [time[:10] for time in stamps[6:]]
    assert model != "h" or following(readings, 2) == stamps[6:]


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        ([*times("2024", 20, "h"), "2024-01-01T05:30"], r"05:30:00 \(timestamps\[20\]\).*`aggregate`"),
        ([*times("2024", 20, "s"), "2042-01-01T00:00"], r"2042-01-01 00:00:00 \(timestamps\[20\]\) is"),
        ([f"2024-01-01T00:{minute:02}" for minute in (0, 7, 9, 20, 24, 41, 44, 59)], "evenly spaced.*`freq`"),
        (["2024-01-01", "tomorrow"], r"ISO 8601.*timestamps\[1\] is 'tomorrow'"),
        (["2024-01-01T00:00Z", "2024-01-01T01:00"], r"offset.*timestamps\[1\]"),
        (["2024-01-01"], "Two different times"),
        ([], "not empty"),
    ],
)
def test_times_that_are_refused(stamps, message):
    with pytest.raises(InputError, match=message):
        placed(stamps)


def test_the_zone_is_the_one_named_else_the_models_else_the_offset_sent():
    berlin, naive = grid_of("2024", 9, "h", zone="Europe/Berlin"), grid_of("2024", 9, "h")
    sent = ["2024-07-01T10:00-04:00", "2024-07-01T11:00-04:00"]
    tokyo = placed(sent, grid=berlin, timezone="Asia/Tokyo")
    assert following(tokyo, 1) == ["2024-07-02T01:00:00+09:00"]
    assert tokyo.timeline.wall_clock()[0] == np.datetime64("2024-07-01T16:00")
    assert following(placed(sent, grid=berlin), 1) == ["2024-07-01T18:00:00+02:00"]
    assert following(placed(sent, grid=naive), 1) == ["2024-07-01T12:00:00-04:00"]
    bare = [time[:16] for time in sent]
    assert following(placed(bare, grid=berlin), 1) == ["2024-07-01T12:00:00+02:00"]
    assert following(placed(bare, grid=naive), 1) == ["2024-07-01T12:00:00"]


@pytest.mark.parametrize(
    ("day", "labels", "offsets"),
    [("2021-03-14", [1, 2, 4, 5], [6, 6, 5, 5]), ("2021-11-07", [1, 2, 2, 3], [5, 5, 6, 6])],
)
def test_hour_ending_stamps_keep_their_labels_and_can_be_sent_back(day, labels, offsets):
    options = {"timezone": "America/Chicago", "hour_ending": True}
    bare = [f"{day}T{label:02}:00:00" for label in labels]
    timeline = placed(bare, **options).timeline
    assert timeline.iso() == [f"{time}-{offset:02}:00" for time, offset in zip(bare, offsets, strict=True)]
    assert_array_equal(np.diff(timeline.instants()), 3_600_000_000)
    assert placed(timeline.iso(), grid=timeline.grid, **options).timeline == timeline


def test_the_hour_ending_at_midnight_belongs_to_the_day_before():
    options = {"hour_ending": True, "freq": "D", "aggregate": "sum"}
    days = placed(times("2024-01-01 01:00", 48, "h"), np.ones(48), **options)
    assert (days.timeline.iso(), days.values.tolist()) == (times("2024-01-01", 2, "D"), [[24], [24]])
    assert placed(days.timeline.iso(), grid=days.timeline.grid, **options).timeline == days.timeline


def test_a_window_without_times_still_loses_its_sentinels():
    values = np.array([[1.0, -200.0]])
    readings = place_readings(values, ["a", "b"], options=ReadOptions(missing_values=("-200", "ERR")))
    assert_array_equal(readings.values, [[1, NAN]])
    assert (readings.timeline, values[0, 1]) == (None, -200)
    with pytest.raises(InputError, match="pretrained or had no times"):
        place_readings(values, ["a", "b"], end="2024-01-01")


def test_rows_made_by_gaps_count_towards_the_limit():
    stamps = times("2024-01-01", 5, "h") + times("2024-02-01", 5, "h")
    with pytest.raises(TooLargeError, match="749 rows"):
        place_readings(np.zeros((10, 1)), ["a"], timestamps=stamps, max_cells=100)


@SEEDED
@given(
    st.sampled_from(
        ["", "T09:30", " 09:30:15", "T09:30:15.25", "T09:30:15Z", "T09:30+05:45", "T09:30:15.123456-03:00"]
    ),
    st.integers(0, 31),
    st.sampled_from("0123456789-:+TZ \n\N{ARABIC-INDIC DIGIT ONE}"),
)
def test_times_written_alike_are_read_as_each_is_alone(ending, place, character):
    texts = [f"2024-02-{day}{ending}" for day in (27, 28, 29)]
    texts[1] = texts[1][:place] + character + texts[1][place + 1 :]
    try:
        alone = [parse_iso([text], str) for text in texts]
    except InputError:
        alone = None
    if alone is None or len({each.offsets is None for each in alone}) > 1:
        with pytest.raises(InputError):
            parse_iso(texts, str)
        return
    together = parse_iso(texts, str)
    assert_array_equal(together.wall, [each.wall[0] for each in alone])
    assert_array_equal(
        together.offsets, alone[0].offsets if together.offsets is None else [e.offsets[0] for e in alone]
    )


def test_one_impossible_time_among_many_is_named():
    texts = [stamp.isoformat() for stamp in pd.date_range("2026-01-01", periods=720, freq="h")]
    with pytest.raises(InputError, match=r"timestamps\[719\]"):
        placed([*texts[:-1], "2026-02-30T23:00:00"])


@SEEDED
@given(
    st.sampled_from(["s", "7min", "h", "6h", "D", "W-WED"]),
    st.lists(st.sampled_from([*ZONES, "UTC"]), min_size=3, max_size=3),
    st.sampled_from(["2024-03-31T00:00", "2024-06-01T00:00", "2024-06-01T00:00:00.25", "1969-12-31T23:30"]),
    st.booleans(),
)
def test_times_in_order_are_placed_as_they_are_in_any_order(freq, zones, start, hour_ending):
    model_zone, sent_zone, named_zone = zones
    grid = placed(times("2024-01-01", 30, freq, model_zone), timezone=model_zone, hour_ending=hour_ending).timeline.grid
    stamps = times(start, 4, freq, sent_zone)

    def outcome(order):
        try:
            return placed([stamps[row] for row in order], order, grid, named_zone, hour_ending=hour_ending).timeline
        except InputError:
            return None

    assert outcome([0, 1, 2, 3]) == outcome([1, 0, 2, 3])


@SEEDED
@given(
    st.datetimes(datetime(1, 1, 1), datetime(9000, 1, 1)),
    st.sampled_from([1, 60, 900, 3600, 86_400, 604_800]),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d", "%Y-%m-%dT%H:%M:%S.%f"]),
    st.sampled_from(["", "Z", "+05:45", "-03:00"]),
    st.sets(st.integers(0, 11), max_size=1),
)
def test_the_quick_way_to_parse_even_times_equals_the_plain_way(first, seconds, spelling, offset, absent):
    moments = [first + timedelta(seconds=row * seconds) for row in range(12) if row not in absent]
    ending = offset if "%H" in spelling else ""
    texts = [time.strftime(spelling.replace("%Y", f"{time.year:04}")) + ending for time in moments]
    quick = parse_iso(texts, str)
    with patch("forecasting.readings.time.stamps._parse_evenly_spaced", return_value=None):
        plain = parse_iso(texts, str)
    assert_array_equal(quick.wall, plain.wall)
    assert_array_equal(quick.offsets, plain.offsets)
