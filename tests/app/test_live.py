import numpy as np
import pytest

from tests.app.feeds import accuracy, whole
from tests.conftest import require
from tests.models import HORIZON, SERIES, WINDOW, copy_version, waves
from tests.processes import RedisServer, Server, eventually


@pytest.fixture(params=["process", "redis"])
def redis_url(request):
    return request.getfixturevalue("redis").url if request.param == "redis" else None


def send(server, values, end, stream="feed", name="ridge", **extra):
    return server.forecast(name, whole(values, end, stream, quantiles=[0.1, 0.9], **extra)).raise_for_status()


def test_a_replay_matches_an_offline_calculation_and_a_shift_shows(zoo_path, redis_url):
    values, ends = waves(200, seed=5), range(WINDOW + 8, 100)
    values[[95, 97], [0, 2]] = np.nan
    with Server(zoo_path, *(["--redis-url", redis_url] if redis_url else [])) as server:
        cells = []
        for end in ends:
            document = send(server, values, end).json()
            # A retry, a reworded retry, and a stream that is never followed up.
            send(server, values, end)
            send(server, values, end - 1 if end > ends[0] else end, horizon=HORIZON)
            send(server, values + 100, end, stream=f"other-{end}")
            truth = np.where(np.arange(end, end + HORIZON)[:, None] < ends[-1], values[end : end + HORIZON], np.nan)
            naive = values[end - 24 : end - 24 + HORIZON]
            cells.append([truth, document["forecast"], naive, *document["quantiles"].values()])
        truth, point, naive, low, high = np.array(cells).transpose(1, 0, 2, 3)
        error = point - truth
        [found] = accuracy(server)
        assert found["scored"] == np.isfinite(truth).sum() == server.metric("forecastd_live_scored_cells_total")
        assert [found[name] for name in ("mae", "bias", "skill", "coverage")] == pytest.approx(
            [
                np.nanmean(np.abs(error)),
                np.nanmean(error),
                1 - np.nansum(np.abs(error)) / np.nansum(np.abs(naive - truth)),
                ((low <= truth) & (truth <= high)).sum() / found["scored"],
            ],
            abs=1e-5,
        )
        assert [step["mae"] for step in found["by_step"]] == pytest.approx(np.nanmean(np.abs(error), (0, 2)))
        by_series = {entry["series"]: entry["mae"] for entry in found["by_series"]}
        assert by_series == pytest.approx(dict(zip(SERIES, np.nanmean(np.abs(error), (0, 1)), strict=True)))
        assert found["backtest"]["mae"] == pytest.approx(found["mae"], rel=0.2)

        values[100:] += 30
        for end in range(100, 115):
            send(server, values, end)
        [shifted] = accuracy(server)
        assert (shifted["mae"] > 2 * found["mae"], shifted["coverage"] < found["coverage"] - 0.1) == (True, True)


def test_a_reading_that_comes_late_is_scored_once_when_it_comes(server):
    values = waves(100)
    late = values.copy()
    late[WINDOW, 0] = np.nan
    counts = []
    for table, end in ((values, WINDOW), (late, WINDOW + 1), (values, WINDOW + 1), (values + 1, WINDOW + 1)):
        send(server, table, end, name="var")
        counts.append(accuracy(server, "var")[0]["scored"])
    assert counts == [0, 2, 3, 3]


def test_replicas_share_hits_and_scores_and_follow_one_alias_change(zoo, store, store_path, redis):
    store.promote("m", copy_version(zoo, "naive", store))
    values, flags = waves(100), ("--redis-url", redis.url)
    with Server(store_path, *flags) as first, Server(store_path, *flags) as second:
        send(first, values, 40, name="m")
        assert send(first, values, 40, None, "m").headers["X-Cache"] == "miss"
        eventually(lambda: redis.client.keys("forecastd:cache:*"))
        eventually(lambda: send(second, values, 40, None, "m").headers["X-Cache"] == "hit")
        store.promote("m", copy_version(zoo, "ridge", store))
        eventually(lambda: all(server.get("/models/m").json()["version"] == 2 for server in (first, second)))
        send(second, values, 42, name="m")
        for server in (second, first):
            assert [(entry["version"], entry["scored"]) for entry in accuracy(server, "m")] == [(1, 6), (2, 0)]

        redis.stop()
        assert send(first, values, 43, name="m").json()["version"] == 2
        assert first.get("/models/m/accuracy").status_code == 503


def test_cache_pressure_never_evicts_scores_even_where_redis_would(zoo_path):
    require("redis-server")
    with RedisServer("--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru") as redis:
        with Server(zoo_path, "--redis-url", redis.url) as server:
            for end in (40, 41):
                send(server, waves(100), end)
            levels = [level / 100 for level in range(1, 100)]
            for seed in range(300):
                server.forecast("ridge", {"window": waves(WINDOW, seed).tolist(), "quantiles": levels})
            assert (accuracy(server)[0]["scored"], redis.client.info()["evicted_keys"]) == (3, 0)
            assert redis.client.dbsize() > 20


def test_more_streams_than_there_is_room_for_are_counted_and_the_rest_are_scored(zoo_path, redis_url):
    values, names = waves(40), [f"feed-{number}" for number in range(300)]
    with Server(zoo_path, "--streams-mb", 1, *(["--redis-url", redis_url] if redis_url else [])) as server:
        for end in (WINDOW, WINDOW + 1):
            answers = server.forecast("ridge", {"windows": [whole(values, end, name) for name in names]}).json()
        dropped = server.metric('forecastd_live_dropped_total{reason="full"}')
        assert any("no room" in note for answer in answers for note in answer.get("notes", ()))
        assert (accuracy(server)[0]["scored"] > 3 * 150, 0 < dropped < 300) == (True, True)
        eventually(lambda: 0.9 * 2**20 < server.metric("forecastd_stream_bytes") <= 2**20)
