"""Does the scoring on a thread of its own, so that it can neither delay nor fail a forecast."""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import UTC, datetime

import numpy as np
from blake3 import blake3
from redis.exceptions import RedisError

from app import metrics
from app.logs import log
from app.models.served import ServedModel
from app.streams.ledger import STREAM, Entry, Ledger, Read
from app.streams.report import add_to_totals
from app.streams.stream import Observation, Scored, Stream
from app.wire.request import DecodedRequest
from forecasting.errors import StoreError
from forecasting.forecaster import Forecast
from forecasting.models.gaps import fill_gaps
from forecasting.models.intervals import CENTRAL_80
from forecasting.models.linear_maps import same_phase_rows
from forecasting.query import match_series

DAYS = 7
HOUR = 3600
KEPT_SECONDS = DAYS * 24 * HOUR
MAX_BACKLOG_BYTES = 64 << 20
REQUEST_OVERHEAD = 16 << 10
PAUSE_AFTER_FAILURE = 1.0


class Scorekeeper:
    def __init__(self, redis_url: str | None) -> None:
        self.ledger = Ledger(redis_url)
        self._thread = ThreadPoolExecutor(1, "live")
        # One counter for each thread, so that neither needs a lock.
        self._bytes_in = self._bytes_out = 0
        self._paused_until = 0.0
        self._started = None if redis_url else time.time()

    def since(self) -> str | None:
        """Scores that are kept in the process reach back only to its start."""
        if self._started is None or time.time() - self._started > KEPT_SECONDS:
            return None
        return datetime.fromtimestamp(self._started, UTC).isoformat(timespec="seconds")

    def record(self, model: ServedModel, request: DecodedRequest, forecast: Forecast) -> None:
        answer_size = (1 + len(forecast.quantiles)) * forecast.points.nbytes
        size = request.readings.values.nbytes + answer_size + REQUEST_OVERHEAD
        if self._bytes_in - self._bytes_out + size > MAX_BACKLOG_BYTES:
            metrics.LIVE_DROPPED.inc()
            return
        self._bytes_in += size
        self._thread.submit(self._record, model, request, forecast, size)

    async def totals(self, digests: list[str]) -> dict[str, list[bytes]]:
        """The hourly totals of each digest that has any, after all that this server has been sent."""
        prefixes = {f"totals:{_model_number(digest)}:": digest for digest in digests}
        try:
            entries = await asyncio.wrap_future(self._thread.submit(self.ledger.read, tuple(prefixes)))
        except RedisError:
            raise StoreError("live scores are kept in Redis, which is not answering") from None
        totals = defaultdict(list)
        for key, content in entries.items():
            totals[prefixes[key[: key.rindex(":") + 1]]].append(content)
        return totals

    def finish(self) -> None:
        last: Future[None] = self._thread.submit(lambda: None)
        wait([last], timeout=5)
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _record(self, model: ServedModel, request: DecodedRequest, forecast: Forecast, size: int) -> None:
        try:
            if time.monotonic() < self._paused_until:
                metrics.LIVE_DROPPED.inc()
            else:
                self._score(model, request, forecast)
        except Exception as error:
            metrics.LIVE_DROPPED.inc()
            self._paused_until = time.monotonic() + PAUSE_AFTER_FAILURE
            log("warning", "live_scoring_paused", cause=type(error).__name__)
        finally:
            self._bytes_out += size

    def _score(self, model: ServedModel, request: DecodedRequest, forecast: Forecast) -> None:
        manifest = model.manifest
        seen = _observe(model, request, forecast)
        identity = ascii((manifest.name, request.options.stream, manifest.spec.targets))
        key = STREAM + blake3(identity.encode()).hexdigest(16)
        step_seconds = (seen.forecast_times[0] - seen.reading_times[-1]) / 1e6
        scored: Scored

        def change(read: Read) -> dict[str, Entry]:
            nonlocal scored
            now = self.ledger.clock()
            stream = Stream.load(read(key), len(manifest.spec.targets))
            scored = stream.score(seen)
            stream.remember(seen)
            # A monthly feed must outlive the week.
            entries = {key: Entry(stream.dump(), now + KEPT_SECONDS + 2 * float(step_seconds))}
            hour = int(now // HOUR)
            for number in set(scored.models.tolist()):
                rows, totals = scored.models == number, f"totals:{number}:{hour}"
                content = add_to_totals(read(totals), scored.steps[rows], scored.sums[rows])
                entries[totals] = Entry(content, hour * HOUR + KEPT_SECONDS)
            return entries

        self.ledger.update(change)
        cells, _, absolute, naive, covered = scored.sums.sum((0, 1))
        metrics.LIVE_CELLS.labels(manifest.name).inc(cells)
        metrics.LIVE_ERROR.labels(manifest.name).inc(absolute)
        metrics.LIVE_NAIVE_ERROR.labels(manifest.name).inc(naive)
        metrics.LIVE_COVERED.labels(manifest.name).inc(covered)


def _observe(model: ServedModel, request: DecodedRequest, forecast: Forecast) -> Observation:
    spec = model.manifest.spec
    assert request.readings.timeline is not None and forecast.timeline is not None
    targets = spec.columns(spec.targets)
    filled = request.query.window[None].take(targets, axis=2)
    fill_gaps(filled)
    naive = filled[0, same_phase_rows(spec.window, len(forecast.points), spec.season)]
    # A series that was added since the caller's version is not in the forecast, and is never scored.
    answered = np.full((3, len(forecast.points), len(spec.series)), np.nan)
    answered[..., spec.columns(forecast.series)] = forecast.points, *map(forecast.quantiles.__getitem__, CENTRAL_80)
    point, low, high = answered[..., targets]
    return Observation(
        _model_number(model.manifest.digest),
        request.readings.timeline.instants(),
        match_series(spec, request.readings)[0][:, targets],
        forecast.timeline.instants(),
        np.stack([point, naive, low, high], axis=1),
    )


def _model_number(digest: str) -> int:
    return int(digest[:15], 16)
