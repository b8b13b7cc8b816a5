"""What holds for every architecture."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

from forecasting.architectures import ARCHITECTURES
from forecasting.query import make_query
from forecasting.runtimes.onnx_runtime import OnnxRuntime
from tests.models import HORIZON, WINDOW, forecast_of, in_torch, readings_of, waves

NAMES = [*ARCHITECTURES, "cgmf-known", "dsanet-known"]
LEVELS = (0.1, 0.9)
pytestmark = pytest.mark.parametrize("name", NAMES)


def asking(spec):
    return {"future": {name: [20.0] * HORIZON for name in spec.known}, "levels": LEVELS}


def varied_queries(spec):
    values = waves(200, seed=1)
    gapped = values[:WINDOW].copy()
    gapped[[0, 5, 6, -1], [0, 1, 1, 2]] = np.nan
    constants = [np.zeros((WINDOW, 3)), np.full((WINDOW, 3), 7.0), np.tile(spec.scaling.mean, (WINDOW, 1))]
    windows = [*(values[start : start + WINDOW] for start in range(0, 150, 17)), gapped, *constants]
    return [make_query(spec, readings_of(window), **asking(spec)) for window in windows]


def in_deviations(forecaster, queries):
    spec = forecaster.spec
    scale = np.array(spec.scaling.deviation)[spec.columns(spec.targets)]
    return np.array([[f.points, *f.quantiles.values()] for f in forecaster.forecast(queries)]) / scale


@pytest.mark.parametrize("runtime", ["onnx", "torch", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_window_has_one_forecast_twice_alone_in_any_batch_and_in_any_runtime(zoo, name, runtime):
    version = zoo.open(name)
    queries = varied_queries(version.manifest.spec)
    expected = in_deviations(version.forecaster(), queries)
    forecaster = (
        in_torch(version, "cpu") if runtime == "torch" else version.forecaster({"onnx": "cpu"}.get(runtime, runtime))
    )
    together = in_deviations(forecaster, queries)

    assert np.isfinite(together).all()
    np.testing.assert_array_equal(in_deviations(forecaster, queries), together)
    np.testing.assert_allclose(together, expected, atol=1e-4, rtol=0)
    np.testing.assert_allclose(in_deviations(forecaster, queries[::-2]), expected[::-2], atol=1e-4, rtol=0)
    alone = [in_deviations(forecaster, [query])[0] for query in queries]
    np.testing.assert_allclose(alone, expected, atol=1e-4, rtol=0)


def test_a_fresh_process_without_the_data_or_torch_gives_the_same_forecast(zoo, zoo_path, name):
    script = f"""
import json, sys
from model_store.store import Store
from tests.models import forecast_of, waves
forecaster = Store({str(zoo_path)!r}).open({name!r}).forecaster()
print(json.dumps(forecast_of(forecaster, waves(50), **{asking(zoo.open(name).manifest.spec)!r}).points.tolist()))
assert "torch" not in sys.modules
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    forecaster = zoo.open(name).forecaster()
    assert json.loads(printed) == forecast_of(forecaster, waves(50), **asking(forecaster.spec)).points.tolist()


def test_the_onnx_file_keeps_its_contract_and_names_no_path(zoo, name):
    content = zoo.open(name).onnx
    graph = onnx.load_from_string(content).graph

    def shape(value):
        return [size.dim_param or size.dim_value for size in value.type.tensor_type.shape.dim]

    defaults = {each.name for each in graph.initializer}
    required = [each.name for each in graph.input if each.name not in defaults]
    assert required == (["window", "known", "zero"] if name.endswith("known") else ["window"])
    assert graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    assert shape(graph.input[0]) == ["batch", WINDOW, 3 if name == "var" else "series"]
    if required == ["window"]:
        [forecast] = OnnxRuntime(content, 1).run({"window": np.zeros((5, WINDOW, 3), np.float32)}, 1)
        assert forecast.shape == (5, HORIZON, 3)
    assert b".py" not in content


def test_quantiles_never_cross_and_cover_about_what_they_say(zoo, name):
    forecaster = zoo.open(name).forecaster()
    levels = {"levels": [0.01, 0.015, 0.1, 0.333, 0.5, 0.9, 0.99]}
    quantiles = forecast_of(forecaster, waves(60, seed=2), **asking(forecaster.spec) | levels).quantiles
    assert (np.diff(list(quantiles.values()), axis=0) >= 0).all()
    assert 0.7 < zoo.open(name).manifest.backtest["model"].overall("coverage") < 0.9
