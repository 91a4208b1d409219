import pytest

from disruption.raised_requests import index_raises, workloads_holding
from kube.limits import Quota, QuotaLeft
from kube.owners import Controller, Workload
from kube.pods import Amounts, Size
from kube.quantity import MI
from lab.workloads import pod
from planning.shortages import expected_pod, missing_from_quota
from tests.estimators.builders import box, cache_of, limit_range, read, running
from watcher.views import lacks_a_pod


def quota(left, field="request"):
    return Quota("ResourceQuota quota", (), (QuotaLeft("memory", field, left * MI),))


def pod_of(**sizes):
    return running(pod("app", box(**sizes))).pod


@pytest.mark.parametrize(
    ("state", "room", "expected"),
    [
        ({"present": 1}, quota(100), [156]),
        ({"present": 1}, quota(-44), [300]),
        ({"present": 1}, quota(256), []),
        ({"present": 1}, quota(100, "limit"), []),
        ({"present": 2}, quota(100), []),
        ({"present": 1, "deleting": True}, quota(100), []),
    ],
)
def test_a_shortage_needs_a_missing_pod_that_does_not_fit(state, room, expected):
    controller = Controller("shop", "web", wanted=2, template=pod_of(memory="256Mi/512Mi"), **state)
    missing = missing_from_quota(room, controller.template) if lacks_a_pod(controller) else {}
    assert [amount // MI for amount in missing.values()] == expected


@pytest.mark.parametrize(
    ("memory", "injected", "expected"), [("256Mi/-", False, 256), (None, False, 512), (None, True, 576)]
)
def test_the_missing_pod_counts_with_its_defaults_and_injected_sidecars(memory, injected, expected):
    ranges = cache_of(limit_range(defaultRequest={"memory": "512Mi"})).ranges_in("shop")
    sibling = read(pod("old", box(memory="1Gi/1Gi"), box("proxy", memory="64Mi/64Mi"))) if injected else None
    assert missing_from_quota(quota(0), expected_pod(pod_of(memory=memory), ranges, sibling)) == {
        "memory": expected * MI
    }


def test_an_injected_init_container_counts_before_the_others_start():
    sibling = pod("old", box(memory="256Mi/-"), initContainers=[box("setup", memory="300Mi/-")])
    assert missing_from_quota(quota(0), expected_pod(pod_of(memory="256Mi/-"), (), read(sibling))) == {
        "memory": 300 * MI
    }


@pytest.mark.parametrize(("missing", "expected"), [(300, ["api"]), (301, ["api", "cache"]), (401, [])])
def test_the_fewest_workloads_step_down_and_none_in_vain(missing, expected):
    authors = {"app": Size(memory=Amounts(100 * MI, 100 * MI))}
    pods = {
        "cache": pod_of(memory="200Mi/200Mi"),
        "api": pod_of(memory="400Mi/400Mi"),
        "guaranteed": pod_of(cpu="1/1", memory="900Mi/900Mi"),
        "cut": pod_of(memory="50Mi/100Mi"),
    }
    held = [(Workload("shop", "Deployment", name), pod, authors) for name, pod in pods.items()]
    chosen = workloads_holding({"cpu": -5, "memory": missing * MI}, index_raises(held).by_namespace["shop"])
    assert {workload.name: caps.resources for workload, caps in chosen.items()} == dict.fromkeys(expected, ("memory",))
