import tracemalloc

import numpy as np
import pytest
import torch

from forecasting.architectures import NETWORKS
from forecasting.errors import InputError, TrainingError
from forecasting.networks.weights import weights_of
from forecasting.runtimes.torch_runtime import TorchRuntime
from tests.models import fit_tiny, readings_of, tiny_options, train_tiny, waves
from training.fit import export
from training.fit.blending import choose_shares
from training.fit.descent import Outcome
from training.fit.fitting import best_of_two
from training.fit.linear import ridge_solver
from training.fit.schedule import Schedule
from training.options import TrainOptions
from training.plan.defaults import find_season
from training.plan.planning import plan_new
from training.plan.split import split_rows
from training.windows import Windows


def same_weights(first, second):
    first, second = weights_of(first[0].network), weights_of(second[0].network)
    return all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("architecture", NETWORKS)
def test_a_seed_repeats_exactly_whatever_the_test_rows_hold(architecture):
    altered = waves()
    altered[1080:] = -3 * altered[1080:]
    first = fit_tiny(architecture, max_steps=40)
    assert same_weights(first, fit_tiny(architecture, readings_of(altered), max_steps=40))
    assert not same_weights(first, fit_tiny(architecture, max_steps=40, seed=1))


@pytest.mark.parametrize("name", ["cgmf-known", "dsanet-known", "dsanet"])
def test_no_reading_after_the_window_can_move_a_forecast(zoo, name):
    forecaster, origin = zoo.open(name).forecaster(), np.array([100])
    values = waves(200)
    values[97:100, 1] = np.nan
    altered = values.copy()
    altered[100:, 1:] += 1000

    def forecast(table):
        batch, _ = Windows(forecaster.spec, readings_of(table)).cut(origin, range(200))
        return forecaster.model.predict(batch, (0.1, 0.9))[:2]

    np.testing.assert_equal(forecast(values), forecast(altered))


def test_noise_stops_training_early_and_costs_nothing_against_the_baselines(store):
    noise = np.random.default_rng(0).normal(size=(1500, 3))
    manifest = train_tiny(store, "dsanet", readings_of(noise), max_steps=1500).version.manifest
    assert (manifest.fit.stopped_by, manifest.fit.steps < 1500) == ("validation", True)
    errors = {name: scores.overall("rse") for name, scores in manifest.backtest.items()}
    assert errors.pop("model") < 1.02 * min(errors.values())
    assert np.sum(list(manifest.blend.values()), axis=0) == pytest.approx([1] * 4)


@pytest.mark.parametrize(("second_error", "kept"), [(0.7, 1), (0.9, 0)])
def test_an_early_stop_is_followed_by_a_short_run_and_the_better_is_kept(second_error, kept):
    outcomes, calls = [Outcome(3000, "validation", 1000, 0.8), Outcome(500, "steps", 500, second_error)], []

    def descend_for(network, steps):
        calls.append((network, steps))
        return outcomes[len(calls) - 1]

    network, outcome = best_of_two(torch.nn.Linear(1, 1), descend_for, 9000, lambda _: None)
    assert ([allowed for _, allowed in calls], outcome.steps) == ([9000, 500], 3500)
    assert network is calls[kept][0]
    assert network is not calls[1 - kept][0]


@pytest.mark.parametrize("architecture", NETWORKS)
def test_without_screening_the_network_follows_a_steady_series_to_a_new_level(architecture):
    noise = np.random.default_rng(0).normal(size=(600, 3))
    fitted, _, _ = fit_tiny(
        architecture, readings_of(noise), max_steps=60, screening=False, settings={"blend": "false"}
    )
    window = noise[None, -32:].astype(np.float32)
    window[..., 0] += 40
    forecast = TorchRuntime(fitted.network, fitted.spec, "cpu").run({"window": window})[0][0]
    assert forecast[:, 0].min() > 30
    assert np.abs(forecast[:, 1:]).max() < 2


def test_the_clock_ends_a_run_that_has_too_many_steps():
    fitted, _, _ = fit_tiny("dsanet", max_steps=10**7, max_minutes=0.005)
    assert fitted.outcome.stopped_by == "time"


def test_the_learning_rate_reaches_zero_with_either_budget():
    schedule = Schedule(steps=1000, seconds=60)
    assert schedule.rate(500, 1) == schedule.rate(500, 20) == 0.5
    assert schedule.rate(1000, 1) == schedule.rate(100, 60) == 0
    assert schedule.seconds_left(500, 10) == 10


def test_a_loss_that_is_not_finite_publishes_nothing(store):
    with pytest.raises(TrainingError, match="nothing was published"):
        train_tiny(store, "cgmf", settings={"learning_rate": "1e30"})
    assert store.catalogs() == []


def test_an_export_that_disagrees_with_torch_publishes_nothing(store, zoo, monkeypatch):
    monkeypatch.setattr(export, "export", lambda *_: zoo.open("naive").onnx)
    with pytest.raises(TrainingError, match="must agree with torch"):
        train_tiny(store, "ridge")
    assert store.catalogs() == []


def test_ridge_leaves_missing_truths_out():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(500, 4)).astype(np.float32), random.normal(size=(500, 2)).astype(np.float32)
    y[random.random(y.shape) < 0.3] = np.nan
    expected = [np.linalg.lstsq(x[~np.isnan(column)], column[~np.isnan(column)])[0] for column in y.T]
    np.testing.assert_allclose(ridge_solver(x, y)(1e-9).T, expected, atol=1e-5)


@pytest.mark.parametrize(("gains", "share"), [([0.9] * 8, 1.0), ([0.2] + [1.05] * 7, 0.0)])
def test_the_blend_follows_a_steady_gain_and_not_a_lucky_one(gains, share):
    sizes = torch.tensor([[gain, 1.0] for gain in gains]).double()
    assert choose_shares((sizes[:, :, None] * sizes[:, None])[:, None])[0, 0] == share


def test_splits():
    assert split_rows(52560, 192, 24, (0.6, 0.2, 0.2)) == (range(31536), range(31536, 42048), range(42048, 52560))
    assert [len(part) for part in split_rows(1000, 32, 4, None)] == [800, 100, 100]
    assert [len(part) for part in split_rows(100_000, 32, 4, None)] == [99_600, 200, 200]


def test_too_little_data_says_how_many_rows_are_needed():
    with pytest.raises(InputError, match="at least 38 rows; found 20"):
        split_rows(20, 32, 4, None)
    assert split_rows(38, 32, 4, None).train == range(32)


@pytest.mark.parametrize(
    ("rows", "timed", "expected"),
    [(5000, True, (192, 24, 24)), (5000, False, (192, 24, 24)), (60, True, (24, 5, 24)), (40, True, (13, 3, 1))],
)
def test_window_horizon_and_season_follow_from_the_data(rows, timed, expected):
    spec = plan_new(readings_of(waves(rows), timed=timed), TrainOptions(model="dsanet", name="m"), None).spec
    assert (spec.window, spec.horizon, spec.season) == expected


@pytest.mark.parametrize(("swing", "season"), [(1, 12), (0, 1)])
def test_a_season_without_times_is_found_behind_trends_and_not_in_noise_that_series_share(swing, season):
    random = np.random.default_rng(0)
    changes = random.normal(size=(100, 200)) + random.normal(size=(100, 1)) * (swing == 0) + random.normal(size=200)
    values = changes.cumsum(0) + swing * np.tile(random.normal(size=(12, 200)), (9, 1))[:100]
    assert find_season(values, 36, None) == season


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"settings": {"widht": "3"}}, "`set` takes width, .*found 'widht'"),
        ({"settings": {"neighbours": "9"}}, "for dsanet, `set` takes .*found 'neighbours'"),
        ({"settings": {"width": "wide"}}, "`set` width: .*integer"),
        ({"settings": {"global_branch": "0", "local_branch": "0"}}, "cannot both be off"),
        ({"known": ("west",)}, "`known` must name series .*found 'west'"),
        ({"known": ("north",), "targets": ("north",)}, "'north' in both"),
        ({"bounds": {"west": (0, 1)}}, "`bounds` must name series"),
    ],
)
def test_mistaken_options_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        plan_new(readings_of(waves()), tiny_options("dsanet", **changes), None)


def test_rows_that_hold_only_coming_values_are_not_test_rows():
    values = waves()
    values[1000:, 1:] = np.nan
    assert plan_new(readings_of(values), tiny_options("dsanet", known=("north",)), None).split.test == range(900, 1000)


def test_memory_follows_the_table_and_not_its_windows():
    readings = readings_of(np.random.default_rng(0).normal(size=(1_000_000, 14)), "abcdefghijklmn", timed=False)
    tracemalloc.start()
    fit_tiny("dsanet", readings, window=192, horizon=24, max_steps=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * readings.values.nbytes
