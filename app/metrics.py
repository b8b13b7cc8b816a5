"""Prometheus metrics. Labels come from routes and the store, never from what a caller sent."""

import os
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from model_store.manifest import Manifest

SHARED_FOLDER = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
prometheus_client.disable_created_metrics()

REQUESTS = Counter("forecastd_requests", "Requests answered", ["route", "model", "status"])
LATENCY = Histogram(
    "forecastd_request_seconds",
    "Time to answer",
    ["route", "model"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)
CACHE = Counter("forecastd_cache_requests", "Cache look-ups", ["result"])
REDIS_UP = Gauge("forecastd_redis_up", "Workers that can read and write Redis", multiprocess_mode="livesum")
REDIS_DOWN = Gauge("forecastd_redis_down", "Workers that have a Redis and cannot use it", multiprocess_mode="livesum")
QUEUE_REQUESTS = Gauge("forecastd_queue_requests", "Requests in progress", multiprocess_mode="livesum")
QUEUE_BYTES = Gauge("forecastd_queue_bytes", "Bytes of bodies and of unsent answers", multiprocess_mode="livesum")
BATCH_SIZE = Histogram("forecastd_batch_size", "Requests computed together", buckets=(1, 2, 4, 8, 16, 32, 64))
LOADED = Gauge("forecastd_loaded_versions", "Versions in memory, over all workers", multiprocess_mode="livesum")
LIVE_CELLS = Counter("forecastd_live_scored_cells", "Forecast cells scored by later readings", ["model"])
LIVE_ERROR = Counter("forecastd_live_absolute_error", "Their absolute error", ["model"])
LIVE_NAIVE_ERROR = Counter("forecastd_live_naive_absolute_error", "Seasonal naive's on the same cells", ["model"])
LIVE_COVERED = Counter("forecastd_live_covered_cells", "Those inside the 80% interval", ["model"])
LIVE_SUMS = LIVE_CELLS, LIVE_ERROR, LIVE_NAIVE_ERROR, LIVE_COVERED
LIVE_WILD = Counter("forecastd_live_wild_readings", "Readings that were too wild to be scored", ["model"])
ANOMALIES = Counter("forecastd_anomalies", "Readings that lay far from their forecast", ["model"])
LIVE_DROPPED = Counter("forecastd_live_dropped", "Streams, or their requests, that could not be kept", ["reason"])
# An alert on an increase needs a sample from before the first drop.
for _reason in ("full", "evicted", "lost", "redis", "forecast", "rewound"):
    LIVE_DROPPED.labels(_reason)
STREAMS = Gauge("forecastd_streams", "Streams that are kept", multiprocess_mode="livemax")
STREAM_BYTES = Gauge("forecastd_stream_bytes", "Their size", multiprocess_mode="livemax")
STREAM_LIMIT = Gauge("forecastd_stream_limit_bytes", "The room for them", multiprocess_mode="livemax")


class _Defaults(Collector):
    """Made at each scrape, because a gauge shared by workers cannot forget a model."""

    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._manifests = manifests

    def collect(self) -> Iterator[GaugeMetricFamily]:
        version = GaugeMetricFamily("forecastd_default_version", "The version being served", labels=["model"])
        age = GaugeMetricFamily(
            "forecastd_default_data_age_seconds", "Time since the end of its training file", labels=["model"]
        )
        for manifest in self._manifests:
            version.add_metric([manifest.name], manifest.version)
            if manifest.spec.is_pretrained:
                continue
            end = datetime.fromisoformat(manifest.data.end or manifest.created)
            age.add_metric([manifest.name], time.time() - end.replace(tzinfo=end.tzinfo or UTC).timestamp())
        yield from (version, age)


def exposition(defaults: list[Manifest]) -> bytes:
    counters = prometheus_client.REGISTRY
    if SHARED_FOLDER:
        _forget_dead_workers(Path(SHARED_FOLDER))
        multiprocess.MultiProcessCollector(counters := CollectorRegistry())
    return prometheus_client.generate_latest(counters) + prometheus_client.generate_latest(_Defaults(defaults))


def _forget_dead_workers(folder: Path) -> None:
    for file in folder.glob("gauge_live*.db"):
        try:
            os.kill(int(file.stem.rpartition("_")[2]), 0)
        except ProcessLookupError:
            file.unlink(missing_ok=True)
