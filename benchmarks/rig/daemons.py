"""Runs the shipped processes on loopback, and reads what they cost from /proc."""

import os
import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import urllib3

from certs.folder import write_self_signed
from lab.local import CHECKOUT, FROM_CHECKOUT
from lab.processes import Process, free_port
from lab.waiting import eventually

CORES = sorted(os.sched_getaffinity(0))
ON_SERVER_CORE = ("taskset", "-c", str(CORES[-1]))
ON_CLIENT_CORE = ("taskset", "-c", str(CORES[0]))


def podtailor_of(checkout: Path) -> Sequence[str]:
    """The command to run in a checkout. Another release may need other libraries, so its own .venv comes first."""
    own = checkout / ".venv" / "bin" / "python"
    return (str(own), "-m", "podtailor") if checkout != CHECKOUT and own.exists() else FROM_CHECKOUT


def environment() -> dict[str, str]:
    """As in the image: one heap, and cached bytecode, which is kept outside the checkout."""
    cache = Path(tempfile.gettempdir(), f"podtailor-bytecode-{os.getuid()}")
    return {**os.environ, "MALLOC_ARENA_MAX": "1", "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(cache)}


class Daemon(Process):
    """A process that serves /metrics, and `ready_path`, on a plain port."""

    ready_path = "/readyz"

    def __init__(
        self, name: str, command: Sequence[str], folder: Path, metrics_port: int, checkout: Path = CHECKOUT
    ) -> None:
        self.name = name
        self._plain_url = f"http://127.0.0.1:{metrics_port}"
        self._started = time.monotonic()
        super().__init__(command, folder / f"{name}-{metrics_port}.log", env=environment(), cwd=checkout)

    def wait_until_ready(self) -> float:
        """Returns the seconds since it was started."""

        def is_ready() -> bool:
            self.check_alive()
            return urllib3.request("GET", self._plain_url + self.ready_path, retries=False, timeout=10).status == 200

        eventually(is_ready, f"{self.name} to be ready", 300, interval=0.1, ignoring=(urllib3.exceptions.HTTPError,))
        return time.monotonic() - self._started

    def metric(self, name: str) -> float:
        """The sum over its labels. Only this metric is asked for, so that polling takes little from the process."""
        only = {"name[]": name.partition("{")[0]}
        text = urllib3.request("GET", f"{self._plain_url}/metrics", fields=only, timeout=60).data.decode()
        return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)))

    def cpu_seconds(self) -> float:
        ticks = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13] for pid in self._family()]
        return sum(int(user) + int(system) for user, system in ticks) / os.sysconf("SC_CLK_TCK")

    def peak_mebibytes(self) -> float:
        """The largest process's peak resident size, plus what the others do not share with it."""
        *others, largest = sorted(self._family(), key=lambda pid: kibibytes(pid, "status", "VmHWM"))
        private = sum(kibibytes(pid, "smaps_rollup", "Private_(?:Clean|Dirty)") for pid in others)
        return (kibibytes(largest, "status", "VmHWM") + private) / 1024

    def _family(self) -> list[int]:
        """The process and those that it has forked, without the shell that `Process` leaves beside it."""
        children = map(int, Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split())
        program = os.readlink(f"/proc/{self.pid}/exe")
        return [self.pid, *(pid for pid in children if os.readlink(f"/proc/{pid}/exe") == program)]


class Hook(Daemon):
    """An admission hook for pods, at `url`."""

    url: str
    ca_bundle: bytes

    def _make_certificate(self, folder: Path, port: int) -> Path:
        certificates = folder / f"certificates-{port}"
        certificates.mkdir()
        self.ca_bundle = write_self_signed(certificates, ["127.0.0.1"])
        self.url = f"https://127.0.0.1:{port}/mutate/pods"
        return certificates


class Webhook(Hook):
    def __init__(self, kubeconfig: Path, checkout: Path = CHECKOUT) -> None:
        folder, port, metrics_port = kubeconfig.parent, free_port(), free_port()
        flags = (f"--port={port}", f"--cert-dir={self._make_certificate(folder, port)}")
        command = [*ON_SERVER_CORE, *_podtailor("webhook", kubeconfig, metrics_port, checkout), *flags]
        super().__init__("webhook", command, folder, metrics_port, checkout)


class Watcher(Daemon):
    def __init__(self, kubeconfig: Path, checkout: Path = CHECKOUT) -> None:
        metrics_port = free_port()
        command = _podtailor("watcher", kubeconfig, metrics_port, checkout)
        super().__init__("watcher", command, kubeconfig.parent, metrics_port, checkout)


def _podtailor(command: str, kubeconfig: Path, metrics_port: int, checkout: Path = CHECKOUT) -> list[str]:
    flags = (f"--kubeconfig={kubeconfig}", "--host=127.0.0.1", f"--metrics-port={metrics_port}")
    return [*podtailor_of(checkout), command, *flags]


def kibibytes(pid: int, file: str, field: str) -> int:
    return sum(map(int, re.findall(rf"^{field}:\s+(\d+) kB", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)))
