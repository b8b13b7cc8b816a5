"""Streams over HTTP: appends, and what they answer when rows are gone."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest

from tests.app.feeds import accuracy, appended, whole
from tests.models import HORIZON, SERIES, WINDOW, copy_version, csv_of, stamps, train_tiny, waves
from tests.processes import Server, eventually

NAMES = (f"stream-{number}" for number in count())
VALUES = waves(400, seed=7)


@pytest.fixture
def stream(server):
    """It holds the first window of VALUES."""
    name = next(NAMES)
    server.forecast("dsanet", whole(VALUES, WINDOW, name)).raise_for_status()
    return name


def assert_as_whole(server, response, values, end, name="dsanet", **changes):
    expected = server.forecast(name, whole(values, end, None, **changes)).raise_for_status().json()
    found = response.raise_for_status().json()
    assert (found["timestamps"], found.get("filled")) == (expected["timestamps"], expected.get("filled"))
    np.testing.assert_allclose(found["forecast"], expected["forecast"], atol=1e-4)


def test_appends_gaps_and_corrections_give_the_whole_windows_forecast(server, stream):
    values = VALUES.copy()
    assert_as_whole(server, server.forecast("dsanet", appended(values, 32, stream=stream)), values, 33)
    values[33:35] = np.nan
    assert_as_whole(server, server.forecast("dsanet", appended(values, 35, stream=stream)), values, 36)
    values[[20, 33]] = VALUES[20] + 1, VALUES[33]
    values[20, 1] = np.nan
    assert_as_whole(server, server.forecast("dsanet", appended(values, 36, 20, 33, stream=stream)), values, 37)
    values[30, 2] = 1.5
    body = {"window": {"east": [1.5]}, "end": stamps(1, 30)[0], "stream": stream, "append": True}
    response = server.forecast("dsanet", body)
    assert_as_whole(server, response, values, 37)
    assert "newest row is at 2026-01-02T12:00:00+00:00" in response.json()["notes"][-1]
    as_file = {"content": csv_of(values[37:39], first=37), "headers": {"Content-Type": "text/csv"}}
    response = server.http.post("/forecast/dsanet", params={"stream": stream, "append": True}, **as_file)
    assert_as_whole(server, response, values, 39)


def test_a_retry_changes_nothing_and_is_never_a_stale_hit(server, stream):
    values = VALUES.copy()
    values[33, 0] += 40
    first = appended(values, 32, stream=stream)
    server.forecast("dsanet", first)
    body = appended(values, 33, stream=stream, quantiles=[0.1, 0.9])
    once = server.forecast("dsanet", body)
    scores, twice = accuracy(server, "dsanet"), server.forecast("dsanet", body)
    assert (twice.content, accuracy(server, "dsanet")) == (once.content, scores)
    assert twice.headers["X-Stream-Revision"] == once.headers["X-Stream-Revision"]
    [anomaly] = twice.json()["anomalies"]
    assert (anomaly["series"], anomaly["reading"]) == ("north", values[33, 0])
    assert anomaly["timestamp"] == "2026-01-02T09:00:00+00:00"
    assert anomaly["low"] < VALUES[33, 0] < anomaly["high"] < anomaly["reading"]
    assert scores[0]["recent_anomalies"][0].items() >= (anomaly | {"stream": stream}).items()
    assert server.metric('forecastd_anomalies_total{model="dsanet"}') == scores[0]["anomalies"]
    assert_as_whole(server, server.forecast("dsanet", first), values, 34)


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"stream": "never sent"}, 409, "holds no rows of this stream; send a whole window"),
        ({"timestamps": ["2062-01-02T08:00Z"]}, 409, "too far from 2062-01-02"),
        ({"timestamps": ["2025-01-02T08:00Z"]}, 409, "too far from 2025-01-02"),
        ({"revision": "another"}, 409, "has changed since that `revision`"),
        ({"timestamps": ["2026-01-02T08:30Z"]}, 422, "on the stream's grid of 'h'"),
        ({"timestamps": stamps(1, 32) * 2, "window": [[1, 2, 3]] * 2}, 422, "each time must appear once"),
        ({"timestamps": None}, 422, "needs `timestamps` or `end`"),
        ({"stream": None}, 422, "need `stream`"),
        ({"series": ["north", "north", "east"]}, 422, "each series may appear once"),
        ({"horizon": 99}, 422, "horizon must be from 1 to 4"),
    ],
)
def test_a_refused_append_changes_nothing(server, stream, changes, status, words):
    problem = server.forecast("dsanet", appended(VALUES + 5, 32, stream=stream) | changes).json()
    assert (problem["status"], words in problem["detail"]) == (status, True), problem
    conflict = "urn:forecastd:too-far" if "too far" in words else "urn:forecastd:rows-gone"
    assert problem["type"] == (conflict if status == 409 else "about:blank")
    assert_as_whole(server, server.forecast("dsanet", appended(VALUES, 31, stream=stream)), VALUES, 32)


def test_an_append_that_holds_a_whole_window_starts_its_stream(server):
    name = next(NAMES)
    assert_as_whole(server, server.forecast("dsanet", whole(VALUES, 40, name, append=True)), VALUES, 40)
    assert_as_whole(server, server.forecast("dsanet", appended(VALUES, 40, stream=name)), VALUES, 41)


def test_a_few_rows_far_apart_correct_a_stream_but_cannot_start_one(server, stream):
    values = VALUES.copy()
    values[[0, 32]] += 1
    lines = csv_of(values[:33]).splitlines()
    as_file = {"content": "\n".join([lines[0], lines[1], *lines[-2:]]), "headers": {"Content-Type": "text/csv"}}
    assert server.http.post("/forecast/dsanet?stream=unheard&append=true", **as_file).status_code == 409
    assert_as_whole(server, server.http.post(f"/forecast/dsanet?stream={stream}&append=true", **as_file), values, 33)


def test_a_whole_window_mends_a_request_that_had_the_wrong_time(server, stream):
    server.forecast("dsanet", appended(VALUES, 60, stream=stream)).raise_for_status()
    assert "starts afresh" in server.forecast("dsanet", whole(VALUES, 33, stream)).json()["notes"][-1]
    assert_as_whole(server, server.forecast("dsanet", appended(VALUES, 33, stream=stream)), VALUES, 34)
    assert server.metric('forecastd_live_dropped_total{reason="rewound"}') >= 1
    # A late retry is followed by the stream's own rows, and so leaves them alone.
    server.forecast("dsanet", appended(VALUES, *range(34, 45), stream=stream))
    server.forecast("dsanet", whole(VALUES, 33, stream))
    assert_as_whole(server, server.forecast("dsanet", appended(VALUES, 45, stream=stream)), VALUES, 46)


def test_a_far_row_is_refused_after_any_number_of_good_ones(server, stream):
    assert server.forecast("dsanet", appended(VALUES, *range(32, 100), 140, stream=stream)).status_code == 409


def test_one_call_appends_to_many_streams(server, stream):
    other = next(NAMES)
    server.forecast("dsanet", whole(VALUES, 50, other))
    windows = [appended(VALUES, 32, stream=stream), appended(VALUES, 50, stream=other)]
    answers = server.forecast("dsanet", {"windows": windows, "horizon": 1}).json()
    assert [answer["timestamps"] for answer in answers] == [
        ["2026-01-02T09:00:00+00:00"],
        ["2026-01-03T03:00:00+00:00"],
    ]
    problem = server.forecast("dsanet", {"windows": [*windows, appended(VALUES, 50, stream="none")]}).json()
    assert (problem["status"], problem["detail"][:11]) == (409, "windows[2]:")


def test_a_version_with_a_longer_window_carries_on_while_the_rows_are_there(zoo, store, store_path):
    store.promote("m", copy_version(zoo, "ridge", store))
    for window in (64, 200):
        train_tiny(store, "ridge", name="m", window=window, promote="never")
    with Server(store_path) as server:
        server.forecast("m", whole(VALUES, WINDOW))
        server.forecast("m", appended(VALUES, *range(WINDOW, 250))).raise_for_status()
        store.promote("m", 2)
        eventually(lambda: server.get("/models/m").json()["version"] == 2)
        assert_as_whole(server, server.forecast("m", appended(VALUES, 250)), VALUES, 251, "m", rows=64)
        store.promote("m", 3)
        eventually(lambda: server.get("/models/m").json()["version"] == 3)
        problem = server.forecast("m", appended(VALUES, 251)).json()
        assert (problem["status"], "reads 200 rows, and the stream holds 130" in problem["detail"]) == (409, True)
        server.forecast("m", whole(VALUES, 252, rows=200))
        assert_as_whole(server, server.forecast("m", appended(VALUES, 252)), VALUES, 253, "m", rows=200)


def test_replicas_share_a_stream_and_appends_at_once_lose_nothing(zoo_path, redis):
    flags = ("--redis-url", redis.url)
    with Server(zoo_path, *flags) as first, Server(zoo_path, *flags) as second, ThreadPoolExecutor(8) as pool:
        first.forecast("ridge", whole(VALUES, WINDOW))

        def send(row):
            return (first, second)[row % 2].forecast("ridge", appended(VALUES, row)).status_code

        assert set(pool.map(send, range(WINDOW, 56))) == {200}
        answer = second.forecast("ridge", appended(VALUES, 56, history=True))
        assert answer.json()["history"]["readings"] == VALUES[57 - WINDOW : 57].tolist()
        assert_as_whole(first, answer, VALUES, 57, "ridge")
        before = [accuracy(server)[0]["scored"] for server in (first, second, first)][-1]
        for row in range(57, 62):
            send(row)
        eventually(lambda: accuracy(first)[0]["scored"] >= before + (1 + 2 + 3 + 2 * HORIZON) * len(SERIES))
        assert first.metric("forecastd_live_dropped_total") == 0

        [key] = redis.client.keys("forecastd:live:*stream:*")
        assert (redis.client.type(key), 7 * 86400 < redis.client.ttl(key) < 8 * 86400) == (b"hash", True)
        [field, *_] = (field for field in redis.client.hkeys(key) if field.startswith(b"head"))
        redis.client.hset(key, field, b"garbage")
        assert first.forecast("ridge", appended(VALUES, 62)).status_code == 409
        assert first.metric('forecastd_live_dropped_total{reason="lost"}') == 1
        first.forecast("ridge", whole(VALUES, 63))
        assert_as_whole(second, second.forecast("ridge", appended(VALUES, 63)), VALUES, 64, "ridge")

        redis.stop()
        assert second.forecast("ridge", appended(VALUES, 64)).status_code == 409
        answer = second.forecast("ridge", whole(VALUES, 65))
        assert ("not kept" in answer.json()["notes"][-1], "X-Stream-Revision" in answer.headers) == (True, False)
        assert second.metric('forecastd_live_dropped_total{reason="redis"}') == 2


def test_several_workers_refuse_streams_without_redis(zoo, store, store_path):
    store.promote("m", copy_version(zoo, "naive", store))
    with Server(store_path, "--workers", 2) as server:
        problem = server.forecast("m", whole(VALUES, WINDOW)).json()
        assert (problem["status"], "needs --redis-url" in problem["detail"]) == (422, True)
        assert server.forecast("m", whole(VALUES, WINDOW, None)).status_code == 200
