import asyncio
import http.client
import json
import socket
import threading
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from starlette.requests import ClientDisconnect

from app.models.served import load
from app.queue.batching import Batcher
from app.queue.jobs import Job, compute
from app.wire.formats import FORMATS
from tests.models import WINDOW, waves
from tests.processes import Server, eventually

BODY = json.dumps({"window": waves(WINDOW).tolist()}).encode()
JSON = FORMATS["application/json"]


def begin(server, length=None, sent=b""):
    """A request whose body is still on its way."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.putrequest("POST", "/forecast/dsanet")
    connection.putheader("Content-Length", length or len(BODY))
    connection.endheaders(sent)
    return connection


def test_a_full_queue_answers_503_at_once_and_recovers(zoo_path):
    with Server(zoo_path, "--queue-requests", 3, "--queue-mb", 1) as server:
        for held, gauge, level in (
            ([(None, b"")] * 3, "requests", 3),
            ([(1 << 20, b" " * 1_048_500)], "bytes", 1_048_500),
        ):
            with ExitStack() as stack:
                for length, sent in held:
                    stack.callback(begin(server, length, sent).close)
                eventually(lambda: server.metric(f"forecastd_queue_{gauge}") == level)  # noqa: B023
                refused = server.http.post("/forecast/dsanet", content=BODY)
                assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
                assert server.get("/livez").status_code == 200
            eventually(lambda: server.metric("forecastd_queue_requests") + server.metric("forecastd_queue_bytes") == 0)
            assert server.http.post("/forecast/dsanet", content=BODY).status_code == 200


def test_bodies_are_limited_in_size_and_time(zoo_path):
    with Server(zoo_path, "--max-body-mb", 1, "--body-timeout", 1) as server:
        assert begin(server, 2 << 20).getresponse().status == 413
        assert server.http.post("/forecast/dsanet", content=iter([b" " * 65536] * 17)).status_code == 413
        assert begin(server, sent=BODY[:10]).getresponse().status == 408


def test_sigterm_finishes_what_is_in_flight(zoo_path):
    with Server(zoo_path) as server:
        connection = begin(server, sent=BODY[:10])
        eventually(lambda: server.metric("forecastd_queue_requests") == 1)
        server.process.terminate()
        eventually(lambda: not server.listening())
        connection.send(BODY[10:])
        assert json.load(connection.getresponse())["model"] == "dsanet"
        server.process.wait(30)


@pytest.fixture
def model(zoo):
    return load(zoo.open("dsanet"), "cpu", 1)


def test_one_bad_request_never_harms_its_batch(model):
    async def answers(*bodies):
        jobs = [Job(model, body, JSON, {}, False) for body in bodies]
        return list(map(dict(filter(None, compute(jobs))).get, jobs))

    absurd = json.dumps({"window": (waves(WINDOW) * 1e15).tolist()}).encode()
    [alone] = asyncio.run(answers(BODY))
    broken, good, refused = asyncio.run(answers(b"{", BODY, absurd))
    assert isinstance(broken, Exception)
    assert isinstance(refused, Exception)
    np.testing.assert_allclose(good.forecast.points, alone.forecast.points, atol=1e-5)


def test_waiting_requests_share_a_batch_and_those_whose_callers_left_are_dropped(model, monkeypatch):
    sizes = []
    monkeypatch.setattr("app.queue.batching.compute", lambda jobs: sizes.append(len(jobs)) or compute(jobs))

    async def gone():
        return {"type": "http.disconnect"}

    async def scenario():
        batcher = Batcher()
        stayed = [batcher.submit(Job(model, BODY, JSON, {}, False), asyncio.Event().wait) for _ in range(3)]
        waiting = asyncio.gather(*stayed)
        with pytest.raises(ClientDisconnect):
            await batcher.submit(Job(model, BODY, JSON, {}, False), gone)
        running = asyncio.create_task(batcher.run())
        await waiting
        running.cancel()

    asyncio.run(scenario())
    assert sizes == [3]


def test_work_that_outlasts_its_turn_is_finished_off_the_event_loop(model):
    threads = []

    def slow_decode(*request):
        threads.append(threading.current_thread())
        time.sleep(0.02)
        return JSON.decode(*request)

    async def scenario():
        batcher, quick = Batcher(), replace(model, seconds=0)
        running = asyncio.create_task(batcher.run())
        jobs = [Job(quick, BODY, JSON._replace(decode=slow_decode), {}, False) for _ in range(3)]
        answers = await asyncio.gather(*(batcher.submit(job, asyncio.Event().wait) for job in jobs))
        running.cancel()
        return answers

    assert [json.loads(answer.content)["model"] for answer in asyncio.run(scenario())] == ["dsanet"] * 3
    assert [thread is threading.main_thread() for thread in threads] == [True, False, False]


def test_malformed_http_is_refused(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"POST /forecast/dsanet HTTP/1.1\r\nContent-Length: many\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")
