"""Two replicas are on node a, and node b is empty. Each case gives a reason for both to stay."""

import copy

import pytest

from lab.scenario import Scenario
from lab.workloads import container
from tests.placement.planning import DUPLICATES, UTILIZATION, planned, read, reasons


def crowded(**pod_spec):
    return Scenario().nodes("ab").workload("web", "aa", {"cpu": "1500m"}, **pod_spec)


def with_pods(**metadata):
    scenario = crowded()
    for pod in scenario.of_kind("Pod"):
        pod["metadata"].update(metadata)
    return scenario


def owned_by(kind, api_version="apps/v1"):
    return with_pods(ownerReferences=[{"apiVersion": api_version, "kind": kind, "uid": "x", "controller": True}])


def with_template(**pod_spec):
    scenario = crowded()
    scenario.of_kind("ReplicaSet")[0]["spec"]["template"]["spec"].update(pod_spec)
    return scenario


def with_volume(source, mode="ReadWriteOnce"):
    return crowded(volumes=[{"name": "data", **source}]).volume("data", mode=mode)


def revisions(old_replicas):
    scenario = crowded()
    [current] = scenario.of_kind("ReplicaSet")
    current["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "web", "controller": True}]
    old = copy.deepcopy(current)
    old["metadata"].update(name="old", uid="old")
    old["spec"]["replicas"] = old_replicas
    scenario.objects.append(old)
    return scenario


def stateful(updated):
    scenario = crowded()
    scenario.of_kind("ReplicaSet")[0].update(kind="StatefulSet", status={"replicas": 2, "updatedReplicas": updated})
    for pod in scenario.of_kind("Pod"):
        pod["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet"
    return scenario


def one_unready():
    scenario = crowded()
    scenario.objects[-1]["status"] = {"phase": "Running"}
    return scenario


def with_budgets(*allowed):
    scenario = crowded()
    for index, disruptions in enumerate(allowed):
        fields = {"spec": {"selector": {}}, "status": {"disruptionsAllowed": disruptions}}
        scenario.add("policy/v1", "PodDisruptionBudget", f"budget-{index}", **fields)
    return scenario


def with_quota(used):
    return crowded().add("v1", "ResourceQuota", "team", status={"hard": {"pods": "2"}, "used": {"pods": used}})


def over_limit_range():
    return crowded().add("v1", "LimitRange", "small", spec={"limits": [{"type": "Container", "max": {"cpu": "1"}}]})


CLAIM = {"persistentVolumeClaim": {"claimName": "data"}}
HELD = {
    "no controller": with_pods(ownerReferences=[]),
    "mirror pod": with_pods(annotations={"kubernetes.io/config.mirror": "x"}),
    "DaemonSet": owned_by("DaemonSet"),
    "Job": owned_by("Job", "batch/v1"),
    "CloneSet": owned_by("CloneSet", "apps.kruise.io/v1alpha1"),
    "system-critical": crowded(priority=2_000_000_000),
    "podtailor.io/ignore": with_pods(labels={"podtailor.io/ignore": "true"}),
    "safe-to-evict": with_pods(annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}),
    "do-not-disrupt": with_pods(annotations={"karpenter.sh/do-not-disrupt": "true"}),
    "its scheduler, volcano": crowded(schedulerName="volcano"),
    "resource claims": crowded(resourceClaims=[{"name": "gpu"}]),
    "scheduling gates": with_template(schedulingGates=[{"name": "queue"}]),
    "scheduling groups": crowded(schedulingGroup={"podGroupName": "train"}),
    "prefer-no-eviction": with_pods(annotations={"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""}),
    "changed since it was made": with_template(containers=[container(requests={"cpu": "3"})]),
    "names its node": with_template(nodeName="a"),
    "template has changed": with_template(nodeSelector={"disk": "ssd"}),
    "is in mid-rollout": revisions(1),
    "mid-rollout": stateful(updated=1),
    "1 ready pods, and wants 2": one_unready(),
    "local storage": with_volume({"emptyDir": {}}),
    "evictLocalStorage": with_volume({"hostPath": {"path": "/data"}}),
    "iscsi volumes is not modelled": with_volume({"iscsi": {}}),
    "ephemeral volumes is not modelled": with_volume({"ephemeral": {}}),
    "not bound": with_volume({"persistentVolumeClaim": {"claimName": "other"}}),
    "only one node can mount": with_volume(CLAIM),
    "would refuse its replacement": over_limit_range(),
    "budget-0 allows no disruption": with_budgets(0),
    "two PodDisruptionBudgets": with_budgets(1, 1),
    "ResourceQuota team is exceeded": with_quota("3"),
}
FREE = {
    "plain": crowded(),
    "rollout finished": revisions(0),
    "StatefulSet": stateful(updated=2),
    "safe to evict": with_pods(annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}),
    "configuration volume": with_volume({"configMap": {"name": "web"}}),
    "shared volume": with_volume(CLAIM, "ReadWriteMany"),
    "budget with room": with_budgets(1),
    "quota just met": with_quota("2"),
}


@pytest.mark.parametrize("why", HELD)
def test_held(why):
    result = planned(HELD[why], DUPLICATES | UTILIZATION)
    assert not result.moves
    assert why in reasons(result)


@pytest.mark.parametrize("name", FREE)
def test_free(name):
    assert len(planned(FREE[name], DUPLICATES | UTILIZATION).moves) == 1


def test_a_policy_can_allow_local_storage_and_single_replicas():
    assert planned(HELD["local storage"], DUPLICATES | {"evictLocalStorage": True}).moves
    single = Scenario().nodes("ab").workload("web", "a", {"cpu": "1"}).filler("a", {"cpu": "2"})
    assert "only ready pod" in reasons(planned(single, UTILIZATION))
    assert planned(single, UTILIZATION | {"evictSingleReplica": True}).moves


@pytest.mark.parametrize("field", ["podSelector", "namespaceSelector", "nodeSelector"])
def test_selectors_narrow_a_policy(field):
    assert not planned(crowded(), DUPLICATES | UTILIZATION | {field: {"matchLabels": {"team": "x"}}}).moves


def test_replicas_share_their_requests():
    one, two = read(crowded(tolerations=[{"operator": "Exists"}])).pods
    assert one.requests is two.requests


@pytest.mark.parametrize("kind", ["Job", "DaemonSet", "CloneSet"])
def test_only_replicas_are_duplicates(kind):
    assert not planned(HELD[kind], DUPLICATES).stays
