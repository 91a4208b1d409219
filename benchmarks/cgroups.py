"""What it costs the watcher to read every kubelet once a minute, and what nodes that misbehave cost the others.

python -m benchmarks.cgroups [--nodes 1000] [--beside FOLDER]
"""

import argparse
import gzip
import resource
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.rig import pods
from benchmarks.rig.daemons import Daemon, podtailor_of
from benchmarks.rig.fleet import REPLICAS, Fleet
from benchmarks.rig.synthetic import SyntheticApi
from benchmarks.rig.targets import add_beside_option, judge
from benchmarks.scale import wait_until_sampled
from kube.cadvisor import SERIES
from lab import cadvisor
from lab.cadvisor import Cgroup, FakeKubelets
from lab.local import CHECKOUT
from lab.processes import free_port
from lab.rest import Json
from lab.waiting import eventually

PODS_A_NODE = 100
# A workload's replicas are on neighbouring nodes, so each fault has the nodes of whole workloads.
FAULTS = ("hangs", "sends garbage", "sends an endless body", "resets its counters")
FAULTY_NODES = len(FAULTS) * REPLICAS
# With these beside the series that are kept, a pod takes as many bytes as on a real kubelet.
OTHER_SERIES = 22
KEPT = [name.removeprefix("container_") for name in SERIES]


class FleetWithKubelets(Fleet):
    """100 pods of two containers on each node, whose kubelet is a fake on loopback."""

    def __init__(self, node_count: int, kubelets: FakeKubelets) -> None:
        super().__init__(node_count * PODS_A_NODE)
        self.node_count, self._began = node_count, time.time()
        self._cgroups: dict[str, list[Cgroup]] = defaultdict(list)
        self.ports = [kubelets.add(partial(self._answer, number)) for number in range(node_count)]
        self.limited = 0  # The containers of a pod that have a CPU limit.
        self.body_bytes, self._unused = self._unused_series()

    def all_but_pods(self) -> Iterator[Json]:
        for made in super().all_but_pods():
            if made["kind"] == "Node":
                made["status"] |= cadvisor.kubelet_status(self.ports[int(made["metadata"]["name"].split("-")[1])])
            yield made

    def pods(self) -> Iterator[Json]:
        for pod in super().pods():
            containers = pod["spec"]["containers"]
            self.limited = sum("cpu" in container["resources"].get("limits", {}) for container in containers)
            self._cgroups[pod["spec"]["nodeName"]] += [cadvisor.cgroup_of(pod, part["name"]) for part in containers]
            yield pod

    def _unused_series(self) -> tuple[int, bytes]:
        """A node's bytes in all, and the part of its body that is the same on all nodes."""
        kept, others = dict.fromkeys(KEPT, 1e6), {f"memory_other_{number}": 1e6 for number in range(OTHER_SERIES)}
        parts = (("", kept | others), ("", kept | others), ("app", others), ("proxy", others))
        cgroups = [
            Cgroup("team", f"pod-{number}", pods.uid_of(number), name, values, run)
            for number in range(PODS_A_NODE)
            for run, (name, values) in enumerate(parts)
        ]
        whole = cadvisor.exposition([cgroup._replace(values=kept | others) for cgroup in cgroups], self._began)
        return len(whole), gzip.compress(cadvisor.exposition(cgroups, self._began))

    def _answer(self, node: int) -> Iterator[bytes] | list[bytes]:
        fault, now = FAULTS[node // REPLICAS] if node < FAULTY_NODES else "", time.time()
        if answer := dict(zip(FAULTS, (cadvisor.hanging, cadvisor.garbage, cadvisor.endless), strict=False)).get(fault):
            return answer()
        seconds = 10_000 + (now - self._began) * (-1 if fault else 1)
        values = dict.fromkeys(KEPT, seconds / 1000) | {
            "cpu_usage_seconds_total": seconds / 50,
            "memory_working_set_bytes": 6e7 + seconds,
            "memory_total_active_file_bytes": 1e7,
            "memory_rss": 4e7,
            "memory_max_usage_bytes": 9e7,
            "oom_events_total": 0,
        }
        cgroups = (cgroup._replace(values=values) for cgroup in self._cgroups[f"node-{node}"])
        return cadvisor.compressed(self._unused, cadvisor.exposition(cgroups, now))


def start_watcher(stack: ExitStack, api: SyntheticApi, folder: Path, checkout: Path, *flags: str) -> Daemon:
    api.reset()
    port, kubeconfig = free_port(), api.write_kubeconfig(folder / "kubeconfig")
    local = (f"--kubeconfig={kubeconfig}", "--host=127.0.0.1", f"--metrics-port={port}")
    watcher = stack.enter_context(
        Daemon("watcher", [*podtailor_of(checkout), "watcher", *local, *flags], folder, port, checkout)
    )
    ready = watcher.wait_until_ready()
    wait_until_sampled(watcher, api.fleet)
    print(
        f"{' '.join([str(checkout), *flags])}: ready in {ready:.0f} s, {watcher.peak_mebibytes():.0f} MiB", flush=True
    )
    return watcher


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000, help=f"a multiple of {REPLICAS}, above {FAULTY_NODES}")
    add_beside_option(parser)
    options = parser.parse_args()
    if options.nodes % REPLICAS or options.nodes <= FAULTY_NODES:
        parser.error(f"--nodes must be a multiple of {REPLICAS}, above {FAULTY_NODES}")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kubelets = stack.enter_context(FakeKubelets(folder))
        fleet = FleetWithKubelets(options.nodes, kubelets)
        api = stack.enter_context(SyntheticApi(fleet))
        print(f"{options.nodes:,} nodes of {PODS_A_NODE} pods; each sends {fleet.body_bytes / 1e6:.1f} MB before gzip.")
        print(f"{REPLICAS} nodes for each fault: one that {', '.join(FAULTS)}.", flush=True)
        with ExitStack() as running:
            flags = () if options.beside else ("--no-kubelet-metrics",)
            without = start_watcher(running, api, folder, options.beside or CHECKOUT, *flags).peak_mebibytes()
        watcher = start_watcher(stack, api, folder, CHECKOUT, f"--kubelet-ca-file={kubelets.certificate}")
        measure(watcher, fleet, kubelets, without)


def measure(watcher: Daemon, fleet: FleetWithKubelets, kubelets: FakeKubelets, mebibytes_without: float) -> None:
    """Watches two minutes, from when each node has been read once."""
    eventually(lambda: len(kubelets.requests) >= fleet.node_count, "each node to be read", 180, interval=1)
    first, cpu_before = len(kubelets.requests), watcher.cpu_seconds()
    time.sleep(120)
    cores, reads = (watcher.cpu_seconds() - cpu_before) / 120, Counter(port for port, _ in kubelets.requests[first:])
    time.sleep(20)  # The metrics are published every 15 s.
    counts = [reads[port] for port in fleet.ports[FAULTY_NODES:]]
    peak, rate = watcher.peak_mebibytes(), sum(counts) / len(counts) / 2
    judge("each sound node read once a minute", f"{rate:.2f}", abs(rate - 1) < 0.05 and min(counts) >= 1)
    judge("the whole watcher under one core", f"{cores:.2f}", cores < 1)
    more = peak - mebibytes_without
    judge("under 100 MiB more", f"{peak:.0f} against {mebibytes_without:.0f} MiB", more < 100)
    states = ("within_tolerance", "throttled", "not_measured")
    found = [watcher.metric(f'podtailor_cpu_limited_containers{{state="{state}"}}') for state in states]
    lost = FAULTY_NODES * PODS_A_NODE // REPLICAS * fleet.limited
    expected = [len(fleet.services) * fleet.limited - lost, 0, lost]
    figures = ", ".join(f"{count:,.0f} {state}" for count, state in zip(found, states, strict=True))
    judge(
        f"only the {lost} containers of workloads on faulty nodes unmeasured", figures, lost > 0 and found == expected
    )


if __name__ == "__main__":
    main()
