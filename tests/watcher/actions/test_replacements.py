"""A Ready pod is evicted only if its replacement can come. With the real scheduler and controllers."""

import pytest

from lab.waiting import eventually
from lab.workloads import container, deployment, pod
from policies.profile_actions import Purpose
from tests.estimators.builders import box
from tests.watcher.scene import SMALL, controller


def evict(scene, victim, purpose=Purpose.REAP):
    return scene.watcher.gate.evict(scene.watcher.record(victim), purpose, "a test")


def quota(scene, hard):
    body = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}}
    path = scene.cluster.path(scene.cluster.create(body, scene.namespace))
    eventually(lambda: scene.cluster.get(path)["status"].get("used"), "the quota's status")
    return path


def test_a_pod_is_held_back_while_its_replacement_would_not_be_admitted(scene):
    first, _ = scene.deploy(replicas=2)
    for hard in ({"requests.memory": "100Mi"}, {"pods": "1"}, {"limits.cpu": "8"}):
        path = quota(scene, hard)
        refusal = evict(scene, first)
        assert (refusal.reason, "ResourceQuota team" in refusal.message) == ("NoRoom", True)
        scene.cluster.delete(path)
    quota(scene, {"requests.memory": "128Mi", "pods": "2"})
    assert evict(scene, first) is None


def test_a_pod_is_held_back_until_a_node_can_take_its_replacement(scene):
    (victim,) = scene.deploy()
    scene.cluster.patch(f"/api/v1/nodes/{victim['spec']['nodeName']}", {"spec": {"unschedulable": True}})
    assert "would stay Pending" in evict(scene, victim).message
    scene.kubelet.add_node()
    assert evict(scene, victim) is None
    scene.pods()


def test_the_replacement_is_tried_at_the_size_that_admission_would_give(scene):
    scene.kubelet.add_node(memory="1Gi")
    (victim,) = scene.deploy("api", box(memory="400Mi/400Mi"))
    scene.run(pod("other", box(memory="600Mi/600Mi")))
    scene.policy(mode="Recommend")
    scene.kubelet.set_ready(scene.kill(victim, then="running"), True)
    scene.reconcile()
    assert scene.watcher.gate.check(scene.watcher.record(victim), Purpose.REAP) is None
    scene.policy(mode="OnCreate")
    assert "too little memory" in evict(scene, victim).message


def test_a_pod_keeps_the_room_that_a_pending_pod_waits_for(scene):
    scene.kubelet.add_node(memory="1Gi")
    (victim,) = scene.deploy("api", box(memory="600Mi/600Mi"))
    waiting = scene.cluster.create(pod("other", box(memory="600Mi/600Mi")), scene.namespace)
    assert "Pending already" in evict(scene, victim).message
    scene.cluster.delete(waiting)
    assert evict(scene, victim) is None


def test_an_eviction_does_not_apply_a_stateful_sets_pending_update(scene):
    manifest = controller("StatefulSet", "api", SMALL, spec={"updateStrategy": {"type": "OnDelete"}})
    (victim,) = scene.run(manifest)
    path = f"/apis/apps/v1/namespaces/{scene.namespace}/statefulsets/api"
    scene.cluster.patch(path, {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    eventually(lambda: scene.cluster.get(path)["status"]["observedGeneration"] == 2, "the new revision")
    assert "holds an update back" in evict(scene, victim).message


def test_a_pending_pod_is_replaced_while_a_ready_one_is_down(scene):
    scene.kubelet.add_node(cpu="2")
    scene.cluster.create(deployment("api", container(requests={"cpu": "1"}), replicas=2), scene.namespace)
    first, second = scene.pods(count=2)
    assert evict(scene, first) is None

    def pending():
        return next((pod for pod in scene.cluster.pods(scene.namespace) if not pod["spec"].get("nodeName")), None)

    stranded = eventually(pending, "the replacement, which the terminating pod keeps off the node")
    assert evict(scene, second).reason == "OneAtATime"
    assert (evict(scene, stranded, Purpose.SCHEDULE), scene.is_evicted(stranded)) == (None, True)
    assert len(scene.messages("EvictedToSchedule")) == 1


@pytest.mark.parametrize("entry", ["Cluster", "example.com/Cluster"])
def test_an_operators_pod_is_healed_and_reaped_only_with_replaced_by(scene, entry):
    # The garbage collector leaves a pod alone whose owner is of a kind that it does not know.
    owner = {"apiVersion": "example.com/v1", "kind": "Cluster", "name": "db", "uid": "1", "controller": True}
    scene.policy(replacedBy=["other.example.com/Cluster"])
    crashing, hot = (
        scene.run({**member, "metadata": member["metadata"] | {"ownerReferences": [owner]}})[0]
        for member in (pod("db-1", SMALL), pod("db-2", SMALL))
    )
    scene.kill(crashing)
    scene.heal("db", "Cluster")
    [event] = scene.cluster.events(scene.namespace, "NoController")
    assert (event["type"], "add example.com/Cluster to replacedBy" in event["message"]) == ("Warning", True)
    assert (scene.is_evicted(crashing), evict(scene, hot).reason) == (False, "NoController")

    scene.policy(replacedBy=[entry])
    scene.heal("db", "Cluster")
    assert (scene.is_evicted(crashing), evict(scene, hot)) == (True, None)
