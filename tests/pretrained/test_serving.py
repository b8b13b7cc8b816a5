import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

import forecastd
from model_store.store import Store
from tests.app.test_page import browser, button, drop, visiting  # noqa: F401
from tests.models import SERIES, csv_of, frame_of, long_frame_of, stamps, train_tiny, waves
from tests.processes import Server, eventually

NAME = "chronos-2"


@pytest.fixture(scope="module")
def served_path(pulled_path, tmp_path_factory):
    path = shutil.copytree(pulled_path, tmp_path_factory.mktemp("served") / "store")
    train_tiny(Store(str(path)), "naive", name="a-small-one")
    return path


@pytest.fixture(scope="module")
def server(served_path):
    with Server(served_path) as running:
        yield running


@pytest.fixture(scope="module")
def model(served_path):
    return forecastd.load(NAME, served_path)


def with_coming_rows(values, steps):
    values = values.copy()
    values[-steps:, 1:] = np.nan
    return values


def test_every_form_of_request_gets_the_same_forecast(server, model):
    values = waves(300)
    expected = model.predict(frame_of(values)).forecast.to_numpy().reshape(3, -1).T
    body = {"window": values.tolist(), "series": SERIES, "timestamps": stamps(300)}
    first, again = server.forecast(NAME, body), server.forecast(NAME, body)
    assert (first.headers["x-cache"], again.headers["x-cache"]) == ("miss", "hit")
    assert pd.to_datetime(first.json()["timestamps"]).equals(pd.to_datetime(stamps(24, 300)))
    np.save(array := io.BytesIO(), values)
    others = [("text/csv", csv_of(values)), ("application/x-npy", array.getvalue())]
    answers = [server.http.post(f"/forecast/{NAME}", content=sent, headers={"Content-Type": t}) for t, sent in others]
    for answer in (first, *answers, server.forecast(NAME, {"window": values.tolist()})):
        np.testing.assert_allclose(answer.json()["forecast"], expected)
    assert answers[1].json()["series"] == ["column_1", "column_2", "column_3"]


def test_columns_without_names_are_appended_to_a_streams_own(server):
    # It sends the last row again, which adds nothing to the live scores that other tests read.
    values = waves(60)
    server.forecast(NAME, {"window": values.tolist(), "series": SERIES, "timestamps": stamps(60), "stream": "s"})
    row = {"end": stamps(1, 59)[0], "stream": "s", "append": True}
    assert server.forecast(NAME, row | {"window": [[1.0, 2.0]]}).status_code == 422
    answer = server.forecast(NAME, row | {"window": values[59:].tolist()}).json()
    assert (answer["series"], answer.get("filled")) == (list(SERIES), None)


def test_the_client_sends_known_inputs_wide_and_long(server, model):
    wide = frame_of(with_coming_rows(waves(200), 5))
    long = long_frame_of(frame_of(waves(200))).assign(offer=lambda table: np.where(table.y % 1 > 0.5, "yes!", "none"))
    long.loc[long.ds > long.ds[194], "y"] = np.nan
    with forecastd.Client(server.url) as client:
        for table, known, rows in ((wide, "north", 10), (long, "offer", 15)):
            expected = model.predict(table, known=[known], quantiles=[0.2])
            assert len(expected) == rows
            pd.testing.assert_frame_equal(client.forecast(NAME, table, known=[known], quantiles=[0.2]), expected)


def test_a_stream_is_remembered_and_scored(server, model):
    values = waves(110)
    with forecastd.Client(server.url) as client:
        client.forecast(NAME, frame_of(values[:100]), stream="feed", horizon=4)
        for row in range(100, 110):
            last = client.forecast(NAME, frame_of(values).iloc[[row]], stream="feed", horizon=4, append=True)
    pd.testing.assert_frame_equal(last, model.predict(frame_of(values), horizon=4))
    [report] = eventually(lambda: [v for v in server.get(f"/models/{NAME}/accuracy").json()["versions"] if v["scored"]])
    assert report["scored"] == 3 * (10 + 9 + 8 + 7)
    assert {each["series"] for each in report["by_series"]} == set(SERIES)


def test_work_past_the_limit_is_refused(server):
    wide = server.forecast(NAME, {"window": np.ones((40, 5000)).tolist()})
    many = server.forecast(NAME, {"windows": [{"window": [[1.0], [2.0]]}] * 513})
    assert (wide.status_code, many.status_code) == (413, 413)
    assert "takes 512 such windows" in many.json()["detail"]


def test_small_models_are_answered_while_it_has_a_queue(server):
    def slowly(seed):
        return server.forecast(NAME, {"window": np.random.default_rng(seed).random((32, 2000)).round(2).tolist()})

    with ThreadPoolExecutor(6) as callers:
        slow = [callers.submit(slowly, seed) for seed in range(6)]
        eventually(lambda: server.metric("forecastd_queue_requests") >= 3)
        assert server.forecast("a-small-one", {"window": waves(32).tolist()}).status_code == 200
        assert not all(each.done() for each in slow)
    assert [each.result().status_code for each in slow] == [200] * 6
    libraries = [each.path for each in psutil.Process(server.process.pid).memory_maps()]
    assert not any("libtorch" in path for path in libraries)


def test_the_page_forecasts_a_file_that_a_trained_model_refuses(browser, server):  # noqa: F811
    monthly = "month,sales\n" + "".join(f"{2000 + n // 12}-{n % 12 + 1:02}-01,{n + n % 12}\n" for n in range(60))
    with visiting(browser, server) as page:
        page.goto("/")
        drop(page, monthly, "sales.csv")
        button(page, f"Forecast it with {NAME}").click()
        expect(page.get_by_role("heading", name="Forecast from sales.csv")).to_be_visible()
        page.get_by_label("Steps ahead").fill("3")
        page.get_by_label("Steps ahead").blur()
        expect(page.locator("pre")).to_contain_text("horizon=3")
        for view, text in (("Backtest", "No backtest"), ("Live", "stream"), ("Models", "any")):
            page.get_by_role("link", name=view).click()
            expect(page.locator("#view")).to_contain_text(text)
            expect(page.get_by_role("alert")).to_have_count(0)
