import json
import subprocess
import sys

import psutil
import torch

from tests.models import csv_of, tiny_settings, waves
from tests.processes import FORECASTD, clean_environment, torchrun

GRADIENTS = """
import sys
import numpy as np, torch
from tests.models import fit_tiny
from training.fit.sampling import draw
from training.fit.objective import Objective
from training.fit.ranks import joined

fitted, windows, split = fit_tiny("cgmf", max_steps=30, settings={"blend": "false", "bfloat16": "false", "dropout": 0})
with joined("cpu") as ranks:
    objective = Objective(windows, split, fitted.ridge.map, ranks)
    drawn = draw(windows, split.train, np.random.default_rng(0), ranks)
    shared = ranks.shared(fitted.network.train())
    objective.loss(shared(drawn.feeds), drawn).backward()
    gradients = [parameter.grad for parameter in fitted.network.parameters()]
    torch.save((drawn.feeds["window"], gradients), f"{sys.argv[1]}/{ranks.rank}-of-{ranks.count}")
"""

LATE_RANK = """
import sys, time
import torch
from tests.models import fit_tiny
from training.fit.ranks import joined

with joined("cpu") as ranks:
    time.sleep(ranks.rank / 2)
    fitted, *_ = fit_tiny("dsanet", ranks=ranks, max_steps=10**6, max_minutes=0.04)
    torch.save(fitted.network.state_dict(), f"{sys.argv[1]}/{ranks.rank}")
"""


def loopback():
    return clean_environment(GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo")


def training(tmp_path, *flags):
    (tmp_path / "data.csv").write_text(csv_of(waves()))
    sizes = [word for key, value in tiny_settings("dsanet").items() for word in ("--set", f"{key}={value}")]
    return torchrun(FORECASTD, "train", tmp_path / "data.csv", "--store", tmp_path / "store", *sizes, *flags)


def test_two_ranks_have_the_gradient_of_one_process_on_the_joined_batch(tmp_path):
    command = [sys.executable, "-c", GRADIENTS, tmp_path]
    subprocess.run(command, check=True)
    subprocess.run(torchrun(*command), check=True, env=loopback())
    whole, first, second = (torch.load(tmp_path / name) for name in ("0-of-1", "0-of-2", "1-of-2"))
    assert not torch.equal(first[0], second[0])
    assert torch.equal(torch.cat([first[0], second[0]]), whole[0])
    torch.testing.assert_close([first[1], second[1]], [whole[1]] * 2, atol=1e-6, rtol=1e-3)


def test_ranks_that_started_at_different_times_end_with_the_same_weights(tmp_path):
    subprocess.run(torchrun(sys.executable, "-c", LATE_RANK, tmp_path), check=True, env=loopback(), timeout=200)
    torch.testing.assert_close(*(torch.load(tmp_path / rank) for rank in "01"), atol=0, rtol=0)


def test_the_ranks_stop_together_and_one_prints_and_publishes(tmp_path, store):
    command = training(tmp_path, "--window", 32, "--horizon", 4, "--max-minutes", 0.05, "--json")
    result = subprocess.run(command, capture_output=True, text=True, env=loopback(), timeout=200)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["version"] == 1
    assert result.stderr.count("Training dsanet") == 1
    assert list(store.catalog("dsanet").versions) == [1]


def test_a_rank_that_dies_ends_the_run_and_publishes_nothing(tmp_path, store):
    command = training(tmp_path, "--max-steps", 10**6, "--max-minutes", 2)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=loopback()) as launcher:
        assert any("Training dsanet" in line for line in launcher.stderr)
        next(rank for rank in psutil.Process(launcher.pid).children() if rank.environ().get("RANK") == "1").kill()
        launcher.communicate(timeout=90)
    assert launcher.returncode != 0
    assert store.catalogs() == []
