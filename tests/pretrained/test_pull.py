import json
import shutil

import pytest

import forecastd
from forecastd.cli.main import main
from forecasting.errors import InputError, TrainingError
from forecasting.pretrained.chronos import Chronos2
from model_store.store import Store
from tests.models import train_tiny
from tests.pretrained.checkpoint import CONTEXT, MOST_STEPS


def test_the_manifest_says_where_it_came_from_and_nothing_of_this_machine(pulled_path):
    model = forecastd.load("chronos-2", pulled_path)
    source = model.manifest["source"]
    assert (source["name"], source["licence"], source["revision"][:7]) == ("tiny", "mit", "sha256:")
    assert (model.series, model.window, model.horizon) == ((), CONTEXT, MOST_STEPS)
    for file in (pulled_path / "chronos-2/1").iterdir():
        assert str(pulled_path.parent).encode() not in file.read_bytes()
        assert b"site-packages" not in file.read_bytes()


def test_a_second_pull_adds_nothing_and_leaves_a_trained_default(pulled_path, store_path, capsys):
    store = Store(str(shutil.copytree(pulled_path, store_path)))
    train_tiny(store, "naive", name="chronos-2", promote="always")
    command = ["pull", "chronos-2", "--from", str(pulled_path.with_name("tiny")), "--store", str(store_path), "--json"]
    assert main(command) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["version"], printed["promoted"]) == (1, False)
    assert (list(store.catalog("chronos-2").versions), store.catalog("chronos-2").default) == ([1, 2], 2)


def test_an_export_that_disagrees_is_refused(pulled_path):
    from training.pretrained.export import checked_difference
    from training.pretrained.pulling import open_checkpoint

    version = Store(str(pulled_path)).open("chronos-2")
    settings, pipeline = version.manifest.spec.settings, open_checkpoint(pulled_path.with_name("tiny"))
    assert checked_difference(Chronos2(settings, version.onnx, 1), pipeline) < 0.03
    with pytest.raises(TrainingError, match="must agree with chronos-forecasting"):
        checked_difference(Chronos2(settings.model_copy(update={"time_scale": 64}), version.onnx, 1), pipeline)


def test_what_cannot_be_fetched_or_opened_is_explained(pulled_path, tmp_path, store_path):
    def pull(**keywords):
        forecastd.pull(store=store_path, progress=None, **keywords)

    # The tests run with the hub switched off.
    with pytest.raises(InputError, match=r"cannot fetch amazon/chronos-2 .* `from_=FOLDER`"):
        pull(revision="no-such-branch")
    with pytest.raises(InputError, match=r"has no config\.json"):
        pull(from_=tmp_path)
    spoilt = shutil.copytree(pulled_path.with_name("tiny"), tmp_path / "spoilt")
    (spoilt / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(InputError, match="cannot open"):
        pull(from_=spoilt)
    assert Store(str(store_path)).catalogs() == []
