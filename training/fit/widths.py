"""Learn the widths of a baseline's intervals on training and validation rows, then calibrate them on the latter."""

from typing import NamedTuple

import numpy as np
import torch

from forecasting.arrays import Mask, Scaled, Tensors, Units
from forecasting.models import intervals
from forecasting.models.scaled import ScaledModel
from training.fit.linear import by_series
from training.plan.split import Split
from training.windows import Windows, scaled_truth

HIDDEN = 24
MOST_CELLS = 2_000_000
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 600, 512, 0.01, 0.3
# With fewer cells than this for each step, the steps share one table.
CELLS_FOR_OWN_TABLE = 4000
# A shared table starts from this many imagined cells, spread evenly, with levels 0.1 and 0.9 at one width.
IMAGINED_CELLS, EVEN_MULTIPLES = 10, ((intervals.LEVELS - 0.5) / 0.4).astype(np.float32)
# A series that repeats its reading this often, as rare sales do, has errors of another shape than the rest.
STILL_SHARE = 2 / 3
# A cell that is forecast to rest on a floor, as solar is at night, would hide how the others are covered.
RESTING_SHARE, IDLE_HEADROOM, IDLE_COUNT = 0.2, 0.05, 0.02
# Each example is made calmer or rougher by about this logarithm, so that widths follow a change in either.
RESCALING = 0.5
# Later rows differ from the validation rows. This much is added for one horizon of those, half of it for four.
MARGIN = 0.25
# A width may be near zero, as for rare sales, and a huge multiple of it would then wreck ordinary cells.
# So what lies beyond this many widths is kept apart, in deviations of the series, up to the second number.
MOST_WIDTHS, LONGEST_TAIL = 8, 10


class Errors(NamedTuple):
    """One row for each series of each window."""

    situation: Scaled
    headroom: Scaled
    series: np.ndarray
    errors: Scaled
    idle: Mask
    still: Mask

    def only(self, rows: Mask) -> Errors:
        return Errors(*(part[rows] for part in self))  # type: ignore[arg-type]


def fit_widths(model: ScaledModel, windows: Windows, split: Split, seed: int) -> Tensors:
    held = _errors(model, windows, split.validation)
    weights = _descend(_joined([_errors(model, windows, split.train), held]), len(windows.spec.series), seed)
    horizons = max(len(split.validation) / windows.spec.horizon, 1)
    still = _still(windows.values[: split.validation.stop])
    apart = still[held.series] & held.still
    if apart.all() or not apart.any():
        weights |= _tables(weights, held, horizons)
    else:
        own = {f"still_{name}": table for name, table in _tables(weights, held.only(apart), horizons).items()}
        weights |= _tables(weights, held.only(~apart), horizons) | own | {"still": still.astype(np.float32)}
    return weights


def _still(values: Units) -> Mask:
    changes = np.diff(values, axis=0)
    return np.asarray((changes == 0).sum(0) > STILL_SHARE * np.isfinite(changes).sum(0))


def _tables(weights: Tensors, held: Errors, horizons: float) -> Tensors:
    below, above = map(np.exp, intervals.log_widths(weights, held.situation, held.headroom, held.series))
    multiples = (held.errors / np.where(held.errors < 0, below, above)).clip(-MOST_WIDTHS, MOST_WIDTHS)
    rest = (held.errors - held.errors.clip(-MOST_WIDTHS * below, MOST_WIDTHS * above)).clip(-LONGEST_TAIL, LONGEST_TAIL)
    counts = np.where(held.idle, IDLE_COUNT, np.float32(1))
    table = _table(multiples, counts, EVEN_MULTIPLES)
    table += (table - np.median(table, axis=0)) * MARGIN / horizons**0.5
    return {"table": table, "tails": _table(rest, counts, 0 * EVEN_MULTIPLES)}


def _table(values: Scaled, counts: Scaled, imagined: Scaled) -> Scaled:
    """`[levels, steps]`."""
    steps = values.shape[1]
    if np.isfinite(values).sum(0).min() < CELLS_FOR_OWN_TABLE:
        counts = np.append(counts, np.full_like(imagined, IMAGINED_CELLS / len(imagined)))
        return _weighted_quantiles(np.append(values, imagined), counts)[:, None].repeat(steps, 1)
    return np.stack([_weighted_quantiles(values[:, step], counts[:, step]) for step in range(steps)], axis=1)


def _errors(model: ScaledModel, windows: Windows, rows: range) -> Errors:
    parts = []
    for origins in windows.chunks(windows.origins(rows, MOST_CELLS // windows.spec.horizon)):
        batch, truth = windows.cut(origins, rows)
        batch, series_set, inputs = ready = model.screened(batch)
        unbounded = model.run(ready, ()).points * inputs.unit + inputs.centre
        points = inputs.scaled(series_set.bounds.apply(unbounded, batch.windows))
        errors = by_series(scaled_truth(ready, truth) - points)
        situation, headroom = (
            part.reshape(len(errors), -1) for part in intervals.describe(windows.spec, inputs, points)
        )
        series = np.arange(len(errors)) % len(windows.spec.series)
        floor = inputs.windows.min(1, keepdims=True)
        rests = (inputs.windows == floor).mean(1, keepdims=True) >= RESTING_SHARE
        idle = by_series(rests & (points - floor < IDLE_HEADROOM))
        useful = ~np.isnan(errors).all(1)
        parts.append(
            Errors(situation, headroom, series, errors, idle, intervals.is_still(inputs.windows).ravel()).only(useful)
        )
    return _joined(parts)


def _joined(parts: list[Errors]) -> Errors:
    return Errors(*map(np.concatenate, zip(*parts, strict=True)))


def _descend(seen: Errors, series: int, seed: int) -> Tensors:
    """Pinball loss at 0.1 and 0.9, starting from one width for each step."""
    generator = torch.Generator().manual_seed(seed)
    situation, headroom, owner, errors = map(torch.from_numpy, seen[:4])
    typical = (errors.abs().nanmean(0).nan_to_num(1.0) + 1e-4).log()
    weights = {
        "input": 0.05 * torch.randn(situation.shape[1], HIDDEN, generator=generator),
        "series": torch.zeros(series, HIDDEN),
        "below": torch.zeros(HIDDEN, len(typical)),
    }
    for side in ("below", "above"):
        weights |= {f"{side}_headroom": torch.zeros(1), f"{side}_bias": typical.clone()}
    learned = [tensor.requires_grad_() for tensor in weights.values()]
    groups = [{"params": tensor, "weight_decay": WEIGHT_DECAY * (tensor.ndim == 2)} for tensor in learned]
    optimizer = torch.optim.AdamW(groups, fused=True)
    # The store keeps a layer for each side, but separate ones would learn which way past forecasts happened to err.
    weights["above"] = weights["below"]
    steps = min(STEPS, len(errors) // 10)
    for step in range(steps):
        for group in optimizer.param_groups:
            group["lr"] = LEARNING_RATE * (1 - step / steps)
        rows = torch.randint(len(errors), (BATCH,), generator=generator)
        rescale = RESCALING * torch.randn(BATCH, 1, generator=generator)
        sides = intervals.log_widths(weights, situation[rows] + rescale, headroom[rows] + rescale, owner[rows])
        below, above = ((side - rescale).exp() for side in sides)
        error = errors[rows]
        misses = torch.stack([-error.nan_to_num() - below, error.nan_to_num() - above])
        loss = (torch.maximum(0.9 * misses, -0.1 * misses) * ~error.isnan() / typical.exp()).mean()
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(learned, 1.0)
        optimizer.step()
    return {name: tensor.detach().numpy() for name, tensor in weights.items()}


def _weighted_quantiles(values: Scaled, counts: Scaled) -> Scaled:
    present = np.isfinite(values)
    found = np.quantile(values[present], intervals.LEVELS, weights=counts[present], method="inverted_cdf")
    return found.astype(np.float32)
