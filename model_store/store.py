"""Publish, open and alias versions, using only writes that create an object that does not exist yet.

NAME/VERSION/...           a version; it exists once its manifest does, which is written last
NAME/_claims/VERSION       reserves a number for good
NAME/_aliases/REVISION     the alias log; creating the next entry is a compare-and-swap

The one exception is the mark of changes.py, which only tells servers when to look.
"""

import json
import os
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from forecasting.errors import DamagedVersionError, NotFoundError, StoreError
from forecasting.spec import Partner
from model_store.catalog import DEFAULT, NAME, NUMBER, Aliases, Catalog, IsIntact, check_name
from model_store.changes import Watcher, announce_change
from model_store.manifest import Manifest, parse_manifest, sha256
from model_store.objects import Objects, stamp
from model_store.version import BACKTESTED_ONNX, ONNX, WEIGHTS, Version

MANIFEST, CLAIMS, ALIASES = "manifest.json", "_claims", "_aliases"
# Files without a manifest belong to a trainer that died, once they are this old.
ABANDONED_AFTER = timedelta(days=1)
HOW_TO_FILL = "train one with `forecastd train DATA --model dsanet`, or try `forecastd demo`"


def no_such_model(name: str, names: list[str]) -> NotFoundError:
    choices = f"there is {', '.join(names[:20])}" if names else f"the store is empty: {HOW_TO_FILL}"
    return NotFoundError(f"no model is named {name[:70]!r}; {choices}")


def _is(partner: Partner, manifest: Manifest) -> bool:
    return manifest.files.get(ONNX) == partner.onnx


class Store:
    def __init__(self, location: str) -> None:
        self._objects = Objects(location)

    def exists(self) -> bool:
        return self._objects.exists()

    def watcher(self) -> Watcher:
        return Watcher(self._objects)

    def folders(self) -> list[str]:
        """Names that may have versions."""
        return sorted(name for name in self._objects.folders() if NAME.fullmatch(name))

    def catalogs(self) -> list[Catalog]:
        return [catalog for name in self.folders() if (catalog := self.catalog(name)).versions]

    def catalog(self, name: str) -> Catalog:
        """What `name` holds now, which may be nothing."""
        # Aliases are read first: whatever they point to was whole before they were written.
        revision = max(self._numbers(f"{check_name(name)}/{ALIASES}"), default=0)
        state = self._aliases(name, revision)
        stamps: dict[int, dict[str, str]] = defaultdict(dict)
        for item in self._objects.under(name):
            folder, _, file = item["path"].removeprefix(f"{name}/").partition("/")
            if NUMBER.fullmatch(folder):
                stamps[int(folder)][file] = stamp(item)
        versions = {
            number: str(sorted(files.items()))
            for number, files in sorted(stamps.items())
            if MANIFEST in files and number not in state.pruned
        }
        return Catalog(name, versions, state, revision)

    def existing(self, name: str) -> Catalog:
        if not (catalog := self.catalog(name)).versions:
            raise no_such_model(name, [catalog.name for catalog in self.catalogs()])
        return catalog

    def manifest(self, name: str, number: int) -> Manifest:
        return parse_manifest(self._read(name, number, MANIFEST), name, number)

    def manifests(self, name: str) -> dict[int, Manifest]:
        """Those that can be read, by number."""
        found = {}
        for number in self.catalog(name).versions:
            with suppress(DamagedVersionError):
                found[number] = self.manifest(name, number)
        return found

    def newest_intact(self, name: str, fits: Callable[[Manifest], bool]) -> Version | None:
        for number, manifest in reversed(self.manifests(name).items()):
            if fits(manifest):
                with suppress(DamagedVersionError):
                    return self.open_number(name, number)
        return None

    def open(self, name: str, wanted: str | int | None = None) -> Version:
        """A version by number or alias, checked against its digests."""
        return self.open_number(name, self.existing(name).resolve(wanted))

    def open_number(self, name: str, number: int) -> Version:
        manifest = self.manifest(name, number)
        wanted = (WEIGHTS, ONNX, BACKTESTED_ONNX) if manifest.backtested else (WEIGHTS, ONNX)
        files = {file: self._read(name, number, file) for file in wanted}
        for file, content in files.items():
            if sha256(content) != manifest.files.get(file):
                raise DamagedVersionError(f"version {number} of {name!r} is damaged: {file} does not match its digest")
        version = Version.from_files(manifest, files)
        if (partner := manifest.spec.blended_with) is None:
            return version
        lacking = (
            f"version {number} of {name!r} is blended with a version of {partner.name!r} that is missing or damaged; "
            "copy that one in from a store that has it"
        )
        if not any(_is(partner, each) for each in self.manifests(partner.name).values()):
            raise DamagedVersionError(lacking)

        def open_partner() -> Version:
            if found := self._find(partner):
                return found
            raise DamagedVersionError(lacking)

        return replace(version, open_partner=open_partner)

    def check_writable(self, name: str) -> None:
        """Fail before a long training run rather than after it."""
        self._objects.create(probe := f"{check_name(name)}/{CLAIMS}/probe", b"")
        self._objects.delete(probe)

    def publish(self, name: str, version: Version) -> Manifest:
        """Add a version that exists nowhere else. If that fails, the error says where it was kept instead."""
        try:
            return self.add(name, version)
        except StoreError as error:
            raise StoreError(f"{error}. {self._keep_unpublished(name, version)}") from error

    def add(self, name: str, version: Version) -> Manifest:
        """Store a version under the next free number. A blend brings its pretrained version, if that is lacking."""
        # First so that no server finds the blend without it, and again in case it was pruned meanwhile.
        self._keep_partner(version)
        manifest = self._add(name, version)
        self._keep_partner(version)
        return manifest

    def _add(self, name: str, version: Version) -> Manifest:
        # A folder that someone is copying in has no claim, and perhaps no manifest yet.
        folders = (item["path"].split("/")[1] for item in self._objects.under(check_name(name)))
        taken = [*self._numbers(f"{name}/{CLAIMS}"), *map(int, filter(NUMBER.fullmatch, folders))]
        claims = count(max(taken, default=0) + 1)
        number = next(n for n in claims if self._objects.create(f"{name}/{CLAIMS}/{n}", b""))
        files = version.files()
        manifest = version.manifest.sealed(name, number, files)
        files[MANIFEST] = json.dumps(manifest.document(), indent=1).encode()
        try:
            for file, content in files.items():
                if not self._write(f"{name}/{number}/{file}", content):
                    raise StoreError(f"{name}/{number}/{file} was put in the store by something else")
        except BaseException:
            with suppress(StoreError):
                self._remove(name, number)
            raise
        announce_change(self._objects)
        return manifest

    def promote(self, name: str, wanted: str | int, alias: str = DEFAULT) -> Aliases:
        number = self.open(name, wanted).manifest.version
        return self._change(name, lambda catalog: catalog.promoted(number, alias))

    def rollback(self, name: str) -> Aliases:
        is_intact = self._checker(name)
        return self._change(name, lambda catalog: catalog.rolled_back(is_intact))

    def prune(self, name: str, keep: int) -> list[int]:
        """Remove all but the newest `keep` intact versions and the protected ones, and what dead trainers left."""
        before, is_intact = self.existing(name).versions, self._checker(name)
        pruned = self._change(name, lambda catalog: catalog.pruned(keep, is_intact, self.needed(name))).pruned
        whole = self.catalog(name).versions
        for item in self._objects.under(name):
            folder = item["path"].split("/")[1]
            if NUMBER.fullmatch(folder) and int(folder) not in whole:
                abandoned = datetime.now(UTC) - item["last_modified"] > ABANDONED_AFTER
                if abandoned or int(folder) in pruned:
                    self._objects.delete(item["path"])
        return [number for number in before if number in pruned]

    def needed(self, name: str) -> dict[int, list[str]]:
        """The versions of `name` that blends need, each with those blends as NAME:VERSION."""
        pretrained = [manifest for manifest in self.manifests(name).values() if manifest.spec.is_pretrained]
        needed = defaultdict(list)
        for other in self.folders() if pretrained else ():
            for blend in self.manifests(other).values():
                if (partner := blend.spec.blended_with) and partner.name == name:
                    for manifest in pretrained:
                        if _is(partner, manifest):
                            needed[manifest.version].append(f"{other}:{blend.version}")
        return dict(needed)

    def replace_aliases(self, seen: Catalog, state: Aliases) -> bool:
        """Write `state`, unless the aliases have changed since `seen`."""
        if written := self._write(f"{seen.name}/{ALIASES}/{seen.revision + 1}", state.model_dump_json().encode()):
            announce_change(self._objects)
        return written

    def _find(self, partner: Partner) -> Version | None:
        return self.newest_intact(partner.name, lambda manifest: _is(partner, manifest))

    def _keep_partner(self, version: Version) -> None:
        if (partner := version.manifest.spec.blended_with) is None:
            return
        assert version.open_partner
        while True:
            catalog = self.catalog(partner.name)
            if not any(_is(partner, each) for each in self.manifests(partner.name).values()):
                self._add(partner.name, version.open_partner())
            # A new entry in its alias log makes a `prune` that has already looked for blends look again.
            if self.replace_aliases(catalog, catalog.state):
                return

    def _checker(self, name: str) -> IsIntact:
        @cache
        def is_intact(number: int) -> bool:
            try:
                self.open_number(name, number)
            except DamagedVersionError:
                return False
            return True

        return is_intact

    def _keep_unpublished(self, name: str, version: Version) -> str:
        """Put a version in a local store, and say how to publish it from there."""

        def keep_in(folder: str) -> str:
            number = Store(folder).add(name, version).version
            command = ["forecastd", "copy", name, str(number), "--store", folder, "--to", self._objects.location]
            return f"The model is kept in {folder}. Once the store works again, run: {shlex.join(command)}"

        with suppress(StoreError, OSError):
            return keep_in(str(Path(os.environ.get("FORECASTD_UNPUBLISHED") or "unpublished").expanduser().absolute()))
        # The usual folder may be read-only, or on the disk that has just filled.
        with suppress(StoreError, OSError):
            return keep_in(tempfile.mkdtemp(prefix="forecastd-unpublished-"))
        return "The model could not be kept anywhere else; set FORECASTD_UNPUBLISHED to a folder with room for it"

    def _change(self, name: str, change: Callable[[Catalog], Aliases]) -> Aliases:
        while True:
            catalog = self.existing(name)
            state = change(catalog)
            if state == catalog.state or self.replace_aliases(catalog, state):
                return state

    def _write(self, path: str, content: bytes) -> bool:
        # A write whose reply was lost is retried, and then meets itself.
        return self._objects.create(path, content) or self._objects.read(path) == content

    def _aliases(self, name: str, revision: int) -> Aliases:
        path = f"{name}/{ALIASES}/{revision}"
        try:
            return Aliases.model_validate_json(self._objects.read(path) or b"") if revision else Aliases()
        except ValidationError:
            raise DamagedVersionError(f"{path} is damaged; delete it to return to the aliases before it") from None

    def _numbers(self, prefix: str) -> list[int]:
        names = (item["path"].rpartition("/")[2] for item in self._objects.under(prefix))
        return [int(name) for name in names if NUMBER.fullmatch(name)]

    def _read(self, name: str, number: int, file: str) -> bytes:
        if (content := self._objects.read(f"{name}/{number}/{file}")) is None:
            raise DamagedVersionError(f"version {number} of {name!r} is damaged: {file} is missing")
        return content

    def _remove(self, name: str, number: int) -> None:
        for file in (MANIFEST, ONNX, BACKTESTED_ONNX, WEIGHTS):
            self._objects.delete(f"{name}/{number}/{file}")
