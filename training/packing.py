"""From fitted weights to a version: export, calibrate, backtest, and write the manifest."""

import hashlib
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import version as release
from typing import NamedTuple

from forecasting.cores import usable_cores
from forecasting.models.trained import trained_model
from forecasting.networks.weights import weights_of
from forecasting.runtimes import Device, open_runtime
from forecasting.runtimes.torch_runtime import TorchRuntime
from forecasting.scores import Scorer
from model_store.manifest import Backtested, Data, FitRecord, Manifest
from model_store.version import BACKTESTED, Version
from training.evaluate.backtest import Backtest
from training.evaluate.history import sample_history
from training.fit.calibration import calibrate
from training.fit.export import export_checked
from training.fit.fitting import Fitted, Fitting
from training.options import TrainOptions
from training.plan.planning import Plan
from training.plan.trained_until import seen_until, time_span

LIBRARIES = ("forecastd", "torch", "torchdiffeq", "torchcde", "onnx", "onnxruntime", "numpy", "holidays")


class Packed(NamedTuple):
    version: Version
    test_scores: dict[str, Scorer]
    """How the last model that had not seen the test rows did on them, as `model`, and how the baselines did."""


def pack(
    plan: Plan, fitted: Fitted, record: FitRecord, options: TrainOptions, device: Device, report: Callable[[str], None]
) -> Packed:
    spec, readings, split = fitted.spec, plan.readings, plan.split
    report("Exporting to ONNX and checking it against torch")
    onnx = export_checked(fitted.network.cpu(), fitted.windows, split.validation)
    weights = {"network": weights_of(fitted.network), "ridge": {"map": fitted.ridge.map}}
    runtime = open_runtime(spec, onnx, weights["network"], device, usable_cores())
    report("Calibrating intervals")
    model = trained_model(spec, runtime, weights["network"])
    weights["intervals"] = calibrate(model, fitted.windows, split, options.seed)
    weights["history"] = sample_history(readings.values[: split.validation.stop], spec.scaling.mean)
    report("Backtesting")
    backtest = Backtest([spec], readings, split.test)
    scorers = {"model": backtest.score(model)}
    scorers |= backtest.score_baselines(spec, fitted.ridge.map)
    start, end = time_span(readings)
    manifest = Manifest(
        spec=spec,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        demo=options.demo,
        data=Data(
            digest=hashlib.sha256(readings.values.tobytes()).hexdigest(),
            rows=len(readings.values),
            start=start,
            end=end,
            split=(len(split.train), len(split.validation), len(split.test)),
            shares=options.split,
            notes=readings.notes,
        ),
        trained_until=seen_until(readings, split.validation.stop),
        fit=record,
        blend=fitted.choices.blend,
        backtest={name: scorer.scores() for name, scorer in scorers.items()},
    )
    return Packed(Version(manifest, onnx, weights), scorers)


def pack_refit(first: Version, plan: Plan, checked: Fitted, whole: Fitted, seed: int, device: Device) -> Packed:
    """The refitted model, which keeps `first` inside it for backtests and comparisons."""
    spec, readings, test = whole.spec, plan.readings, plan.split.test
    model = trained_model(spec, TorchRuntime(checked.network, spec, device), weights_of(checked.network))
    backtest = Backtest([spec], readings, test)
    test_scores = {"model": backtest.score(model, ())} | backtest.score_baselines(spec, checked.ridge.map)
    weights = {BACKTESTED + name: group for name, group in first.weights.items() if name != "history"}
    weights["intervals"] = calibrate(model, checked.windows, checked.split, seed, first.weights["intervals"])
    onnx = export_checked(whole.network.cpu(), whole.windows, test)
    weights |= {"network": weights_of(whole.network), "ridge": {"map": whole.ridge.map}}
    weights["history"] = sample_history(readings.values, spec.scaling.mean)
    before = first.manifest
    changes = {
        "spec": spec,
        "trained_until": seen_until(readings, len(readings.values)),
        "blend": whole.choices.blend,
        "backtested": Backtested(spec=before.spec, trained_until=before.trained_until, blend=before.blend),
    }
    return Packed(Version(before.model_copy(update=changes), onnx, weights, first.onnx), test_scores)


def fit_record(
    fitting: Fitting, first: Fitted, options: TrainOptions, parent: Version | None, device: str
) -> FitRecord:
    return FitRecord(
        seed=options.seed,
        steps=fitting.steps,
        seconds=round(fitting.seconds, 1),
        stopped_by=first.outcome.stopped_by,
        device=device,
        parameters=sum(parameter.numel() for parameter in first.network.parameters()),
        parent=f"{parent.manifest.name}:{parent.manifest.version}" if parent else None,
        screening=options.screens,
        libraries={library: release(library) for library in LIBRARIES},
    )
