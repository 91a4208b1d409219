"""Time and memory of `podtailor scan`, through a real API server and a real Prometheus with eight days of series."""

import argparse
import functools
import json
import math
import os
import random
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import pods
from benchmarks.rig.cluster import BenchCluster
from benchmarks.rig.fleet import PODS_A_NODE, WORKLOADS_A_NAMESPACE, Service, namespace, node
from benchmarks.rig.prometheus_stand_in import MadeUpPod, PrometheusStandIn
from kube.times import DAY, HOUR
from lab.pod_status import timestamp
from lab.prometheus import MI, PrometheusServer, Recorded, encode_samples, encode_usage, labelled
from lab.rest import Json
from podtailor.output.terminal import table

REPLICAS = 2
SCRAPE_SECONDS = 120
DAYS = 8
# Prometheus keeps every sample that it is sent in memory.
PROMETHEUS_BYTES_A_WORKLOAD = 2 * 2**20


def replicas_of(service: Service, nodes: int) -> list[Json]:
    pod, first = (
        pods.running(service.replica_set(0, REPLICAS), timestamp(time.time() - DAYS * DAY)),
        service.number * REPLICAS,
    )
    return [pods.replica(pod, index, f"node-{index % nodes}") for index in range(first, first + REPLICAS)]


def objects(services: list[Service], nodes: int) -> Iterator[Json]:
    yield from map(node, range(nodes))
    for name in dict.fromkeys(service.namespace for service in services):
        yield from namespace(name)
    for service in services:
        yield from (service.deployment(), service.replica_set(0, REPLICAS), *replicas_of(service, nodes))


@functools.cache
def usage(millis: int, mebibytes: int, replica: int, now: int) -> dict[str, bytes]:
    """A daily wave with noise. Containers of one size share their samples, which are slow to encode."""
    noise = random.Random(f"{millis} {replica}")

    def share(at: int, swing: float) -> float:
        return 1 - swing * (1 + math.sin(2 * math.pi * at / DAY) + noise.random()) / 3

    times = range(now - DAYS * DAY, now + 1, SCRAPE_SECONDS)
    used = encode_usage(times, lambda at: millis / 1000 * share(at, 0.6), lambda at: mebibytes * share(at, 0.15))
    return used | {
        "container_memory_rss": encode_samples(times, lambda at: round(0.7 * mebibytes * MI * share(at, 0.15))),
        "container_memory_total_active_file_bytes": encode_samples(times, lambda _: mebibytes * MI // 10),
    }


def series(services: list[Service], nodes: int, now: int) -> Iterator[Recorded]:
    """cAdvisor's CPU and memory, and kube-state-metrics' owners."""
    ones = encode_samples(range(now - DAYS * DAY, now + 1, HOUR), lambda _: 1)
    for service in services:
        replica_set = service.replica_set()["metadata"]["name"]
        owner = {"namespace": service.namespace, "owner_kind": "Deployment", "owner_name": service.name}
        yield from labelled({"kube_replicaset_owner": ones}, replicaset=replica_set, **owner)
        for replica, pod in enumerate(replicas_of(service, nodes)):
            about = {"namespace": service.namespace, "pod": pod["metadata"]["name"]}
            yield from labelled({"kube_pod_owner": ones}, owner_kind="ReplicaSet", owner_name=replica_set, **about)
            yield from labelled({"kube_pod_status_phase": ones}, phase="Running", **about)
            for name, used in service.used.items():
                yield from labelled(usage(*used, replica, now), container=name, job="kubelet", **about)


def made_up_pods(services: list[Service], nodes: int) -> Iterator[MadeUpPod]:
    for service in services:
        for pod in replicas_of(service, nodes):
            meta = pod["metadata"]
            yield MadeUpPod(service.namespace, meta["name"], meta["ownerReferences"][0]["name"], service.used)


def measure(command: list[str], output: Path, prometheus: PrometheusServer | PrometheusStandIn) -> list[str]:
    """Wall time, the command's CPU time, a real Prometheus's CPU time, and the command's peak memory."""

    def prometheus_seconds() -> float:
        if isinstance(prometheus, PrometheusStandIn):
            return math.nan
        fields = Path(f"/proc/{prometheus.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    started, served = time.monotonic(), prometheus_seconds()
    with output.open("wb") as file, subprocess.Popen(command, stdout=file) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{shlex.join(command)} failed")
    spent = (time.monotonic() - started, used.ru_utime + used.ru_stime, prometheus_seconds() - served)
    times = ("stand-in" if math.isnan(seconds) else f"{seconds:.1f} s" for seconds in spent)
    return [*times, f"{used.ru_maxrss / 1024:.0f} MiB"]


def run(count: int, krr: str | None, stand_in: bool) -> Iterator[list[str]]:
    services = [Service(f"team-{number // WORKLOADS_A_NAMESPACE}", number) for number in range(count)]
    nodes = math.ceil(count * REPLICAS / PODS_A_NODE)
    server = PrometheusStandIn(made_up_pods(services, nodes)) if stand_in else PrometheusServer()
    with BenchCluster() as cluster, server as prometheus:
        cluster.seed(objects(services, nodes))
        if isinstance(prometheus, PrometheusServer):
            prometheus.write(series(services, nodes, int(time.time())))
        flags = ["--kubeconfig", str(cluster.kubeconfig), "--prometheus-url", prometheus.url]
        output = cluster.folder / "out"
        scan = [sys.executable, "-m", "podtailor", "scan", "-A", "-o", "json", *flags]
        yield ["podtailor scan", f"{count:,}", *measure(scan, output, prometheus)]
        # Only its head is read: a larger parent would count toward the next command's peak memory.
        with output.open() as report:
            if f'"measured": {count},' not in report.read(2**16):
                raise RuntimeError("the scan did not size every workload")
        if krr:
            command = [
                *shlex.split(krr),
                "simple",
                "--quiet",
                "-f",
                "json",
                "--history_duration",
                str(DAYS * 24),
                *flags,
            ]
            yield ["krr simple", f"{count:,}", *measure(command, output, prometheus)]
            sized = [
                row["recommended"]["requests"]["memory"]["value"] for row in json.loads(output.read_text())["scans"]
            ]
            if sum(isinstance(request, float) for request in sized) != count * len(services[0].used):
                raise RuntimeError("KRR did not size every container")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scan", description=__doc__)
    parser.add_argument("--workloads", type=int, nargs="+", default=[200, 2000], help="one run for each number")
    parser.add_argument("--krr", metavar="COMMAND", help="how to run KRR, to compare with")
    parser.add_argument("--stand-in", action="store_true", help="play Prometheus, for sizes that it has no memory for")
    options = parser.parse_args()
    most = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2 // PROMETHEUS_BYTES_A_WORKLOAD
    if options.stand_in and options.krr:
        parser.error("the stand-in answers only the queries of scan")
    if max(options.workloads) > most and not options.stand_in:
        parser.error(f"Prometheus would take over half of the memory; give --stand-in, or at most {most:,} workloads")
    rows = [row for count in options.workloads for row in run(count, options.krr, options.stand_in)]
    print(f"Each workload has {REPLICAS} pods of 2 containers, scraped every {SCRAPE_SECONDS} s for {DAYS} days.")
    print("\n".join(table([["", "WORKLOADS", "TIME", "OWN CPU", "PROMETHEUS'S CPU", "PEAK MEMORY"], *rows])))


if __name__ == "__main__":
    main()
