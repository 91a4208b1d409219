"""The real kube-proxy follows the hints, as seen from which servers answer at the Service's address.

There is one real node, so the endpoints of other zones are played pods that bear the addresses of real servers on it.
"""

import contextlib
import http.client

import pytest

from lab import pod_status
from lab.local import apply_policy, podtailor_local
from lab.node.real_node import NODE
from lab.waiting import eventually
from lab.workloads import container, pod
from tests.watcher.controllers.zones.services import ZONE, endpoints, service

pytestmark = pytest.mark.node

SERVE = ["sh", "-c", 'echo -n "$POD_IP" >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
OWN_ADDRESS = [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]


def answer(address):
    with contextlib.closing(http.client.HTTPConnection(address, 8080, timeout=10)) as connection:
        connection.request("GET", "/")
        return connection.getresponse().read().decode()


def start_servers(cluster, namespace, zones):
    """A real server for each endpoint. That of zone a is the endpoint itself."""
    for number, zone in enumerate(zones):
        server = pod(f"server-{number}", container(command=SERVE, env=OWN_ADDRESS), nodeName=NODE)
        server["metadata"]["labels"] = {"app": "web" if zone == "a" else "behind"}
        cluster.create(server, namespace)

    def addresses():
        found = [pod["status"]["podIP"] for pod in cluster.pods(namespace)]
        return [answer(request) for request in found] == found and found

    return eventually(addresses, "the servers", timeout=300, interval=1, ignoring=(KeyError, OSError))


def play_endpoint(cluster, kubelet, namespace, zone, address):
    played = pod(f"at-{address.replace('.', '-')}", nodeName=f"node-{zone}")
    played["metadata"]["labels"] = {"app": "web"}
    now = pod_status.timestamp(kubelet.clock())
    kubelet.update(cluster.create(played, namespace), lambda fresh: pod_status.start(fresh, now, address, True))


def test_kube_proxy_sends_to_the_endpoints_hinted_for_its_zone(cluster, kubelet, namespace):
    node = cluster.patch(f"/api/v1/nodes/{NODE}", {"metadata": {"labels": {ZONE: "a"}}})
    for zone in "bc":
        kubelet.add_node(f"node-{zone}", cpu=node["status"]["allocatable"]["cpu"], labels={ZONE: zone})
    servers = start_servers(cluster, namespace, "abbc")
    for zone, address in zip("bbc", servers[1:], strict=True):
        play_endpoint(cluster, kubelet, namespace, zone, address)
    service_address = cluster.create(service(), namespace)["spec"]["clusterIP"]

    def wait_until_served_by(expected):
        eventually(
            lambda: {answer(service_address) for _ in range(40)} == set(expected),
            f"answers from just {expected}",
            timeout=120,
            ignoring=(OSError,),
        )

    def hinted_for_a():
        return [address for address, (_, hints) in endpoints(cluster, namespace).items() if "a" in hints]

    wait_until_served_by(servers)
    with podtailor_local(cluster):
        policy = apply_policy(cluster, namespace, {}, "ZonePolicy", "near")
        chosen = eventually(hinted_for_a, "hints")
        # One endpoint cannot carry a third of the traffic, so zone a borrows others.
        assert servers[0] in chosen
        assert 1 < len(chosen) < len(servers)
        wait_until_served_by(chosen)

        apply_policy(cluster, namespace, {"maxOverloadPercent": 100}, "ZonePolicy", "near")
        wait_until_served_by(servers[:1])

        cluster.delete(policy)
        wait_until_served_by(servers)
