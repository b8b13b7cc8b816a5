"""Tables with one reading in each row, and the advice given when times repeat."""

from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from forecasting.errors import InputError
from forecasting.readings import ReadOptions, read_readings

NAN = np.nan
DAYS = pd.date_range("2023-01-01", periods=100).strftime("%Y-%m-%d")


def csv(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows]).encode()


def read(data, **options):
    return read_readings(data, ReadOptions(**options))


def bakery(cake=5):
    return [*(["bread", day, 100] for day in DAYS), *(["cake", day, cake] for day in DAYS[10::5])]


def test_days_without_a_row_are_zero_from_a_series_first_row_to_the_files_last():
    values = read(csv("unique_id,ds,y", bakery()), absent="zero").values
    assert_array_equal(values[:, 1], [NAN] * 10 + [5, 0, 0, 0, 0] * 18)


def test_many_absent_rows_and_no_zeros_are_asked_about():
    data = csv("unique_id,ds,y", bakery())
    with pytest.raises(InputError, match=r"'cake' has no row.*`absent=zero`.*`absent=missing`"):
        read(data)
    assert np.nanmean(read(data, absent="missing").values[:, 1]) == 5
    assert np.isnan(read(csv("unique_id,ds,y", bakery(cake=0))).values[11, 1])


def test_an_empty_reading_is_not_an_absent_row():
    rows = [["a", DAYS[0], 1], ["a", DAYS[1], ""], ["a", DAYS[3], 2], ["b", DAYS[0], 3], ["a", DAYS[4], ""]]
    assert_array_equal(
        read(csv("unique_id,ds,y", rows), absent="zero").values.T, [[1, NAN, 0, 2, NAN], [3, 0, 0, 0, NAN]]
    )


def test_a_shop_that_sells_nothing_at_weekends_has_zeros_there():
    rows = (["a", day.date(), 1] for day in pd.bdate_range("2024-01-01", periods=30))
    assert read(csv("unique_id,ds,y", rows), absent="zero").values[:8, 0].tolist() == [1, 1, 1, 1, 1, 0, 0, 1]


def test_names_that_are_equal_in_unicode_are_one_series():
    names = ["Zürich", normalize("NFD", "Zürich"), "Zürich", "south", "South"]
    readings = read(csv("unique_id,ds,y", zip(names, DAYS, range(5), strict=False)))
    assert readings.series == ("Zürich", "south", "South")
    assert readings.values[:3, 0].tolist() == [0, 1, 2]
    assert "only in case or spaces: 'south', 'South'" in readings.notes[1]


@pytest.mark.parametrize("slip", ["north.", "\N{FULLWIDTH LATIN SMALL LETTER N}orth"])
def test_names_that_look_alike_are_noted(slip):
    readings = read(csv("unique_id,ds,y", zip(["north", slip, "north"], DAYS, range(3), strict=False)), freq="D")
    assert f"'north', '{slip}'" in readings.notes[1]


def test_a_long_table_without_times_is_taken_in_order():
    readings = read(csv("unique_id,y", ([name, row] for name in "ab" for row in range(100))))
    assert (readings.series, readings.timeline) == (("a", "b"), None)
    assert_array_equal(readings.values.T, [range(100), range(100)])
    assert_array_equal(read(b"unique_id,y\na,1\nb,5\na,2\n").values, [[1, NAN], [2, 5]])


@pytest.mark.parametrize(
    ("header", "rows", "advice"),
    [
        ("date,shop,v", [[day, shop, n + 0.5] for n, shop in enumerate("abc") for day in DAYS], "`id_column=shop`"),
        ("date,shop,item,v", [[d, s, i, s + i / 4] for s in (1, 2) for i in (1, 2) for d in DAYS], "=shop,item`"),
        ("date,v", [[day, hour + 0.5] for day in DAYS for hour in range(4)], "add it to `time_column`"),
        ("time,v", [[f"2023-10-29 0{hour}:00", row] for row, hour in enumerate((0, 1, 2, 2, 3))], "`timezone`"),
    ],
)
def test_aggregation_is_not_offered_where_it_would_destroy_the_data(header, rows, advice):
    with pytest.raises(InputError, match=advice) as refusal:
        read(csv(header, rows))
    assert "aggregate" not in str(refusal.value)


def test_aggregation_is_offered_for_a_log_of_events_and_clocks_are_not_blamed():
    rows = ([day, sale + 0.5] for row, day in enumerate(DAYS) for sale in range(1 + row * row % 5))
    with pytest.raises(InputError, match="`aggregate`") as refusal:
        read(csv("date,amount", rows))
    assert "timezone" not in str(refusal.value)


def test_a_faulty_first_reading_is_not_taken_for_a_title():
    with pytest.raises(InputError, match="row 3, column 'y' is 'about 1'"):
        read(b"Keys,Values\nunique_id,y\na,about 1\na,2\nb,3\nb,4\n")
