from itertools import count

import pytest

from tests.app.redis_setups import redis_cluster, replicated_redis
from tests.conftest import require
from tests.models import WINDOW, stamps, waves
from tests.processes import Server, eventually

NUMBERS = count()


@pytest.fixture(autouse=True)
def _needs_redis():
    require("redis-server")


def scored(server):
    return server.get("/models/ridge/accuracy").raise_for_status().json()["versions"][0]["scored"]


def send_two_windows(server):
    """A new stream, whose second window scores three cells. Returns that window as a request without a stream."""
    stream = f"feed-{next(NUMBERS)}"
    for end in (WINDOW, WINDOW + 1):
        body = {"window": waves(end).tolist(), "end": stamps(1, end)[0], "stream": stream}
        server.forecast("ridge", body).raise_for_status()
    return body | {"stream": None}


def health(server):
    return server.metric("forecastd_redis_up"), server.metric("forecastd_redis_down")


def test_scores_and_the_cache_follow_a_failover(zoo_path):
    with replicated_redis() as pair, Server(zoo_path, "--redis-url", pair.url) as server:
        send_two_windows(server)
        assert scored(server) == 3
        eventually(lambda: pair.replica.client.keys("forecastd:live:*totals*"))
        pair.fail_over()
        body = send_two_windows(server)
        assert (scored(server), server.metric("forecastd_live_dropped_total")) == (6, 0)
        eventually(lambda: server.forecast("ridge", body).headers["X-Cache"] == "hit")
        assert health(server) == (1, 0)


def test_a_failover_that_an_idle_server_notices_is_no_outage(zoo_path):
    with replicated_redis() as pair, Server(zoo_path, "--redis-url", pair.url) as server:
        eventually(lambda: health(server) == (1, 0))
        pair.fail_over()
        eventually(lambda: "errorstat_READONLY" in pair.replica.client.info("errorstats"))
        send_two_windows(server)
        assert (scored(server), "redis_down" in server.log) == (3, False)


def test_a_cluster_is_used_through_any_of_its_nodes(zoo_path):
    with redis_cluster() as nodes:
        with Server(zoo_path, "--redis-url", nodes[0].url) as first:
            with Server(zoo_path, "--redis-url", nodes[1].url) as second:
                for server, other, cells in ((first, second, 3), (second, first, 6)):
                    body = send_two_windows(server)
                    assert (scored(server), scored(other)) == (cells, cells)
                    eventually(lambda: server.forecast("ridge", body).headers["X-Cache"] == "hit")  # noqa: B023
                    assert (health(server), server.metric("forecastd_live_dropped_total")) == ((1, 0), 0)


def test_an_idle_server_reports_a_redis_that_is_read_only_or_dead(zoo_path):
    with replicated_redis() as pair:
        redis = pair.replica
        with Server(zoo_path, "--redis-url", redis.url, "--cache-ttl", 0) as server:
            eventually(lambda: "ReadOnlyError" in server.log)
            assert health(server) == (0, 1)
            redis.client.replicaof("NO", "ONE")
            eventually(lambda: health(server) == (1, 0))
            redis.stop()
            eventually(lambda: health(server) == (0, 1))
