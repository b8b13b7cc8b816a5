"""The steps of docs/deployment.md, through the real kustomize."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.conftest import require

ROOT = Path(__file__).parents[2]
# There is no cluster, so `kubectl apply -k` prints what it would send, and other calls do nothing.
KUBECTL = 'kubectl() { if [ "$1 $2" = "apply -k" ]; then kustomize build "$3"; fi; }\n'
SERVE, TRAIN, GPU = (f"my.registry/forecastd-{target}:1" for target in ("serve", "train", "gpu"))


@pytest.fixture
def follow(tmp_path):
    """Run the commands under each heading in turn. Gives what the last of them deploys, by kind and name."""
    require("kustomize")
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    page = (ROOT / "docs/deployment.md").read_text()

    def run(*headings):
        for heading in headings:
            commands = re.search(rf"# {heading}\n.*?```sh\n(.*?)```", page, re.DOTALL)[1]
            output = subprocess.check_output(["sh", "-ec", KUBECTL + commands], cwd=tmp_path)
        return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(output)}

    return run


def pods(deployed):
    api = deployed["Deployment", "forecastd"]["spec"]
    job = deployed["CronJob", "forecastd-nightly"]["spec"]["jobTemplate"]["spec"]
    return api["template"]["spec"], job["template"]["spec"]


@pytest.mark.parametrize(
    ("steps", "images"),
    [
        ([], [SERVE, TRAIN]),
        (["Train on a GPU"], [SERVE, GPU]),
        (["Train on a GPU", "Serve on a GPU too"], [GPU, GPU]),
        (["Train on a GPU", "Serve on a GPU too", "Serve on your only GPU"], [GPU, TRAIN]),
    ],
)
def test_a_gpu_is_reserved_exactly_where_the_gpu_image_runs(follow, steps, images):
    deployed = follow("Kubernetes", *steps)
    for pod, image in zip(pods(deployed), images, strict=True):
        [container] = pod["containers"]
        assert container["image"] == image
        assert container["resources"]["limits"].get("nvidia.com/gpu", 0) == (1 if image == GPU else 0)
        assert ("--device=cuda" in container.get("args", [])) == (image == GPU)
        settings = deployed["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
        assert settings["FORECASTD_STORE"] == "s3://my-bucket/models"
        assert "FORECASTD_REDIS_URL" in settings


def test_the_api_never_needs_a_second_gpu(follow):
    deployed = follow("Kubernetes", "Train on a GPU", "Serve on a GPU too")
    api = deployed["Deployment", "forecastd"]["spec"]
    assert (api["replicas"], api["strategy"]["rollingUpdate"]["maxSurge"]) == (1, 0)
    assert ("HorizontalPodAutoscaler", "forecastd") not in deployed


def test_unpublished_models_get_a_volume_where_the_image_keeps_them(follow):
    _, job = pods(follow("Kubernetes", "Keep a model that cannot be published", "Train on a GPU"))
    mounts = {mount["name"]: mount["mountPath"] for mount in job["containers"][0]["volumeMounts"]}
    assert mounts.keys() == {volume["name"] for volume in job["volumes"]} == {"data", "unpublished"}
    assert f"FORECASTD_UNPUBLISHED={mounts['unpublished']}\n" in (ROOT / "Dockerfile").read_text()
