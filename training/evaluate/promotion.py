"""Whether a new version should become the default."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from forecasting.arrays import Units
from forecasting.errors import DamagedVersionError
from forecasting.matching import as_trained
from forecasting.models.interface import Model
from forecasting.models.series_set import SeriesSet
from forecasting.models.shifts import block_rows
from forecasting.query import first_rows
from forecasting.readings import Readings
from forecasting.readings.wording import count, listing
from model_store.catalog import DEFAULT, Catalog
from model_store.manifest import Manifest
from model_store.store import Store
from model_store.version import Version
from training.evaluate.backtest import Backtest
from training.evaluate.comparison import compare
from training.evaluate.evaluation import rows_seen_by
from training.evaluate.history import past_moved
from training.options import Promote
from training.plan.compatibility import breaking_changes
from training.plan.trained_until import ends_earlier
from training.pretrained.stand_in import standing_in

# Two runs of one architecture differ by luck, and the one that has learned newer rows is worth this much of it.
ALLOWED_FOR_NEWER = 1.1
# A series is odd if its past has moved, or if a forecast of its new rows has this many times its usual error, and
# its worst one before.
SURPRISE, RECORD = 5, 1.5
# No error below this share of the series' deviation is odd, however exact the forecasts have been.
HARMLESS = 0.05
# The readings are in doubt if a tenth of the series are odd, or a hundredth are ten times as odd.
DOUBTS = ((0.1, 1), (0.01, 10))
# After waiting this many nights, only the second of those counts for a surprise.
LONGEST_WAIT, RUNS_REMEMBERED = 2, 10
# In ranges of a series, how far outside it a reading must be to be in other units; or by what factor below it.
OTHER_UNITS = 20


class Decision(NamedTuple):
    promoted: bool
    reason: str


def consider(store: Store, new: Version, readings: Readings, policy: Promote, as_sent: Readings) -> Decision:
    """Decide, and act on it. If the aliases change meanwhile, decide again. `as_sent` still has its wild readings."""
    while True:
        catalog = store.existing(new.manifest.name)
        decision = _decide(store, catalog, new, readings, policy, as_sent)
        if not decision.promoted or store.replace_aliases(catalog, catalog.promoted(new.manifest.version, DEFAULT)):
            return decision


def _decide(
    store: Store, catalog: Catalog, new: Version, readings: Readings, policy: Promote, as_sent: Readings
) -> Decision:
    if policy != "if-better":
        return Decision(policy == "always", f"`promote={policy}` was given")
    if catalog.default is None:
        return Decision(True, "there was no default")
    if catalog.state.held:
        return Decision(False, f"the default was rolled back to version {catalog.default} and is held there")
    try:
        old = store.open_number(catalog.name, catalog.default)
    except DamagedVersionError as error:
        return Decision(False, f"it cannot be compared with the default: {error}")
    if old.manifest.demo != new.manifest.demo:
        return Decision(old.manifest.demo, "a real model always takes the place of a demo one")
    if old.manifest.spec.is_pretrained:
        return _by_score(old, new, readings)
    if changes := breaking_changes(old.manifest.spec, new.manifest.spec):
        return Decision(
            False, f"it would not take the requests that version {catalog.default} takes: {'; '.join(changes)}"
        )
    if ends_earlier(new.manifest, old.manifest):
        return Decision(False, f"the readings end before those that version {catalog.default} learned from")
    doubt = (
        _rewritten(old, readings)
        or _stopped(old, readings)
        or _out_of_scale(old, first_rows(as_sent, len(readings.values)))
    )
    if doubt := doubt or _surprising(old, _runs_since(store, catalog, new), new, readings):
        return Decision(False, f"the readings may be corrupted: {doubt}")
    return _by_score(old, new, readings)


def _rewritten(old: Version, readings: Readings) -> str | None:
    if changed := _in_doubt(old.manifest.spec.series, past_moved(old, readings), DOUBTS):
        return f"the past of {listing(changed)} is not what version {old.manifest.version} was trained on"
    return None


def _out_of_scale(old: Version, as_sent: Readings) -> str | None:
    """Most series in other units is a fault, however many nights it lasts."""
    if (habits := old.manifest.spec.habits) is None:
        return None
    lowest, highest = np.array([habits.lowest, habits.highest])
    newest, has_range = as_trained(old.manifest.spec, as_sent).values[-1], highest > lowest
    far = has_range & (np.maximum(newest - highest, lowest - newest) > OTHER_UNITS * (highest - lowest))
    far |= has_range & (lowest > 0) & (newest < lowest / OTHER_UNITS)
    if far.sum() <= has_range.sum() / 2:
        return None
    return f"{listing(list(compress(old.manifest.spec.series, far)))} ended far outside all earlier readings"


def _runs_since(store: Store, catalog: Catalog, new: Version) -> list[Manifest]:
    """The last runs that were not promoted."""
    numbers = [number for number in sorted(catalog.versions) if (catalog.default or 0) < number != new.manifest.version]
    manifests = []
    for number in numbers[-RUNS_REMEMBERED:]:
        with suppress(DamagedVersionError):
            manifests.append(store.manifest(catalog.name, number))
    return [each for each in manifests if not breaking_changes(each.spec, new.manifest.spec)]


def _stopped(old: Version, readings: Readings) -> str | None:
    """Most series at one value is an outage, however many nights it lasts."""
    spec, [seen] = old.manifest.spec, rows_seen_by([old.manifest], readings)
    newest = as_trained(spec, readings).values[max(seen, len(readings.values) - block_rows(spec)) :]
    if len(newest) < 2 or spec.habits is None:
        return None
    usually_moves = ~np.array(spec.habits.often_flat)
    stopped = usually_moves & (newest == newest[0]).all(0)
    if stopped.sum() <= usually_moves.sum() / 2:
        return None
    return f"{listing([spec.series[column] for column in np.flatnonzero(stopped)])} stood still in the last rows"


def _surprising(old: Version, since: list[Manifest], new: Version, readings: Readings) -> str | None:
    """On the first night, a bad export looks like a real change. So only rows that no run has met are judged."""
    judge, total = old.as_backtested().unblended(), len(readings.values)
    specs = judge.manifest.spec, new.manifest.spec.unblended
    # Running the same file again confirms nothing.
    learned, *met = rows_seen_by([old.manifest, *since], readings)
    nights_waited = {rows for rows in met if learned < rows < total}
    fresh = range(max([learned, *nights_waited]), total)
    earlier = range(max(fresh.start - max(old.manifest.data.split[2], specs[0].window), specs[0].window), fresh.start)
    if not fresh or not earlier or rows_seen_by([new.manifest], readings)[0] <= fresh.start:
        return None
    backtests, model = [Backtest(specs, readings, rows) for rows in (earlier, fresh)], judge.model()
    before, now = (_errors_by_origin(backtest, model) for backtest in backtests)
    # The worst forecast counts, since a model soon follows the readings to wherever they have gone.
    limit = np.maximum(SURPRISE * before.mean(0), RECORD * before.max(0)).filled(np.inf)
    targets = backtests[0].targets
    known_of_them = SeriesSet(specs[0], targets).spec
    limit = np.maximum(limit, HARMLESS * np.array(known_of_them.scaling.deviation))
    # One sale is a surprise for a series that is often flat.
    often_flat = np.array(known_of_them.habits.often_flat) if known_of_them.habits else limit == 0
    oddness = np.where(often_flat, 0, now.max(0).filled(0)) / (limit + 1e-30)
    # New surprises must not hold the default back night after night.
    doubts = DOUBTS if len(nights_waited) < LONGEST_WAIT else DOUBTS[1:]
    if surprised := _in_doubt(targets, oddness, doubts):
        return (
            f"in the last {count(len(fresh), 'row')}, {listing(surprised)} had over {SURPRISE} times the usual error. "
            "If the change is real, a later run will accept it"
        )
    return None


def _errors_by_origin(backtest: Backtest, model: Model) -> np.ma.MaskedArray[Any, Any]:
    """`[origins, series]`: the mean absolute error of each forecast, masked where nothing could be scored."""
    errors = (np.ma.masked_invalid(np.abs(part.points - part.truth)).mean(1) for part in backtest.forecasts(model))
    return np.ma.masked_invalid(np.concatenate([part.filled(np.nan) for part in errors]))


def _in_doubt(series: tuple[str, ...], oddness: Units, doubts: Sequence[tuple[float, int]]) -> list[str]:
    for share, limit in doubts:
        if len(odd := np.flatnonzero(oddness > limit)) >= share * len(series):
            return [series[column] for column in odd]
    return []


def _to_compare(old: Version, new: Version, readings: Readings) -> tuple[Version, Version]:
    """Two blends with one pretrained version differ in their trained parts, which can be run from every origin."""
    before, now = old.manifest.spec.blended_with, new.manifest.spec.blended_with
    if before and now and before.onnx == now.onnx:
        return old.unblended(), new.unblended()
    return standing_in(old, new.manifest.spec, readings), new


def _by_score(old: Version, new: Version, readings: Readings) -> Decision:
    """Both are judged as they were backtested, since after a refit no row is new to them."""
    current, total = f"version {old.manifest.version}", len(readings.values)
    pair = _to_compare(old.as_backtested(), new.as_backtested(), readings)
    specs = [version.manifest.spec for version in pair]
    trained = next(spec.unblended for spec in specs if not spec.is_pretrained)
    start = max(*rows_seen_by([version.manifest for version in pair], readings), trained.window + trained.horizon - 1)
    backtest = Backtest(specs, readings, range(start, total))
    was, now = (backtest.score(version.model(), ()) for version in pair)
    if (scores := compare(was, now, backtest.targets)) is None:
        return Decision(False, f"the readings have no rows that are new to both it and {current}")

    old_rows, new_rows = rows_seen_by([old.manifest, new.manifest], readings)
    alike = (specs[0].architecture, specs[0].is_slow) == (specs[1].architecture, specs[1].is_slow)
    newer = new_rows > old_rows and alike
    figures = f"scaled error {scores.new:.4g} against {scores.old:.4g} on the last {total - start:,} rows"
    if scores.worse:
        figures += f"; worse on {listing(scores.worse)}"
    if scores.new <= scores.old * (1 + 1e-6):
        return Decision(True, f"it is no worse than {current}: {figures}")
    if newer and scores.new <= scores.old * ALLOWED_FOR_NEWER:
        return Decision(True, f"it has learned from newer rows than {current}, and is about as good: {figures}")
    return Decision(False, f"it is worse than {current}: {figures}")
