"""Export a network to one ONNX file, and check the file against the network."""

import logging
import warnings
from typing import Any

import numpy as np
import torch
from torch import nn

from forecasting.errors import TrainingError
from forecasting.runtimes.onnx_runtime import OnnxRuntime
from forecasting.runtimes.torch_runtime import TorchRuntime
from training.fit.objective import on_device
from training.windows import Windows

# In deviations of each series.
TOLERANCE = 1e-4


def export_checked(network: nn.Module, windows: Windows, rows: range) -> bytes:
    batch = windows.scaled(np.linspace(max(rows.start, windows.spec.window), rows.stop - 1, 3).astype(int), rows)
    model = export(network, on_device(batch, torch.device("cpu"))[0])
    batch.windows[0] = 0
    expected = TorchRuntime(network, "cpu").forecast(batch.windows, batch.known)
    exported = OnnxRuntime(model, 1)
    for part in (slice(None), slice(1, 2)):
        found = exported.forecast(batch.windows[part], None if batch.known is None else batch.known[part])
        gap = np.abs(found - expected[part]).max() / max(1, np.abs(batch.windows).max())
        if not gap <= TOLERANCE:
            raise TrainingError(
                f"the ONNX export must agree with torch within {TOLERANCE:g}; found {gap:.2g}. Nothing was published"
            )
    return model


def export(network: nn.Module, inputs: list[torch.Tensor]) -> bytes:
    named = dict(zip(("window", "known"), inputs, strict=False))
    return export_graph(network, named, "forecast", [{0: torch.export.Dim("batch")}] * len(inputs)).SerializeToString()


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
