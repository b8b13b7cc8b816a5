"""The variables that torch needs on a GPU, in our image and outside it."""

import subprocess
import sys
from pathlib import Path

from tests.processes import clean_environment


def test_the_gpu_image_finds_the_driver_on_gke():
    stages = (Path(__file__).parents[2] / "Dockerfile").read_text().split("\nFROM ")
    [gpu] = (stage for stage in stages if stage.startswith("base AS gpu"))
    [paths] = (line.partition("=")[2] for line in gpu.splitlines() if line.startswith("ENV LD_LIBRARY_PATH="))
    assert "/usr/local/nvidia/lib64" in paths.split(":")


def test_torch_is_told_to_compile_nothing_before_it_is_imported():
    script = "import os, sys, forecasting.runtimes\n"
    script += "print(os.environ['TORCH_DISABLE_NATIVE_JIT'], 'torch' in sys.modules)"
    environment = {name: value for name, value in clean_environment().items() if not name.startswith("TORCH_")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "1 False\n"
