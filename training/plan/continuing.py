"""Plan a run that goes on from a stored version."""

from dataclasses import replace

from forecasting.architectures import ARCHITECTURES, NETWORKS
from forecasting.arrays import Tensors
from forecasting.errors import InputError
from forecasting.matching import matched
from forecasting.models.series_set import SeriesSet
from forecasting.networks.weights import for_other_series
from forecasting.readings import Readings
from forecasting.readings.wording import listing
from forecasting.series_inputs import recoded
from forecasting.spec import Spec
from model_store.manifest import Manifest
from model_store.version import Version
from training.options import TrainOptions
from training.plan import defaults
from training.plan.columns import earlier_series
from training.plan.encodings import attributes
from training.plan.planning import Plan, bounds_for_all, bounds_of, completed, plan_new, usable_readings
from training.plan.split import Split, split_rows
from training.plan.trained_until import rows_seen


def inherited(options: TrainOptions, stored: Manifest) -> TrainOptions:
    """The options with all that the stored version was given, so that a nightly job need not repeat any."""
    parent = stored.spec
    kept = {
        "model": parent.architecture,
        "window": parent.window,
        "horizon": parent.horizon,
        "holidays": parent.holidays and parent.holidays.region,
        "known": (*parent.known, *parent.inputs),
        "static": tuple(parent.static),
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
    settings = {
        name: value
        for name, value in parent.settings
        if name in ARCHITECTURES[parent.architecture].settings.model_fields
    }
    return options.model_copy(update=kept | {"set": settings | options.set})


def plan_from(readings: Readings, options: TrainOptions, stored: Manifest, current: Spec | None) -> Plan:
    """`stored` is the version as it was backtested, whose weights the run starts from. `options` are `inherited`."""
    parent = stored.spec
    if (parent.grid is None) != (readings.timeline is None):
        raise InputError(f"`from_` needs readings {'with' if parent.grid else 'without'} times, as {stored.name} had")
    if not parent.any_series:
        note = f"The weights of {stored.name} are of store format 1, so this run starts afresh with their settings."
        notes = [note] if parent.architecture in NETWORKS else []
        return plan_new(replace(readings, notes=(*readings.notes, *notes)), options, current or parent)
    if lacking := [
        name for name in (*parent.inputs, *parent.static) if name not in {*readings.inputs, *readings.static}
    ]:
        raise InputError(f"`from_` needs the columns that {stored.name} was trained with; missing: {listing(lacking)}")
    if bool(options.calendar) and not parent.calendar_cycles:
        raise InputError("`from_` cannot add `calendar` to weights that were fitted without it")

    readings = usable_readings(matched(parent, readings)[0], options, current or parent)
    series = readings.series
    unlearned: list[str] = []
    for name, encoding in (parent.inputs | parent.static).items():
        recoded(name, (dict(readings.inputs) | dict(readings.static))[name], encoding, unlearned)
    notes = [f"{note} A run without `from_` can learn them." for note in unlearned]
    readings = replace(readings, notes=(*readings.notes, *notes))
    changes = {
        "series": series,
        "targets": parent.targets_among(series),
        "earlier_series": earlier_series(series, current or parent),
        "static": attributes(readings, parent.static),
        "calendar": bool(parent.calendar_cycles) and options.calendar is not False,
        "read_options": readings.options,
        "bounds": bounds_of(series, options, parent),
        "bounds_for_all": bounds_for_all(options, parent),
        "settings": defaults.overridden(parent.settings, options.set, parent.architecture, parent.window),
    }
    return completed(
        Plan(parent.model_copy(update=changes), readings, _split_after(stored, readings, options)), options
    )


def stored_weights(parent: Version, spec: Spec) -> Tensors | None:
    """What a network with that spec can start from."""
    if not parent.manifest.spec.gives_quantiles:
        return None
    return for_other_series(parent.weights["network"], SeriesSet(parent.manifest.spec, spec.series).identities)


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
