"""Costly requests neither fill a server's memory nor hold up other models. The fault drill tries many more."""

import asyncio
import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from starlette.exceptions import HTTPException

from app.config import MIB
from app.models.served import load
from app.queue.decoder_process import DecoderProcess
from app.queue.jobs import Job
from app.queue.room import Place, Room
from app.wire.formats import FORMATS
from model_store.store import Store
from tests.app.large_bodies import csv_bodies, json_bodies, timed_table
from tests.models import SERIES, WINDOW, csv_of, readings_of, stamps, train_tiny, waves
from tests.processes import Server, eventually

BODY = {"window": waves(WINDOW).tolist()}
CSV = {"Content-Type": "text/csv"}
NEARLY_THE_LIMIT = 16 * MIB - 4000


@pytest.mark.parametrize(
    ("shape", "size", "status", "words"),
    [
        ("numbers by name", NEARLY_THE_LIMIT, 413, "1,080,000 names and times"),
        ("unknown fields", MIB, 413, "an object may have 20,000 names"),
        ("unknown fields", 150_000, 422, "'0' is unknown"),
        ("numbers by name", 150_000, 422, "window['0']: Input should be a valid list"),
        ("nested lists", NEARLY_THE_LIMIT, 413, "1,040,000 lists and objects"),
        ("one long text", NEARLY_THE_LIMIT, 413, "may take 260 MiB of memory"),
    ],
)
def test_costly_json_is_refused(server, shape, size, status, words):
    problem = server.http.post("/forecast/ridge", content=json_bodies(size, 3)[shape]()).json()
    assert (problem["status"], words in problem["detail"]) == (status, True)


def test_the_limit_on_a_body_counts_unpacked_bytes(server):
    packed = gzip.compress(b"1  " * (6 * MIB), 1)
    for headers in (CSV, CSV | {"Content-Encoding": "gzip"}):
        problem = server.http.post("/forecast/ridge", content=packed, headers=headers).json()
        assert (problem["status"], "16,777,216 bytes, once unpacked" in problem["detail"]) == (413, True)


def test_large_bodies_give_the_forecast_of_their_newest_rows_and_score_streams(zoo_path):
    values = waves(WINDOW + 1)
    old = [[1.125, 2.125, 3.125]] * 120_000
    with Server(zoo_path) as server:
        for end in (WINDOW, WINDOW + 1):
            fields = {"window": values[:end].tolist(), "end": stamps(1, end)[0], "quantiles": [0.1], "history": True}
            large = server.forecast("ridge", fields | {"window": old + fields["window"], "stream": "feed"})
            assert large.json() == server.forecast("ridge", fields | {"stream": "short"}).json()
        assert server.get("/models/ridge/accuracy").json()["versions"][0]["scored"] == 6
        table = timed_table(SERIES, NEARLY_THE_LIMIT)
        answer = server.http.post("/forecast/naive", content=table, headers=CSV).json()
        assert answer["forecast"][0] == pytest.approx([10.125] * 3)


@pytest.mark.parametrize(("size", "status"), [(NEARLY_THE_LIMIT, 413), (MIB, 200)])
def test_a_stuck_file_holds_up_no_other_request(zoo_path, size, status):
    with Server(zoo_path) as server, ThreadPoolExecutor(1) as pool:
        costly = csv_bodies(size, SERIES)["rows with spaces"]()
        stuck = pool.submit(server.http.post, "/forecast/dsanet", content=costly, headers=CSV)
        [decoder] = eventually(psutil.Process(server.process.pid).children, pause=0.005)
        eventually(lambda: "app.wire.decoder_main" in decoder.cmdline(), pause=0.005)
        decoder.suspend()
        for name in ("ridge", "dsanet"):
            assert server.forecast(name, BODY).status_code == 200
            for separator in ",;":
                content = csv_of(waves(WINDOW)).replace(",", separator)
                assert server.http.post(f"/forecast/{name}", content=content, headers=CSV).status_code == 200
        assert not stuck.done()
        decoder.resume()
        assert stuck.result().status_code == status
        assert status == 200 or not decoder.is_running()


def test_a_decoder_that_is_cancelled_or_too_slow_never_answers_for_the_next_body(zoo):
    model = load(zoo.open("ridge"), "cpu", 1)
    bodies = (json.dumps({"window": waves(WINDOW, seed).tolist()}).encode() for seed in (1, 2))
    first, second = (Job(model, body, FORMATS["application/json"], {}, False) for body in bodies)

    async def scenario():
        assert "may take 0.01 s" in str(await DecoderProcess(1000, 0.01).decode(first))
        decoder = DecoderProcess(1000, 60)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(decoder.decode(first), 0.01)
        request = await decoder.decode(second)
        decoder.stop()
        return request

    np.testing.assert_array_equal(asyncio.run(scenario()).requests[0].query.window, waves(WINDOW, 2))


def test_a_small_body_cannot_ask_for_whole_windows_of_countless_series(server):
    body = "unique_id,ds,y\n" + "".join(f"{number},2026-01-01T00:00Z,1\n" for number in range(60_000))
    problem = server.http.post("/forecast/ridge", content=body, headers=CSV).json()
    assert (problem["status"], "Send fewer series at once" in problem["detail"]) == (413, True)


def test_unread_answers_are_counted_limited_and_cut_off(tmp_path):
    values = np.tile(waves(260), 100)
    readings = readings_of(values, [f"meter_{column}" for column in range(300)])
    train_tiny(Store(str(tmp_path)), "naive", readings, horizon=24)
    body = {"window": values[-WINDOW:].tolist(), "quantiles": [level / 100 for level in range(1, 100)]}
    content = json.dumps(body).encode()
    with Server(tmp_path, "--queue-mb", 16) as server, ExitStack() as stack:
        unread = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        unread.sendall(
            b"POST /forecast/naive HTTP/1.1\r\nHost: here\r\nContent-Length: %d\r\n\r\n%s" % (len(content), content)
        )
        eventually(lambda: server.metric("forecastd_queue_bytes") > 10 * MIB)
        assert server.metric("forecastd_queue_requests") == 1
        # A second answer does not fit beside the first, which gives way once it has stalled.
        answer = eventually(lambda: server.forecast("naive", body).json().get("quantiles"))
        assert (len(answer), np.shape(answer["0.99"])) == (99, (24, 300))
        assert "answer_cut_off" in server.log
        eventually(lambda: server.metric("forecastd_queue_bytes") == 0)


@pytest.mark.parametrize(("limit", "other"), [(256, 32), (3, 1)])
def test_a_model_that_fills_the_queue_leaves_room_for_the_others(limit, other):
    room = Room(limit)
    with Place(room, "busy") as busy, Place(room, "quiet") as quiet:
        busy.take(limit)
        quiet.take(other)
        for place in (busy, quiet):
            with pytest.raises(HTTPException, match="the queue is full"):
                place.take(1)
    assert room.held == 0
