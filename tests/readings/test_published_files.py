"""Files exactly as their publishers saved them."""

import os
from pathlib import Path

import numpy as np
import pytest

from forecasting.errors import InputError
from forecasting.readings import ReadOptions, read_readings

pytestmark = [
    pytest.mark.real_data,
    pytest.mark.skipif("FORECASTD_DATA" not in os.environ, reason="FORECASTD_DATA is not set"),
]
ERCOT, DEOK = "as-saved/ercot_native_load_2021.xlsx", "as-saved/pjm_deok_local_time_dst.csv"


def read(name, **options):
    return read_readings(Path(os.environ["FORECASTD_DATA"], name), ReadOptions(**options))


def summary(readings):
    times = readings.timeline.iso()
    return readings.values.shape, readings.timeline.grid.freq, times[0], int(np.isnan(readings.values).sum())


def test_long_table():
    readings = read("as-saved/pjm_long_unique_id_ds_y.csv")
    assert summary(readings) == ((8784, 5), "h", "2023-10-01T04:00:00+00:00", 0)


def test_latin_1_with_empty_columns():
    readings = read("as-saved/montreal_bikes_latin1.csv")
    assert summary(readings) == ((310, 7), "D", "2012-01-01T00:00:00", 0)
    assert readings.series[1] == "Côte-Sainte-Catherine"
    assert "Brébeuf" in readings.notes[-1] and "St-Urbain" in readings.notes[-1]


def test_decimal_commas_and_two_time_columns():
    readings = read("as-saved/air_quality_uci_semicolon.csv", missing_values=("-200",))
    assert summary(readings) == ((9357, 13), "h", "2004-03-10T18:00:00", 16_701)
    assert readings.values[0, [0, -1]].tolist() == [2.6, 0.7578]


def test_hour_ending_workbook():
    readings = read(ERCOT, timezone="America/Chicago", hour_ending=True)
    assert summary(readings) == ((8760, 9), "h", "2021-01-01T01:00:00-06:00", 0)


def test_unsorted_local_hours():
    readings = read(DEOK, timezone="America/New_York", hour_ending=True)
    assert (np.isfinite(readings.values).sum(), readings.timeline.grid.freq) == (57_739, "h")


def test_prices_and_attributes_of_each_series():
    inputs = {"known": ("price_actual", "easter_day"), "static": ("agency", "avg_population_2017")}
    readings = read("stallion.parquet", id_column="id", value_column="volume", **inputs)
    assert readings.inputs["price_actual"].values.shape == readings.values.shape == (60, 350)
    agencies, names = readings.static["agency"]
    assert [names[int(index)] for index in agencies] == [series.partition("/")[0] for series in readings.series]


def test_series_of_unequal_length():
    readings = read("m3_monthly.parquet", id_column="id")
    assert readings.values.shape == (144, 1428) and not np.isnan(readings.values[-66:]).any()


@pytest.mark.parametrize(("name", "time"), [(ERCOT, "2021-11-07 02:00"), (DEOK, "2014-11-02 02:00")])
def test_local_hours_need_their_flags(name, time):
    with pytest.raises(InputError, match=f"{time}.*`timezone`.*`hour_ending`"):
        read(name)


@pytest.mark.parametrize(
    ("name", "shape", "freq"),
    [
        ("exchange_rate.txt.gz", (7588, 8), None),
        ("traffic_weekly.parquet", (104, 862), None),
        ("solar_AL.parquet", (52_560, 137), "10min"),
        ("ETTh1.csv", (17_420, 7), "h"),
    ],
)
def test_benchmark_files(name, shape, freq):
    readings = read(name)
    assert (readings.values.shape, readings.timeline and readings.timeline.grid.freq) == (shape, freq)
