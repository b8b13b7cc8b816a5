"""Which torch `make run` would install."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import require


@pytest.mark.skipif(sys.platform != "linux", reason="only PyPI's Linux build has CUDA")
@pytest.mark.parametrize("has_gpu", [False, True])
def test_the_cpu_build_of_torch_is_taken_unless_there_is_a_gpu(tmp_path, has_gpu):
    (tmp_path / "nvidia-smi").symlink_to(require("true" if has_gpu else "false"))
    plan = subprocess.check_output(
        [require("make"), "--dry-run", "--always-make", "run"],
        cwd=Path(__file__).parents[2],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        text=True,
    )
    before_the_package, _ = plan.split("--editable")
    assert ("+cpu" in before_the_package) != has_gpu
