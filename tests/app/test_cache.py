import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.conftest import require
from tests.models import WINDOW, copy_version, waves
from tests.processes import RedisServer, Server, eventually

SEEDS = count(100)


def fresh():
    return {"window": waves(WINDOW, next(SEEDS)).tolist()}


def outcome(server, body, name="ridge", **parameters):
    return server.forecast(name, body, **parameters).raise_for_status().headers["X-Cache"]


def is_caching(server):
    body = fresh()
    return [outcome(server, body), outcome(server, body)] == ["miss", "hit"]


@pytest.mark.parametrize("with_redis", [False, True])
def test_the_key_covers_the_version_and_all_that_changes_the_answer(request, zoo, store, store_path, with_redis):
    flags = ["--redis-url", request.getfixturevalue("redis").url] if with_redis else []
    store.promote("m", copy_version(zoo, "naive", store))
    body = fresh()
    with Server(store_path, *flags) as server:
        first, second = server.forecast("m", body), server.forecast("m", body)
        assert (first.headers["X-Cache"], second.headers["X-Cache"], first.content) == ("miss", "hit", second.content)
        assert outcome(server, body, "m", version=1) == "hit"
        for change in ({"horizon": 2}, {"quantiles": [0.5]}, {"end": "2027-01-01T00:00Z"}):
            assert outcome(server, body | change, "m") == "miss"

        shutil.rmtree(store_path / "m")
        store.promote("m", copy_version(zoo, "ridge", store))
        eventually(lambda: server.forecast("m", body).content != first.content)
        assert eventually(lambda: server.forecast("m", body).json().get("version")) == 1


def test_a_ttl_of_zero_turns_the_cache_off(zoo_path):
    with Server(zoo_path, "--cache-ttl", 0) as server:
        body = fresh()
        assert [outcome(server, body) for _ in range(2)] == ["miss"] * 2


def test_the_cache_in_the_process_is_bounded(zoo_path):
    wide = {"quantiles": [level / 100 for level in range(1, 100)]}
    with Server(zoo_path, "--cache-mb", 1) as server:
        bodies = [fresh() | wide for _ in range(100)]
        for body in bodies:
            outcome(server, body)
        assert [outcome(server, bodies[-1]), outcome(server, bodies[0])] == ["hit", "miss"]


def test_identical_requests_that_arrive_together_are_computed_once(server):
    body, before = fresh(), server.metric("forecastd_batch_size_sum")
    with ThreadPoolExecutor(16) as pool:
        outcomes = list(pool.map(lambda _: outcome(server, body, "cgmf"), range(16)))
    assert (outcomes.count("miss"), server.metric("forecastd_batch_size_sum") - before) == (1, 1)


def test_redis_may_be_down_frozen_full_or_garbled_and_caching_resumes(zoo_path, redis):
    redis.stop()
    with Server(zoo_path, "--redis-url", redis.url) as server:
        assert not is_caching(server)
        redis.start()
        eventually(lambda: is_caching(server))

        def full():
            redis.client.config_set("maxmemory", 1)

        faults = [
            (redis.freeze, redis.thaw),
            (full, lambda: redis.client.config_set("maxmemory", 0)),
            (redis.stop, redis.start),
        ]
        for fail, recover in faults:
            fail()
            assert [is_caching(server) for _ in range(3)] == [False] * 3
            assert server.get("/readyz").status_code == 200
            recover()
            eventually(lambda: is_caching(server))

        body = fresh()
        right = server.forecast("ridge", body).content
        for spoil in (
            lambda key, entry: redis.client.set(key, entry[:-9]),
            lambda key, _: redis.client.lpush(key, "x"),
        ):
            eventually(lambda: outcome(server, body) == "hit")
            assert 0 < max(map(redis.client.ttl, redis.client.scan_iter())) <= 300
            for key in set(redis.client.scan_iter()):
                spoil(key, redis.client.getdel(key))
            response = server.forecast("ridge", body)
            assert (response.headers["X-Cache"], response.content) == ("miss", right)


def test_a_redis_password_never_reaches_the_log(zoo_path):
    require("redis-server")
    with RedisServer("--requirepass", "right") as redis:
        with Server(zoo_path, "--redis-url", redis.url.replace("//", "//:hunter2@")) as server:
            assert not is_caching(server)
            assert ("redis_down" in server.log, "hunter2" in server.log) == (True, False)
