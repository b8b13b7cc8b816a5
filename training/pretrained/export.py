"""Export Chronos-2's layers to one ONNX file with 8-bit weights, and check the file against chronos-forecasting."""

from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from forecasting.errors import TrainingError
from forecasting.pretrained.chronos import Channels, Chronos2
from training.fit.export import export_graph
from training.pretrained.rounding import in_integers

# The most that the quantiles may differ on average, in deviations of each series. Rounding alone gives about 0.005.
TOLERANCE = 0.03


class Layers(nn.Module):
    """From patches to quantiles. The names of the arguments are those of the graph's inputs."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, past: torch.Tensor, coming: torch.Tensor, groups: torch.Tensor) -> torch.Tensor:
        model, patch = self.model, self.model.chronos_config.input_patch_size
        separator = model.shared.weight[model.config.reg_token_id].expand(past.shape[0], 1, -1)
        hidden = torch.cat([model.input_patch_embedding(past), separator, model.input_patch_embedding(coming)], 1)

        # No patch attends to one that is empty, or to one of another group.
        present = nn.functional.pad(past[..., -patch:].amax(-1), (0, 1 + coming.shape[1]), value=1.0)
        together = (groups[:, None] == groups).float()
        never = torch.finfo(torch.float32).min
        over_time = never * (1 - present[:, None, None])
        over_channels = never * (1 - together * present.T[:, None, None])
        positions = torch.arange(hidden.shape[1])[None]
        *blocks, last = model.encoder.block
        for block in blocks:
            hidden = block(hidden, position_ids=positions, attention_mask=over_time, group_time_mask=over_channels)[0]
        # Once the coming patches have attended to the past for the last time, nothing reads the others.
        time_attention, group_attention, feed_forward = last.layer
        hidden = time_attention(hidden, position_ids=positions, attention_mask=over_time)[0][:, past.shape[1] + 1 :]
        hidden = group_attention(hidden, attention_mask=over_channels[past.shape[1] + 1 :])[0]
        return model.output_patch_embedding(model.encoder.final_layer_norm(feed_forward(hidden)))


def export(model: Any) -> onnx.ModelProto:
    width, any_size = 3 * model.chronos_config.input_patch_size, torch.export.Dim.DYNAMIC
    inputs = {"past": torch.ones(3, 5, width), "coming": torch.ones(3, 2, width), "groups": torch.tensor([0, 0, 1])}
    sizes = [{0: any_size, 1: any_size}, {0: any_size, 1: any_size}, {0: any_size}]
    return export_graph(Layers(model), inputs, "quantiles", sizes)


def in_8_bits(model: Any) -> bytes:
    """The encoder is nearly all of the work. Rounding the layers around it too would make four times the error."""
    layers = [layer for layer in model.encoder.modules() if isinstance(layer, nn.Linear)]
    return in_integers(export(model), [layer.weight.detach().numpy().T for layer in layers])


def checked_difference(exported: Chronos2, pipeline: Any) -> float:
    """On made-up readings with gaps, a late start, a known input and two groups."""
    rows, steps = 203, 21
    cycle = np.sin(np.arange(rows + steps) / 4 + np.arange(4)[:, None])
    values = (cycle + np.random.default_rng(0).normal(0, 0.3, cycle.shape)) * [[1], [40], [0.1], [5]] + 100
    values[0, :50] = values[1, 120:125] = np.nan
    past, coming = values[:, :rows], np.full((4, steps), np.nan)
    coming[2] = values[2, rows:]

    found = exported.quantiles(Channels(past, coming, np.array([0, 0, 0, 1])))[..., [0, 1, 3]]
    first = {"target": past[:2], "past_covariates": {"input": past[2]}, "future_covariates": {"input": coming[2]}}
    groups = [pipeline.predict([group], steps)[0] for group in (first, {"target": past[3]})]
    expected = torch.cat(groups).permute(1, 2, 0).numpy()
    difference = float(np.mean(np.abs(found - expected) / np.nanstd(past[[0, 1, 3]], axis=1)))
    if not difference <= TOLERANCE:
        raise TrainingError(
            f"the ONNX export must agree with chronos-forecasting within {TOLERANCE:g} deviations; "
            f"found {difference:.2g}. Nothing was published"
        )
    return difference
