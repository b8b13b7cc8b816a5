"""From a checkpoint of Chronos-2 to a version."""

from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import version as release
from pathlib import Path
from typing import Any

import torch
from chronos import Chronos2Pipeline

from forecasting.architectures import CHRONOS_2
from forecasting.cores import usable_cores
from forecasting.errors import InputError
from forecasting.pretrained.chronos import Chronos2
from forecasting.pretrained.settings import Chronos2Settings
from forecasting.spec import Scaling, Spec
from model_store.manifest import Data, FitRecord, Manifest, Source, TrainedUntil
from model_store.version import Version
from training.pretrained.export import checked_difference, in_8_bits

LIBRARIES = ("forecastd", "chronos-forecasting", "torch", "onnx", "onnxruntime")


def version_of(folder: Path, source: Source, report: Callable[[str], None]) -> Version:
    pipeline = open_checkpoint(folder)
    config = pipeline.model.chronos_config
    settings = Chronos2Settings(
        patch=config.input_patch_size, levels=config.quantiles, time_scale=config.time_encoding_scale
    )
    report("Exporting to ONNX")
    onnx = in_8_bits(pipeline.model)
    difference = checked_difference(Chronos2(settings, onnx, usable_cores()), pipeline)
    report(f"The export agrees with chronos-forecasting within {difference:.2g} deviations")
    spec = Spec(
        architecture=CHRONOS_2,
        window=config.context_length,
        horizon=config.max_output_patches * settings.patch,
        series=(),
        targets=(),
        any_series=True,
        season=1,
        scaling=Scaling(mean=(), deviation=(), never_negative=()),
        settings=settings,
    )
    fit = FitRecord(
        seed=0,
        steps=0,
        seconds=0,
        stopped_by="pretrained",
        device="cpu",
        parameters=pipeline.model.num_parameters(),
        parent=None,
        libraries={library: release(library) for library in LIBRARIES},
    )
    manifest = Manifest(
        spec=spec,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        demo=False,
        data=Data(digest="", rows=0, start=None, end=None, split=(0, 0, 0), notes=()),
        trained_until=TrainedUntil(time=None, row=0, fingerprint=""),
        fit=fit,
        source=source,
        backtest={},
    )
    return Version(manifest, onnx, {})


def open_checkpoint(folder: Path, dtype: torch.dtype = torch.float32) -> Any:
    try:
        pipeline = Chronos2Pipeline.from_pretrained(folder, dtype=dtype)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"chronos-forecasting cannot open {folder} as Chronos-2: {cause}") from error
    config = pipeline.model.chronos_config
    if not (config.use_arcsinh and config.use_reg_token and config.input_patch_stride == config.input_patch_size):
        raise InputError(f"{folder} must scale and patch readings as amazon/chronos-2 does; its config.json differs")
    return pipeline
