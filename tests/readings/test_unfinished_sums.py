import numpy as np

from forecasting.readings import ReadOptions, read_readings


def hourly_sums(minutes):
    rows = "".join(f"{np.datetime64('2027-01-01T00:00') + np.timedelta64(minute, 'm')},1\n" for minute in minutes)
    return read_readings(f"time,a\n{rows}".encode(), ReadOptions(freq="h", aggregate="sum"))


def test_a_meters_unfinished_hour_is_missing_and_not_a_low_reading():
    readings = hourly_sums(range(0, 5 * 60 + 45, 15))
    np.testing.assert_array_equal(readings.values[:, 0], [4, 4, 4, 4, 4, np.nan])
    assert "The last sum is incomplete" in readings.notes[-1]


def test_a_quiet_last_hour_in_a_log_of_events_is_kept():
    readings = hourly_sums([1, 7, 9, 61, 70, 80, 99, 125, 130, 133, 190, 199, 250])
    assert readings.values[:, 0].tolist() == [3, 4, 3, 2, 1]
    assert "may be incomplete" in readings.notes[-1]
