"""One small table, saved in the ways that people save tables."""

import gzip
import subprocess
import sys
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from forecasting.errors import InputError, TooLargeError
from forecasting.readings import ReadOptions, TimeGrid, read_readings, write_csv

NAN = np.nan
CLEAN = "date,Zürich,south\n2024-01-12,1200.5,-3\n2024-01-13,,4\n2024-01-14,7.25,5000\n"
VALUES = [[1200.5, -3], [NAN, 4], [7.25, 5000]]
DAYS = ["2024-01-12T00:00:00", "2024-01-13T00:00:00", "2024-01-14T00:00:00"]
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(text, grid=None, **options):
    return read_readings(text if isinstance(text, bytes) else text.encode(), ReadOptions(**options), grid)


def lines(*rows):
    return "\n".join(rows) + "\n"


def dated(*stamps, name="when"):
    return lines(f"{name};load", *(f"{stamp};{n}" for n, stamp in enumerate(stamps)))


def assert_clean(readings):
    assert readings.series == ("Zürich", "south")
    assert_array_equal(readings.values, VALUES)
    assert readings.values.dtype == np.float64 and readings.values.flags.c_contiguous
    assert readings.timeline.iso() == DAYS


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "padded": CLEAN.replace(",", " , "),
    "aligned by spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "quoted": lines(*('"' + row.replace(",", '","') + '"' for row in (HEADER, *ROWS))),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("5000", "5.000"),
    "thousands spaces": EUROPEAN.replace("1200", "1\N{NO-BREAK SPACE}200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"').replace("5000", '"5,000"'),
    "accounts": CLEAN.replace("1200.5", '"$1,200.50"').replace("-3", "($3)"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "latin-1": CLEAN.encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Meter export\n\n" + CLEAN,
    "padded title": "Meter export,,\nExported,2024-02-01,\nLatitude,47.4,\n,,\n" + CLEAN,
    "date as title": "2024-02-01\n" + CLEAN,
    "units": lines(HEADER, ",kW,MW", *ROWS),
    "blank rows": lines(HEADER, "", ROWS[0], ",,", "  ", *ROWS[1:], ",,"),
    "blank columns": lines(*(f",{row},," for row in (HEADER, *ROWS))),
    "total": CLEAN + "Total,1207.75,5001\nSource: the meter\n",
    "comments": lines("# by the meter, daily", HEADER, ROWS[0], "# restarted", *ROWS[1:]),
    "joined files": lines(HEADER, ROWS[0], HEADER, *ROWS[1:]),
    "saved index": lines("," + HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))),
    "row names from R": lines(HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS, 1))),
    "wider preamble": "lat,lon,height,offset,a,b\n47.4,8.5,408,0,1,2\n\n" + CLEAN,
    "text among decimal commas": lines(*(f"x;y;{row}" for row in EUROPEAN.splitlines())).replace("x;y", "p;q", 1),
    "text column": lines(HEADER + ",remark", *(row + ',"fine; dry, 3 hours"' for row in ROWS)),
    "newest first": lines(HEADER, *ROWS[::-1]),
    "exact repeat": lines(HEADER, *ROWS, ROWS[1]),
    **{f"missing as {word}": CLEAN.replace(",,", f",{word},") for word in ("NA", "n/a", "NULL", "-", "#N/A")},
}


@pytest.mark.parametrize("way", SAVED)
def test_the_way_a_file_is_saved_does_not_matter(way):
    assert_clean(read(SAVED[way]))


def test_repairs_are_noted_and_a_clean_file_has_none():
    assert read(CLEAN).notes == ()
    assert read(SAVED["text column"]).notes == ("Set aside columns with text: 'remark'.",)
    assert read(SAVED["exact repeat"]).notes[-1] == "Dropped 1 row that repeated another exactly."


@pytest.mark.parametrize(
    "spelling",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"),
        *("%a, %d %b %Y %H:%M:%S", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%S.%f", "%Y%m%dT%H%M%S"),
    ],
)
def test_spellings_of_dates(spelling):
    assert read(dated(*(date(2024, 1, day).strftime(spelling) for day in (12, 13, 14)))).timeline.iso() == DAYS


@pytest.mark.parametrize(
    ("text", "freq", "start"),
    [
        (dated("2023-11", "2023-12", "2024-01"), "MS", "2023-11-01T00:00:00"),
        (dated("Nov 2023", "Dec 2023", "Jan 2024"), "MS", "2023-11-01T00:00:00"),
        (dated("Sept-23", "Oct-23", "Nov-23"), "MS", "2023-09-01T00:00:00"),
        (dated("2023Q4", "2024Q1", "2024Q2"), "QS-JAN", "2023-10-01T00:00:00"),
        (dated("2023-W52", "2024-W01", "2024-W02"), "W-MON", "2023-12-25T00:00:00"),
        (dated(1999, 2000, 2001, name="year"), "YS-JAN", "1999-01-01T00:00:00"),
        (dated(1700000000, 1700000060, name="timestamp"), "min", "2023-11-14T22:13:20+00:00"),
        (dated(1700000000000, 1700000000500, name="time_ms"), "500ms", "2023-11-14T22:13:20.000000+00:00"),
        (dated(45292, 45293, name="date"), "D", "2024-01-01T00:00:00"),
        (dated("2024-01-01 23:00", "2024-01-01 24:00", "2024-01-02 01:00"), "h", "2024-01-01T23:00:00"),
        (dated("1/13/2024 11:00 PM", "1/14/2024", "1/14/2024 1:00 AM"), "h", "2024-01-13T23:00:00"),
        (dated("2024-01-01 05:00 UTC", "2024-01-01 06:00 UTC"), "h", "2024-01-01T05:00:00+00:00"),
        (dated("2024-01-01T05:00+0530", "2024-01-01T06:00+0530"), "h", "2024-01-01T05:00:00+05:30"),
        (dated("13/01/2024;18.00.00", "13/01/2024;18.10.00", name="d;t"), "10min", "2024-01-13T18:00:00"),
        (dated("2024-01-01;23", "2024-01-01;24", name="Date;Hour"), "h", "2024-01-01T23:00:00"),
        (dated("2024;1;2;3", "2024;1;2;4", name="year;month;day;hour"), "h", "2024-01-02T03:00:00"),
    ],
)
def test_other_ways_to_give_the_time(text, freq, start):
    readings = read(text)
    assert (readings.series, readings.timeline.grid.freq) == (("load",), freq)
    assert readings.timeline.iso()[0] == start
    assert_array_equal(readings.values[:, 0], np.arange(text.count("\n") - 1))


def test_a_clock_column_beside_decimal_commas():
    readings = read("Datum;Uhrzeit;Wert\n13.01.2024;00:15;1,5\n13.01.2024;00:30;2,5\n")
    assert (readings.values.tolist(), readings.timeline.iso()[0]) == ([[1.5], [2.5]], "2024-01-13T00:15:00")


def test_day_and_month_are_asked_for_when_both_fit():
    text = dated("01/02/2024", "01/03/2024", "01/04/2024")
    with pytest.raises(InputError, match=r"'01/02/2024' \(row 2.*`date_format=%d/%m/%Y`"):
        read(text)
    assert read(text, date_format="%d/%m/%Y").timeline.grid.freq == "MS"
    assert read(text, date_format="%m/%d/%Y").timeline.grid.freq == "D"


def test_a_date_format_may_leave_out_the_time_or_be_unusual():
    hours = dated("01/02/2024 10:00", "01/02/2024 11:00")
    assert read(hours, date_format="%d/%m/%Y").timeline.iso()[0] == "2024-02-01T10:00:00"
    assert read(dated("2024:012", "2024:013", "2024:014"), date_format="%Y:%j").timeline.iso() == DAYS


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("7.25", "offline"), {}, "row 4, column 'Zürich' is 'offline'.*`missing_values`"),
        (CLEAN.replace("1200.5", "offline"), {}, "row 2, column 'Zürich' is 'offline'"),
        ("Title\n\n" + CLEAN.replace("\n2024-01-14,7.25", "\n\n2024-01-14,x"), {}, "row 7, column 'Zürich'"),
        ("a,b\nERR,2\n3,4\n5,6\n", {}, "row 2, column 'a' is 'ERR'"),
        ("1.5,ERR\n3.5,4\n5.5,6\n", {}, "row 1, column 'column_2' is 'ERR'"),
        ("date,a\n2024-01-01,1,5\n2024-01-02,2,5\n", {}, "2 cells.*row 2 has 3"),
        (CLEAN.replace("7.25", "inf"), {}, "finite.*row 4"),
        (CLEAN.replace("7.25", "7,25"), {}, "3 cells.*row 4 has 4"),
        (EUROPEAN.replace(";4", ";4.5"), {}, "row 3, column 'south' is '4.5'"),
        (CLEAN.replace("2024-01-13", "2024-02-30"), {}, "row 3, column 'date' is '2024-02-30'"),
        (CLEAN.replace("2024-01-12", "soon"), {}, "row 2, column 'date' is 'soon'"),
        (CLEAN.replace("2024-01-13", ""), {}, "row 3, column 'date' is empty"),
        (CLEAN.replace("2024-01-13", "1970-01-01"), {}, r"1970-01-01 00:00:00 \(row 3.* from the other"),
        (CLEAN + "2024-01-13,1,4\n", {}, r"2024-01-13 00:00:00 \(row 3.*row 5.*'Zürich'"),
        (CLEAN.replace("south", "Zürich"), {}, "repeats 'Zürich'"),
        (dated("13/01/2024", "01/14/2024"), {}, "row 3"),
        (dated("1 mars 2024", "2 mars 2024", name="date"), {}, "'1 mars 2024'.*`date_format`"),
        ("a;b\n1.234;5\n2.345;6\n", {}, "'1.234'.*`decimal=point`"),
        (CLEAN, {"columns": ("nort",)}, "`columns` names 'nort', but the file has 'date', 'Zürich'"),
        (CLEAN, {"time_column": "when"}, "`time_column` names 'when'"),
        (CLEAN, {"timezone": "Mars/Olympus"}, "IANA"),
        (CLEAN, {"freq": "often"}, "`freq` must be"),
        ("a,b\n1,2\n3,4\n", {"freq": "h"}, "`freq` needs times"),
        ("", {}, "empty"),
        (HEADER, {}, "rows of numbers"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "Cannot read the body"),
    ],
)
def test_mistakes_are_named(text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_flags_choose_columns_and_missing_values():
    text = CLEAN.replace("7.25", "offline").replace("-3", "-200.0")
    readings = read(text, columns=("south", "Zürich"), missing_values=("-200", "Offline"))
    assert_array_equal(readings.values, [[NAN, 1200.5], [4, NAN], [5000, NAN]])
    assert_array_equal(read("a;b\n1.234;5\n", decimal="comma").values, [[1234, 5]])
    assert read(CLEAN.replace("Zürich", "Юг").encode("cp1251"), encoding="cp1251").series == ("Юг", "south")


@pytest.mark.parametrize(
    ("text", "series", "values"),
    [
        ("1.5,2\n3,4\n", ("column_1", "column_2"), [[1.5, 2], [3, 4]]),
        ("NA,NA\n1,2\n3,4\n", ("column_1", "column_2"), [[NAN, NAN], [1, 2], [3, 4]]),
        ("1,5;2,5\n3,5;4,5\n", ("column_1", "column_2"), [[1.5, 2.5], [3.5, 4.5]]),
        ("load\n1,5\n2\n", ("load",), [[1.5], [2]]),
        ("a,b\n,\n1,2\n,\n\n  \n3,4\n,\n", ("a", "b"), [[NAN, NAN], [1, 2], [NAN, NAN], [3, 4]]),
        ("0,1\n1.5,2.5\n3.5,4.5\n", ("0", "1"), [[1.5, 2.5], [3.5, 4.5]]),
        (",a\n0,5\n1,6\n", ("a",), [[5], [6]]),
        ("step,a\n4,7\n1,5\n2,6\n", ("a",), [[5], [6], [NAN], [7]]),
        ("T,response_time\n20,1\n21,2\n", ("T", "response_time"), [[20, 1], [21, 2]]),
        ("Latitude,47.4\na,b\n1,2\n3,4\n", ("a", "b"), [[1, 2], [3, 4]]),
        ("a,b\n1000000000.25,0\n1000000000.5,0\n", ("a", "b"), [[1e9 + 0.25, 0], [1e9 + 0.5, 0]]),
    ],
)
def test_files_without_times(text, series, values):
    readings = read(text)
    assert (readings.series, readings.timeline) == (series, None)
    assert readings.named == (series[0] != "column_1")
    assert_array_equal(readings.values, values)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("unique_id,ds,y", {}),
        ("item_id,timestamp,target", {}),
        ("shop,day,sales", {"id_column": "shop", "value_column": "sales"}),
        ("shop,day,sales", {"id_column": "shop"}),
    ],
)
def test_long_tables(header, options):
    rows = ["Zürich,2024-01-12,1200.5", "Zürich,2024-01-14,7.25"]
    rows += ["south,2024-01-12,-3", "south,2024-01-13,4", "south,2024-01-14,5000"]
    assert_clean(read(lines(header, *rows), **options))
    assert_clean(read(lines(header, *rows[::-1]), **options))
    assert_array_equal(read(lines(header, *rows), columns=("south",), **options).values, [[-3], [4], [5000]])


def test_a_long_table_may_count_its_steps():
    readings = read("unique_id,ds,y\n007,1,5\n007,2,6\n8,2,7\n")
    assert (readings.series, readings.timeline) == (("007", "8"), None)
    assert_array_equal(readings.values, [[5, NAN], [6, 7]])


@pytest.mark.parametrize("saved_as", ["column", "index", "dates", "text", "periods", "shuffled"])
def test_parquet(tmp_path, saved_as):
    frame = pd.DataFrame(VALUES, columns=["Zürich", "south"], index=pd.to_datetime(DAYS))
    frames = {
        "index": frame,
        "periods": frame.to_period("D"),
        "column": frame.reset_index(names="timestamp"),
        "shuffled": frame.reset_index(names="timestamp").take([2, 0, 1]),
        "dates": frame.set_index(frame.index.date),
        "text": frame.set_index(pd.Index(DAYS)),
    }
    frames[saved_as].to_parquet(tmp_path / "readings")
    assert_clean(read_readings(tmp_path / "readings"))


def as_arrow(frame, opener):
    table, sink = pa.Table.from_pandas(frame), pa.BufferOutputStream()
    with opener(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("opener", [pa.ipc.new_file, pa.ipc.new_stream, None], ids=["arrow", "stream", "parquet"])
def test_columnar_bodies(opener):
    frame = pd.DataFrame(VALUES, columns=["Zürich", "south"], index=pd.to_datetime(DAYS))
    body = as_arrow(frame, opener) if opener else frame.to_parquet()
    assert_clean(read_readings(body))
    with pytest.raises(TooLargeError):
        read_readings(body, max_cells=5)
    with pytest.raises(InputError, match="Cannot read the body"):
        read_readings(body[:-20])


def test_parquet_names_its_zone(tmp_path):
    hours = pd.date_range("2022-10-30", periods=3, freq="h", tz="Europe/Berlin")
    pd.DataFrame({"a": [1, 2, 3]}, hours).to_parquet(tmp_path / "a.parquet")
    timeline = read_readings(tmp_path / "a.parquet").timeline
    assert timeline.grid.timezone == "Europe/Berlin"
    assert timeline.span(2, 4).iso() == ["2022-10-30T02:00:00+02:00", "2022-10-30T02:00:00+01:00"]


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet, other = book.create_sheet("Readings"), book.create_sheet("Hours")
    for row in (["Meters"], [], [None, "date", "Zürich", "south"]):
        sheet.append(row)
    for day, (first, second) in enumerate(VALUES, 12):
        sheet.append([None, datetime(2024, 1, day), "n/a" if np.isnan(first) else first, second])
    for row in (["day", "time", 101], [date(2024, 1, 1), time(5), 1], [date(2024, 1, 1), time(6), 2]):
        other.append(row)
    book.save(tmp_path / "book.xlsx")
    assert_clean(read_readings(tmp_path / "book.xlsx"))
    assert_clean(read_readings((tmp_path / "book.xlsx").read_bytes()))
    hours = read_readings(tmp_path / "book.xlsx", ReadOptions(sheet="Hours"))
    assert (hours.series, hours.timeline.iso()[1]) == (("101",), "2024-01-01T06:00:00")


def test_later_files_keep_the_meaning_and_may_be_saved_otherwise():
    training = read("Tag;a;gone\n12.01.2024;1,5;\n13.01.2024;-200;\n", time_column="Tag", missing_values=("-200",))
    stored = ReadOptions.model_validate_json(training.options.model_dump_json())

    def later(text, **overrides):
        return read_readings(text.encode(), stored.for_later_files(ReadOptions(**overrides)), training.timeline.grid)

    unclear = later("Tag\ta\tgone\n01.02.2024\t1.234\t\n02.02.2024\t-200\t\n")
    assert (unclear.series, unclear.timeline.iso()[0]) == (("a",), "2024-02-01T00:00:00")
    assert_array_equal(unclear.values, [[1234], [NAN]])
    plain = later("when,a\n2024-02-01,1.234\n2024-02-02,-200\n2024-02-03,-9\n", missing_values=("-9",))
    assert_array_equal(plain.values, [[1.234], [NAN], [NAN]])
    assert later("when,a\n02/13/2024,1\n02/14/2024,2\n").timeline.iso()[0] == "2024-02-13T00:00:00"
    assert_array_equal(later("1.5\n2.5\n").values, [[1.5], [2.5]])
    with pytest.raises(InputError, match="`time_column`"):
        later("when,a\n2024-02-01,1\n", time_column="Tag")


def test_a_series_without_readings_is_kept_for_a_model():
    readings = read("date,a,b\n2024-01-01,1,\n2024-01-02,2,\n", TimeGrid.from_alias("D"))
    assert readings.series == ("a", "b")
    assert_array_equal(readings.values, [[1, NAN], [2, NAN]])


@pytest.mark.parametrize(
    "body",
    [
        b"1,2\n" * 600,
        gzip.compress(b"1" * 5_000_000),
        dated(*(date(2020 + n // 5 * 4, 1, 1 + n % 5) for n in range(10))).encode(),
    ],
    ids=["cells", "unpacked", "gaps"],
)
def test_limits(body):
    with pytest.raises(TooLargeError, match="At most"):
        read_readings(body, max_cells=1000)


def test_an_absent_file():
    with pytest.raises(InputError, match=r"'absent\.csv'.*No such file"):
        read_readings(Path("absent.csv"))


def test_a_wide_table():
    values = np.random.default_rng(0).normal(size=(5, 3000))
    names = [f"s{n}" for n in range(3000)]
    readings = read(write_csv(names, values.tolist()))
    assert readings.series == tuple(names)
    assert_array_equal(readings.values, values)


def test_written_text_is_no_formula_and_reads_back():
    names = ("=1+1", "-5", "@a", "'=b", 'a "b", c', "'d")
    text = write_csv(["timestamp", *names], [[day, -1.5, NAN, None, 1e-9, 2, 3] for day in DAYS])
    assert text.startswith("timestamp,'=1+1,'-5,'@a,''=b,\"a \"\"b\"\", c\",'d\n2024-01-12T00:00:00,-1.5,,,1e-09")
    assert read(text, TimeGrid.from_alias("D")).series == names


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([text for text in SAVED.values() if isinstance(text, str)]),
    st.lists(
        st.tuples(st.integers(0, 120), st.integers(0, 12), st.text('09,;.-:/"\n\r\0 eTZ#é', max_size=3)), max_size=3
    ),
)
def test_damaged_text_is_read_or_refused(text, edits):
    for start, length, insert in edits:
        text = text[:start] + insert + text[start + length :]
    try:
        readings = read(text)
    except InputError as error:
        assert len(str(error)) < 600
    else:
        assert readings.values.shape[1] == len(readings.series) and not np.isinf(readings.values).any()


def test_requests_need_neither_pandas_nor_arrow():
    script = (
        "import sys, numpy; from forecasting.readings import place_readings;"
        "place_readings(numpy.ones((2, 1)), ['a'], timestamps=['2024-01-01', '2024-01-02'], timezone='Asia/Tokyo');"
        "assert not {'pandas', 'pyarrow'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
