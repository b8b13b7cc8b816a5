import pytest
import torch

from training.fit.muon import Muon


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.bfloat16, 1e-6), (torch.float32, 0.05)])
@pytest.mark.parametrize("shape", [(32, 48), (48, 32)])
def test_it_moves_a_matrix_as_torchs_muon_does(precision, tolerance, shape):
    start, *gradients = torch.randn(6, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    optimizers = Muon([ours], 0.1, 0.1, precision), torch.optim.Muon([theirs], 0.1, 0.1, adjust_lr_fn="match_rms_adamw")
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < tolerance * (theirs - start).norm()
