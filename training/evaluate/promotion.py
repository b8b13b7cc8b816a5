"""Whether a new version should become the default."""

from typing import NamedTuple

from forecasting.errors import DamagedVersionError
from forecasting.query import listed
from forecasting.readings import Readings
from forecasting.spec import Spec
from model_store.catalog import DEFAULT, Catalog
from model_store.store import Store
from model_store.version import Version
from training.evaluate.backtest import Backtest, error_measure
from training.evaluate.evaluation import last_rows_seen
from training.options import Promote


class Decision(NamedTuple):
    promoted: bool
    reason: str


def consider(store: Store, new: Version, readings: Readings, policy: Promote) -> Decision:
    """Decide, and act on it. If the aliases change meanwhile, decide again."""
    while True:
        catalog = store.existing(new.manifest.name)
        decision = _decide(store, catalog, new, readings, policy)
        if not decision.promoted or store.replace_aliases(catalog, catalog.promoted(new.manifest.version, DEFAULT)):
            return decision


def _decide(store: Store, catalog: Catalog, new: Version, readings: Readings, policy: Promote) -> Decision:
    if policy != "if-better":
        return Decision(policy == "always", f"`promote={policy}` was given")
    if catalog.default is None:
        return Decision(True, "there was no default")
    if catalog.state.held:
        return Decision(False, f"the default was rolled back to version {catalog.default} and is held there")
    current = f"version {catalog.default}"
    try:
        old = store.open_number(catalog.name, catalog.default)
    except DamagedVersionError as error:
        return Decision(False, f"it cannot be compared with the default: {error}")
    if old.manifest.demo != new.manifest.demo:
        return Decision(old.manifest.demo, "a real model always takes the place of a demo one")
    if changes := breaking_changes(old.manifest.spec, new.manifest.spec):
        return Decision(False, f"it would not take the requests that {current} takes: {'; '.join(changes)}")

    specs = old.manifest.spec, new.manifest.spec
    start, _ = last_rows_seen((old.manifest, new.manifest), readings)
    rows = range(max(start, specs[0].window + specs[0].horizon - 1), len(readings.values))
    backtest = Backtest(specs, readings, rows)
    was, now = (backtest.score(version.model(), ()).scores() for version in (old, new))
    measure = error_measure(was, now)
    before, after = was.overall(measure), now.overall(measure)
    if before is None or after is None:
        return Decision(False, f"the file has no readings that are new to both it and {current}")
    figures = f"{measure.upper()} {after:.4g} against {before:.4g} on the last {len(rows)} rows"
    no_worse = after <= before * (1 + 1e-6)
    return Decision(no_worse, f"it is {'no worse' if no_worse else 'worse'} than {current}: {figures}")


def breaking_changes(old: Spec, new: Spec) -> list[str]:
    same_grid = old.grid == new.grid
    meanings = ("missing_values", "timezone", "hour_ending", "aggregate")
    changed = [name for name in meanings if getattr(old.read_options, name) != getattr(new.read_options, name)]
    names = ", ".join(f"`{name}`" for name in changed)
    checks = {
        f"its series differ ({listed(sorted(set(old.series) ^ set(new.series))) or 'in order'})": old.series
        != new.series,
        "it forecasts other series": old.targets != new.targets and old.series == new.series,
        f"its window is {new.window}, not {old.window}": new.window > old.window,
        f"its horizon is {new.horizon}, not {old.horizon}": new.horizon < old.horizon,
        "its frequency or time zone differs": not same_grid,
        "it needs timestamps": new.needs_times and not old.needs_times,
        "it needs other `future` values": set(old.known) != set(new.known)
        or bool(new.known and new.horizon != old.horizon),
        f"it differs in {names}": bool(changed),
    }
    return [change for change, found in checks.items() if found]
