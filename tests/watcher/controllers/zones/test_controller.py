"""`podtailor local` beside the real EndpointSlice controller. Hints are judged by our own model of kube-proxy."""

import re
from collections import Counter

import click
import pytest

from kube.client.api import ApiError
from kube.client.connect import connect
from lab.control_plane import SERVICES, ControlPlane
from lab.local import apply_policy, podtailor_local
from lab.waiting import eventually
from podtailor.explain.service import explain_service
from podtailor.install.hooks import NAME
from tests.placement.zones.exhaustive import route
from tests.watcher.controllers.zones.services import LABEL, ZONE, endpoints, service, slices, start_pods

EQUAL = {"a": 1, "b": 1, "c": 1}
HOOKS = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{NAME}"
MARK = "podtailor.io/zone-hints"


@pytest.fixture(scope="module")
def cluster():
    dual_stack = f"--service-cluster-ip-range={SERVICES},fd00:96::/112"
    with ControlPlane(api_server_flags=[dual_stack]) as own, podtailor_local(own):
        yield own


class Web:
    """The Service `web`, under the policy `near`, in three equal zones."""

    def __init__(self, cluster, kubelet, namespace):
        self.cluster, self.kubelet, self.namespace = cluster, kubelet, namespace
        for zone in EQUAL:
            kubelet.add_node(f"node-{zone}", labels={ZONE: zone})
        self.policy = self.apply({})
        self.service = cluster.create(service(), namespace)

    def apply(self, spec):
        return apply_policy(self.cluster, self.namespace, spec, "ZonePolicy", "near")

    def start(self, zones, app="web"):
        return start_pods(self.cluster, self.kubelet, self.namespace, zones, app)

    def hints(self):
        return list(endpoints(self.cluster, self.namespace).values())

    def slices(self):
        return slices(self.cluster, self.namespace)

    def status(self):
        return self.cluster.get(self.policy)["status"]

    def explain(self):
        return explain_service(connect(str(self.cluster.kubeconfig)), self.namespace, "web").lines()

    def reaches(self, zones, percent, weights=EQUAL, bound=20, slack=0):
        """Waits until the endpoints are in `zones` and hinted that well, and the status agrees."""

        def check():
            hinted = self.hints()
            assert Counter(zone for zone, _ in hinted) == Counter(zones)
            in_zone, overload = route(weights, hinted)
            assert percent - slack <= round(100 * in_zone) <= percent
            assert 100 * overload <= bound
            (listed,) = self.status()["services"]
            assert (listed["hinted"], listed.get("reason"), listed["endpoints"]) == (True, None, len(zones))
            assert listed["inZonePercent"] == pytest.approx(100 * in_zone, abs=0.51)
            assert listed["overloadPercent"] == pytest.approx(100 * overload, abs=0.51)
            return True

        eventually(check, f"{percent}% in zone", ignoring=(KeyError, ValueError, ZeroDivisionError))

    def loses_its_hints(self):
        eventually(lambda: not any(hints for _, hints in self.hints()), "the hints to go")
        eventually(lambda: not any(MARK in part["metadata"].get("annotations", ()) for part in self.slices()))

    def stays_as_it_is(self):
        """Has the controller go over the Service again, which must change nothing."""

        def generations():
            return {part["metadata"]["name"]: part["metadata"]["generation"] for part in self.slices()}

        before = generations()
        for nudge in range(3):
            self.nudge(nudge, len(before))
        assert generations() == before

    def nudge(self, number, writes):
        wanted = self.controller_writes() + writes
        self.cluster.patch(self.service, {"metadata": {"annotations": {"nudge": f"{wanted}.{number}"}}})
        eventually(lambda: self.controller_writes() >= wanted, "the controller to write the slices again")

    def controller_writes(self):
        lines = self.cluster.kubectl("get", "--raw", "/metrics")
        pattern = r'^apiserver_request_total\{code="200".*resource="endpointslices".*verb="PUT".*\} (\d+)$'
        return sum(map(int, re.findall(pattern, lines, re.MULTILINE)))


@pytest.fixture
def web(cluster, kubelet, namespace):
    return Web(cluster, kubelet, namespace)


def test_hints_appear_follow_scaling_and_then_stop_changing(web):
    web.start("aabc")
    web.reaches("aabc", 61)
    web.start("b")
    web.reaches("aabbc", 73)
    (last,) = web.start("c")
    web.reaches("aabbcc", 100)
    web.cluster.delete(last)
    web.reaches("aabbc", 73)
    web.stays_as_it_is()

    assert web.explain()[1:6] == [
        "Policy: ZonePolicy/near, at most 20% overload, with traffic by allocatable CPU",
        "IPv4: 5 ready, hinted",
        "  Expected in-zone share: 73% (33% without hints)",
        "  Worst overload: 17% above an even share, if clients send evenly",
        "  ZONE  SENDS  ENDPOINTS  SERVED BY",
    ]
    row = web.cluster.kubectl("get", "zonepolicies", "-n", web.namespace, "--no-headers").split()
    assert row[:5] == ["near", "1/1", "73", "17", "True"]


def test_hints_follow_a_lost_zone(web):
    pods = web.start("aaabbbccc")
    web.reaches("aaabbbccc", 100)
    for pod in pods[6:]:
        web.kubelet.set_ready(pod, False)
    web.reaches("aaabbb", 67)
    web.cluster.patch("/api/v1/nodes/node-c/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    web.reaches("aaabbb", 100, {"a": 1, "b": 1})


def test_hints_hold_over_several_slices(web):
    zones = "a" * 10 + "b" * 40 + "c" * 60
    web.start(zones)
    web.reaches(zones, 77, slack=1)
    assert len(web.slices()) > 1
    web.stays_as_it_is()
    web.apply({"maxOverloadPercent": 5})
    web.reaches(zones, 76, bound=5, slack=1)
    web.stays_as_it_is()


def test_each_address_family_gets_hints_for_its_own_endpoints(web):
    web.cluster.patch(web.service, {"spec": {"ipFamilyPolicy": "RequireDualStack"}})
    for number, pod in enumerate(web.start("aabcbc")[:4], start=1):
        addresses = [{"ip": pod["status"]["podIP"]}, {"ip": f"fd00:244::{number}"}]
        web.cluster.patch(f"{web.cluster.path(pod)}/status", {"status": {"podIPs": addresses}})

    def shares():
        hinted = (endpoints(web.cluster, web.namespace, family=family) for family in ("IPv4", "IPv6"))
        return [round(100 * route(EQUAL, list(hints.values()))[0]) for hints in hinted if hints]

    eventually(lambda: shares() == [100, 61], "hints for both families")
    eventually(lambda: [service.get("inZonePercent") for service in web.status()["services"]] == [100, 61])


def test_hints_follow_the_clients(web):
    web.start("aabbcc")
    web.apply({"clientSelector": {"matchLabels": {"app": "front"}}})
    eventually(lambda: "matches no running pod" in web.status()["services"][0]["reason"], ignoring=(KeyError,))
    web.loses_its_hints()
    web.start("a", app="front")
    web.reaches("aabbcc", 40, {"a": 1})
    web.start("bc", app="front")
    web.reaches("aabbcc", 100)


def test_a_node_without_a_zone_suspends_the_hints(web):
    web.start("abc")
    web.reaches("abc", 100)
    node = web.kubelet.add_node("new", cpu="1m")
    web.loses_its_hints()
    assert f"IPv4: 3 ready, no hints: node new has no {ZONE} label" in web.explain()
    eventually(
        lambda: any("node new" in event["message"] for event in web.cluster.events(web.namespace, "ZoneHintsOff"))
    )
    web.cluster.delete(node)
    web.reaches("abc", 100)


def test_opting_out_clears_the_hints_and_opting_in_brings_them_back(web):
    web.start("abc")
    web.reaches("abc", 100)
    web.cluster.patch(web.service, {"metadata": {"labels": {LABEL: None}}})
    web.loses_its_hints()
    eventually(lambda: web.status()["hinted"] == "0/0")
    assert web.explain()[1].startswith("It names no ZonePolicy")
    web.cluster.patch(web.service, {"metadata": {"labels": {LABEL: "near"}}})
    web.reaches("abc", 100)


def test_deleting_the_policy_clears_the_hints_even_without_the_hook(web):
    web.start("abc")
    web.reaches("abc", 100)
    hooks = web.cluster.get(HOOKS)["webhooks"]
    web.cluster.patch(HOOKS, {"webhooks": hooks[:1]})
    try:
        web.cluster.delete(web.policy)
        web.loses_its_hints()
    finally:
        web.cluster.patch(HOOKS, {"webhooks": hooks})


def test_kubernetes_own_hints_take_over(web):
    web.start("aabbc")
    web.reaches("aabbc", 73)
    web.cluster.patch(web.service, {"spec": {"trafficDistribution": "PreferClose"}})
    eventually(lambda: "already sets" in web.status()["services"][0]["reason"], ignoring=(KeyError,))

    def only_theirs():
        (part,) = web.slices()
        return MARK not in part["metadata"].get("annotations", ()) and all([z] == hints for z, hints in web.hints())

    eventually(only_theirs, "PreferClose's hints")


def test_explain_falls_back_on_the_status_for_a_user_who_cannot_read_nodes(web):
    web.start("aabc")
    web.reaches("aabc", 61)
    cluster, here = web.cluster, f"--namespace={web.namespace}"
    cluster.kubectl("create", "role", "r", here, "--verb=get,list", "--resource=services,endpointslices,zonepolicies")
    cluster.kubectl("create", "rolebinding", "r", here, "--role=r", f"--serviceaccount={web.namespace}:default")
    api = connect(str(cluster.kubeconfig_for(web.namespace, "default")))
    lines = eventually(lambda: explain_service(api, web.namespace, "web").lines(), ignoring=(ApiError,))
    assert "  Expected in-zone share: 61%" in lines
    with pytest.raises(click.ClickException, match="there is no Service/nope in namespace"):
        explain_service(api, web.namespace, "nope")
