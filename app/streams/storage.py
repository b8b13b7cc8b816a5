"""What the two places for streams have in common: Redis, and the process."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from app.streams.stream import Stream

DAYS, HOUR = 7, 3600
KEPT_SECONDS = DAYS * 24 * HOUR


class Lifetime(NamedTuple):
    """In seconds of silence."""

    overdue: float
    """From then on, the stream gives way to others if room is short."""
    expired: float


def lifetime(stream: Stream) -> Lifetime:
    assert stream.history is not None
    # A monthly feed must outlive the week.
    two_steps = 2 * stream.history.grid.step / 1e6
    return Lifetime(two_steps + HOUR, two_steps + KEPT_SECONDS)


class Storage(Protocol):
    """When there is no room, overdue streams go first, and then the one that is being written.

    To drop the stalest instead would drop each of several streams that take turns just before its turn.
    """

    async def update[Result](self, key: str, change: Callable[[Stream], Result]) -> tuple[Result, bool]:
        """Change a stream, or an empty one, as one step. Also says whether there was room to keep it.

        `change` is called again if another server got there first. Raises StoreError if Redis does not answer.
        """

    async def usage(self) -> tuple[int, int]:
        """How many streams there are, and their bytes."""

    async def put_totals(self, digest: str, hour: int, content: bytes) -> None:
        """Replace what this worker has counted for a version in that hour."""

    async def totals(self, digests: list[str], hours: range) -> dict[str, list[bytes]]:
        """What all workers have counted, for each version that has any."""
