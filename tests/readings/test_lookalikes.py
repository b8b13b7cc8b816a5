"""Files that are easily read sideways, backwards or scrambled, and ordinary files that resemble them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from forecasting.errors import InputError
from forecasting.readings import ReadOptions
from forecasting.readings.files.formats import open_table
from tests.readings.test_shapes import MONTHS, assert_counts_up, counting, csv, read

DAYS = pd.date_range("2024-01-01", periods=60).strftime("%F")
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def noise(header, starts):
    values = np.random.default_rng(0).normal(100, 10, (len(starts), len(header) - 1)).round(1)
    return csv(header, ([start, *row] for start, row in zip(starts, values, strict=True)))


@pytest.mark.parametrize(
    ("labels", "freq", "month"),
    [(MONTHS[9:] + MONTHS[:9], "MS", 10), (MONTHS[3:] + MONTHS[:3], "MS", 4), (["Q3", "Q4", "Q1", "Q2"], "QS-JAN", 7)],
)
def test_a_row_that_runs_over_new_year(labels, freq, month):
    text = counting(["Water Year", *labels], range(2001, 2006), len(labels))
    with pytest.raises(InputError, match="`row_year=start` or `row_year=end`"):
        read(text)
    for row_year, year in (("start", 2001), ("end", 2000)):
        assert_counts_up(read(text, row_year=row_year), 5 * len(labels), freq, f"{year}-{month:02}-01T00:00")


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("labels", [[f"W{week % 52 + 1}" for week in range(26, 78)], MONTHS, MONTHS[6:] + MONTHS[:6]])
def test_columns_that_wrap_round_keep_their_order(labels, backwards):
    order = slice(None, None, -1 if backwards else 1)
    text = csv(["sku", *labels[order]], ([sku, *range(len(labels))[order]] for sku in "abc"))
    assert_array_equal(read(text).values.T, [range(len(labels))] * 3)


@pytest.mark.parametrize("first_row", ["2024-01-01", "2024-01-07"])
def test_a_week_in_each_row(first_row):
    weeks = pd.date_range(first_row, periods=5, freq="7D").strftime("%F")
    assert_counts_up(read(counting(["week", *WEEKDAYS], weeks, 7)), 35, "D", "2024-01-01T00:00")


@pytest.mark.parametrize("weeks", [["2024-01-03", "2024-01-10", "2024-01-17"], [1, 2, 3]])
def test_weeks_whose_days_cannot_be_dated(weeks):
    text = counting(["week", *WEEKDAYS], weeks, 7)
    with pytest.raises(InputError, match=r"days of a week.*`across=series`"):
        read(text)
    assert read(text, across="series").values.shape == (3, 7)


def test_iso_weeks_across_a_year():
    rows = [[2019, *range(52), ""], [2020, *range(52, 105)], [2021, *range(105, 157), ""]]
    assert_counts_up(read(csv(["year", *(f"W{n}" for n in range(1, 54))], rows)), 157, "W-MON", "2018-12-31T00:00")


@pytest.mark.parametrize(
    ("header", "starts", "cell"),
    [
        (["date", *(f"HE{hour}" for hour in range(1, 26))], DAYS, "row 2, column 'HE25'"),
        (["year,month", *range(1, 32)], ["2023,1", "2023,2"], "row 3, column '29'"),
    ],
)
def test_a_reading_at_a_time_that_does_not_exist_is_named(header, starts, cell):
    with pytest.raises(InputError, match=f"{cell} has a reading"):
        read(noise(header, starts))


def test_items_that_are_numbered():
    readings = read(noise(["sku", *(f"week_{n}" for n in range(1, 27))], range(1001, 1061)))
    assert (readings.series[0], readings.values.shape) == ("1001", (26, 60))


@pytest.mark.parametrize("options", [{}, {"id_column": "item"}])
def test_a_launch_date_is_not_the_time(options):
    months = pd.period_range("2020", periods=36, freq="M")
    text = counting(["item,launched", *months], [f"i{n},{day}" for n, day in enumerate(DAYS)], 36)
    assert_array_equal(read(text, **options).values.T.ravel(), range(60 * 36))


@pytest.mark.parametrize(
    ("name", "times", "freq"),
    [
        ("fiscal_year", range(1990, 2020), "YS-JAN"),
        ("year of harvest", range(1990, 2020), "YS-JAN"),
        ("Year", [f"{year}-{(year + 1) % 100:02}" for year in range(2000, 2012)], "YS-JAN"),
        ("Year", [f"{year}/{year + 1}" for year in range(1990, 2020)], "YS-JAN"),
        ("decimal date", [f"{1958 + month / 12:.4f}" for month in range(800)], None),
    ],
)
def test_years_under_other_names_are_put_in_order(name, times, freq):
    readings = read(csv([name, "v"], reversed([[time, row] for row, time in enumerate(times)])))
    assert (readings.timeline and readings.timeline.grid.freq) == freq
    assert_array_equal(readings.values, np.arange(len(times))[:, None])


@pytest.mark.parametrize(
    "names",
    [
        *([f"{prefix}{n + 1}" for n in range(size)] for prefix in ("", "T", "W", "M") for size in (24, 25, 48, 50)),
        ["07:00", "14:00", "21:00"],
    ],
)
def test_daily_series_with_numbers_for_names_stay_series(names):
    assert read(noise(["date", *names], DAYS)).series == tuple(names)


def test_bare_numbers_become_hours_on_request():
    text = noise(["date", *range(1, 25)], DAYS)
    assert "`across=times`" in read(text).notes[0]
    assert read(text, across="times").values.shape == (60 * 24, 1)


@pytest.mark.parametrize("labels", [[f"S{n}" for n in range(60)], ["v1.2.3"] * 30 + ["v1.2.14"] * 30])
def test_a_column_of_labels_leaves_a_file_without_times_as_it_is(labels):
    assert read(noise(["label", "t1", "t2", "t3"], labels)).series == ("t1", "t2", "t3")


@pytest.mark.parametrize("rate", [0.4, 5])
def test_a_sum_counts_every_event(rate):
    sales = np.random.default_rng(0).poisson(rate, (60, 2))
    rows = [[DAYS[day], "ab"[item], 1] for (day, item), sold in np.ndenumerate(sales) for _ in range(sold)]
    readings = read(csv(["date", "item", "qty"], rows), id_column="item", freq="D", aggregate="sum", absent="zero")
    assert np.nansum(readings.values) == sales.sum()


def test_a_sum_does_not_double_a_meters_repeated_rows():
    rows = [[time, 1] for time in pd.date_range("2024", periods=96, freq="h")]
    assert read(csv(["time", "kwh"], rows + rows[30:33]), freq="D", aggregate="sum").values.tolist() == [[24]] * 4


@pytest.mark.parametrize(
    ("header", "rows", "advice"),
    [
        ("date,settlement_period,v", [[day, n, n / 7] for day in DAYS for n in range(1, 49)], "parts of each day"),
        ("year,week,v", [[2018, week % 52 + 1, week] for week in range(53)], "week 1 of the next year"),
        ("Monat,v", [["Dezember 2023", 1], ["Oktober 2023", 2]], "only if the oldest row is first"),
        ("year,period,v", [[1970, f"M{n:02}", n] for n in range(1, 14)], "'1970' with 'M13'.*average"),
        ("year,month,day,v", [[2023, 1, "Sunday", 1], [2023, 1, "Monday", 2]], "'Sunday'. A day must be given by its"),
        ("year,month,day,v", [[2023, 1, "Sonntag", 1], [2023, 1, "Montag", 2]], "by its number in the month"),
        ("day,v", [["Sunday", 1], ["Monday", 2]], "by its number in the month"),
        ("date,v", [[DAYS[0], 1], [DAYS[1], "99.1 p"], [DAYS[2], 2]], "Remove the units or flags"),
    ],
)
def test_advice_suits_the_file(header, rows, advice):
    with pytest.raises(InputError, match=advice) as refusal:
        read(csv([header], rows))
    assert not any(flag in str(refusal.value) for flag in ("aggregate", "id_column", "missing_values"))


def test_overlapping_seasons_are_their_middle_months():
    seasons = ["DJF", "JFM", "FMA", "MAM", "AMJ", "MJJ", "JJA", "JAS", "ASO", "SON", "OND", "NDJ"]
    text = counting(["Year", *seasons], range(1970, 1975), 12)
    readings, as_series = read(text), read(text, across="series")
    assert_counts_up(readings, 60, "MS", "1970-01-01T00:00")
    assert "'DJF' to 'NDJ'" in readings.notes[0]
    # A model that was trained on them as yearly series still gets those.
    assert read(text, as_series.timeline.grid).series == as_series.series == tuple(seasons)


def test_seasons_are_known_by_name_and_not_by_place():
    readings = read(counting(["Year", "JFM", "DJF", "FMA", "MAM", "AMJ"], [1970, 1971], 5))
    assert_array_equal(readings.values[:5, 0], [1, 0, 2, 3, 4])


def test_years_saved_as_fractions_still_name_a_row_of_months():
    assert_counts_up(read(counting(["Year", *MONTHS], [1970.0, 1971.0, 1972.0], 12)), 36, "MS", "1970-01-01T00:00")


def test_eurostats_flags_are_ignored():
    readings = read("unit,geo\\TIME_PERIOD\t2021 \t2022 \t2023 \nPC,AT\t: c\t98.5 \t99.1 p\nPC,BE\t1 \t2 be\t3 \n")
    assert_array_equal(readings.values.T, [[np.nan, 98.5, 99.1], [1, 2, 3]])


def test_a_few_very_long_rows_take_little_memory():
    text = counting(["item", *pd.date_range("2000", periods=5000, freq="h")], "abc", 5000)
    before = pa.total_allocated_bytes()
    table = open_table(text.encode(), ReadOptions(), 10**6)
    assert pa.total_allocated_bytes() - before < 50 * len(table.columns)
    assert_array_equal(read(text).values.T.ravel(), range(15_000))
