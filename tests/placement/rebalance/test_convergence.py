"""On random clusters, planning again and again comes to rest, and breaks no rule on the way."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from kube.node_needs import read_resource_list
from lab.lopsided import GPU, lopsided
from placement.rebalance.planner import plan
from tests.placement.planning import BOTH, DUPLICATES, UTILIZATION, read, spec


def by(resources, low, high, **more):
    thresholds = {"thresholds": dict.fromkeys(resources, low), "targetThresholds": dict.fromkeys(resources, high)}
    return {"lowNodeUtilization": thresholds | more}


POLICIES = {
    "duplicates": [DUPLICATES],
    "utilization": [UTILIZATION],
    "both": [BOTH],
    "deviation": [DUPLICATES | by(["cpu", "memory", GPU], 5, 5, useDeviationThresholds=True)],
    "policies at odds": [by(["cpu"], 40, 40), by(["memory"], 25, 25), DUPLICATES],
}


def moved(cluster, move, node):
    new = move.pod.on(node)
    return replace(cluster, pods=[new if pod is move.pod else pod for pod in cluster.pods])


def overfull(cluster):
    taken = {node.name: Counter() for node in cluster.nodes}
    for pod in cluster.pods:
        taken[pod.node].update(pod.requests.total)
    return [n.name for n in cluster.nodes if not taken[n.name] <= Counter(read_resource_list(n.allocatable))]


@pytest.mark.parametrize("name", POLICIES)
def test_200_random_clusters_come_to_rest(name):
    specs, total = [spec(policy) for policy in POLICIES[name]], 0
    for seed in range(200):
        cluster, rng, seen = read(lopsided(seed)), random.Random(seed), set()
        while moves := [move for one_spec in specs for move in plan(cluster, one_spec, others=specs, limit=1).moves]:
            move = rng.choice(moves)
            assert move.pod.node not in move.destinations
            cluster = moved(cluster, move, rng.choice(move.destinations))
            state = tuple(sorted((pod.group.workload, pod.node) for pod in cluster.pods))
            assert state not in seen, f"seed {seed} goes round in circles"
            assert not overfull(cluster), f"seed {seed}"
            seen.add(state)
        total += len(seen)
    assert total > 100, "too few moves to show anything"


def test_a_whole_plan_fits_and_moves_no_pod_twice():
    for seed in range(200):
        cluster = read(lopsided(seed))
        for move in plan(cluster, spec(BOTH)).moves:
            assert move.pod in cluster.pods
            cluster = moved(cluster, move, move.destination)
            assert not overfull(cluster), f"seed {seed}"
