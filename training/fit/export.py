"""Export a network to one ONNX file, and check the file against the network."""

import io
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from forecasting.errors import TrainingError
from forecasting.models.feeds import SERIES_AXES, default_feeds, of_columns, with_quantiles
from forecasting.models.network_model import LARGEST_GROUP
from forecasting.runtimes import Feeds
from forecasting.runtimes.onnx_runtime import OnnxRuntime
from forecasting.runtimes.torch_runtime import TorchRuntime
from forecasting.spec import Spec
from training.windows import Windows

# In deviations of each series.
TOLERANCE = 1e-4
OPSET = 20


def export_checked(network: nn.Module, windows: Windows, rows: range) -> bytes:
    spec = windows.spec
    origins = np.linspace(max(rows.start, windows.first_origin), rows.stop - 1, 3).astype(int)
    feeds = windows.scaled(windows.cut(origins, rows)).feeds
    if spec.any_series:
        feeds = of_columns(feeds | {"series": np.arange(len(spec.series))}, slice(LARGEST_GROUP))
    feeds = with_quantiles(spec, feeds) if spec.gives_quantiles else {"window": feeds["window"]}
    model = export(network, spec, feeds)
    feeds["window"][0] = 0
    trials = [feeds, {name: each if each.ndim < 2 else each[1:2] for name, each in feeds.items()}]
    if spec.any_series:
        trials.append(of_columns(feeds, slice(1)))
    in_torch, exported = TorchRuntime(network, spec, "cpu"), OnnxRuntime(model, 1)
    for trial in trials:
        pairs = zip(exported.run(trial, 2), in_torch.run(trial, 2), strict=True)
        gap = max(np.abs(found - expected).max() / max(1, np.abs(expected).max()) for found, expected in pairs)
        if not gap <= TOLERANCE * max(1, np.abs(trial["window"]).max()):
            raise TrainingError(
                f"the ONNX export must agree with torch within {TOLERANCE:g}; found {gap:.2g}. Nothing was published"
            )
    return model


def export(network: nn.Module, spec: Spec, feeds: Feeds) -> bytes:
    """The batch may have any size, and so may the series if the spec says so. Feeds with a default may be left out."""
    defaults = default_feeds(spec) if spec.gives_quantiles else {}
    feeds = feeds | {name: each for name, each in defaults.items() if name not in feeds}
    outputs = {"forecast": 2, "quantiles": 1} if spec.gives_quantiles else {"forecast": 2}
    sizes = {}
    for name, series_axis in ({name: SERIES_AXES.get(name) for name in feeds if feeds[name].ndim} | outputs).items():
        # A default is broadcast, so its sizes are its own.
        prefix = f"{name}_" if name in defaults else ""
        sizes[name] = {0: f"{prefix}batch"}
        if spec.any_series and series_axis is not None:
            sizes[name][series_axis] = f"{prefix}series"
    if spec.gives_quantiles:
        sizes["quantiles"][2] = "quantile_steps"
    file = io.BytesIO()
    # Tracing takes a fifth of a second, where torch.export takes five. It cannot see branches, hence the checks above.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _ByPosition(network, list(feeds)).eval(),
            tuple(map(torch.from_numpy, feeds.values())),
            file,  # type: ignore[arg-type]
            input_names=list(feeds),
            output_names=list(outputs),
            dynamic_axes=sizes,
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    # An input that also has an initializer is optional.
    model.graph.initializer.extend(onnx.numpy_helper.from_array(each, name) for name, each in defaults.items())
    return model.SerializeToString()


class _ByPosition(nn.Module):
    """The exporter wants one argument for each input."""

    def __init__(self, network: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network, self._names = network, names

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.network(dict(zip(self._names, inputs, strict=True)))


def export_graph(network: nn.Module, inputs: dict[str, torch.Tensor], output: str, sizes: list[Any]) -> Any:
    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=[output],
            dynamic_shapes=sizes,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes the source path of every operation, which would tell of this machine.
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.value_info, *graph.initializer, *graph.input, *graph.output]
    for part in parts:
        part.ClearField("metadata_props")
    return model
