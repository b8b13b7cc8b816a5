"""What only a GPU can show, and what is said when there is none to use."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from forecasting import runtimes
from forecasting.architectures import NETWORKS
from forecasting.errors import InputError
from forecasting.models.interface import Batch
from forecasting.networks.weights import weights_of
from tests.models import WINDOW, csv_of, fit_tiny, waves
from tests.processes import FORECASTD, torchrun
from training.fit.ranks import Ranks, joined


def test_a_gpu_that_cannot_run_a_kernel_is_passed_over_or_named(monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nadvice on debugging")

    monkeypatch.setattr(runtimes, "_driver_sees_a_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", too_old)
    assert runtimes.choose_device("auto") == "cpu"
    with pytest.raises(InputError, match=r"no kernel image is available\. Use"):
        runtimes.choose_device("cuda")


@pytest.mark.parametrize(("rank", "outcome", "words"), [(0, InputError, "has 1 for 2 ranks"), (1, SystemExit, "0")])
def test_with_too_few_gpus_the_first_rank_alone_says_so(monkeypatch, rank, outcome, words):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for name, value in {"WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2, "LOCAL_RANK": rank}.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(outcome, match=words), joined("cuda"):
        pass


@pytest.mark.gpu
@pytest.mark.parametrize("architecture", NETWORKS)
def test_a_seed_repeats_exactly(architecture):
    ranks = Ranks(0, 1, torch.device("cuda"))
    first, second = (weights_of(fit_tiny(architecture, ranks=ranks, max_steps=60)[0].network) for _ in range(2))
    np.testing.assert_equal(first, second)


@pytest.mark.gpu
def test_batches_of_any_size_are_right_while_other_versions_load(zoo):
    windows = np.array([waves(WINDOW, seed) for seed in range(40)])

    def check(name):
        expected, model = zoo.open(name).model().predict(Batch(windows)).points, zoo.open(name).model("cuda")
        for size in np.random.default_rng(0).integers(1, 41, 60):
            np.testing.assert_allclose(model.predict(Batch(windows[-size:])).points, expected[-size:], atol=1e-3)
            if name in NETWORKS:
                assert np.isfinite(model.relations(Batch(windows[:1]))).all()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, [*NETWORKS, "ridge"] * 4))


@pytest.mark.gpu
def test_more_ranks_than_gpus_is_one_message(tmp_path):
    (tmp_path / "data.csv").write_text(csv_of(waves()))
    command = torchrun(FORECASTD, "train", "data.csv", ranks=torch.cuda.device_count() + 1)
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=100)
    assert (result.returncode, result.stderr.count("each rank needs a GPU of its own")) == (1, 1)
