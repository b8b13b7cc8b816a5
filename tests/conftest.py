import os
import shutil
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_OFFLINE"] = "1"
# Tests run side by side, and their models are too small to gain from threads.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from filelock import FileLock
from hypothesis import settings

from forecasting.architectures import ARCHITECTURES, NETWORKS
from model_store.store import Store
from tests.models import train_tiny
from tests.processes import RedisServer, Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def require(program):
    """The path of a program that CI installs. Elsewhere, a test that lacks it is skipped."""
    if not (path := shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
    if item.get_closest_marker("real_data") and not os.environ.get("FORECASTD_DATA"):
        pytest.skip("FORECASTD_DATA is not set")


@pytest.fixture(scope="session")
def zoo_path(tmp_path_factory):
    """A store with a tiny model of each architecture, and `*-known` ones that use every known input. Read only."""
    root = tmp_path_factory.getbasetemp()
    path = (root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root) / "zoo"
    store = Store(str(path))
    known = {"calendar": True, "holidays": "US", "known": ("north",), "targets": ("south",)}
    wanted = [(name, name, {}) for name in ARCHITECTURES] + [(f"{name}-known", name, known) for name in NETWORKS]
    for name, architecture, changes in wanted:
        with FileLock(f"{path}-{name}.lock"):
            if not store.catalog(name).versions:
                train_tiny(store, architecture, name=name, max_steps=400, **changes)
    return path


@pytest.fixture(scope="session")
def zoo(zoo_path):
    return Store(str(zoo_path))


@pytest.fixture(scope="session")
def pulled_path(tmp_path_factory):
    """A store with a tiny Chronos-2 of random weights, and its checkpoint in `tiny` beside it. Read only."""
    from tests.pretrained.checkpoint import pull_tiny

    root = tmp_path_factory.getbasetemp()
    path = (root.parent if os.environ.get("PYTEST_XDIST_WORKER") else root) / "pulled"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            pull_tiny(path.with_name("tiny"), path)
    return path


@pytest.fixture
def store_path(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def store(store_path):
    return Store(str(store_path))


@pytest.fixture(scope="session")
def server(zoo_path):
    with Server(zoo_path) as running:
        yield running


@pytest.fixture
def redis():
    require("redis-server")
    with RedisServer() as running:
        yield running


@pytest.fixture
def real_data():
    return Path(os.environ["FORECASTD_DATA"])
