import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.models.registry import Registry
from model_store.version import Version
from tests.models import WINDOW, copy_version, forecast_of, waves
from tests.processes import Server, eventually

BODY = {"window": waves(WINDOW).tolist()}


@pytest.fixture
def serving(zoo, store, store_path):
    store.promote("m", copy_version(zoo, "naive", store))
    with Server(store_path, "--poll-seconds", 0.1) as server:
        yield server


def version_served(server, **parameters):
    return server.forecast("m", BODY, **parameters).json().get("version")


def errors_listed(server):
    return {v["version"]: v["error"] for v in server.get("/models").json()["models"][0]["versions"] if "error" in v}


def test_an_empty_store_starts_says_how_to_fill_it_and_is_not_written_to(zoo, store, store_path):
    with Server(store_path) as server:
        assert server.get("/readyz").status_code == 503
        for text in (server.get("/models").json()["hint"], server.forecast("m", BODY).json()["detail"], server.log):
            assert "forecastd train" in text
        assert not store_path.exists()
        store.promote("m", copy_version(zoo, "naive", store))
        before = {path: path.stat().st_mtime_ns for path in store_path.rglob("*")}
        eventually(lambda: version_served(server) == 1)
        assert {path: path.stat().st_mtime_ns for path in store_path.rglob("*")} == before


def test_under_load_every_answer_is_that_of_the_version_it_names(zoo, store, serving):
    right = [
        forecast_of(zoo.open(name).forecaster(), waves(WINDOW), timed=False).points for name in ("naive", "dsanet")
    ]
    done = threading.Event()

    def load(_):
        seen = []
        while not done.wait(0.005) and len(seen) < 10_000:
            document = serving.forecast("m", BODY).raise_for_status().json()
            np.testing.assert_allclose(document["forecast"], right[document["version"] - 1], atol=1e-4)
            seen.append(document["version"])
        return np.count_nonzero(np.diff(seen))

    with ThreadPoolExecutor(3) as pool:
        changes = pool.map(load, range(3))
        try:
            store.promote("m", copy_version(zoo, "dsanet", store))
            eventually(lambda: version_served(serving) == 2)
            store.rollback("m")
            eventually(lambda: version_served(serving) == 1)
        finally:
            done.set()
        assert max(changes) <= 2


def test_a_version_seen_while_it_is_copied_waits_until_it_is_whole(zoo, store, store_path, serving):
    copy_version(zoo, "ridge", store)
    onnx = store_path / "m/2/model.onnx"
    whole = onnx.read_bytes()
    onnx.write_bytes(whole[:100])
    catalog = store.catalog("m")
    store.replace_aliases(catalog, catalog.promoted(2, "default"))
    eventually(lambda: errors_listed(serving) and serving.get("/models").json()["models"][0]["aliases"]["default"] == 2)
    assert "model.onnx does not match" in errors_listed(serving)[2]
    assert "version_damaged" in serving.log
    assert (version_served(serving), serving.forecast("m", BODY, version=2).status_code) == (1, 409)
    with Server(store_path) as restarted:
        assert version_served(restarted) == 1
    onnx.write_bytes(whole)
    eventually(lambda: version_served(serving) == 2)


def test_a_newer_format_or_a_failed_trial_is_reported_while_the_last_good_one_serves(zoo, store, store_path, serving):
    store.promote("m", copy_version(zoo, "ridge", store, window=WINDOW + 1))
    copy_version(zoo, "ridge", store, format=99)
    eventually(lambda: len(errors_listed(serving)) == 2)
    assert ("trial forecast" in errors_listed(serving)[2], "newer" in errors_listed(serving)[3]) == (True, True)
    assert version_served(serving) == 1


def test_a_passing_error_in_loading_is_tried_again(zoo, store, monkeypatch):
    # Only a GPU can run out of memory harmlessly, so the first two loads are made to.
    faults, forecaster = [RuntimeError("CUDA out of memory")] * 2, Version.forecaster

    def short_of_memory(*arguments):
        if faults:
            raise faults.pop()
        return forecaster(*arguments)

    store.promote("m", copy_version(zoo, "naive", store))
    registry = Registry(store, "cpu", 1)
    registry.refresh()
    monkeypatch.setattr(Version, "forecaster", short_of_memory)
    monkeypatch.setattr("app.models.registry.FIRST_RETRY_SECONDS", 0.01)
    store.promote("m", copy_version(zoo, "ridge", store))
    registry.refresh()
    assert "out of memory" in registry.listing("m").checked[2].error
    assert registry.listing("m").serving["default"].manifest.version == 1
    eventually(lambda: registry.refresh() or registry.listing("m").serving["default"].manifest.version == 2, 5)
    assert registry.listing("m").checked[2].error is None


def test_other_versions_load_on_demand_within_a_bound(zoo, store, serving):
    numbers = [copy_version(zoo, "naive", store) for _ in range(12)]
    store.promote("m", 5, "staging")
    eventually(lambda: version_served(serving, version="staging") == 5)
    assert [version_served(serving, version=number) for number in numbers] == numbers
    eventually(lambda: serving.metric("forecastd_loaded_versions") == 2 + 8)
    store.prune("m", keep=0)
    eventually(lambda: serving.forecast("m", BODY, version=13).status_code == 404)


def test_a_store_that_has_gone_is_an_outage_but_a_name_that_has_gone_is_gone(store_path, serving):
    store_path.rename(away := store_path.with_name("away"))
    eventually(lambda: "error" in serving.get("/models").json())
    assert version_served(serving) == 1
    shutil.rmtree(away / "m")
    away.rename(store_path)
    eventually(lambda: serving.forecast("m", BODY).status_code == 404)
