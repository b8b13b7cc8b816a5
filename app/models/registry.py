"""The server's view of the store, renewed in the background and swapped in whole."""

import asyncio
import threading
import time
from dataclasses import dataclass, field, replace

from cachetools import LRUCache

from app import metrics
from app.config import MIB
from app.logs import log
from app.models.served import ServedModel, load
from forecasting.errors import DamagedVersionError, StoreError
from forecasting.runtimes import Device
from model_store.catalog import DEFAULT, Aliases, Catalog
from model_store.manifest import Manifest, Summary
from model_store.store import Store, no_such_model

# A version that fails to load is tried again after a pause, which doubles from the first to the longest.
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 300.0
# Time per name and poll for checking versions that no alias points to, so that a long history delays nothing.
CHECK_SECONDS = 0.3
ON_DEMAND_BYTES, ON_DEMAND_VERSIONS = 256 * MIB, 8


class LoadError(DamagedVersionError):
    """A version's files are intact, but it does not run. That may pass, as when a GPU is short of memory."""


@dataclass(frozen=True)
class Retry:
    due: float = 0
    pause: float = 0

    def later(self) -> Retry:
        pause = min(2 * self.pause or FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        return Retry(time.monotonic() + pause, pause)


@dataclass(frozen=True)
class Listing:
    catalog: Catalog
    checked: dict[int, Summary] = field(default_factory=dict)
    serving: dict[str, ServedModel] = field(default_factory=dict)
    """By alias."""
    retries: dict[int, Retry] = field(default_factory=dict)
    error: str | None = None


class Registry:
    def __init__(self, store: Store, device: Device, threads: int) -> None:
        self.listings: dict[str, Listing] = {}
        self.error: str | None = None
        self._store, self._device, self._threads = store, device, threads
        self._watcher = store.watcher()
        self._catalogs: dict[str, tuple[str, Catalog]] = {}
        self._on_demand: LRUCache[tuple[str, int, str], ServedModel] = LRUCache(
            ON_DEMAND_BYTES, lambda model: min(max(model.size, ON_DEMAND_BYTES // ON_DEMAND_VERSIONS), ON_DEMAND_BYTES)
        )
        self._loading = asyncio.Lock()
        self._stopped = threading.Event()

    def listing(self, name: str) -> Listing:
        if name not in self.listings:
            raise StoreError(self.error) if self.error else no_such_model(name, list(self.listings))
        return self.listings[name]

    async def find(self, name: str, wanted: str | None) -> ServedModel:
        listing = self.listing(name)
        if model := listing.serving.get(DEFAULT if wanted is None else wanted):
            return model
        if listing.error and not listing.catalog.versions:
            raise DamagedVersionError(listing.error)
        number = listing.catalog.resolve(wanted)
        summary = listing.checked.get(number, Summary(version=number))
        for model in listing.serving.values():
            if model.manifest.version == number and summary.digest in (model.manifest.digest, None):
                return model
        if summary.error:
            raise DamagedVersionError(summary.error)
        key = (name, number, listing.catalog.versions[number])
        if model := self._on_demand.get(key):
            return model
        async with self._loading:
            if not (model := self._on_demand.get(key)):
                model = self._on_demand[key] = await asyncio.to_thread(self._load, name, number)
            return model

    async def manifest(self, name: str, number: int) -> Manifest:
        return await asyncio.to_thread(self._store.manifest, name, number)

    def start(self, poll_seconds: float) -> None:
        self.refresh()
        threading.Thread(target=self._poll, args=[poll_seconds], name="registry", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def refresh(self) -> None:
        try:
            if self.listings and not self._store.exists():
                raise StoreError("the store's folder has gone")
            stamps = self._watcher.poll()
            self._catalogs = {name: seen for name, seen in self._catalogs.items() if stamps.get(name) == seen[0]}
            self.listings = {name: listing for name in stamps if (listing := self._renew(name, stamps[name]))}
            self.error = None
        except StoreError as error:
            if self.error is None:
                log("error", "store_unreachable", detail=str(error))
            self.error = str(error)
        pinned = {model for listing in self.listings.values() for model in listing.serving.values()}
        metrics.LOADED.set(len(pinned) + len(self._on_demand))

    def _poll(self, seconds: float) -> None:
        while not self._stopped.wait(seconds):
            try:
                self.refresh()
            except Exception as error:
                log("error", "reload_failed", fault=error)

    def _renew(self, name: str, stamp: str) -> Listing | None:
        """One name's trouble leaves it as it was and does not hold up the others."""
        old = self.listings.get(name) or Listing(Catalog(name, {}, Aliases(), 0))
        try:
            if name not in self._catalogs:
                self._catalogs[name] = stamp, self._store.catalog(name)
            _, catalog = self._catalogs[name]
            return self._renewed(old, catalog) if catalog.versions else None
        except StoreError as error:
            if old.error is None:
                log("error", "model_unreadable", model=name, detail=str(error))
            return replace(old, error=str(error))

    def _renewed(self, old: Listing, catalog: Catalog) -> Listing:
        name = catalog.name
        unchanged = {n for n in old.checked if old.catalog.versions.get(n) == catalog.versions.get(n)}
        retries = {n: retry for n, retry in old.retries.items() if n in unchanged}
        due = {n for n, retry in retries.items() if retry.due <= time.monotonic()}
        checked = {n: old.checked[n] for n in unchanged - due}
        in_memory = {(model.manifest.version, model.manifest.digest): model for model in old.serving.values()}

        def check(number: int, needed: bool) -> ServedModel | None:
            try:
                if number not in checked:
                    checked[number] = self._store.open_number(name, number).manifest.summary()
                key = (number, checked[number].digest or "")
                if needed and not checked[number].error and key not in in_memory:
                    in_memory[key] = self._load(name, number)
                return in_memory.get(key)
            except LoadError as error:
                retries[number] = retries.get(number, Retry()).later()
                event, detail = "version_not_loaded", f"{error}; it will be tried again"
            except DamagedVersionError as error:
                event, detail = "version_damaged", str(error)
            log("error", event, model=name, version=number, detail=detail)
            checked[number] = Summary(version=number, error=detail)
            return None

        serving = {}
        for alias, number in catalog.state.aliases.items():
            model = check(number, True) or old.serving.get(alias)
            for earlier in reversed(catalog.way_back() if alias == DEFAULT else []):
                model = model or check(earlier, True)
            if model:
                serving[alias] = model
                if model is not old.serving.get(alias):
                    log("info", "serving", model=name, alias=alias, version=model.manifest.version)
        deadline = time.monotonic() + CHECK_SECONDS
        for number in sorted(catalog.versions.keys() - checked.keys(), reverse=True):
            if time.monotonic() < deadline:
                check(number, False)
        waiting = {n: retry for n, retry in retries.items() if n in checked and checked[n].error}
        return Listing(catalog, checked, serving, waiting)

    def _load(self, name: str, number: int) -> ServedModel:
        version = self._store.open_number(name, number)
        try:
            return load(version, self._device, self._threads)
        except DamagedVersionError as error:
            raise LoadError(str(error)) from error
