"""The content of one version, and the way from it to a Forecaster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import safetensors.numpy

from forecasting.arrays import Tensors
from forecasting.cores import usable_cores
from forecasting.forecaster import Forecaster
from forecasting.models.interface import Model
from forecasting.models.scaled import ScaledModel
from forecasting.models.trained import trained_model
from forecasting.pretrained.blend import Blend
from forecasting.pretrained.chronos import Chronos2, open_chronos
from forecasting.pretrained.model import PretrainedModel
from forecasting.pretrained.settings import Chronos2Settings
from forecasting.runtimes import Device, open_runtime
from model_store.manifest import Manifest

WEIGHTS, ONNX, BACKTESTED_ONNX = "weights.safetensors", "model.onnx", "backtested.onnx"
# Begins the names of the groups of weights that belong with that last file.
BACKTESTED = "backtested_"


@dataclass(frozen=True)
class Version:
    manifest: Manifest
    onnx: bytes
    weights: dict[str, Tensors]
    """In groups: `network`, `intervals`, `ridge` for the baseline of backtests, and `history` for promotion."""
    backtested_onnx: bytes | None = None
    open_partner: Callable[[], Version] | None = None
    """Of a blend: gives the pretrained version, which is too large to read before it is needed."""

    @classmethod
    def from_files(cls, manifest: Manifest, files: dict[str, bytes]) -> Self:
        weights: dict[str, Tensors] = {}
        for key, tensor in safetensors.numpy.load(files[WEIGHTS]).items():
            group, _, name = key.partition(".")
            weights.setdefault(group, {})[name] = tensor
        return cls(manifest, files[ONNX], weights, files.get(BACKTESTED_ONNX))

    def files(self) -> dict[str, bytes]:
        flat = {
            # safetensors writes an array's memory as it lies, whatever its strides.
            f"{group}.{name}": tensor.copy(order="C")
            for group, tensors in self.weights.items()
            for name, tensor in tensors.items()
        }
        files = {WEIGHTS: safetensors.numpy.save(flat), ONNX: self.onnx}
        return files if self.backtested_onnx is None else files | {BACKTESTED_ONNX: self.backtested_onnx}

    def as_backtested(self) -> Version:
        """The model that has not learned from the test rows. Without a refit, that is this one."""
        if self.manifest.backtested is None or self.backtested_onnx is None:
            return self
        manifest = self.manifest.model_copy(update=dict(self.manifest.backtested) | {"backtested": None})
        own = {name.removeprefix(BACKTESTED): group for name, group in self.weights.items() if BACKTESTED in name}
        return Version(manifest, self.backtested_onnx, own, open_partner=self.open_partner)

    def unblended(self) -> Version:
        """The trained model alone."""
        changes: dict[str, object] = {"spec": self.manifest.spec.unblended}
        if before := self.manifest.backtested:
            changes["backtested"] = before.model_copy(update={"spec": before.spec.unblended})
        return replace(self, manifest=self.manifest.model_copy(update=changes), open_partner=None)

    def model(self, device: Device = "cpu", threads: int | None = None) -> Model:
        if (spec := self.manifest.spec).is_pretrained:
            return PretrainedModel(spec, self.chronos(threads))
        trained = self.unblended().trained_model(device, threads)
        if spec.blended_with is None:
            return trained
        assert self.open_partner
        pretrained = PretrainedModel(spec, self.open_partner().chronos(threads), self.manifest.fit.screening)
        return Blend(spec, trained, pretrained)

    def chronos(self, threads: int | None = None) -> Chronos2:
        return open_chronos(self.manifest.spec.settings_as(Chronos2Settings), self.onnx, threads)

    def trained_model(self, device: Device = "cpu", threads: int | None = None) -> ScaledModel:
        spec, network = self.manifest.spec, self.weights["network"]
        # Of a format-1 network, only the ONNX file can still be run.
        device = "cpu" if self.manifest.format == 1 else device
        runtime = open_runtime(spec, self.onnx, network, device, threads or usable_cores())
        return trained_model(spec, runtime, network, self.weights["intervals"])

    def forecaster(self, device: Device = "cpu", threads: int | None = None) -> Forecaster:
        return Forecaster(self.model(device, threads))
