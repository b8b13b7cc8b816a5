"""Models of each store format. Never regenerate them: a release that cannot open them needs a migration."""

import json
from pathlib import Path

import numpy as np
import pytest

import forecastd
from forecasting.architectures import ARCHITECTURES, NETWORKS
from forecasting.errors import InputError
from forecasting.query import make_query
from model_store.store import Store
from tests.models import forecast_of, in_torch, readings_of, waves
from training.options import TrainOptions
from training.pipeline import train

FOLDER = Path(__file__).with_name("format-1")
RECORDED = json.loads((FOLDER / "expected.json").read_text())
FOLDER_2 = FOLDER.with_name("format-2")
RECORDED_2 = json.loads((FOLDER_2 / "expected.json").read_text())


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("name", [*ARCHITECTURES, "dsanet-known"])
def test_format_1_opens_and_gives_its_recorded_forecast_on_any_server(name, device):
    """A GPU server runs it on its CPU."""
    version = Store(str(FOLDER)).open(name)
    future = dict.fromkeys(version.manifest.spec.known, RECORDED["future"])
    window = np.array(RECORDED["window"], float)
    forecast = forecast_of(version.forecaster(device), window, future=future, levels=(0.1, 0.9))
    np.testing.assert_allclose([forecast.points, *forecast.quantiles.values()], RECORDED[name], atol=4e-4)
    assert version.manifest.format == 1


@pytest.mark.parametrize("name", NETWORKS)
def test_a_format_1_network_keeps_its_settings_explains_and_needs_all_of_its_series(name):
    version, window = Store(str(FOLDER)).open(name), np.array(RECORDED["window"], float)
    stored = json.loads((FOLDER / name / "1/manifest.json").read_text())
    assert version.manifest.document()["settings"] == stored["settings"]
    relations = version.forecaster().relations(make_query(version.manifest.spec, readings_of(window)))
    assert relations.sum(1) == pytest.approx([version.weights["network"]["trust"].mean()] * 3)
    with pytest.raises(InputError, match="needs each of its 3 series once; missing: 'east'"):
        forecast_of(version.forecaster(), window[:, :2], ("north", "south"))


def test_going_on_from_format_1_starts_afresh_with_its_settings_and_says_so(store):
    parent = Store(str(FOLDER)).open("dsanet")
    options = TrainOptions(model="dsanet", name="m", max_steps=2, refit=False, promote="always")
    manifest = train(store, readings_of(waves(1400)), options, lambda _: None, parent).version.manifest
    assert (manifest.format, manifest.spec.settings.width) == (2, parent.manifest.spec.settings.width)
    assert "starts afresh with their settings" in manifest.data.notes[0]


@pytest.mark.parametrize("runtime", ["onnx", "torch", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", RECORDED_2)
def test_format_2_opens_and_gives_its_recorded_forecast_in_every_runtime(name, runtime):
    """Both networks have a refit, a calendar, holidays, inputs and attributes. One of the shops is new to them."""
    model = forecastd.load(name, FOLDER_2)
    if runtime != "onnx":
        model.forecaster = in_torch(model.stored, "cpu" if runtime == "torch" else "cuda")
    forecast = model.predict(FOLDER_2 / f"{'shops' if name in NETWORKS else 'sales'}.csv", quantiles=(0.1, 0.9))
    np.testing.assert_allclose(forecast[["forecast", "q0.1", "q0.9"]], RECORDED_2[name], rtol=1e-4)
    assert model.manifest["format"] == 2
