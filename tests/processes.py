"""Real servers on free loopback ports, for tests and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import redis

FORECASTD = str(Path(sys.executable).with_name("forecastd"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(*command, ranks=2):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", ranks, "--no-python"]
    return list(map(str, [*launcher, "--master-addr", "127.0.0.1", "--master-port", free_port(), *command]))


def eventually(condition, seconds=30, pause=0.05):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)
    return value


def clean_environment(**extra):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("FORECASTD_", "AWS_"))}
    return inherited | extra


class Process:
    """A child that listens on a port; as a context manager, it is ended on the way out."""

    def __init__(self, command, port, env=None, cwd=None, core=None):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self._command = [str(word) for word in (command if core is None else ["taskset", "-c", core, *command])]
        self._options = {"env": clean_environment(**(env or {})), "cwd": cwd}
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self.start()

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, start_new_session=True, **self._options
            )
        try:
            eventually(lambda: self.process.poll() is not None or self.listening(), 120, 0.01)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.stop()
            raise

    def listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @property
    def log(self):
        return self._log.read_text()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        if self.process.poll() is None:
            # A child may have left the group, as BentoML's workers do.
            children = psutil.Process(self.process.pid).children(recursive=True)
            os.killpg(self.process.pid, signal.SIGKILL)
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()


class RedisServer(Process):
    def __init__(self, *flags, core=None):
        port = free_port()
        super().__init__(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", *flags], port, core=core)
        self.url = f"redis://127.0.0.1:{port}"
        self.client = redis.Redis.from_url(self.url)


class Server(Process):
    def __init__(self, store, *flags, program=FORECASTD, device="cpu", **options):
        port = free_port()
        super().__init__(
            [program, "serve", "--store", store, "--port", port, "--device", device, *flags], port, **options
        )
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.get = self.http.get
        self.get("/livez")

    def forecast(self, name, body, **parameters):
        return self.http.post(f"/forecast/{name}", json=body, params=parameters)

    def metric(self, name):
        """The sum of the samples whose line starts with `name`."""
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))

    def __exit__(self, *details):
        self.http.close()
        super().__exit__(*details)
