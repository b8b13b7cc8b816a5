"""Euler's method on a fixed grid. An adaptive solver would let one sample's steps depend on its batch.

torchdiffeq and torchcde do the solving. Neither can be traced, and both wait for a GPU at every step, so an export
and a GPU take the same steps unrolled.
"""

from collections.abc import Callable
from types import SimpleNamespace

import torch
import torchcde
import torchdiffeq
from torch import Tensor

Field = Callable[[Tensor], Tensor]
ControlledField = Callable[[int, Tensor, Tensor], Tensor]


def solve_ode(field: Field, start: Tensor, steps: int) -> Tensor:
    """The state at 1, for d(state)/dl = field(state)."""
    if _must_unroll(start):
        return unrolled(lambda _, state: field(state) * (1 / steps), start, steps)[-1]
    grid = torch.linspace(0, 1, steps + 1)
    return torchdiffeq.odeint(lambda _, state: field(state), start, grid, method="euler")[-1]


def solve_cde(product: ControlledField, slopes: list[Tensor], start: Tensor) -> list[Tensor]:
    """The state at every knot. `slopes[t]` is dZ/dt at knot t; `product(t, state, slope)` is the field times it."""
    if _must_unroll(start):
        return unrolled(lambda knot, state: product(knot, state, slopes[knot]), start, len(slopes) - 1)
    path = SimpleNamespace(derivative=lambda time: slopes[int(time)])
    field = SimpleNamespace(prod=lambda time, state, slope: product(int(time), state, slope))
    grid = torch.arange(len(slopes), dtype=torch.float32)
    # The adjoint method would pass no gradient back to the spline.
    states = torchcde.cdeint(path, field, start, grid, adjoint=False, method="euler", options={"step_size": 1})
    return list(states.unbind(-2))


def _must_unroll(start: Tensor) -> bool:
    return start.is_cuda or torch.onnx.is_in_onnx_export()


def unrolled(change: Callable[[int, Tensor], Tensor], start: Tensor, steps: int) -> list[Tensor]:
    states = [start]
    for step in range(steps):
        states.append(states[-1] + change(step, states[-1]))
    return states


def spline_slopes(knots: int) -> Tensor:
    """The matrix from a natural cubic spline's knots to its slopes at them; the spline is linear in its knots."""
    spline = torchcde.CubicSpline(torchcde.natural_cubic_coeffs(torch.eye(knots)))
    return spline.derivative(torch.arange(knots, dtype=torch.float32))
