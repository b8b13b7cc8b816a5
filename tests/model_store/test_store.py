import json
import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastd.cli.main import main
from forecasting.errors import DamagedVersionError, InputError, NotFoundError, StoreError
from model_store.catalog import Aliases, Catalog
from model_store.objects import Objects
from model_store.store import Store
from tests.models import WINDOW, copy_version, waves
from tests.processes import Server, eventually

PUBLISHER = """
import os, resource, signal, sys
from model_store.objects import Objects
from model_store.store import Store

source, target, fault = sys.argv[1:]
version, store, create, writes = Store(source).open("dsanet"), Store(target), Objects.create, []

def create_or_die(self, path, content):
    if str(len(writes)) == fault:
        os.kill(os.getpid(), signal.SIGKILL)
    if created := create(self, path, content):
        writes.append(path)
    return created

Objects.create = create_or_die
if fault == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(version.onnx) - 1,) * 2)
print("ready", flush=True)
sys.stdin.read()
number = store.publish("m", version).version
store.promote("m", number)
store.promote("m", number, f"alias{number}")
"""


def publishers(zoo_path, location, faults):
    """Start them all, then let them go at once."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    started = [subprocess.Popen([sys.executable, "-c", PUBLISHER, zoo_path, location, f], **pipes) for f in faults]
    for process in started:
        process.stdout.readline()
    with ThreadPoolExecutor(len(started)) as pool:
        errors = list(pool.map(lambda process: process.communicate()[1], started))
    return [(process.returncode, error) for process, error in zip(started, errors, strict=True)]


def test_versions_aliases_rollback_and_prune(zoo, location):
    store = Store(location)
    assert [copy_version(zoo, "naive", store) for _ in range(6)] == [1, 2, 3, 4, 5, 6]
    for number in (1, 2, 4):
        store.promote("m", number)
    store.promote("m", 3, "staging")
    assert store.prune("m", keep=0) == [1, 5, 6]
    assert store.open("m", "staging").manifest.version == 3
    assert store.rollback("m").aliases == {"default": 2, "staging": 3}
    with pytest.raises(InputError, match="no earlier default"):
        store.rollback("m")
    with pytest.raises(NotFoundError, match="it has default, staging, 2, 3, 4"):
        store.promote("m", 5)
    assert copy_version(zoo, "naive", store) == 7
    assert Objects(location).under("m/6") == []


def spoil(store_path, *numbers):
    for number in numbers:
        (store_path / f"m/{number}/model.onnx").write_bytes(b"spoilt")


def test_damaged_versions_do_not_count_for_prune_and_rollback_passes_over_them(zoo, store, store_path, capsys):
    for _ in range(7):
        store.promote("m", copy_version(zoo, "naive", store))
    spoil(store_path, 1, 5, 6, 7)
    assert store.prune("m", keep=2) == [1, 2]
    assert store.prune("m", keep=0) == [3]
    assert main(["rollback", "m", "--store", str(store_path)]) == 0
    assert "Passed over, as damaged: 6, 5" in capsys.readouterr().out
    assert store.open("m").manifest.version == 4


def test_prune_leaves_the_last_intact_version_even_if_it_was_never_promoted(zoo, store, store_path):
    for _ in range(4):
        copy_version(zoo, "naive", store)
    store.promote("m", 3)
    store.promote("m", 4)
    spoil(store_path, 3, 4)
    assert store.prune("m", keep=0) == [1]
    with pytest.raises(InputError, match="every earlier default of 'm' is damaged"):
        store.rollback("m")
    assert store.catalog("m").default == 4


def test_eight_publishing_at_once_lose_nothing(zoo_path, location):
    assert publishers(zoo_path, location, ["none"] * 8) == [(0, b"")] * 8
    store = Store(location)
    assert [store.open("m", f"alias{number}").manifest.version for number in range(1, 9)] == list(range(1, 9))
    assert sorted([*store.catalog("m").way_back(), store.catalog("m").default]) == list(range(1, 9))


def test_a_trainer_killed_before_any_of_its_writes_leaves_the_store_whole(zoo, zoo_path, store, store_path):
    store.promote("m", copy_version(zoo, "naive", store))
    assert [code for code, _ in publishers(zoo_path, store_path, "01234")] == [-signal.SIGKILL] * 5
    versions = store.catalog("m").versions
    assert [store.open("m", number).manifest.spec.architecture for number in versions] == ["naive", "dsanet"]
    assert store.catalog("m").default == 1
    assert copy_version(zoo, "naive", store) == 6

    for file in store_path.rglob("*"):
        os.utime(file, (0, 0))
    store.prune("m", keep=10)
    assert sorted(int(folder.name) for folder in (store_path / "m").glob("[0-9]*")) == [*versions, 6]


def test_a_full_disk_is_an_error_that_leaves_nothing_behind(zoo, zoo_path, store, store_path):
    store.promote("m", copy_version(zoo, "naive", store))
    [(_, error)] = publishers(zoo_path, store_path, ["full"])
    assert b"StoreError: cannot write to the store" in error
    assert list(store.catalog("m").versions) == [1]
    assert list(store_path.glob("m/2/*")) == []
    assert b"could not be kept anywhere else" in error


def test_a_failed_publish_keeps_the_model_and_says_how_to_publish_it(zoo, store, store_path, unpublished):
    store_path.write_text("a file where the store should be")
    with pytest.raises(StoreError, match=f"kept in {unpublished}") as failure:
        copy_version(zoo, "ridge", store)
    store_path.unlink()
    assert main(shlex.split(str(failure.value).partition("run: forecastd")[2])) == 0
    assert store.open("m", 1).files() == zoo.open("ridge").files()


def test_a_temporary_folder_keeps_the_model_if_the_usual_one_cannot(zoo, store, store_path, unpublished, tmp_path):
    store_path.touch()
    unpublished.touch()
    with pytest.raises(StoreError, match="kept in"):
        copy_version(zoo, "ridge", store)
    [folder] = tmp_path.glob("forecastd-unpublished-*")
    assert Store(str(folder)).open("m", 1).files() == zoo.open("ridge").files()


def test_a_folder_being_copied_in_is_neither_overwritten_nor_removed(zoo, store, store_path):
    (store_path / "m/1").mkdir(parents=True)
    (store_path / "m/1/model.onnx").write_bytes(b"being copied")
    assert copy_version(zoo, "ridge", store) == 2
    assert (store_path / "m/1/model.onnx").read_bytes() == b"being copied"


@pytest.mark.parametrize("file", ["manifest.json", "weights.safetensors", "model.onnx"])
def test_any_altered_file_is_noticed_and_cannot_be_promoted(zoo, store, store_path, file):
    copy_version(zoo, "ridge", store)
    path = store_path / "m/1" / file
    content = path.read_bytes()
    path.write_bytes(content.replace(b'"window": 32', b'"window": 33') if file.endswith("json") else content[:-1])
    with pytest.raises(DamagedVersionError, match=file):
        store.promote("m", 1)


def test_a_newer_format_says_to_upgrade(zoo, store, store_path):
    copy_version(zoo, "ridge", store)
    (store_path / "m/1/manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(DamagedVersionError, match=r"format 99.*upgrade"):
        store.open("m", 1)


@pytest.mark.parametrize("name", ["", "..", "../m", "a/b", ".hidden", "a b", "m\n", "x" * 65])
def test_a_name_cannot_be_a_path(zoo, store, store_path, name):
    with pytest.raises(InputError, match="a model name must be"):
        copy_version(zoo, "naive", store, name)
    assert not store_path.exists()


def test_a_server_under_another_user_can_read_what_is_published(zoo, store, store_path):
    previous = os.umask(0o022)
    store.promote("m", copy_version(zoo, "naive", store))
    os.umask(previous)
    assert {path.stat().st_mode & 0o004 for path in store_path.rglob("*")} == {0o004}


@given(
    st.lists(st.tuples(st.sampled_from(["default", "other", "rollback", "prune"]), st.integers(0, 6))),
    st.sets(st.integers(1, 6)),
)
def test_no_order_of_changes_prunes_an_alias_the_way_back_or_the_last_intact_version(changes, good):
    def intact(numbers):
        return [number for number in numbers if number in good]

    catalog = Catalog("m", dict.fromkeys(range(1, 7), ""), Aliases(), 0)
    for change, number in changes:
        state = catalog.state
        with suppress(InputError, NotFoundError):
            if change == "rollback":
                state = catalog.rolled_back(good.__contains__)
            elif change == "prune":
                state = catalog.pruned(number, good.__contains__)
            else:
                state = catalog.promoted(number, change)
        before, catalog = catalog, Catalog("m", {v: "" for v in range(1, 7) if v not in state.pruned}, state, 0)
        assert set(state.aliases.values()) <= set(catalog.versions)
        if change == "prune":
            assert intact(catalog.way_back())[-1:] == intact(before.way_back())[-1:]
            assert len(intact(catalog.versions)) >= min(max(number, 1), len(intact(before.versions)))


def test_s3_listings_past_a_thousand_objects_are_whole(zoo, s3):
    objects = Objects(s3.location)
    with ThreadPoolExecutor(4) as pool:
        # In the order of a listing, 99999 comes after the first page.
        assert all(pool.map(lambda number: objects.create(f"m/_claims/{number}", b""), [*range(1, 1010), 99999]))
    assert copy_version(zoo, "naive", Store(s3.location)) == 100_000


def test_a_server_reloads_from_s3_and_outlasts_an_outage(zoo, s3):
    store, body = Store(s3.location), {"window": waves(WINDOW).tolist()}
    store.promote("m", copy_version(zoo, "naive", store))
    with Server(s3.location, "--poll-seconds", 0.1, env=s3.env) as server:
        store.promote("m", copy_version(zoo, "ridge", store))
        eventually(lambda: server.forecast("m", body).json()["version"] == 2)
        s3.stop()
        eventually(lambda: "error" in server.get("/models").json())
        assert server.forecast("m", body).json()["version"] == 2
        assert server.get("/readyz").status_code == 200
    with pytest.raises(StoreError, match="cannot list the store s3://bucket"):
        store.catalogs()
