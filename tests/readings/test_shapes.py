"""Times across the top, times in several columns, and times that are not understood."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from forecasting.errors import InputError
from forecasting.readings import ReadOptions, TimeGrid, read_readings

MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
GERMAN = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember".split()  # noqa: SIM905
HALF_HOURS = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(0, 1440, 30)]
DAYS = ["2024-01-13", "2024-01-14", "2024-01-15"]


def csv(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header, *rows])


def read(text, grid=None, **options):
    return read_readings(text.encode(), ReadOptions(**options), grid)


def counting(header, starts, width):
    """Each row begins with one of `starts`, and the readings count up from 0, row after row."""
    return csv(header, ([start, *range(row * width, (row + 1) * width)] for row, start in enumerate(starts)))


def assert_counts_up(readings, rows, freq, start):
    assert (readings.timeline.grid.freq, readings.timeline.iso()[0][:16]) == (freq, start)
    assert_array_equal(readings.values, np.arange(rows)[:, None])


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    ("labels", "freq"),
    [
        (range(1985, 2025), "YS-JAN"),
        ([f"Y{year}" for year in range(1985, 2025)], "YS-JAN"),
        ([f"{year} [YR{year}]" for year in range(1985, 2025)], "YS-JAN"),
        (pd.date_range("2020-01-22", periods=40).strftime("%-m/%-d/%y"), "D"),
        (pd.date_range("2020-01-22", periods=40).strftime("X%Y.%m.%d"), "D"),
        (pd.date_range("2020-01-22", periods=40, freq="h"), "h"),
        (pd.date_range("2020-01", periods=40, freq="MS").strftime("%Y%m"), "MS"),
        (pd.date_range("2020-01", periods=40, freq="MS").strftime("%b-%y"), "MS"),
        (pd.period_range("2020", periods=40, freq="Q"), "QS-JAN"),
        ([f"d_{day}" for day in range(1, 41)], None),
        ([f"d_{day}" for day in range(1901, 1941)], None),
        ([f"Week {week}" for week in range(40)], None),
    ],
)
def test_times_across_the_top(labels, freq, newest_first):
    values, order = np.arange(2400).reshape(60, 40) * 7 % 101, slice(None, None, -1 if newest_first else 1)
    text = csv(["shop", *list(labels)[order]], ([f"shop {n}", *row[order]] for n, row in enumerate(values)))
    readings = read(text)
    assert readings.series == tuple(f"shop {n}" for n in range(60))
    assert (readings.timeline and readings.timeline.grid.freq) == freq
    assert_array_equal(readings.values, values.T)


def test_a_table_of_countries_with_titles_codes_and_empty_rows():
    rows = [
        [name, name[:3], "Population", *cells, ""] for name, cells in {"Aruba": (1, 2, 3), "Chad": ("",) * 3}.items()
    ]
    rows += [["Peru", "Per", "Population", "", 5, 6, ""], ["Total", "", "", 1, 7, 9, ""]]
    header = ["Country Name", "Country Code", "Indicator", 1960, 1961, 1962, ""]
    readings = read("Data Source,Indicators,\n\nLast Updated,2024-12-16,\n\n" + csv(header, rows))
    assert (readings.series, readings.timeline.iso()[0][:4]) == (("Aruba", "Peru"), "1960")
    assert_array_equal(readings.values, [[1, np.nan], [2, 5], [3, 6]])


def test_rows_are_named_by_the_columns_that_tell_them_apart():
    rows = [["", "Chad", 15.4, 1, 2, 3], ["Yukon", "Canada", 64.2, 4, 5, 6], ["Quebec", "Canada", 52.9, 7, 8, 9]]
    text = csv(["Province", "Country", "Lat", *DAYS], [*rows, ["", "Peru", -9.1, 0, 0, 0]])
    assert read(text).series == ("Chad", "Yukon/Canada", "Quebec/Canada", "Peru")
    assert read(text, columns=("Peru",)).values.tolist() == [[0], [0], [0]]
    with pytest.raises(InputError, match="column 5, row 'Yukon/Canada' is 'x'"):
        read(text.replace(",5,", ",x,"))


def test_a_frame_with_dates_for_columns():
    frame = pd.DataFrame([[1.5, 2, 3], [4, 5, 6]], ["a", "b"], pd.to_datetime(DAYS))
    readings = read_readings(frame)
    assert (readings.series, readings.values.tolist()) == (("a", "b"), [[1.5, 4], [2, 5], [3, 6]])


@pytest.mark.parametrize(
    ("labels", "freq", "start"),
    [
        (HALF_HOURS, "30min", "00:00"),
        ([*HALF_HOURS[1:], "0:00"], "30min", "00:30"),
        ([f"{hour:02}:00-{hour + 1:02}:00" for hour in range(24)], "h", "00:00"),
        ([f"hh_{slot}" for slot in range(48)], "30min", "00:00"),
        ([f"HE{hour:02}" for hour in range(1, 25)], "h", "01:00"),
        (range(1, 25), "h", "01:00"),
        (range(24), "h", "00:00"),
        ([f"{hour % 12 or 12}{'ap'[hour // 12]}m" for hour in range(24)], "h", "00:00"),
        ([f"{hour % 24:02}:00" for hour in range(6, 30)], "h", "06:00"),
        ([f"h{hour % 24 + 1}" for hour in range(6, 30)], "h", "07:00"),
    ],
)
def test_a_day_in_each_row(labels, freq, start):
    readings = read(counting(["Date", *labels], DAYS, len(labels)))
    assert_counts_up(readings, 3 * len(labels), freq, f"2024-01-13T{start}")


def test_a_day_in_each_row_for_several_meters():
    rows = ([zone, 2024, 1, day, *[zone * day] * 24] for zone in (1, 2) for day in (1, 2, 3))
    readings = read(csv(["zone_id", "year", "month", "day", *(f"h{hour}" for hour in range(1, 25))], rows))
    assert readings.series == ("1", "2")
    assert_array_equal(readings.values, np.repeat([[1, 2], [2, 4], [3, 6]], 24, axis=0))


@pytest.mark.parametrize(
    ("header", "freq"),
    [
        (["Year", *MONTHS], "MS"),
        (["", *MONTHS], "MS"),
        (["Year", *range(1, 13)], "MS"),
        (["Year", "Q1", "Q2", "Q3", "Q4"], "QS-JAN"),
    ],
)
def test_a_year_in_each_row(header, freq):
    width = len(header) - 1
    assert_counts_up(read(counting(header, range(2001, 2006), width)), 5 * width, freq, "2001-01-01T00:00")


def test_a_years_total_and_its_coming_months_are_not_readings():
    rows = [[2023, *range(12), 66], [2024, 12, 13, *["***"] * 11]]
    assert_counts_up(read("Anomalies\n" + csv(["Year", *MONTHS, "J-D"], rows)), 14, "MS", "2023-01-01T00:00")


def test_a_month_in_each_row():
    rows = [[2023, 1, *range(31)], [2023, 2, *range(31, 59), "", "", ""], [2023, 3, *range(59, 90)]]
    assert_counts_up(read(csv(["year", "month", *range(1, 32)], rows)), 90, "D", "2023-01-01T00:00")


@pytest.mark.parametrize("months", [MONTHS, range(1, 13)])
def test_months_down_and_years_across(months):
    rows = ([month, row, row + 12, row + 24] for row, month in enumerate(months))
    assert_counts_up(read(csv(["Month", 1958, 1959, 1960], rows)), 36, "MS", "1958-01-01T00:00")


@pytest.mark.parametrize(
    ("names", "starts"),
    [
        ([f"store_{n}" for n in range(1, 25)], DAYS),
        (range(1, 25), ["2024-01-01 00:00", "2024-01-01 01:00", "2024-01-01 02:00"]),
        (range(1, 25), ["2024-01-01", "2024-02-01", "2024-03-01"]),
        ([2001, 2002, 2003], DAYS),
        (["t1", "t2", "t3"], DAYS),
        (["April", "May", "June"], DAYS),
    ],
)
def test_series_whose_names_resemble_times_stay_series(names, starts):
    assert read(counting(["date", *names], starts, len(names))).series == tuple(map(str, names))


def test_numbered_columns_that_could_be_either_are_asked_about():
    items = counting(["item", "V1", "V2", "V3", "V4"], "abc", 4)
    vintages = counting(["issued", "2024-02", "2024-03", "2024-04", "2024-05"], DAYS, 4)
    for text, as_times, as_series in ((items, (4, 3), (3, 4)), (vintages, (4, 3), (3, 4))):
        with pytest.raises(InputError, match="`across=times` or `across=series`"):
            read(text)
        assert read(text, across="times").values.shape == as_times
        assert read(text, across="series").values.shape == as_series


def test_a_daily_model_of_series_named_by_the_clock_keeps_them():
    text = counting(["Date", *HALF_HOURS], DAYS, 48)
    assert read(text, TimeGrid.from_alias("D")).series == tuple(HALF_HOURS)


def test_a_meter_file_of_several_kinds_of_row_is_named():
    days = "".join(f"300,2024010{day},{'0.2,' * 48}A,,,20240201000000,\n" for day in range(1, 8))
    with pytest.raises(InputError, match=r"NEM12.*a day in each row") as refusal:
        read(f"100,NEM12,202401010000,A,B\n200,METER1,E1,E1,E1,N1,S1,kWh,30,\n{days}900\n")
    assert "quotes" not in str(refusal.value)


def test_two_rows_of_names():
    rows = [[day, 1, 2, 3, 4] for day in DAYS]
    for top in ("Price,Close,Close,Volume,Volume\n", "Price,Close,,Volume,\n"):
        readings = read(top + "Ticker,ABC,XYZ,ABC,XYZ\n" + csv(["Date", "", "", "", ""], rows))
        assert readings.series == ("Close/ABC", "Close/XYZ", "Volume/ABC", "Volume/XYZ")
        assert readings.values.tolist() == [[1, 2, 3, 4]] * 3


@pytest.mark.parametrize(
    ("header", "spell", "freq", "rows", "start"),
    [
        ("year,quarter", lambda t: f"{t.year},{t.quarter}", "QS-JAN", 80, "2000-01-01"),
        ("Qtr,Year", lambda t: f"Q{t.quarter},{t.year}", "QS-JAN", 80, "2000-01-01"),
        ("year,period", lambda t: f"{t.year},{t.quarter}", "QS-JAN", 80, "2000-01-01"),
        ("year,period", lambda t: f"{t:%Y,M%m}", "MS", 30, "2000-01-01"),
        ("Year,Month", lambda t: f"{t:%Y,%B}", "MS", 30, "2000-01-01"),
        ("yyyy,mm", lambda t: f"{t:%Y,%m}", "MS", 30, "2000-01-01"),
        ("year,week", lambda t: f"{t:%G,%V}", "W-MON", 150, "2019-01-07"),
        ("week", lambda t: f"{t:%G%V}", "W-MON", 150, "2019-01-07"),
        ("YEAR,DOY", lambda t: f"{t:%Y,%j}", "D", 500, "2020-01-01"),
        ("year,day", lambda t: f"{t:%Y,%-j}", "D", 500, "2020-01-01"),
        ("YEAR,DOY,HR", lambda t: f"{t:%Y,%j,%H}", "h", 60, "2020-12-30"),
        ("YEAR,MO,DY,HR", lambda t: f"{t:%Y,%m,%d,%H}", "h", 60, "2020-12-30"),
        ("year,month,day,time", lambda t: f"{t:%Y,%m,%d,%H:%M}", "h", 60, "2020-12-30"),
    ],
)
def test_times_in_several_columns(header, spell, freq, rows, start):
    times = pd.date_range(start, periods=rows, freq=freq)
    text = csv([header, "v"], reversed([[spell(time), row] for row, time in enumerate(times)]))
    assert_counts_up(read(text), rows, freq, f"{start}T00:00")
    if header != "Qtr,Year":
        assert_counts_up(read(text, time_column=header), rows, freq, f"{start}T00:00")


def test_a_week_or_a_day_that_the_year_lacks_is_named():
    with pytest.raises(InputError, match=r"row 3.*'2019' with '53'.*no such ISO week"):
        read("year,week,cases\n2019,52,1\n2019,53,2\n2020,1,3\n")
    with pytest.raises(InputError, match=r"row 3.*'2019' with '366'"):
        read("year,doy,cases\n2019,365,1\n2019,366,2\n")


@pytest.mark.parametrize(
    ("header", "spelling", "freq"),
    [
        ("Time (CET/CEST)", "{0:%d.%m.%Y %H:%M} - {1:%d.%m.%Y %H:%M}", "h"),
        ("MTU", "{0:%d/%m/%Y %H:%M:%S} (CET) - {1:%d/%m/%Y %H:%M:%S} (CET)", "h"),
        ("when", "{0:%Y-%m-%d %H:%M} \N{EN DASH} {1:%H:%M}", "h"),
        ("when", "{0:%Y-%m-%d %H:%M}-{1:%H:%M}", "15min"),
        ("date,hour", "{0:%Y-%m-%d,%H:%M} - {1:%H:%M}", "h"),
        ("date,interval", "{0:%Y-%m-%d,%H:%M}-{1:%H:%M}", "h"),
        ("from,to", "{0:%Y-%m-%d %H:%M},{1:%Y-%m-%d %H:%M}", "h"),
        ("when", "{0:%Y-%m-%d}/{1:%Y-%m-%d}", "W-MON"),
        ("when", "{0:%d %b %Y} to {1:%d %b %Y}", "W-MON"),
    ],
)
def test_intervals_are_read_by_their_start(header, spelling, freq):
    times = pd.date_range("2024-01-15", periods=61, freq=freq)
    text = csv([header, "load"], ([spelling.format(*times[row : row + 2]), row] for row in range(60)))
    assert_counts_up(read(text), 60, freq, "2024-01-15T00:00")


def test_an_empty_row_for_the_hour_that_the_clocks_skip():
    text = "time,load\n2024-03-31 01:00,0\n2024-03-31 02:00,\n2024-03-31 03:00,1\n2024-03-31 04:00,2\n"
    assert_counts_up(read(text, timezone="Europe/Berlin"), 3, "h", "2024-03-31T01:00")


@pytest.mark.parametrize(
    ("name", "cells", "advice"),
    [
        ("Monat", [f"{month} 2023" for month in reversed(GERMAN)], "must be English"),
        ("Abrechnung", [f"{month} 2023" for month in reversed(GERMAN)], "must be English"),
        ("Fecha", [f"{day} abr 2024" for day in range(29, 0, -1)], "must be English"),
        ("x", ["déc.-23", "janv.-24", "févr.-24"], "must be English"),
        ("x", ["FY 2021/22", "FY 2020/21", "FY 2019/20"], "date_format"),
        ("x", ["KW 3", "KW 2", "KW 1"], "date_format"),
        ("clock", ["10:02", "10:01", "10:00"], "date_format"),
        ("Month", ["3-02", "3-01", "2-12"], "date_format"),
        ("time", [9.7, 5.5, 5.1, 0.2], "date_format"),
        ("date", [240202, 240201, 240131, 240130], "date_format"),
    ],
)
def test_a_time_column_that_is_not_understood_stops_the_run(name, cells, advice):
    text = csv([name, "sales"], ([cell, row + 0.5] for row, cell in enumerate(cells)))
    with pytest.raises(InputError, match=f"column '{name}'.*{advice}"):
        read(text)
    in_order = read(text, time_column="none", columns=("sales",))
    assert (in_order.timeline, in_order.values[0, 0]) == (None, 0.5)


def test_a_count_of_steps_keeps_its_spacing():
    def counted(steps):
        return csv(["step", "v"], ([step, 1.5] for step in steps)).encode()

    stored = ReadOptions.model_validate_json(read_readings(counted(range(200))).options.model_dump_json())
    later = stored.for_later_files(ReadOptions())
    assert read_readings(counted(range(1900, 1950)), later).step_count == (1900, 1)
    with pytest.raises(InputError, match="`step_size`, 1, but it rises by 2"):
        read_readings(counted(range(0, 200, 2)), later)


@pytest.mark.parametrize(
    ("header", "starts", "cell"),
    [
        (["Year", *MONTHS], [2001, 2002], "row 3, column 'Feb'"),
        (["meter,Year", *MONTHS], ["a,2001", "b,2001"], "row 3, column 'Feb'"),
        (["Month", *range(1958, 1970)], MONTHS, "column 3, row 'Feb'"),
    ],
)
def test_a_bad_cell_is_named_as_it_stands_in_the_file(header, starts, cell):
    with pytest.raises(InputError, match=f"{cell} is 'x'"):
        read(counting(header, starts, 12).replace(",13,", ",x,"))


def test_months_in_another_language_across_the_top():
    names = [month[:3] for month in GERMAN]
    assert_counts_up(read(counting(["Jahr", *names], range(2001, 2004), 12)), 36, "MS", "2001-01-01T00:00")
    with pytest.raises(InputError, match=r"'Mär 2022'.*must be English"):
        read(counting(["shop", *(f"{name} 2022" for name in names)], "abc", 12))


@pytest.mark.parametrize(
    "header", [[f"V{n}" for n in range(1, 14)], ["shop", *(f"{day:02}-Jan" for day in range(1, 13))]]
)
def test_named_rows_under_columns_that_are_not_understood_are_asked_about(header):
    with pytest.raises(InputError, match="`across=times`"):
        read(counting(header, "abc", 12))


def test_rows_whose_readings_begin_late_are_not_a_footer():
    text = csv(["Country", *range(1960, 2000)], ([name, *[""] * 30, *range(10)] for name in ("Aruba", "Chad", "Peru")))
    assert read(text).series == ("Aruba", "Chad", "Peru")


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (counting(["id", *(f"d_{n}" for n in range(1, 6))], ["a", "b", "Total"], 5), (5, 2)),
        ("unique_id,y\na,1\na,2\nb,3\nb,4\nTotal,10\n", (2, 2)),
        (counting(["Date", *HALF_HOURS[::-1]], DAYS, 48).replace("\n", "\n" + ",kWh" * 48 + "\n", 1), (144, 1)),
        ("year,quarter,v\n2000.0,1.0,5\n2000.0,2.0,6\n", (2, 1)),
    ],
    ids=["total across", "total in a long table", "units", "whole numbers with a point"],
)
def test_totals_and_units_are_skipped_in_every_shape(text, shape):
    assert read(text).values.shape == shape
