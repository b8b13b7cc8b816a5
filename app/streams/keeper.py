"""A request's two visits to its stream: to leave its rows before the forecast, and to leave the forecast after."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from app import metrics
from app.config import MIB, Config
from app.streams.anomalies import anomaly_document
from app.streams.feedback import Feedback
from app.streams.process import ProcessStorage
from app.streams.redis import RedisStorage
from app.streams.review import Findings
from app.streams.scoreboard import Scoreboard
from app.streams.storage import KEPT_SECONDS, Storage
from app.streams.stream import RESEND, RowsGoneError
from app.streams.totals import RECENT_ANOMALIES
from app.wire.answers import Result
from app.wire.request import Addition, DecodedRequest, Request
from forecasting.errors import InputError, StoreError
from model_store.manifest import Manifest

NOT_KEPT = "These rows were not kept for the stream, as {}. Send a whole window next time."
NO_REDIS, NO_ROOM = "Redis is not answering", "the server has no room for it (`--streams-mb`)"


class Keeper:
    def __init__(self, config: Config, redis_is_up: Callable[[], bool]) -> None:
        room = config.streams_mb * MIB
        metrics.STREAM_LIMIT.set(room)
        url = config.redis_url
        self._storage: Storage = RedisStorage(url, room, redis_is_up) if url else ProcessStorage(room)
        self.scoreboard = Scoreboard(self._storage)
        self._is_split = config.workers > 1 and not url
        self._started = None if url else time.time()

    def since(self) -> str | None:
        """Scores that are kept in the process reach back only to its start."""
        if self._started is None or time.time() - self._started > KEPT_SECONDS:
            return None
        return datetime.fromtimestamp(self._started, UTC).isoformat(timespec="seconds")

    async def take(self, manifest: Manifest, request: Request) -> tuple[DecodedRequest, Feedback]:
        """The request with the rows that it lacked, and what its answer is to have from the stream."""
        if self._is_split:
            raise InputError("`stream` needs --redis-url on a server with several workers, or each would see a part")
        key = _key(manifest, request)
        try:
            taken, kept = await self._storage.update(key, lambda stream: stream.take(manifest.spec, request))
        except StoreError:
            metrics.LIVE_DROPPED.labels("redis").inc()
            if isinstance(request, Addition):
                raise RowsGoneError(f"the stream's rows cannot be reached in Redis; {RESEND}") from None
            return request, Feedback([], (NOT_KEPT.format(NO_REDIS),), kept=False)
        self._count(manifest, taken.request, taken.findings)
        feedback = taken.feedback
        if taken.findings.rewound:
            metrics.LIVE_DROPPED.labels("rewound").inc()
        if not kept:
            metrics.LIVE_DROPPED.labels("full").inc()
            feedback = feedback._replace(notes=(*feedback.notes, NOT_KEPT.format(NO_ROOM)), revision=None, kept=False)
        return taken.request, feedback

    async def remember(self, manifest: Manifest, result: Result) -> None:
        request, forecast, _ = result
        try:
            findings, kept = await self._storage.update(
                _key(manifest, request), lambda stream: stream.remember(manifest.digest, request, forecast)
            )
        except StoreError:
            return metrics.LIVE_DROPPED.labels("redis").inc()
        self._count(manifest, request, findings)
        if findings.passed_over or not kept:
            metrics.LIVE_DROPPED.labels("forecast" if kept else "full").inc()

    def _count(self, manifest: Manifest, request: DecodedRequest, findings: Findings) -> None:
        name, targets, timeline = manifest.name, manifest.spec.targets, request.query.timeline
        for score in findings.scores:
            self.scoreboard.totals(name, score.digest, targets).add(score)
        if findings.wild:
            self.scoreboard.totals(name, manifest.digest, targets).wild += findings.wild
            metrics.LIVE_WILD.labels(name).inc(findings.wild)
        if findings.anomalies and timeline is not None:
            metrics.ANOMALIES.labels(name).inc(len(findings.anomalies))
            about = {"stream": request.options.stream, "received": datetime.now(UTC).isoformat(timespec="milliseconds")}
            for age, (digest, anomaly) in zip(range(len(findings.anomalies), 0, -1), findings.anomalies, strict=True):
                totals = self.scoreboard.totals(name, digest, targets)
                totals.anomalies += 1
                if age <= RECENT_ANOMALIES:
                    totals.recent.append(anomaly_document(anomaly, timeline.grid, timeline.zone) | about)


def _key(manifest: Manifest, request: Request) -> str:
    """A model's name has no slash."""
    return f"{manifest.name}/{request.options.stream}"
