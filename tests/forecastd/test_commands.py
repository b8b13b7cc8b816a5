import csv
import io
import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import forecastd
from forecastd.cli.main import main
from tests.models import WINDOW, csv_of, forecast_of, frame_of, waves
from tests.processes import FORECASTD, Server, clean_environment


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder that holds data.csv, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", clean_environment())
    (tmp_path / "data.csv").write_text(csv_of(waves()))

    def command(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as refusal:
            status = refusal.code
        return status, *capsys.readouterr()

    return command


def test_a_week_in_the_life_of_a_model(run):
    status, out, _ = run("train", "data.csv", "--model", "ridge", "--name", "m", "--json")
    first = json.loads(out)
    assert (status, first["version"], first["freq"], first["promoted"]) == (0, 1, "h", True)
    assert set(first["backtest"]) == {"model", "naive", "seasonal_naive", "ridge"}

    _, out, _ = run("train", "data.csv", "--model", "naive", "--name", "m")
    assert "A baseline wins: ridge is better" in out
    assert "is not the default: it is worse than version 1" in out
    assert "forecastd promote m 2" in out

    assert json.loads(run("evaluate", "m", "data.csv", "--json")[1])["backtest"] == first["backtest"]
    assert json.loads(run("promote", "m", 2, "--json")[1])["aliases"] == {"default": 2}
    assert "version 1 again" in run("rollback", "m")[1]
    assert json.loads(run("prune", "m", "--keep", 0, "--json")[1])["removed"] == [2]
    [listed] = json.loads(run("models", "--json")[1])["models"]
    assert (listed["aliases"], [v["architecture"] for v in listed["versions"]]) == ({"default": 1}, ["ridge"])
    assert run("models")[1].splitlines()[1].split()[:4] == ["m", "1", "default", "ridge"]


def test_predict_prints_what_http_answers(run, zoo, zoo_path, server):
    words = ("predict", "cgmf", "data.csv", "--store", zoo_path, "--quantiles", "0.1,0.9", "--horizon", 2)
    table = pd.read_csv(io.StringIO(run(*words)[1]), index_col="timestamp")
    expected = forecast_of(zoo.open("cgmf").forecaster(), waves(), horizon=2, levels=(0.9,))
    assert list(table.index) == ["2026-02-20T00:00:00+00:00", "2026-02-20T01:00:00+00:00"]
    np.testing.assert_allclose(table[["north", "south", "east"]], expected.points)
    np.testing.assert_allclose(table["south q0.9"], expected.quantiles[0.9][:, 1])
    answer = server.http.post(
        "/forecast/cgmf?quantiles=0.1,0.9&horizon=2", content=csv_of(waves()), headers={"Content-Type": "text/csv"}
    )
    assert json.loads(run(*words, "--json")[1]) == answer.json()


def test_long_tables_are_those_of_python_and_versions_share_their_rows(run, tmp_path):
    frame_of(waves(1300), ["=north", "a,b", "east"]).tz_convert("Europe/Berlin").to_csv("data.csv")
    for model, rows in (("naive", 600), ("ridge", 1000)):
        pd.read_csv("data.csv")[:rows].to_csv("part.csv", index=False)
        run("train", "part.csv", "--model", model, "--name", "m", "--window", WINDOW, "--horizon", 4)
    old, new = (forecastd.load("m", version=version) for version in (1, 2))

    def read(source):
        table = pd.read_csv(source, parse_dates=["ds"])
        assert table["unique_id"][0] == "'=north"
        return table.replace({"'=north": "=north"}).astype({"ds": "datetime64[us, UTC+01:00]"})

    printed = run("predict", "m", "data.csv", "--version", 2, "--long", "--quantiles", 0.1)[1]
    pd.testing.assert_frame_equal(read(io.StringIO(printed)), new.predict("data.csv", quantiles=[0.1]))

    words = ("evaluate", "m", "data.csv", "--version", 1, "--version", 2, "--every", 4)
    expected = old.backtest("data.csv", against=[new], every=4, quantiles=[0.1, 0.9])
    out = run(*words, "--forecasts", "table.csv", "--by-series")[1]
    assert [words in out for words in ("naive (v1)", "ridge (v2)", "a,b     v2")] == [True] * 3
    pd.testing.assert_frame_equal(read("table.csv").drop(columns="cutoff"), expected.drop(columns="cutoff"))
    document = json.loads(run(*words, "--forecasts", "table.parquet", "--json")[1])
    pd.testing.assert_frame_equal(pd.read_parquet("table.parquet").iloc[:, 3:], expected.iloc[:, 3:])
    east = expected.query("unique_id == 'east'")
    assert document["by_series"]["v2"]["east"]["mae"] == pytest.approx((east["v2"] - east["y"]).abs().mean())


def test_what_was_missing_in_training_is_missing_in_serving_and_names_stay_text(run, tmp_path):
    values = waves(300)
    values[[7, -1], 0] = -200
    pd.DataFrame(values, columns=["=1+1", "b", "c"]).to_csv("odd.csv", index=False, sep=";", decimal=",")
    assert json.loads(run("inspect", "odd.csv", "--missing-values=-200", "--json")[1])["missing"] == 2
    run("train", "odd.csv", "--model", "naive", "--window", WINDOW, "--missing-values=-200")
    header, first, *_ = csv.reader(io.StringIO(run("predict", "naive", "odd.csv")[1]))
    assert (header[:2], float(first[1])) == (["step", "'=1+1"], pytest.approx(values[-2, 0]))
    with Server(tmp_path / "models") as server:
        document = server.forecast("naive", {"window": values.tolist()}).json()
    assert (document["filled"], document["forecast"][0][0]) == ({"=1+1": 1}, pytest.approx(values[-2, 0]))


def test_headers_never_collide_and_a_code_in_the_last_rows_is_named(run):
    table = frame_of(waves(300), ["x", "x q0.1", "timestamp"])
    table.to_csv("odd.csv")
    run("train", "odd.csv", "--model", "naive", "--no-refit")
    table.iloc[-1, 0] = -999
    table.to_csv("odd.csv")
    _, out, notes = run("predict", "naive", "odd.csv", "--quantiles", 0.1)
    header, first, *_ = csv.reader(io.StringIO(out))
    assert header == ["timestamp_", "x", "x q0.1", "timestamp", "x q0.1_", "x q0.1 q0.1", "timestamp q0.1"]
    assert float(first[1]) == pytest.approx(table.iloc[-2, 0])
    assert "'x' has a reading of -999 at 2026-01-13T11:00:00+00:00" in notes


def test_predict_takes_coming_values_from_the_end_of_the_file(run, zoo_path, tmp_path):
    assert "add 4 rows to the end" in run("predict", "dsanet-known", "data.csv", "--store", zoo_path)[2]
    values = waves()
    values[-4:, 1:] = np.nan
    (tmp_path / "ahead.csv").write_text(csv_of(values))
    lines = run("predict", "dsanet-known", "ahead.csv", "--store", zoo_path)[1].splitlines()
    assert (lines[0], lines[1][:19], len(lines)) == ("timestamp,south", "2026-02-19T20:00:00", 5)


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_plots(run, zoo_path, tmp_path, command):
    assert run(command, "ridge", "data.csv", "--store", zoo_path, "--plot", "picture.png")[0] == 0
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train absent.csv", "absent.csv"),
        ("train data.csv --window 5000", "rows; found 1200"),
        ("train data.csv --split 0.5,0.6", "three shares"),
        ("train data.csv --name ../up", "a model name must be"),
        ("train data.csv --bounds north=3:1", "--bounds: the lower bound must not be above"),
        ("train data.csv --model ridge --set neighbours=9", "for ridge, --set takes nothing; found 'neighbours'"),
        ("train data.csv --time-column when", "--time-column names 'when'"),
        ("evaluate m data.csv --forecasts data.csv", "would write over the readings"),
        ("train data.csv --holidays XX", "US or DE-BY"),
        ("train data.csv --store data.csv", "the store"),
        ("predict m data.csv", "the store is empty"),
        ("predict m data.csv --plot picture.txt", "ending in .png"),
        ("serve --port 99999", "--port (FORECASTD_PORT)"),
        ("serve --redis-url nonsense", "--redis-url must look like"),
        ("serve --store ftp://somewhere", "a folder or s3://"),
    ],
)
def test_a_mistake_is_one_message(run, words, message):
    status, out, errors = run(*words.split())
    assert (status != 0, out) == (True, "")
    assert message in errors.splitlines()[-1]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("words", ["serve", "train data.csv"])
def test_asking_for_an_absent_gpu_is_an_error(run, words):
    assert "--device=cuda needs a CUDA GPU" in run(*words.split(), "--device", "cuda")[2]


@pytest.mark.gpu
@pytest.mark.parametrize("model", ["cgmf", "dsanet"])
def test_training_and_serving_on_a_gpu(run, tmp_path, model):
    assert (
        json.loads(run("train", "data.csv", "--model", model, "--max-steps", 50, "--json")[1])["fit"]["device"]
        == "cuda"
    )
    with Server(tmp_path / "models", device="auto") as server:
        assert server.get(f"/models/{model}").json()["runtime"] == "torch"
        assert server.forecast(model, {"window": waves().tolist()}).status_code == 200


def test_without_torch_training_says_what_to_install(run):
    script = "import sys; sys.modules['torch'] = None\n"
    script += "from forecastd.cli.main import main; exit(main(['train', 'data.csv']))"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n"), '".[train]"' in result.stderr) == (1, 1, True)


def test_ctrl_c_publishes_nothing(run):
    command = [FORECASTD, "train", "data.csv", "--max-steps", "1000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=_hear_ctrl_c) as trainer:
        assert any("s left" in line for line in trainer.stderr)
        trainer.send_signal(signal.SIGINT)
        assert (trainer.stderr.read(), trainer.wait()) == ("forecastd: interrupted\n", 130)
    assert json.loads(run("models", "--json")[1]) == {"models": []}


def _hear_ctrl_c():
    # A shell that runs the tests in the background has its children ignore it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
