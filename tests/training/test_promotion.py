import numpy as np
import pytest

from forecasting.errors import InputError
from forecasting.spec import Holidays
from tests.models import SERIES, copy_version, readings_of, stamps, train_tiny, waves
from training.evaluate.evaluation import backtest_of
from training.evaluate.promotion import consider
from training.options import BacktestOptions
from training.plan.compatibility import breaking_changes


def offer(zoo, store, architecture, policy="if-better", **changes):
    number = copy_version(zoo, architecture, store, **changes)
    return consider(store, store.open("m", number), readings_of(waves()), policy, readings_of(waves()))


def test_only_the_first_or_a_version_that_is_no_worse_is_promoted(zoo, store):
    decisions = [offer(zoo, store, name) for name in ("seasonal-naive", "ridge", "ridge", "naive")]
    assert [decision.promoted for decision in decisions] == [True, True, True, False]
    assert "worse than version 3: scaled error" in decisions[-1].reason
    assert "worse on 'east', 'south', 'north'" in decisions[-1].reason
    assert store.catalog("m").default == 3


def test_the_policy_can_be_overridden(zoo, store):
    offer(zoo, store, "seasonal-naive")
    assert not offer(zoo, store, "ridge", "never").promoted
    assert offer(zoo, store, "naive", "always").promoted


def test_a_real_model_replaces_a_demo_and_never_the_reverse(zoo, store):
    offer(zoo, store, "dsanet", demo=True)
    assert offer(zoo, store, "naive").promoted
    assert not offer(zoo, store, "dsanet", demo=True).promoted


def test_a_rollback_holds_until_someone_promotes(zoo, store):
    offer(zoo, store, "naive")
    offer(zoo, store, "seasonal-naive")
    store.rollback("m")
    assert "rolled back" in offer(zoo, store, "ridge").reason
    store.promote("m", 1)
    assert offer(zoo, store, "ridge").promoted


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"any_series": False}, "needs all of its series"),
        ({"horizon": 2}, "horizon is 2"),
        ({"series": (*SERIES, "west")}, "'west'"),
        ({"targets": ("north",)}, "other series"),
        ({"grid": None}, "frequency"),
        ({"holidays": Holidays(region="US", names=())}, "needs timestamps"),
        ({"known": ("north",)}, "`future`"),
    ],
)
def test_what_would_break_callers_is_named(zoo, change, named):
    old = zoo.open("ridge").manifest.spec
    [found] = breaking_changes(old, old.model_copy(update=change))
    assert named in found
    assert breaking_changes(old, old.model_copy(update={"window": 64, "horizon": 8, "calendar": True})) == []


def test_a_later_version_keeps_the_defaults_order_and_shape(zoo, store):
    offer(zoo, store, "naive", bounds={"north": (None, 1000.0)})
    swapped = readings_of(waves()[:, ::-1], SERIES[::-1])
    version, decision = train_tiny(store, "ridge", swapped, "m", window=None, horizon=None)
    manifest, spec = version.manifest, version.manifest.spec
    assert (spec.series, spec.window, spec.horizon, decision.promoted) == (SERIES, 32, 4, True)
    assert spec.bounds == {"north": (None, 1000.0)}
    assert manifest.backtest["model"].rse == pytest.approx(zoo.open("ridge").manifest.backtest["model"].rse)


def test_going_on_from_a_version_keeps_its_skill_and_never_scores_its_rows(zoo, store):
    parent = zoo.open("dsanet")
    manifest = train_tiny(store, "dsanet", parent=parent, max_steps=1, split=(0.5, 0.1, 0.4)).version.manifest
    assert (manifest.fit.parent, manifest.spec.settings) == ("dsanet:1", parent.manifest.spec.settings)
    assert manifest.trained_until.time == stamps(1, 1079)[0].replace("Z", "+00:00")
    assert manifest.data.split == (960, 120, 120)
    assert manifest.backtest["model"].rse[0] == pytest.approx(parent.manifest.backtest["model"].rse[0], rel=0.05)
    with pytest.raises(InputError, match="needs rows after"):
        train_tiny(store, "dsanet", readings_of(waves()[:1000]), parent=parent)
    with pytest.raises(InputError, match="`from_` keeps the stored `window`"):
        train_tiny(store, "dsanet", parent=parent, window=48)


def test_going_on_from_a_version_checks_and_obeys_its_settings(zoo, store):
    with pytest.raises(InputError, match="lags must be at most the window, 32; found 999"):
        train_tiny(store, "var", parent=zoo.open("var"), settings={"lags": "999"})
    with pytest.raises(InputError, match="cannot change the size or the parts"):
        train_tiny(store, "dsanet", parent=zoo.open("dsanet"), settings={"attention": "false"})
    version, _ = train_tiny(store, "dsanet", parent=zoo.open("dsanet"), settings={"ar": "false"}, max_steps=2)
    assert [each.weights["network"]["decoder.ar"].any() for each in (zoo.open("dsanet"), version)] == [True, False]


def test_evaluating_on_the_training_file_repeats_the_stored_backtest(zoo):
    version = zoo.open("cgmf-known")
    backtest = backtest_of([version], readings_of(waves()), BacktestOptions()).backtest
    assert backtest.rows == range(1080, 1200)
    assert backtest.score(version.model()).scores() == version.manifest.backtest["model"]


@pytest.mark.parametrize("timed", [True, False])
def test_rows_trained_on_are_found_in_a_file_that_has_moved_on(zoo, timed):
    later = np.vstack([waves()[500:], waves(50, seed=1)])
    readings = readings_of(later, timed=timed, first=500)
    assert backtest_of([zoo.open("ridge")], readings, BacktestOptions())[1].rows == range(580, 750)
