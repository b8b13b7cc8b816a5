"""A stream and its storage, without a server."""

import asyncio
from dataclasses import replace

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app import metrics
from app.config import MIB, Config
from app.streams.pieces import packed, pieces_of, stream_of, unpacked
from app.streams.process import ProcessStorage
from app.streams.redis import RedisStorage
from app.streams.stream import RowsGoneError, Stream
from app.streams.totals import Totals
from app.wire.json_body import decode_json
from forecasting.spec import Attribute, Encoding
from tests.app.feeds import appended, listed, replay, whole
from tests.models import HORIZON, SERIES, WINDOW, readings_of, train_tiny, waves


@pytest.fixture(scope="module")
def ridge(zoo):
    return zoo.open("ridge").forecaster()


def request_of(spec, body):
    [request] = decode_json(spec, orjson.dumps(body), {}).requests
    return request


def through_redis(stream):
    return stream_of({name: unpacked(packed(piece)) for name, piece in pieces_of(stream).items()})


class Feed:
    """Does with a stream what the server does, and adds up its scores."""

    def __init__(self, forecaster):
        self.forecaster, self.stream, self.totals = forecaster, Stream(), Totals(SERIES)

    def send(self, body):
        request, feedback, findings = self.stream.take(self.forecaster.spec, request_of(self.forecaster.spec, body))
        [forecast] = self.forecaster.forecast([request.query])
        for score in findings.scores + self.stream.remember("version", request, forecast).scores:
            self.totals.add(score)
        self.stream = through_redis(self.stream)
        return request.query, forecast, feedback

    def mae(self):
        return self.totals.by_step[2].sum() / self.totals.by_step[0].sum()


# How far past the newest row, how many rows, which series, and whether it is a whole window.
SENDS = st.tuples(st.integers(-3, 3), st.integers(1, 3), st.sets(st.integers(0, 2), min_size=1), st.integers(0, 6))


@settings(max_examples=40)
@given(st.lists(SENDS, max_size=25))
def test_any_order_of_requests_gives_the_window_and_the_scores_of_the_readings_as_they_now_are(ridge, sends):
    feed, table, end, forecasts = Feed(ridge), np.full((200, 3), np.nan), WINDOW + 8, {}
    table[8:end] = waves(WINDOW)
    forecasts[end] = feed.send(whole(table, end))[1].points
    for seed, (ahead, rows, columns, kind) in enumerate(sends):
        last, columns = end + ahead - 1, sorted(columns)
        sent = list(range(last, max(last - rows, end - 5), -1))
        new = waves(200, seed)[np.ix_(sent, columns)]
        table[np.ix_(sent, columns)] = np.where(np.random.default_rng(seed).random(new.shape) < 0.1, np.nan, new)
        end = max(end, last + 1)
        body = appended(table[:, columns], *sent, series=[SERIES[column] for column in columns])
        query, forecast, _ = feed.send(body if kind else whole(table, end))
        np.testing.assert_array_equal(query.window, table[end - WINDOW : end])
        forecasts.setdefault(end, forecast.points)
    errors = np.array([points - table[origin : origin + HORIZON] for origin, points in forecasts.items()])
    np.testing.assert_array_equal(feed.totals.by_series[0, :3], np.isfinite(errors).sum((0, 1)))
    np.testing.assert_allclose(feed.totals.by_series[2, :3], np.nansum(np.abs(errors), (0, 1)), atol=1e-3)


@pytest.mark.parametrize("name", ["ridge", "naive"])
@pytest.mark.parametrize("fault", [-999, 1e9, 80])
def test_a_fault_does_not_ruin_the_scores(zoo, name, fault):
    """A wild one is never scored. A lesser one is, until it is corrected."""
    forecaster, values = zoo.open(name).forecaster(), waves(130, seed=3)
    faulty = values.copy()
    faulty[70, 0] = fault
    clean, feed = Feed(forecaster), Feed(forecaster)
    for each, table in ((clean, values), (feed, faulty)):
        each.send(whole(table, WINDOW))
        found = []
        for row in range(WINDOW, 130):
            found += each.send(appended(table, row))[2].anomalies
            if row == 90:
                each.send(appended(values, 70))
    assert [(anomaly["series"], anomaly["reading"]) for anomaly in found] == [("north", fault)]
    # Naive repeats a lesser fault, and those forecasts really were that wrong.
    assert feed.mae() == pytest.approx(clean.mae(), rel=0.1 if (name, fault) == ("naive", 80) else 0.03)
    assert feed.totals.by_step[3].sum() == pytest.approx(clean.totals.by_step[3].sum(), rel=0.03)


def test_50_000_small_streams_fit_the_default_room_however_long_they_run(ridge):
    feed, values, sizes = Feed(ridge), waves(300), []
    feed.send(whole(values, WINDOW))
    for row in range(WINDOW, 300):
        feed.send(appended(values, row))
        sizes.append(feed.stream.size)
    assert 50_000 * np.mean(sizes[-100:]) < Config().streams_mb * MIB


def test_series_come_and_go_and_inputs_are_remembered(ridge):
    changes = {"inputs": {"promo": Encoding(categories=("a", "b"))}, "any_series": True}
    changes["static"] = {"size": Attribute(values=(None,) * 3)}
    spec, values, stream = ridge.spec.model_copy(update=changes), waves(60), Stream()

    def query_of(body):
        nonlocal stream
        query = stream.take(spec, request_of(spec, body)).request.query
        stream = through_redis(stream)
        return query

    plan = {"promo": {"south": ["b"] * (10 + HORIZON)}}
    query_of(whole(values[:, 1:], 10, rows=10, series=SERIES[1:], inputs=plan, static={"size": {"east": 7}}))
    plan = {"promo": {"south": [None] * HORIZON + ["a"], "west": ["a"] * (1 + HORIZON)}}
    query = query_of(appended(values[:, 1:], 10, series=["south", "west"], inputs=plan))
    assert (query.series, query.window.shape) == (("south", "east", "west"), (11, 3))
    assert listed(query.window[-2:]) == [[*values[9, 1:], None], [values[10, 1], None, values[10, 2]]]
    assert listed(query.inputs["promo"].values[9:]) == [[1, None, None], *[[1, None, 0]] * HORIZON, [0, None, 0]]
    assert listed(query.static["size"].values) == [None, 7, None]


def test_intervals_that_have_become_too_narrow_or_too_wide_return_to_80_percent(ridge):
    for scale in (0.6, 1.5):
        # The model's own widths follow the readings, so it is they that are made wrong.
        class Skewed:
            spec = ridge.spec

            def forecast(self, queries, scale=scale):
                return [
                    replace(f, quantiles={level: f.points + scale * (q - f.points) for level, q in f.quantiles.items()})
                    for f in ridge.forecast(queries)
                ]

        values, origins = waves(600, seed=4), range(WINDOW, 590)
        truth = np.array([values[origin : origin + HORIZON] for origin in origins])
        *forecasts, _ = zip(*replay(Skewed(), readings_of(values), origins), strict=True)
        (own, own_loss), (adapted, loss) = (coverage_and_loss(each[150:], truth[150:]) for each in forecasts)
        assert (abs(own - 0.8) > 0.1, abs(adapted - 0.8) < 0.04, loss < own_loss) == (True, True, True)


def coverage_and_loss(forecasts, truth):
    low, high = (np.array([forecast.quantiles[level] for forecast in forecasts]) for level in (0.1, 0.9))
    loss = np.maximum(0.1 * (truth - low), 0.9 * (low - truth)) + np.maximum(0.9 * (truth - high), 0.1 * (high - truth))
    return ((low <= truth) & (truth <= high)).mean(), loss.mean()


def test_adapted_quantiles_keep_to_the_bounds_and_never_cross(store):
    sales = np.random.default_rng(0).poisson(np.clip(waves(600)[:, 2:] * [0.3, 1, 3], 0.1, None)).astype(float)
    model = train_tiny(store, "ridge", readings_of(sales), bounds={"east": (0, 9)})[0].forecaster()
    feed, levels, widened = Feed(model), [0.02, 0.1, 0.5, 0.9, 0.98], False
    feed.send(whole(sales, WINDOW))
    for row in range(WINDOW, 100):
        query, own, feedback = feed.send(appended(3 * sales, row, quantiles=levels))
        quantiles = np.array(list(feedback.applied_to(own, query, model.spec).quantiles.values()))
        assert (np.diff(quantiles, axis=0) >= 0).all()
        assert (quantiles.min() >= 0, quantiles[..., 2].max() <= 9) == (True, True)
        widened |= (quantiles[-1] != own.quantiles[0.98]).any()
    assert widened


@pytest.mark.parametrize("in_redis", [False, True])
def test_a_full_storage_keeps_the_streams_that_it_has_until_they_are_overdue(ridge, request, in_redis):
    now, body = 1e9, request_of(ridge.spec, whole(waves(WINDOW), WINDOW))
    sample = Stream()
    sample.take(ridge.spec, body)
    room, evicted = int(3.5 * sample.size), metrics.LIVE_DROPPED.labels("evicted")._value
    url = request.getfixturevalue("redis").url if in_redis else None
    storage = RedisStorage(url, room, lambda: True, lambda: now) if url else ProcessStorage(room, lambda: now)

    async def kept(names):
        nonlocal now
        found = ""
        for name in names:
            now += 1
            found += name * (await storage.update(name, lambda stream: stream.take(ridge.spec, body)))[1]
        return found

    async def scenario():
        nonlocal now
        before = evicted.get()
        assert [await kept("abcd"), await kept("abcd")] == ["abc", "abc"]
        now += 2 * 3600
        assert await kept("cd") == "c"
        now += 2 * 3600
        assert (await kept("dc"), evicted.get() - before) == ("dc", 1)
        assert await storage.usage() == (3, 3 * sample.size)
        addition = request_of(ridge.spec, appended(waves(40), WINDOW))
        with pytest.raises(RowsGoneError):
            await storage.update("a", lambda stream: stream.take(ridge.spec, addition))
        now += 8 * 86400
        assert (await kept("e"), (await storage.usage())[0]) == ("e", 1)

    asyncio.run(scenario())
