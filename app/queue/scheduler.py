"""Choose a job's way to its model's batch, so that a costly one neither fills the memory nor holds up the others.

Ordinary JSON, plain CSV and .npy go straight there. Any other body is first decoded in a child process: one for
small bodies, and one for large. Large bodies and large answers are handled one at a time.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app.config import MIB, Config
from app.queue.batching import Batcher
from app.queue.decoder_process import WATCH_SECONDS, DecoderProcess, TooCostlyError
from app.queue.jobs import Answer, Job, LargeAnswer, NeedsDecoder, NeedsStreams, Outcome
from app.queue.memory import release_freed_memory, resident_bytes
from app.queue.room import Room
from app.queue.turns import Turns

TINY_BODY, SMALL_BODY = MIB // 8, 2 * MIB
# The server itself decodes larger JSON too, if it is no longer than its model's window needs.
BYTES_PER_READING = 20
# A small body that needs more than this is tried again as a large one.
SMALL_MIB, SMALL_SECONDS = 170, 5
# An ordinary table needs the libraries, and up to ten bytes for each of its own. A short one may span many rows.
LIBRARIES_MIB, TIMES_THE_BODY, LEAST_MIB = 100, 10, 260
# If a worker grows by this much during large work, children included, small bodies wait until that is done.
CROWDED_BYTES = 420_000_000
# Watching a connection has a cost, so only requests that have waited this long are watched.
WATCH_AFTER = 0.05


class Scheduler:
    def __init__(self, config: Config, unsent_answers: Room) -> None:
        self._unsent_answers = unsent_answers
        self._batcher = Batcher()
        self._small_turns, self._large_turns = Turns(), Turns()
        self._small_decoder = DecoderProcess(SMALL_MIB, SMALL_SECONDS)
        large_mib = max(LIBRARIES_MIB + TIMES_THE_BODY * config.max_body_mb, LEAST_MIB)
        self._large_decoder = DecoderProcess(large_mib, config.body_timeout)
        self._size_at_start = 0
        self._crowded = False

    def start(self) -> None:
        """Call once the models are loaded."""
        self._size_at_start = resident_bytes(os.getpid())

    def stop(self) -> None:
        self._small_decoder.stop()
        self._large_decoder.stop()

    async def submit(self, job: Job, receive: Receive) -> Answer | NeedsStreams:
        """The job's answer, or word that it must visit its streams and come back.

        If its caller leaves before it has begun, it is dropped.
        """
        watchers: list[asyncio.Task[None]] = []

        async def watch() -> None:
            await receive()
            job.abandoned = True
            self._batcher.drop(job)

        outcome: Outcome | None
        loop = asyncio.get_running_loop()
        timer = loop.call_later(WATCH_AFTER, lambda: watchers.append(loop.create_task(watch())))
        try:
            outcome = NeedsDecoder() if _needs_decoder(job) else await self._batcher.run(job)
            if isinstance(outcome, NeedsDecoder):
                outcome = await self._decode_in_child(job) or await self._batcher.run(job)
            if isinstance(outcome, LargeAnswer):
                outcome = await self._with_large_answer(job, outcome.working_bytes)
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        finally:
            # An error's traceback holds this frame. That cycle would keep the body until the collector's next run.
            outcome = None
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()

    async def _decode_in_child(self, job: Job) -> Exception | None:
        name = job.model.manifest.name
        # A body that may be slow keeps out of the way of tiny ones, unless another model has the large decoder.
        if len(job.body) <= (TINY_BODY if self._large_turns.holder in (None, name) else SMALL_BODY):
            async with self._small_turns.take(name):
                if not self._crowded:
                    error = await _decode(job, self._small_decoder)
                    if not isinstance(error, TooCostlyError):
                        return error
        async with self._large_turn(job, 0):
            return await _decode(job, self._large_decoder)

    async def _with_large_answer(self, job: Job, working_bytes: int) -> Outcome:
        job.has_turn = True
        # Slow models already work one at a time, and would keep the turn from the others for seconds.
        if job.model.manifest.spec.is_slow:
            return await self._batcher.run(job)
        async with self._large_turn(job, working_bytes):
            self._large_decoder.stop()
            return await self._batcher.run(job)

    @asynccontextmanager
    async def _large_turn(self, job: Job, coming_bytes: int) -> AsyncIterator[None]:
        async with self._large_turns.take(job.model.manifest.name):
            await self._unsent_answers.wait_until_half_empty(job.model.manifest.name)
            release_freed_memory()
            watcher = asyncio.create_task(self._stop_small_decoder_if_crowded(coming_bytes))
            try:
                yield
            finally:
                watcher.cancel()
                self._crowded = False

    async def _stop_small_decoder_if_crowded(self, coming_bytes: int) -> None:
        while not self._crowded:
            size = resident_bytes(os.getpid()) + self._small_decoder.size() + self._large_decoder.size()
            if size + coming_bytes - self._size_at_start > CROWDED_BYTES:
                self._crowded = True
                self._small_decoder.stop()
            await asyncio.sleep(WATCH_SECONDS)


async def _decode(job: Job, decoder: DecoderProcess) -> Exception | None:
    decoded = ClientDisconnect() if job.abandoned else await decoder.decode(job)
    if isinstance(decoded, Exception):
        return decoded
    job.requests, job.is_list = list(decoded.requests), decoded.is_list
    return None


def _needs_decoder(job: Job) -> bool:
    if job.requests is not None or job.format.decode_quickly is job.format.decode:
        return False
    spec = job.model.manifest.spec
    largest = max(SMALL_BODY, BYTES_PER_READING * spec.window * len(spec.series))
    return job.format.decode_quickly is None or len(job.body) > largest
