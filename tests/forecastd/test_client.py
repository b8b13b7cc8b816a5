import http.client
import socket
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import forecastd
from tests.models import HORIZON, copy_version, frame_of, long_frame_of, waves
from tests.processes import Server, eventually, free_port


@pytest.mark.parametrize("name", ["cgmf", "dsanet-known"])
@pytest.mark.parametrize("shape", [pd.DataFrame, long_frame_of])
def test_it_gives_what_predict_gives_with_gaps_zones_and_coming_values(server, zoo_path, name, shape):
    wide = frame_of(waves(200)).tz_convert("Europe/Berlin")
    wide.iloc[[-20, -9], 1] = np.nan
    wide.iloc[-HORIZON:, 1:] = np.nan
    readings, options = shape(wide.drop(wide.index[-12])), {"horizon": 3, "quantiles": [0.1, 0.9]}
    with forecastd.Client(server.url) as client:
        table = client.forecast(name, readings, **options)
    expected = forecastd.load(name, zoo_path).predict(readings, **options)
    pd.testing.assert_frame_equal(table, expected)
    assert table.attrs == expected.attrs


def test_a_refusal_raises_the_servers_detail(server):
    with forecastd.Client(server.url) as client:
        for name, rows, status, detail in (("no/such", 50, 404, "Not Found"), ("var", 5, 422, "32 rows; found 5")):
            with pytest.raises(forecastd.ServerError, match=detail) as refusal:
                client.forecast(name, frame_of(waves(rows)))
            assert refusal.value.status == status


def test_it_follows_a_new_version_that_reads_more_rows(zoo, store, store_path):
    store.promote("m", copy_version(zoo, "naive", store))
    wide = frame_of(waves())
    with Server(store_path) as server, forecastd.Client(server.url) as client:
        assert client.forecast("m", wide).attrs["version"] == 1
        options = {"name": "m", "window": 64, "promote": "always", "store": store_path, "progress": None}
        model = forecastd.train(wide, model="ridge", **options)
        eventually(lambda: server.get("/models/m").json()["version"] == 2)
        pd.testing.assert_frame_equal(client.forecast("m", wide), model.predict(wide))


def test_it_sends_only_what_a_stream_lacks_and_resends_when_the_server_has_lost_it(zoo, store, store_path):
    store.promote("m", copy_version(zoo, "ridge", store))
    wide, model, sizes = frame_of(waves(60)), forecastd.load("m", store_path), []
    wide.iloc[44, 0] += 40
    with Server(store_path) as server, forecastd.Client(server.url) as client:
        client._http.event_hooks["request"] = [lambda request: sizes.append(len(request.content))]

        def check(end, first=None):
            """With `first`, only the rows from there are given."""
            sizes.clear()
            for stream, rows in (("whole", wide[:end]), ("parts", wide[first:end])):
                table = client.forecast("m", rows, stream=stream, append=stream == "parts" and first is not None)
                pd.testing.assert_frame_equal(table, model.predict(wide[:end]))
            return [size > 500 for size in sizes if size], table.attrs["anomalies"]

        assert check(43) == ([True, True], [])
        wide.iloc[42, 1] += 1
        assert check(44, 42) == ([False, False], [])
        assert [anomaly["series"] for anomaly in check(45, 44)[1]] == ["north"]
        late = client.forecast("m", wide[40:41], stream="parts", append=True)
        pd.testing.assert_frame_equal(late, model.predict(wide[:45]))
        server.stop()
        server.start()
        assert check(46, 45)[0] == [False, True, False, True]
        with forecastd.Client(server.url) as other:
            other.forecast("m", wide[:46] + 1, stream="whole")
            assert check(47, 46)[0] == [False, True, False]
            with pytest.raises(forecastd.ServerError, match="holds no rows"):
                other.forecast("m", wide[46:47], stream="new", append=True)


def test_its_appends_erase_nothing_and_never_stand_in_for_a_window(server, zoo_path):
    wide, model = frame_of(waves(200)), forecastd.load("ridge", zoo_path)
    with forecastd.Client(server.url) as one, forecastd.Client(server.url) as other:
        one.forecast("ridge", wide[:50], stream="two writers")
        other.forecast("ridge", wide.iloc[[25, 49, 50]][["south"]], stream="two writers", append=True)
        table = one.forecast("ridge", wide[50:51].assign(south=np.nan), stream="two writers", append=True)
        pd.testing.assert_frame_equal(table, model.predict(wide[:51]))
        with pytest.raises(forecastd.ServerError, match="too far from"):
            one.forecast("ridge", wide[120:121], stream="two writers", append=True)
        with pytest.raises(forecastd.ServerError, match="too far from"):
            one.forecast("ridge", wide.iloc[[51, 52, 53, 120]], stream="two writers", append=True)
        other.forecast("ridge", wide.shift(freq="100D"), stream="two writers")
        with pytest.raises(forecastd.ServerError, match="too far from"):
            one.forecast("ridge", wide[51:52], stream="two writers", append=True)


def test_a_client_with_a_few_old_rows_cannot_turn_a_stream_back(server):
    wide = frame_of(waves(400))
    with forecastd.Client(server.url) as one, forecastd.Client(server.url) as other:
        one.forecast("ridge", wide[:10], stream="moved on")
        other.forecast("ridge", wide, stream="moved on")
        with pytest.raises(forecastd.ServerError, match="too far from"):
            one.forecast("ridge", wide[10:11], stream="moved on", append=True)


def test_it_sends_its_key_and_waits_as_a_busy_server_asks(zoo_path, monkeypatch):
    with Server(zoo_path, "--queue-requests", 1, env={"FORECASTD_API_KEYS": "secret"}) as server:
        server.http.headers["Authorization"] = "Bearer secret"
        with pytest.raises(forecastd.ServerError, match="a key is required"):
            forecastd.Client(server.url).forecast("ridge", frame_of(waves(50)))
        # A file waits in the queue for as long as the process that decodes it is frozen.
        file_headers = {"Content-Type": "text/csv", "Authorization": "Bearer secret"}
        server.http.post("/forecast/ridge", content=b"1", headers=file_headers)
        [decoder] = psutil.Process(server.process.pid).children()
        decoder.suspend()
        waiting = http.client.HTTPConnection("127.0.0.1", server.port)
        waiting.request("POST", "/forecast/ridge", b"1", file_headers)
        eventually(lambda: server.metric("forecastd_queue_requests") == 1)
        with pytest.raises(forecastd.ServerError, match="the queue is full"):
            forecastd.Client(server.url, "secret", retries=0).forecast("ridge", frame_of(waves(50)))

        pauses, sleep = [], time.sleep

        def make_room(seconds):
            pauses.append(seconds)
            decoder.resume()
            sleep(seconds)

        monkeypatch.setattr(time, "sleep", make_room)
        assert len(forecastd.Client(server.url, "secret").forecast("ridge", frame_of(waves(50)))) == 3 * HORIZON
        assert pauses[0] == 1


def test_a_server_that_is_absent_or_silent_is_an_error():
    with pytest.raises(forecastd.ServerError, match="ConnectError"):
        forecastd.Client(f"http://127.0.0.1:{free_port()}").forecast("m", frame_of(waves(50)))
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(forecastd.ServerError, match="ReadTimeout"):
        forecastd.Client(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1).forecast("m", frame_of(waves(50)))
