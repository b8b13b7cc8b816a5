"""Run the examples of each page of the docs, in order, in a folder with readings, a store and a server.

A block after `<!-- not run -->` is skipped. `train` gets a few steps, and `serve` only has its flags checked.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from forecastd.cli import main as command
from forecasting.architectures import NETWORKS
from forecasting.readings import write_csv
from forecasting.simulated import simulated_readings
from model_store.store import Store
from tests.models import train_tiny
from tests.processes import FORECASTD, Server, clean_environment
from training import pipeline

ROOT = Path(__file__).parent.parent
# The examples of deployment.md need Docker or a cluster; tests/deploy runs those that can be run.
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if page.name != "deployment.md"]
EXAMPLE = re.compile(r"^(<!-- not run -->\n)?```(sh|python)\n(.*?)^```", re.S | re.M)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A folder with readings.csv and a store of the demo's two models and five versions of `load`, and its server."""
    folder, readings = tmp_path_factory.mktemp("docs"), simulated_readings(400)
    rows = ([time, *row] for time, row in zip(readings.timeline.iso(), readings.values.tolist(), strict=True))
    (folder / "readings.csv").write_text(write_csv(["timestamp", *readings.series], rows))
    store, shape = Store(str(folder / "models")), {"window": 48, "horizon": 24, "max_steps": 2, "promote": "always"}
    for name in NETWORKS:
        train_tiny(store, name, readings, demo=True, **shape)
    version, _ = train_tiny(store, "ridge", readings, "load", **shape)
    for _ in range(4):
        store.promote("load", store.publish("load", version).version)
    with Server(folder / "models") as server:
        yield folder, server


def run_line(line):
    words = shlex.split(line, comments=True)
    if words[0] != "forecastd" or {"|", ">"} & set(words):
        environment = clean_environment(PATH=f"{Path(FORECASTD).parent}:/usr/bin:/bin")
        shell = ["bash", "-eo", "pipefail", "-c", line]
        printed = subprocess.run(shell, env=environment, capture_output=True, text=True, timeout=60)
        assert (printed.returncode, '"status":4' in printed.stdout) == (0, False), printed
    elif words[1] in ("serve", "demo"):
        command._parse(words[1:])
    else:
        assert command.main(words[1:]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, prepared, tmp_path, monkeypatch):
    folder, server = prepared
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "page"))
    monkeypatch.setattr("os.environ", clean_environment())
    train, quick = pipeline.train, {"max_steps": 4, "promote": "always"}

    def train_quickly(store, readings, options, *rest):
        return train(store, readings, options.model_copy(update=quick), *rest)

    monkeypatch.setattr(pipeline, "train", train_quickly)
    names = {}
    for skipped, language, code in EXAMPLE.findall(page.read_text().replace("http://127.0.0.1:8000", server.url)):
        if skipped:
            continue
        if language == "python":
            exec(code, names)
        else:
            for line in re.split(r"(?<![\\|])\n| && ", code.strip()):
                run_line(line)


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "docs/deployment.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name
)
def test_links_lead_to_pages_and_headings_that_exist(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.exists() else []
        anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{path}#{anchor}")
    assert broken == []
