"""Known inputs and attributes in long tables, and series that count their own steps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from forecastd.tables import long_table
from forecasting.errors import InputError, TooLargeError
from forecasting.readings import ReadOptions, read_readings
from tests.readings.test_long_tables import DAYS, NAN, csv, read

HEADER = "unique_id,ds,y,price,promo,kind,region,size"
ROWS = [
    ["b", DAYS[0], 1, 2.5, True, "none", "south", 10],
    ["b", DAYS[1], 2, "", False, "tv", "south", 10],
    ["b", DAYS[2], "", 3.5, True, "flyer", "", ""],
    ["a", DAYS[1], 3, 4.5, "", "", "north", ""],
    ["a", DAYS[2], "", 5.5, False, "tv", "north", ""],
]
INPUTS = {"known": ("price", "promo", "kind"), "static": ("region", "size")}


def later(readings, data, **overrides):
    stored = ReadOptions.model_validate_json(readings.options.model_dump_json())
    return read_readings(data, stored.for_later_files(ReadOptions(**overrides)))


def assert_inputs(readings):
    assert readings.series == ("b", "a")
    assert_array_equal(readings.values.T, [[1, 2, NAN], [NAN, 3, NAN]])
    assert_array_equal(readings.inputs["price"].values.T, [[2.5, NAN, 3.5], [NAN, 4.5, 5.5]])
    assert_array_equal(readings.inputs["promo"].values.T, [[1, 0, 1], [NAN, NAN, 0]])
    assert_array_equal(readings.inputs["kind"].values.T, [[1, 2, 0], [NAN, NAN, 2]])
    assert [each.categories for each in readings.inputs.values()] == [None, None, ("flyer", "none", "tv")]
    assert_array_equal([each.values for each in readings.static.values()], [[1, 0], [10, NAN]])
    assert [each.categories for each in readings.static.values()] == [("north", "south"), None]


def test_numbers_truths_and_categories_are_read_for_each_series_and_later_files_follow():
    data = csv(HEADER, ROWS)
    assert_inputs(readings := read_readings(data, **INPUTS))
    assert_inputs(later(readings, data))
    assert_inputs(read(data.replace(b",", b";").replace(b".", b","), **INPUTS))


def test_a_frame_with_types_is_read_as_its_text_is():
    frame = pd.DataFrame([[None if cell == "" else cell for cell in row] for row in ROWS], columns=HEADER.split(","))
    assert_inputs(read(frame.astype({"promo": "boolean", "kind": "category", "size": "Int64"}), **INPUTS))


def test_a_later_file_may_lack_inputs_unless_they_are_asked_for():
    training, data = read(csv(HEADER, ROWS), **INPUTS), csv("unique_id,ds,y,price", (row[:4] for row in ROWS))
    readings = later(training, data)
    assert (list(readings.inputs), readings.static) == (["price"], {})
    with pytest.raises(InputError, match="`known` names 'promo', but the file has"):
        later(training, data, known=("promo",))


def test_categories_stay_so_in_a_file_that_has_only_their_numbers():
    def holidays(*kinds):
        return csv("unique_id,ds,y,holiday", (["a", day, 1, kind] for day, kind in zip(DAYS, kinds, strict=False)))

    training = read(holidays(0, "a", 0, "b"), known=("holiday",))
    assert training.inputs["holiday"].categories == ("0", "a", "b")
    assert later(training, holidays(0, 0.0)).inputs["holiday"].categories == ("0",)
    assert read(holidays(7, 3), known=("holiday",), categorical=("holiday",)).inputs["holiday"].categories == ("3", "7")


def test_a_column_that_names_the_series_may_describe_them_too():
    rows = ([shop, item, day, 1] for shop in "ab" for item in "xy" for day in DAYS[:2])
    readings = read(csv("shop,item,date,sold", rows), id_column="shop,item", static=("item",))
    assert readings.static["item"].values.tolist() == [0, 1, 0, 1]


def test_a_known_input_may_be_a_part_of_the_time_too():
    rows = (["a", 2023 + month // 12, month % 12 + 1, month] for month in range(24))
    readings = read(csv("unique_id,year,month,y", rows), known=("month",))
    assert (readings.timeline.grid.freq, readings.inputs["month"].values[12, 0]) == ("MS", 1)
    assert read(b"unique_id,step,y\na,2,7\na,1,6\n", known=("step",)).values.tolist() == [[6], [7]]


def test_truths_may_be_spelt_in_several_ways():
    rows = zip("aaaaa", DAYS, range(5), ["TRUE", 0, "no", "None", 1.0], strict=False)
    promo = read(csv("unique_id,ds,y,promo", rows), known=("promo",)).inputs["promo"]
    assert_array_equal(promo.values[:, 0], [1, 0, 0, NAN, 1])


def test_known_may_name_a_whole_series():
    assert read(csv(HEADER, ROWS), known=("a",)).inputs == {}
    wide = read(csv("date,a,b", ([day, 1, 2] for day in DAYS)), known=("b",))
    assert (wide.series, wide.inputs, wide.options.known) == (("a", "b"), {}, ("b",))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (csv(HEADER, ROWS), {"static": ("kind",)}, "row 3, column 'kind' is 'tv', and row 2 has 'none'"),
        (csv(HEADER, ROWS).replace(b"4.5", b"ERR"), INPUTS, "row 5, column 'price' is 'ERR'"),
        (csv(HEADER, ROWS).replace(b".5", b".5 EUR"), INPUTS, "'2.5 EUR'. Remove the units.*`categorical`"),
        (csv(HEADER, [*ROWS, [*ROWS[0][:3], 9]]), INPUTS, "another value of 'price'"),
        (csv(HEADER, ROWS), {"known": ("y",)}, "'y' is given as two"),
        (csv(HEADER, ROWS), {"static": ("town",)}, "`static` names 'town'"),
        (csv(HEADER, ROWS), {"categorical": ("size",)}, "`categorical` names 'size', which is not"),
        (csv(HEADER, ROWS), {"align": "ends"}, "`align` is for long tables that count"),
        (b"a,b\n1,2\n3,4\n", {"static": ("b",)}, "`static` is for long tables"),
        (b"a,b\n1,2\n3,4\n", {"known": ("c",)}, "`known` names 'c'"),
    ],
)
def test_mistakes_in_inputs_are_named(data, options, message):
    with pytest.raises(InputError, match=message):
        read(data, **options)


def test_inputs_count_towards_the_limit():
    data = csv("unique_id,ds,y,price", ([n, day, 1, 2] for n in range(10) for day in DAYS[n : n + 2]))
    assert read_readings(data, max_cells=200).values.shape == (11, 10)
    with pytest.raises(TooLargeError):
        read_readings(data, max_cells=200, known=("price",))


def test_a_day_without_sales_keeps_its_price_and_has_the_holiday_of_the_other_shops():
    rows = [["a", day, 1, 2, int(row == 1)] for row, day in enumerate(DAYS[:4])]
    rows += [["b", DAYS[0], 5, 7, 0], ["b", DAYS[2], 5, 8, 0], ["b", DAYS[4], "", 9, 0]]
    readings = read(csv("unique_id,ds,y,price,holiday", rows), absent="zero", known=("price", "holiday"))
    assert_array_equal(readings.values[:, 1], [5, 0, 5, 0, NAN])
    assert_array_equal(readings.inputs["price"].values.T, [[2, 2, 2, 2, NAN], [7, 7, 8, 8, 9]])
    assert_array_equal(readings.inputs["holiday"].values[:, 1], [0, 1, 0, 0, 0])


def test_inputs_are_not_summed_and_coming_rows_do_not_finish_a_sum():
    hours = pd.date_range("2024-01-01", periods=96, freq="h")
    rows = (["a", time, 1 if row < 60 else "", row % 2, "xy"[time.hour > 20]] for row, time in enumerate(hours))
    readings = read(csv("unique_id,ds,y,price,kind", rows), freq="D", aggregate="sum", known=("price", "kind"))
    assert_array_equal(readings.values[:, 0], [24, 24, NAN, NAN])
    assert [each.values[:, 0].tolist() for each in readings.inputs.values()] == [[0.5] * 4, [1] * 4]


def counted(**steps):
    return csv("unique_id,ds,y", ([name, step, step] for name, own in steps.items() for step in own))


def test_series_that_count_their_own_steps_end_together_and_go_on_from_their_own_last_step():
    training = read(counted(a=range(2, 10, 2), b=range(2, 6, 2), c=range(2, 8, 2)))
    assert_array_equal(training.values.T, [[2, 4, 6, 8], [NAN, NAN, 2, 4], [NAN, 2, 4, 6]])
    tails = later(training, counted(a=[6, 8], b=[2, 4], c=[4, 6]))
    assert_array_equal(tails.values.T, [[6, 8], [2, 4], [4, 6]])
    for readings in (training, tails):
        table = long_table("", readings, ["b", "a"], np.array([len(readings.values)]), {"y": np.zeros((1, 2, 2))})
        assert (table["ds"].tolist(), table["cutoff"].tolist()) == ([6, 8, 10, 12], [4, 4, 8, 8])


def test_a_models_count_of_steps_is_not_taken_for_years_later():
    readings = later(read(counted(a=range(1890))), counted(a=range(1890, 1940)))
    assert (readings.timeline, readings.step_count) == (None, (1890, 1))


def test_coming_rows_follow_each_series_own_last_reading():
    rows = [["a", 0, 1, 5], ["a", 1, 2, 6], ["a", 2, "", 7], ["b", 0, 3, 8], ["b", 1, "", 9]]
    readings = read(csv("unique_id,ds,y,price", rows), known=("price",))
    assert_array_equal(readings.values.T, [[1, 2, NAN], [NAN, 3, NAN]])
    assert_array_equal(readings.inputs["price"].values.T, [[5, 6, 7], [NAN, 8, 9]])


@pytest.mark.parametrize(
    ("others", "options"),
    [
        ({"c": range(4)}, {}),
        ({"c": range(1, 3)}, {}),
        ({}, {"align": "steps"}),
        ({}, {"absent": "zero"}),
    ],
    ids=["one closed", "they come and go", "on request", "a log of sales"],
)
def test_series_that_share_a_clock_stay_on_it(others, options):
    readings = read(counted(a=range(4), b=range(2), **others), **options)
    assert (readings.values[:2, 1].tolist(), readings.steps_behind) == ([0, 1], {})
