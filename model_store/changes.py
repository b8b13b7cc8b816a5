"""Tell a server which names have changed, without paying to list a bucket at every poll."""

from collections import defaultdict
from contextlib import suppress
from uuid import uuid4

from forecasting.errors import StoreError
from model_store.catalog import NAME
from model_store.objects import Objects, stamp

# An object at the top of a bucket's store, which gets new content after every change.
MARK = "_changed"
# Older releases and people who copy folders leave the mark as it was, so it is not believed for ever.
POLLS_PER_LISTING = 60


def announce_change(objects: Objects) -> None:
    if objects.is_remote:
        # The change itself has been made. Without a new mark, servers only find it later.
        with suppress(StoreError):
            objects.overwrite(MARK, uuid4().hex.encode())


class Watcher:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._mark: bytes | None = None
        self._polls_left = 0
        self._stamps: dict[str, str] = {}

    def poll(self) -> dict[str, str]:
        """Each name, with a stamp. While that stays the same, there is no need to read the name again."""
        if not self._objects.is_remote:
            # Reading a folder is free, so every name is always worth reading.
            return {name: uuid4().hex for name in sorted(self._objects.folders()) if NAME.fullmatch(name)}
        self._polls_left -= 1
        # The mark is read first, so that a change made during the listing shows at the next poll.
        if self._mark_has_changed() or self._polls_left <= 0:
            # If the listing fails, the next poll must try it again.
            self._polls_left = 0
            self._stamps = self._list()
            self._polls_left = POLLS_PER_LISTING
        return self._stamps

    def _mark_has_changed(self) -> bool:
        try:
            before, self._mark = self._mark, self._objects.read(MARK)
        except StoreError:
            return True
        return before != self._mark

    def _list(self) -> dict[str, str]:
        files = defaultdict(list)
        for item in self._objects.under(""):
            name, _, file = item["path"].partition("/")
            if file and NAME.fullmatch(name):
                files[name].append((file, stamp(item)))
        return {name: str(hash(frozenset(files[name]))) for name in sorted(files)}
