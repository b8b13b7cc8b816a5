"""Plan a run that goes on from a stored version."""

from dataclasses import replace

from forecasting.errors import InputError
from forecasting.query import listed, match_series
from forecasting.readings import Readings
from forecasting.spec import Spec
from model_store.manifest import Manifest
from training.options import TrainOptions
from training.plan import defaults
from training.plan.planning import Plan, bounds_of, completed, plan_new, usable_readings
from training.plan.split import Split, split_rows
from training.plan.trained_until import rows_seen


def inherited(options: TrainOptions, stored: Manifest) -> TrainOptions:
    """The options with all that the stored version was given, so that a nightly job need not repeat any."""
    parent = stored.spec
    kept = {
        "model": parent.architecture,
        "window": parent.window,
        "horizon": parent.horizon,
        "calendar": parent.calendar,
        "holidays": parent.holidays and parent.holidays.region,
        "known": parent.known,
        "targets": parent.targets,
    }
    for option, value in kept.items():
        asked = getattr(options, option)
        if asked and (set(asked) != set(value) if isinstance(value, tuple) else asked != value):
            raise InputError(f"`from_` keeps the stored `{option}`, which is {value or 'off'}; found {asked}")
    if set(parent.targets) | set(parent.known) == set(parent.series):
        # It forecast all that it could, and so would a series that is new.
        kept["targets"] = ()
    if options.split is None and stored.data.shares:
        kept |= {
            "split": stored.data.shares,
            "refit": bool(stored.backtested) if options.refit is None else options.refit,
        }
    if options.screening is None:
        kept["screening"] = stored.fit.screening
    return options.model_copy(update=kept | {"set": parent.settings.model_dump() | options.set})


def plan_from(readings: Readings, options: TrainOptions, stored: Manifest, current: Spec | None) -> Plan:
    """`stored` is the version as it was backtested, whose weights the run starts from. `options` are `inherited`."""
    parent = stored.spec
    if (parent.grid is None) != (readings.timeline is None):
        raise InputError(f"`from_` needs readings {'with' if parent.grid else 'without'} times, as {stored.name} had")
    if readings.named and set(readings.series) > set(parent.series):
        new = listed(name for name in readings.series if name not in set(parent.series))
        note = (
            f"The stored weights have no place for the new series {new}, so this run starts afresh with their settings."
        )
        return plan_new(replace(readings, notes=(*readings.notes, note)), options, current or parent)
    if readings.named and (gone := [name for name in parent.series if name not in set(readings.series)]):
        raise InputError(
            f"the readings lack {listed(gone)} of {stored.name}. To keep such a series, leave its column in, empty. "
            "To drop it, train without `from_` and with `promote=always`; requests must then leave it out too"
        )
    if current is not None and current.series != parent.series and set(current.series) == set(parent.series):
        raise InputError(
            f"`from_` {stored.name} has its series in another order than {options.name}; use another `name`"
        )

    readings = replace(readings, values=match_series(parent, readings)[0], series=parent.series)
    readings = usable_readings(readings, options, None)
    changes = {
        "read_options": readings.options,
        "bounds": bounds_of(parent.series, options, parent),
        "settings": defaults.overridden(parent.settings, options.set, parent.architecture, parent.window),
    }
    return completed(
        Plan(parent.model_copy(update=changes), readings, _split_after(stored, readings, options)), options
    )


def _split_after(stored: Manifest, readings: Readings, options: TrainOptions) -> Split:
    """No row that the stored weights were fitted on is validated on, and none that chose them is tested on."""
    rows, validated = len(readings.values), rows_seen(stored, readings)
    usual = split_rows(rows, stored.spec.window, stored.spec.horizon, options.split)
    first = max(usual.validation.start, validated - stored.data.split[1])
    second = max(usual.test.start, validated)
    if second >= rows:
        until = stored.trained_until.time or "the end of these"
        raise InputError(f"`from_` needs rows after those that {stored.name} was trained on, up to {until}; found none")
    return Split(range(first), range(first, second), range(second, rows))
