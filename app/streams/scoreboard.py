"""Adds up what this worker's streams find, and passes it on to the storage and the metrics a few times a second."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from app import metrics
from app.streams.storage import DAYS, HOUR, Storage
from app.streams.totals import Totals
from forecasting.arrays import Units
from forecasting.errors import StoreError

PAUSE_SECONDS, USAGE_SECONDS = 0.1, 2


@dataclass(slots=True)
class _Hour:
    model: str
    totals: Totals
    in_metrics: Units
    """How much of each sum the metrics have been given."""


class Scoreboard:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._hours: dict[tuple[str, int], _Hour] = {}
        self._unsaved: set[tuple[str, int]] = set()
        self._saving = asyncio.Lock()

    def totals(self, model: str, digest: str, series: tuple[str, ...]) -> Totals:
        """This hour's, to be added to at once."""
        key = digest, int(time.time() // HOUR)
        if key not in self._hours:
            self._hours[key] = _Hour(model, Totals(series), np.zeros(4))
        self._unsaved.add(key)
        return self._hours[key].totals

    async def read(self, digests: list[str]) -> dict[str, list[bytes]]:
        await self.save()
        hour = int(time.time() // HOUR)
        return await self._storage.totals(digests, range(hour + 1 - DAYS * 24, hour + 1))

    async def run(self) -> None:
        measured = 0.0
        while True:
            started = time.monotonic()
            with suppress(StoreError):
                await self.save()
                if started - measured > USAGE_SECONDS:
                    measured, (count, size) = started, await self._storage.usage()
                    metrics.STREAMS.set(count)
                    metrics.STREAM_BYTES.set(size)
            # The totals of thousands of series take a while to write.
            await asyncio.sleep(max(PAUSE_SECONDS, min(50 * (time.monotonic() - started), 2)))

    async def save(self) -> None:
        """What Redis does not take now is kept for the next time."""
        self.update_metrics()
        async with self._saving:
            for key in list(self._unsaved):
                self._unsaved.remove(key)
                try:
                    await self._storage.put_totals(*key, self._hours[key].totals.dump())
                except BaseException:
                    self._unsaved.add(key)
                    raise
            # The hour before is kept too, in case the clock is set back.
            hour = time.time() // HOUR
            self._hours = {key: each for key, each in self._hours.items() if key in self._unsaved or hour - key[1] < 2}

    def update_metrics(self) -> None:
        """A counter cannot fall, so after a correction it waits for its sum to catch up."""
        for hour in map(self._hours.__getitem__, self._unsaved):
            sums = np.maximum(np.delete(hour.totals.by_step.sum(1), 1), hour.in_metrics)
            for counter, more in zip(metrics.LIVE_SUMS, sums - hour.in_metrics, strict=True):
                counter.labels(hour.model).inc(more)
            hour.in_metrics = sums
