"""A training run from end to end: plan, fit, export, calibrate, backtest, publish, promote."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version as release
from typing import NamedTuple

import torch

from forecasting.cores import usable_cores
from forecasting.errors import DamagedVersionError
from forecasting.models.scaled import ScaledModel
from forecasting.networks.weights import weights_of
from forecasting.readings import Readings
from forecasting.runtimes import Device, choose_device, open_runtime
from forecasting.spec import Spec
from model_store.manifest import Data, FitRecord, Manifest
from model_store.store import Store
from model_store.version import Version
from training.evaluate.backtest import Backtest
from training.evaluate.promotion import Decision, consider
from training.fit.calibration import calibrate
from training.fit.export import export_checked
from training.fit.fitting import Fitted, fit
from training.fit.ranks import joined
from training.options import TrainOptions
from training.plan.planning import Plan, plan_from, plan_new
from training.plan.trained_until import seen_until, time_span
from training.windows import Windows

LIBRARIES = ("forecastd", "torch", "torchdiffeq", "torchcde", "onnx", "onnxruntime", "numpy", "holidays")
Report = Callable[[str], None]


class Published(NamedTuple):
    version: Version
    decision: Decision


def train(
    store: Store, readings: Readings, options: TrainOptions, report: Report, parent: Version | None = None
) -> Published:
    """Under torchrun, the first rank reports and publishes, and every rank returns what it published."""
    device = choose_device(options.device)
    torch.set_num_threads(usable_cores())
    current = _current_default(store, options.name)
    plan = plan_from(readings, options, parent.manifest, current) if parent else plan_new(readings, options, current)
    windows = Windows(plan.spec, plan.readings)
    with joined(device) as ranks:
        if ranks.rank > 0:
            fit(windows, plan.split, options, parent, ranks, lambda _: None)
            ranks.meet()
            number, promoted = ranks.from_first(0, 0)
            return Published(store.open_number(options.name, number), Decision(bool(promoted), "the first rank chose"))
        store.check_writable(options.name)
        _announce(plan, report)
        fitted = fit(windows, plan.split, options, parent, ranks, report)
        version = _finish(plan, windows, fitted, options, parent, device, report)
        ranks.meet()
        version = replace(version, manifest=store.publish(options.name, version))
        decision = consider(store, version, plan.readings, options.promote)
        ranks.from_first(version.manifest.version, decision.promoted)
    return Published(version, decision)


def _current_default(store: Store, name: str) -> Spec | None:
    if (number := store.catalog(name).default) is not None:
        with suppress(DamagedVersionError):
            manifest = store.manifest(name, number)
            return None if manifest.demo else manifest.spec
    return None


def _announce(plan: Plan, report: Report) -> None:
    spec, readings, split = plan
    for note in readings.notes:
        report(f"Note: {note}")
    report(
        f"Training {spec.architecture} on {len(spec.series)} series: window {spec.window}, horizon {spec.horizon}; "
        f"{len(split.train)} rows to train, {len(split.validation)} to validate, {len(split.test)} to test"
    )


def _finish(
    plan: Plan,
    windows: Windows,
    fitted: Fitted,
    options: TrainOptions,
    parent: Version | None,
    device: Device,
    report: Report,
) -> Version:
    spec, readings, split = plan
    report("Exporting to ONNX and checking it against torch")
    onnx = export_checked(fitted.network.cpu(), windows, split.validation)
    weights = weights_of(fitted.network)
    runtime = open_runtime(spec, onnx, weights, device, usable_cores())
    report("Calibrating intervals")
    intervals = calibrate(ScaledModel(spec, runtime), windows, split, options.seed)
    report("Backtesting")
    backtest = Backtest([spec], readings, split.test)
    scorers = {"model": backtest.score(ScaledModel(spec, runtime, intervals))}
    scorers |= backtest.score_baselines(spec, fitted.ridge)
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
            notes=readings.notes,
        ),
        trained_until=seen_until(readings, split.validation.stop, parent.manifest if parent else None),
        fit=FitRecord(
            seed=options.seed,
            steps=fitted.steps,
            seconds=round(fitted.seconds, 1),
            stopped_by=fitted.stopped_by,
            device=device,
            parameters=sum(parameter.numel() for parameter in fitted.network.parameters()),
            parent=f"{parent.manifest.name}:{parent.manifest.version}" if parent else None,
            libraries={library: release(library) for library in LIBRARIES},
        ),
        blend=fitted.blend,
        backtest={name: scorer.scores() for name, scorer in scorers.items()},
    )
    return Version(manifest, onnx, {"network": weights, "intervals": intervals, "ridge": {"map": fitted.ridge}})
