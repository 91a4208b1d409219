"""How fast `podtailor webhook` answers, on one core, beside the Vertical Pod Autoscaler's admission controller.

python -m benchmarks.admission [--vpa PATH] [--rounds 5] [--seconds 4] [--only-rates]

VPA's controller listens on every address, so run the comparison in a network namespace:
unshare -n sh -c 'ip link set lo up && python -m benchmarks.admission --vpa PATH'
"""

import argparse
import os
import shutil
import signal
import statistics
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from benchmarks.rig import fleet, pods, vpa
from benchmarks.rig.cluster import BenchCluster
from benchmarks.rig.daemons import CORES, Hook, Webhook
from benchmarks.rig.load import CONNECTIONS, LoadResult, ReviewLoad, SamplePod
from benchmarks.rig.targets import judge
from lab.rest import UNAVAILABLE, Json
from lab.waiting import eventually
from podtailor.install.hooks import AtUrl, mutating_configuration

REVIEWS = 1000
NODES = 100
CREATES_A_ROUND = 200
NO_HOOK = "no hook"


def expected_requests(service: fleet.Service) -> dict[str, Json]:
    """Both containers follow their usage, but for the memory of `app`, which an OOM kill has raised."""
    known = service.profile(killed=True)["spec"]["containers"]
    requests = {name: {key: container["usage"][key] for key in ("cpu", "memory")} for name, container in known.items()}
    requests["app"]["memory"] = service.floor
    return requests


class Setup:
    """A cluster with one policy for each workload, the hooks that serve it, and its reviews."""

    def __init__(
        self, stack: ExitStack, policies: int, profiles: int, peer: Path | None, limited: bool = False
    ) -> None:
        """If `limited`, the namespace has a quota and a LimitRange."""
        self.policies, self._limited = policies, limited
        self.title = f"{policies:,} {'policy' if policies == 1 else 'policies'}{', quota, LimitRange' * limited}"
        self.cluster = cluster = stack.enter_context(BenchCluster())
        cluster.define(vpa.CRD)
        cluster.seed(map(fleet.node, range(NODES)))
        self.load = self._seed("shop", profiles, for_vpa=False)
        # Podtailor stands aside for a VPA, so the peer has a namespace of its own, with the same workloads.
        self._peers_load = self._seed("peer", profiles, for_vpa=True) if peer else self.load
        self.hooks: list[Hook] = [stack.enter_context(Webhook(cluster.kubeconfig_of("webhook")))]
        if peer:
            self.hooks.append(stack.enter_context(vpa.Vpa(peer, cluster.kubeconfig)))
        for hook in self.hooks:
            hook.wait_until_ready()
            self.load_of(hook.name).check(hook)

    def load_of(self, hook: str) -> ReviewLoad:
        return self._peers_load if hook == "VPA" else self.load

    def _seed(self, namespace: str, profiles: int, for_vpa: bool) -> ReviewLoad:
        services = [fleet.Service(namespace, number) for number in range(profiles)]
        objects, samples = fleet.namespace(namespace), []
        objects += fleet.limits(namespace) if self._limited else []
        objects += [] if for_vpa else [service.profile(killed=True) for service in services]
        for service in services[:: profiles // self.policies]:
            requests, selector = expected_requests(service), {"podSelector": {"matchLabels": {"app": service.name}}}
            revisions = [service.replica_set(revision) for revision in range(REVIEWS // self.policies)]
            policy = fleet.policy(namespace, service.name, selector | fleet.FOLLOW_USAGE)
            objects += [service.deployment(), *revisions, vpa.autoscaler(service, requests) if for_vpa else policy]
            samples += [SamplePod(pods.requested(revision), requests) for revision in revisions]
        self.cluster.seed(objects)
        return ReviewLoad(self.cluster, samples)


def rates(one: Setup, limited: Setup, many: Setup, rounds: int, seconds: int) -> None:
    setups = (one, limited, many)
    runs: dict[tuple[str, Setup], list[LoadResult]] = defaultdict(list)
    for _ in range(rounds):
        for setup in setups:
            for hook in setup.hooks:
                runs[hook.name, setup].append(setup.load_of(hook.name).run(hook, seconds))
    print(f"{REVIEWS:,} reviews of {one.load.mean_bytes:,} bytes over TLS, on {CONNECTIONS} connections.")
    print(f"Medians of {rounds} alternating runs of {seconds} s.")
    print(f"{'':36}{'reviews/s':>11}{'slowest':>9}{'fastest':>9}{'p50 ms':>8}{'p99 ms':>8}{'CPU us':>8}")
    medians = {key: LoadResult(*map(statistics.median, zip(*results, strict=True))) for key, results in runs.items()}
    for (name, setup), run in medians.items():
        spread = [result.rate for result in runs[name, setup]]
        speed = f"{run.rate:>11,.0f}{min(spread):>9,.0f}{max(spread):>9,.0f}"
        print(f"{name:8}{setup.title:28}{speed}{run.median_ms:>8.1f}{run.p99_ms:>8.1f}{run.cpu_us:>8.0f}")
    kept = medians["webhook", many].rate / medians["webhook", one].rate
    judge("1,000 policies, at least 75% of the rate at 1", f"{kept:.0%}", kept >= 0.75)
    for setup in setups:
        if theirs := medians.get(("VPA", setup)):
            ours = medians["webhook", setup]
            times, p99 = ours.rate / theirs.rate, f"{ours.p99_ms:.1f} against {theirs.p99_ms:.1f} ms"
            judge(f"{setup.title}, at least 1.9 times VPA's rate", f"{times:.2f}", times >= 1.9)
            judge(f"{setup.title}, a lower p99", p99, ours.p99_ms < theirs.p99_ms)


def _register(setup: Setup) -> None:
    """Each hook is called for the pods that name it in a label, so that creates can take turns one by one."""
    for hook in setup.hooks:
        address = AtUrl(hook.url.removesuffix("/mutate/pods"), hook.ca_bundle)
        configuration = mutating_configuration(address, "podtailor") | {"metadata": {"name": hook.name.lower()}}
        configuration["webhooks"][0]["objectSelector"] = {"matchLabels": {"hook": hook.name}}
        if isinstance(hook, vpa.Vpa):
            configuration["webhooks"][0]["reinvocationPolicy"] = "Never"  # As it registers itself.
        setup.cluster.create(configuration)


def _create(setup: Setup, turn: int, hook: str) -> float:
    sample = setup.load_of(hook).samples[turn % REVIEWS]
    metadata = sample.pod["metadata"]
    pod = sample.pod | {"metadata": metadata | {"labels": metadata["labels"] | {"hook": hook.replace(" ", "-")}}}
    started = time.perf_counter()
    created = setup.cluster.create(pod, dryRun="All")
    took = time.perf_counter() - started
    if hook != NO_HOOK:
        sample.check(created, hook)
    return 1000 * took


def dry_runs(setup: Setup, rounds: int) -> None:
    _register(setup)
    timings: dict[str, list[float]] = {name: [] for name in (NO_HOOK, *(hook.name for hook in setup.hooks))}
    for name in timings:
        eventually(lambda name=name: _create(setup, 0, name), f"{name} to be called", ignoring=(AssertionError,))
    for turn in range(rounds * CREATES_A_ROUND):
        for name, timing in timings.items():
            timing.append(_create(setup, turn, name))
    medians = {name: statistics.median(timing) for name, timing in timings.items()}
    print(f"\nA dry-run pod create through the API server, {rounds * CREATES_A_ROUND:,} each, in turn.")
    print(f"{'':8}{'p50 ms':>8}{'p99 ms':>8}")
    for name, seconds in timings.items():
        print(f"{name:8}{medians[name]:>8.2f}{statistics.quantiles(seconds, n=100)[-1]:>8.2f}")
    times = medians["webhook"] / medians[NO_HOOK]
    judge("under 2.5 times a create with no hook", f"{times:.2f}", times < 2.5)
    if "VPA" in medians:
        times = medians["webhook"] / medians["VPA"]
        judge("no slower than with VPA's hook", f"{times:.2f} times as long", times <= 1)


def relist(setup: Setup) -> None:
    """The webhook is paused while the API server loses its history, so that the load meets all of the listing."""
    cluster, (webhook, *peers) = setup.cluster, setup.hooks
    for peer in peers:
        peer.kill()
    os.killpg(webhook.pid, signal.SIGSTOP)
    cluster.seed(fleet.namespace("later"))
    cluster.compact()
    cluster.restart_api_server()
    for plural in ("workloadprofiles", "sizingpolicies"):
        path = f"/apis/podtailor.io/v1alpha1/{plural}"
        eventually(lambda path=path: cluster.get(path, limit=1, resourceVersion=0), path, ignoring=UNAVAILABLE)
    # The API server's own work on the lists is kept off the webhook's core, as it is in a cluster.
    for thread in os.listdir(f"/proc/{cluster.processes['kube-apiserver'].pid}/task"):
        os.sched_setaffinity(int(thread), CORES[:-1] or CORES)
    resumed = time.time()
    os.killpg(webhook.pid, signal.SIGCONT)

    def has_listed() -> bool:
        verbs = [call.verb for call in cluster.calls(resumed) if call.resource == "workloadprofiles"]
        return "list" in verbs and verbs[-1] == "watch"

    run = setup.load.run(webhook, 120, until=has_listed)
    if not has_listed():
        raise AssertionError("the webhook did not list its profiles again")
    lists = [call.at for call in cluster.calls(resumed) if call.verb == "list"]
    print(f"\nFull load for {time.time() - resumed:.1f} s, while the caches are listed again:")
    print(f"{len(lists)} pages in {lists[-1] - lists[0]:.1f} s, {run.rate:,.0f} reviews/s, p50 {run.median_ms:.1f} ms.")
    judge("p99 under 25 ms", f"{run.p99_ms:.1f} ms", run.p99_ms < 25)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vpa", type=Path, help="the binary of its admission controller")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=4, help="the length of one run")
    parser.add_argument("--only-rates", action="store_true", help="leave out the dry runs and the relist")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("this benchmark needs wrk, which Debian and conda-forge have under that name")
    if options.vpa and not shutil.which(options.vpa.absolute()):
        parser.error(f"--vpa: {options.vpa} is not a program")
    with ExitStack() as stack:
        one, many = Setup(stack, 1, 1, options.vpa), Setup(stack, 1000, 10_000, options.vpa)
        rates(one, Setup(stack, 1, 1, options.vpa, limited=True), many, options.rounds, options.seconds)
        if not options.only_rates:
            dry_runs(one, options.rounds)
            relist(many)


if __name__ == "__main__":
    main()
