import pytest

from kube.quantity import GI
from lab.planning import FilledCaches
from lab.scenario import HOSTNAME, ZONE, Scenario
from state.node_fit import Room
from tests.estimators.builders import read

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
WEB = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOSTNAME}
AVOID_WEB = {"podAntiAffinity": {REQUIRED: [WEB]}}
PORT = [{"name": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}]


def rooms_of(scenario):
    filled = FilledCaches(scenario.listed)
    return filled.room, filled.pods.store


def new_pod(requests=None, **spec):
    containers = [{"name": "app", "resources": {"requests": requests or {}}}]
    return read({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": containers, **spec}})


def test_room_on_a_node_follows_its_pods():
    room, pods = rooms_of(Scenario().node("a").workload("web", "aaa", {"cpu": "1", "memory": "2Gi"}))
    mine = pods.get("shop", "web-0")
    assert room.on_node(mine) == Room("a", 2000, 12 * GI)
    assert room.for_new_pod(new_pod()) == [Room("a", 1000, 10 * GI)]
    pods.set(("shop", "web-1"), None)
    assert room.for_new_pod(new_pod()) == [Room("a", 2000, 12 * GI)]
    assert room.for_new_pod(new_pod(), leaving=mine) == [Room("a", 3000, 14 * GI)]


@pytest.mark.parametrize(
    ("wanted", "allocated", "status", "held"),
    [
        ("2Gi", "4Gi", {}, 4),
        ("4Gi", "2Gi", {}, 4),
        ("99Gi", "2Gi", {"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]}, 2),
        ("2Gi", "2Gi", {"phase": "Succeeded"}, 0),
    ],
)
def test_a_pod_holds_what_the_scheduler_counts(wanted, allocated, status, held):
    scenario = Scenario().node("a").filler("a", {"memory": wanted})
    statuses = [{"name": "app", "resources": {"requests": {"memory": allocated}}}]
    scenario.objects[-1]["status"] |= {"containerStatuses": statuses, **status}
    assert rooms_of(scenario)[0].for_new_pod(new_pod())[0].memory == (16 - held) * GI


@pytest.mark.parametrize(
    ("neighbour", "pod", "reason"),
    [
        ({}, new_pod({"memory": "16Gi"}), "too little memory on 1"),
        ({}, new_pod(affinity=AVOID_WEB), "pod anti-affinity on 1"),
        ({"affinity": AVOID_WEB}, new_pod(), "pod anti-affinity on 1"),
        ({"containers": PORT}, new_pod(containers=PORT), "a host port in use on 1"),
        ({"requests": {"lab.test/gpu": "1"}}, new_pod({"lab.test/gpu": "1"}), "too little lab.test/gpu on 1"),
    ],
)
def test_a_pod_is_kept_out_until_the_one_in_its_way_leaves(neighbour, pod, reason):
    scenario = Scenario().node("a", {"lab.test/gpu": "1"})
    room, pods = rooms_of(scenario.workload("web", "a", **{"requests": {"memory": "1Gi"}} | neighbour))
    assert room.why_unschedulable(pod) == f"no node can take it ({reason})"
    assert room.why_unschedulable(pod, leaving=pods.get("shop", "web-0")) == ""


def test_a_bound_volume_keeps_a_pod_in_its_zone():
    scenario = Scenario().node("a", labels={ZONE: "x"}).node("b", labels={ZONE: "y"}).volume("data", zone="y")
    pod = new_pod(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    assert [room.node for room in rooms_of(scenario)[0].for_new_pod(pod)] == ["b"]
