import json
import subprocess

from tests.processes import FORECASTD, Process, free_port


def test_the_demo_trains_serves_beside_another_app_py_and_prints_a_line_that_works(tmp_path):
    for module in ("app", "forecastd"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('the wrong module was imported')")
    port = free_port()
    with Process([FORECASTD, "demo", "--port", port, "--workers", 2], port, cwd=tmp_path) as demo:
        assert "simulated" in demo.log
        assert demo.log.count("This model beats the best baseline") == 2
        [line] = [line for line in demo.log.splitlines() if line.startswith("curl")]
        answer = json.loads(subprocess.run(line, shell=True, capture_output=True, check=True, timeout=60).stdout)
        assert (len(answer["forecast"]), len(answer["series"])) == (24, 6)
    again = subprocess.run([FORECASTD, "demo", "--no-serve"], cwd=tmp_path, capture_output=True, check=True)
    assert b"Training" not in again.stderr
