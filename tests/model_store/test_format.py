"""Models stored by the first release. Never regenerate them: a release that cannot open them needs a migration."""

import json
from pathlib import Path

import numpy as np
import pytest

from forecasting.architectures import ARCHITECTURES
from model_store.store import Store
from tests.models import forecast_of, in_torch

FOLDER = Path(__file__).with_name("format-1")
RECORDED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", [*ARCHITECTURES, "dsanet-known"])
def test_format_1_opens_and_gives_its_recorded_forecast_in_both_runtimes(name, device):
    version = Store(str(FOLDER)).open(name)
    manifest = version.manifest
    for forecaster in (version.forecaster(), in_torch(version, device)):
        future = dict.fromkeys(manifest.spec.known, RECORDED["future"])
        forecast = forecast_of(forecaster, np.array(RECORDED["window"], float), future=future, levels=(0.1, 0.9))
        np.testing.assert_allclose([forecast.points, *forecast.quantiles.values()], RECORDED[name], atol=4e-4)
    assert manifest.format == 1
