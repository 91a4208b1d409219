"""How long healing takes: `python -m benchmarks.healing`, and with `--node` on a real node."""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.rig.daemons import podtailor_of
from benchmarks.rig.targets import add_beside_option
from lab.cluster import Cluster
from lab.control_plane import ControlPlane
from lab.kubelet import Kubelet
from lab.local import CHECKOUT, apply_policy, podtailor_local
from lab.node.appetites import Appetite, seconds_to_heal
from lab.node.real_node import RealNode, why_not_here
from lab.rest import Json
from lab.waiting import eventually
from lab.workloads import container, deployment
from lab.workloads import pod as new_pod

QUICK_REPEATS = 3
REPLACEMENT_TARGET_SECONDS = 3
ADMISSION_TARGET_SECONDS = 1
ADMISSION = "Seen by admission"
NODE_TARGET_SECONDS = {Appetite(1, 64, 150): 40, Appetite(2, 64, 150): 40, Appetite(2, 256, 900): 75}


def memory_limit(pod: Json) -> str:
    return str(pod["spec"]["containers"][0]["resources"]["limits"]["memory"])


def time_one_replacement(cluster: Cluster, kubelet: Kubelet, namespace: str, app: str) -> tuple[str, float]:
    """From just before the kill is written to the pod's status, to the replacement showing in a list."""
    [pod] = kubelet.run_pods(namespace, 1, f"app={app}")
    killed_at = time.monotonic()
    kubelet.oom_kill(pod)
    [replacement] = eventually(
        lambda: [
            new for new in cluster.pods(namespace, f"app={app}") if new["metadata"]["uid"] != pod["metadata"]["uid"]
        ],
        "a replacement",
        interval=0.02,
    )
    return f"{memory_limit(pod)} -> {memory_limit(replacement)}", time.monotonic() - killed_at


def time_to_admission(cluster: Cluster, kubelet: Kubelet, namespace: str, app: str) -> float:
    """From just before the kill is written, to a dry-run create of a sibling coming back bigger."""
    [pod] = kubelet.run_pods(namespace, 1, f"app={app}")
    sibling = new_pod(app, *pod["spec"]["containers"], volumes=pod["spec"]["volumes"])
    sibling["metadata"]["ownerReferences"] = pod["metadata"]["ownerReferences"]
    killed_at = time.monotonic()
    kubelet.oom_kill(pod)
    eventually(
        lambda: memory_limit(cluster.create(sibling, namespace, dryRun="All")) != memory_limit(pod), interval=0.01
    )
    return time.monotonic() - killed_at


def on_the_played_kubelet(rounds: int) -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    # Each round evicts four pods, and the gate's rate is not what is measured.
    with ControlPlane() as cluster, podtailor_local(cluster, f"--eviction-burst={4 * rounds}"):
        kubelet, namespace = Kubelet(cluster), cluster.create_namespace()
        apply_policy(cluster, namespace, {"memory": {"max": "4Gi"}})
        for app in (f"app-{number}" for number in range(rounds)):
            cluster.create(deployment(app, container(limits={"memory": "256Mi"})), namespace)
            for _ in range(QUICK_REPEATS):
                step, delay = time_one_replacement(cluster, kubelet, namespace, app)
                seconds[step].append(delay)
            seconds[ADMISSION].append(time_to_admission(cluster, kubelet, namespace, app))
    print("From a kill in a pod's status to its replacement being created (real control plane, played kubelet)")
    print(f"{'Step':<18}{'Runs':>5}{'Median s':>10}{'Worst s':>9}{'Target s':>10}")
    for step, taken in seconds.items():
        figures = f"{len(taken):>5}{statistics.median(taken):>10.2f}{max(taken):>9.2f}"
        target = ADMISSION_TARGET_SECONDS if step == ADMISSION else REPLACEMENT_TARGET_SECONDS
        print(f"{step:<18}{figures}{target:>10}{verdict(max(taken), target)}")


def on_a_real_node(rounds: int, checkouts: Sequence[Path]) -> None:
    """The checkouts take turns, each on a new node."""
    if reason := why_not_here():
        sys.exit(f"cannot run: {reason}")
    runs: dict[Path, list[dict[Appetite, float]]] = defaultdict(list)
    for checkout in [*checkouts] * rounds:
        with RealNode() as cluster, podtailor_local(cluster, program=podtailor_of(checkout), cwd=checkout):
            namespace = cluster.create_namespace()
            apply_policy(cluster, namespace, {})
            runs[checkout].append(seconds_to_heal(cluster, namespace, list(NODE_TARGET_SECONDS)))
    print("From creating three Deployments together to every replica running with enough memory (real node)")
    for checkout in checkouts:
        print(f"{checkout}\n{'Replicas, limit, need':<23}{'Runs':>5}{'Median s':>10}{'Worst s':>9}{'Target s':>10}")
        for appetite, target in NODE_TARGET_SECONDS.items():
            taken = [run[appetite] for run in runs[checkout]]
            name = f"{appetite.replicas}, {appetite.limit}Mi, {appetite.need}Mi"
            figures = f"{len(taken):>5}{statistics.median(taken):>10.1f}{max(taken):>9.1f}"
            print(f"{name:<23}{figures}{target:>10}{verdict(max(taken), target)}")


def verdict(worst: float, target: float) -> str:
    return "  met" if worst <= target else "  MISSED"


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--node", action="store_true", help="use a real kubelet in a virtual machine")
    parser.add_argument("--rounds", type=int, help="how often to repeat it (default: 5, or 1 with --node)")
    add_beside_option(parser)
    options = parser.parse_args(arguments)
    if options.beside and not options.node:
        parser.error("--beside needs --node")
    if options.node:
        on_a_real_node(options.rounds or 1, [CHECKOUT, *filter(None, [options.beside])])
    else:
        on_the_played_kubelet(options.rounds or 5)


if __name__ == "__main__":
    main(sys.argv[1:])
