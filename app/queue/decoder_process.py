"""Decode files and large bodies in a child process, which is ended if it takes too much memory or time.

What a body costs to parse depends on its shape, in more ways than can be checked ahead. Parsers also hold
Python's interpreter lock for seconds, so a thread would not keep them out of other requests' way.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from app.config import MIB
from app.queue.jobs import Job
from app.queue.memory import resident_bytes
from app.wire.request import Decoded
from forecasting.errors import TooLargeError

WATCH_SECONDS = 0.005
# Starting takes most of a second, so a child stays for the next body, unless it has grown.
IDLE_SECONDS, LARGEST_IDLE = 300, 160 * MIB


class TooCostlyError(TooLargeError):
    """The child was ended."""


class DecoderProcess:
    """Takes one body at a time."""

    def __init__(self, mebibytes: int, seconds: float) -> None:
        self._memory, self._seconds = mebibytes * MIB, seconds
        self._child: subprocess.Popen[bytes] | None = None
        self._idle: asyncio.TimerHandle | None = None

    async def decode(self, job: Job) -> Decoded | Exception:
        if self._idle:
            self._idle.cancel()
        if self._child is None or self._child.poll() is not None:
            self._child = _start()
        child, loop = self._child, asyncio.get_running_loop()
        task = job.format.decode, job.model.manifest.spec, job.body, job.parameters
        reply = loop.run_in_executor(None, _exchange, child, task)
        try:
            if limit := await self._limit_passed(reply):
                return TooCostlyError(f"reading a body may take {limit}; this one needs more, so send less")
            return reply.result() if child is self._child else TooCostlyError("the decoder was stopped")
        finally:
            # A child that is still at work, as when this call is cancelled, would give its reply to the next job.
            if not reply.done() or self.size() > LARGEST_IDLE:
                self.stop()
            else:
                self._idle = loop.call_later(IDLE_SECONDS, self.stop)

    def size(self) -> int:
        return resident_bytes(self._child.pid) if self._child else 0

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            # Leaving the block closes the pipes, which fails if they still hold a part of a body.
            with suppress(OSError), child:
                child.kill()

    async def _limit_passed(self, reply: asyncio.Future[Any]) -> str | None:
        """Wait for the reply, unless the child passes a limit first."""
        deadline = time.monotonic() + self._seconds
        while not reply.done():
            if self.size() > self._memory:
                return f"{self._memory // MIB} MiB of memory"
            if time.monotonic() > deadline:
                return f"{self._seconds:g} s"
            await asyncio.wait([reply], timeout=WATCH_SECONDS)
        return None


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "app.wire.decoder_main"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # A traceback may quote readings.
        stderr=subprocess.DEVNULL,
        # The system's allocator hands freed memory back, which Arrow's own does only after a while.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "ARROW_DEFAULT_MEMORY_POOL": "system"},
    )


def _exchange(child: subprocess.Popen[bytes], task: tuple[Any, ...]) -> Decoded | Exception:
    assert child.stdin and child.stdout
    try:
        pickle.dump(task, child.stdin, pickle.HIGHEST_PROTOCOL)
        child.stdin.flush()
        return pickle.load(child.stdout)
    except OSError, EOFError, ValueError, pickle.UnpicklingError:
        child.kill()
        return ChildProcessError(f"the decoder ended with status {child.wait()}")
