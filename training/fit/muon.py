"""The Muon optimiser of Jordan and others, 2024, with its step sized to match AdamW's.

torch has one, but it always multiplies in bfloat16, which is twenty times slower on a CPU without the instructions.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
# Five rounds of this odd polynomial bring every singular value near 1.
LINEAR, CUBIC, QUINTIC, ROUNDS = 3.4445, -4.775, 2.0315, 5
ADAMW_STEP = 0.2


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[nn.Parameter], rate: float, decay: float, precision: torch.dtype) -> None:
        super().__init__(matrices, {"lr": rate})
        self._decay, self._precision = decay, precision
        self._momenta = {matrix: torch.zeros_like(matrix) for matrix in self.param_groups[0]["params"]}

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for matrix, momentum in self._momenta.items():
            if matrix.grad is not None:
                ahead = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
                size = rate * ADAMW_STEP * max(matrix.shape) ** 0.5
                matrix.mul_(1 - rate * self._decay).sub_(_orthogonal(ahead.to(self._precision)), alpha=size)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ROUNDS):
        square = matrix @ matrix.T
        matrix = matrix.addmm(square.addmm(square, square, beta=CUBIC, alpha=QUINTIC), matrix, beta=LINEAR)
    return matrix
