"""The loop alone, stepped by hand. No webhook runs, as if it were down."""

import pytest
from prometheus_client import REGISTRY

from kube.client.api import ApiError
from lab.waiting import eventually
from lab.workloads import pod
from tests.watcher.controllers.zones.services import LABEL, ZONE, endpoints, service, slices, start_pods
from tests.watcher.harness import Harness, drain
from watcher.controllers.zones.controller import INTERVAL


class Stepped:
    def __init__(self, cluster):
        self.harness = Harness(cluster, zone_hints=True)
        self.loop = self.harness.zones
        self.slice_writes, self.refused_namespace = [], None
        api = self.harness.api
        send = api.open

        def record(method, path, *arguments, **options):
            if method == "PATCH" and "/endpointslices/" in path:
                if f"/{self.refused_namespace}/" in path:
                    raise ApiError(403, "forbidden")
                self.slice_writes.append(path)
            return send(method, path, *arguments, **options)

        api.open = record

    def until(self, check):
        return eventually(lambda: self.step(INTERVAL) or check(), ignoring=(KeyError,))

    def step(self, after):
        self.harness.clock.advance(after)
        drain(self.loop, self.harness.clock)


@pytest.fixture
def stepped(cluster, kubelet):
    for zone in "abc":
        kubelet.add_node(f"node-{zone}", labels={ZONE: zone})
    stepped = Stepped(cluster)
    with stepped.harness:
        yield stepped


def serve(cluster, kubelet, namespace):
    start_pods(cluster, kubelet, namespace, "abc")
    created = cluster.create(service(), namespace)
    eventually(lambda: len(endpoints(cluster, namespace)) == 3)
    return created


def gauge(name, namespace):
    labels = {"namespace": namespace, "service": "web", "family": "IPv4"}
    return REGISTRY.get_sample_value(f"podtailor_zone_{name}", labels)


def test_without_the_webhook_it_writes_no_hints_says_so_and_backs_off(cluster, kubelet, namespace, stepped):
    serve(cluster, kubelet, namespace)
    before = slices(cluster, namespace)
    policy = cluster.path(stepped.harness.policy(namespace, {}, "ZonePolicy", "near"))
    stepped.until(lambda: "waiting for the webhook" in cluster.get(policy)["status"]["services"][0]["reason"])

    stepped.slice_writes.clear()
    for _ in range(61):
        stepped.step(1)
    assert len(stepped.slice_writes) == 6  # After 1, 2, 4, 8, 16 and 30 seconds.
    assert slices(cluster, namespace) == before
    assert cluster.get(policy)["status"]["hinted"] == "0/1"


def test_gauges_and_events_follow_a_service(cluster, kubelet, namespace, stepped):
    created = serve(cluster, kubelet, namespace)
    stepped.until(lambda: gauge("hints_active", namespace) == 0)
    messages = [event["message"] for event in cluster.events(namespace, "ZoneHintsOff")]
    assert 'No zone hints: there is no ZonePolicy "near" in this namespace' in messages

    stepped.harness.policy(namespace, {}, "ZonePolicy", "near")
    stepped.until(lambda: gauge("in_zone_ratio", namespace) == 0.33)
    assert gauge("overload_ratio", namespace) == 0

    cluster.patch(created, {"metadata": {"labels": {LABEL: None}}})
    stepped.until(lambda: gauge("hints_active", namespace) is None)
    assert gauge("in_zone_ratio", namespace) is None


def test_only_running_clients_on_ready_nodes_are_counted(cluster, kubelet, namespace, stepped):
    kubelet.add_node("down", labels={ZONE: "c"}, ready=False)
    running = start_pods(cluster, kubelet, namespace, "aaab", app="front")
    start_pods(cluster, kubelet, namespace, "b", app="other")
    for name, node in (("pending", "node-c"), ("stranded", "down")):
        client = pod(name, nodeName=node)
        client["metadata"]["labels"] = {"app": "front"}
        created = cluster.create(client, namespace)
    kubelet.start(created)
    spec = {"clientSelector": {"matchLabels": {"app": "front"}}}
    policy = cluster.path(stepped.harness.policy(namespace, spec, "ZonePolicy", "near"))

    def counted():
        return {zone["zone"]: zone["pods"] for zone in cluster.get(policy)["status"]["clients"]["zones"]}

    stepped.until(lambda: counted() == {"a": 3, "b": 1})
    cluster.delete(running[0])
    stepped.until(lambda: counted() == {"a": 2, "b": 1})
    stepped.harness.policy(namespace, {"maxOverloadPercent": 20}, "ZonePolicy", "near")
    stepped.until(lambda: "clients" not in cluster.get(policy)["status"])


def test_a_namespace_that_refuses_writes_is_retried_and_holds_up_no_other(cluster, kubelet, namespace, stepped):
    stepped.refused_namespace = other = cluster.create_namespace()
    try:
        for name in (other, namespace):
            serve(cluster, kubelet, name)
            stepped.harness.policy(name, {}, "ZonePolicy", "near")
        stepped.until(lambda: any(namespace in path for path in stepped.slice_writes))
        stepped.refused_namespace = None
        stepped.until(lambda: any(other in path for path in stepped.slice_writes))
    finally:
        cluster.delete_namespace(other)
