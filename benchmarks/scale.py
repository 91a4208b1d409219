"""What the two processes cost as the cluster grows, and how the watcher takes a storm of kills.

python -m benchmarks.scale [--only growth|storm|synthetic] [--seconds 60] [--beside FOLDER]
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.rig.cluster import BenchCluster
from benchmarks.rig.daemons import Daemon, Watcher, Webhook
from benchmarks.rig.fleet import Fleet, Service
from benchmarks.rig.synthetic import SyntheticApi
from benchmarks.rig.targets import add_beside_option, judge
from lab import pod_status
from lab.local import CHECKOUT
from lab.metrics_api import MetricsApi
from lab.rest import Json
from lab.waiting import eventually

SMALL, LARGE, LARGEST = 2_000, 20_000, 150_000
KILLED = 1000
# The gate's defaults.
BURST, EVICTIONS_A_SECOND = 10, 0.5
STORM_SECONDS = 45
READS = ("get", "list", "watch")
KILLS, SAMPLED = "podtailor_oom_kills_total", "podtailor_usage_sampled_workloads"


class Cost(NamedTuple):
    ready_seconds: float
    mebibytes: float
    millicores: float
    requests_a_minute: float


class FleetMetrics(MetricsApi):
    """Answers from the fleet itself: listing the live pods for each answer would cost more than all else."""

    fleet: Fleet

    def usage(self, path: str, selectors: dict[str, str]) -> list[Json]:
        return self.fleet.pod_metrics(path.split("/")[-2]) if path.endswith("/pods") and not selectors else []


def start(
    stack: ExitStack, webhook_config: Path, watcher_config: Path, checkout: Path = CHECKOUT
) -> dict[Daemon, float]:
    """One after the other, each with its seconds to ready."""
    webhook = stack.enter_context(Webhook(webhook_config, checkout))
    ready: dict[Daemon, float] = {webhook: webhook.wait_until_ready()}
    watcher = stack.enter_context(Watcher(watcher_config, checkout))
    return ready | {watcher: watcher.wait_until_ready()}


def wait_until_sampled(watcher: Daemon, fleet: Fleet) -> None:
    eventually(lambda: watcher.metric(SAMPLED) == len(fleet.services), "usage of each workload", 300, interval=0.5)


def millicores(daemons: list[Daemon], seconds: int) -> list[float]:
    before = [daemon.cpu_seconds() for daemon in daemons]
    time.sleep(seconds)
    return [1000 * (daemon.cpu_seconds() - used) / seconds for daemon, used in zip(daemons, before, strict=True)]


def print_costs(pod_count: int, costs: dict[str, Cost]) -> None:
    print(f"\n{f'{pod_count:,} pods':14}{'ready s':>8}{'peak MiB':>10}{'idle mCPU':>11}{'requests/min':>14}")
    for name, cost in costs.items():
        figures = f"{cost.ready_seconds:>8.1f}{cost.mebibytes:>10.0f}{cost.millicores:>11.1f}"
        print(f"{name:14}{figures}{cost.requests_a_minute:>14.0f}", flush=True)


def killed_pod(fleet: Fleet, service: Service) -> Json:
    """Killed just after its start, and in back-off: the case that calls for an eviction."""
    pod, now = fleet.pods_of(service)[0], pod_status.timestamp(time.time())
    pod_status.restart(pod, "app", now)
    pod_status.kill(pod, "app", now, "backoff", 137)
    return pod


def kill_many(cluster: BenchCluster, fleet: Fleet, watcher: Daemon) -> float:
    """Returns the seconds until every kill is recorded."""
    killed = [killed_pod(fleet, service) for service in fleet.services[:KILLED]]
    started, cpu_before = time.time(), watcher.cpu_seconds()
    cluster.seed(killed)
    eventually(lambda: watcher.metric(KILLS) >= KILLED, "each kill to be recorded", 300, interval=0.5)
    took, cpu = time.time() - started, watcher.cpu_seconds() - cpu_before
    meanwhile = Counter(f"{call.verb} {call.resource}" for call in cluster.calls(started))
    time.sleep(max(0, STORM_SECONDS - took))
    calls, watched = cluster.calls(started), time.time() - started
    stored = [
        body["spec"]["containers"]["app"] for body in cluster.items("/apis/podtailor.io/v1alpha1/workloadprofiles")
    ]
    recorded = sum(container.get("killCount") == 1 and "floor" in container for container in stored)
    evictions = [call.at for call in calls if call.resource == "pods/eviction"]
    # A request arrives a little after the gate has let it through, so each span is given a second.
    keeps_rate = all(
        count <= BURST + EVICTIONS_A_SECOND * (last - first + 1)
        for index, first in enumerate(evictions)
        for count, last in enumerate(evictions[index:], start=1)
    )
    resizes = sum(call.resource == "pods/resize" for call in calls)
    print(f"\nOne pod in each of {KILLED:,} workloads killed at once. In the next {watched:.0f} s:")
    print(
        f"{len(calls):,} requests, {resizes:,} of them resizes; the watcher's peak, {watcher.peak_mebibytes():.0f} MiB."
    )
    print(
        f"Until all were recorded: {cpu:.1f} s of the watcher's CPU, and the requests {dict(meanwhile.most_common(5))}."
    )
    judge("all recorded within 30 s", f"{recorded:,} in {took:.1f} s", recorded == KILLED and took <= 30)
    judge("evictions keep to 30 a minute, in bursts of 10", f"{len(evictions)}", bool(evictions) and keeps_rate)
    return took


def cluster_of(stack: ExitStack, fleet: Fleet) -> BenchCluster:
    cluster = stack.enter_context(BenchCluster())
    cluster.seed(fleet.all_but_pods())
    cluster.seed(fleet.pods())
    stack.enter_context(FleetMetrics(cluster)).fleet = fleet
    return cluster


def storm(checkout: Path) -> float:
    fleet = Fleet(LARGE)
    with ExitStack() as stack:
        cluster = cluster_of(stack, fleet)
        _, watcher = start(stack, cluster.kubeconfig_of("webhook"), cluster.kubeconfig_of("watcher"), checkout)
        wait_until_sampled(watcher, fleet)
        print(f"\n{checkout}, {LARGE:,} pods", end="")
        return kill_many(cluster, fleet, watcher)


def real(pod_count: int, seconds: int) -> dict[str, Cost]:
    fleet = Fleet(pod_count)
    with ExitStack() as stack:
        cluster = cluster_of(stack, fleet)
        ready = start(stack, cluster.kubeconfig_of("webhook"), cluster.kubeconfig_of("watcher"))
        _, watcher = ready
        wait_until_sampled(watcher, fleet)
        began = time.time()
        used, calls = millicores(list(ready), seconds), cluster.calls(began)
        requests = Counter(call.account for call in calls)
        costs = {
            daemon.name: Cost(ready[daemon], daemon.peak_mebibytes(), cpu, requests[daemon.name] * 60 / seconds)
            for daemon, cpu in zip(ready, used, strict=True)
        }
        print_costs(pod_count, costs)
        writes = Counter(call.resource for call in calls if call.verb not in READS)
        renewals = writes.pop("leases", 0)
        judge("no writes while nothing changes", f"{dict(writes) or 0}, beside {renewals} to the lease", not writes)
    return costs


def growth(seconds: int) -> None:
    small, large = real(SMALL, seconds), real(LARGE, seconds)
    watcher, webhook = large["watcher"], large["webhook"]
    print(f"\nAt {LARGE:,} pods:")
    judge("the watcher under 200 MiB", f"{watcher.mebibytes:.0f}", watcher.mebibytes < 200)
    judge("the watcher ready within 30 s", f"{watcher.ready_seconds:.1f}", watcher.ready_seconds <= 30)
    judge("the webhook under 130 MiB", f"{webhook.mebibytes:.0f}", webhook.mebibytes < 130)
    for name in large:
        times = [more / less if less else float("inf") for more, less in zip(large[name], small[name], strict=True)]
        figures = ", ".join(f"{ratio:.1f}" for ratio in times)
        judge(f"each of the {name}'s figures at most 10 times that at {SMALL:,}", figures, max(times) <= 10)


def synthetic(api: SyntheticApi, seconds: int, checkout: Path) -> float:
    """Returns the pod changes that the watcher takes in a second."""
    fleet = api.fleet
    with ExitStack() as stack:
        kubeconfig = api.write_kubeconfig(Path(stack.enter_context(tempfile.TemporaryDirectory()), "kubeconfig"))
        api.reset()
        ready = start(stack, kubeconfig, kubeconfig, checkout)
        _, watcher = ready
        wait_until_sampled(watcher, fleet)
        print(f"\n{checkout}, {fleet.pod_count:,} pods on {fleet.node_count:,} nodes, from a synthetic stream")
        print(f"{'':14}{'ready s':>8}{'peak MiB':>10}{'idle mCPU':>11}")
        for daemon, cpu in zip(ready, millicores(list(ready), seconds), strict=True):
            print(f"{daemon.name:14}{ready[daemon]:>8.1f}{daemon.peak_mebibytes():>10.0f}{cpu:>11.1f}", flush=True)
        started, cpu_before = time.monotonic(), watcher.cpu_seconds()
        api.restart_every_pod(last=killed_pod(fleet, fleet.services[0]))
        eventually(lambda: watcher.metric(KILLS), "the kill at the end of the stream", 600, interval=0.5)
        rate, peak = fleet.pod_count / (time.monotonic() - started), watcher.peak_mebibytes()
        cpu = (watcher.cpu_seconds() - cpu_before) / fleet.pod_count * 1e6
        print(f"Then each pod changes once, in random order: {rate:,.0f} changes a second, {cpu:.0f} us of CPU each.")
        judge("the watcher at most 400 MiB", f"{peak:.0f}", peak <= 400)
        return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["growth", "storm", "synthetic"])
    parser.add_argument("--seconds", type=int, default=60, help="how long an idle process is watched")
    parser.add_argument("--pods", type=int, default=LARGEST, help="in the synthetic cluster")
    add_beside_option(parser)
    options = parser.parse_args()
    if options.only in (None, "growth"):
        growth(options.seconds)
    if options.only in (None, "storm"):
        ours = storm(CHECKOUT)
        if options.beside:
            theirs = storm(options.beside)
            judge(f"{KILLED:,} kills as fast as the other", f"{ours:.1f} s against {theirs:.1f} s", ours <= theirs)
    if options.only in (None, "synthetic"):
        with SyntheticApi(Fleet(options.pods)) as api:
            ours = synthetic(api, options.seconds, CHECKOUT)
            if options.beside:
                theirs = synthetic(api, options.seconds, options.beside)
                judge("as many changes a second as the other", f"{ours:,.0f} against {theirs:,.0f}", ours >= theirs)


if __name__ == "__main__":
    main()
