import asyncio
import gc
import http.client
import json
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest
from starlette.requests import ClientDisconnect

from app.config import Config
from app.models.served import load
from app.queue.batching import Batcher
from app.queue.jobs import Answer, Job, compute
from app.queue.room import Room
from app.queue.scheduler import Scheduler
from app.wire.formats import FORMATS
from forecasting.errors import InputError
from tests.models import WINDOW, csv_of, waves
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


def test_stalled_bodies_shut_nobody_out(zoo_path):
    with Server(zoo_path, "--queue-requests", 3, "--queue-mb", 1) as server, ExitStack() as stack:
        for _ in range(10):
            stack.callback(begin(server).close)
        eventually(lambda: server.metric("forecastd_queue_requests") == 10)
        assert server.http.post("/forecast/dsanet", content=BODY).status_code == 200

        large = begin(server, 1 << 20, b" " * 1_048_500)
        eventually(lambda: server.metric("forecastd_queue_bytes") == 1_048_500)
        assert server.http.post("/forecast/ridge", content=BODY).status_code == 200
        eventually(lambda: server.http.post("/forecast/dsanet", content=BODY).status_code == 200)
        assert large.getresponse().status == 408
        stack.close()
        eventually(lambda: server.metric("forecastd_queue_requests") + server.metric("forecastd_queue_bytes") == 0)


def test_a_full_queue_answers_503_at_once_and_recovers(zoo_path):
    file = {"content": csv_of(waves(WINDOW)).replace(",", ";"), "headers": {"Content-Type": "text/csv"}}
    with Server(zoo_path, "--queue-requests", 2) as server, ThreadPoolExecutor(2) as pool:
        server.http.post("/forecast/ridge", **file).raise_for_status()
        [decoder] = psutil.Process(server.process.pid).children()
        decoder.suspend()
        waiting = [pool.submit(server.http.post, "/forecast/dsanet", **file) for _ in range(2)]
        eventually(lambda: server.metric("forecastd_queue_requests") == 2)
        refused = server.http.post("/forecast/dsanet", content=BODY)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert server.http.post("/forecast/ridge", content=BODY).status_code == 200
        decoder.resume()
        assert [request.result().status_code for request in waiting] == [200, 200]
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
    np.testing.assert_allclose(good.results[0].forecast.points, alone.results[0].forecast.points, atol=1e-5)


def test_waiting_requests_share_a_batch_and_those_whose_callers_left_are_dropped(model, monkeypatch):
    model = replace(model, seconds=0)
    sizes = []
    monkeypatch.setattr("app.queue.batching.compute", lambda jobs: sizes.append(len(jobs)) or compute(jobs))

    async def scenario():
        batcher = Batcher()
        jobs = [Job(model, BODY, JSON, {}, False) for _ in range(4)]
        outcomes = asyncio.gather(*map(batcher.run, jobs))
        batcher.drop(jobs[0])
        return await outcomes

    assert [type(outcome) for outcome in asyncio.run(scenario())] == [ClientDisconnect, Answer, Answer, Answer]
    assert sizes == [3]


def test_work_that_outlasts_its_turn_is_finished_off_the_event_loop(model):
    threads = []

    def slow_decode(*request):
        threads.append(threading.current_thread())
        time.sleep(0.02)
        return JSON.decode(*request)

    async def scenario():
        batcher, quick = Batcher(), replace(model, seconds=0)
        jobs = [Job(quick, BODY, JSON._replace(decode_quickly=slow_decode), {}, False) for _ in range(3)]
        return await asyncio.gather(*map(batcher.run, jobs))

    assert [json.loads(answer.encoded.content)["model"] for answer in asyncio.run(scenario())] == ["dsanet"] * 3
    assert [thread is threading.main_thread() for thread in threads] == [True, False, False]


def test_a_slow_model_holds_up_no_other_and_its_abandoned_jobs_are_dropped(model):
    may_go_on = threading.Event()
    slow_format = JSON._replace(decode_quickly=lambda *request: may_go_on.wait(30) and JSON.decode(*request))
    slow_model = replace(model, seconds=1, batch_size=1)

    async def gone():
        return {"type": "http.disconnect"}

    async def scenario():
        scheduler, stays = Scheduler(Config(), Room(1)), asyncio.Event().wait
        slow = asyncio.create_task(scheduler.submit(Job(slow_model, BODY, slow_format, {}, False), stays))
        await scheduler.submit(Job(model, BODY, JSON, {}, False), stays)
        with pytest.raises(ClientDisconnect):
            await scheduler.submit(Job(slow_model, BODY, JSON, {}, False), gone)
        assert not slow.done()
        may_go_on.set()
        return await slow

    assert json.loads(asyncio.run(scenario()).encoded.content)["model"] == "dsanet"


@pytest.mark.parametrize("seconds", [0, 1], ids=["on the event loop", "on a thread"])
def test_a_refused_body_is_freed_without_the_collector(model, seconds):
    class Body(bytearray):
        pass

    async def scenario():
        body = Body(b'{"window": [[true]]}')
        reference, scheduler = weakref.ref(body), Scheduler(Config(), Room(1))
        with suppress(InputError):
            await scheduler.submit(Job(replace(model, seconds=seconds), body, JSON, {}, False), asyncio.Event().wait)
        del body
        for _ in range(200):
            await asyncio.sleep(0.01 if reference() else 0)
        return reference()

    gc.disable()
    try:
        assert asyncio.run(scenario()) is None
    finally:
        gc.enable()
