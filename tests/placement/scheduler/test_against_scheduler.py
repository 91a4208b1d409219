"""The model of the scheduler, checked against the real one on random clusters."""

import os

import pytest

from lab.lopsided import lopsided
from lab.planning import FilledCaches, live, read_cluster
from lab.waiting import eventually
from placement.rebalance.planner import plan
from placement.scheduler.forecast import forecast
from placement.scheduler.snapshot import Snapshot
from state.node_fit import pod_requests
from tests.estimators.builders import read
from tests.placement.planning import BOTH, spec

SEEDS = range(int(os.environ.get("PODTAILOR_TEST_SEEDS", "4")))


@pytest.fixture(scope="module")
def cluster(own_cluster):
    return own_cluster


def verdict(cluster, pod):
    """The node that the scheduler gave the pod, or "" if it found none."""

    def decided():
        fresh = cluster.get(cluster.path(pod))
        return fresh if fresh["spec"].get("nodeName") or fresh["status"].get("conditions") else None

    return eventually(decided, "the scheduler's verdict", interval=0.01)["spec"].get("nodeName", "")


def nodes_that_take(cluster, namespace, template):
    """Cordons each node that the scheduler picks, until it finds no more."""
    # Without the `set` label, the ReplicaSet does not adopt the probe.
    metadata = {"generateName": "probe-", "labels": {"app": template["metadata"]["labels"]["app"]}}
    taken = set()
    while True:
        probe = cluster.create({"apiVersion": "v1", "kind": "Pod", **template, "metadata": metadata}, namespace)
        node = verdict(cluster, probe)
        cluster.delete(probe, gracePeriodSeconds=0)
        if not node:
            break
        taken.add(node)
        cluster.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": True}})
    for node in taken:
        cluster.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": False}})
    return taken


@pytest.mark.parametrize("seed", SEEDS)
def test_a_pod_fits_on_exactly_the_nodes_that_the_model_says(cluster, seed):
    scenario = lopsided(seed, f"fits-{seed}")
    templates = {body["metadata"]["name"]: body["spec"]["template"] for body in scenario.of_kind("ReplicaSet")}
    with scenario.built(cluster):
        filled = FilledCaches(live(cluster))
        snapshot, room = Snapshot(filled.inputs.cluster(now=0)), filled.room
        for group, members in list(snapshot.members.items()):
            expected = {node.name for node in forecast(snapshot, next(iter(members))).fits}
            template = templates[group.workload.name]
            pod = read(template, scenario.namespace)
            needs, rooms = pod_requests(pod), room.for_new_pod(pod)
            assert {r.node for r in rooms if needs["cpu"] <= r.cpu and needs["memory"] <= r.memory} == expected
            assert bool(room.why_unschedulable(pod)) == (not expected)
            # The scheduler hears of pods and of nodes apart, so a probe can overtake the lifting of a cordon.
            attempts = (nodes_that_take(cluster, scenario.namespace, template) for _ in range(3))
            assert expected in attempts, group.workload


@pytest.mark.parametrize("seed", SEEDS)
def test_each_replacement_lands_where_the_plan_said(cluster, seed):
    scenario = lopsided(seed, f"lands-{seed}")
    with scenario.built(cluster) as kubelet:
        for _ in range(50):
            snapshot = read_cluster(live(cluster))
            moves = plan(snapshot, spec(BOTH), limit=1).moves
            if not moves:
                return
            path = f"/api/v1/namespaces/{scenario.namespace}/pods/{moves[0].pod.pod.name}/eviction"
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": moves[0].pod.pod.name}}
            cluster.request("POST", path, eviction)
            eventually(lambda: scenario.is_settled(kubelet), "the replacement")
            known = {pod.record.uid for pod in snapshot.pods}
            [new] = [pod for pod in read_cluster(live(cluster)).pods if pod.record.uid not in known]
            assert new.node in moves[0].destinations
    pytest.fail("the cluster did not come to rest")
