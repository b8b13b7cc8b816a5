"""Bodies and answers in other forms than one JSON window."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.wire.file_body import decode_file
from app.wire.formats import answer_type
from app.wire.json_body import decode_json
from app.wire.plain_csv import decode_plain_csv
from forecasting.errors import InputError
from forecasting.spec import Attribute, Encoding
from tests.app.feeds import listed
from tests.models import HORIZON, SERIES, WINDOW, csv_of, frame_of, stamps, waves

NPY, ARROW = "application/x-npy", "application/vnd.apache.arrow.stream"
VALUES = waves(WINDOW, seed=11)
VALUES[5, 1] = np.nan
BODY = {"window": listed(VALUES), "end": stamps(WINDOW)[-1], "quantiles": [0.1, 0.9]}


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def post(server, content, media_type=NPY, accept="*/*", name="dsanet", **parameters):
    headers = {"Content-Type": media_type, "Accept": accept}
    return server.http.post(f"/forecast/{name}", content=content, headers=headers, params=parameters)


def as_arrow(frame):
    table, sink = pa.table(frame.reset_index()), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def as_workbook(frame):
    frame.tz_localize(None).to_excel(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def expected(server):
    return server.forecast("dsanet", BODY).json()


@pytest.mark.parametrize("array", [VALUES, np.asfortranarray(VALUES), VALUES.astype(">f8"), VALUES.astype("f4")])
def test_npy_both_ways(server, expected, array):
    response = post(server, saved(array), accept=NPY, quantiles="0.1,0.9", end=BODY["end"])
    tables = [expected["forecast"], *expected["quantiles"].values()]
    np.testing.assert_allclose(np.load(io.BytesIO(response.content)), tables, atol=1e-4)
    again = post(server, saved(array), accept=NPY, quantiles="0.1,0.9", end=BODY["end"])
    for answer, cached in ((response, "miss"), (again, "hit")):
        found = [answer.headers[name] for name in ("Content-Type", "X-Cache", "X-Model-Version", "X-Details")]
        assert (found, answer.content) == ([NPY, cached, "1", '{"filled":{"south":1}}'], response.content)
    assert post(server, saved(array), quantiles="0.1,0.9", end=BODY["end"]).json()["filled"] == {"south": 1}


@pytest.mark.parametrize(
    ("media_type", "write"),
    [
        ("application/vnd.apache.parquet", pd.DataFrame.to_parquet),
        (ARROW, as_arrow),
        ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", as_workbook),
    ],
)
def test_a_binary_file_as_the_body(server, expected, media_type, write):
    content = write(frame_of(VALUES))
    assert post(server, content, media_type, quantiles="0.1,0.9").json() == expected
    assert post(server, content[:200], media_type).status_code == 422


@pytest.mark.parametrize("accept", ["text/csv", ARROW])
def test_a_long_table_as_the_answer(server, expected, accept):
    def table_for(body):
        content = post(server, json.dumps(body), "application/json", accept).raise_for_status().content
        if accept == ARROW:
            return pa.ipc.open_stream(content).read_pandas()
        return pd.read_csv(io.BytesIO(content), parse_dates=["ds"])

    table = table_for(BODY)
    assert list(table) == ["unique_id", "ds", "forecast", "q0.1", "q0.9"]
    for column, values in (("forecast", expected["forecast"]), ("q0.9", expected["quantiles"]["0.9"])):
        wide = table.pivot(index="ds", columns="unique_id", values=column)[list(SERIES)]
        np.testing.assert_allclose(wide, values, atol=1e-4)
    assert [time.isoformat() for time in wide.index] == expected["timestamps"]
    assert table_for({"windows": [BODY, BODY | {"horizon": 1}]})["window"].tolist() == [0] * 3 * HORIZON + [1] * 3


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("text/html, image/gif, *; q=.2, */*; q=.2", "application/json"),
        ("application/json;q=0.5, Text/CSV", "text/csv"),
        ("text/csv;q=0, application/vnd.apache.parquet", "application/json"),
    ],
)
def test_the_best_type_that_can_be_written_is_chosen(accept, chosen):
    assert answer_type(accept) == chosen


@pytest.mark.parametrize("count", [3, 1500])
def test_many_windows_in_one_call(server, count):
    windows = np.array([waves(WINDOW, seed % 3) for seed in range(count)])
    singles = [server.forecast("dsanet", {"window": window.tolist()}).json()["forecast"] for window in windows[:3]]
    answers = server.forecast("dsanet", {"windows": [{"window": each} for each in windows.tolist()], "horizon": 2})
    as_array = np.load(io.BytesIO(post(server, saved(windows), accept=NPY).content))
    np.testing.assert_allclose(as_array, singles * (count // 3), atol=1e-4)
    np.testing.assert_allclose([answer["forecast"] for answer in answers.json()], as_array[:, :2], atol=1e-4)


def test_each_window_has_its_own_options_and_explanation(server, expected):
    body = {"windows": [{"window": BODY["window"], "quantiles": None}, BODY | {"horizon": HORIZON}], "horizon": 1}
    short, full = server.forecast("dsanet", body).json()
    assert (len(short["forecast"]), "quantiles" in short, full.keys()) == (1, False, expected.keys())
    assert [list(each["leaned_on"]) for each in server.http.post("/explain/cgmf", json=body).json()] == [
        list(SERIES)
    ] * 2


def with_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


BAD = {
    "not npy": (b'{"window": []}', NPY, 400, "must be an .npy file"),
    "cut short": (saved(VALUES)[:-1], NPY, 400, "768 bytes after its header; found 767"),
    "a vast shape": (with_header(f"{{'descr':'<f8','fortran_order':False,'shape':({2**70},3)}}"), NPY, 400, "found 0"),
    "objects": (saved(VALUES.astype(object)), NPY, 422, "found object"),
    "whole numbers": (saved(np.ones((WINDOW, 3), int)), NPY, 422, "float32 or float64"),
    "one axis": (saved(VALUES[0]), NPY, 422, "of shape [3]"),
    "empty": (saved(VALUES[:0]), NPY, 422, "must hold readings"),
    "infinite": (saved([VALUES, VALUES * np.inf]), NPY, 422, "windows[1]: readings must be finite"),
    "too many": (saved(np.ones((10_001, 1, 3), "f4")), NPY, 413, "10,000 windows"),
    "no windows": ('{"windows": []}', "", 422, "must be a list of requests"),
    "bare arrays": ('{"windows": [[[1]]]}', "", 422, "windows[0]: "),
    "a bad field": (json.dumps({"windows": [BODY, BODY | {"horizon": 9}]}), "", 422, "windows[1]: horizon must"),
    "a shared typo": (json.dumps({"windows": [BODY], "horizen": 1}), "", 422, "'horizen' is unknown"),
    "unlike answers": (json.dumps({"windows": [BODY, BODY | {"horizon": 1}]}), "", 422, "same numbers of series"),
    "history": (json.dumps(BODY | {"history": True}), "", 422, "needs an answer in JSON"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_array_or_list(server, case):
    content, media_type, status, words = BAD[case]
    problem = post(server, content, media_type, NPY).json()
    assert (problem["status"], words in problem["detail"]) == (status, True), problem


CELLS = st.sampled_from(
    ["", "null", "NaN", "-0", "1e3", "007", " 4", "1.", "1,5", '"2"', "[3]", "true", "1e40", "1.234"]
)
TIMES = st.sampled_from(["{}Z", "{}", "{}+01:00"])


@settings(max_examples=150)
@given(st.data())
def test_plain_csv_is_read_as_the_file_reader_would_or_is_left_to_it(zoo, data):
    spec = zoo.open("naive").manifest.spec
    form, mark = data.draw(TIMES), data.draw(st.sampled_from("T "))
    names = [data.draw(st.sampled_from(["time", "", "Date", "x"])), *data.draw(st.permutations(SERIES))]
    times = [form.format(stamp[:-1].replace("T", mark)) for stamp in stamps(WINDOW + 2)]
    rows = [[time, *map(str, row)] for time, row in zip(times, waves(WINDOW + 2), strict=True)]
    places = st.tuples(st.integers(0, WINDOW + 1), st.integers(0, 3))
    for (row, column), cell in data.draw(st.dictionaries(places, CELLS, max_size=2)).items():
        rows[row][column] = cell
    if data.draw(st.integers(0, 5)) == 0:
        del rows[7]
    body = data.draw(st.sampled_from(["\n", "\r\n"])).join(",".join(row) for row in [names, *rows, []]).encode()
    if quick := decode_plain_csv(spec, body, {}):
        [found], [expected] = quick.requests, decode_file(spec, body, {}).requests
        np.testing.assert_array_equal(found.query.window, expected.query.window)
        for field in ("targets", "timeline", "notes"):
            assert getattr(found.query, field) == getattr(expected.query, field)


def test_a_usual_csv_file_needs_no_child_process(zoo):
    assert decode_plain_csv(zoo.open("naive").manifest.spec, csv_of(VALUES).encode(), {"horizon": "2"})


@pytest.fixture
def with_inputs(zoo):
    changes = {"inputs": {"promo": Encoding(categories=("a", "b")), "price": Encoding()}, "any_series": True}
    changes["static"] = {"region": Attribute(categories=("coast", "hills"), values=(None,) * 3)}
    spec = zoo.open("naive").manifest.spec.model_copy(update=changes)
    body = {"window": {"south": [3, 1, 4], "north": [7, 5, 8]}, "timestamps": [stamps(4)[row] for row in (2, 0, 3)]}
    body |= {"inputs": {"promo": {"north": ["b", "a", None, "b"]}, "price": [30, 10, 40, 50]}, "horizon": 1}
    return lambda **changes: next(iter(decode_json(spec, json.dumps(body | changes).encode(), {}).requests)).query


def test_inputs_follow_their_rows_onto_the_grid(with_inputs):
    query = with_inputs(static={"region": {"south": "hills"}})
    assert query.series == ("north", "south")
    assert listed(query.inputs["price"].values[:5]) == [[price] * 2 for price in (10, None, 30, 40, 50)]
    assert listed(query.inputs["promo"].values[:5].T) == [[0, None, 1, None, 1], [None] * 5]
    assert listed(query.static["region"].values) == [None, 1]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": {"price": [1]}}, "each of the window's 3 rows and then the coming ones; found 1"),
        ({"inputs": {"price": {"west": [1] * 4}}}, "must name series of the window; found 'west'"),
        ({"inputs": {"price": [1, 2, 3, "4"]}}, "either numbers or text"),
        ({"inputs": {"price": [1, 2, 3, 1e39]}}, "found 1e+39 in inputs['price']"),
        ({"inputs": {"price": {"north": [1, [2]]}}}, "inputs['price']['north'][1]: Input should be a number, or text"),
        ({"static": {"region": {"north": True}}}, "static['region']['north']: Input should be a number, or text"),
    ],
)
def test_bad_inputs(with_inputs, changes, words):
    with pytest.raises(InputError) as refusal:
        with_inputs(**changes)
    assert words in str(refusal.value)
