import gzip
import json

import numpy as np
import psutil
import pytest

from tests.models import HORIZON, SERIES, WINDOW, csv_of, forecast_of, stamps, waves

VALUES = waves(WINDOW)
ROWS = VALUES.tolist()
CSV = {"Content-Type": "text/csv"}


@pytest.fixture(scope="module")
def forecaster(zoo):
    return zoo.open("dsanet").forecaster()


def test_the_plain_form(server, forecaster):
    expected = forecast_of(forecaster, VALUES, timed=False)
    document = server.forecast("dsanet", {"window": ROWS}).json()
    np.testing.assert_allclose(document.pop("forecast"), expected.points, atol=1e-4)
    assert document == {"model": "dsanet", "version": 1, "series": list(SERIES)}


@pytest.mark.parametrize(
    "body",
    [
        {"window": dict(zip(SERIES[::-1], VALUES.T[::-1].tolist(), strict=True))},
        {"window": VALUES[:, ::-1].tolist(), "series": SERIES[::-1]},
        {"window": [[0, 0, 0], *ROWS], "horizon": None},
        {"window": ROWS[::-1], "timestamps": stamps(WINDOW)[::-1]},
        {"window": [*ROWS, ROWS[3]], "timestamps": [*stamps(WINDOW), stamps(WINDOW)[3]]},
    ],
)
def test_other_forms_give_the_same_forecast_in_the_callers_order(server, forecaster, body):
    expected = forecast_of(forecaster, VALUES, timed="timestamps" in body)
    document = server.forecast("dsanet", body).json()
    assert document["series"] == list(
        body.get("series") or (body["window"] if isinstance(body["window"], dict) else SERIES)
    )
    order = [SERIES.index(name) for name in document["series"]]
    np.testing.assert_allclose(document["forecast"], expected.points[:, order], atol=1e-4)


def test_horizon_quantiles_and_times_across_a_clock_change(server):
    body = {
        "window": ROWS,
        "horizon": 2,
        "quantiles": [0.9, 0.1],
        "end": "2027-03-28T00:00",
        "timezone": "Europe/Berlin",
    }
    document = server.forecast("dsanet", body).json()
    assert document["timestamps"] == ["2027-03-28T01:00:00+01:00", "2027-03-28T03:00:00+02:00"]
    whole = server.forecast("dsanet", body | {"horizon": None}).json()
    np.testing.assert_allclose(document["quantiles"]["0.1"], whole["quantiles"]["0.1"][:2], atol=1e-4)
    assert list(document["quantiles"]) == ["0.9", "0.1"]


def test_gaps_are_reported_and_an_empty_series_gets_nulls(server):
    rows = [[north, south, None] for north, south, _ in ROWS]
    body = {"window": [[1, 2, None], *rows[:5], *rows[6:]], "timestamps": [*stamps(6), *stamps(WINDOW - 6, 7)]}
    document = server.forecast("cgmf", body | {"quantiles": [0.5]}).json()
    assert document["filled"] == {"north": 1, "south": 1, "east": WINDOW}
    for table in (document["forecast"], document["quantiles"]["0.5"]):
        assert [[value is None for value in row] for row in table] == [[False, False, True]] * HORIZON


@pytest.mark.parametrize("encode", [str.encode, lambda text: gzip.compress(text.encode())])
def test_a_file_as_the_body(server, forecaster, encode):
    expected = forecast_of(forecaster, VALUES, levels=(0.1, 0.9))
    response = server.http.post(
        "/forecast/dsanet?quantiles=0.1,0.9&history=true", content=encode(csv_of(VALUES)), headers=CSV
    )
    document = response.json()
    np.testing.assert_allclose(document["quantiles"]["0.9"], expected.quantiles[0.9], atol=1e-4)
    assert document["history"]["readings"] == ROWS
    assert document["timestamps"][0] == "2026-01-02T08:00:00+00:00"


def test_json_needs_no_content_type(server):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.http.post("/forecast/naive", content=json.dumps({"window": ROWS}), headers=form).status_code == 200


@pytest.mark.parametrize("name", ["cgmf-known", "dsanet-known"])
def test_known_inputs_are_asked_for_and_come_from_json_or_a_file(server, name):
    detail = server.forecast(name, {"window": ROWS}).json()["detail"]
    assert "add `timestamps` or `end`" in detail
    assert "add `future` with the next 4 values of 'north'" in detail
    body = {"window": ROWS, "timestamps": stamps(WINDOW), "future": {"north": [20, 21, 22, 23]}}
    assert "found 1" in server.forecast(name, body | {"future": {"north": [20]}}).json()["detail"]
    document = server.forecast(name, body).json()
    coming = [[north, np.nan, np.nan] for north in body["future"]["north"]]
    from_file = server.http.post(f"/forecast/{name}", content=csv_of(np.array(ROWS + coming)), headers=CSV).json()
    assert (from_file["series"], from_file["forecast"]) == (["south"], document["forecast"])


def with_cell(text):
    return json.dumps({"window": [*ROWS[:2], [1, "CELL", 3], *ROWS[3:]]}).replace('"CELL"', text).encode()


def with_fields(**fields):
    return json.dumps({"window": ROWS} | fields).encode()


BAD_BODIES = {
    "narrow": (with_fields(window=[row[:2] for row in ROWS]), 422, "3 values ('north', 'south', 'east'); found 2"),
    "empty": (with_fields(window=[]), 422, "32 rows of 3 series; found none"),
    "ragged": (with_fields(window=[[1, 2], [1, 2, 3, 4], *ROWS]), 422, "window[0] has 2 values and window[1] has 4"),
    "flat": (with_fields(window=[1, 2, 3]), 422, "window[0]: Input should be a valid list"),
    "nested": (with_cell("[2]"), 422, "window[2][1]: Input should be a valid number; found a list"),
    "boolean": (with_cell("true"), 422, "window[2][1]: Input should be a valid number; found a boolean"),
    "text": (with_cell('"1.5"'), 422, "found text"),
    "infinity": (with_cell("-Infinity"), 422, "found -inf in the window, row 2, column 1"),
    "too large": (with_cell("1e39"), 422, "found 1e+39"),
    "overflow": (with_cell("1e999"), 422, "found inf"),
    "long integer": (with_cell("9" * 400), 422, "window[2][1]"),
    "absurd": (with_fields(window=[[1, 1e15, 3]] * WINDOW), 422, "found 1e+15 for 'south'"),
    "broken null": (with_cell("0.null"), 400, "must be JSON"),
    "bad UTF-8": (b'{"window": [], "stream": "\xff"}', 400, "must be UTF-8"),
    "lone surrogate": (b'{"window": {"\\ud800": [1]}, "\\ud800": 1}', 422, "must be valid Unicode"),
    "deep": (b'{"window":' + b"[" * 100_000, 400, "nests at most"),
    "nothing": (b"", 400, "must be JSON"),
    "not an object": (b"[[1]]", 422, "should be a JSON object"),
    "no window": (b"{}", 422, "`window` is required"),
    "typo": (with_fields(horizen=2), 422, "'horizen' is unknown"),
    "repeated key": (b'{"window": {"north": [1], "north": [2]}}', 422, "repeated: 'north'"),
    "repeated series": (with_fields(series=["north", "north", "east"]), 422, "once; repeated: 'north'"),
    "few names": (with_fields(series=["north"]), 422, "each of the 3 columns; found 1"),
    "horizon": (with_fields(horizon=5), 422, "from 1 to 4 for this model; found 5"),
    "boolean horizon": (with_fields(horizon=True), 422, "found a boolean"),
    "quantile": (with_fields(quantiles=[0.999]), 422, "from 0.01 to 0.99; found 0.999"),
    "NaN quantile": (with_fields(quantiles=[float("nan")]), 422, "quantiles[0]: Input should be a valid number"),
    "future": (with_fields(future={"north": [1]}), 422, "takes nothing for this model"),
    "stream": (with_fields(stream="a"), 422, "`stream` needs `timestamps` or `end`"),
    "zone": (with_fields(end="2027-01-01T00:00", timezone="../etc"), 422, "../etc"),
    "spacing": (with_fields(timestamps=stamps(WINDOW * 24)[::24]), 422, "further apart"),
    "too many rows": (b'{"window": [' + b"[]," * 1_100_000 + b"[]]}", 413, "1,0"),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body_is_told_what_was_required_and_found(server, case):
    body, status, words = BAD_BODIES[case]
    response = server.http.post("/forecast/dsanet", content=body)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert words in response.json()["detail"]
    assert len(response.content) < 600


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/forecast/nope", 404, "no model is named 'nope'; there is cgmf"),
        ("/forecast/..%2F..%2Fetc", 404, "Not Found"),
        ("/forecast/%00", 404, "no model is named"),
        ("/forecast/ridge?version=7", 404, "no version or alias '7'; it has default, 1"),
        ("/forecast/ridge?version=../1", 404, "no version or alias"),
        ("/forecast/ridge?verison=1", 422, "found 'verison'"),
        ("/explain/ridge", 422, "this ridge has neither"),
    ],
)
def test_a_wrong_address(server, path, status, words):
    response = server.http.post(path, json={"window": ROWS})
    assert (response.status_code, words in response.json()["detail"]) == (status, True)


@pytest.mark.parametrize("name", ["cgmf", "dsanet"])
def test_an_explanation_points_at_the_series_that_leads(server, name):
    for start in range(0, 60, 12):
        body = {"window": waves(100, seed=3)[start : start + WINDOW].tolist()}
        south = server.http.post(f"/explain/{name}", json=body).json()["leaned_on"]["south"]
        assert south[0]["series"] == "north"
        assert sum(lean["weight"] for lean in south) < 1.0001


def test_listings_and_health(server):
    listed = {model["name"]: model for model in server.get("/models").json()["models"]}["cgmf"]
    assert listed["aliases"] == {"default": 1}
    assert {"version": 1, "architecture": "cgmf", "window": WINDOW}.items() <= listed["versions"][0].items()
    detail = server.get("/models/cgmf?version=1").json()
    assert (detail["series"], detail["format"], len(detail["backtest"]["ridge"]["rse"])) == (list(SERIES), 2, HORIZON)
    assert (detail["runtime"], detail["device"]) == ("onnxruntime", "cpu")
    assert [server.get(path).status_code for path in ("/livez", "/readyz", "/docs")] == [200] * 3
    assert "https://" not in server.get("/docs").text
    assert server.get("/models/cgmf/sample").status_code == 404


def test_a_cpu_server_never_loads_torch(server):
    server.http.post("/explain/cgmf", content=csv_of(VALUES), headers=CSV).raise_for_status()
    loaded = " ".join(region.path for region in psutil.Process(server.process.pid).memory_maps())
    assert ("onnxruntime" in loaded, "libtorch" in loaded) == (True, False)
