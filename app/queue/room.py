"""A limit on what requests hold at once, shared out so that one model's callers cannot shut out another's."""

import asyncio
import time
from collections import defaultdict
from typing import Self

from starlette.exceptions import HTTPException

# A model that holds no more than this share of the limit is let in, even when others have filled the room.
SMALL_SHARE = 1 / 8
# A transfer has stalled if it has not moved this many bytes in this time.
PROGRESS_BYTES, PATIENCE_SECONDS = 64 << 10, 1.0


class Room:
    def __init__(self, limit: int) -> None:
        self.held = 0
        self.held_by_model: dict[str, int] = defaultdict(int)
        self.transfers: set[Place] = set()
        self._limit = limit

    def check(self, model: str, amount: int) -> None:
        """Refuse with 503 if that much more does not fit, even once stalled transfers are cut off."""
        if not (self._fits(model, amount) or self._make_room(model, amount)):
            raise HTTPException(503, "the queue is full; try again shortly")

    async def wait_until_half_empty(self, model: str) -> None:
        """Long enough for a transfer to prove stalled, and then refuse."""
        deadline = time.monotonic() + 3 * PATIENCE_SECONDS
        while not self._make_room(model, self._limit // 2) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        self.check(model, self._limit // 2)

    def _make_room(self, model: str, amount: int) -> bool:
        long_ago = time.monotonic() - PATIENCE_SECONDS
        stalled = [place for place in self.transfers if place.amount and place.moved_at < long_ago]
        stalled.sort(key=lambda place: place.amount)
        while stalled and not self._fits(model, amount):
            stalled.pop().cut_off()
        return self._fits(model, amount)

    def _fits(self, model: str, amount: int) -> bool:
        small = SMALL_SHARE * self._limit
        # The second lets in an answer that is larger than the whole room.
        if self.held + amount <= self._limit or self.held <= small:
            return True
        return self.held_by_model[model] + amount <= max(small, 1) and self.held + amount <= 2 * self._limit


class Place:
    """One request's part of a room, which it gives back at the end of a `with` block."""

    def __init__(self, room: Room, model: str) -> None:
        self.room, self.model = room, model
        self.amount = 0
        self.moved_at = 0.0
        self._moved = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end_transfer()
        self._add(-self.amount)

    def take(self, amount: int) -> None:
        self.room.check(self.model, amount)
        self._add(amount)

    def give_back(self, amount: int) -> None:
        self._add(-min(amount, self.amount))

    def begin_transfer(self, seconds: float) -> asyncio.Timeout:
        """It expires after `seconds`, or sooner if the transfer stalls while others need the room."""
        self._timeout, self.moved_at = asyncio.timeout(seconds), time.monotonic()
        self.room.transfers.add(self)
        return self._timeout

    def end_transfer(self) -> None:
        self.room.transfers.discard(self)

    def moved(self, size: int) -> None:
        self._moved += size
        if self._moved >= PROGRESS_BYTES:
            self._moved, self.moved_at = 0, time.monotonic()

    def cut_off(self) -> None:
        self.give_back(self.amount)
        if not self._timeout.expired():
            self._timeout.reschedule(0)

    def _add(self, amount: int) -> None:
        self.amount += amount
        self.room.held += amount
        self.room.held_by_model[self.model] += amount
