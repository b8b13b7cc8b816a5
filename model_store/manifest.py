"""`manifest.json`: a version's spec, where it came from, how it scored, and the digests of its files."""

import hashlib
import json
from typing import Any, Self

from pydantic import Field, ValidationError

from forecasting.errors import DamagedVersionError
from forecasting.scores import Scores
from forecasting.spec import Frozen, Spec

FORMAT = 2


class Data(Frozen):
    """The readings that were given to training."""

    digest: str
    rows: int
    start: str | None
    end: str | None
    split: tuple[int, int, int] = Field(description="rows for training, validation and test")
    shares: tuple[float, ...] | None = Field(None, description="the split as it was asked for, if it was")
    notes: tuple[str, ...]


class TrainedUntil(Frozen):
    """The last row that this version or an ancestor was trained or validated on."""

    time: str | None
    row: int = Field(description="how many rows of the training file end there")
    fingerprint: str = Field(description="finds that row again in a file without times")


class FitRecord(Frozen):
    seed: int
    steps: int
    seconds: float
    stopped_by: str
    device: str
    parameters: int
    parent: str | None = Field(description="NAME:VERSION that training started from")
    screening: bool = True
    """False if it was switched off. A version from before there was any has True, and no habits."""
    libraries: dict[str, str]


class Source(Frozen):
    """Where a pretrained model came from."""

    name: str = Field(description="its repository on the model hub, or the name of its folder")
    revision: str = Field(description="the commit, or for a folder the digest of the weights")
    licence: str | None = Field(description="as its model card states it")


class Backtested(Frozen):
    """The model that the backtest scored, before it was fitted on the newest rows too."""

    spec: Spec
    trained_until: TrainedUntil
    blend: dict[str, list[float]] | None


class Summary(Frozen):
    """A version in a listing. One that is damaged has only its number and the error."""

    version: int
    error: str | None = None
    architecture: str | None = None
    window: int | None = None
    horizon: int | None = None
    series_count: int | None = None
    freq: str | None = None
    created: str | None = None
    data_end: str | None = None
    demo: bool | None = None
    digest: str | None = None
    scores: dict[str, dict[str, float | None]] = Field({}, description="the backtest, averaged over steps")


class Manifest(Frozen):
    """In the file, the spec's fields lie beside the others."""

    spec: Spec
    format: int = FORMAT
    name: str = ""
    version: int = 0
    created: str
    demo: bool = Field(description="trained on simulated readings")
    data: Data
    trained_until: TrainedUntil
    fit: FitRecord
    source: Source | None = None
    """Of a pretrained version. It has learned from no rows, and has no backtest."""
    blend: dict[str, list[float]] | None = None
    """For each step, the share of the forecast that comes from the network and from each baseline."""
    backtested: Backtested | None = None
    backtest: dict[str, Scores]
    origins: int | None = Field(None, description="for a blend, how many origins the backtest could afford")
    costs: dict[str, float] = Field({}, description="for a blend and its parts, the seconds that a forecast took")
    files: dict[str, str] = Field({}, description="SHA-256 of each file")
    digest: str = Field("", description="SHA-256 of the rest of this manifest, and so of the whole version")

    def sealed(self, name: str, version: int, files: dict[str, bytes]) -> Self:
        digests = {file: sha256(content) for file, content in files.items()}
        placed = self.model_copy(update={"name": name, "version": version, "files": digests})
        return placed.model_copy(update={"digest": _digest(placed.document())})

    def summary(self) -> Summary:
        return Summary(
            **self.model_dump(include={"version", "created", "demo", "digest"}),
            **self.spec.model_dump(include={"architecture", "window", "horizon"}),
            freq=self.spec.freq,
            series_count=None if self.spec.is_pretrained else len(self.spec.series),
            data_end=self.data.end,
            scores={
                name: {metric: scores.overall(metric) for metric in ("rse", "mae", "coverage")}
                for name, scores in self.backtest.items()
            },
        )

    def document(self) -> dict[str, Any]:
        document = self.spec.model_dump(mode="json") | self.model_dump(mode="json", exclude={"spec"})
        document["freq"] = self.spec.freq
        document["backtest"] = {name: scores.model_dump(exclude_none=True) for name, scores in self.backtest.items()}
        return document


def parse_manifest(content: bytes, name: str, version: int) -> Manifest:
    where = f"version {version} of {name!r}"
    try:
        document = json.loads(content)
        if document["format"] > FORMAT:
            raise DamagedVersionError(
                f"{where} has store format {document['format']}, which is newer than this release's {FORMAT}: "
                "upgrade forecastd"
            )
        if document["digest"] != _digest(document):
            raise DamagedVersionError(f"{where} is damaged: manifest.json does not match its digest")
        # A folder that was copied or renamed goes by where it is now.
        return Manifest.model_validate(document | {"spec": document, "name": name, "version": version})
    except ValueError, KeyError, TypeError, ValidationError:
        raise DamagedVersionError(f"{where} is damaged: manifest.json cannot be read") from None


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest(document: dict[str, Any]) -> str:
    return sha256(json.dumps(document | {"digest": ""}, sort_keys=True).encode())
