"""A training run from end to end: plan, fit, refit, pack, publish, promote."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch

from forecasting.architectures import ARCHITECTURES
from forecasting.cores import usable_cores
from forecasting.errors import DamagedVersionError
from forecasting.matching import without_series
from forecasting.readings import Readings
from forecasting.runtimes import Device, choose_device
from forecasting.spec import Spec
from model_store.store import Store
from model_store.version import Version
from training.evaluate.comparison import clear_winner
from training.evaluate.promotion import Decision, consider
from training.fit.fitting import Fitting
from training.fit.ranks import Ranks, joined
from training.options import TrainOptions
from training.packing import Packed, fit_record, pack, pack_refit
from training.plan.continuing import inherited, plan_from, stored_weights
from training.plan.planning import Plan, plan_new
from training.pretrained.blending import Blending, find_partner

Report = Callable[[str], None]
# For the pretrained model's forecasts, unless `max_minutes` is given.
BLEND_MINUTES = 1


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
    partner = find_partner(store, options.with_, parent)
    if parent is None:
        plan = plan_new(readings, options, current)
    else:
        # A refit has learned every row, which would leave none to validate or test on.
        parent = parent.unblended()
        options, parent = inherited(options, parent.manifest), parent.as_backtested()
        plan = plan_from(readings, options, parent.manifest, current)
    blend_seconds = 60 * (options.max_minutes or BLEND_MINUTES)
    blending = Blending(partner, plan.spec, plan.readings, blend_seconds) if partner else None

    with joined(device) as ranks:
        if ranks.rank == 0:
            store.check_writable(options.name)
            _announce(plan, report)
        packed = _fit_and_pack(plan, options, parent, ranks, device, report if ranks.rank == 0 else lambda _: None)
        ranks.meet()
        if packed is None:
            number, promoted = ranks.from_first(0, 0)
            return Published(store.open_number(options.name, number), Decision(bool(promoted), "the first rank chose"))
        # A closed series may have kept its place in the plan, where its empty column would look like a fault.
        closed = set(plan.readings.series).difference(readings.series) if readings.named else set()
        judged_on = without_series(plan.readings, closed)
        decide = partial(consider, store, readings=judged_on, policy=options.promote, as_sent=readings)
        published = _publish(store, packed, plan, decide, options, report, blending, is_first=current is None)
        ranks.from_first(published.version.manifest.version, published.decision.promoted)
    return published


def _fit_and_pack(
    plan: Plan, options: TrainOptions, parent: Version | None, ranks: Ranks, device: Device, report: Report
) -> Packed | None:
    """Every rank fits, and the first alone packs."""
    fitting = Fitting(options, ranks, report)
    first = fitting.first(plan, stored_weights(parent, plan.spec) if parent else None)
    refits = fitting.refit(plan, first) if options.refits else None
    if ranks.rank > 0:
        return None
    packed = pack(plan, first, fit_record(fitting, first, options, parent, device), options, device, report)
    if refits is None:
        return packed
    report("Exporting and calibrating the model that has learned from all rows")
    return pack_refit(packed.version, plan, *refits, options.seed, device)


def _publish(
    store: Store,
    packed: Packed,
    plan: Plan,
    decide: Callable[[Version], Decision],
    options: TrainOptions,
    report: Report,
    blending: Blending | None,
    is_first: bool,
) -> Published:
    def stored(version: Version) -> Version:
        version = blending.blended(version, plan.split, report) if blending else version
        return replace(version, manifest=store.publish(options.name, version))

    version = stored(packed.version)
    # A later version has the default to beat. A first one has only the baselines.
    guarded = is_first and options.promote == "if-better" and not ARCHITECTURES[options.model].is_rule
    if not guarded or not (winner := clear_winner(packed.test_scores, plan.spec, len(plan.split.test))):
        return Published(version, decide(version))

    baseline, scores = winner
    lost = (
        f"version {version.manifest.version}, a {options.model}, lost clearly to {baseline} on the test rows (scaled "
        f"error {scores.new:.4g} against {scores.old:.4g}) and is only stored. This version is {baseline}"
    )
    report(f"The {options.model} lost clearly to {baseline}, which is published in its place")
    changes = {"architecture": baseline, "settings": ARCHITECTURES[baseline].settings(), "calendar": False}
    spec = plan.spec.model_copy(update=changes)
    alone = Ranks(0, 1, torch.device("cpu"))
    instead = _fit_and_pack(plan._replace(spec=spec), options, None, alone, "cpu", lambda _: None)
    assert instead is not None
    version = stored(instead.version)
    promoted, reason = decide(version)
    return Published(version, Decision(promoted, f"{reason}; {lost}"))


def _current_default(store: Store, name: str) -> Spec | None:
    if (number := store.catalog(name).default) is not None:
        with suppress(DamagedVersionError):
            manifest = store.manifest(name, number)
            return None if manifest.demo or manifest.spec.is_pretrained else manifest.spec.unblended
    return None


def _announce(plan: Plan, report: Report) -> None:
    spec, readings, split, _ = plan
    for note in readings.notes:
        report(f"Note: {note}")
    report(
        f"Training {spec.architecture} on {len(spec.series)} series: window {spec.window}, horizon {spec.horizon}; "
        f"{len(split.train)} rows to train, {len(split.validation)} to validate, {len(split.test)} to test"
    )
